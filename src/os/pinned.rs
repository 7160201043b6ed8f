//! Removing a file that others may be writing, or swapping for another, all the while.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, openat, unlinkat};

/// Enough of a file's state to notice that it was written, replaced or linked to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FileState {
    identity: (u64, u64),
    length: u64,
    modified: (i64, i64),
    pub links: u64,
}

/// An open file and its open folder, so that no change to the path leads elsewhere.
pub(crate) struct PinnedFile {
    folder: File,
    name: OsString,
    file: File,
    state: FileState,
}

impl From<&Metadata> for FileState {
    fn from(file: &Metadata) -> Self {
        Self {
            identity: (file.dev(), file.ino()),
            length: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            links: file.nlink(),
        }
    }
}

impl PinnedFile {
    /// Opens the file, if the path still leads to it in that state.
    pub fn open(path: &Path, state: FileState) -> io::Result<Option<Self>> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = File::from(rustix::fs::open(super::folder_of(path), flags, Mode::empty())?);
        let name = path.file_name().unwrap_or_default().to_owned();
        Ok(open_if(&folder, &name, state)?.map(|file| Self { folder, name, file, state }))
    }

    /// Another handle, to read it by.
    pub fn reader(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// Removes it, unless it has changed since it was opened. Returns whether it is gone.
    pub fn remove(self) -> io::Result<bool> {
        if open_if(&self.folder, &self.name, self.state)?.is_none() {
            return Ok(false);
        }
        self.unlink()
    }

    /// No call removes a file only if it is unchanged, so a write that slips in is put back.
    fn unlink(mut self) -> io::Result<bool> {
        unlinkat(&self.folder, &self.name, AtFlags::empty())?;
        let now = FileState::from(&self.file.metadata()?);
        if (now.length, now.modified) == (self.state.length, self.state.modified) {
            return Ok(true);
        }
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut again =
            File::from(openat(&self.folder, &self.name, flags, Mode::RUSR | Mode::WUSR)?);
        self.file.rewind()?;
        io::copy(&mut self.file, &mut again)?;
        again.sync_all().map(|()| false)
    }
}

/// The files that programs have open, as far as `/proc` shows them.
pub(crate) fn open_files() -> HashSet<PathBuf> {
    let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let handles = list("/proc".into()).flat_map(|process| list(process.path().join("fd")));
    handles.filter_map(|handle| fs::read_link(handle.path()).ok()).collect()
}

fn open_if(folder: &File, name: &OsString, state: FileState) -> io::Result<Option<File>> {
    // Without NONBLOCK, a pipe in the file's place would keep us waiting.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = match openat(folder, name, flags, Mode::empty()) {
        Ok(file) => File::from(file),
        Err(rustix::io::Errno::LOOP | rustix::io::Errno::NOENT) => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    Ok((FileState::from(&file.metadata()?) == state).then_some(file))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_grows_at_any_moment_stays_whole() {
        for remove in [PinnedFile::remove, PinnedFile::unlink] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("log");
            fs::write(&path, "old\n").unwrap();
            let state = FileState::from(&path.metadata().unwrap());
            let pinned = PinnedFile::open(&path, state).unwrap().unwrap();
            File::options().append(true).open(&path).unwrap().write_all(b"new\n").unwrap();
            assert!(!remove(pinned).unwrap());
            assert_eq!(fs::read(&path).unwrap(), b"old\nnew\n");
        }
    }
}
