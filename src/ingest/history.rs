//! How a file stands to what the vault already holds of it.
//!
//! The vault keeps no digest of a file's text, only the lengths of its lines. A bookmark's checksum
//! adds certainty where there is one.

use std::io::{self, Read};
use std::path::Path;

use crate::model::{Chunk, FileRole};
use crate::source::Input;

/// One version of a file in the vault.
pub(super) struct Version {
    pub number: u32,
    pub chunks: Vec<Chunk>,
    /// The CRC-32 of all of it.
    pub checksum: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// The file holds all of the version, and perhaps more.
    Holds,
    /// The file has this length, and the lines of the version's start.
    Shorter(u64),
    Differs,
}

impl Version {
    pub fn length(&self) -> u64 {
        self.chunks.last().map_or(0, |chunk| chunk.offset + chunk.length)
    }

    /// Compares a file with this version. Only a log is ever appended to.
    pub fn standing(&self, path: &Path, role: FileRole) -> io::Result<Standing> {
        let (mut input, appendable) = (Input::open(path, role)?, role != FileRole::Side);
        let mut checksum = crc32fast::Hasher::new();
        let mut bytes = Vec::new();
        for chunk in &self.chunks {
            bytes.clear();
            input.append_to(&mut bytes, chunk.length)?;
            checksum.update(&bytes);
            let lines = line_lengths(&bytes);
            if (bytes.len() as u64) < chunk.length {
                let next_end: u64 =
                    chunk.lines.iter().take(lines.len() + 1).copied().map(u64::from).sum();
                let fits = chunk.lines.starts_with(&lines)
                    && (lines.len() == chunk.lines.len() || (bytes.len() as u64) < next_end);
                return Ok(if fits && appendable {
                    Standing::Shorter(chunk.offset + bytes.len() as u64)
                } else {
                    Standing::Differs
                });
            }
            if lines != chunk.lines {
                return Ok(Standing::Differs);
            }
        }
        let same = self.checksum.is_none_or(|known| known == checksum.finalize());
        Ok(if same && (appendable || input.read(&mut [0])? == 0) {
            Standing::Holds
        } else {
            Standing::Differs
        })
    }
}

/// The lengths of the first whole lines, each with its line feed.
pub(super) fn line_lengths(bytes: &[u8]) -> Vec<u32> {
    const MOST: usize = 2048;

    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', bytes).take(MOST).map(|at| at + 1);
    ends.map(|end| u32::try_from(end - std::mem::replace(&mut start, end)).unwrap_or(u32::MAX))
        .collect()
}
