//! Where each file was left off. These hold fingerprints of source files, so they are kept out of
//! `vault.db`. Losing them costs only time, so nothing here ever fails.

use std::fs;
use std::path::Path;

use rusqlite::{Connection, OpenFlags, Transaction};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, body};
use crate::error::Result;
use crate::ledger::{Checkpoint, Frontier};
use crate::model::Id;
use crate::os;

pub(crate) struct Bookmarks(Option<Store>);

impl Bookmarks {
    /// Opens the bookmarks, and starts them afresh if they are damaged or do not fit the ledger.
    /// One process at a time.
    pub fn open(path: &Path, ledger: &Store) -> Self {
        let found = Self::connect(path).ok().filter(|marks| fits(marks, ledger));
        Self(found.or_else(|| fs::remove_file(path).ok().and_then(|()| Self::connect(path).ok())))
    }

    /// Opens the bookmarks to look at, while an ingest may be running.
    pub fn peek(path: &Path, ledger: &Store) -> Self {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
        Self(db.ok().map(Store::over).filter(|marks| fits(marks, ledger)))
    }

    /// Saves locking the file for each lookup, until the guard is dropped.
    pub fn snapshot(&self) -> Option<Transaction<'_>> {
        self.0.as_ref()?.snapshot().ok()?
    }

    /// The bookmark for a path, by the id of that path.
    pub fn at<T: DeserializeOwned>(&self, path: Id) -> Option<T> {
        self.0.as_ref()?.first("SELECT body FROM bookmarks WHERE path = ?", [path], body).ok()?
    }

    /// The bookmarks of a file, wherever it has been.
    pub fn of<T: DeserializeOwned>(&self, file: Id) -> Vec<T> {
        let found = self
            .0
            .as_ref()
            .map(|store| store.all("SELECT body FROM bookmarks WHERE file = ?", [file], body));
        found.and_then(Result::ok).unwrap_or_default()
    }

    /// Saves bookmarks, each with the ids of its path and its file. The ledger has all that they cover.
    pub fn save<T: Serialize>(&self, ledger: &Store, marks: impl IntoIterator<Item = (Id, Id, T)>) {
        let Some(store) = &self.0 else { return };
        let Ok(transaction) = store.db.unchecked_transaction() else { return };
        let head = ledger.size().ok().and_then(|size| Frontier::load(size, ledger));
        let head = head.and_then(|head| serde_json::to_string(&head.checkpoint()).ok());
        if store.execute("INSERT OR REPLACE INTO ledger VALUES (0, ?)", [head]).is_err() {
            return;
        }
        for (path, file, mark) in marks {
            let body = serde_json::to_string(&mark).ok();
            let _ = store
                .execute("INSERT OR REPLACE INTO bookmarks VALUES (?, ?, ?)", (path, file, body));
        }
        let _ = transaction.commit();
    }

    pub fn forget(&self, path: Id) {
        let _ = self
            .0
            .as_ref()
            .map(|store| store.execute("DELETE FROM bookmarks WHERE path = ?", [path]));
    }

    fn connect(path: &Path) -> Result<Store> {
        os::open_private(path)?;
        let db = Connection::open(path)?;
        db.execute_batch(
            "PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
             CREATE TABLE IF NOT EXISTS bookmarks (path TEXT PRIMARY KEY, file TEXT, body TEXT NOT NULL);
             CREATE INDEX IF NOT EXISTS bookmarks_by_file ON bookmarks (file);
             CREATE TABLE IF NOT EXISTS ledger (only INTEGER PRIMARY KEY, checkpoint TEXT NOT NULL)",
        )?;
        Ok(Store::over(db))
    }
}

/// Whether the ledger still has all that it had when bookmarks were last saved. An older copy that
/// was put back does not.
fn fits(marks: &Store, ledger: &Store) -> bool {
    let saved = marks.first("SELECT checkpoint FROM ledger", [], body::<Checkpoint>).ok().flatten();
    let edge = saved.and_then(|saved| Frontier::load(saved.size, ledger));
    edge.is_some_and(|edge| Some(edge.checkpoint()) == saved)
}
