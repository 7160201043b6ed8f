//! `vault list`

use super::context::Context;
use super::output::{clip, columns_after};
use crate::error::Result;
use crate::model::{State, Task};
use crate::ops::List;
use crate::redact::Clear;

pub(super) fn run(context: &Context, list: &List) -> Result<()> {
    let (header, room) = (
        ["ID", "STARTED (UTC)", "PROJECT", "SOURCE", "AGENT", "OUTCOME", "ASKED"],
        columns_after(96),
    );
    context.table(list, &header, "No tasks match.", |out, task| {
        let (project, name) = (clip(task.project.as_str(), 20), clip(task.name(), 24));
        out.row(&[
            &task.id.short(),
            &task.started.brief(),
            &project,
            &task.source,
            &name,
            &task.outcome,
            &clip(asked(&task), room),
        ])
    })
}

/// What a task was first told, or why that cannot be shown.
pub(super) fn asked(task: &Task) -> &str {
    task.state.map_or("", |state| gist(task.summary.as_ref(), state))
}

/// A message's summary, or why it has none.
pub(super) fn gist(summary: Option<&Clear>, state: State) -> &str {
    match (summary, state) {
        (Some(summary), _) => summary.as_str(),
        (None, State::Readable) => "(no summary, by policy)",
        (None, State::ProviderEncrypted) => "(provider-encrypted)",
        (None, State::Erased) => "(erased)",
        (None, State::Withheld) => "(withheld)",
        (None, State::Absent) => "(the log has no text)",
    }
}
