//! What `verify` reads: every row, as it is stored.

use std::collections::HashSet;

use rusqlite::Connection;

use super::index::{Family, Table};
use super::{Store, value};
use crate::error::{Error, Result};
use crate::link::link;
use crate::model::Id;

/// A row of the ledger with its sealed value, unparsed.
pub(crate) struct RawEntry<'a> {
    pub index: i64,
    pub kind: &'a str,
    pub task: Option<&'a str>,
    pub key: Option<&'a str>,
    pub hashes: &'a [u8],
    pub leaf: &'a str,
    pub detail: Option<&'a str>,
    pub sealed: Option<&'a [u8]>,
    pub generation: Option<u32>,
    pub resealed: Option<u64>,
    pub object: Option<&'a str>,
}

impl Store {
    pub fn each_raw_entry(&self, mut each: impl FnMut(RawEntry<'_>) -> Result<()>) -> Result<()> {
        let sql = "SELECT idx, kind, task, key, hashes, leaf, detail, value, generation, resealed, object FROM ledger LEFT JOIN sealed USING (idx) ORDER BY idx";
        self.scan(sql, [], |row| {
            let index = row.get(0)?;
            let read = || {
                Ok(RawEntry {
                    index,
                    kind: row.get_ref(1)?.as_str()?,
                    task: row.get_ref(2)?.as_str_or_null()?,
                    key: row.get_ref(3)?.as_str_or_null()?,
                    hashes: row.get_ref(4)?.as_blob()?,
                    leaf: row.get_ref(5)?.as_str()?,
                    detail: row.get_ref(6)?.as_str_or_null()?,
                    sealed: row.get_ref(7)?.as_blob_or_null()?,
                    generation: row.get(8)?,
                    resealed: row.get(9)?,
                    object: row.get_ref(10)?.as_str_or_null()?,
                })
            };
            each(
                read()
                    .map_err(|error: Error| Error::unverified(format!("entry {index}: {error}")))?,
            )?;
            Ok(true)
        })
    }

    /// The entry that the index gives as the first in which `author` names `task`.
    pub fn first_mention(&self, task: Id, author: Option<Id>) -> Result<Option<i64>> {
        self.first("SELECT idx FROM mentions WHERE task = ? AND author = ?", (task, author), value)
    }

    /// Whether the index has this entry of the trail under this task.
    pub fn is_reached(&self, task: Id, index: u64) -> Result<bool> {
        let sql = "SELECT 1 FROM reaches WHERE task = ? AND idx = ?";
        Ok(self.first(sql, (task, index), value::<u8>)?.is_some())
    }

    /// Fails unless one of our own tables has this many rows.
    pub fn check_count(&self, table: &'static str, expected: u64) -> Result<()> {
        match self.first(&format!("SELECT count(*) FROM {table}"), [], value::<u64>)? {
            Some(count) if count == expected => Ok(()),
            count => Err(Error::unverified(format!(
                "table `{table}` has {} rows, and the ledger accounts for {expected}",
                count.unwrap_or(0)
            ))),
        }
    }

    /// Fails if anything was added to the schema or taken from it, a trigger included.
    pub fn check_schema(&self) -> Result<()> {
        let mut pristine = Self::over(Connection::open_in_memory()?);
        pristine.migrate()?;
        let sql = "SELECT name, sql FROM sqlite_schema WHERE name NOT IN ('sqlite_stat1', 'sqlite_stat4')";
        let objects = |store: &Self| -> Result<HashSet<(String, Option<String>)>> {
            Ok(store.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?.into_iter().collect())
        };
        match objects(self)?.symmetric_difference(&objects(&pristine)?).min() {
            Some((name, _)) => {
                Err(Error::unverified(format!("the schema was changed at `{name}`")))
            }
            None => Ok(()),
        }
    }

    /// Fails if a page is damaged, or if one of SQLite's own indexes hides or invents a row.
    pub fn check_pages(&self) -> Result<()> {
        match self
            .first("PRAGMA integrity_check(1)", [], value::<String>)?
            .unwrap_or_default()
            .as_str()
        {
            "ok" => Ok(()),
            fault => Err(Error::unverified(format!("the database file is damaged: {fault}"))),
        }
    }

    /// Fails unless the index tables are exactly what the ledger makes them.
    pub fn check_index(&self) -> Result<()> {
        let indexed = self.indexed()?;
        let mut counts = [0; Table::ALL.len()];
        let mut done = HashSet::new();
        self.scan("SELECT DISTINCT task FROM ledger WHERE task IS NOT NULL", [], |row| {
            let task = value(row)?;
            if done.contains(&task) {
                return Ok(true);
            }
            let Family { members, entries } = self.family(task, indexed)?;
            let linked = link(&entries, |_| None);
            drop(entries);
            self.each_difference(&members, &linked, |(table, cells), _| {
                let (table, task) = (table.name(), cells[0].as_deref().unwrap_or_default());
                Err(Error::unverified(format!(
                    "table `{table}` differs from the ledger at task {task}"
                )))
            })?;
            for member in members.into_iter().filter(|member| done.insert(*member)) {
                for table in Table::ALL {
                    let sql = format!("SELECT count(*) FROM {} WHERE task = ?", table.name());
                    counts[table as usize] +=
                        self.first(&sql, [member], value::<u64>)?.unwrap_or(0);
                }
            }
            Ok(true)
        })?;
        Table::ALL
            .into_iter()
            .try_for_each(|table| self.check_count(table.name(), counts[table as usize]))
    }
}

impl Table {
    fn name(self) -> &'static str {
        match self {
            Self::Tasks => "tasks",
            Self::Names => "names",
            Self::Messages => "messages",
        }
    }
}
