//! Reading one file, a chunk at a time. A chunk and all that it says are committed together, so a
//! run can stop anywhere.

use std::io::{self, Seek, SeekFrom};
use std::sync::Mutex;

use zstd::zstd_safe::CParameter;

use super::bookmark::{Bookmark, Resume, Stamp};
use super::drafting::{Drafter, Known};
use super::erased;
use super::history::line_lengths;
use super::pile::{Piece, Pile};
use super::plan::{Job, Start};
use super::progress::{Progress, Stretch};
use super::report::Tally;
use crate::error::{Error, Result};
use crate::ledger::{Draft, Record};
use crate::model::{Chunk, FileRole};
use crate::policy::ContentMode;
use crate::seal::{Label, Sealer};
use crate::source::{Input, PARSER_VERSION};
use crate::sync;

const CHUNK_BITS: u32 = 22;
const CHUNK: u64 = 1 << CHUNK_BITS;

/// One worker's buffers.
pub(super) struct Reader<'a> {
    sealer: &'a Sealer,
    tally: &'a Tally<'a>,
    pile: &'a Pile,
    waiting: &'a Mutex<Vec<Job>>,
    compressor: zstd::bulk::Compressor<'static>,
    bytes: Vec<u8>,
}

/// Why reading stopped.
enum Stop {
    Source(io::Error),
    Vault(Error),
}

impl<'a> Reader<'a> {
    pub fn new(
        sealer: &'a Sealer,
        tally: &'a Tally<'a>,
        pile: &'a Pile,
        waiting: &'a Mutex<Vec<Job>>,
    ) -> Result<Self> {
        // Logs repeat themselves at long range, so a fast level does well if its memory is long.
        let mut compressor = zstd::bulk::Compressor::new(1)?;
        compressor.set_parameter(CParameter::WindowLog(CHUNK_BITS))?;
        compressor.set_parameter(CParameter::HashLog(16))?;
        compressor.set_parameter(CParameter::MinMatch(7))?;
        Ok(Self { sealer, tally, pile, waiting, compressor, bytes: Vec::new() })
    }

    /// Fails only if the vault cannot be written.
    pub fn read(&mut self, mut job: Job) -> Result<()> {
        match self.read_to_end(&mut job) {
            Ok(()) => {}
            Err(Stop::Source(error)) => self.tally.fail(&job.found.path, &error.into()),
            Err(Stop::Vault(error)) => return Err(error),
        }
        Ok(())
    }

    fn read_to_end(&mut self, job: &mut Job) -> Result<(), Stop> {
        let mut progress = Progress::begin(job)?;
        let is_log = job.log.role != FileRole::Side;
        if is_log && !progress.recorded && progress.version > 1 {
            let how = "it was rewritten or cut short; both versions are kept";
            self.pile.push(self.tally.source_changed(job.log.task.id, how))?;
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
            Drafter::new(self.sealer, &project, job.log.task.id, self.tally.policy_version, known)
                .after(job.erasure)
                .of(job.log.role);
        let mut ahead = None;
        let mut unreported = job.bytes_left();
        let mut at_end = false;
        while !at_end {
            let mut wanted =
                if progress.is_new() { CHUNK } else { progress.sealed - progress.offset };
            if job.is_spool && plain && is_log && progress.offset == progress.sealed {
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

            let drafts = self.draft(job, &mut progress, &mut drafter, at_end)?;
            progress.offset += self.bytes.len() as u64;
            self.pile.push(Piece {
                drafts,
                texts: drafter.take_texts(),
                resumed: resumed.clone(),
                bookmark: None,
            })?;
            let step = if at_end { unreported } else { unreported.min(self.bytes.len() as u64) };
            unreported -= step;
            self.tally.observer.advanced(step);
            read?;
        }
        self.end(job, progress, plain)
    }

    /// Drafts what the chunk says and, if it is new, what policy says to seal of it.
    fn draft(
        &mut self,
        job: &mut Job,
        progress: &mut Progress,
        drafter: &mut Drafter<'_>,
        at_end: bool,
    ) -> Result<Vec<Draft>> {
        let (bytes, compressor) = (&self.bytes, &mut self.compressor);
        let is_new = progress.is_new();
        let mode = if is_new { job.project.settings.content } else { ContentMode::None };
        // Once no file is waiting, the other cores can help with this one.
        let threads = if sync::lock(self.waiting).is_empty() { sync::workers() } else { 1 };
        let is_packed_aside =
            mode == ContentMode::Sealed && !job.is_edited() && threads > 1 && bytes.len() > 1 << 18;

        let mut drafts = Vec::new();
        let mut parse = || {
            let (stretch, observed) = progress.parse(job, bytes, mode, at_end);
            drafter.draft(observed, is_new, threads, &mut drafts).map(|()| stretch)
        };
        let (stretch, content) = if is_packed_aside {
            let (packed, stretch) = sync::both(|| compressor.compress(bytes), parse);
            (stretch?, Some(packed?))
        } else {
            let stretch = parse()?;
            let content = stretch.edited.as_ref().unwrap_or(bytes);
            let is_erased = job.erasure.is_some() && content.is_empty();
            let is_kept = mode != ContentMode::None && !is_erased;
            let packed = is_kept.then(|| compressor.compress(content)).transpose()?;
            (stretch, packed)
        };
        if is_new && !(bytes.is_empty() && (progress.recorded || progress.offset > 0)) {
            drafts.insert(0, self.chunk(job, progress, &stretch, content)?);
        }
        Ok(drafts)
    }

    fn chunk(
        &self,
        job: &Job,
        progress: &Progress,
        stretch: &Stretch,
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
                FileRole::Side => job.written,
                _ => stretch.since,
            },
            lines: line_lengths(&self.bytes),
            records: Vec::new(),
            hash: content.as_ref().map(|content| label.hash(content)),
            erased: job.erasure.is_some()
                && content.is_none()
                && project.settings.content != ContentMode::None,
            masked: job.is_edited(),
            parser: PARSER_VERSION,
            unparsed: stretch.unparsed,
            unknown: stretch.unknown,
        };
        self.tally.count(|report| report.count(&chunk));
        let sealed = content.map(|content| self.sealer.seal(&label, &content)).transpose()?;
        Ok(Draft::new(Record::Chunk(chunk)).sealed_to(self.sealer.generation(), sealed))
    }

    fn end(&self, job: &Job, progress: Progress, plain: bool) -> Result<(), Stop> {
        let Progress { version, offset, sealed, recorded, checksum, lines, observed, .. } =
            progress;
        self.tally.count(|report| {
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
        Ok(self.pile.push(Piece {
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
