//! `vault trail`

use super::context::Context;
use super::output::or_dash;
use crate::error::Result;
use crate::ledger::TrailEntry;
use crate::ops::Trail;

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
pub(super) fn account(entry: &TrailEntry) -> String {
    let remarks = Some(entry.remarks())
        .filter(|remarks| !remarks.is_empty())
        .map(|remarks| format!("({remarks})"));
    let parts = entry.reason.iter().map(|reason| format!("\"{reason}\"")).chain(remarks);
    parts.collect::<Vec<_>>().join(" ")
}
