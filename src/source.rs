//! Log formats: bytes in, observations out. Nothing here knows of keys or SQL.

pub(crate) mod a2a;
mod calls;
mod capture;
mod claude;
mod codex;
mod custom;
pub(crate) mod handoff;
mod hook;
mod json;
mod lines;
mod observations;
pub(crate) mod otel;
mod plugin;

use std::fs::File;
use std::io::{self, BufRead, Read, Seek};
use std::path::{Path, PathBuf};

use crate::model::{FileRole, Id, Source, Time};
use crate::text::is_uuid;
pub(crate) use calls::{CallReader, Calls};
pub(crate) use capture::{Capture, Splitter};
pub(crate) use custom::Custom;
pub(crate) use hook::{HookEvent, Moment};
pub(crate) use lines::{LINE_LIMIT, Line, Lines, read_whole, split_records};
pub(crate) use observations::{Cursor, Notes, Observations, Said, TaskName};

/// Rises whenever a parser learns to find more in the same bytes.
pub(crate) const PARSER_VERSION: u32 = 1;

/// Every format that files are tried against. A new source is a new module and a line here.
static FORMATS: &[&dyn Format] =
    &[&codex::Codex, &claude::Claude, &plugin::Plugin, &a2a::A2a, &Custom::FORMAT, &otel::Otel];

/// One client's way of keeping logs.
trait Format: Sync {
    /// The folders where the client keeps them by default.
    fn folders(&self, _home: Option<&Path>) -> Vec<PathBuf> {
        Vec::new()
    }

    /// What a record near the start of a file says about the file.
    fn recognise(&self, record: &str, path: &Path) -> Recognition;

    /// Speaks for a file whose place shows that it is no log, but belongs to one.
    fn side_file(&self, _path: &Path) -> Option<Identified> {
        None
    }

    /// The files and folders beside a log that hold its side files.
    fn companions(&self, _log: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The folders that hold the logs of tasks related to this one.
    fn neighbourhood(&self, _log: &Path) -> Vec<PathBuf> {
        Vec::new()
    }
}

enum Recognition {
    Log(Box<Log>),
    Stream(Box<dyn Splitter>),
    /// This format's bookkeeping, which does not say whose log it is.
    Preamble,
    Foreign,
}

/// Turns one file's records into observations.
pub(crate) trait Parser: Send {
    /// Reads one record. On an error, nothing was observed.
    fn record(&mut self, record: &str, out: &mut Observations) -> serde_json::Result<()>;

    /// Notes what the record that was just read shows of calls' arguments and changed files.
    fn calls(&self, _record: &str, _calls: &mut Calls) {}

    /// What a later run needs to carry on from here, if it can. Holds only ids and numbers.
    fn save(&self) -> Option<String> {
        None
    }

    /// Carries on from what [`Parser::save`] gave, unless that cannot be read.
    fn restore(&mut self, _saved: &str) -> bool {
        false
    }
}

/// A file that belongs in the vault.
pub(crate) struct Log {
    pub task: TaskName,
    /// The session that the task belongs to, for a format whose ids are unique only within one.
    pub session: Option<TaskName>,
    /// Names the file wherever it is moved to.
    pub file: Id,
    pub role: FileRole,
    /// Its path below the client's home folder.
    pub name: String,
    pub place: Place,
    /// Absent for side files that say nothing about tasks.
    pub parser: Option<Box<dyn Parser>>,
    /// What a file that is one document, and so was read whole, says.
    pub observed: Observations,
}

/// Where a task worked, unredacted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    pub folder: Option<String>,
    pub remote: Option<String>,
    /// The name of the service that ran it.
    pub service: Option<String>,
}

impl Place {
    /// Whether policy's `paths` have anything to match.
    pub fn is_located(&self) -> bool {
        self.folder.is_some() || self.remote.is_some()
    }
}

/// What a file turned out to be.
pub(crate) enum Identified {
    Log(Box<Log>),
    /// Lines about many tasks.
    Stream(Box<dyn Splitter>),
    /// One document about many tasks, already split.
    Captures(Vec<Capture>),
    /// What could be read of such a document, and what was wrong with the rest.
    Damaged(Vec<Capture>, String),
    /// It may become a log, but names no task yet.
    Empty,
    Foreign,
}

/// Tells what a file is by its content.
pub(crate) fn identify(path: &Path) -> io::Result<Identified> {
    // First, because a tool's saved output may be a copy of some other log.
    if let Some(side_file) = FORMATS.iter().find_map(|format| format.side_file(path)) {
        return Ok(side_file);
    }
    match sniff(path)? {
        Identified::Foreign => handoff::file::identify(path),
        known => Ok(known),
    }
}

fn sniff(path: &Path) -> io::Result<Identified> {
    /// How many lines that are nobody's may come before a log's first record.
    const PATIENCE: usize = 100;
    /// The same for blank lines and bookkeeping.
    const MOST_LINES: usize = 1_000_000;

    let mut input =
        io::BufReader::with_capacity(32 << 10, Input::open(path, FileRole::Transcript)?);
    let mut line = Vec::new();
    let mut foreign = 0;
    for nth in 0.. {
        if foreign == PATIENCE || nth == MOST_LINES {
            return Ok(Identified::Foreign);
        }
        line.clear();
        if (&mut input).take(LINE_LIMIT as u64).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let mut verdict = Recognition::Foreign;
        let mut records = 0;
        split_records(&line, |record| {
            records += 1;
            if !matches!(verdict, Recognition::Log(_) | Recognition::Stream(_)) {
                let mut claims = FORMATS.iter().map(|format| format.recognise(record, path));
                verdict = claims
                    .find(|claim| !matches!(claim, Recognition::Foreign))
                    .unwrap_or(Recognition::Foreign);
            }
        });
        let torn = records == 0 && line.starts_with(b"{\"") && !line.ends_with(b"\n");
        match verdict {
            Recognition::Log(log) => return Ok(Identified::Log(log)),
            Recognition::Stream(splitter) => return Ok(Identified::Stream(splitter)),
            Recognition::Foreign if !torn && !line.trim_ascii().is_empty() => foreign += 1,
            _ => {}
        }
    }
    Ok(if foreign == 0 { Identified::Empty } else { Identified::Foreign })
}

