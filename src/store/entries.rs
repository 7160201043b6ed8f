//! Reading the ledger.

use std::collections::HashMap;
use std::ops::Range;

use rusqlite::Row;

use super::{Signer, Store, value};
use crate::charter::Charter;
use crate::error::{Error, Result};
use crate::ledger::{self, Checkpoint, Entry, EntryKind, HashSource, Record};
use crate::model::{Chunk, Id, MessageCopy, Side, Task};
use crate::redact::Clear;

impl Store {
    /// How many entries the ledger has.
    pub fn size(&self) -> Result<u64> {
        Ok(self
            .first("SELECT idx + 1 FROM ledger ORDER BY idx DESC LIMIT 1", [], value)?
            .unwrap_or(0))
    }

    /// The latest checkpoint that this key signed, as a note.
    pub fn checkpoint(&self, signer: Signer) -> Result<String> {
        self.first("SELECT note FROM checkpoints WHERE signer = ?", [signer.as_str()], value)?
            .ok_or_else(|| Error::unverified(format!("the {signer}'s checkpoint is missing")))
    }

    /// The ledger as far as the operator has signed it. On a host, that is what the centre has.
    pub fn countersigned(&self, charter: &Charter) -> Result<Option<Checkpoint>> {
        let note = self.checkpoint(Signer::Operator)?;
        Ok(charter.operator.open_checkpoint(&charter.origin(), &note))
    }

    pub fn entry(&self, index: u64) -> Result<Entry> {
        self.first("SELECT idx, leaf, detail FROM ledger WHERE idx = ?", [index], entry)?
            .ok_or_else(|| Error::unverified(format!("entry {index} is missing")))
    }

    /// An entry, if its leaf is in the tree of `head`.
    pub fn entry_under(&self, head: Checkpoint, index: u64) -> Result<Option<Entry>> {
        let found =
            self.first("SELECT idx, leaf, detail FROM ledger WHERE idx = ?", [index], |row| {
                let is_signed = ledger::includes(head, index, row.get_ref(1)?.as_bytes()?, self);
                Ok(is_signed.then_some(entry(row)?))
            });
        Ok(found?.flatten())
    }

    pub fn latest(&self, kind: EntryKind) -> Result<Option<Entry>> {
        self.first(
            "SELECT idx, leaf, detail FROM ledger WHERE kind = ? ORDER BY idx DESC LIMIT 1",
            [kind.as_str()],
            entry,
        )
    }

    /// Hands over the entries of one kind from an index on, for as long as `each` asks for more.
    pub fn each_entry(
        &self,
        kind: EntryKind,
        from: u64,
        mut each: impl FnMut(Entry) -> Result<bool>,
    ) -> Result<()> {
        let sql = "SELECT idx, leaf, detail FROM ledger WHERE kind = ? AND idx >= ? ORDER BY idx";
        self.scan(sql, (kind.as_str(), from), |row| each(entry(row)?))
    }

    /// Hands over the trail, or the part that names or reaches a task, from before an index
    /// backwards, for as long as `each` asks for more.
    pub fn each_event_before(
        &self,
        before: u64,
        task: Option<Id>,
        mut each: impl FnMut(Entry) -> Result<bool>,
    ) -> Result<()> {
        let before = before.min(i64::MAX.cast_unsigned());
        let each = |row: &Row<'_>| each(entry(row)?);
        match task {
            None => self.scan(
                "SELECT idx, leaf, detail FROM ledger WHERE kind = 'event' AND idx < ? ORDER BY idx DESC",
                [before],
                each,
            ),
            Some(task) => self.scan(
                "SELECT idx, leaf, detail FROM reaches CROSS JOIN ledger USING (idx)
                 WHERE reaches.task = ? AND reaches.idx < ? ORDER BY reaches.idx DESC",
                (task, before),
                each,
            ),
        }
    }

    /// Hands over a range of entries, each with its leaf and its detail exactly as they are stored.
    pub fn each_stored(
        &self,
        range: Range<u64>,
        mut each: impl FnMut(Entry, &str, Option<&str>) -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT idx, leaf, detail FROM ledger WHERE idx >= ? AND idx < ? ORDER BY idx";
        self.scan(sql, (range.start.min(range.end), range.end), |row| {
            each(entry(row)?, row.get_ref(1)?.as_str()?, row.get_ref(2)?.as_str_or_null()?)
                .map(|()| true)
        })
    }

    pub fn first_with_key(&self, key: Id) -> Result<Option<Entry>> {
        self.first("SELECT idx, leaf, detail FROM ledger WHERE key = ? ORDER BY idx", [key], entry)
    }

    /// The entries before this one that have a sealed value.
    pub fn sealed_before(&self, index: u64) -> Result<Vec<u64>> {
        self.all("SELECT idx FROM sealed WHERE idx < ?", [index], value)
    }

