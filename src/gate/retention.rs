//! Holding data, and destroying it. Only the operator may.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::hearing::Hearing;
use super::{Caller, Gate, Intent};
use crate::charter::Held;
use crate::erasure::{Doomed, Judge};
use crate::error::{Error, Result};
use crate::ledger::{Draft, Receipt, Record};
use crate::lookup;
use crate::model::{Act, Digest, Id, Time};
use crate::storage::finish_purging;
use crate::vault::Vault;
use crate::verify::verify;

/// An erasure that is in the trail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Erased {
    /// What it did.
    #[serde(flatten)]
    pub receipt: Receipt,
    /// The same, as the operator signed it.
    pub note: String,
}

impl Gate {
    /// Places a hold, and returns its number.
    pub fn hold(&self, vault: &Vault, caller: &Caller, reason: &str, held: Held) -> Result<u64> {
        let mut hearing = self.hear_hold(vault, caller, Act::Hold, reason, &held)?;
        let (mut number, cause) = (0, format!("on {held}"));
        hearing.amend(|charter, index| {
            number = index;
            charter.holds.insert(index, held);
        })?;
        hearing.grant_because(&cause).map(|()| number)
    }

    /// Lifts one hold. Any others on the same data stand.
    pub fn release(
        &self,
        vault: &Vault,
        caller: &Caller,
        reason: &str,
        number: u64,
    ) -> Result<Held> {
        let gone = || {
            Error::failed(format!("there is no hold {number}")).hint("`vault hold list` shows them")
        };
        let held = self.authority(vault)?.charter.holds.get(&number).cloned().ok_or_else(gone)?;
        let mut hearing = self.hear_hold(vault, caller, Act::Release, reason, &held)?;
        hearing.minute.event.follows = Some(number);
        hearing.amend(|charter, _| drop(charter.holds.remove(&number)))?;
        hearing.grant_because(&format!("on {held}")).map(|()| held)
    }

    /// Erases a task's tree and, with `forks`, its forks, if they are the trees that were `shown`.
    /// There is no receipt if nothing of them was left.
    pub fn erase(
        &self,
        vault: &Vault,
        caller: &Caller,
        intent: Intent<'_>,
        forks: bool,
        shown: &[Id],
    ) -> Result<Option<Erased>> {
        // A running ingest would go on sealing what it has already read.
        let _turn = vault.take_turn(|| ())?;
        self.require_sound(vault, caller, intent)?;
        let mut hearing = self.hear_operator(vault, caller, intent)?;
        hearing.catch_up()?;
        let typed = intent.task.unwrap_or_default();
        let (hearing, root) = match lookup::stray(vault.store(), typed)? {
            Some(root) => (hearing, root),
            None => {
                hearing.find(typed, Default::default()).map(|(heard, task)| (heard, task.root))?
            }
        };
        let trees = hearing.judge().erasure(root, forks)?;
        if let Some(obstacle) = trees.first().and_then(|tree| tree.obstacle.as_ref()) {
            return Err(hearing.deny(obstacle, cannot_erase(obstacle)));
        }
        if trees.iter().any(|tree| !shown.contains(&tree.root)) {
            let error = Error::failed("more would be erased than you were shown")
                .hint("run the command again");
            return Err(hearing.deny("the vault changed in the meantime", error));
        }
        let erased = if trees.iter().any(|tree| tree.first.is_some()) {
            Some(destroy(hearing, &trees)?)
        } else {
            hearing.grant_because("nothing was left to erase")?;
            None
        };
        finish_erasing(vault).map(|()| erased)
    }

    /// Erases those of these trees that have outlived their retention and are not held.
    pub fn prune(
        &self,
        vault: &Vault,
        caller: &Caller,
        roots: &[Id],
        emit: &mut dyn FnMut(Erased) -> Result<()>,
    ) -> Result<()> {
        /// Keeps each transaction short, since hooks wait for it.
        const TREES_AT_ONCE: usize = 200;

        let _turn = vault.take_turn(|| ())?;
        if !roots.is_empty() {
            self.require_sound(vault, caller, Intent::to(Act::Prune))?;
        }
        let mut told = Ok(());
        for roots in roots.chunks(TREES_AT_ONCE) {
            let mut hearing = self.hear_operator(vault, caller, Intent::to(Act::Prune))?;
            hearing.catch_up()?;
            let mut trees = Vec::new();
            for &root in roots {
                trees.extend(hearing.judge().expired(root)?.filter(|tree| tree.obstacle.is_none()));
            }
            if !trees.is_empty() {
                told = told.and(emit(destroy(hearing, &trees)?));
            }
        }
        finish_erasing(vault).and(told)
    }

