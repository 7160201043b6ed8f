//! Writes Claude Code transcripts.

use super::log::{Clock, Log, merged};
use super::{Value, json};

const PROJECT: &str = ".claude/projects/-srv-billing";

/// One session's or one agent's transcript.
pub struct Claude {
    pub id: String,
    session: String,
    version: &'static str,
    previous: Option<String>,
    log: Log,
    clock: Clock,
}

impl Claude {
    /// A session that a person started at this hour. Another hour gives other ids.
    pub fn session(hour: u32) -> Self {
        Self::session_of("2.1.358", hour)
    }

    pub fn session_of(version: &'static str, hour: u32) -> Self {
        let clock = Clock::at(hour);
        let id = clock.uuid();
        let log = Log::new(&id, format!("{PROJECT}/{id}.jsonl"));
        Self { session: id.clone(), id, version, previous: None, log, clock }
    }

    /// An agent of the same session, whose file lies where this version puts it.
    pub fn agent(&self, id: &str) -> Self {
        let (session, version, clock) = (self.session.clone(), self.version, self.clock.clone());
        let path = if version.starts_with("2.0.") {
            format!("{PROJECT}/agent-{id}.jsonl")
        } else {
            format!("{PROJECT}/{session}/subagents/agent-{id}.jsonl")
        };
        Self { id: id.into(), session, version, previous: None, log: Log::new(id, path), clock }
    }

    /// What `--fork-session` makes: the same lines under a new session id.
    pub fn fork(&self, hour: u32) -> Self {
        let mut fork = Self::session_of(self.version, hour);
        for line in self.log.lines() {
            let ids = json!({"sessionId": fork.id, "requestSessionId": self.id});
            fork.log.push(&merged(serde_json::from_slice(line).unwrap(), ids));
        }
        fork
    }

    /// Takes an agent's lines into this file, as version 1 does.
    pub fn inline(&mut self, agent: &Self) -> &mut Self {
        self.log.bytes.extend(&agent.log.bytes);
        self
    }

    pub fn log(&self) -> Log {
        self.log.clone()
    }

    /// Gives up the lines so far, for a log that is too long to hold.
    pub fn take_bytes(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.log.bytes)
    }

    /// A side file, whose path is this log's with `.jsonl` replaced.
    pub fn side_file(&self, suffix: &str, content: impl ToString) -> Log {
        let path = self.log.path.replace(".jsonl", suffix);
        Log::new(&self.id, path).holding(content.to_string())
    }

    pub fn line(&mut self, fields: Value) -> &mut Self {
        let (uuid, is_agent) = (self.clock.uuid(), self.id != self.session);
        let mut record = json!({
            "uuid": uuid, "parentUuid": self.previous.replace(uuid.clone()),
            "sessionId": self.session, "isSidechain": is_agent, "version": self.version,
            "timestamp": self.clock.timestamp(), "cwd": "/srv/billing", "gitBranch": "main",
        });
        if is_agent && !self.version.starts_with("1.") {
            record["agentId"] = json!(self.id);
        }
        self.log.push(&merged(record, fields));
        self
    }

    /// A prompt, a brief, or anything else that arrives in the user's role.
    pub fn user(&mut self, text: &str) -> &mut Self {
        self.line(json!({"type": "user", "message": {"role": "user", "content": text}}))
    }

    /// One block of a response, which takes 100 tokens in and gives 10 out.
    pub fn block(&mut self, response: &str, stop: &str, block: Value) -> &mut Self {
        let message = json!({
            "id": response, "model": "claude-opus-5", "content": [block], "stop_reason": stop,
            "usage": {"input_tokens": 100, "output_tokens": 10},
        });
        self.line(json!({"type": "assistant", "message": message}))
    }

    /// Ends the turn.
    pub fn reply(&mut self, text: &str) -> &mut Self {
        let response = format!("msg_{}", self.clock.tick());
        self.block(&response, "end_turn", json!({"type": "text", "text": text}))
    }

    pub fn call(&mut self, id: &str, name: &str, input: Value) -> &mut Self {
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        self.block(&format!("msg_{id}"), "tool_use", block)
    }

    /// Calls this version's tool for starting an agent.
    pub fn spawn(&mut self, id: &str, brief: &str) -> &mut Self {
        let tool = if self.version.starts_with("2.1.") { "Agent" } else { "Task" };
        self.call(id, tool, json!({"prompt": brief, "subagent_type": "reviewer"}))
    }

    /// What the model is shown of a call's result, and the client's own `toolUseResult`.
    pub fn result(&mut self, id: &str, shown: &str, result: Value) -> &mut Self {
        let failed = result.is_string();
        let block =
            json!({"type": "tool_result", "tool_use_id": id, "content": shown, "is_error": failed});
        let message = json!({"role": "user", "content": [block]});
        self.line(json!({"type": "user", "message": message, "toolUseResult": result}))
    }

    /// The result of a call that failed.
    pub fn error(&mut self, id: &str, error: &str) -> &mut Self {
        self.result(id, error, json!(error))
    }

    /// The result of a foreground agent.
    pub fn report(&mut self, id: &str, agent: &Self, text: &str) -> &mut Self {
        let mut result =
            json!({"status": "completed", "content": [{"type": "text", "text": text}]});
        if !self.version.starts_with("1.") {
            result["agentId"] = json!(agent.id);
        }
        self.result(id, text, result)
    }
}
