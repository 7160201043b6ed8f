//! Ingesting the tree of an agent that has stopped.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::ingest::{self, Request, announce, project_of};
use crate::lookup;
use crate::model::{Outcome, Source, Task};
use crate::source::{self, HookEvent, Moment};
use crate::vault::Vault;

/// How long a log is given to catch up with its hook.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(200);

/// Ingests the tree, and returns whether the log already shows the stop. If it does not, the reply
/// is sealed from the event, since the log may never come.
pub(super) fn stopped(folder: &Path, event: HookEvent) -> Result<bool> {
    let vault = Vault::open(folder)?;
    let is_logged = ingest_tree(&vault, &event);
    if !matches!(is_logged, Ok(true))
        && event.observed.tasks.values().any(|notes| !notes.messages.is_empty())
    {
        let charter = vault.charter()?;
        announce(
            &vault,
            &charter,
            &project_of(Some(&vault), &charter.policy()?, &event),
            event.task.id,
            event.observed,
        )?;
    }
    // With no log named there is none to wait for.
    Ok(is_logged? || event.logs.is_empty())
}

pub(super) fn follow(folder: &Path, event: HookEvent) -> Result<()> {
    let sizes = || {
        event.logs.iter().map(|log| log.metadata().ok().map(|file| file.len())).collect::<Vec<_>>()
    };
    let (started, mut seen) = (Instant::now(), Vec::new());
    while started.elapsed() < PATIENCE {
        let now = sizes();
        if now != seen && ingest_tree(&Vault::open(folder)?, &event)? {
            return Ok(());
        }
        seen = now;
        thread::sleep(PAUSE);
    }
    // The hook may have run out of time before it could seal the reply.
    stopped(folder, event).map(drop)
}

/// Returns whether the event's task has ended, as far as its log shows.
fn ingest_tree(vault: &Vault, event: &HookEvent) -> Result<bool> {
    let mut paths: Vec<_> = event.logs.iter().filter(|path| path.exists()).cloned().collect();
    let mut sought = BTreeSet::new();
    // Codex keeps no tree's files together, and fires no hook for an agent that was cut off. So
    // look for the logs of those that the vault knows of and has not seen the end of.
    while !paths.is_empty() {
        ingest::ingest(vault, &Request { paths, project: None }, &())?;
        let top = vault.store().task(event.task.id)?;
        let mut open =
            top.map(|top| lookup::reach(vault.store(), top, true)).transpose()?.unwrap_or_default();
        open.retain(|task| {
            task.id != event.task.id
                && task.source == Source::Codex
                && !has_ended(task)
                && sought.insert(task.id)
        });
        let near: Vec<PathBuf> = if event.task.source == Source::Codex {
            event.logs.clone()
        } else {
            source::default_folders()
        };
        paths = ingest::logs_of(&open, &near)?;
    }
    let task = vault.store().task(event.task.id)?;
    Ok(task.map_or(event.moment == Moment::SessionEnd, |task| has_ended(&task)))
}

fn has_ended(task: &Task) -> bool {
    !task.placeholder && task.outcome != Outcome::Unfinished
}
