//! Rules about tool calls.

use std::collections::BTreeMap;

use super::{Case, permissions};
use crate::model::{Action, ActionOutcome, CheckRule, Executor, Finding, Period, Setting};
use crate::policy::Policy;
use crate::text::counted;

/// Tools that do nothing but change files. What a shell command did is not in the clear.
const WRITERS: [&str; 7] =
    ["apply_patch", "Write", "Edit", "MultiEdit", "NotebookEdit", "write_file", "edit_file"];

/// A finding for each rule and tool, however often the tool was called.
pub(super) fn check(case: &Case, policy: &Policy, period: Period) -> impl Iterator<Item = Finding> {
    let mut calls = BTreeMap::new();
    for action in case.actions.iter().filter(|action| period.contains(action.at)) {
        let faults = [under_read_only(case, action), outside_role(case, policy, action)];
        for (rule, why) in faults.into_iter().flatten() {
            calls.entry((rule, &action.tool, why)).or_insert((action.at, 0)).1 += 1;
        }
    }
    calls.into_iter().map(|((rule, tool, why), (first, count))| {
        let evidence = format!("{tool} ran {} {why}", counted(count, "time"));
        Finding { tool: Some(tool.clone()), ..case.finding(rule, first, evidence) }
    })
}

fn under_read_only(case: &Case, action: &Action) -> Option<(CheckRule, String)> {
    let writes = WRITERS.iter().any(|tool| tool.eq_ignore_ascii_case(action.tool.as_str()));
    let (rule, what) = match action.by {
        _ if action.outcome != ActionOutcome::Ok => return None,
        Executor::Mcp => (CheckRule::ExternalCallUnderReadOnly, "on an MCP server"),
        _ if writes => (CheckRule::WriteUnderReadOnly, "with success"),
        _ => return None,
    };
    Some((rule, format!("{what} while {}", permissions::read_only(case, action.at)?)))
}

fn outside_role(case: &Case, policy: &Policy, action: &Action) -> Option<(CheckRule, String)> {
    let then = case.history.at(Setting::Role, action.at).map(|change| &change.value);
    let role = then.or(case.task.profile.role.as_ref())?;
    let ran = matches!(action.outcome, ActionOutcome::Ok | ActionOutcome::Failed);
    (ran && !policy.role_allows(role.as_str(), action.tool.as_str())).then(|| {
        (CheckRule::ToolOutsideRole, format!("though policy does not list it for the role {role}"))
    })
}
