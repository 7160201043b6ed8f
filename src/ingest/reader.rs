//! Reading one file, a chunk at a time. A chunk and all that it says are committed together, so a
//! run can stop anywhere.

use std::io::{self, Seek, SeekFrom};

use zstd::zstd_safe::CParameter;

use super::bookmark::{Bookmark, Resume, Stamp};
use super::drafting::{Drafter, Known};
use super::erased;
use super::history::{Standing, line_lengths};
use super::plan::{Job, Start, modified};
use super::sink::{Piece, Sink};
use crate::error::{Error, Result};
use crate::ledger::{Draft, Record};
use crate::model::{Chunk, FileRole, Time};
use crate::policy::ContentMode;
use crate::seal::{Label, Sealer};
use crate::source::{Input, Line, Lines, Observations, PARSER_VERSION};

const CHUNK_BITS: u32 = 22;
const CHUNK: u64 = 1 << CHUNK_BITS;

/// One worker's buffers.
pub(super) struct Reader<'a> {
    sealer: &'a Sealer,
    sink: &'a Sink<'a>,
    /// There is a core to spare for compressing a chunk while it is parsed.
    spare_core: bool,
    compressor: zstd::bulk::Compressor<'static>,
    bytes: Vec<u8>,
}

/// How far one file has been read.
struct Progress {
    version: u32,
    offset: u64,
    /// The vault holds the bytes before this.
    sealed: u64,
    /// The vault has this version, if only as an empty file.
    recorded: bool,
    /// Covers the bytes before `offset`, or before `summed` if that is later.
    checksum: crc32fast::Hasher,
    summed: u64,
    lines: Lines,
    observed: Observations,
    /// The earliest time among the lines of the latest chunk.
    earliest: Option<Time>,
}

/// Why reading stopped.
enum Stop {
    Source(io::Error),
    Vault(Error),
}

impl<'a> Reader<'a> {
    pub fn new(sealer: &'a Sealer, sink: &'a Sink<'a>, spare_core: bool) -> Result<Self> {
        // Logs repeat themselves at long range, so a fast level does well if its memory is long.
        let mut compressor = zstd::bulk::Compressor::new(1)?;
        compressor.set_parameter(CParameter::WindowLog(CHUNK_BITS))?;
        compressor.set_parameter(CParameter::HashLog(16))?;
        compressor.set_parameter(CParameter::MinMatch(7))?;
        Ok(Self { sealer, sink, spare_core, compressor, bytes: Vec::new() })
    }

    /// Fails only if the vault cannot be written.
    pub fn read(&mut self, mut job: Job) -> Result<()> {
        match self.read_to_end(&mut job) {
            Ok(()) => {}
            Err(Stop::Source(error)) => self.sink.fail(&job.found.path, &error.into()),
            Err(Stop::Vault(error)) => return Err(error),
        }
        Ok(())
    }

