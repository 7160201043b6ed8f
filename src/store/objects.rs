//! The rows of `sealed` whose age files are in a bucket, or are to go there.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::{Store, Writer, entries, value};
use crate::error::Result;
use crate::ledger::{Entry, EntryKind, Record};
use crate::model::{Digest, Id};

/// An entry's sealed value, unchecked.
pub(crate) struct Sealed {
    /// The key and the digest that the ledger gives for it.
    pub vouched: Option<(u32, Digest)>,
    pub kept: Kept,
}

/// Where an age file is.
pub(crate) enum Kept {
    Here(Vec<u8>),
    /// In the bucket, under this name.
    Object(String),
}

/// What an age file is called in the bucket, if it is one to go there.
pub(crate) fn object_name(record: &Record, digest: Digest) -> Option<String> {
    let Record::Chunk(chunk) = record else { return None };
    Some(format!("{}/{digest}.age", chunk.task))
}

impl Store {
    pub fn sealed(&self, index: u64) -> Result<Option<Sealed>> {
        let sql = "SELECT idx, leaf, NULL, resealed, object, value
                   FROM ledger JOIN sealed USING (idx) WHERE idx = ?";
        self.first(sql, [index], |row| {
            let leaf = entries::entry(row)?.leaf;
            let vouched = self.vouched(index, &leaf, row.get(3)?)?;
            // The name is made again, so that a row cannot send a request anywhere else.
            let name = vouched.and_then(|(_, digest)| object_name(&leaf.record, digest));
            let kept = match row.get::<_, Option<String>>(4)?.and(name) {
                Some(name) => Kept::Object(name),
                None => Kept::Here(row.get::<_, Option<_>>(5)?.unwrap_or_default()),
            };
            Ok(Sealed { vouched, kept })
        })
    }

    /// The first chunks in a range of entries that are in the database, up to about `most_bytes`.
    pub fn waiting(&self, range: Range<u64>, most_bytes: usize) -> Result<Vec<u64>> {
        const MOST_CHUNKS: usize = 256;

        let sql = "SELECT idx, length(value) FROM ledger JOIN sealed USING (idx)
                   WHERE kind = 'chunk' AND idx >= ? AND idx < ? AND object IS NULL ORDER BY idx";
        let (mut batch, mut bytes) = (Vec::new(), 0);
        self.scan(sql, (range.start, range.end), |row| {
            batch.push(row.get(0)?);
            bytes += row.get::<_, usize>(1)?;
            Ok(batch.len() < MOST_CHUNKS && bytes < most_bytes)
        })?;
        Ok(batch)
    }

    /// The chunks that are in the bucket.
    pub fn shipped(&self) -> Result<Vec<u64>> {
        let sql = "SELECT idx FROM ledger JOIN sealed USING (idx)
                   WHERE kind = 'chunk' AND object IS NOT NULL ORDER BY idx";
        self.all(sql, [], value)
    }

    /// How many chunks are in the bucket, and how many in the database.
    pub fn count_chunks(&self) -> Result<(u64, u64)> {
        let sql = "SELECT count(object), count(*) - count(object)
                   FROM ledger JOIN sealed USING (idx) WHERE kind = 'chunk'";
        Ok(self.first(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?.unwrap_or_default())
    }

    /// The objects that a task's rows name and, if `waiting` too, those that they are going to.
    pub fn objects_of(&self, task: &str, waiting: bool) -> Result<HashSet<String>> {
        let sql = "SELECT idx, leaf, NULL, resealed FROM ledger JOIN sealed USING (idx)
                   WHERE task = ? AND kind = 'chunk' AND (? OR object IS NOT NULL)";
        let names = self.all(sql, (task, waiting), |row| {
            let Entry { index, leaf, .. } = entries::entry(row)?;
            let vouched = self.vouched(index, &leaf, row.get(3)?)?;
            Ok(vouched.and_then(|(_, digest)| object_name(&leaf.record, digest)))
        })?;
        Ok(names.into_iter().flatten().collect())
    }

    /// Whether anything was erased or resealed since the bucket was last purged.
    pub fn has_unpurged(&self) -> Result<bool> {
        Ok(self.is_unpurged(EntryKind::Erased)? || self.is_unpurged(EntryKind::Resealed)?)
    }

    /// The tasks that were erased since then. After a rotation there is no list: it is all of them.
    pub fn unpurged_tasks(&self) -> Result<Option<BTreeSet<Id>>> {
        if self.is_unpurged(EntryKind::Resealed)? {
            return Ok(None);
        }
        let sql = "SELECT task FROM ledger WHERE kind = 'erased' AND idx >= ?";
        Ok(Some(self.all(sql, [self.purged_before()?], value)?.into_iter().collect()))
    }

    fn is_unpurged(&self, kind: EntryKind) -> Result<bool> {
        let before = self.purged_before()?;
        Ok(self.latest(kind)?.is_some_and(|entry| entry.index >= before))
    }

    fn purged_before(&self) -> Result<u64> {
        Ok(match self.latest(EntryKind::Purged)?.map(|entry| entry.leaf.record) {
            Some(Record::Purged { before }) => before,
            _ => 0,
        })
    }
}

impl Writer<'_> {
    /// Drops an age file that is now in the bucket, unless it was erased or resealed meanwhile.
    pub fn point_to_object(&self, index: u64, generation: u32, name: &str) -> Result<bool> {
        let sql = "UPDATE sealed SET object = ?, value = NULL
                   WHERE idx = ? AND generation = ? AND object IS NULL";
        Ok(self.store.execute(sql, (name, index, generation))? == 1)
    }

    /// Puts an object's bytes in place of its name, on the same condition.
    pub fn take_back(&self, index: u64, generation: u32, file: &[u8]) -> Result<bool> {
        let sql = "UPDATE sealed SET object = NULL, value = ?
                   WHERE idx = ? AND generation = ? AND object IS NOT NULL";
        Ok(self.store.execute(sql, (file, index, generation))? == 1)
    }
}
