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
            let names = members.items().map(|member| member.get("name"));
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
    const HEADERS: [&str; 3] = ["Command: ", "Chunk ID: ", "Wall time: "];
    const DENIALS: [&str; 4] = ["rejected", "Rejected", "blocked by", "approval request failed"];
    const FAILURES: [&str; 4] = ["failed", "error", "Error", "aborted"];

    let exit =
        |code: &str| if code.starts_with('0') { ActionOutcome::Ok } else { ActionOutcome::Failed };
    let opening = &raw[..raw.floor_char_boundary(256)];
    let text = raw.strip_prefix('"').unwrap_or_default();
    if HEADERS.iter().any(|header| text.starts_with(header)) {
        // The header repeats the command, which may be long and may hold any words.
        let status = memchr::memmem::find(raw.as_bytes(), br" seconds\n")
            .map(|at| &raw[at + br" seconds\n".len()..]);
        return match status {
            Some(status) if status.starts_with("Process running") => ActionOutcome::Unknown,
            Some(status) if status.starts_with("aborted") => ActionOutcome::Failed,
            _ => status
                .and_then(|status| status.strip_prefix("Process exited with code "))
                .map_or(ActionOutcome::Ok, exit),
        };
    }
    if let Some(code) = text.strip_prefix("Exit code: ") {
        return exit(code);
    }
    if text.starts_with(r#"{\"output\""#) {
        return text
            .rsplit_once(r#"\"exit_code\":"#)
            .map_or(ActionOutcome::Ok, |(_, code)| exit(code));
    }
    // What is left is data, or else the client's own sentence about a call that did not run.
    let is_sentence =
        text.starts_with(char::is_alphabetic) && !text.starts_with("Script completed");
    let failed_script = opening.contains(r#""Script failed"#);
    let sentence =
        if failed_script { opening } else { opening.split(['`', '\\']).next().unwrap_or(opening) };
    match sentence {
        _ if !is_sentence && !failed_script => ActionOutcome::Ok,
        _ if DENIALS.iter().any(|words| sentence.contains(words)) => ActionOutcome::Denied,
        _ if FAILURES.iter().any(|words| sentence.contains(words)) => ActionOutcome::Failed,
        _ => ActionOutcome::Ok,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outcome_comes_from_the_clients_words_and_not_the_commands() {
        let shell = |command: &str, status: &str| {
            format!(
                "Command: {command}\nChunk ID: 1\nWall time: 0.1 seconds\nProcess {status}\nOutput:\nerror\n"
            )
        };
        let cases = [
            (shell(&"x".repeat(300), "exited with code 1"), ActionOutcome::Failed),
            (shell(&"rg rejected error ".repeat(30), "exited with code 0"), ActionOutcome::Ok),
            (shell("echo Output:", "exited with code 1"), ActionOutcome::Failed),
            (shell("sleep 9", "running with session ID 7"), ActionOutcome::Unknown),
            ("Exit code: 2\nWall time: 0 seconds\nOutput:\n".into(), ActionOutcome::Failed),
            (r#"{"output":"error","metadata":{"exit_code":0}}"#.into(), ActionOutcome::Ok),
            ("aborted by user after 21.0s".into(), ActionOutcome::Failed),
            ("exec_command failed for `rg rejected`".into(), ActionOutcome::Failed),
            ("patch rejected: the sandbox is read-only".into(), ActionOutcome::Denied),
            (r#"[{"text":"an error report"}]"#.into(), ActionOutcome::Ok),
            ("Plan updated".into(), ActionOutcome::Ok),
        ];
        for (output, expected) in cases {
            assert_eq!(
                output_outcome(&serde_json::to_string(&output).unwrap()),
                expected,
                "{output}"
            );
        }
    }
}
