//! Writing a file that the user named.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::backup::Staging;
use crate::error::{AtPath, Error, Result};
use crate::model::Digest;
use crate::os::PendingFile;

/// It appears whole or not at all.
pub(super) struct OutputFile {
    path: PathBuf,
    pending: PendingFile,
    /// What a kill leaves may be plain text, so it has a name that shows, and the next run clears it.
    _staging: Staging,
}

impl OutputFile {
    pub fn new(path: &Path) -> Result<Self> {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(
                Error::usage("it is not a plain file").hint("name a file, or leave out --out")
            )
            .at(path);
        }
        let staging = Staging::beside(path)?;
        let pending = PendingFile::beside(&staging.path().join("file")).at(path)?;
        Ok(Self { path: path.to_owned(), pending, _staging: staging })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.pending.write_all(bytes).at(&self.path)
    }

    pub fn finish(self) -> Result<()> {
        self.pending.replace(&self.path).at(&self.path)
    }

    /// The same, but fails if there is a file of that name with other bytes.
    pub fn finish_new(self) -> Result<PathBuf> {
        let digest = |path| File::open(path).and_then(|file| Digest::of_copy(file, io::sink()));
        let is_there = self.path.exists()
            && digest(self.pending.path()).at(&self.path)? == digest(&self.path).at(&self.path)?;
        if !is_there {
            self.pending.create(&self.path).at(&self.path)?;
        }
        Ok(self.path)
    }
}
