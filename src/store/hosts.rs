//! What a centre knows of its hosts, and what a host has yet to send.

use super::{Store, Writer, entries, value};
use crate::charter::Admission;
use crate::error::{Error, Result};
use crate::fleet::Parcel;
use crate::ledger::{Entry, Leaf, Push, Record};
use crate::model::{Digest, Id, Name, Time};

impl Store {
    /// The latest entry that admits a host of this name.
    pub fn admission(&self, host: &Name) -> Result<Option<Entry>> {
        self.last_with_key(Record::Host { name: host.clone() }.key(), "host")
    }

    /// The latest entry for each name that was ever admitted.
    pub fn each_admission(&self, mut each: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let sql = "SELECT idx, leaf, detail FROM ledger
                   WHERE idx IN (SELECT max(idx) FROM ledger WHERE kind = 'host' GROUP BY key)";
        self.scan(sql, [], |row| each(entries::entry(row)?).map(|()| true))
    }

    /// The tasks that hold a message to or from the user with this key, and came from this host
    /// or else from none.
    pub fn holders_on(&self, host: Option<&Name>, key: Id) -> Result<Vec<Id>> {
        let sql = "SELECT task FROM ledger WHERE key = ? AND leaf ->> '$.host' IS ?
                   AND leaf ->> '$.record.message.peer' = 'user'";
        self.all(sql, (key, host.map(Name::as_str)), value)
    }

    /// The tasks that hold an entry with the same key as this one, and came from somewhere else.
    pub fn holders_elsewhere(&self, leaf: &Leaf) -> Result<Vec<Id>> {
        let sql = "SELECT task FROM ledger WHERE key = ? AND +task NOT NULL AND leaf ->> '$.host' IS NOT ?";
        self.all(sql, (leaf.record.key(), leaf.host.as_ref().map(Name::as_str)), value)
    }

    /// A host's latest batch since it was admitted, and when that came.
    pub fn last_push(&self, host: &Admission) -> Result<Option<(Push, Time)>> {
        let entry = self.last_with_key(Some(Push::key(&host.name)), "push")?;
        Ok(entry.and_then(|entry| match entry.leaf.record {
            Record::Push(push) if push.admission == host.entry => Some((push, entry.leaf.at)),
            _ => None,
        }))
    }

    /// Whether anyone but this host was the first to record or name a task.
    pub fn is_anothers(&self, task: Id, host: &Name) -> Result<bool> {
        let sql =
            "SELECT leaf ->> '$.host' IS NOT ?2 FROM ledger WHERE idx = (SELECT min(first) FROM (
                       SELECT min(idx) AS first FROM mentions WHERE task = ?1
                       UNION ALL SELECT min(idx) FROM ledger WHERE task = ?1
                       AND kind IN ('chunk', 'sighting', 'actions', 'message', 'comparisons')))";
        Ok(self.first(sql, (task, host.as_str()), value)?.unwrap_or(false))
    }

    /// The oldest generation of key that a value from this entry on is sealed to.
    pub fn oldest_generation(&self, from: u64) -> Result<Option<u32>> {
        let sql = "SELECT generation FROM sealed WHERE idx >= ? ORDER BY generation";
        self.first(sql, [from], value)
    }

    /// Hands over entries from an index on, each as a parcel if it is one to send, for as long as
    /// `each` asks for more.
    pub fn each_parcel(
        &self,
        from: u64,
        mut each: impl FnMut(u64, Option<Parcel>) -> Result<bool>,
    ) -> Result<()> {
        let sql = "SELECT idx, leaf, detail, value FROM ledger LEFT JOIN sealed USING (idx) WHERE idx >= ? ORDER BY idx";
        self.scan(sql, [from], |row| {
            let (Entry { index, leaf, detail }, sealed): (_, Option<Vec<u8>>) =
                (entries::entry(row)?, row.get(3)?);
            if sealed.as_ref().map(|file| Digest::of(&[file])) != leaf.sealed {
                return Err(Error::unverified(format!(
                    "the sealed value of entry {index} is missing or was changed"
                ))
                .hint("run `vault verify`"));
            }
            let parcel =
                Parcel { record: leaf.record, detail, generation: leaf.generation, sealed };
            each(index, Some(parcel).filter(|parcel| Parcel::carries(&parcel.record)))
        })
    }

    fn last_with_key(&self, key: Option<Id>, kind: &str) -> Result<Option<Entry>> {
        let sql =
            "SELECT idx, leaf, detail FROM ledger WHERE key = ? AND +kind = ? ORDER BY idx DESC";
        self.first(sql, (key, kind), entries::entry)
    }
}

impl Writer<'_> {
    /// Keeps the centre's receipt for the first `size` entries, and drops their content.
    pub fn hand_over(&mut self, size: u64, receipt: &str) -> Result<()> {
        self.keep_countersigned(receipt)?;
        self.store.execute("DELETE FROM sealed WHERE idx < ?", [size]).map(drop)
    }
}
