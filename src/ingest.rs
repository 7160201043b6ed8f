//! Source, redact, seal, store. Workers read files side by side, and one thread writes.

mod announce;
mod bookmark;
mod changes;
mod compare;
mod desk;
mod drafting;
mod erased;
mod filing;
mod history;
mod pile;
mod plan;
mod progress;
mod reader;
mod recorder;
mod report;
mod stream;
mod vetting;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::error::Result;
use crate::model::Time;
use crate::seal::Sealer;
use crate::vault::Vault;
use crate::{os, source, sync};
pub(crate) use announce::{announce, project_of};
pub(crate) use changes::unrecorded;
pub(crate) use compare::{logs_of, opening};
use desk::Desk;
#[cfg(fuzzing)]
pub(crate) use drafting::Drafter;
pub(crate) use drafting::is_provider_ciphertext;
pub(crate) use filing::file;
use pile::Pile;
pub(crate) use plan::fixed_project;
use plan::{Job, Planner};
use reader::Reader;
pub(crate) use recorder::Recorder;
use report::Tally;
pub use report::{Observer, Report};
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

/// Records whatever is new. An error means that the vault could not be written; what was committed
/// before it stays, and the next run carries on from there.
pub fn ingest(vault: &Vault, request: &Request, observer: &dyn Observer) -> Result<Report> {
    /// Bounds what is held of a folder with very many files.
    const FILES_AT_ONCE: usize = 8192;

    let (_turn, bookmarks) = vault.take_turn(|| observer.waiting())?;
    let charter = vault.charter()?;
    let (policy, sealer) = (charter.policy()?, Sealer::new(&charter)?);
    let roots = if request.paths.is_empty() { default_folders() } else { request.paths.clone() };
    let tally = Tally::new(observer, charter.policy_version);
    let mut desk = Desk::new(Vault::open(vault.folder())?, bookmarks);
    let mut planner = Planner::new(vault, &policy, request.project.as_deref(), &tally);

    let mut files = walk::files(&roots, vault.folder());
    let mut deferred = Vec::<Found>::new();
    loop {
        let mut round = std::mem::take(&mut deferred);
        for found in files.by_ref().take(FILES_AT_ONCE) {
            match found {
                Ok(found) => round.push(found),
                Err((path, error)) => tally.fail(&path, &error),
            }
        }
        if round.is_empty() && files.peek().is_none() {
            break;
        }
        let jobs = planner.plan(round, &mut desk, &mut deferred)?;
        observer.found(jobs.iter().map(Job::bytes_left).sum());
        read_all(jobs, &sealer, &tally, &mut desk)?;
        deferred.append(&mut desk.again);
    }
    let (streams, mut report) = (planner.streams, tally.finish());
    report.grow(desk.finish(&roots)?);
    if !streams.is_empty() {
        let mut recorder = Recorder::open(vault.folder(), request.project.as_deref())?;
        let since = vault.store().indexed()?;
        recorder.report = report;
        for (found, metadata) in streams {
            stream::read_file(&found.path, &metadata, &mut recorder, &desk.bookmarks, observer)?;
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

/// Has workers read the files while this thread writes what they draft.
fn read_all(mut jobs: Vec<Job>, sealer: &Sealer, tally: &Tally<'_>, desk: &mut Desk) -> Result<()> {
    const LARGE: u64 = 16 << 20;

    if jobs.is_empty() {
        return Ok(());
    }
    // Large files go first, so that the cores finish together. The rest keep their order, in which
    // relatives are near each other and are linked once.
    jobs.reverse();
    jobs.sort_by_key(|job| job.bytes_left() / LARGE);
    let (pile, batches) = Pile::new();
    let workers = std::iter::repeat_n(Arc::new(pile), sync::workers().min(jobs.len()));
    let jobs = &Mutex::new(jobs);
    let work = |pile: Arc<Pile>| -> Result<()> {
        let mut reader = Reader::new(sealer, tally, &pile, jobs)?;
        loop {
            let Some(job) = sync::lock(jobs).pop() else { return Ok(()) };
            reader.read(job).inspect_err(|_| sync::lock(jobs).clear())?;
        }
    };
    thread::scope(|scope| {
        let running: Vec<_> = workers.map(|pile| scope.spawn(move || work(pile))).collect();
        let written = batches.into_iter().try_for_each(|batch| desk.commit(batch));
        running.into_iter().map(sync::join).fold(written, Result::and)
    })
}
