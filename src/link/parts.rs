//! A record can arrive before anything says whose it is: a request before its task has an id, a span
//! before its agent. It is filed under a stand-in, which some task later includes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::ledger::{Entry, Record};
use crate::model::{Fact, Id, Peer, Sighting};

/// The task that each stand-in turned out to be part of.
pub(super) struct Parts(BTreeMap<Id, Id>);

impl Parts {
    pub fn find(entries: &[Entry]) -> Self {
        let mut claims = BTreeSet::new();
        for sighting in sightings(entries) {
            claims.extend(sighting.facts.iter().filter_map(|fact| match fact {
                Fact::Includes(part) => Some((*part, sighting.task)),
                _ => None,
            }));
        }
        // The lowest id wins a part that two claim, and a claim that would close a cycle is void.
        let mut parts = Self(BTreeMap::new());
        for (part, whole) in claims {
            if !parts.0.contains_key(&part) && parts.climb(whole) != part {
                parts.0.insert(part, whole);
            }
        }
        for part in parts.0.keys().copied().collect::<Vec<_>>() {
            parts.climb(part);
        }
        parts
    }

    /// The entries as they would be had each been filed under its task, if any was not.
    pub fn fold(&self, entries: &[Entry]) -> Option<Vec<Entry>> {
        if self.0.is_empty() {
            return None;
        }
        let names: HashMap<_, _> = sightings(entries).map(|seen| (seen.task, seen)).collect();
        let mut folded = entries.to_vec();
        // A task's own word comes first, and the order of its parts' arrival decides nothing.
        folded.sort_by_key(|entry| entry.leaf.record.task().filter(|id| self.0.contains_key(id)));
        let mut keys = HashSet::new();
        folded.retain_mut(|entry| match &mut entry.leaf.record {
            Record::Sighting(sighting) => {
                if let Some(whole) = self.0.get(&sighting.task).and_then(|id| names.get(id)) {
                    sighting.native_id.clone_from(&whole.native_id);
                    sighting.facts.retain(|fact| *fact != Fact::Internal);
                }
                self.rename(&mut sighting.task);
                self.rename(&mut sighting.witness);
                for fact in &mut sighting.facts {
                    if let Fact::Parent { task, .. } | Fact::Routed { to: task, .. } = fact {
                        self.rename(task);
                    }
                }
                true
            }
            Record::Message(copy) => {
                self.rename(&mut copy.task);
                if let Peer::Task(peer) = &mut copy.peer {
                    self.rename(peer);
                }
                keys.insert((copy.task, copy.key, copy.side, copy.aside))
            }
            _ => true,
        });
        Some(folded)
    }

    /// For each task, the stand-ins that have entries.
    pub fn by_task(&self, entries: &[Entry]) -> HashMap<Id, BTreeSet<Id>> {
        let mut parts = HashMap::<Id, BTreeSet<Id>>::new();
        for part in entries.iter().filter_map(|entry| entry.leaf.record.task()) {
            if let Some(&whole) = self.0.get(&part) {
                parts.entry(whole).or_default().insert(part);
            }
        }
        parts
    }

    fn rename(&self, id: &mut Id) {
        *id = self.0.get(id).copied().unwrap_or(*id);
    }

    /// Finds the outermost whole, and points everything on the way straight at it.
    fn climb(&mut self, mut id: Id) -> Id {
        let mut path = Vec::new();
        while let Some(&whole) = self.0.get(&id) {
            path.push(std::mem::replace(&mut id, whole));
        }
        self.0.extend(path.into_iter().map(|part| (part, id)));
        id
    }
}

pub(super) fn sightings(entries: &[Entry]) -> impl Iterator<Item = &Sighting> {
    entries.iter().filter_map(|entry| match &entry.leaf.record {
        Record::Sighting(sighting) => Some(sighting),
        _ => None,
    })
}
