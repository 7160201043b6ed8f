//! Keeping transcripts in an S3 bucket. See `docs/storage.md`.
//!
//! Recording never waits for the store. Every chunk is committed to the database first, and is
//! shipped from there: its object is written, and only then does its row give up the bytes. So a
//! kill or an outage leaves at worst an object that no row names, and a purge finds those.

mod anchors;
mod audit;
mod bucket;
mod credentials;
mod purge;
mod reading;
mod shipping;
mod transport;

use std::fs::File;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::charter::{BucketUrl, Charter, Storage};
use crate::error::Result;
use crate::sync::{self, FileLock};
use crate::vault::Vault;
pub use anchors::anchor;
pub(crate) use audit::{check_objects, verify};
use bucket::Bucket;
use credentials::Credentials;
pub(crate) use purge::{finish_purging, purge_everything};
pub(crate) use reading::{Reading, read_ahead};
pub use shipping::flush;
pub(crate) use shipping::{Shipper, recall};

/// How many requests one piece of work has under way at once.
pub(crate) const AT_ONCE: usize = 8;
const LOCK: &str = "objects.lock";

/// A vault's two folders in its object store.
pub(crate) struct Remote {
    transcripts: Bucket,
    checkpoints: Bucket,
    storage: Storage,
    credentials: Credentials,
}

/// How things stand with a vault's object store, as far as the database can tell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    /// What the charter says.
    #[serde(flatten)]
    pub storage: Storage,
    /// The folder that holds the objects.
    pub objects_in: BucketUrl,
    /// How many chunks are there.
    pub objects: u64,
    /// How many are in the database.
    pub waiting: u64,
    /// Objects that were erased or resealed may still be there.
    pub purge_unfinished: bool,
}

impl Remote {
    /// Readies a client, and sends nothing yet.
    pub fn new(charter: &Charter, storage: &Storage) -> Result<Self> {
        Self::with(charter, storage, Credentials::required()?)
    }

    /// The store that a vault's charter names, if it names one.
    pub fn of(vault: &Vault) -> Result<Option<Arc<Self>>> {
        /// The last client, kept for its connections, with the name of its vault's ledger.
        static LAST: Mutex<Option<(String, Arc<Remote>)>> = Mutex::new(None);

        let charter = vault.charter()?;
        let Some(storage) = &charter.storage else { return Ok(None) };
        // Read each time, so that a server picks up a file that was renewed.
        let credentials = Credentials::required()?;
        let mut last = sync::lock(&LAST);
        last.take_if(|(origin, known)| {
            *origin != charter.origin()
                || known.storage != *storage
                || known.credentials != credentials
        });
        if last.is_none() {
            *last = Some((charter.origin(), Self::with(&charter, storage, credentials)?.into()));
        }
        Ok(last.as_ref().map(|(_, known)| Arc::clone(known)))
    }

    fn with(charter: &Charter, storage: &Storage, credentials: Credentials) -> Result<Self> {
        let location = &storage.location;
        let open = |folder| Bucket::open(location, folder, &credentials);
        Ok(Self {
            transcripts: open(objects_in(charter, storage))?,
            checkpoints: open(own_folder(&location.checkpoints, charter).join("checkpoints"))?,
            storage: storage.clone(),
            credentials,
        })
    }
}

impl Standing {
    /// Nothing, if the vault keeps everything in its database.
    pub fn of(vault: &Vault, charter: &Charter) -> Result<Option<Self>> {
        let Some(storage) = &charter.storage else { return Ok(None) };
        let (objects, waiting) = vault.store().count_chunks()?;
        Ok(Some(Self {
            objects_in: objects_in(charter, storage),
            storage: storage.clone(),
            objects,
            waiting,
            purge_unfinished: needs_purging(vault)?,
        }))
    }
}

/// Whether the bucket may still hold something that was erased or resealed.
pub(crate) fn needs_purging(vault: &Vault) -> Result<bool> {
    Ok(vault.store().has_unpurged()? && vault.charter()?.storage.is_some())
}

/// Whether the database's file or the bucket has yet to be cleared of something.
pub(crate) fn has_traces(vault: &Vault) -> Result<bool> {
    Ok(vault.store().needs_scrubbing()? || needs_purging(vault)?)
}

/// Whether the operator gave credentials, good or not.
pub(crate) fn has_credentials() -> bool {
    !matches!(Credentials::given(), Ok(None))
}

/// Keeps anything from being deleted from the bucket, while the file stays open.
pub(crate) fn pin(vault: &Vault) -> Result<File> {
    FileLock::at(&vault.folder().join(LOCK))?.share()
}

/// Waits until no object is on its way to a row, and lets none start while the file stays open.
pub(crate) fn freeze(vault: &Vault) -> Result<File> {
    vault.lock(LOCK, || ())
}

/// The folder that holds a vault's transcripts, and nothing else.
pub(crate) fn objects_in(charter: &Charter, storage: &Storage) -> BucketUrl {
    let folder = format!("transcripts-{}", storage.folder);
    own_folder(&storage.location.transcripts, charter).join(&folder)
}

/// Named by the vault's id, so that many vaults can share a prefix.
fn own_folder(url: &BucketUrl, charter: &Charter) -> BucketUrl {
    url.join(charter.origin().split('/').nth(1).unwrap_or_default())
}