    /// Hands over a task's entries of one kind, in ledger order, for as long as `each` asks for more.
    pub fn each_of(
        &self,
        task: Id,
        kind: EntryKind,
        mut each: impl FnMut(Entry) -> bool,
    ) -> Result<()> {
        let sql = "SELECT idx, leaf, detail FROM ledger WHERE task = ? AND kind = ? ORDER BY idx";
        self.scan(sql, (task, kind.as_str()), |row| entry(row).map(&mut each))
    }

    /// A task's entries of one kind, and then its parts'.
    pub fn entries_of(&self, task: &Task, kind: EntryKind) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for id in task.filed_under() {
            entries.extend(self.entries(id, kind)?);
        }
        Ok(entries)
    }

    /// The entries of one kind that are filed under an id, in ledger order.
    pub fn entries(&self, task: Id, kind: EntryKind) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.each_of(task, kind, |entry| {
            entries.push(entry);
            true
        })?;
        Ok(entries)
    }

    /// The key and summary of each message copy that a task's log has given, or else its side files.
    pub fn summaries(&self, task: Id, aside: bool) -> Result<HashMap<Id, Option<Clear>>> {
        let entries = self.entries(task, EntryKind::Message)?.into_iter();
        let is_wanted = |copy: &MessageCopy| copy.side != Side::Announced && copy.aside == aside;
        let entries = entries
            .filter(|entry| matches!(&entry.leaf.record, Record::Message(copy) if is_wanted(copy)));
        Ok(entries
            .filter_map(|entry| {
                Some((entry.leaf.record.key()?, entry.detail.and_then(|detail| detail.summary)))
            })
            .collect())
    }

    /// Whether the ledger has this copy. A hook's, a side file's and a log's do not stand for each other.
    pub fn holds(&self, copy: &MessageCopy) -> Result<bool> {
        let sql = "SELECT 1 FROM ledger WHERE key = ? AND +task = ?
                   AND (leaf ->> '$.record.message.side' = 'announced') = ?
                   AND (leaf ->> '$.record.message.aside' IS TRUE) = ?";
        Ok(self
            .first(
                sql,
                (copy.key, copy.task, copy.side == Side::Announced, copy.aside),
                value::<u8>,
            )?
            .is_some())
    }

    /// How many records of unknown type, and how many unparsed lines, have been sealed.
    pub fn unread_totals(&self) -> Result<(u64, u64)> {
        let sql = "SELECT coalesce(sum(leaf ->> '$.record.chunk.unknown'), 0), coalesce(sum(leaf ->> '$.record.chunk.unparsed'), 0)
                   FROM ledger WHERE kind = 'chunk'";
        Ok(self.first(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?.unwrap_or_default())
    }

    /// How many records of streams, from this entry on, belong to no task.
    pub fn taskless_records(&self, since: u64) -> Result<u64> {
        let sql =
            "SELECT coalesce(sum(json_array_length(leaf, '$.record.chunk.records')), 0) FROM ledger
                   WHERE idx >= ? AND kind = 'chunk'
                   AND NOT EXISTS (SELECT 1 FROM names WHERE name = ledger.task)";
        Ok(self.first(sql, [since], value)?.unwrap_or_default())
    }

    /// The tasks that hold an entry with this key.
    pub fn holders(&self, key: Id) -> Result<Vec<Id>> {
        self.all("SELECT task FROM ledger WHERE key = ? AND +task NOT NULL", [key], value)
    }

    /// How many bytes the vault holds of one version of a file.
    pub fn sealed_length(&self, file: Id, version: u32) -> Result<u64> {
        let sql = "SELECT (leaf ->> '$.record.chunk.offset') + (leaf ->> '$.record.chunk.length')
                   FROM ledger WHERE key = ? AND leaf ->> '$.record.chunk.version' = ? ORDER BY idx DESC";
        Ok(self.first(sql, (file, version), value)?.unwrap_or(0))
    }

    /// Hands over a file's chunks from the latest back, for as long as `each` asks for more.
    pub fn each_chunk(&self, file: Id, mut each: impl FnMut(Chunk) -> bool) -> Result<()> {
        self.scan(
            "SELECT idx, leaf, NULL FROM ledger WHERE key = ? ORDER BY idx DESC",
            [file],
            |row| {
                let Record::Chunk(chunk) = entry(row)?.leaf.record else { return Ok(true) };
                Ok(each(chunk))
            },
        )
    }
}

impl HashSource for Store {
    fn hashes(&self, index: u64) -> Option<Vec<u8>> {
        self.first("SELECT hashes FROM ledger WHERE idx = ?", [index], value).ok()?
    }
}

/// Reads the columns `idx`, `leaf` and `detail`.
pub(super) fn entry(row: &Row<'_>) -> Result<Entry> {
    let index = row.get(0)?;
    let unreadable = |error| Error::unverified(format!("entry {index} cannot be read: {error}"));
    let leaf = serde_json::from_str(row.get_ref(1)?.as_str()?).map_err(unreadable)?;
    let detail = row
        .get_ref(2)?
        .as_str_or_null()?
        .map(serde_json::from_str)
        .transpose()
        .map_err(unreadable)?;
    Ok(Entry { index, leaf, detail })
}