/// What can read a stream that has this record in it.
pub(crate) fn splitter(record: &str) -> Option<Box<dyn Splitter>> {
    FORMATS.iter().find_map(|format| match format.recognise(record, Path::new("-")) {
        Recognition::Stream(splitter) => Some(splitter),
        _ => None,
    })
}

/// The folders where the clients keep their logs by default, whether or not they exist.
pub(crate) fn default_folders() -> Vec<PathBuf> {
    let home = std::env::home_dir();
    FORMATS.iter().flat_map(|format| format.folders(home.as_deref())).collect()
}

/// The files and folders that may hold a log's side files.
pub(crate) fn companions(log: &Path) -> Vec<PathBuf> {
    FORMATS.iter().flat_map(|format| format.companions(log)).collect()
}

/// The folders that hold the logs of tasks related to this one.
pub(crate) fn neighbourhood(source: Source, log: &Path) -> Vec<PathBuf> {
    match source {
        Source::Codex => codex::Codex.neighbourhood(log),
        Source::Claude => claude::Claude.neighbourhood(log),
        Source::A2a | Source::Otel | Source::Custom => Vec::new(),
    }
}

/// A log's bytes, whether or not its client has compressed it.
pub(crate) enum Input {
    Plain(File),
    Compressed(io::Take<zstd::Decoder<'static, io::BufReader<File>>>),
}

impl Input {
    /// A compressed log may unpack to this many times its size, plus one line of the largest size.
    const RATIO_LIMIT: u64 = 1000;

    /// A side file is taken as it is, whatever it holds.
    pub(crate) fn open(path: &Path, role: FileRole) -> io::Result<Self> {
        Self::new(File::open(path)?, role)
    }

    pub(crate) fn new(mut file: File, role: FileRole) -> io::Result<Self> {
        let mut magic = Vec::new();
        (&mut file).take(4).read_to_end(&mut magic)?;
        file.rewind()?;
        if role == FileRole::Side || magic != zstd::zstd_safe::MAGICNUMBER.to_le_bytes() {
            return Ok(Self::Plain(file));
        }
        let limit = file.metadata()?.len().saturating_mul(Self::RATIO_LIMIT);
        Ok(Self::Compressed(
            zstd::Decoder::new(file)?.take(limit.saturating_add(LINE_LIMIT as u64)),
        ))
    }

    /// Appends up to `limit` bytes; fewer only at the end.
    pub(crate) fn append_to(&mut self, bytes: &mut Vec<u8>, limit: u64) -> io::Result<usize> {
        match self {
            // Read directly, a file fills memory that need not be cleared first.
            Self::Plain(file) => file.take(limit).read_to_end(bytes),
            Self::Compressed(_) => self.take(limit).read_to_end(bytes),
        }
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(file) => file.read(buffer),
            Self::Compressed(unpacked) if unpacked.limit() == 0 => Err(io::Error::other(format!(
                "it unpacks to over {} times its size; unpack it yourself if it really is a log",
                Self::RATIO_LIMIT
            ))),
            Self::Compressed(unpacked) => unpacked.read(buffer).map_err(|error| {
                io::Error::other(format!("its compressed data is damaged or cut short: {error}"))
            }),
        }
    }
}

/// The text of a JSON string, read as one in a log would be.
pub(crate) fn json_string(json: &str) -> Option<std::borrow::Cow<'_, str>> {
    json::Json::parse(json).text()
}

/// A client's home folder: what its variable says, or else its usual place.
pub(crate) fn client_home(variable: &str, home: Option<&Path>, usual: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os(variable).filter(|value| !value.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(home?.join(usual)))
}

/// The nearest folder above `path` that has one of these names.
fn enclosing<'a>(path: &'a Path, names: &[&str]) -> Option<&'a Path> {
    path.ancestors().skip(1).find(|folder| names.iter().any(|name| folder.ends_with(name)))
}

/// The part of `path` from one of these folders on, or else its file name.
fn name_below(path: &Path, names: &[&str]) -> String {
    let above = enclosing(path, names).unwrap_or(path).parent();
    let name = above.and_then(|above| path.strip_prefix(above).ok()).unwrap_or(path);
    name.to_string_lossy().into_owned()
}

/// The name under which a log's unpacked bytes belong.
fn log_name(path: &Path, names: &[&str]) -> String {
    name_below(path, names).trim_end_matches(".zst").to_owned()
}

/// The text between the first `open` and the last `close`.
fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.rsplit_once(close)?.0)
}

/// The time on a line of a client's log, if it has one.
pub(crate) fn time_of(line: &[u8]) -> Option<Time> {
    json::Json::parse(str::from_utf8(line).ok()?).get("timestamp").word().parse().ok()
}
