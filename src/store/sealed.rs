//! The table of age files: writing one, replacing one, and knowing what each should be.

use std::collections::BTreeMap;

use super::{Store, Writer, value};
use crate::error::Result;
use crate::ledger::{Draft, Leaf, Record, Reseal, SigningKey};
use crate::model::Digest;

/// A value's place in the order in which a rotation goes through them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stale {
    pub generation: u32,
    pub index: u64,
}

/// A value, sealed again. Making one does the hashing, so that the writer need not.
pub(crate) struct Replacement {
    index: u64,
    digest: Digest,
    file: Vec<u8>,
}

impl Replacement {
    pub fn new(index: u64, file: Vec<u8>) -> Self {
        Self { index, digest: Digest::of(&[&file]), file }
    }
}

impl Store {
    /// The key and the digest that the ledger gives for an entry's age file: in its leaf or, if it
    /// was `resealed`, in that later entry. `verify` checks the signature there in its turn.
    pub fn vouched(
        &self,
        index: u64,
        leaf: &Leaf,
        resealed: Option<u64>,
    ) -> Result<Option<(u32, Digest)>> {
        let Some(first) = leaf.sealed else { return Ok(None) };
        let Some(resealed) = resealed else { return Ok(Some((leaf.generation, first))) };
        let mut last = self.last_reseal.borrow_mut();
        if last.as_ref().is_none_or(|(at, _)| *at != resealed) {
            *last = Reseal::claimed(&self.entry(resealed)?).map(|reseal| (resealed, reseal));
        }
        let vouched =
            |(_, reseal): &(_, Reseal)| Some((reseal.generation, *reseal.values.get(&index)?));
        Ok(last.as_ref().and_then(vouched))
    }

    /// The entry that vouches for the age file that an entry now has, if it has one.
    pub fn voucher(&self, index: u64) -> Result<Option<u64>> {
        self.first("SELECT coalesce(resealed, idx) FROM sealed WHERE idx = ?", [index], value)
    }

    /// The oldest key that any value is sealed to.
    pub fn oldest_in_use(&self) -> Result<Option<u32>> {
        self.first("SELECT generation FROM sealed ORDER BY generation LIMIT 1", [], value)
    }

    /// The latest entry whose value is sealed to this key.
    pub fn latest_sealed_to(&self, generation: u32) -> Result<Option<u64>> {
        let sql = "SELECT idx FROM sealed WHERE generation = ? ORDER BY idx DESC LIMIT 1";
        self.first(sql, [generation], value)
    }

    /// How many values are sealed to a key before this one.
    pub fn count_stale(&self, generation: u32) -> Result<u64> {
        let sql = "SELECT count(*) FROM sealed WHERE generation < ?";
        Ok(self.first(sql, [generation], value)?.unwrap_or_default())
    }

    /// The next batch of the values before entry `end` that are sealed to a key before this one.
    pub fn stale(&self, generation: u32, after: Option<Stale>, end: u64) -> Result<Vec<Stale>> {
        const MOST_VALUES: usize = 256;
        const MOST_BYTES: usize = 4 << 20;

        // An object is taken to be as large as its chunk was before compression.
        let sql = "SELECT generation, idx, coalesce(length(value), (
                       SELECT leaf ->> '$.record.chunk.length' FROM ledger WHERE idx = sealed.idx
                   ), 0) FROM sealed
                   WHERE (generation, idx) >= (?, ?) AND generation < ? AND +idx < ?
                   ORDER BY generation, idx";
        let from = after.map_or((0, 0), |after| (after.generation, after.index + 1));
        let (mut batch, mut bytes) = (Vec::new(), 0);
        self.scan(sql, (from.0, from.1, generation, end), |row| {
            batch.push(Stale { generation: row.get(0)?, index: row.get(1)? });
            bytes += row.get::<_, usize>(2)?;
            Ok(batch.len() < MOST_VALUES && bytes < MOST_BYTES)
        })?;
        Ok(batch)
    }
}

impl Writer<'_> {
    /// Replaces age files, under an entry that vouches for the new ones. Returns how many: one
    /// that was erased in the meantime stays erased.
    pub fn reseal(
        &mut self,
        generation: u32,
        replacements: Vec<Replacement>,
        operator: &SigningKey,
    ) -> Result<u64> {
        self.admit(generation)?;
        let mut reseal = Reseal { ledger: self.head(), generation, values: BTreeMap::new() };
        for Replacement { index, digest, file } in replacements {
            if self.store.execute("DELETE FROM sealed WHERE idx = ?", [index])? == 1 {
                self.insert_sealed(index, generation, Some(reseal.ledger.size), &file)?;
                reseal.values.insert(index, digest);
            }
        }
        if !reseal.values.is_empty() {
            let note = operator.sign(&reseal)?;
            self.append(Draft::new(Record::Resealed { generation }).note(note))?;
        }
        Ok(reseal.values.len() as u64)
    }

    /// Binding a value makes SQLite copy it twice, which a large one cannot afford.
    pub(super) fn insert_sealed(
        &self,
        index: u64,
        generation: u32,
        resealed: Option<u64>,
        file: &[u8],
    ) -> Result<()> {
        const LARGE: usize = 32 << 10;

        if file.len() < LARGE {
            return self.insert(
                "INSERT INTO sealed VALUES (?, ?, ?, NULL, ?)",
                (index, generation, resealed, file),
            );
        }
        self.insert(
            "INSERT INTO sealed VALUES (?, ?, ?, NULL, zeroblob(?))",
            (index, generation, resealed, file.len()),
        )?;
        let mut blob = self.store.db.blob_open(
            rusqlite::MAIN_DB,
            "sealed",
            "value",
            index.cast_signed(),
            false,
        )?;
        blob.write_at(file, 0)?;
        Ok(blob.close()?)
    }
}
