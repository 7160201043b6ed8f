//! Filing a host's records among everyone else's, so that they touch no other host's tasks and
//! bring back nothing that was erased.

use std::collections::{BTreeSet, HashMap};

use super::erased;
use crate::error::Result;
use crate::fleet::Parcel;
use crate::ledger::{Draft, Record};
use crate::model::{Chunk, Fact, FileRole, Id, Name, Peer, State};
use crate::store::{Erasure, Store, Writer};

/// Appends a host's records. `set_apart` gives the id for its copy of a task that is another's.
pub(crate) fn file(
    store: &Store,
    writer: &mut Writer<'_>,
    host: &Name,
    mut parcels: Vec<Parcel>,
    set_apart: impl Fn(Id) -> Id,
) -> Result<()> {
    let mut ids = HashMap::new();
    for id in parcels.iter_mut().flat_map(|parcel| parcel.record.tasks_mut()) {
        if !ids.contains_key(id) {
            ids.insert(*id, if store.is_anothers(*id, host)? { set_apart(*id) } else { *id });
        }
        *id = ids[id];
    }
    if erased::any(store)? {
        leave_out_erased(store, &mut parcels, &ids)?;
    }
    for Parcel { mut record, detail, generation, sealed } in parcels {
        match &mut record {
            // A host that joined afresh reads its logs again.
            Record::Message(copy) if store.holds(copy)? => continue,
            Record::Chunk(chunk) => chunk.version = version(store, chunk)?,
            _ => {}
        }
        let mut draft = Draft::new(record).sealed_to(generation, sealed);
        draft.leaf.host = Some(host.clone());
        writer.append(detail.iter().fold(draft, Draft::detail))?;
    }
    writer.index([], &mut Default::default(), |_| None)
}

/// The version of its file that a chunk continues, or else a new one: nothing is overwritten.
fn version(store: &Store, chunk: &Chunk) -> Result<u32> {
    let (mut continued, mut seen) = (None, BTreeSet::new());
    store.each_chunk(chunk.file, |held| {
        if held.task == chunk.task
            && seen.insert(held.version)
            && chunk.offset > 0
            && held.offset + held.length == chunk.offset
        {
            continued = Some(held.version);
        }
        continued.is_none()
    })?;
    Ok(continued.unwrap_or_else(|| seen.last().map_or(1, |last| last.saturating_add(1))))
}

fn leave_out_erased(store: &Store, parcels: &mut [Parcel], ids: &HashMap<Id, Id>) -> Result<()> {
    let mut kin = HashMap::<Id, BTreeSet<Id>>::new();
    for (&sent, &filed) in ids {
        kin.entry(filed).or_default().insert(sent);
    }
    for parcel in parcels.iter() {
        match &parcel.record {
            Record::Sighting(sighting) => kin
                .entry(sighting.task)
                .or_default()
                .extend(sighting.facts.iter().filter_map(Fact::origin)),
            Record::Message(copy) if copy.peer == Peer::User => {
                kin.entry(copy.task).or_default().extend(store.holders(copy.key)?);
            }
            _ => {}
        }
    }
    let mut cutoffs = HashMap::new();
    for (task, kin) in kin {
        cutoffs.extend(erased::covering(store, task, kin)?.map(|erasure| (task, erasure)));
    }

    for Parcel { record, detail, sealed, .. } in parcels {
        let Some(&erasure) = record.task().and_then(|task| cutoffs.get(&task)) else { continue };
        let until = erasure.until;
        match (record, detail) {
            (Record::Sighting(_), Some(detail)) => {
                detail.changes.retain(|change| change.at > until)
            }
            (Record::Actions { .. }, Some(detail)) => {
                detail.actions.retain(|action| action.at > until)
            }
            (Record::Message(copy), Some(detail))
                if copy.at <= until && copy.state != State::Absent =>
            {
                (copy.state, copy.hash, copy.credential) = (State::Erased, None, false);
                (detail.summary, detail.handoff, *sealed) = (None, None, None);
            }
            (Record::Chunk(chunk), _) if covers(store, erasure, chunk)? => {
                (chunk.erased, chunk.hash, *sealed) = (true, None, None);
            }
            _ => {}
        }
    }
    Ok(())
}

/// A chunk is sealed, so its erased lines cannot be parted from any later ones.
fn covers(store: &Store, erasure: Erasure, chunk: &Chunk) -> Result<bool> {
    match chunk.role {
        FileRole::Side => erased::covers_side_file(store, erasure, chunk.file, chunk.since),
        _ => Ok(chunk.since <= erasure.until),
    }
}
