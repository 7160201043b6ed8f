//! Sealing what is about to pass, and doing as policy says when that fails.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::error::{Error, Result};
use crate::gaps;
use crate::ingest::{Recorder, fixed_project};
use crate::model::{Id, Verdict};
use crate::policy::Response;
use crate::source::{Capture, Place};
use crate::vault::Vault;

/// How long anything waits to be sealed.
const DEADLINE: Duration = Duration::from_secs(10);

pub(super) struct Witness {
    folder: PathBuf,
    project: Option<String>,
    /// Waited for here, so that a vault that hangs holds up one thread and no more.
    recorder: Arc<Mutex<Recorder>>,
    has_gaps: AtomicBool,
    warn: fn(&Error),
}

/// What became of something that was to be sealed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Sealed,
    Unrecorded,
    Stopped,
}

impl Witness {
    pub fn open(folder: &Path, project: Option<String>, warn: fn(&Error)) -> Result<Self> {
        let recorder = Arc::new(Mutex::new(Recorder::open(folder, project.as_deref())?));
        Ok(Self { folder: folder.to_owned(), project, recorder, has_gaps: true.into(), warn })
    }

    pub async fn seal(self: &Arc<Self>, captures: Vec<Capture>) -> Fate {
        let Some(last) = captures.last() else { return Fate::Sealed };
        let (task, place, this) = (last.task.id, last.place.clone(), Arc::clone(self));
        let work = async {
            let mut recorder = Arc::clone(&self.recorder).lock_owned().await;
            spawn_blocking(move || this.commit(&mut recorder, captures)).await
        };
        let error = match timeout(DEADLINE, work).await {
            Ok(Ok(Ok(()))) => return Fate::Sealed,
            Ok(Ok(Err(error))) => error,
            Ok(Err(_)) => Error::failed("recording crashed"),
            Err(_) => Error::failed("the vault did not answer in time"),
        };
        let this = Arc::clone(self);
        let decided = timeout(DEADLINE, spawn_blocking(move || this.fail(task, &place, &error)));
        decided.await.ok().and_then(Result::ok).unwrap_or(Fate::Stopped)
    }

    fn commit(&self, recorder: &mut Recorder, captures: Vec<Capture>) -> Result<()> {
        recorder.seal(captures)?;
        if self.has_gaps.swap(false, Ordering::Relaxed) {
            let flushed = Vault::open(&self.folder).and_then(|vault| gaps::flush(&vault));
            self.has_gaps.fetch_or(flushed.is_err(), Ordering::Relaxed);
        }
        Ok(())
    }

    fn fail(&self, task: Id, place: &Place, error: &Error) -> Fate {
        let (fate, outcome, what) = match self.on_failure(task, place) {
            Some(Response::Continue) => {
                (Fate::Unrecorded, Verdict::Failed, "went ahead unrecorded")
            }
            _ => (Fate::Stopped, Verdict::Denied, "was stopped, because it could not be recorded"),
        };
        gaps::note(&self.folder, Some(task), outcome);
        self.has_gaps.store(true, Ordering::Relaxed);
        (self.warn)(
            &Error::failed(format!("a message {what}: {error}")).hint("run `vault status`"),
        );
        fate
    }

    fn on_failure(&self, task: Id, place: &Place) -> Option<Response> {
        let vault = Vault::open(&self.folder).ok();
        let policy = vault.as_ref().and_then(|vault| vault.charter().ok()?.policy().ok());
        let policy = policy.or_else(|| Vault::spare_policy(&self.folder))?;
        let fixed = vault.and_then(|vault| fixed_project(vault.store(), task).ok()?);
        let chosen = || self.project.as_deref().map(|name| policy.name(name));
        let project = fixed.or_else(chosen).unwrap_or_else(|| policy.assign(place));
        Some(policy.project(project).settings.on_failure)
    }
}
