//! Reading a file or a pipe whose records are about many tasks.

use std::fs::Metadata;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::bookmark::{Bookmark, Stamp, path_id};
use super::{Observer, Recorder};
use crate::error::{Error, Result};
use crate::model::{Fact, FileRole, Id, Setting, Source, Time};
use crate::source::{
    self, Capture, Custom, Identified, Input, LINE_LIMIT, Line, Lines, Observations,
    PARSER_VERSION, Place, Splitter, TaskName, split_records,
};
use crate::store::Bookmarks;

/// How many bytes make a transaction, if that many are waiting.
const BATCH: usize = 1 << 20;
/// Or how many lines: each takes kilobytes of memory, however short it is.
const BATCH_LINES: usize = 4096;
/// After this many lines in a row that were not understood, it is no longer a stream of records.
const PATIENCE: u64 = 100_000;

#[derive(Default)]
struct Stream {
    splitter: Option<Box<dyn Splitter>>,
    captures: Vec<Capture>,
    /// Lines that were not understood, each with its number.
    strays: Vec<(u64, Vec<u8>)>,
    line: u64,
    /// Names the stream wherever it is moved to.
    first: Option<Id>,
    fault: Option<String>,
    faults: u64,
    faults_in_a_row: u64,
}

/// Records a whole file, and bookmarks it. Fails only if the vault cannot be written.
pub(super) fn read_file(
    path: &Path,
    metadata: &Metadata,
    recorder: &mut Recorder,
    bookmarks: &Bookmarks,
    observer: &dyn Observer,
) -> Result<()> {
    let (before, stamp) = (recorder.report.bytes, Stamp::take(path, metadata.len(), metadata));
    recorder.last = None;
    let outcome = match (source::identify(path), Input::open(path, FileRole::Transcript)) {
        (Ok(Identified::Stream(splitter)), Ok(input)) => read(input, Some(splitter), recorder)?,
        (Ok(Identified::Captures(captures)), _) => Ok(recorder.seal(captures)?),
        (Ok(Identified::Damaged(captures, fault)), _) => {
            recorder.seal(captures)?;
            Err(Error::failed(fault)
                .hint("what could be read is recorded; keep the file, or export it again"))
        }
        (Err(error), _) | (_, Err(error)) => Err(error.into()),
        _ => Err(Error::failed("it changed while it was read").hint("ingest it again")),
    };
    let report = &mut recorder.report;
    report.files_recorded += u64::from(report.bytes > before);
    report.files_unchanged += u64::from(report.bytes == before && outcome.is_ok());
    if let Err(error) = outcome {
        report.files_failed += 1;
        observer.failed(path, &error);
    } else if let (Some(last), Ok(stamp)) = (&recorder.last, stamp) {
        // A vault that holds the last chunk holds all that came before it.
        let bookmark = Bookmark {
            task: last.task,
            file: last.file,
            version: last.version,
            parser_version: PARSER_VERSION,
            length: last.offset + last.length,
            checksum: 0,
            stamp,
            resume: None,
        };
        bookmarks.save(recorder.vault.store(), [(path_id(path), last.file, bookmark)]);
    }
    Ok(())
}

/// Seals each record as soon as it can be read. With no splitter, the records choose one. The outer
/// error is the vault's; the inner one says what was wrong with the input.
pub(super) fn read(
    input: impl Read,
    splitter: Option<Box<dyn Splitter>>,
    recorder: &mut Recorder,
) -> Result<Result<()>> {
    let (mut input, mut lines) = (BufReader::with_capacity(BATCH, input), Lines::default());
    let mut stream = Stream { splitter, ..Stream::default() };
    let ended = loop {
        let length = match input.fill_buf() {
            Ok([]) => break Ok(()),
            Err(error) => break Err(Error::from(error)),
            Ok(bytes) => {
                let last = memchr::memchr_iter(b'\n', bytes).nth(BATCH_LINES - 1);
                let bytes = last.map_or(bytes, |last| &bytes[..=last]);
                lines.push(bytes, |line| stream.line(&line));
                bytes.len()
            }
        };
        input.consume(length);
        stream.flush(recorder, false)?;
        if stream.faults_in_a_row > PATIENCE {
            let fault =
                format!("over {PATIENCE} lines in a row are no records, so the rest is not read");
            break Err(Error::failed(fault).hint("take them out, and ingest it again"));
        }
    };
    lines.finish(true, |line| stream.line(&line));
    if lines.pending() > 0 {
        stream.line(&Line::Overlong);
    }
    if let Some(splitter) = &mut stream.splitter {
        splitter.finish(&mut stream.captures);
    }
    stream.flush(recorder, true)?;
    Ok(ended.and(stream.verdict()))
}

impl Stream {
    fn line(&mut self, line: &Line<'_>) {
        self.line += 1;
        let Line::Whole(line) = *line else {
            return self.fail(format!("it is over {} MiB, and is not sealed", LINE_LIMIT >> 20));
        };
        let mut fault = None;
        let clean = split_records(line, |record| {
            self.splitter = self.splitter.take().or_else(|| source::splitter(record));
            let read = match &mut self.splitter {
                Some(splitter) => splitter.record(record, &mut self.captures),
                None => Custom::default().record(record, &mut self.captures),
            };
            fault = fault.take().or(read.err());
        });
        if let Some(fault) = fault.or((!clean).then(|| "it is not one whole JSON object".into())) {
            self.strays.push((self.line, line.to_vec()));
            self.fail(fault);
        } else if !line.trim_ascii().is_empty() {
            self.faults_in_a_row = 0;
        }
    }

    fn fail(&mut self, fault: String) {
        self.faults += 1;
        self.faults_in_a_row += 1;
        self.fault.get_or_insert(format!("line {}: {fault}", self.line));
    }

    fn flush(&mut self, recorder: &mut Recorder, at_end: bool) -> Result<()> {
        let waiting: usize = self.strays.iter().map(|(_, line)| line.len()).sum();
        self.first =
            (self.first.or(self.captures.first().map(|capture| capture.record))).or_else(|| {
                (at_end || waiting > BATCH || self.strays.len() >= BATCH_LINES).then(Id::random)
            });
        if let Some(first) = self.first {
            let source = self.splitter.as_ref().map_or(Source::Custom, |known| known.source());
            let task = TaskName::new(source, &format!("unparsed-{first}"));
            self.captures.extend(self.strays.drain(..).map(|line| stray(&task, line)));
        }
        recorder.seal(std::mem::take(&mut self.captures))
    }

    fn verdict(self) -> Result<()> {
        let Some(fault) = self.fault else { return Ok(()) };
        Err(Error::failed(fault).hint(format!(
            "{} gave no task or message; the rest is recorded. Correct it and ingest it again",
            crate::text::counted(self.faults, "line"),
        )))
    }
}

/// Nothing says whose a stray line is, so it goes to a task of its own, in no particular project.
fn stray(task: &TaskName, (number, bytes): (u64, Vec<u8>)) -> Capture {
    let mut observed = Observations { unparsed: 1, ..Observations::default() };
    observed.place(Time::now(), 0);
    let mut notes = observed.own(task);
    notes.fact(Fact::Internal);
    notes.set(Setting::Role, Some("unparsed lines"));
    let record = task.id.child(format!("{number}/{}", bytes.len()));
    Capture { task: task.clone(), record, bytes, place: Place::default(), observed }
}
