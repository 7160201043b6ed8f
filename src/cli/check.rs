//! `vault check`

use super::context::Context;
use super::output::{clip, counted};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::Check;

pub(super) fn run(context: &Context, check: &Check) -> Result<()> {
    let header = ["TASK", "TIME (UTC)", "PROJECT", "RULE", "EVIDENCE"];
    let printed = context.counted_table(check, &header, "No findings.", |out, finding| {
        let (task, project) = (finding.task.short(), clip(finding.project.as_str(), 20));
        out.row(&[&task, &finding.at.brief(), &project, &finding.rule, &finding.evidence])
    });
    let found = match printed {
        Ok(0) => return Ok(()),
        Ok(count) => counted(count, "finding"),
        // Only a finding is ever written, and `| head` must not turn one into a pass.
        Err(error) if error.kind == ErrorKind::Closed => "there are findings".into(),
        Err(error) => return Err(error),
    };
    Err(Error::new(ErrorKind::Findings, found).hint("`vault show TASK` has a task's records"))
}
