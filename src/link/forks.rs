//! A forked session repeats the original's records under the same coordinates. They belong to the
//! original, once, whichever log was read first.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Dossier, Dossiers};
use crate::model::{Fact, Id, Peer};

pub(super) struct Forks {
    /// For each fork, the tasks whose history it repeats.
    sources: BTreeMap<Id, BTreeSet<Id>>,
    /// The coordinates in each of those tasks' logs.
    held: HashSet<(Id, Id)>,
}

impl Forks {
    pub fn find(dossiers: &Dossiers<'_>) -> Self {
        let mut holders = HashMap::<Id, BTreeSet<Id>>::new();
        for (_, copy) in dossiers.values().flat_map(|dossier| &dossier.copies) {
            if copy.peer == Peer::User {
                holders.entry(copy.key).or_default().insert(copy.task);
            }
        }
        // An original names no source, opened first, and was the first to go its own way.
        let seniority = |task: &Id| {
            let dossier = &dossiers[task];
            let alone = dossier
                .copies
                .iter()
                .filter(|(_, copy)| holders.get(&copy.key).is_some_and(|all| all.len() == 1));
            (declared(dossier).len(), dossier.span().0, alone.map(|(_, copy)| copy.at).min(), *task)
        };

        let mut sources = BTreeMap::<Id, BTreeSet<Id>>::new();
        for group in holders.values().filter(|group| group.len() > 1).collect::<BTreeSet<_>>() {
            let mut ranked: Vec<_> = group.iter().copied().collect();
            ranked.sort_by_cached_key(seniority);
            for (rank, &task) in ranked.iter().enumerate().skip(1) {
                sources.entry(task).or_default().extend(&ranked[..rank]);
            }
        }
        for (&task, dossier) in dossiers {
            for source in declared(dossier) {
                if !sources.get(&source).is_some_and(|theirs| theirs.contains(&task)) {
                    sources.entry(task).or_default().insert(source);
                }
            }
        }

        let mut held = HashSet::new();
        for source in sources.values().flatten().collect::<BTreeSet<_>>() {
            let Some(dossier) = dossiers.get(source) else { continue };
            held.extend(dossier.copies.iter().map(|(_, copy)| (*source, copy.coordinate)));
            held.extend(dossier.facts().filter_map(|fact| match fact {
                Fact::Usage(response, _) | Fact::Narration(response) => Some((*source, response)),
                _ => None,
            }));
        }
        Self { sources, held }
    }

    pub fn sources(&self, task: Id) -> impl Iterator<Item = Id> {
        self.sources.get(&task).into_iter().flatten().copied()
    }

    /// Whether the task's record at this coordinate only repeats another's.
    pub fn is_inherited(&self, task: Id, coordinate: Id) -> bool {
        self.sources(task).any(|source| self.held.contains(&(source, coordinate)))
    }
}

fn declared(dossier: &Dossier<'_>) -> BTreeSet<Id> {
    let sources = dossier.facts().filter_map(|fact| match fact {
        Fact::ForkOf(source) => Some(source),
        _ => None,
    });
    sources.collect()
}
