//! Finding tasks by what is in the clear.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Page, Session, check_period};
use crate::error::Result;
use crate::model::{Id, Message, Outcome, Period, Source, State, Task, serde_as_text};
use crate::policy::Ability;

/// Tasks, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct List {
    /// Only tasks with a message whose summary has all these words
    #[arg(value_name = "WORD")]
    pub words: Vec<String>,
    /// Only this project
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// Only agents whose path, name or role contains this
    #[arg(long, value_name = "TEXT")]
    pub agent: Option<String>,
    /// Only this kind of log
    #[arg(long, ignore_case = true)]
    pub source: Option<Source>,
    /// Only tasks that were active in this period.
    #[command(flatten)]
    #[serde(flatten)]
    pub period: Period,
    /// Only tasks with a message in this state (readable, provider-encrypted, absent, withheld,
    /// erased) or with this outcome (completed, unfinished, interrupted, failed, unknown)
    #[arg(long)]
    pub state: Option<StateFilter>,
    /// At most this many
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    /// Start after this task, to get the next page
    #[arg(long, value_name = "ID")]
    pub after: Option<String>,
}

/// Either sense in which a task has a state.
#[derive(Clone, Copy, Debug)]
pub enum StateFilter {
    /// That of any of its messages.
    Message(State),
    /// How its latest turn went.
    Outcome(Outcome),
}

impl Operation for List {
    const NAME: &'static str = "list";
    type Item = Task;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Task>) -> Result<()> {
        let mut room = self.limit.unwrap_or(u64::MAX);
        self.scan(session, |task, matches| {
            if room > 0 && matches {
                room -= 1;
                emit(task)?;
            }
            Ok(room > 0)
        })
    }
}

impl List {
    /// Fills a page, whose effort is in tasks and their messages.
    pub(crate) fn fill(&self, session: &Session<'_>, page: &mut Page<Task, Id>) -> Result<()> {
        self.scan(session, |task, matches| {
            // A match costs nothing, so that long sessions still fill a page.
            let cost = if matches { 0 } else { 1 + task.message_count };
            Ok(page.offer(task.id, cost, matches.then_some(task)))
        })
    }

    /// Hands over each task that might match, and whether it does, for as long as `each` asks.
    fn scan(
        &self,
        session: &Session<'_>,
        mut each: impl FnMut(Task, bool) -> Result<bool>,
    ) -> Result<()> {
        check_period(self.period)?;
        let store = session.vault.store();
        let after = self.after.as_deref().map(|id| session.find(id, Ability::List)).transpose()?;
        let _snapshot = store.snapshot()?;
        let typed = self.project.as_deref().map(str::trim);
        let known = typed.map(|name| store.project(name)).transpose()?.flatten();
        let too_late = self.period.until.map(|until| until.plus(Duration::from_millis(1)));
        let below = (after.map(|task| (task.started, task.id)).into_iter())
            .chain(too_late.map(|start| (start, Id::default())));
        let words: Vec<_> = self
            .words
            .iter()
            .flat_map(|words| words.split_whitespace())
            .map(str::to_lowercase)
            .collect();
        let project = known.as_ref().map(|name| name.as_str()).or(typed);
        session.each_listed(project, below.min(), |task| {
            let matches = session.lists(&task)
                && self.admits(&task)
                && self.admits_messages(session, &task, &words)?;
            each(task, matches)
        })
    }

    fn admits(&self, task: &Task) -> bool {
        let names = || [&task.profile.agent, &task.profile.role].into_iter().flatten();
        self.source.is_none_or(|source| source == task.source)
            && self.period.overlaps(task.started, task.ended)
            && !matches!(self.state, Some(StateFilter::Outcome(outcome)) if outcome != task.outcome)
            && self.agent.as_ref().is_none_or(|part| {
                names().any(|name| name.as_str().to_lowercase().contains(&part.to_lowercase()))
            })
    }

    fn admits_messages(
        &self,
        session: &Session<'_>,
        task: &Task,
        words: &[String],
    ) -> Result<bool> {
        let state = match self.state {
            Some(StateFilter::Message(state)) => Some(state),
            _ if words.is_empty() => return Ok(true),
            _ => None,
        };
        let has_words = |message: &Message| {
            let summary = message
                .summary
                .as_ref()
                .map(|summary| summary.as_str().to_lowercase())
                .unwrap_or_default();
            words.iter().all(|word| summary.contains(word))
        };
        let messages = session.messages(task.id)?;
        Ok(messages.iter().any(has_words)
            && state.is_none_or(|state| messages.iter().any(|message| message.state == state)))
    }
}

impl FromStr for StateFilter {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let either = State::from_str(word, true)
            .map(Self::Message)
            .or_else(|_| Outcome::from_str(word, true).map(Self::Outcome));
        either.map_err(|_| {
            let states = State::value_variants().iter().map(|state| state.as_str());
            let known: Vec<_> = states
                .chain(Outcome::value_variants().iter().map(|outcome| outcome.as_str()))
                .collect();
            format!("expected one of {}", known.join(", "))
        })
    }
}

impl fmt::Display for StateFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message(state) => state.fmt(f),
            Self::Outcome(outcome) => outcome.fmt(f),
        }
    }
}

serde_as_text!(StateFilter);
