//! What a recording host and its centre say to each other. Nothing here does I/O.

mod parcel;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::ledger::{Checkpoint, Path, PublicKey, Statement};
use crate::model::{Digest, Id, Name, Salt, Time};
pub use parcel::Parcel;

/// The header that carries a signed [`Batch`] in base64, so that it is checked before its body is read.
pub const BATCH_HEADER: &str = "audit-vault-batch";

/// Room for the longest message, sealed.
pub const MOST_BATCH_BYTES: u64 = 300 << 20;
/// The centre writes a batch in one transaction, which must not keep reviewers waiting.
pub const MOST_BATCH_ENTRIES: usize = 20_000;

/// Lets a host join, and tells it which operator to expect.
pub struct Code {
    /// The host, or the token.
    pub name: Name,
    /// The operator's key, hashed.
    pub fingerprint: Id,
    /// The centre keeps only its digest.
    pub secret: Salt,
}

/// Asks to join.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// A [`Code`].
    pub code: Zeroizing<String>,
    /// The key that will sign the host's batches.
    pub key: PublicKey,
}

/// What a host needs in order to start.
#[derive(Serialize, Deserialize)]
pub struct Welcome {
    /// The key that signed the rest.
    pub operator: PublicKey,
    /// A signed [`Mandate`](crate::charter::Mandate).
    pub mandate: String,
    /// The operator's checkpoint of the host's ledger, which is empty.
    pub receipt: String,
}

/// A host's signed word for a stretch of its ledger. One that moves nowhere only asks how things stand.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    /// The host.
    pub host: Name,
    /// When it was signed, by the host's clock.
    pub at: Time,
    /// The host's ledger before the stretch.
    pub from: Checkpoint,
    /// And after it.
    pub to: Checkpoint,
    /// The size of the body, which is [`Parcel`]s.
    pub length: u64,
    /// Its SHA-256.
    pub digest: Digest,
    /// The digest of the terms in the host's mandate.
    pub terms: Digest,
    /// The oldest generation of key that the host may still send a value sealed to.
    pub generation: u32,
    /// The size of the centre's ledger when the host last saw it.
    pub witnessed: u64,
}

/// The answer to a batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Acknowledgement {
    /// The operator's checkpoint of the host's ledger, as far as the centre has it on disk.
    pub receipt: String,
    /// A signed [`Mandate`](crate::charter::Mandate), if the policy or the public key has changed.
    pub mandate: Option<String>,
    /// The centre's own checkpoint.
    pub checkpoint: String,
    /// Proves that it grew from the one that the host witnessed.
    pub growth: Option<Path>,
}

impl Statement for Batch {
    const TITLE: &'static str = "audit-vault batch";
}

impl Batch {
    /// Whether it only asks how things stand.
    pub fn is_greeting(&self) -> bool {
        self.from == self.to && self.length == 0
    }
}

impl Code {
    /// What a code holds of an operator's key.
    pub fn fingerprint(operator: &PublicKey) -> Id {
        Id::of("operator", operator.to_string())
    }

    /// What the centre keeps of it.
    pub fn digest(&self) -> Digest {
        Digest::of(&[&self.secret.0])
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.name, self.fingerprint, self.secret)
    }
}

impl FromStr for Code {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A file, a chat or a sentence may have left marks around it.
        let text = text.trim_matches(|character: char| !character.is_ascii_alphanumeric());
        let read = || {
            let [name, fingerprint, secret] = text.split(':').collect::<Vec<_>>()[..] else {
                return None;
            };
            let (fingerprint, secret) = (fingerprint.parse().ok()?, secret.parse().ok()?);
            Some(Self { name: name.parse().ok()?, fingerprint, secret })
        };
        read().ok_or("that is not a whole code from `vault host add`")
    }
}
