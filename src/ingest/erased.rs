//! Keeping erased text from coming back, when its logs are read again or arrive late.

use std::collections::BTreeSet;

use super::compare::Keys;
use crate::error::Result;
use crate::ledger::EntryKind;
use crate::model::{Fact, Id, Peer};
use crate::source::Observations;
use crate::store::{Erasure, Store};

/// Whether anything in the vault was ever erased. If not, there is nothing to look up.
pub(super) fn any(store: &Store) -> Result<bool> {
    Ok(store.latest(EntryKind::Erased)?.is_some())
}

/// The tasks whose erasure would cover these records: their own, its parent, and its original.
pub(super) fn kin(store: &Store, observed: &Observations) -> Result<BTreeSet<Id>> {
    let mut kin = BTreeSet::new();
    for notes in observed.tasks.values().filter(|notes| notes.own) {
        kin.insert(notes.task.id);
        kin.extend(notes.facts.iter().filter_map(|fact| match fact {
            Fact::Parent { task, .. } | Fact::ForkOf(task) => Some(task),
            _ => None,
        }));
        // Some forks name no original, and only repeat its first prompt.
        if let Some((.., said)) = notes.messages.iter().find(|(.., said)| said.peer == Peer::User) {
            kin.extend(store.holders(Keys::default().assign(said).0)?);
        }
    }
    Ok(kin)
}

/// The erasure that covers a task: that of its own tree, or else of its kin's.
pub(super) fn covering(store: &Store, task: Id, kin: BTreeSet<Id>) -> Result<Option<Erasure>> {
    let found = furthest(store, [task])?.map_or_else(|| furthest(store, kin), |own| Ok(Some(own)));
    let Some(found) = found? else { return Ok(None) };
    // A task that was there at the time, and was spared, stays spared.
    let is_spared = store.holdings(task)?.first.is_some_and(|first| first < found.index);
    if is_spared { store.erasure(task) } else { Ok(Some(found)) }
}

/// Of the erasures of these tasks and of the trees that they have joined, the one that reaches furthest.
fn furthest(store: &Store, tasks: impl IntoIterator<Item = Id>) -> Result<Option<Erasure>> {
    let mut erasures = Vec::new();
    for id in tasks {
        for id in [Some(id), store.owner(id)?.map(|task| task.root)].into_iter().flatten() {
            erasures.extend(store.erasure(id)?);
        }
    }
    Ok(erasures.into_iter().max_by_key(|erasure| (erasure.until, erasure.index)))
}
