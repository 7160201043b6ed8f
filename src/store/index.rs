//! The index tables, which hold what [`link`] makes of the ledger.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rusqlite::params_from_iter;
use serde::Serialize;

use super::{Store, Writer, entries, value};
use crate::error::{Error, Result};
use crate::ledger::{Draft, Entry, EntryKind, Leaf, Record};
use crate::link::{CopyName, Linked, link};
use crate::model::{Comparison, Id, Peer, State};

/// How many rows indexing added, less those that it removed.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Growth {
    pub tasks: i64,
    pub messages: i64,
    pub provider_encrypted: i64,
}

/// Tasks that name one another, however indirectly. No entry outside a family affects its rows.
pub(crate) struct Family {
    pub members: BTreeSet<Id>,
    pub entries: Vec<Entry>,
}

/// Each table's rows start with the task that they belong to, and two columns make a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Table {
    Tasks,
    Names,
    Messages,
}

pub(super) type IndexRow = (Table, Vec<Option<String>>);

impl Writer<'_> {
    /// Brings the index up to date with the ledger, and links the families of `also` again.
    /// `compare` says whether two copies have the same text, if it can.
    pub fn index(
        &mut self,
        also: impl IntoIterator<Item = Id>,
        growth: &mut Growth,
        mut compare: impl FnMut([CopyName; 2]) -> Option<bool>,
    ) -> Result<()> {
        let (store, indexed) = (self.store, self.store.indexed()?);
        let sql = "SELECT task FROM ledger WHERE idx > ? AND +kind IN ('sighting', 'message', 'comparisons', 'erased')";
        let mut stale: BTreeSet<Id> = store.all(sql, [indexed], value)?.into_iter().collect();
        let mut changed = !stale.is_empty();
        stale.extend(also);

        while let Some(task) = stale.pop_first() {
            let mut family = store.family(task, u64::MAX)?;
            for member in &family.members {
                stale.remove(member);
            }
            let mut linked = link(&family.entries);
            let compared = linked.uncompared.iter().filter_map(|&[sent, received]| {
                Some(Comparison {
                    sent: sent.key,
                    received: received.key,
                    same: compare([sent, received])?,
                })
            });
            let pairs: Vec<_> = compared.collect();
            if !pairs.is_empty() {
                let record = Record::Comparisons { task, pairs };
                let index = self.append(Draft::new(record.clone()))?;
                family.entries.push(Entry { index, leaf: Leaf::bare(record), detail: None });
                linked = link(&family.entries);
                changed = true;
            }
            drop(family.entries);
            store.replace_rows(&family.members, linked, growth)?;
        }
        if changed {
            self.append(Draft::new(Record::Indexed {}))?;
        }
        Ok(())
    }
}

impl Store {
    /// The index reflects the entries before this one.
    pub fn indexed(&self) -> Result<u64> {
        Ok(self.latest(EntryKind::Indexed)?.map_or(0, |entry| entry.index))
    }

    /// The first entry that the index should reflect and does not yet.
    pub fn first_unindexed(&self) -> Result<Option<u64>> {
        let sql = "SELECT min(idx) FROM ledger WHERE kind IN ('sighting', 'message', 'comparisons') AND idx > ?";
        Ok(self.first(sql, [self.indexed()?], value)?.flatten())
    }

    /// Loads a task's family, as far as entries before `limit` tell of it. Every member gives the
    /// same entries in the same order, so that `verify` links contradictory ones as indexing did.
    pub fn family(&self, task: Id, limit: u64) -> Result<Family> {
        let sql = "SELECT idx, leaf, detail FROM ledger
                   WHERE task = ? AND kind IN ('sighting', 'message', 'comparisons') AND +idx < ?";
        let (mut members, mut entries) = (BTreeSet::from([task]), BTreeMap::new());
        let mut unread = vec![task];
        while let Some(task) = unread.pop() {
            let mut own =
                self.all(sql, (task, limit.min(i64::MAX.cast_unsigned())), entries::entry)?;
            own.sort_by_key(|entry| entry.index);
            let mut related =
                self.all("SELECT author FROM mentions WHERE task = ?", [task], value)?;
            for Entry { leaf, .. } in &own {
                related.extend(leaf.record.mentions());
                // A forked session may have nothing but these in common with its original.
                if let Record::Message(copy) = &leaf.record
                    && copy.peer == Peer::User
                {
                    related.extend(self.holders_on(leaf.host.as_ref(), copy.key)?);
                }
            }
            unread.extend(related.into_iter().filter(|other| members.insert(*other)));
            entries.insert(task, own);
        }
        Ok(Family { members, entries: entries.into_values().flatten().collect() })
    }

