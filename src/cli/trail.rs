//! `vault trail`

use super::context::Context;
use super::output::{note, or_dash};
use crate::error::Result;
use crate::ops::{Trail, TrailEntry};

pub(super) fn run(context: &Context, trail: &Trail) -> Result<()> {
    let mut first = true;
    let count = context.print(trail, |out, entry| {
        if std::mem::take(&mut first) {
            out.row(&[
                &"INDEX",
                &"TIME (UTC)",
                &"ACTOR",
                &"ACTION",
                &"TASK",
                &"OUTCOME",
                &"REASON",
            ])?;
        }
        let TrailEntry { index, at, event, .. } = &entry;
        let task = or_dash(event.task.map(|task| task.short()));
        out.row(&[
            index,
            &at.brief(),
            &event.actor.as_str(),
            &event.action,
            &task,
            &event.outcome,
            &account(&entry),
        ])
    })?;
    if count == 0 && !context.json {
        note("No entries match.");
    }
    Ok(())
}

/// The vault's words, then the actor's in quotes.
fn account(entry: &TrailEntry) -> String {
    let count = entry.event.count.map(|count| count.to_string());
    let reason = entry.reason.as_ref().map(|reason| format!("\"{reason}\""));
    let parts =
        count.into_iter().chain(entry.cause.as_ref().map(ToString::to_string)).chain(reason);
    parts.collect::<Vec<_>>().join(" ")
}
