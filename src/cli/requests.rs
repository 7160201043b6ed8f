//! `vault requests`, `vault approve` and `vault deny`

use super::context::Context;
use super::output::{counted, or_dash};
use crate::error::Result;
use crate::ops::{Answer, OpenRequest, RequestStatus, Requests};

pub(super) fn list(context: &Context) -> Result<()> {
    let header = ["ID", "STATUS", "FROM", "TASK", "WANTS", "PROJECTS", "EXPIRES (UTC)", "REASON"];
    context.table(&Requests {}, &header, "No requests are open.", |out, request| {
        let projects: Vec<_> = request.projects.iter().map(ToString::to_string).collect();
        let what = match request.extent.resealed_to {
            Some(key) => format!("export to key {key} ({})", request.period),
            None => if request.extent.transcript { "transcript" } else { "messages" }.to_owned(),
        };
        let wants = format!(
            "{what}{}, reaching {}",
            if request.extent.tree { " of tree" } else { "" },
            counted(request.tasks.len() as u64, "task")
        );
        let (expires, reason) =
            (or_dash(request.expires.map(|time| time.brief())), or_dash(request.reason.as_ref()));
        out.row(&[
            &request.id,
            &status(&request),
            &request.actor,
            &or_dash(request.task.map(|task| task.short())),
            &wants,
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

fn status(request: &OpenRequest) -> String {
    match (request.status, &request.denied_by) {
        (RequestStatus::BreakGlass, Some(objector)) => format!("BREAK-GLASS, {objector} objects"),
        (RequestStatus::BreakGlass, None) => "BREAK-GLASS, not signed off".to_owned(),
        (_, Some(denier)) => format!("denied by {denier}"),
        (status, None) => format!("{status} ({} of {})", request.approved_by.len(), request.needed),
    }
}
