//! All the SQL.

mod audit;
mod bookmarks;
mod entries;
mod erasure;
mod hosts;
mod index;
mod objects;
mod query;
mod sealed;
mod writer;

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row, ToSql, Transaction};
use rusqlite_migration::{M, Migrations};
use serde::de::DeserializeOwned;

use crate::error::{Error, FREE_SPACE, Result};
use crate::ledger::Reseal;
use crate::model::Id;
pub(crate) use audit::RawEntry;
pub(crate) use bookmarks::Bookmarks;
pub(crate) use erasure::Erasure;
pub(crate) use index::Growth;
pub(crate) use objects::{Kept, Sealed, object_name};
pub(crate) use query::TaskOrder;
pub(crate) use sealed::{Replacement, Stale};
pub(crate) use writer::{Signer, Writer};

const MIGRATIONS: &[M<'_>] = &[M::up(include_str!("../migrations/001-ledger.sql"))];

/// One connection to `vault.db`.
pub(crate) struct Store {
    db: Connection,
    /// The batch that was read last, with its entry. Neighbouring values mostly share one.
    last_reseal: RefCell<Option<(u64, Reseal)>>,
}

impl Store {
    /// How long to wait for another process's transaction.
    const PATIENCE: Duration = Duration::from_secs(60);

    /// Lays out a new database in an empty file.
    pub fn create(path: &Path) -> Result<Self> {
        let mut store = Self::connect(path)?;
        // Large pages suit the sealed values, which are most of the bytes.
        store.db.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")?;
        store.migrate()?;
        Ok(store)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let mut store = Self::connect(path)?;
        let version: usize = store.db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        match version {
            0 => return Err(Error::unverified("it is not a vault's database")),
            _ if version > MIGRATIONS.len() => {
                let message = format!(
                    "it has format {version}, and this program knows up to {}",
                    MIGRATIONS.len()
                );
                return Err(Error::failed(message).hint("upgrade `vault`"));
            }
            _ if version < MIGRATIONS.len() => store.migrate()?,
            _ => {}
        }
        Ok(store)
    }

    /// Holds every read to one state of the database until the guard is dropped.
    pub fn snapshot(&self) -> Result<Option<Transaction<'_>>> {
        Ok(self.db.is_autocommit().then(|| self.db.unchecked_transaction()).transpose()?)
    }

    /// Writes the database as it stands to an empty file. No free page goes with it, and so
    /// nothing that was deleted.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let name = std::path::absolute(path)?.into_os_string().into_encoded_bytes();
        self.db.execute("VACUUM INTO CAST(? AS TEXT)", [name])?;
        Ok(Self::connect(path)?.db.execute_batch("PRAGMA journal_mode = WAL")?)
    }

    /// Moves all that is in the write-ahead log into the file. Closing tries to, but hides a failure.
    pub fn empty_journal(&self) -> Result<()> {
        match self.first("PRAGMA wal_checkpoint(TRUNCATE)", [], value::<bool>)? {
            Some(false) => Ok(()),
            _ => Err(Error::failed("another program is still reading the database's old pages")),
        }
    }

    /// The size of the database.
    pub fn bytes(&self) -> Result<u64> {
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        Ok(self.first(sql, [], value)?.unwrap_or(0))
    }

    fn connect(path: &Path) -> Result<Self> {
        let db = Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        db.busy_timeout(Self::PATIENCE)?;
        db.set_prepared_statement_cache_capacity(48);
        db.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
             PRAGMA trusted_schema = OFF; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8192",
        )?;
        Ok(Self::over(db))
    }

    fn over(db: Connection) -> Self {
        Self { db, last_reseal: RefCell::default() }
    }

    fn migrate(&mut self) -> Result<()> {
        Migrations::from_slice(MIGRATIONS).to_latest(&mut self.db).map_err(|error| match error {
            rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
            other => Error::failed(other),
        })
    }

    /// Runs a query, and hands over rows for as long as `each` asks for more.
    fn scan(
        &self,
        sql: &str,
        params: impl Params,
        mut each: impl FnMut(&Row<'_>) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()?
            && each(row)?
        {}
        Ok(())
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl Fn(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.scan(sql, params, |row| read(row).map(|item| found.push(item)).map(|()| true))?;
        Ok(found)
    }

    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl Fn(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut found = None;
        self.scan(sql, params, |row| read(row).map(|item| found = Some(item)).map(|()| false))?;
        Ok(found)
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }
}

/// Reads a row's only column.
fn value<T: FromSql>(row: &Row<'_>) -> Result<T> {
    Ok(row.get(0)?)
}

/// Reads a row's only column, which holds JSON.
fn body<T: DeserializeOwned>(row: &Row<'_>) -> Result<T> {
    serde_json::from_slice(row.get_ref(0)?.as_bytes()?).map_err(|error| {
        Error::unverified(format!("the index holds a row that cannot be read: {error}"))
    })
}

impl ToSql for Id {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.to_string().into())
    }
}

impl FromSql for Id {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}

impl From<FromSqlError> for Error {
    fn from(error: FromSqlError) -> Self {
        Self::unverified(format!("the database holds a value of the wrong form: {error}"))
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error as Sql;

        let message = format!("database: {error}");
        let malformed = matches!(
            error,
            Sql::FromSqlConversionFailure(..)
                | Sql::InvalidColumnType(..)
                | Sql::IntegralValueOutOfRange(..)
                | Sql::Utf8Error(..)
        );
        match error.sqlite_error_code() {
            _ if malformed => Self::unverified(message),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::unverified(message),
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                Self::failed(message).hint(FREE_SPACE)
            }
            Some(ErrorCode::DatabaseBusy) => Self::failed(message)
                .hint("another program holds the vault; try again when it is done"),
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                Self::failed(message)
                    .hint("check that you own the vault's folder and can write to it")
            }
            _ => Self::failed(message).hint("run `vault verify`"),
        }
    }
}