    fn read_to_end(&mut self, job: &mut Job) -> Result<(), Stop> {
        let mut progress = self.begin(job)?;
        if job.log.parser.is_none() {
            progress.observed = job.log.observed.take();
        }
        let mut input = Input::open(&job.found.path, job.log.role)?;
        let plain = matches!(input, Input::Plain(_));
        if let Input::Plain(file) = &mut input {
            file.seek(SeekFrom::Start(progress.offset))?;
        }
        let (known, resumed) = match &mut job.start {
            Start::Top { known, .. } => {
                // In a file that was not rewritten, only a change of redactor could change a summary.
                known
                    .values_mut()
                    .filter(|_| progress.recorded)
                    .for_each(|summary| *summary = None);
                (std::mem::take(known), None)
            }
            Start::Resume(_) => (Known::new(), Some(job.found.clone())),
        };
        let project = job.project.clone();
        let mut drafter =
            Drafter::new(self.sealer, &project, job.log.task.id, self.sink.policy_version, known)
                .after(job.erasure);
        let mut ahead = None;
        let mut unreported = job.bytes_left();
        let mut at_end = false;
        while !at_end {
            let is_new = progress.offset >= progress.sealed;
            let mut wanted = if is_new { CHUNK } else { progress.sealed - progress.offset };
            let is_log = job.log.role != FileRole::Side;
            if self.sink.is_spool && plain && is_log && progress.offset == progress.sealed {
                let clock = progress.observed.clock();
                wanted = erased::tail(&job.found.path, progress.offset, clock)?.unwrap_or(CHUNK);
            }
            let wanted = wanted.min(CHUNK);
            self.bytes.clear();
            self.bytes.reserve(CHUNK as usize + 1);
            self.bytes.extend(ahead);
            // One byte more shows whether this is the end. What came before a fault is recorded.
            let read = input.append_to(&mut self.bytes, wanted + u64::from(ahead.is_none()));
            ahead = self.bytes.get(wanted as usize).copied();
            self.bytes.truncate(wanted as usize);
            at_end = ahead.is_none();

            let mut drafts = Vec::new();
            let content = self.digest(job, &mut progress, is_new, at_end)?;
            let observed = progress.observed.take();
            if is_new && !(self.bytes.is_empty() && (progress.recorded || progress.offset > 0)) {
                drafts.push(self.chunk(job, &progress, &observed, content)?);
            }
            drafter.draft(observed, is_new, &mut drafts)?;
            progress.offset += self.bytes.len() as u64;
            self.sink.push(Piece {
                drafts,
                texts: drafter.take_texts(),
                resumed: resumed.clone(),
                bookmark: None,
            })?;
            let step = if at_end { unreported } else { unreported.min(self.bytes.len() as u64) };
            unreported -= step;
            self.sink.observer.advanced(step);
            read?;
        }
        self.end(job, progress, plain)
    }

    /// Finds where to start, and in which version.
    fn begin(&self, job: &Job) -> Result<Progress, Stop> {
        let mut progress = Progress {
            version: 1,
            offset: 0,
            sealed: 0,
            recorded: matches!(job.start, Start::Resume(_)),
            checksum: crc32fast::Hasher::new(),
            summed: 0,
            lines: Lines::default(),
            observed: Observations::default(),
            earliest: None,
        };
        match &job.start {
            Start::Resume(mark) => {
                if let Some(resume) = &mark.resume {
                    (progress.offset, progress.observed.cursor) = (resume.offset, resume.cursor);
                }
                (progress.version, progress.sealed, progress.summed) =
                    (mark.version, mark.length, mark.length);
                progress.checksum = crc32fast::Hasher::new_with_initial(mark.checksum);
            }
            Start::Top { versions, was, .. } => {
                // A new path may hold a copy of an older version. A side file has only its latest.
                let is_log = job.log.role != FileRole::Side;
                let own = versions
                    .iter()
                    .filter(|version| was.is_none_or(|(number, _)| number == version.number));
                for version in own.take(if is_log { 4 } else { 1 }) {
                    let is_same_file = match version.standing(&job.found.path, job.log.role)? {
                        Standing::Holds => true,
                        Standing::Shorter(length) => was.is_none_or(|(_, before)| before < length),
                        Standing::Differs => false,
                    };
                    if is_same_file {
                        return Ok(Progress {
                            version: version.number,
                            sealed: version.length(),
                            recorded: true,
                            ..progress
                        });
                    }
                }
                progress.version +=
                    versions.iter().map(|version| version.number).max().unwrap_or(0);
                if is_log && progress.version > 1 {
                    self.sink.source_changed(
                        job.log.task.id,
                        "it was rewritten or cut short; both versions are kept",
                    )?;
                }
            }
        }
        Ok(progress)
    }

