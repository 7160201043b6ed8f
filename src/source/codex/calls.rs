//! What each tool call was given, and the files that it changed.

use super::rollout::{Class, Rollout};
use crate::source::Calls;
use crate::source::json::Json;

impl Rollout {
    pub fn detail(&self, record: Json<'_>, calls: &mut Calls) {
        let payload = record.get("payload").or(record);
        let item = payload.get("item").or(payload);
        let [kind, call, id] = item.fields(["type", "call_id", "id"]);
        let call = match call.or(id).word() {
            "" => self.latest(Class::Unnamed),
            id => self.call(id),
        };
        match kind.word() {
            "exec_command_end" | "CommandExecution" => calls.given(call, item.get("command")),
            "mcp_tool_call_end" | "McpToolCall" => {
                calls.given(call, item.get("invocation").or(item).get("arguments"));
            }
            "patch_apply_end" | "FileChange" if item.get("changes").exists() => {
                let changes = item.get("changes");
                calls.given(call, changes);
                let paths = changes.members();
                let paths =
                    paths.flat_map(|(path, change)| [Some(path), change.get("move_path").text()]);
                calls.changes(call, paths.flatten());
            }
            kind if kind.ends_with("_call") => {
                let [name, arguments, input, action] =
                    item.fields(["name", "arguments", "input", "action"]);
                calls.given(call, arguments.or(input).or(action));
                // Not every version logs the event, which has the whole paths.
                if let Some(patch) = input.text().filter(|_| name.word() == "apply_patch") {
                    calls.changes(call, patch.lines().filter_map(patched_file));
                }
            }
            _ => {}
        }
    }
}

fn patched_file(line: &str) -> Option<&str> {
    const HEADERS: [&str; 4] = ["Add File: ", "Update File: ", "Delete File: ", "Move to: "];

    let header = line.strip_prefix("*** ")?;
    HEADERS.iter().find_map(|start| header.strip_prefix(start)).map(str::trim)
}
