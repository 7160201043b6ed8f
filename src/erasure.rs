//! Working out what an erasure would destroy, and whether it may. This only reads.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::charter::{Charter, Held};
use crate::error::Result;
use crate::ledger::{EntryKind, Record, Remains};
use crate::model::{Act, Exported, Id, Task, Time, Verdict};
use crate::policy::{Policy, Retention};
use crate::redact::Clear;
use crate::store::Store;

/// A whole tree: a message stands in both parties' transcripts, so no less can be erased.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Doomed {
    /// Its root.
    pub root: Id,
    /// The projects of its tasks.
    pub projects: BTreeSet<Clear>,
    /// The summary of its first instruction.
    pub summary: Option<Clear>,
    /// When it was last active.
    pub ended: Time,
    /// How many tasks it has.
    pub tasks: u64,
    /// The size of its sealed content in the database.
    pub sealed_bytes: u64,
    /// How many more chunks it has in a bucket.
    pub objects: u64,
    /// Why it cannot be erased now, if it cannot.
    pub obstacle: Option<String>,
    /// Every id that its entries are filed under.
    #[serde(skip)]
    pub(crate) ids: BTreeSet<Id>,
    /// The tasks of other trees that share history or messages with it.
    #[serde(skip)]
    pub(crate) relatives: Vec<Task>,
    /// Its first entry that still has text or content.
    #[serde(skip)]
    pub(crate) first: Option<u64>,
}

/// Judges trees by a charter's holds and a policy's terms.
pub(crate) struct Judge<'a> {
    pub store: &'a Store,
    pub charter: &'a Charter,
    pub policy: &'a Policy,
    pub now: Time,
}

