//! Who spawned whom, and who is meant by a name.

use std::collections::{BTreeMap, HashMap};

use super::{Dossiers, Forks};
use crate::model::{Basis, Fact, Id, Time};

#[derive(Default)]
pub(super) struct Tree {
    parents: BTreeMap<Id, (Basis, Id)>,
    roots: HashMap<Id, Id>,
    /// The child that each spawning call made, by the caller and the call.
    spawned: HashMap<(Id, Id), Id>,
    /// When each bearer of a name started, by the tree's root and the name.
    bearers: HashMap<(Id, Id), Vec<(Time, Id)>>,
}

impl Tree {
    pub fn grow(dossiers: &Dossiers<'_>, forks: &Forks) -> Self {
        let mut tree = Self::default();
        for (&child, dossier) in dossiers {
            let mut best = None;
            for fact in dossier.facts() {
                let Fact::Parent { task, basis, call } = fact else { continue };
                if task == child || call.is_some_and(|call| forks.is_inherited(task, call)) {
                    continue;
                }
                tree.spawned.extend(call.map(|call| ((task, call), child)));
                best = best.max(Some((basis, task)));
            }
            tree.parents.extend(best.map(|link| (child, link)));
        }
        for &task in dossiers.keys() {
            tree.find_root(task);
        }
        for (&task, dossier) in dossiers {
            let bearer = (dossier.span().0, task);
            for fact in dossier.facts() {
                if let Fact::Name(name) = fact {
                    let bearers = tree.bearers.entry((tree.root(task), name)).or_default();
                    if bearers.last() != Some(&bearer) {
                        bearers.push(bearer);
                    }
                }
            }
        }
        tree
    }

    pub fn parent(&self, task: Id) -> Option<Id> {
        self.parents.get(&task).map(|&(_, parent)| parent)
    }

    pub fn basis(&self, task: Id) -> Option<Basis> {
        self.parents.get(&task).map(|&(basis, _)| basis)
    }

    pub fn root(&self, task: Id) -> Id {
        self.roots.get(&task).copied().unwrap_or(task)
    }

    pub fn spawned_by(&self, caller: Id, call: Id) -> Option<Id> {
        self.spawned.get(&(caller, call)).copied()
    }

    /// Who a task meant by a name at some time, and whether that is a guess. A name can be used
    /// again once its bearer is gone. A spawn means the next bearer; anything else, the last.
    pub fn bearer(&self, asker: Id, name: Id, at: Time, spawn: bool) -> Option<(Id, bool)> {
        let bearers = self.bearers.get(&(self.root(asker), name))?;
        let candidates =
            bearers.iter().filter(|(_, task)| !spawn || self.parent(*task) == Some(asker));
        let distance =
            |started: Time| (!spawn && started > at, started.millis().abs_diff(at.millis()));
        let &(_, task) = candidates.min_by_key(|&&(started, task)| (distance(started), task))?;
        Some((task, bearers.len() > 1))
    }

    /// Climbs to the root, and cuts any cycle on the way at its lowest id.
    fn find_root(&mut self, start: Id) {
        let mut path = Vec::new();
        let mut places = HashMap::new();
        let mut task = start;
        let root = loop {
            if let Some(&root) = self.roots.get(&task) {
                break root;
            }
            if let Some(place) = places.insert(task, path.len()) {
                let lowest = path[place..].iter().copied().min().unwrap_or(task);
                self.parents.remove(&lowest);
                break lowest;
            }
            path.push(task);
            match self.parent(task) {
                Some(parent) => task = parent,
                None => break task,
            }
        };
        self.roots.extend(path.into_iter().map(|task| (task, root)));
    }
}
