//! The only SQL that destroys recorded data.

use super::{Store, Writer, value};
use crate::error::Result;
use crate::ledger::{Draft, Entry, EntryKind, Record};
use crate::model::{Id, Time};

/// A task's entries that have text or content. The trail's are not among them.
macro_rules! erasable {
    () => {
        "task = ?1 AND kind IN ('chunk', 'sighting', 'actions', 'message')"
    };
}

/// The latest erasure of one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Erasure {
    /// The task's entries before this one were erased.
    pub index: u64,
    /// When it was done.
    pub at: Time,
    /// What its logs say up to this time is not to be recorded again.
    pub until: Time,
}

/// What is left to erase of a task.
#[derive(Clone, Copy, Default)]
pub(crate) struct Holdings {
    /// The first entry that has text or content.
    pub first: Option<u64>,
    pub sealed_bytes: u64,
    /// How many chunks it has in a bucket, which those bytes leave out.
    pub objects: u64,
}

impl Writer<'_> {
    /// Removes the text and content filed under an id, as the entry at `receipt` allows.
    pub fn erase(&mut self, task: Id, until: Time, receipt: u64) -> Result<()> {
        let sealed = concat!(
            "DELETE FROM sealed WHERE idx IN (SELECT idx FROM ledger WHERE ",
            erasable!(),
            ")"
        );
        let text =
            concat!("UPDATE ledger SET detail = NULL WHERE detail IS NOT NULL AND ", erasable!());
        self.store.execute(sealed, [task])?;
        self.store.execute(text, [task])?;
        self.append(Draft::new(Record::Erased { task, until, receipt })).map(drop)
    }
}

impl Store {
    pub fn erasure(&self, task: Id) -> Result<Option<Erasure>> {
        let entry = self.entries(task, EntryKind::Erased)?.pop();
        Ok(entry.and_then(|entry| match entry.leaf.record {
            Record::Erased { until, .. } => {
                Some(Erasure { index: entry.index, at: entry.leaf.at, until })
            }
            _ => None,
        }))
    }

    /// Whether a later entry says that this one, which is filed under `task`, was erased.
    pub fn is_erased(&self, task: Id, index: u64) -> Result<bool> {
        let sql = "SELECT 1 FROM ledger WHERE task = ? AND kind = 'erased' AND idx > ?";
        Ok(self.first(sql, (task, index), value::<u8>)?.is_some())
    }

    /// The same, of any entry.
    pub fn was_erased(&self, entry: &Entry) -> Result<bool> {
        let task = entry.leaf.record.erasable_with();
        task.map_or(Ok(false), |task| self.is_erased(task, entry.index))
    }

    pub fn holdings(&self, task: Id) -> Result<Holdings> {
        let sql = concat!(
            "SELECT min(idx), coalesce(sum(length(value)), 0), count(object)
             FROM ledger LEFT JOIN sealed USING (idx)
             WHERE (detail IS NOT NULL OR sealed.idx IS NOT NULL) AND ",
            erasable!()
        );
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Holdings { first: row.get(0)?, sealed_bytes: row.get(1)?, objects: row.get(2)? })
        };
        Ok(self.first(sql, [task], read)?.unwrap_or_default())
    }

    /// The ids that have entries, and belong to no task.
    pub fn unowned(&self) -> Result<Vec<Id>> {
        let sql =
            "SELECT task FROM (SELECT DISTINCT task FROM ledger WHERE task IS NOT NULL) AS filed
                   WHERE NOT EXISTS (SELECT 1 FROM names WHERE name = filed.task)";
        self.all(sql, [], value)
    }

    /// Whether an erasure was interrupted before the file was rebuilt.
    pub fn needs_scrubbing(&self) -> Result<bool> {
        self.has_since_scrubbing(EntryKind::Erased)
    }

    /// Whether a rotation was.
    pub fn holds_old_ciphertext(&self) -> Result<bool> {
        self.has_since_scrubbing(EntryKind::Resealed)
    }

    fn has_since_scrubbing(&self, kind: EntryKind) -> Result<bool> {
        let latest = |kind| self.latest(kind).map(|entry| entry.map(|entry| entry.index));
        Ok(latest(kind)? > latest(EntryKind::Scrubbed)?)
    }

    /// Rebuilds the file and empties the write-ahead log. `secure_delete` zeroes what is deleted,
    /// but not the copies that a row left behind when SQLite moved it within or between pages.
    pub fn scrub(&self) -> Result<()> {
        // The working copy is as large as the vault, and holds only what survives.
        self.db.execute_batch("PRAGMA temp_store = FILE")?;
        let rebuilt = self.db.execute_batch("VACUUM");
        self.db.execute_batch("PRAGMA temp_store = MEMORY")?;
        rebuilt?;
        self.empty_journal()
    }
}
