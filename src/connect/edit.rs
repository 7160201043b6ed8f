//! A change to one file, made whole or not at all.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Error, Result};
use crate::os::{self, PendingFile};

/// A file's text before and after. `None` is no file.
#[derive(Clone)]
pub struct Edit {
    /// The file, or a link to it.
    pub path: PathBuf,
    /// What it holds now.
    pub before: Option<String>,
    /// What it is to hold.
    pub after: Option<String>,
}

impl Edit {
    /// From whatever the file holds now.
    pub(super) fn to(path: &Path, after: Option<String>) -> Result<Self> {
        Ok(Self { path: path.to_owned(), before: read(path)?, after })
    }

    pub(super) fn reversed(&self) -> Self {
        Self { path: self.path.clone(), before: self.after.clone(), after: self.before.clone() }
    }

    pub(super) fn apply(&self) -> Result<()> {
        // The client writes to these files too, and a person may take a while to answer.
        if read(&self.path)? != self.before {
            return Err(Error::failed("it changed meanwhile").hint("run the command again"))
                .at(&self.path);
        }
        let file = behind_links(&self.path);
        match &self.after {
            Some(text) => write(&file, text),
            None => fs::remove_file(&file),
        }
        .at(&self.path)
    }
}

/// A file's exact text, if it exists.
pub(super) fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            Err(Error::failed("it is not UTF-8 text").hint("save it as UTF-8")).at(path)
        }
        text => text.map(Some).at(path),
    }
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), os::create_folders)?;
    let mut file = PendingFile::beside(path)?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(path) {
        fs::set_permissions(file.path(), old.permissions())?;
    }
    file.replace(path)
}

/// Where a path leads, even if nothing is there yet. Reading it has ruled out a loop.
fn behind_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    while let Ok(target) = fs::read_link(&path) {
        path.pop();
        path.push(target);
    }
    path
}
