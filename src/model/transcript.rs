//! Source files, which are sealed in chunks as they grow.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Digest, Id, Time, is_default};
use crate::redact::Clear;

/// A stretch of a source file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chunk {
    /// The task that the file belongs to.
    pub task: Id,
    /// That task's project.
    pub project: Clear,
    /// Names the file wherever it is moved to.
    pub file: Id,
    /// What the file is to the task.
    pub role: FileRole,
    /// Counts from 1, and rises whenever the file is rewritten rather than appended to.
    pub version: u32,
    /// Where the stretch starts.
    pub offset: u64,
    /// How many bytes it has.
    pub length: u64,
    /// The earliest time among its lines; for a side file, when that was written.
    pub since: Time,
    /// The lengths of its first lines, by which it is known again without a digest of its text.
    pub lines: Vec<u32>,
    /// The coordinates of its records, if they were picked out of a stream.
    #[serde(default, skip_serializing_if = "is_default")]
    pub records: Vec<Id>,
    /// SHA-256 over the sealed salt and the compressed bytes; `None` if policy stores no content.
    pub hash: Option<Digest>,
    /// All of it was erased, or belongs to turns that were.
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: bool,
    /// Secrets or erased turns were removed before sealing, so the content is not the source's bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub masked: bool,
    /// The version of the code that read it.
    pub parser: u32,
    /// Lines that were not whole records.
    pub unparsed: u64,
    /// Records of a type that the parser does not know.
    pub unknown: u64,
}

/// One version of one source file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transcript {
    /// Names the file wherever it is moved to.
    pub file: Id,
    /// What the file is to the task.
    pub role: FileRole,
    /// Which version this is.
    pub version: u32,
    /// Its size.
    pub bytes: u64,
    /// All of it is sealed exactly as it was found.
    pub exact: bool,
    /// Some or all of it was erased.
    pub erased: bool,
    /// Lines that were not whole records.
    pub unparsed: u64,
    /// Records of a type that the parser does not know.
    pub unknown: u64,
    /// The ledger entries of its chunks, in order.
    pub entries: Vec<u64>,
}

impl Transcript {
    /// Groups chunks, given in ledger order with their indexes, into files and versions.
    pub fn assemble<'a>(chunks: impl IntoIterator<Item = (u64, &'a Chunk)>) -> Vec<Self> {
        let (mut versions, mut started) = (BTreeMap::new(), BTreeMap::new());
        for (index, chunk) in chunks {
            // A side file's time is only that of its last copying.
            started
                .entry(chunk.file)
                .or_insert((chunk.role != FileRole::Side).then_some(chunk.since));
            let whole = versions.entry((chunk.file, chunk.version)).or_insert_with(|| Self {
                file: chunk.file,
                role: chunk.role,
                version: chunk.version,
                bytes: 0,
                exact: true,
                erased: false,
                unparsed: 0,
                unknown: 0,
                entries: Vec::new(),
            });
            whole.bytes += chunk.length;
            whole.exact &= chunk.hash.is_some() && !chunk.masked && !chunk.erased;
            whole.erased |= chunk.erased;
            whole.unparsed += chunk.unparsed;
            whole.unknown += chunk.unknown;
            whole.entries.push(index);
        }
        let mut all: Vec<_> = versions.into_values().collect();
        all.sort_by_key(|whole| (whole.role, started[&whole.file], whole.file, whole.version));
        all
    }
}

vocabulary! {
    /// What a file is to its task.
    FileRole {
        /// The task's own log.
        Transcript = "transcript",
        /// A further file of that log, which points back to the first.
        Continuation = "continuation",
        /// Something that the client keeps beside the log.
        Side = "side",
    }
}
