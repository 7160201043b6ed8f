//! Keeping erased text from coming back, when its logs are read again or arrive late.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use super::compare::Keys;
use crate::error::Result;
use crate::ledger::EntryKind;
use crate::model::{Fact, Id, Peer, Time};
use crate::source::{self, Observations};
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
        kin.extend(notes.facts.iter().filter_map(Fact::origin));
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

/// A side file has no times inside, so it is either wholly old or wholly new.
pub(super) fn covers_side_file(
    store: &Store,
    erasure: Erasure,
    file: Id,
    written: Time,
) -> Result<bool> {
    let first = store.first_with_key(file)?;
    Ok(written <= erasure.at || first.is_some_and(|first| first.index < erasure.index))
}

/// How many bytes of a log, from `offset`, come before its time moves on from `clock`, if any do.
///
/// A client ends a turn with lines that have no time, and some repeat its prompt. A host seals
/// them apart from the next turn, since its centre can keep or drop only whole chunks.
pub(super) fn tail(log: &Path, offset: u64, clock: Time) -> io::Result<Option<u64>> {
    const MOST_BYTES: u64 = 4 << 20;

    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(offset))?;
    let mut length = 0;
    for line in BufReader::new(file.take(MOST_BYTES)).split(b'\n') {
        let line = line?;
        if source::time_of(&line).is_some_and(|at| at > clock) {
            return Ok(Some(length).filter(|length| *length > 0));
        }
        length += line.len() as u64 + 1;
    }
    Ok(None)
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
