//! `vault show`

use indicatif::{HumanBytes, HumanCount};

use super::context::Context;
use super::output::{Output, counted, or_dash};
use crate::error::Result;
use crate::model::{Handoff, Message, Party, Setting, Source, Task, Tokens};
use crate::ops::{Show, TaskDetail};
use crate::wording::{gist, joined, over_time, terms};

pub(super) fn run(context: &Context, show: &Show) -> Result<()> {
    context.print(show, |out, detail| print(out, &detail)).map(drop)
}

fn print(out: &mut Output, detail: &TaskDetail) -> Result<()> {
    print_task(out, detail)?;
    section(out, detail.messages.len(), "message")?;
    for message in &detail.messages {
        let text = marks(message.remarks()) + gist(message.summary.as_ref(), message.state);
        out.row(&[&message.at.brief(), &message.kind, &ends(message), &text])?;
    }
    detail.messages.iter().try_for_each(|message| print_handoff(out, message))?;
    section(out, detail.actions.len(), "action")?;
    for action in &detail.actions {
        out.row(&[&action.at.brief(), &action.tool, &action.outcome, &action.by])?;
    }
    section(out, detail.files.len(), "file")?;
    for file in &detail.files {
        let kept = match (file.exact, detail.task.source) {
            _ if file.erased => "erased, but for any later turns",
            (false, _) => "masked or withheld by policy",
            (true, Source::Otel) => "sealed as OTLP/JSON",
            (true, _) => "sealed byte for byte",
        };
        let unparsed = counted(file.unparsed, "unparsed line");
        out.row(&[
            &file.role,
            &format_args!("version {}", file.version),
            &HumanBytes(file.bytes),
            &kept,
            &unparsed,
        ])?;
    }
    Ok(())
}

fn print_task(
    out: &mut Output,
    TaskDetail { task, children, history, .. }: &TaskDetail,
) -> Result<()> {
    let Task { profile, tokens: Tokens { input, cached, output }, .. } = task;
    let over_time = |setting| over_time(history, setting);
    let [input, cached, output] = [input, cached, output].map(|count| HumanCount(*count));
    out.heading(format_args!("{} {}", task.id, task.name()))?;
    out.field("Source id", Some(format_args!("{} ({})", task.native_id, task.source)))?;
    out.field("Also known as", joined(&task.aliases, ", "))?;
    out.field("Project", Some(&task.project))?;
    out.field("Sent by host", task.host.as_ref())?;
    out.field("Parent", task.parent)?;
    out.field("Children", joined(children.iter().map(|child| child.short()), ", "))?;
    out.field("Forked from", joined(&task.forked_from, ", "))?;
    out.field("Role", profile.role.as_ref())?;
    out.field("Client", joined(profile.client.iter().chain(&profile.client_version), " "))?;
    out.field("Model", over_time(Setting::Model))?;
    out.field("Provider", profile.provider.as_ref())?;
    out.field("Sandbox", Some(over_time(Setting::Sandbox).as_deref().unwrap_or("not in the log")))?;
    out.field(
        "Approval",
        Some(over_time(Setting::Approval).as_deref().unwrap_or("not in the log")),
    )?;
    out.field("Requested", profile.requested.as_ref())?;
    out.field("Tools", joined(&profile.tools, ", "))?;
    out.field("Barred tools", joined(&profile.barred_tools, ", "))?;
    out.field("Folder", profile.folder.as_ref())?;
    out.field("Git", joined(profile.branch.iter().chain(&profile.commit), " at "))?;
    out.field(
        "Time (UTC)",
        Some(format_args!("{} to {}", task.started.brief(), task.ended.brief())),
    )?;
    out.field("Tokens", Some(format_args!("{input} in ({cached} cached), {output} out")))?;
    out.field("States", over_time(Setting::State))?;
    out.field("Outcome", Some(task.outcome))?;
    out.field("Last error", profile.error.as_ref())?;
    out.field("Gaps", joined(task.gaps(), ", "))?;
    out.field("Policy", Some(format_args!("version {}", task.policy_version)))
}

fn print_handoff(out: &mut Output, message: &Message) -> Result<()> {
    let Some(handoff) = &message.handoff else { return Ok(()) };
    out.line("")?;
    out.heading(format_args!("Handoff in the {} of {}", message.kind, message.at.brief()))?;
    print_terms(out, "", handoff)
}

/// Prints what a contract says, and what it leaves out.
pub(super) fn print_terms(out: &mut Output, indent: &str, handoff: &Handoff) -> Result<()> {
    let mut terms = terms(handoff).into_iter();
    terms.try_for_each(|(heading, text)| out.field(&format!("{indent}{heading}"), Some(text)))
}

fn section(out: &mut Output, count: usize, noun: &str) -> Result<()> {
    out.line("")?;
    out.heading(counted(count as u64, noun))
}

/// Who sent a message to whom.
pub(super) fn ends(message: &Message) -> String {
    let [from, to] = [message.from, message.to].map(|end| {
        or_dash(end.map(|end| end.task().map_or(Party::User.to_string(), |id| id.short())))
    });
    format!("{from} → {to}")
}

/// Each remark in brackets.
pub(super) fn marks(remarks: impl IntoIterator<Item = &'static str>) -> String {
    remarks.into_iter().map(|remark| format!("[{remark}] ")).collect()
}
