//! The machines that may push. There can be thousands, so each has signed entries of its own, and
//! the charter holds only what must never be hidden: who was removed.

use serde::{Deserialize, Serialize};

use super::Charter;
use crate::error::{Error, Result};
use crate::ledger::{Draft, Entry, PublicKey, Record, SigningKey, Statement};
use crate::model::{Digest, Name, Time};

/// How things stand with one name. The latest is in force.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Admission {
    /// The host, or the token.
    pub name: Name,
    /// The index of the entry that holds this, so that it serves nowhere else.
    pub entry: u64,
    /// The entry that invited it: its own, or its token's. Removal goes by this.
    pub invitation: u64,
    /// The token that it joined with.
    pub token: Option<Name>,
    /// When it stops working.
    pub expires: Option<Time>,
    /// What it has to show.
    pub pass: Pass,
    /// The generation of the key when it was written.
    pub generation: u32,
}

/// What a host has in place of the charter. Its own title keeps it from passing for the centre's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mandate {
    /// The host.
    pub name: Name,
    /// The key that checks the centre's checkpoints.
    pub centre: PublicKey,
    /// The public key and the policy, with the host's key, and no people, requests or holds.
    pub charter: Charter,
}

/// What a host has to show.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pass {
    /// A code with this digest, once.
    Code(Digest),
    /// A code with this digest, for any number of short-lived hosts.
    Token(Digest),
    /// A signature by this key.
    Key(PublicKey),
}

impl Statement for Admission {
    const TITLE: &'static str = "audit-vault host";
}

impl Statement for Mandate {
    const TITLE: &'static str = "audit-vault host mandate";
}

impl Mandate {
    /// Starts the name of every host's ledger, and of no centre's.
    pub const ORIGIN: &str = "audit-vault-host/";

    /// The entry that holds it, given its signed note.
    pub fn draft(&self, note: String) -> Draft {
        Draft::new(Record::Charter { serial: self.charter.serial }).note(note)
    }
}

impl Admission {
    /// What an entry claims to say, which proves nothing by itself.
    pub fn claimed(entry: &Entry) -> Option<Self> {
        Self::unchecked(entry.note()?)
    }
    /// The admission in an entry, if this operator signed it for that place.
    pub fn open(entry: &Entry, operator: &PublicKey) -> Result<Self> {
        let signed = entry.note().and_then(|note| operator.open::<Self>(note));
        let in_place = |signed: &Self| {
            signed.entry == entry.index
                && matches!(&entry.leaf.record, Record::Host { name } if *name == signed.name)
        };
        signed.filter(in_place).ok_or_else(|| {
            Error::unverified(format!(
                "entry {} admits a host that the operator did not",
                entry.index
            ))
        })
    }

    /// Signs it for the ledger.
    pub fn draft(&self, operator: &SigningKey) -> Result<Draft> {
        Ok(Draft::new(Record::Host { name: self.name.clone() }).note(operator.sign(self)?))
    }

    /// Whether its time has run out.
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Time::now())
    }
}

impl Charter {
    /// Whether it is a recording host's.
    pub fn is_mandate(&self) -> bool {
        self.origin().starts_with(Mandate::ORIGIN)
    }
    /// Whether the operator has removed a host, or the token that it joined with.
    pub fn has_removed(&self, host: &Admission) -> bool {
        [host.entry, host.invitation].iter().any(|entry| self.removed_hosts.contains(entry))
    }

    /// Stands for all that a host needs of it.
    pub fn terms(&self) -> Digest {
        let version = self.policy_version.to_be_bytes();
        Digest::of(&[&version, self.recipient.as_bytes(), self.policy.as_bytes()])
    }
}
