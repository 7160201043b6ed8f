//! `vault trail`

use super::context::Context;
use super::output::or_dash;
use crate::error::Result;
use crate::model::Rule;
use crate::ops::{Trail, TrailEntry};

pub(super) fn run(context: &Context, trail: &Trail) -> Result<()> {
    let header = ["INDEX", "TIME (UTC)", "ACTOR", "ACTION", "TASK", "OUTCOME", "REASON"];
    context.table(trail, &header, "No entries match.", |out, entry| {
        let TrailEntry { index, at, event, .. } = &entry;
        let task = or_dash(event.task.map(|task| task.short()));
        out.row(&[
            index,
            &at.brief(),
            &event.actor,
            &event.action,
            &task,
            &event.outcome,
            &account(&entry),
        ])
    })
}

/// The actor's words in quotes, then the vault's.
fn account(TrailEntry { event, reason, cause, flagged, .. }: &TrailEntry) -> String {
    let glass = if *flagged { "BREAK-GLASS, not signed off" } else { "break-glass" };
    let remarks = [
        event.break_glass.then(|| glass.to_owned()),
        event.subject.as_ref().map(ToString::to_string),
        event.count.map(|count| count.to_string()),
        cause.as_ref().map(ToString::to_string),
        event.extent.transcript.then(|| "transcript".to_owned()),
        event.extent.tree.then(|| "tree".to_owned()),
        event.follows.map(|index| format!("see {index}")),
        event
            .rule
            .filter(|rule| *rule != Rule::Operator)
            .map(|rule| format!("policy {}: {rule}", event.policy_version)),
        event.origin.as_ref().map(|origin| format!("from {origin}")),
    ];
    let remarks: Vec<_> = remarks.into_iter().flatten().collect();
    let parts = [
        reason.as_ref().map(|reason| format!("\"{reason}\"")),
        (!remarks.is_empty()).then(|| format!("({})", remarks.join("; "))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
