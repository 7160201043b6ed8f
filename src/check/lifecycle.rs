//! Rules about how a task began and ended.

use std::time::Duration;

use super::Case;
use crate::model::{CheckRule, Finding, Kind, Outcome, Party, Task, Time};

/// A client that is killed logs no end, so after this long a silent task is taken to have stopped.
const SILENCE: Duration = Duration::from_hours(24);

pub(super) fn missing_parent(case: &Case) -> Option<Finding> {
    let parent = case.parent().filter(|parent| parent.placeholder && !case.task.placeholder)?;
    let evidence = format!("the log of its parent, {}, is not in the vault", parent.native_id);
    Some(case.finding(CheckRule::MissingParent, case.task.started, evidence))
}

pub(super) fn no_result(case: &Case, now: Time) -> Option<Finding> {
    let (task, asked) = (&case.task, case.assignments().next_back());
    let since = asked.map(|asked| asked.at).or(task.parent.map(|_| task.started))?;
    // A teammate answers with an ordinary message.
    let mut answers = case.sent().filter(|message| {
        message.kind == Kind::Result
            || !message.refused && message.to == task.parent.map(Party::Task)
    });
    // If its records end before that, their outcome is an earlier turn's.
    if task.ended < since || answers.any(|answer| answer.at >= since) {
        return None;
    }
    let end = match task.outcome {
        Outcome::Failed => "failed",
        Outcome::Interrupted => "was interrupted",
        // The answer would be in a log that was not seen, or its source records no messages.
        _ if task.placeholder || asked.is_none() => return None,
        Outcome::Completed => "ended its turn",
        _ if has_stopped(task, now) && case.parent().is_some_and(has_ended) => {
            "has been silent for over a day"
        }
        _ => return None,
    };
    let evidence = format!("it {end}, with no result for the work given at {}", since.brief());
    Some(Finding {
        message: asked.map(|asked| asked.id),
        ..case.finding(CheckRule::NoResult, task.ended, evidence)
    })
}

pub(super) fn has_stopped(task: &Task, now: Time) -> bool {
    has_ended(task) || task.ended.plus(SILENCE) < now
}

fn has_ended(task: &Task) -> bool {
    matches!(task.outcome, Outcome::Completed | Outcome::Failed | Outcome::Interrupted)
}