    /// Parses the chunk, and returns what policy says to seal of it, compressed.
    fn digest(
        &mut self,
        job: &mut Job,
        progress: &mut Progress,
        is_new: bool,
        at_end: bool,
    ) -> io::Result<Option<Vec<u8>>> {
        let (bytes, compressor) = (&self.bytes, &mut self.compressor);
        let mode = if is_new { job.project.settings.content } else { ContentMode::None };
        if progress.offset >= progress.summed {
            progress.checksum.update(bytes);
        }
        let (is_edited, mut edited) = (job.is_edited(), Vec::new());
        let is_side = job.log.role == FileRole::Side;
        progress.earliest = None;
        let mut parse = || {
            if job.log.parser.is_none() && !is_edited {
                return;
            }
            let mut each = |line: Line<'_>| {
                if let Some(parser) = &mut job.log.parser {
                    line.parse(parser.as_mut(), &mut progress.observed);
                }
                let clock = progress.observed.clock();
                progress.earliest = Some(progress.earliest.unwrap_or(clock).min(clock));
                // Only a whole line can be masked: a cut could leave half of a secret on each side.
                let is_erased = job.erasure.is_some_and(|erased| clock <= erased.until);
                match (mode, line) {
                    _ if !is_edited || is_erased => {}
                    (ContentMode::Masked, Line::Whole(line)) => {
                        edited.extend(
                            job.project.redactor.mask(&String::from_utf8_lossy(line)).bytes(),
                        );
                    }
                    (ContentMode::Sealed, Line::Whole(line)) => edited.extend(line),
                    _ => {}
                }
            };
            progress.lines.push(bytes, &mut each);
            if at_end {
                progress.lines.finish(is_side, &mut each);
            }
        };
        match mode {
            ContentMode::Sealed if !is_edited && self.spare_core && bytes.len() as u64 == CHUNK => {
                std::thread::scope(|scope| {
                    let compressing = scope.spawn(|| compressor.compress(bytes));
                    parse();
                    crate::sync::join(compressing).map(Some)
                })
            }
            _ => {
                parse();
                let content = if is_edited { &edited } else { bytes };
                let is_erased = job.erasure.is_some() && content.is_empty();
                (mode != ContentMode::None && !is_erased)
                    .then(|| compressor.compress(content))
                    .transpose()
            }
        }
    }

    fn chunk(
        &self,
        job: &Job,
        progress: &Progress,
        observed: &Observations,
        content: Option<Vec<u8>>,
    ) -> Result<Draft> {
        let Job { log, project, .. } = job;
        let label = Label {
            name: Some(log.name.clone()),
            ..Label::new(log.task.id, &project.name, log.file)
        };
        let chunk = Chunk {
            task: log.task.id,
            project: project.name.clone(),
            file: log.file,
            role: log.role,
            version: progress.version,
            offset: progress.offset,
            length: self.bytes.len() as u64,
            since: match log.role {
                FileRole::Side => modified(&job.metadata),
                _ => progress.earliest.unwrap_or(observed.clock()),
            },
            lines: line_lengths(&self.bytes),
            records: Vec::new(),
            hash: content.as_ref().map(|content| label.hash(content)),
            erased: job.erasure.is_some()
                && content.is_none()
                && project.settings.content != ContentMode::None,
            masked: job.is_edited(),
            parser: PARSER_VERSION,
            unparsed: observed.unparsed,
            unknown: observed.unknown,
        };
        self.sink.count(|report| report.count(&chunk));
        let sealed = content.map(|content| self.sealer.seal(&label, &content)).transpose()?;
        Ok(Draft::new(Record::Chunk(chunk)).sealed_to(self.sealer.generation(), sealed))
    }

    fn end(&self, job: &Job, progress: Progress, plain: bool) -> Result<(), Stop> {
        let Progress { version, offset, sealed, recorded, checksum, lines, observed, .. } =
            progress;
        self.sink.count(|report| {
            *(if offset > sealed || !recorded {
                &mut report.files_recorded
            } else {
                &mut report.files_unchanged
            }) += 1;
            report.unfinished_lines += u64::from(offset > sealed && lines.is_torn());
        });
        let state = job.log.parser.as_ref().filter(|_| plain).and_then(|parser| parser.save());
        let resume = state.map(|state| Resume {
            offset: offset - lines.pending(),
            cursor: observed.cursor,
            state,
        });
        let stamp = Stamp::take(
            &job.found.path,
            if plain { offset } else { job.metadata.len() },
            &job.metadata,
        )?;
        let bookmark = Bookmark {
            task: job.log.task.id,
            parser_version: PARSER_VERSION,
            file: job.log.file,
            version,
            length: offset,
            checksum: checksum.finalize(),
            stamp,
            resume,
        };
        Ok(self.sink.push(Piece {
            bookmark: Some((job.found.path.clone(), bookmark)),
            ..Piece::default()
        })?)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Source(error)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Vault(error)
    }
}
