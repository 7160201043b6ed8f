//! Tool calls: the model's own items, and the events that show what its scripts really ran.

use super::record::Payload;
use super::rollout::{Class, Rollout};
use crate::model::{ActionOutcome, Executor, Setting};
use crate::source::Observations;
use crate::source::json::Json;

impl Rollout {
    pub fn offer(&self, tools: Json<'_>, out: &mut Observations) {
        for tool in tools.items() {
            let [name, members] = tool.fields(["name", "tools"]);
            let names = members.items().into_iter().map(|member| member.get("name"));
            for name in names.chain((!members.exists()).then_some(name)) {
                out.own(&self.thread.task).set(Setting::Tool, name.text());
            }
        }
    }

    pub fn tool_call(&mut self, item: &Payload<'_>, out: &mut Observations) {
        let kind = item.kind.word().trim_end_matches("_call");
        let name = item.name.text().unwrap_or(kind.into());
        let tool = match item.namespace.word().trim_end_matches('_') {
            server if server.starts_with("mcp__") => format!("{server}__{name}").into(),
            _ => name,
        };
        let by = match &*tool {
            "web_search" | "image_generation" => Executor::Provider,
            mcp if mcp.starts_with("mcp__") => Executor::Mcp,
            _ if item.arguments.raw().contains("require_escalated") => Executor::Host,
            "exec" | "exec_command" | "write_stdin" | "shell" | "shell_command" | "local_shell"
            | "apply_patch" => self.shell(),
            _ => Executor::Host,
        };
        let call = match item.call() {
            "" => self.next(Class::Unnamed),
            id => self.call(id),
        };
        let outcome =
            if by == Executor::Provider { event_outcome(item) } else { ActionOutcome::Unknown };
        out.own(&self.thread.task).action(call, Some(&tool), outcome, Some(by));
    }

    pub fn tool_output(&self, item: &Payload<'_>, out: &mut Observations) {
        let outcome = output_outcome(item.output.raw());
        out.own(&self.thread.task).action(self.call(item.call()), None, outcome, None);
    }

    /// An event about a direct call has that call's id, so the two become one action.
    pub fn tool_event(&self, event: &Payload<'_>, out: &mut Observations) {
        let scripted = event.call().starts_with("exec-");
        let (tool, by) = match event.kind.word() {
            "exec_command_end" | "CommandExecution" => ("exec_command".to_owned(), self.shell()),
            "patch_apply_end" | "FileChange" => ("apply_patch".to_owned(), self.shell()),
            "mcp_tool_call_end" | "McpToolCall" => {
                let [server, tool] = event.invocation.fields(["server", "tool"]);
                let [server, tool] = [server.or(event.server), tool.or(event.tool)].map(Json::word);
                (format!("mcp__{server}__{tool}"), Executor::Mcp)
            }
            _ => return,
        };
        // Only the direct call shows whether it was let out of the sandbox.
        let by = (scripted || by == Executor::Mcp).then_some(by);
        out.own(&self.thread.task).action(
            self.call(event.call()),
            Some(&tool),
            event_outcome(event),
            by,
        );
    }

    fn shell(&self) -> Executor {
        if self.state.sandboxed { Executor::Sandbox } else { Executor::Host }
    }
}

fn event_outcome(event: &Payload<'_>) -> ActionOutcome {
    let failed = event.success.raw() == "false"
        || !matches!(event.exit_code.raw(), "" | "0")
        || event.result.raw().starts_with(r#"{"Err""#);
    match event.status.word() {
        "declined" => ActionOutcome::Denied,
        "failed" => ActionOutcome::Failed,
        _ if failed => ActionOutcome::Failed,
        _ => ActionOutcome::Ok,
    }
}

/// Judges an output, still as JSON, by the client's own words around the tool's.
fn output_outcome(raw: &str) -> ActionOutcome {
    const EXIT_CODES: [&str; 3] = ["Process exited with code ", "Exit code: ", r#"\"exit_code\":"#];
    const DENIALS: [&str; 4] =
        ["rejected", "blocked by", "approval request failed", "aborted by user"];
    const FAILURES: [&str; 2] = ["failed", "error"];

    let mut own = &raw[..raw.floor_char_boundary(256)];
    if own.starts_with(r#""{\"output\""#) {
        own = &raw[raw.ceil_char_boundary(raw.len().saturating_sub(80))..];
    } else if !own.contains("Script failed") {
        own = own.split("Output:").next().unwrap_or(own);
    }
    if let Some((_, code)) = EXIT_CODES.iter().find_map(|marker| own.split_once(marker)) {
        return if code.starts_with('0') { ActionOutcome::Ok } else { ActionOutcome::Failed };
    }
    let own = &own[..own.floor_char_boundary(200)];
    let prose = own.contains("Script failed")
        || !own.starts_with(['[', '{']) && !own.starts_with("\"{") && !own.starts_with("\"[");
    match own {
        _ if prose && DENIALS.iter().any(|words| own.contains(words)) => ActionOutcome::Denied,
        _ if prose && FAILURES.iter().any(|words| own.contains(words)) => ActionOutcome::Failed,
        _ => ActionOutcome::Ok,
    }
}
