//! `vault requests`, `vault approve` and `vault deny`

use super::context::Context;
use super::output::or_dash;
use crate::error::Result;
use crate::ops::{Answer, Requests};

pub(super) fn list(context: &Context) -> Result<()> {
    let header = ["ID", "STATUS", "FROM", "TASK", "WANTS", "PROJECTS", "EXPIRES (UTC)", "REASON"];
    context.table(&Requests {}, &header, "No requests are open.", |out, request| {
        let projects: Vec<_> = request.projects.iter().map(ToString::to_string).collect();
        let (expires, reason) =
            (or_dash(request.expires.map(|time| time.brief())), or_dash(request.reason.as_ref()));
        out.row(&[
            &request.id,
            &request.standing(),
            &request.actor,
            &or_dash(request.task.map(|task| task.short())),
            &request.wants(),
            &projects.join(","),
            &expires,
            &reason,
        ])
    })
}

pub(super) fn answer<const APPROVES: bool>(
    context: &Context,
    answer: &Answer<APPROVES>,
) -> Result<()> {
    let verb = if APPROVES { "Approved" } else { "Denied" };
    context
        .print(answer, |out, answered| out.line(format_args!("{verb} request {}.", answered.id)))
        .map(drop)
}