    /// Age and holds are judged from rows that anyone at the disk can edit, and erasing rewrites
    /// those rows: the operator would sign for the forger's choice, and wipe out the evidence.
    fn require_sound(&self, vault: &Vault, caller: &Caller, intent: Intent<'_>) -> Result<()> {
        let refuse = |error| self.refuse(vault, caller, intent, "the vault does not verify", error);
        verify(vault.folder(), &[]).map(drop).map_err(refuse)
    }

    fn hear_hold<'a>(
        &'a self,
        vault: &'a Vault,
        caller: &Caller,
        action: Act,
        reason: &str,
        held: &Held,
    ) -> Result<Hearing<'a>> {
        let intent = Intent { reason: Some(reason), ..Intent::to(action) };
        let mut hearing = self.hear_operator(vault, caller, intent)?;
        if let Held::Task(task) = held {
            hearing.minute.event.task = Some(*task);
        }
        Ok(hearing)
    }
}

impl Hearing<'_> {
    fn judge(&self) -> Judge<'_> {
        let (charter, policy) = (&self.authority.charter, &self.authority.policy);
        Judge { store: self.store(), charter, policy, now: Time::now() }
    }
}

/// What the operator is told of a tree that is held, or too young.
pub fn cannot_erase(obstacle: &str) -> Error {
    Error::refused(format!("that tree cannot be erased: {obstacle}"))
        .hint("`vault hold list` shows the holds, and `vault policy show` each `retain_at_least`")
}

/// The receipt, the destruction and the index are one transaction.
fn destroy(mut hearing: Hearing<'_>, trees: &[Doomed]) -> Result<Erased> {
    // What belongs to no task may be reached from two trees.
    let (now, mut ids) = (Time::now(), BTreeMap::new());
    for tree in trees {
        ids.extend(tree.ids.iter().map(|id| (*id, tree.ended.min(now))));
    }
    hearing.minute.event.tasks = ids.keys().copied().collect();
    let receipt = Receipt {
        ledger: hearing.writer.head(),
        at: now,
        trees: trees.iter().map(|tree| tree.root).collect(),
        tasks: Digest::of_ids(&hearing.minute.event.tasks),
        remains: hearing.judge().remains(trees)?,
    };
    let note = hearing.sign(&receipt)?;
    hearing.minute.note = Some(note.clone());
    hearing.grant_and(|writer| {
        ids.into_iter().try_for_each(|(id, until)| writer.erase(id, until, receipt.ledger.size))?;
        writer.index([], &mut Default::default(), |_| None)
    })?;
    Ok(Erased { receipt, note })
}

/// Clears the file and the bucket of what any erasure, now or earlier, left behind in them.
fn finish_erasing(vault: &Vault) -> Result<()> {
    let scrubbed = if vault.store().needs_scrubbing()? { scrub(vault) } else { Ok(()) };
    let purged = finish_purging(vault)
        .map_err(|error| unpurged("the data is erased here, but remains in the bucket", error));
    purged.and(scrubbed.map_err(|error| {
        Error::failed(format!("the data is erased, but traces may remain in the file: {error}"))
            .hint("rebuilding it takes free space of twice its size, and no long reader; then run `vault prune`")
    }))
}

/// What the operator is told when objects that should be gone are not.
pub(super) fn unpurged(what: &str, error: Error) -> Error {
    let first = error.hint.as_ref().map(|hint| format!("{hint}; then ")).unwrap_or_default();
    Error::failed(format!("{what}: {error}")).hint(format!("{first}run `vault prune`"))
}

/// Rebuilds the file, and says so in the ledger.
pub(super) fn scrub(vault: &Vault) -> Result<()> {
    vault.store().scrub()?;
    let mut writer = vault.write()?;
    writer.append(Draft::new(Record::Scrubbed {}))?;
    writer.commit().map(drop)
}
