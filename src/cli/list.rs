//! `vault list`

use super::context::Context;
use super::output::{clip, columns_after};
use crate::error::Result;
use crate::ops::List;
use crate::wording::asked;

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
