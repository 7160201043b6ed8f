//! The words in which the command line and the console both put things. Laying them out is each
//! front's own job.

mod explanation;
mod fold;
mod rails;
mod request;

use std::fmt::Display;
use std::time::Duration;

use crate::model::{Change, Executor, Handoff, Setting, State, Task, Time};
use crate::redact::Clear;
pub(crate) use explanation::{Contrast, FIGURES, NO_INSTRUCTION, QUESTIONS, ROUND};
pub(crate) use fold::{Fold, fold, tally};
pub(crate) use rails::{Rail, Rails};

/// After this a difference between two texts is still right, but may not be the shortest.
pub(crate) const DIFF_PATIENCE: Duration = Duration::from_secs(1);
const UNKNOWN: &str = "unknown";

/// A heading and what stands beside it.
pub(crate) type Field = (&'static str, String);

/// What a task was first told, or why that cannot be shown.
pub(crate) fn asked(task: &Task) -> &str {
    task.state.map_or("", |state| gist(task.summary.as_ref(), state))
}

/// A message's summary, or why it has none.
pub(crate) fn gist(summary: Option<&Clear>, state: State) -> &str {
    match (summary, state) {
        (Some(summary), _) => summary.as_str(),
        (None, State::Readable) => "(no summary, by policy)",
        (None, State::ProviderEncrypted) => "(provider-encrypted)",
        (None, State::Erased) => "(erased)",
        (None, State::Withheld) => "(withheld)",
        (None, State::Absent) => "(the log has no text)",
    }
}

/// Each value that a setting had, in order.
pub(crate) fn over_time(history: &[Change], setting: Setting) -> Option<String> {
    let changes = history.iter().filter(|change| change.setting == setting);
    joined(changes.map(|change| &change.value), ", then ")
}

/// What a contract says, and what it leaves out.
pub(crate) fn terms(handoff: &Handoff) -> Vec<Field> {
    let shortfall = handoff.shortfall().map(|shortfall| format!("no: it {shortfall}"));
    let complete = ("Complete", shortfall.unwrap_or_else(|| "yes".to_owned()));
    handoff.terms().map(|(heading, text)| (heading, text.to_string())).chain([complete]).collect()
}

/// Where a tool call was carried out.
pub(crate) fn place(by: Executor) -> &'static str {
    match by {
        Executor::Host => "on the host",
        Executor::Sandbox => "in the sandbox",
        Executor::Provider => "at the provider",
        Executor::Mcp => "by an MCP server",
    }
}

pub(crate) fn took((start, end): (Time, Time)) -> String {
    match Duration::from_millis(end.millis().abs_diff(start.millis())) {
        short if short.as_secs() < 60 => format!("{:.1}s", short.as_secs_f64()),
        long => humantime::format_duration(Duration::from_secs(long.as_secs())).to_string(),
    }
}

pub(crate) fn joined(
    items: impl IntoIterator<Item = impl Display>,
    separator: &str,
) -> Option<String> {
    items.into_iter().map(|item| item.to_string()).reduce(|all, item| all + separator + &item)
}

/// The remarks that apply.
fn raised<T, const N: usize>(remarks: [(bool, T); N]) -> Vec<T> {
    remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect()
}

fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), |value| value.to_string())
}
