//! The one piece of code that decrypts: authenticate, decide, log, and only then decrypt.

mod access;
mod approvals;
mod backup;
mod bulk;
mod copies;
mod evidence;
mod failures;
mod governance;
mod hearing;
mod hosts;
mod keyring;
mod keys;
mod lock;
mod messages;
mod permit;
mod pushes;
mod retention;
mod rotation;
mod setup;
mod sign_in;
mod storage;
mod sweep;
mod transcript;
mod unseal;
mod witness;

use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::charter::{Authority, Charter};
use crate::error::{Error, Result};
use crate::model::{Act, Actor, Exported, Id, Salt, Verdict};
use crate::policy::Ability;
use crate::vault::Vault;
use crate::{lookup, os, sync};
pub use bulk::Resealing;
use copies::Source;
pub use copies::{Way, WayKind, lock_names, ways};
pub use evidence::{Evidence, Unread, Wording};
pub use failures::turn_away;
pub use governance::Invitation;
use hearing::Minute;
pub use hosts::HostInvitation;
use keyring::Keyring;
pub use keys::{Keyholder, Rehearsal};
pub use lock::{Lock, RecoveryKey};
pub use messages::Opened;
pub use pushes::Announced;
pub use retention::{Erased, cannot_erase};
pub use rotation::{Progress, Rotated, Rotation, RotationPlan};
pub use setup::create;
pub use storage::Moved;
pub use transcript::{FilePart, Files};
use unseal::Identities;
use witness::{Seen, Witness};

/// An unlocked keyring.
pub struct Gate {
    /// As it was when it was unlocked.
    keyring: Keyring,
    source: Source,
    /// Its keys, or those that a later rotation left.
    identities: Mutex<Arc<Identities>>,
    witness: Witness,
    /// The last charter that was checked, by its note.
    authority: Mutex<Option<(String, Arc<Authority>)>>,
    /// Lines up this process's own writers, whom SQLite would leave polling.
    turn: Mutex<()>,
    /// Lines up hosts' batches.
    intake: Mutex<()>,
}

/// Who is asking, and from where.
#[derive(Clone, Debug)]
pub struct Caller {
    actor: Actor,
    /// The salt of the passphrase that a reviewer proved.
    proof: Option<Salt>,
    origin: Origin,
}

/// Where a request came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// An account on this machine.
    Account(u32),
    /// A network address.
    Address(std::net::IpAddr),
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
    /// They will answer for it afterwards, instead of waiting for approval.
    pub break_glass: bool,
}

impl Caller {
    /// Someone who has proved nothing.
    pub fn anonymous(origin: Origin) -> Self {
        Self { actor: Actor::Anonymous, proof: None, origin }
    }

    /// Who they proved to be.
    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    /// The same person, now calling from there.
    #[must_use]
    pub fn calling_from(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }
}

impl Origin {
    /// The account that this process runs as.
    pub fn local() -> Self {
        Self::Account(os::account())
    }
}

impl Intent<'_> {
    /// A request that names no task and gives no reason.
    pub fn to(action: Act) -> Self {
        Self { action, task: None, reason: None, break_glass: false }
    }

    /// The task that it names, for the trail: whether or not the caller may see it.
    fn task_in(&self, vault: &Vault) -> Option<Id> {
        Some(lookup::find(vault.store(), self.task?, |_| true).ok()??.id)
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
        let (keyring, source) = lock.and_then(|lock| lock.open(folder)).map_err(|error| {
            turn_away(vault, Origin::local(), None, intent, "the keyring was not unlocked", error)
        })?;
        Ok(Self {
            identities: Mutex::new(keyring.identities.clone().into()),
            keyring,
            source,
            witness: Witness::beside(folder),
            authority: Mutex::default(),
            turn: Mutex::default(),
            intake: Mutex::default(),
        })
    }

    /// Whoever unlocked the keyring.
    pub fn operator(&self) -> Caller {
        Caller { actor: Actor::Operator, proof: None, origin: Origin::local() }
    }

    /// The charter in force, if the keyring's own key signed it and the gate has seen no later one.
    pub fn authority(&self, vault: &Vault) -> Result<Arc<Authority>> {
        self.authority_since(vault, self.witness.recall(&self.keyring.signing)?)
    }

    /// Logs a refusal that was decided elsewhere, and returns what to tell the caller.
    pub fn refuse(
        &self,
        vault: &Vault,
        caller: &Caller,
        intent: Intent<'_>,
        cause: &str,
        error: Error,
    ) -> Error {
        match self.hear(vault, caller, intent) {
            Ok(hearing) => hearing.forbid(cause, error),
            Err(error) => error,
        }
    }

    /// Logs something that needs no decision.
    pub fn note(&self, vault: &Vault, caller: &Caller, action: Act) -> Result<()> {
        self.hear(vault, caller, Intent::to(action))?.grant()
    }

    /// Logs an export of clear data, and returns its entry. Without a `gate`, the host alone signs it.
    pub fn log_export(
        gate: Option<&Self>,
        vault: &Vault,
        caller: &Caller,
        intent: Intent<'_>,
        export: &Exported,
    ) -> Result<u64> {
        let describe = |minute: &mut Minute| {
            (minute.event.task, minute.event.export) = (export.tree, Some(export.clone()))
        };
        if let Some(gate) = gate {
            let mut hearing = gate.hear(vault, caller, intent)?;
            describe(&mut hearing.minute);
            hearing.minute.event.rule =
                Some(hearing.authority.policy.decide_anywhere(&caller.actor, Ability::Export));
            let index = hearing.next_index();
            return hearing.grant().map(|()| index);
        }
        let mut minute = Minute::new(caller, intent, Some(&Authority::new(vault.charter()?)?));
        describe(&mut minute);
        let mut writer = vault.write()?;
        let index = writer.append(minute.draft(Verdict::Allowed, None))?;
        writer.commit().map(|_| index)
    }

    /// From now on, keeps what it has seen in memory until [`Gate::settle`]. A change of charter is
    /// still written at once.
    pub fn defer(&mut self) {
        self.witness.defer();
    }

    /// Writes down what it has seen, and any failures that it has only counted.
    pub fn settle(&self, vault: &Vault) -> Result<()> {
        let turn = sync::lock(&self.turn);
        failures::flush_overdue(vault)?;
        drop(turn);
        self.witness.settle(&self.keyring.signing)
    }

    fn authority_since(&self, vault: &Vault, seen: Seen) -> Result<Arc<Authority>> {
        let entry = vault.charter_entry()?;
        let note = entry.note().unwrap_or_default();
        let mut cached = sync::lock(&self.authority);
        let authority = match &*cached {
            Some((known, authority)) if known == note => Arc::clone(authority),
            _ => Arc::new(Authority::new(Charter::open(&entry, self.keyring.signing.public())?)?),
        };
        if authority.charter.serial < seen.serial {
            return Err(seen.rolled_back());
        }
        if cached.as_ref().is_none_or(|(_, known)| !Arc::ptr_eq(known, &authority)) {
            *cached = Some((note.to_owned(), Arc::clone(&authority)));
        }
        Ok(authority)
    }
}
