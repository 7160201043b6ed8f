//! The one piece of code that decrypts: authenticate, decide, log, and only then decrypt.

mod failures;
mod hearing;
mod keyring;
mod lock;
mod messages;
mod setup;
mod transcript;
mod witness;

use std::path::Path;

use crate::error::Result;
use crate::model::{Act, Actor};
use crate::os;
use crate::vault::Vault;
use keyring::Keyring;
pub use lock::{Lock, RecoveryKey};
pub use messages::Opened;
pub use setup::create;
pub use transcript::{FilePart, Files};
use witness::Witness;

/// An unlocked keyring.
pub struct Gate {
    keyring: Keyring,
    witness: Witness,
}

/// Who is asking, and from where.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Who they proved to be.
    pub actor: Actor,
    /// Their account on this machine, or their address.
    pub origin: String,
}

/// What someone is asking for, in their own words.
#[derive(Clone, Copy, Debug)]
pub struct Intent<'a> {
    /// What they want to do.
    pub action: Act,
    /// The task that they named.
    pub task: Option<&'a str>,
    /// Why.
    pub reason: Option<&'a str>,
}

impl Caller {
    /// Someone at this machine's command line.
    pub fn local(actor: Actor) -> Self {
        Self { actor, origin: os::account() }
    }
}

impl Gate {
    /// Unlocks the keyring in `folder`. If that fails, or there is nothing to try, the trail gets
    /// the refusal of what was intended.
    pub fn unlock(
        vault: &Vault,
        folder: &Path,
        lock: Result<Lock>,
        intent: Intent<'_>,
    ) -> Result<Self> {
        os::shield_memory()?;
        let keyring = lock.and_then(|lock| lock.open(folder)).map_err(|error| {
            let caller = Caller::local(Actor::Anonymous);
            failures::record(vault, &caller, intent, "the keyring was not unlocked", error)
        })?;
        Ok(Self { keyring, witness: Witness::beside(folder) })
    }
}
