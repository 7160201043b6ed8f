//! Recording from inside a client's hooks.
//!
//! A delegation is sealed before it may go ahead. Everything else is a reason to ingest, and is
//! never held up for long or blocked.

mod tree;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::gaps;
use crate::ingest::{announce, is_provider_ciphertext, project_of};
use crate::model::{Client, Time, Verdict};
use crate::policy::Response;
use crate::source::{HookEvent, Moment};
use crate::vault::Vault;
use crate::{os, sync};

/// Hosts let a hook that times out pass, so we give up first.
const DEADLINE: Duration = Duration::from_secs(5);
/// Claude Code allows the last hook about 1.5 s unless it is told otherwise, and Codex 3 s.
const LAST_DEADLINE: Duration = Duration::from_millis(1200);
/// On top of [`DEADLINE`], and still within the hosts' timeout.
const GAPS_DEADLINE: Duration = Duration::from_secs(2);

/// What to do about an event.
#[derive(Debug)]
pub enum Answer {
    /// Nothing more.
    Proceed,
    /// Let the client go on, and tell the person this.
    Warn(Error),
    /// Let the client go on, and call [`follow`] from a process that can outlive it.
    Follow,
    /// Nothing says which event it was. A delegation's hook command blocks on this, if policy would.
    Fail(Error),
    /// Stop the delegation, for this reason.
    Block(Error),
}

/// Handles one event from a client's hook, within a deadline. Work that overruns it is still
/// running when this returns, and is safe to kill.
pub fn handle(folder: &Path, client: Client, event: &str) -> Answer {
    let event = match HookEvent::parse(client, event) {
        Ok(Some(event)) => event,
        Ok(None) => return Answer::Proceed,
        Err(why) => {
            return Answer::Fail(unreadable(folder, why).hint("`vault connect` sets the hooks up"));
        }
    };
    let _ = os::touch(&heartbeat(folder, client));
    let folder = folder.to_owned();
    match event.moment {
        Moment::Delegation => delegation(folder, event),
        Moment::SessionStart => {
            within(DEADLINE, move || session_start(&folder)).unwrap_or_else(Answer::Warn)
        }
        Moment::Stop | Moment::SessionEnd => {
            let deadline = if event.moment == Moment::Stop { DEADLINE } else { LAST_DEADLINE };
            match within(deadline, move || tree::stopped(&folder, event)) {
                Ok(true) => Answer::Proceed,
                Ok(false) => Answer::Follow,
                Err(error) if error.message == OVERDUE => Answer::Follow,
                Err(error) => Answer::Warn(error),
            }
        }
    }
}

/// Notes a gap for an event that cannot be read, since it may have been a delegation.
pub fn unreadable(folder: &Path, why: impl Display) -> Error {
    gaps::note(folder, None, Verdict::Failed);
    Error::failed(why)
}

/// Records what a stopped agent's logs gain in the next seconds: they lag the hooks.
pub fn follow(folder: &Path, client: Client, event: &str) -> Result<()> {
    HookEvent::parse(client, event)
        .map_err(Error::failed)?
        .map_or(Ok(()), |event| tree::follow(folder, event))
}

/// When a client's hook last ran.
pub fn last_fired(folder: &Path, client: Client) -> Option<Time> {
    os::modified(&heartbeat(folder, client))
}

fn delegation(folder: PathBuf, event: HookEvent) -> Answer {
    // The worker says what policy wants as soon as it knows, since it may then fail or hang.
    let (task, on_failure) = (Some(event.task.id), Arc::new(Mutex::new(Response::Block)));
    let (own_folder, own_choice) = (folder.clone(), Arc::clone(&on_failure));
    let error = match within(DEADLINE, move || record(&own_folder, event, &own_choice)) {
        Ok(answer) => {
            // The answer stands, however this goes: earlier gaps can wait for the next chance.
            if gaps::count(&folder) > 0 {
                let _ = within(GAPS_DEADLINE, move || gaps::flush(&Vault::open(&folder)?));
            }
            return answer;
        }
        Err(error) => error,
    };
    if *sync::lock(&on_failure) == Response::Continue {
        gaps::note(&folder, task, Verdict::Failed);
        let error = Error::failed(format!("this delegation goes ahead unrecorded: {error}"));
        return Answer::Warn(error.hint("run `vault status`"));
    }
    gaps::note(&folder, task, Verdict::Denied);
    let error = Error::failed(format!(
        "this delegation was stopped, because it could not be recorded: {error}"
    ));
    Answer::Block(error.hint(
        "tell the user to run `vault status`; do not work round this by delegating some other way",
    ))
}

fn record(folder: &Path, mut event: HookEvent, on_failure: &Mutex<Response>) -> Result<Answer> {
    if let Some(policy) = Vault::spare_policy(folder) {
        *sync::lock(on_failure) = project_of(None, &policy, &event).settings.on_failure;
    }
    let vault = Vault::open(folder)?;
    let charter = vault.charter()?;
    let project = project_of(Some(&vault), &charter.policy()?, &event);
    *sync::lock(on_failure) = project.settings.on_failure;

    let mut texts = event
        .observed
        .tasks
        .values()
        .flat_map(|notes| &notes.messages)
        .filter_map(|(_, _, said)| said.text.as_deref());
    let is_refused =
        project.settings.unreadable == Response::Block && texts.any(is_provider_ciphertext);
    if is_refused {
        // It must not go ahead even if recording the refusal fails.
        *sync::lock(on_failure) = Response::Block;
        event.observed.refuse_announced();
    }
    announce(&vault, &charter, &project, event.task.id, event.observed)?;
    if is_refused {
        let error = Error::refused(
            "this delegation was stopped: the provider encrypted it, and policy allows only delegations that a reviewer could read",
        );
        return Ok(Answer::Block(error.hint("tell the user to run `vault connect codex --readable exec` (or v1), and to start a new session")));
    }
    Ok(Answer::Proceed)
}

/// Fails early and visibly, so that the first sign of trouble is not a blocked delegation.
fn session_start(folder: &Path) -> Result<Answer> {
    let vault = Vault::open(folder)?;
    vault.signed_head(&vault.charter()?)?;
    gaps::flush(&vault)?;
    Ok(Answer::Proceed)
}

const OVERDUE: &str = "the vault did not answer in time";

fn within<T: Send + 'static>(
    deadline: Duration,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(work()).is_ok())?;
    receiver.recv_timeout(deadline).unwrap_or_else(|error| match error {
        mpsc::RecvTimeoutError::Timeout => Err(Error::failed(OVERDUE)),
        mpsc::RecvTimeoutError::Disconnected => Err(Error::failed("recording crashed")),
    })
}

fn heartbeat(folder: &Path, client: Client) -> PathBuf {
    folder.join(format!("last-{client}-hook"))
}
