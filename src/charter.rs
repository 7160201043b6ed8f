//! The one document that says which keys to trust, who the reviewers are, what the policy is and
//! what has been approved. The operator signs each edition, so writing to the database grants nothing.

mod authority;
mod hosts;
mod people;
mod storage;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::ledger::{Checkpoint, Draft, Entry, PublicKey, Record, SigningKey, Statement};
use crate::model::{Id, Name};
use crate::policy::Policy;
use crate::redact::Clear;
pub use authority::Authority;
pub use hosts::{Admission, Mandate, Pass};
pub use people::{Credential, PassphraseHash, Person, Request, Scope};
pub use storage::{BucketUrl, Location, Storage};

/// One edition of the charter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Charter {
    /// Rises with each edition, from 1.
    pub serial: u64,
    /// Checks the operator's signatures.
    pub operator: PublicKey,
    /// Checks the host's checkpoints. Its name is the ledger's origin.
    pub host: PublicKey,
    /// The age recipient that content is sealed to.
    pub recipient: String,
    /// That key's number: 0 at first, and higher after each rotation.
    pub generation: u32,
    /// The keys before this one are retired, and nothing may be sealed to them.
    pub oldest_generation: u32,
    /// A rotation has begun, and the next is to finish it instead of making another key.
    pub rotating: bool,
    /// Counts applied policies; 0 is the built-in one.
    pub policy_version: u32,
    /// The policy, as the operator wrote it.
    pub policy: String,
    /// The reviewers.
    pub people: BTreeMap<Name, Person>,
    /// Opens that need a second person, by the index of the entry that filed each.
    pub requests: BTreeMap<u64, Request>,
    /// What may not be pruned or erased, by the index of the entry that placed each hold.
    pub holds: BTreeMap<u64, Held>,
    /// The recording hosts and tokens that were removed, by the index of the entry that admitted each.
    pub removed_hosts: BTreeSet<u64>,
    /// Where transcripts are kept, if not in the database.
    pub storage: Option<Storage>,
}

/// What a hold is on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Held {
    /// Whichever tree this task is in.
    Task(Id),
    /// Every tree with a task in this project.
    Project(Clear),
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(task) => write!(f, "task {}", task.short()),
            Self::Project(project) => write!(f, "project {project}"),
        }
    }
}

impl Statement for Charter {
    const TITLE: &'static str = "audit-vault charter";
}

impl Charter {
    /// The charter in an entry, if this operator signed it.
    pub fn open(entry: &Entry, operator: &PublicKey) -> Result<Self> {
        Self::in_place(entry.note().and_then(|note| operator.open(note)), entry)
    }

    /// The same on a recording host, where it comes in a [`Mandate`].
    pub fn open_mandate(entry: &Entry, operator: &PublicKey) -> Result<Self> {
        let mandate = entry.note().and_then(|note| operator.open::<Mandate>(note));
        Self::in_place(mandate.map(|mandate| mandate.charter), entry)
    }

    /// Another edition of this charter or mandate, if the same operator signed it.
    pub fn edition(&self, entry: &Entry) -> Result<Self> {
        let open = if self.is_mandate() { Self::open_mandate } else { Self::open };
        open(entry, &self.operator)
    }

    /// Whether an entry's leaf gives this edition's serial.
    pub(crate) fn is_listed_in(&self, entry: &Entry) -> bool {
        matches!(entry.leaf.record, Record::Charter { serial } if serial == self.serial)
    }

    fn in_place(charter: Option<Self>, entry: &Entry) -> Result<Self> {
        charter.filter(|charter| charter.is_listed_in(entry)).ok_or_else(|| {
            Error::unverified(format!(
                "entry {} holds a charter that the operator did not sign",
                entry.index
            ))
        })
    }

    /// The charter that an entry claims to hold, which proves nothing by itself.
    pub fn claimed(entry: &Entry) -> Option<Self> {
        let note = entry.note()?;
        Self::unchecked(note).or_else(|| Mandate::unchecked(note).map(|mandate| mandate.charter))
    }

    /// Signs this edition for the ledger.
    pub fn draft(&self, operator: &SigningKey) -> Result<Draft> {
        Ok(Draft::new(Record::Charter { serial: self.serial }).note(operator.sign(self)?))
    }

    pub(crate) fn set_passphrase(&mut self, name: &Name, hash: PassphraseHash) {
        if let Some(person) = self.people.get_mut(name) {
            person.credential = Credential::Passphrase(hash);
        }
    }

    /// The entries of the break-glass opens that nobody has signed off.
    pub fn flagged(&self) -> BTreeSet<u64> {
        self.requests
            .iter()
            .filter(|(_, request)| request.break_glass)
            .map(|(index, _)| *index)
            .collect()
    }

    /// The keys that a value may be sealed to.
    pub fn live_generations(&self) -> RangeInclusive<u32> {
        self.oldest_generation..=self.generation
    }

    /// The name of the ledger.
    pub fn origin(&self) -> String {
        self.host.name()
    }

    /// The checkpoint in a note, if it is of this ledger and the host or the operator signed it.
    pub fn open_checkpoint(&self, note: &str) -> Option<Checkpoint> {
        [&self.host, &self.operator]
            .iter()
            .find_map(|key| key.open_checkpoint(&self.origin(), note))
    }

    /// The policy in force.
    pub fn policy(&self) -> Result<Policy> {
        Policy::parse(&self.policy)
    }
}
