//! Where a backup, a restored vault or a file that the user named is put together.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Error, Result};
use crate::os;
use crate::sync::FileLock;

/// A private folder that goes when this does. Its name is fixed, so that the next run clears what
/// a killed one left.
pub(crate) struct Staging {
    path: PathBuf,
    _turn: File,
}

impl Staging {
    pub fn new(path: PathBuf) -> Result<Self> {
        os::create_private_folder(&path).at(&path)?;
        let Some(turn) = FileLock::on_folder(&path)?.try_take()?.filter(|_| !path.is_symlink())
        else {
            let error = Error::failed("something else is using this folder");
            return Err(error.hint("wait for the other command to finish")).at(&path);
        };
        for left in fs::read_dir(&path).at(&path)? {
            let left = left.at(&path)?.path();
            fs::remove_file(&left).or_else(|_| fs::remove_dir_all(&left)).at(&left)?;
        }
        Ok(Self { path, _turn: turn })
    }

    /// For a file that is to go in a folder which exists.
    pub fn beside(file: &Path) -> Result<Self> {
        let place = std::path::absolute(file)?;
        // Staging would make the folder, perhaps where a disk should have been mounted.
        place.parent().map(fs::metadata).transpose().at(file)?;
        Self::new(place.with_added_extension("vault-partial"))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
