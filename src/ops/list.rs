//! Finding tasks by what is in the clear.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::Result;
use crate::model::{Message, Outcome, Period, Source, State, Task, serde_as_text};
use crate::policy::Ability;
use crate::store::TaskOrder;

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
        let store = session.vault.store();
        let below = self.after.as_deref().map(|id| session.find(id, Ability::List)).transpose()?;
        let _snapshot = store.snapshot()?;
        let typed = self.project.as_deref().map(str::trim);
        let known = typed.map(|name| store.project(name)).transpose()?.flatten();
        let order = TaskOrder {
            project: known.as_ref().map(|name| name.as_str()).or(typed),
            below: below.map(|task| (task.started, task.id)),
        };
        let words: Vec<_> = self
            .words
            .iter()
            .flat_map(|words| words.split_whitespace())
            .map(str::to_lowercase)
            .collect();
        let mut room = self.limit.unwrap_or(u64::MAX);
        store.each_task(order, |task| {
            if room > 0
                && session.may(Ability::List, &task.project)
                && self.admits(&task)
                && self.admits_messages(session, &task, &words)?
            {
                room -= 1;
                emit(task)?;
            }
            Ok(room > 0)
        })
    }
}

impl List {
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