impl Judge<'_> {
    /// A root's tree and, with `forks`, every tree that repeats its history and may be erased.
    pub fn erasure(&self, named: Id, forks: bool) -> Result<Vec<Doomed>> {
        let (mut trees, mut seen) = (Vec::new(), BTreeSet::from([named]));
        let mut roots = VecDeque::from([named]);
        while let Some(root) = roots.pop_front() {
            let Some(tree) = self.tree(root)? else { continue };
            if forks {
                let repeats = |other: &&Task| !other.forked_from.is_disjoint(&tree.ids);
                let found = tree.relatives.iter().filter(repeats);
                roots.extend(found.map(|fork| fork.root).filter(|root| seen.insert(*root)));
            }
            if root == named || tree.obstacle.is_none() && tree.first.is_some() {
                trees.push(tree);
            }
        }
        Ok(trees)
    }

    /// Hands over each tree that has outlived its retention and still has text, held or not.
    pub fn each_expired(&self, mut each: impl FnMut(Doomed) -> Result<()>) -> Result<()> {
        if self.policy.keeps_everything() {
            return Ok(());
        }
        for root in self.store.children(None)? {
            let Some(task) = self.store.task(root)? else { continue };
            if self.has_expired(&task.project, task.ended) {
                self.expired(root)?.map_or(Ok(()), &mut each)?;
            }
        }
        let mut seen = BTreeSet::new();
        for id in self.store.unowned()? {
            if !seen.contains(&id)
                && self.store.holdings(id)?.first.is_some()
                && let Some(tree) = self.expired(id)?
            {
                seen.extend(tree.ids.iter().copied());
                each(tree)?;
            }
        }
        Ok(())
    }

    /// The tree, if it has outlived the retention of every project in it and still has text.
    pub fn expired(&self, root: Id) -> Result<Option<Doomed>> {
        Ok(self.tree(root)?.filter(|tree| {
            tree.first.is_some()
                && tree.projects.iter().all(|project| self.has_expired(project, tree.ended))
        }))
    }

    /// Whether a hold covers this root's tree.
    pub fn is_held(&self, root: Id) -> Result<bool> {
        Ok(!self.charter.holds.is_empty()
            && self.tree(root)?.is_some_and(|tree| self.hold_on(&tree).is_some()))
    }

    /// Where text of these trees may remain once they are erased.
    pub fn remains(&self, trees: &[Doomed]) -> Result<Remains> {
        let ids: BTreeSet<_> = trees.iter().flat_map(|tree| &tree.ids).collect();
        let mut copies = BTreeSet::new();
        for tree in trees {
            for other in tree.relatives.iter().filter(|other| !ids.contains(&other.id)) {
                copies.extend(self.store.holdings(other.id)?.first.map(|_| other.root));
            }
        }
        let mut remains = Remains { copies: copies.into_iter().collect(), ..Remains::default() };
        let Some(first) = trees.iter().filter_map(|tree| tree.first).min() else {
            return Ok(remains);
        };
        let reaches = |export: &Exported| {
            let has = |project| trees.iter().any(|tree| tree.projects.contains(project));
            export.tree.is_none_or(|task| ids.contains(&task))
                && export.project.as_ref().is_none_or(has)
        };
        self.store.each_entry(EntryKind::Event, first, |entry| {
            if let Record::Event(event) = entry.leaf.record
                && event.outcome == Verdict::Allowed
            {
                match event.action {
                    Act::Export if event.export.as_ref().is_none_or(reaches) => {
                        remains.exports.add(entry.index);
                    }
                    // A backup's second entry counts only where its first came too early to.
                    Act::Backup if event.follows.is_none_or(|began| began < first) => {
                        remains.backups.add(entry.index);
                    }
                    _ => {}
                }
            }
            Ok(true)
        })?;
        Ok(remains)
    }

    /// A root's tree, or else records that add up to no task at all, such as a trace with no agent.
    fn tree(&self, root: Id) -> Result<Option<Doomed>> {
        let mut tree = Doomed { root, ..Doomed::default() };
        let family = self.store.family(root, u64::MAX)?;
        for &id in &family.members {
            match self.store.owner(id)? {
                Some(task) if task.root != root => tree.relatives.push(task),
                Some(task) if task.id == id => {
                    tree.tasks += 1;
                    tree.ids.extend(task.filed_under());
                    tree.ended = tree.ended.max(task.ended);
                    tree.projects.insert(task.project);
                    tree.summary = tree.summary.or(task.summary.filter(|_| id == root));
                }
                _ => tree.ids.extend([id]),
            }
        }
        // The same logs may have come from another host, and are then a tree of their own.
        for entry in family.entries.iter().filter(|entry| {
            tree.tasks > 0 && entry.leaf.record.task().is_some_and(|id| tree.ids.contains(&id))
        }) {
            for twin in self.store.holders_elsewhere(&entry.leaf)? {
                if tree.relatives.iter().all(|known| known.id != twin) {
                    tree.relatives.extend(self.store.owner(twin)?);
                }
            }
        }
        if tree.tasks == 0 {
            if !tree.relatives.is_empty() {
                return Ok(None);
            }
            for entry in family.entries {
                if let Record::Sighting(sighting) = entry.leaf.record {
                    tree.ended = tree.ended.max(sighting.span.unwrap_or_default().1);
                    tree.projects.insert(sighting.project);
                }
            }
        }
        for &id in &tree.ids {
            let holdings = self.store.holdings(id)?;
            tree.sealed_bytes += holdings.sealed_bytes;
            tree.objects += holdings.objects;
            tree.first = tree.first.into_iter().chain(holdings.first).min();
        }
        // Logs with no times are as old as their recording, and not as old as 1970.
        if let Some(first) = tree.first.filter(|_| tree.ended == Time::default()) {
            tree.ended = self.store.entry(first)?.leaf.at;
        }
        tree.obstacle = self.obstacle(&tree);
        Ok(Some(tree))
    }

    fn hold_on(&self, tree: &Doomed) -> Option<(&u64, &Held)> {
        self.charter.holds.iter().find(|(_, held)| match held {
            Held::Task(task) => tree.ids.contains(task),
            Held::Project(project) => {
                tree.projects.iter().any(|own| own.as_str().eq_ignore_ascii_case(project.as_str()))
            }
        })
    }

    fn obstacle(&self, tree: &Doomed) -> Option<String> {
        if let Some((number, held)) = self.hold_on(tree) {
            return Some(format!("it is under hold {number}, on {held}"));
        }
        let minimums = tree.projects.iter().filter_map(|project| {
            Some((self.policy.settings(project.as_str()).retain_at_least?, project))
        });
        match minimums.max()? {
            (Retention::Forever, project) => {
                Some(format!("policy lets nothing of project {project} be erased"))
            }
            (Retention::For(span), project) => {
                let free = tree.ended.plus(span);
                (self.now < free)
                    .then(|| format!("policy keeps project {project} until {} UTC", free.brief()))
            }
        }
    }

    fn has_expired(&self, project: &Clear, ended: Time) -> bool {
        let retain = self.policy.settings(project.as_str()).retain;
        matches!(retain, Retention::For(span) if ended.plus(span) <= self.now)
    }
}
