//! Where each file was left off. These hold fingerprints of source files, so they are kept out of
//! `vault.db`. Losing them costs only time, so nothing here ever fails.

use std::fs;
use std::path::Path;

use rusqlite::{Connection, OpenFlags, Transaction};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, body};
use crate::error::Result;
use crate::model::Id;
use crate::os;

pub(crate) struct Bookmarks(Option<Store>);

impl Bookmarks {
    /// Opens the bookmarks, and starts them afresh if they are damaged. One process at a time.
    pub fn open(path: &Path) -> Self {
        let afresh =
            |_| fs::remove_file(path).map_err(Into::into).and_then(|()| Self::connect(path));
        Self(Self::connect(path).or_else(afresh).ok())
    }

    /// Opens the bookmarks to look at, while an ingest may be running.
    pub fn peek(path: &Path) -> Self {
        Self(
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
                .ok()
                .map(Store::over),
        )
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

    /// Saves bookmarks, each with the ids of its path and its file.
    pub fn save<T: Serialize>(&self, marks: impl IntoIterator<Item = (Id, Id, T)>) {
        let Some(store) = &self.0 else { return };
        let Ok(transaction) = store.db.unchecked_transaction() else { return };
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
             CREATE INDEX IF NOT EXISTS bookmarks_by_file ON bookmarks (file)",
        )?;
        Ok(Store::over(db))
    }
}
