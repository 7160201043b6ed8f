//! Reading the trail.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Page, Session, check_period};
use crate::error::Result;
use crate::gate::Intent;
use crate::ledger::{Entry, EntryKind, TrailEntry};
use crate::model::{Act, Event, Id, Period, Verdict};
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
        let sieve = Sieve::new(self, session)?;
        let from = self.after.map_or(0, |index| index.min(u64::MAX >> 2) + 1);
        session.vault.store().each_entry(EntryKind::Event, from, |entry| {
            sieve.pass(entry)?.map_or(Ok(()), &mut *emit).map(|()| true)
        })
    }
}

impl Trail {
    /// Fills a page from before an index backwards. Its effort is in entries.
    pub(crate) fn fill(
        &self,
        session: &Session<'_>,
        before: Option<u64>,
        page: &mut Page<TrailEntry, u64>,
    ) -> Result<()> {
        let sieve = Sieve::new(self, session)?;
        session.vault.store().each_event_before(before.unwrap_or(u64::MAX), sieve.task, |entry| {
            Ok(page.offer(entry.index, 1, sieve.pass(entry)?))
        })
    }
}

/// Lets through the entries that were asked for, and that the caller may see.
struct Sieve<'a> {
    asked: &'a Trail,
    session: &'a Session<'a>,
    task: Option<Id>,
    flagged: BTreeSet<u64>,
}

impl<'a> Sieve<'a> {
    fn new(asked: &'a Trail, session: &'a Session<'a>) -> Result<Self> {
        check_period(asked.period)?;
        session.require_somewhere(Ability::Trail, Intent::to(Act::Read))?;
        let task = asked.task.as_deref().map(|id| session.find(id, Ability::Trail)).transpose()?;
        // The trail must stay readable when the charter is not.
        let flagged =
            session.authority().map(|authority| authority.charter.flagged()).unwrap_or_default();
        Ok(Self { asked, session, task: task.map(|task| task.id), flagged })
    }

    fn pass(&self, entry: Entry) -> Result<Option<TrailEntry>> {
        let Some(mut entry) = TrailEntry::new(entry).filter(|entry| self.admits(entry)) else {
            return Ok(None);
        };
        entry.flagged = self.flagged.contains(&entry.index);
        Ok(narrow(self.session, &mut entry.event)?.then_some(entry))
    }

    fn admits(&self, TrailEntry { at, event, .. }: &TrailEntry) -> bool {
        let Trail { actor, action, outcome, period, .. } = self.asked;
        actor.as_ref().is_none_or(|name| name.trim().eq_ignore_ascii_case(event.actor.as_str()))
            && self.task.is_none_or(|task| event.task == Some(task) || event.tasks.contains(&task))
            && action.is_none_or(|action| action == event.action)
            && outcome.is_none_or(|outcome| outcome == event.outcome)
            && period.contains(*at)
    }
}

/// Leaves an entry only the tasks whose trail the caller may read, and says whether there are any.
/// One that names none is about the whole vault, and would also show which ids do not exist.
fn narrow(session: &Session<'_>, event: &mut Event) -> Result<bool> {
    if session.may_everywhere(Ability::Trail) {
        return Ok(true);
    }
    let mut granted = BTreeSet::new();
    for &id in event.task.iter().chain(&event.tasks) {
        let task = session.vault.store().task(id)?;
        granted.extend(task.filter(|task| session.may(Ability::Trail, &task.project)).map(|_| id));
    }
    event.task.take_if(|task| !granted.contains(task));
    event.tasks.retain(|task| granted.contains(task));
    event.export.take_if(|export| export.tree.is_some_and(|root| !granted.contains(&root)));
    Ok(event.task.is_some() || event.outcome == Verdict::Allowed && !event.tasks.is_empty())
}