    pub(super) fn stored_rows(&self, members: &BTreeSet<Id>) -> Result<HashSet<IndexRow>> {
        let mut rows = HashSet::new();
        for member in members {
            for table in Table::ALL {
                self.scan(table.sql()[0], [member], |row| {
                    let cells = (0..row.as_ref().column_count()).map(|column| row.get(column));
                    rows.insert((table, cells.collect::<Result<_, _>>()?));
                    Ok(true)
                })?;
            }
        }
        Ok(rows)
    }

    /// Writes only the rows that differ.
    fn replace_rows(
        &self,
        members: &BTreeSet<Id>,
        linked: Linked,
        growth: &mut Growth,
    ) -> Result<()> {
        let mut outdated = self.stored_rows(members)?;
        let mut fresh = Vec::new();
        for row in rows(linked) {
            let row = row?;
            if !outdated.remove(&row) {
                fresh.push(row);
            }
        }
        for row @ (table, cells) in &outdated {
            self.execute(table.sql()[1], params_from_iter(&cells[..2]))?;
            growth.count(row, -1);
        }
        for row @ (table, cells) in &fresh {
            self.execute(table.sql()[2], params_from_iter(cells))?;
            growth.count(row, 1);
        }
        Ok(())
    }
}

/// The rows that a family should have.
pub(super) fn rows(linked: Linked) -> impl Iterator<Item = Result<IndexRow>> {
    fn json(value: &impl Serialize) -> Result<Option<String>> {
        serde_json::to_string(value).map(Some).map_err(Error::failed)
    }
    fn text(value: impl ToString) -> Option<String> {
        Some(value.to_string())
    }

    let tasks = linked.tasks.into_iter().flat_map(|task| {
        let names = task
            .aliases
            .iter()
            .chain([&task.native_id])
            .map(text)
            .chain(task.filed_under().map(text));
        let names = names
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(move |name| Ok((Table::Names, vec![text(task.id), name])));
        let row = json(&task).map(|body| {
            (
                Table::Tasks,
                vec![
                    text(task.id),
                    text(task.started),
                    task.parent.and_then(text),
                    text(&task.project),
                    body,
                ],
            )
        });
        names.chain([row])
    });
    let messages = linked.messages.into_iter().map(|(task, message)| {
        let peer = message.tasks().find(|peer| *peer != task);
        Ok((
            Table::Messages,
            vec![text(task), text(message.id), peer.and_then(text), json(&message)?],
        ))
    });
    tasks.chain(messages)
}

impl Table {
    pub const ALL: [Self; 3] = [Self::Tasks, Self::Names, Self::Messages];

    /// How to select a task's rows, delete a row by its key, and insert one.
    fn sql(self) -> [&'static str; 3] {
        match self {
            Self::Tasks => [
                "SELECT * FROM tasks WHERE task = ?",
                "DELETE FROM tasks WHERE task = ? AND started = ?",
                "INSERT INTO tasks VALUES (?, ?, ?, ?, ?)",
            ],
            Self::Names => [
                "SELECT * FROM names WHERE task = ?",
                "DELETE FROM names WHERE task = ? AND name = ?",
                "INSERT INTO names VALUES (?, ?)",
            ],
            Self::Messages => [
                "SELECT * FROM messages WHERE task = ?",
                "DELETE FROM messages WHERE task = ? AND id = ?",
                "INSERT INTO messages VALUES (?, ?, ?, ?)",
            ],
        }
    }
}

impl Growth {
    fn count(&mut self, (table, cells): &IndexRow, step: i64) {
        match table {
            Table::Tasks => self.tasks += step,
            Table::Names => {}
            Table::Messages => {
                // Within a string the quotes would be escaped, so only the field itself can match.
                let field = format!(r#""state":"{}""#, State::ProviderEncrypted);
                self.messages += step;
                if cells.iter().flatten().any(|body| body.contains(&field)) {
                    self.provider_encrypted += step;
                }
            }
        }
    }
}
