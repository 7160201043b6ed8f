//! Source, redact, seal, store. Workers read files side by side, and take turns to write.

mod announce;
mod bookmark;
mod compare;
mod drafting;
mod erased;
mod filing;
mod history;
mod plan;
mod reader;
mod recorder;
mod sink;
mod stream;
mod vetting;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::{Chunk, Time};
use crate::seal::Sealer;
use crate::store::Growth;
use crate::vault::Vault;
use crate::{os, source, sync};
pub(crate) use announce::{announce, project_of};
pub(crate) use compare::{logs_of, opening};
#[cfg(fuzzing)]
pub(crate) use drafting::Drafter;
pub(crate) use drafting::is_provider_ciphertext;
pub(crate) use filing::file;
use plan::{Job, Planner};
pub(crate) use plan::{fixed_project, unrecorded};
use reader::Reader;
pub(crate) use recorder::Recorder;
use sink::Sink;
pub(crate) use vetting::vet;
use walk::Found;

/// A file whose time is that of the last ingest.
const FINISHED: &str = "last-ingest";

/// What to record.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Files and folders; if there are none, the clients' own folders.
    pub paths: Vec<PathBuf>,
    /// The project for tasks that have none yet, in place of what policy would choose.
    pub project: Option<String>,
}

/// What one run added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// New tasks.
    pub tasks: u64,
    /// New messages.
    pub messages: u64,
    /// New messages that only the model's provider can read.
    pub provider_encrypted: u64,
    /// Lines that were sealed but were not whole records.
    pub unparsed_lines: u64,
    /// Records of a type that this version does not know.
    pub unknown_records: u64,
    /// Records of a stream that the vault already held.
    pub repeated_records: u64,
    /// Spans that were sealed and belong to no task, so far.
    pub taskless_records: u64,
    /// Last lines that are sealed, and will be parsed once they are whole.
    pub unfinished_lines: u64,
    /// Bytes of source that were new.
    pub bytes: u64,
    /// Files with something new.
    pub files_recorded: u64,
    /// Files with nothing new.
    pub files_unchanged: u64,
    /// Files that no longer held what had been sealed from them. Both versions are kept.
    pub files_rewritten: u64,
    /// Files that are not logs.
    pub files_skipped: u64,
    /// Files that should have been recorded and were not.
    pub files_failed: u64,
}

impl Report {
    fn count(&mut self, chunk: &Chunk) {
        self.bytes += chunk.length;
        self.unparsed_lines += chunk.unparsed;
        self.unknown_records += chunk.unknown;
    }

    fn grow(&mut self, growth: Growth) {
        self.tasks = self.tasks.saturating_add_signed(growth.tasks);
        self.messages = self.messages.saturating_add_signed(growth.messages);
        self.provider_encrypted =
            self.provider_encrypted.saturating_add_signed(growth.provider_encrypted);
    }
}

/// Watches a run. Any thread may call it.
pub trait Observer: Sync {
    /// Another ingest is running, and this one waits its turn.
    fn waiting(&self) {}
    /// There are this many more bytes to read.
    fn found(&self, _bytes: u64) {}
    /// This many more bytes have been read.
    fn advanced(&self, _bytes: u64) {}
    /// A file could not be recorded. The run goes on.
    fn failed(&self, _path: &Path, _error: &Error) {}
}

impl Observer for () {}

/// Records whatever is new. An error means that the vault could not be written; what was committed
/// before it stays, and the next run carries on from there.
pub fn ingest(vault: &Vault, request: &Request, observer: &dyn Observer) -> Result<Report> {
    /// Bounds what is held of a folder with very many files.
    const FILES_AT_ONCE: usize = 2048;

    let (_turn, bookmarks) = vault.take_turn(|| observer.waiting())?;
    let charter = vault.charter()?;
    let (policy, sealer) = (charter.policy()?, Sealer::new(&charter)?);
    let roots = if request.paths.is_empty() { default_folders() } else { request.paths.clone() };
    let sink = Sink::new(Vault::open(vault.folder())?, bookmarks, charter.policy_version, observer);
    let mut planner = Planner::new(vault.store(), &policy, request.project.as_deref());

    let mut files = walk::files(&roots, vault.folder());
    let mut deferred = Vec::<Found>::new();
    loop {
        let mut round = std::mem::take(&mut deferred);
        for found in files.by_ref().take(FILES_AT_ONCE) {
            match found {
                Ok(found) => round.push(found),
                Err((path, error)) => sink.fail(&path, &error),
            }
        }
        if round.is_empty() && files.peek().is_none() {
            break;
        }
        let jobs = planner.plan(round, &sink, &mut deferred)?;
        observer.found(jobs.iter().map(Job::bytes_left).sum());
        read_all(jobs, &sealer, &sink)?;
        deferred.extend(sink.finish_round()?);
    }
    let mut report = sink.finish(&roots)?;
    if !planner.streams.is_empty() {
        let mut recorder = Recorder::open(vault.folder(), request.project.as_deref())?;
        let since = vault.store().indexed()?;
        recorder.report = report;
        for (found, metadata) in planner.streams {
            stream::read_file(&found.path, &metadata, &mut recorder, &sink)?;
        }
        report =
            Report { taskless_records: vault.store().taskless_records(since)?, ..recorder.report };
    }
    crate::gaps::flush(vault)?;
    let _ = os::touch(&vault.folder().join(FINISHED));
    Ok(report)
}

/// Records a stream as it arrives, until it ends.
pub fn ingest_stream(
    vault: &Vault,
    input: impl std::io::Read,
    project: Option<&str>,
    observer: &dyn Observer,
) -> Result<Report> {
    let mut recorder = Recorder::open(vault.folder(), project)?;
    let since = vault.store().indexed()?;
    if let Err(error) = stream::read(input, None, &mut recorder)? {
        recorder.report.files_failed += 1;
        observer.failed(Path::new("standard input"), &error);
    }
    recorder.report.files_recorded = u64::from(recorder.report.bytes > 0);
    recorder.report.taskless_records = vault.store().taskless_records(since)?;
    Ok(recorder.report)
}

/// When an ingest last finished.
pub fn last_finished(vault: &Vault) -> Option<Time> {
    os::modified(&vault.folder().join(FINISHED))
}

/// The clients' own folders, where they exist.
pub fn default_folders() -> Vec<PathBuf> {
    source::default_folders()
        .into_iter()
        .filter(|folder| !matches!(folder.try_exists(), Ok(false)))
        .collect()
}

fn read_all(mut jobs: Vec<Job>, sealer: &Sealer, sink: &Sink<'_>) -> Result<()> {
    const MOST_WORKERS: usize = 8;

    // The largest go first, so that the cores finish together. One more worker than cores keeps
    // them busy while another waits for the disk.
    jobs.sort_by_key(Job::bytes_left);
    let cores = sync::cores();
    let workers = (cores + 1).min(MOST_WORKERS).min(jobs.len());
    let jobs = Mutex::new(jobs);
    let work = || -> Result<()> {
        let mut reader = Reader::new(sealer, sink, workers < cores)?;
        loop {
            let Some(job) = sync::lock(&jobs).pop() else { return Ok(()) };
            reader.read(job).inspect_err(|_| sync::lock(&jobs).clear())?;
        }
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        running.into_iter().try_for_each(|worker| sync::join(worker))
    })
}
