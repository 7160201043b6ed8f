//! Reading the trail.

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::Result;
use crate::gate::Intent;
use crate::ledger::{EntryKind, TrailEntry};
use crate::model::{Act, Event, Period, Verdict};
use crate::policy::Ability;

/// Security entries, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Trail {
    /// Only this person, or operator, recorder or anonymous
    #[arg(long, value_name = "NAME")]
    pub actor: Option<String>,
    /// Only requests that named or reached this task
    #[arg(long, value_name = "ID")]
    pub task: Option<String>,
    /// Only this kind of request
    #[arg(long, ignore_case = true, hide_possible_values = true)]
    pub action: Option<Act>,
    /// Only requests that ended so
    #[arg(long, ignore_case = true)]
    pub outcome: Option<Verdict>,
    /// Only entries written in this period.
    #[command(flatten)]
    #[serde(flatten)]
    pub period: Period,
    /// Only entries after this index
    #[arg(long, value_name = "INDEX")]
    pub after: Option<u64>,
}

impl Operation for Trail {
    const NAME: &'static str = "trail";
    type Item = TrailEntry;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, TrailEntry>) -> Result<()> {
        session.require_somewhere(Ability::Trail, Intent::to(Act::Read))?;
        let task = self
            .task
            .as_deref()
            .map(|id| session.find(id, Ability::Trail))
            .transpose()?
            .map(|task| task.id);
        // The trail must stay readable when the charter is not.
        let flagged =
            session.authority().map(|authority| authority.charter.flagged()).unwrap_or_default();
        let admits = |TrailEntry { at, event, .. }: &TrailEntry| {
            self.actor
                .as_ref()
                .is_none_or(|name| name.trim().eq_ignore_ascii_case(event.actor.as_str()))
                && task.is_none_or(|task| event.task == Some(task) || event.tasks.contains(&task))
                && self.action.is_none_or(|action| action == event.action)
                && self.outcome.is_none_or(|outcome| outcome == event.outcome)
                && self.period.contains(*at)
        };
        let from = self.after.map_or(0, |index| index.min(u64::MAX >> 2) + 1);
        session.vault.store().each_entry(EntryKind::Event, from, |entry| {
            if let Some(entry) = TrailEntry::new(entry).filter(admits)
                && may_see(session, &entry.event)?
            {
                emit(TrailEntry { flagged: flagged.contains(&entry.index), ..entry })?;
            }
            Ok(true)
        })
    }
}

/// An entry goes with the project of the task that it names. One that names none is about the whole
/// vault, and would also show which ids do not exist.
fn may_see(session: &Session<'_>, event: &Event) -> Result<bool> {
    if session.may_everywhere(Ability::Trail) {
        return Ok(true);
    }
    for task in
        event.task.iter().chain(event.tasks.iter().filter(|_| event.outcome == Verdict::Allowed))
    {
        if session
            .vault
            .store()
            .task(*task)?
            .is_some_and(|task| session.may(Ability::Trail, &task.project))
        {
            return Ok(true);
        }
    }
    Ok(false)
}
