//! Knowing a file again without reading it all.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::Id;
use crate::source::Cursor;

/// Where the reading of one path was left off.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Bookmark {
    pub task: Id,
    pub file: Id,
    pub version: u32,
    /// A newer parser reads the file again, and adds the messages that this one missed.
    pub parser_version: u32,
    /// How many bytes were read, once unpacked.
    pub length: u64,
    /// The CRC-32 of those bytes.
    pub checksum: u32,
    pub stamp: Stamp,
    pub resume: Option<Resume>,
}

/// What parsing needs in order to carry on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Resume {
    /// Where the first line that has not been parsed starts.
    pub offset: u64,
    pub cursor: Cursor,
    pub state: String,
}

/// A file as it was on disk. Times go stale, so a window at each end is kept too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    windows: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Since {
    Unchanged,
    Grown,
    Other,
}

impl Stamp {
    /// Stamps the first `size` bytes of a file.
    pub fn take(path: &Path, size: u64, metadata: &Metadata) -> io::Result<Self> {
        const WINDOW: u64 = 4096;

        let mut file = File::open(path)?;
        let mut ends = Vec::with_capacity(2 * WINDOW as usize);
        (&mut file).take(WINDOW.min(size)).read_to_end(&mut ends)?;
        if size > WINDOW {
            file.seek(SeekFrom::Start(size - WINDOW))?;
            file.take(WINDOW).read_to_end(&mut ends)?;
        }
        Ok(Self { size, modified: metadata.modified().ok(), windows: crc32fast::hash(&ends) })
    }

    /// What has become of the file.
    pub fn since(self, path: &Path, metadata: &Metadata) -> Since {
        match Self::take(path, self.size, metadata) {
            Ok(now) if now.windows == self.windows && metadata.len() > self.size => Since::Grown,
            Ok(now) if now == self && metadata.len() == self.size => Since::Unchanged,
            _ => Since::Other,
        }
    }
}

/// Bookmarks name a path only by this, since paths hold people's and projects' names.
pub(super) fn path_id(path: &Path) -> Id {
    Id::of("path", path.as_os_str().as_encoded_bytes())
}
