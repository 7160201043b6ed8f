//! Tokens and time, for a task and for all below it.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::lookup;
use crate::model::{Id, Outcome, Task, Time, Tokens};
use crate::ops::Session;

/// What a task and its descendants used.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    /// The task and then its descendants, each before its children and in order of starting.
    pub tasks: Vec<Share>,
    /// The sum of those whose tokens are known.
    pub tokens: Option<Tokens>,
    /// From the first of their records to the last.
    pub span: Option<(Time, Time)>,
    /// Descendants that the caller may not list are left out.
    pub cut: bool,
}

/// What one task used itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Share {
    /// The task.
    pub id: Id,
    /// What to call it.
    pub name: String,
    /// How far below the explained task it is.
    pub depth: usize,
    /// The link to its parent is a guess.
    pub inferred: bool,
    /// Its own log was not seen.
    pub placeholder: bool,
    /// How its latest turn went.
    pub outcome: Outcome,
    /// Its tokens, if its log counts them.
    pub tokens: Option<Tokens>,
    /// The times of its first and last records, if its log was seen and has times.
    pub span: Option<(Time, Time)>,
}

pub(super) fn add_up(session: &Session<'_>, top: Id) -> Result<Cost> {
    let (mut cost, cut) = (Cost::default(), Cell::new(false));
    let visible = |task: &Task| {
        let granted = session.lists(task);
        cut.set(cut.get() || !granted);
        granted
    };
    lookup::descend(session.vault.store(), top, visible, |task, depth, _| {
        let is_timed = !task.placeholder && task.started != Time::default();
        let share = Share {
            id: task.id,
            name: task.name().to_owned(),
            depth,
            inferred: task.parent_inferred,
            placeholder: task.placeholder,
            outcome: task.outcome,
            tokens: Some(task.tokens).filter(|tokens| tokens.total() > 0),
            span: is_timed.then_some((task.started, task.ended)),
        };
        if let Some(tokens) = share.tokens {
            *cost.tokens.get_or_insert_default() += tokens;
        }
        let spans = cost.span.into_iter().chain(share.span);
        cost.span = spans.reduce(|all, span| (all.0.min(span.0), all.1.max(span.1)));
        cost.tasks.push(share);
        Ok(())
    })?;
    Ok(Cost { cut: cut.get(), ..cost })
}
