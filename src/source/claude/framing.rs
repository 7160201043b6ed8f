//! Takes off the wrappers in which Claude Code hands one agent's words to another.

use crate::source::between;

/// A background task's report.
pub(super) struct Notification<'a> {
    pub agent: &'a str,
    pub status: &'a str,
    pub result: Option<String>,
}

/// The reports in a text that are from agents; shell commands and workflows report the same way.
pub(super) fn notifications(text: &str) -> impl Iterator<Item = Notification<'_>> {
    text.split("</task-notification>").filter_map(|report| {
        let head = report.split("<result>").next()?;
        between(head, "<summary>", "</summary>").filter(|summary| summary.starts_with("Agent "))?;
        Some(Notification {
            agent: between(head, "<task-id>", "</task-id>")?,
            status: between(head, "<status>", "</status>")?,
            result: between(report, "<result>", "</result>").map(unescape),
        })
    })
}

/// The sender and text of each teammate's message in a text.
pub(super) fn teammate_messages(text: &str) -> Vec<(&str, &str)> {
    const OPEN: &str = "<teammate-message teammate_id=\"";

    let text = text.strip_prefix("Another Claude session sent a message:\n").unwrap_or(text);
    if !text.starts_with(OPEN) {
        return Vec::new();
    }
    let messages = text.split_inclusive("\n</teammate-message>").filter_map(|message| {
        let (sender, rest) = message.split_once(OPEN)?.1.split_once('"')?;
        Some((sender, between(rest, ">\n", "\n</teammate-message>")?))
    });
    messages.collect()
}

/// A message from the agent in charge.
pub(super) fn coordinator_message(text: &str) -> &str {
    between(text, " while you were working:\n", "\n\nAddress this before").unwrap_or(text)
}

/// The brief that a workflow's script computed.
pub(super) fn workflow_brief(text: &str) -> Option<String> {
    Some(outdent(text.strip_prefix("[Workflow harness")?.split_once(" follows:\n")?.1))
}

/// The brief of an agent that inherits its parent's history.
pub(super) fn fork_directive(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("<fork-boilerplate>")?.split_once("</fork-boilerplate>")?.1;
    rest.trim_start().strip_prefix("Your directive: ")
}

/// The report in a foreground agent's tool result.
pub(super) fn handed_back(text: &str) -> Option<String> {
    Some(outdent(text.split_once("[Subagent hand-back]")?.1.split_once(" follows:\n")?.1))
}

/// The agent that a tool result names. The report's own lines are indented, and cannot match.
pub(super) fn agent_id(text: &str) -> Option<&str> {
    text.lines().rev().find_map(|line| line.strip_prefix("agentId: ")?.split_whitespace().next())
}

/// What a person typed, or `None` if the client wrote this line itself.
pub(super) fn typed(text: String) -> Option<String> {
    let text = match without_additions(&text) {
        "" if !text.is_empty() => return None,
        rest if rest.len() == text.len() => text,
        rest => rest.to_owned(),
    };
    if text.starts_with("<command-")
        && let Some(name) = between(&text, "<command-name>", "</command-name>")
    {
        let arguments = between(&text, "<command-args>", "</command-args>").unwrap_or_default();
        return Some(format!("{name} {arguments}").trim_end().to_owned());
    }
    let command =
        text.strip_prefix("<bash-input>").and_then(|rest| rest.strip_suffix("</bash-input>"));
    Some(command.map(|command| format!("!{command}")).unwrap_or(text))
}

/// What follows the whole elements that the client puts ahead of a person's words.
pub(super) fn without_additions(mut text: &str) -> &str {
    const TAGS: [&str; 5] =
        ["local-command-", "bash-stdout", "bash-stderr", "system-reminder", "ide_"];

    while let Some((tag, rest)) = text.strip_prefix('<').and_then(|rest| rest.split_once('>'))
        && TAGS.iter().any(|known| tag.starts_with(known))
        && let Some((_, rest)) = rest.split_once(&format!("</{tag}>"))
    {
        text = rest.trim_start();
    }
    text
}

/// Whether a text is the client's note that a person stopped the turn.
pub(super) fn is_interruption(text: &str) -> bool {
    matches!(text, "[Request interrupted by user]" | "[Request interrupted by user for tool use]")
}

fn outdent(text: &str) -> String {
    let lines = text
        .split('\n')
        .map_while(|line| if line.is_empty() { Some(line) } else { line.strip_prefix("  ") });
    lines.collect::<Vec<_>>().join("\n")
}

fn unescape(text: &str) -> String {
    // Versions that do not escape give themselves away by a bare bracket.
    if text.contains(['<', '>']) {
        return text.to_owned();
    }
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
