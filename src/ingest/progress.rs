//! How far one file has been read, and parsing the next stretch of it.

use std::io;

use super::history::Standing;
use super::plan::{Job, Start};
use crate::model::{FileRole, Time};
use crate::policy::ContentMode;
use crate::source::{Line, Lines, Observations};

#[derive(Default)]
pub(super) struct Progress {
    pub version: u32,
    pub offset: u64,
    /// The vault holds the bytes before this.
    pub sealed: u64,
    /// The vault has this version, if only as an empty file.
    pub recorded: bool,
    /// Covers the bytes before `offset`, or before `summed` if that is later.
    pub checksum: crc32fast::Hasher,
    summed: u64,
    pub lines: Lines,
    pub observed: Observations,
}

/// What parsing shows of a chunk as a whole.
pub(super) struct Stretch {
    /// The earliest time among its lines.
    pub since: Time,
    pub unparsed: u64,
    pub unknown: u64,
    /// What to seal, if that is not the file's own bytes.
    pub edited: Option<Vec<u8>>,
}

impl Progress {
    /// Finds where to start, and in which version.
    pub fn begin(job: &mut Job) -> io::Result<Self> {
        let start = Self { observed: job.log.observed.take(), ..Self::default() };
        let (versions, was) = match &job.start {
            Start::Top { versions, was, .. } => (versions, was),
            Start::Resume(mark) => {
                let mut resumed = Self {
                    version: mark.version,
                    sealed: mark.length,
                    recorded: true,
                    checksum: crc32fast::Hasher::new_with_initial(mark.checksum),
                    summed: mark.length,
                    ..start
                };
                if let Some(resume) = &mark.resume {
                    (resumed.offset, resumed.observed.cursor) = (resume.offset, resume.cursor);
                }
                return Ok(resumed);
            }
        };
        // A new path may hold a copy of an older version. A side file has only its latest.
        let own = versions
            .iter()
            .filter(|version| was.is_none_or(|(number, _)| number == version.number));
        for version in own.take(if job.log.role == FileRole::Side { 1 } else { 4 }) {
            let is_same_file = match version.standing(&job.found.path, job.log.role)? {
                Standing::Holds => true,
                Standing::Shorter(length) => was.is_none_or(|(_, before)| before < length),
                Standing::Differs => false,
            };
            if is_same_file {
                let (version, sealed) = (version.number, version.length());
                return Ok(Self { version, sealed, recorded: true, ..start });
            }
        }
        let latest = versions.iter().map(|version| version.number).max().unwrap_or(0);
        Ok(Self { version: latest + 1, ..start })
    }

    /// Whether the vault lacks the bytes from `offset` on.
    pub fn is_new(&self) -> bool {
        self.offset >= self.sealed
    }

    /// Parses the chunk at `offset`, whose content is to be kept in this `mode`.
    pub fn parse(
        &mut self,
        job: &mut Job,
        bytes: &[u8],
        mode: ContentMode,
        at_end: bool,
    ) -> (Stretch, Observations) {
        if self.offset >= self.summed {
            self.checksum.update(bytes);
        }
        let (mut edited, mut earliest) = (job.is_edited().then(Vec::new), None::<Time>);
        if job.log.parser.is_some() || edited.is_some() {
            let is_complete = job.log.role == FileRole::Side;
            let mut each = |line: Line<'_>| {
                if let Some(parser) = &mut job.log.parser {
                    line.parse(parser.as_mut(), &mut self.observed);
                }
                let clock = self.observed.clock();
                earliest = Some(earliest.unwrap_or(clock).min(clock));
                // Only a whole line can be masked: a cut could leave half of a secret on each side.
                let (Some(edited), Line::Whole(line)) = (&mut edited, line) else { return };
                match mode {
                    _ if job.erasure.is_some_and(|erased| clock <= erased.until) => {}
                    ContentMode::None => {}
                    ContentMode::Sealed => edited.extend_from_slice(line),
                    ContentMode::Masked => {
                        let masked = job.project.redactor.mask(&String::from_utf8_lossy(line));
                        edited.extend_from_slice(masked.as_bytes());
                    }
                }
            };
            self.lines.push(bytes, &mut each);
            if at_end {
                self.lines.finish(is_complete, &mut each);
            }
        }
        let observed = self.observed.take();
        let since = earliest.unwrap_or(observed.clock());
        (
            Stretch { since, unparsed: observed.unparsed, unknown: observed.unknown, edited },
            observed,
        )
    }
}
