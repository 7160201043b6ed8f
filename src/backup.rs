//! Backups: a tar archive of a vault's files, with their digests signed. See `docs/backups.md`.

mod archive;
mod loss;
mod staging;

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Error, Result};
use crate::ledger::{Checkpoint, Statement};
use crate::model::{Digest, Time};
use crate::verify::verify;
pub(crate) use archive::{Digests, SUMS, list, pack, sums};
pub use loss::{Later, Loss};
pub(crate) use staging::Staging;

/// The folder that holds the keyring's copies, wherever the vault kept them.
pub(crate) const KEYRING: &str = "keyring";
pub(crate) const MANIFEST: &str = "manifest.note";

/// What the operator says a backup is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// When it was made.
    pub at: Time,
    /// Its entry in the trail.
    pub entry: u64,
    /// The ledger that it holds.
    pub ledger: Checkpoint,
    /// SHA-256 of the list of every other file's.
    pub sums: Digest,
}

impl Statement for Manifest {
    const TITLE: &'static str = "audit-vault backup";
}

/// Unpacks a backup into an empty folder, and checks all of it that can be checked with no key.
pub(crate) fn unpack(file: &Path, folder: &Path) -> Result<Manifest> {
    let mut found = archive::unpack(file, folder).at(file)?;
    let damaged = |fault: &str| Err(archive::damaged(fault)).at(file);
    let (Some(_), Some(listed)) = (found.remove(MANIFEST), found.remove(SUMS)) else {
        return damaged("it has no manifest");
    };
    if Digest::of(&[sums(&found).as_bytes()]) != listed {
        return damaged("its files are not the ones that it lists");
    }
    let verified = verify(folder, &[]).at(file)?;
    let ledger = Checkpoint { size: verified.entries, root: verified.root };
    let note = fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
    let signed = verified.operator.open::<Manifest>(&note);
    let Some(manifest) = signed.filter(|signed| (signed.sums, signed.ledger) == (listed, ledger))
    else {
        return damaged("the operator did not sign these files");
    };
    [MANIFEST, SUMS].iter().try_for_each(|name| fs::remove_file(folder.join(name))).at(folder)?;
    Ok(manifest)
}

/// Fails if there is a file of that name: it may be the only good backup.
pub(crate) fn check_new(file: &Path) -> Result<()> {
    if file.symlink_metadata().is_err() && file.file_name().is_some() {
        return Ok(());
    }
    Err(Error::failed("it already exists, and `backup` never overwrites").hint("name a new file"))
        .at(file)
}
