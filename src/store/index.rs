//! The index tables, which hold what [`link`] makes of the ledger.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rusqlite::params_from_iter;
use serde::Serialize;

use super::{Store, Writer, entries, value};
use crate::error::Result;
use crate::ledger::{Draft, Entry, EntryKind, Record};
use crate::link::{CopyName, Linked, link};
use crate::model::{Id, Message, Peer, State, Task};

/// How many rows indexing added, less those that it removed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Growth {
    pub tasks: i64,
    pub messages: i64,
    pub provider_encrypted: i64,
    /// How many entries it had to read that were indexed already.
    pub reread: u64,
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
            let Family { members, entries } = store.family(task, u64::MAX)?;
            for member in &members {
                stale.remove(member);
            }
            growth.reread += entries.iter().filter(|entry| entry.index < indexed).count() as u64;
            let mut linked = link(&entries, &mut compare);
            drop(entries);
            if !linked.compared.is_empty() {
                let pairs = std::mem::take(&mut linked.compared);
                self.append(Draft::new(Record::Comparisons { task, pairs }))?;
                changed = true;
            }
            store.each_difference(&members, &linked, |row @ (table, cells), is_wanted| {
                growth.count(row, if is_wanted { 1 } else { -1 });
                let [_, delete, insert] = table.sql();
                let (sql, cells) =
                    if is_wanted { (insert, &cells[..]) } else { (delete, &cells[..2]) };
                store.execute(sql, params_from_iter(cells)).map(drop)
            })?;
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
        let (mut members, mut entries) = (BTreeSet::from([task]), Vec::new());
        let mut unread = vec![task];
        while let Some(task) = unread.pop() {
            let start = entries.len();
            self.scan(sql, (task, limit.min(i64::MAX.cast_unsigned())), |row| {
                entries.push(entries::entry(row)?);
                Ok(true)
            })?;
            let mut related =
                self.all("SELECT author FROM mentions WHERE task = ?", [task], value)?;
            for Entry { leaf, .. } in &entries[start..] {
                related.extend(leaf.record.mentions());
                // A forked session may have nothing but these in common with its original.
                if let Record::Message(copy) = &leaf.record
                    && copy.peer == Peer::User
                {
                    related.extend(self.holders_on(leaf.host.as_ref(), copy.key)?);
                }
            }
            unread.extend(related.into_iter().filter(|other| members.insert(*other)));
        }
        entries.sort_unstable_by_key(|entry| (entry.leaf.record.task(), entry.index));
        Ok(Family { members, entries })
    }

    /// Hands over, a task at a time, the rows of a family that are stored and not wanted, and then
    /// those that are wanted and not stored.
    pub(super) fn each_difference(
        &self,
        members: &BTreeSet<Id>,
        linked: &Linked,
        mut each: impl FnMut(&IndexRow, bool) -> Result<()>,
    ) -> Result<()> {
        let mut owned: BTreeMap<_, (Option<&Task>, Vec<&Message>)> =
            members.iter().map(|&member| (member, Default::default())).collect();
        for task in &linked.tasks {
            owned.entry(task.id).or_default().0 = Some(task);
        }
        for (task, message) in &linked.messages {
            owned.entry(*task).or_default().1.push(message);
        }
        for (id, (task, messages)) in owned {
            let (mut unwanted, mut lacking) = (self.stored_rows(id)?, Vec::new());
            let messages = messages.into_iter().map(|message| message_row(id, message));
            for row in task.into_iter().flat_map(task_rows).chain(messages) {
                if !unwanted.remove(&row) {
                    lacking.push(row);
                }
            }
            unwanted.iter().try_for_each(|row| each(row, false))?;
            lacking.iter().try_for_each(|row| each(row, true))?;
        }
        Ok(())
    }

    fn stored_rows(&self, task: Id) -> Result<HashSet<IndexRow>> {
        let mut rows = HashSet::new();
        for table in Table::ALL {
            self.scan(table.sql()[0], [task], |row| {
                let cells = (0..row.as_ref().column_count()).map(|column| row.get(column));
                rows.insert((table, cells.collect::<Result<_, _>>()?));
                Ok(true)
            })?;
        }
        Ok(rows)
    }
}

fn task_rows(task: &Task) -> impl Iterator<Item = IndexRow> {
    let names = task.aliases.iter().chain([&task.native_id]).map(text);
    let names: BTreeSet<_> = names.chain(task.filed_under().map(text)).collect();
    let cells = vec![
        text(task.id),
        text(task.started),
        task.parent.and_then(text),
        text(&task.project),
        json(task),
    ];
    let names = names.into_iter().map(|name| (Table::Names, vec![text(task.id), name]));
    names.chain([(Table::Tasks, cells)])
}

fn message_row(task: Id, message: &Message) -> IndexRow {
    let peer = message.tasks().find(|peer| *peer != task);
    (Table::Messages, vec![text(task), text(message.id), peer.and_then(text), json(message)])
}

fn text(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

fn json(value: &impl Serialize) -> Option<String> {
    Some(serde_json::to_string(value).expect("a row has only string keys"))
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
