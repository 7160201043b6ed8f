//! Writes Codex rollouts.

use super::log::{Clock, Log, merged};
use super::{Value, json};

/// One thread's rollout.
pub struct Codex {
    pub id: String,
    /// Its agent path; empty for a child under the first protocol.
    pub agent: String,
    log: Log,
    clock: Clock,
}

impl Codex {
    /// Looks like what the provider makes of a message.
    pub const CIPHERTEXT: &str = "gAAAAABvbmx5LXRoZS1wcm92aWRlci1jYW4tcmVhZC10aGlzLW9ubHktdGhlLXByb3ZpZGVyLWNhbi1yZWFkLXRoaXMtb25seS10aGUtcHJvdmlkZXItY2FuLXJlYWQtdGhpcy0w";

    /// A thread that a person started at this hour. Another hour gives other ids.
    pub fn root(hour: u32) -> Self {
        Self::root_with(hour, json!({}))
    }

    /// A root whose `session_meta` has these fields too.
    pub fn root_with(hour: u32, meta: Value) -> Self {
        Self::start(Clock::at(hour), "/root".into(), meta)
    }

    /// A thread that this one spawned. It has a name only under the second protocol.
    pub fn child(&self, name: Option<&str>) -> Self {
        let agent = name.map(|name| format!("{}/{name}", self.agent));
        let spawn = json!({"parent_thread_id": self.id, "agent_path": agent});
        let meta = json!({"source": {"subagent": {"thread_spawn": spawn}}});
        Self::start(self.clock.clone(), agent.unwrap_or_default(), meta)
    }

    fn start(clock: Clock, agent: String, more: Value) -> Self {
        let id = clock.uuid();
        let log = Log::new(&id, format!(".codex/sessions/2026/03/01/rollout-{id}.jsonl"));
        let meta = json!({
            "id": id, "cwd": "/srv/shop", "originator": "codex_exec", "cli_version": "0.177.4",
            "model_provider": "openai", "source": "exec", "git": {"branch": "main"},
        });
        let mut thread = Self { id, agent, log, clock };
        thread.line("session_meta", merged(meta, more));
        thread
    }

    pub fn log(&self) -> Log {
        self.log.clone()
    }

    pub fn line(&mut self, kind: &str, payload: Value) -> &mut Self {
        let timestamp = self.clock.timestamp();
        self.log.push(&json!({"timestamp": timestamp, "type": kind, "payload": payload}));
        self
    }

    pub fn event(&mut self, payload: Value) -> &mut Self {
        self.line("event_msg", payload)
    }

    pub fn item(&mut self, payload: Value) -> &mut Self {
        self.line("response_item", payload)
    }

    /// An event in the paginated layout.
    pub fn completed(&mut self, item: Value) -> &mut Self {
        self.event(json!({"type": "item_completed", "item": item}))
    }

    /// Copies another thread's history under new timestamps, as a fork does.
    pub fn replay(&mut self, other: &Self) -> &mut Self {
        for line in other.log.lines() {
            let record: Value = serde_json::from_slice(line).unwrap();
            self.line(record["type"].as_str().unwrap(), record["payload"].clone());
        }
        self
    }

    pub fn turn(&mut self) -> &mut Self {
        self.event(json!({"type": "task_started", "turn_id": self.clock.uuid()}));
        let sandbox = json!({"type": "workspace-write"});
        self.line(
            "turn_context",
            json!({"model": "gpt-6", "approval_policy": "never", "sandbox_policy": sandbox}),
        )
    }

    /// Starts a turn with a prompt or, in a child under the first protocol, an instruction.
    pub fn prompt(&mut self, text: &str) -> &mut Self {
        self.turn().event(json!({"type": "user_message", "message": text}))
    }

    /// Ends the turn.
    pub fn reply(&mut self, text: &str) -> &mut Self {
        self.event(json!({"type": "task_complete", "last_agent_message": text}))
    }

    pub fn call(&mut self, id: &str, name: &str, arguments: Value) -> &mut Self {
        let arguments = arguments.to_string();
        self.item(
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
        )
    }

    pub fn output(&mut self, id: &str, output: impl ToString) -> &mut Self {
        let output = output.to_string();
        self.item(json!({"type": "function_call_output", "call_id": id, "output": output}))
    }

    pub fn shell(&mut self, command: &str, code: i32, output: &str) -> &mut Self {
        let id = format!("call_{}", self.clock.tick());
        self.call(&id, "exec_command", json!({"cmd": command}));
        let status = format!("Wall time: 0.1 seconds\nProcess exited with code {code}");
        self.output(&id, format!("Chunk ID: 1\n{status}\nOutput:\n{output}"))
    }

    /// The input tokens of the latest response, and the running total.
    pub fn tokens(&mut self, last: u64, total: u64) -> &mut Self {
        let [last, total] = [last, total].map(|input| json!({"input_tokens": input}));
        let info = json!({"last_token_usage": last, "total_token_usage": total});
        self.event(json!({"type": "token_count", "info": info}))
    }

    /// Calls `spawn_agent` under the second protocol. The child has received nothing yet.
    pub fn spawn(&mut self, name: &str, message: &str) -> Self {
        let id = format!("call_{}", self.clock.tick());
        self.call(&id, "spawn_agent", json!({"task_name": name, "message": message}));
        let child = self.child(Some(name));
        self.activity(&id, "started", &child).output(&id, json!({"task_name": child.agent}));
        child
    }

    /// Calls `send_message` or `followup_task`.
    pub fn send(&mut self, tool: &str, to: &Self, message: &str) -> &mut Self {
        let id = format!("call_{}", self.clock.tick());
        self.call(&id, tool, json!({"target": to.agent, "message": message}));
        self.activity(&id, "interacted", to).output(&id, "")
    }

    pub fn activity(&mut self, call: &str, kind: &str, other: &Self) -> &mut Self {
        self.completed(json!({
            "type": "SubAgentActivity", "id": call, "kind": kind,
            "agent_thread_id": other.id, "agent_path": other.agent,
        }))
    }

    /// A receipt in the current form: `NEW_TASK`, `MESSAGE` or `FINAL_ANSWER`.
    pub fn receive(&mut self, heading: &str, from: &Self, body: &str) -> &mut Self {
        let (to, from) = (self.agent.clone(), &from.agent);
        let head = format!("Message Type: {heading}\nTask name: {to}\nSender: {from}\nPayload:\n");
        let content = if body.starts_with("gAAAAA") {
            let sealed = json!({"type": "encrypted_content", "encrypted_content": body});
            json!([{"type": "input_text", "text": head}, sealed])
        } else {
            json!([{"type": "input_text", "text": head + body}])
        };
        self.item(
            json!({"type": "agent_message", "author": from, "recipient": to, "content": content}),
        )
    }
}
