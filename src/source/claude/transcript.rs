//! An agent's settings, replies, tokens and tool calls.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::delegation::{Arrival, Awaited};
use super::record::{Block, Record};
use super::{agent, framing};
use crate::model::{
    ActionOutcome, Basis, Executor, Fact, Id, Kind, Outcome, Peer, Setting, Side, Source, Tokens,
};
use crate::source::{Calls, Observations, Parser, Said, TaskName, is_uuid, plugin};

/// Types of line that say nothing about tasks, messages or actions.
pub(super) const BOOKKEEPING: &[&str] = &[
    "agent-name",
    "agent-color",
    "agent-setting",
    "ai-title",
    "api-request",
    "api-request-blob",
    "atis-latch",
    "call-started",
    "cost-state",
    "custom-title",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "pr-link",
    "progress",
    "queue-operation",
    "summary",
    "system",
    "tag",
    "tools-used",
];

pub(super) struct Transcript {
    pub session: TaskName,
    /// The task whose file this is.
    task: TaskName,
    folder: Option<String>,
    pub state: State,
    pub inline: Inline,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    turns: BTreeMap<Id, Turn>,
    pub awaited: BTreeMap<Id, Awaited>,
    /// The role and mode that each unanswered spawn asked for.
    pub requests: BTreeMap<Id, [Option<String>; 2]>,
}

/// Where one agent is in its conversation.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Turn {
    introduced: bool,
    pub briefed: bool,
    /// The lines being read repeat the parent's last response.
    replaying: bool,
    /// Its answer went through a tool, so any later text is not the answer.
    pub handed_back: bool,
    /// Its answers go to a workflow's script, which no transcript shows.
    pub scripted: bool,
    reply: Option<Reply>,
}

/// The latest text, which is the reply unless more work follows.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Reply {
    coordinate: Id,
    response: Id,
    ends_turn: bool,
}

/// Version 1 keeps its agents' lines in the session's file, tied to a call only by equal text.
#[derive(Default)]
pub(super) struct Inline {
    pub active: bool,
    /// The id and brief of each call that has no agent yet.
    pub unclaimed: Vec<(String, String)>,
    authors: HashMap<Id, TaskName>,
}

impl Parser for Transcript {
    fn record(&mut self, line: &str, out: &mut Observations) -> serde_json::Result<()> {
        let mut record: Record<'_> = serde_json::from_str(line)?;
        out.tick(record.timestamp.word());
        let task = self.author(&record, out);
        self.describe(&task, &record, out);
        match record.kind.word() {
            "user" => self.user(&task, &mut record, out),
            "assistant" if self.turn(&task).replaying => {}
            "assistant" => self.assistant(&task, &mut record, out),
            "attachment" => self.attachment(&task, &record, out),
            "fork-context-ref" => {
                self.turn(&task).replaying = true;
                out.own(&task).fact(Fact::ForkOf(self.session.id));
            }
            "api-request-route" => out.own(&task).set(Setting::Provider, record.provider.text()),
            "api-request-shape" => {
                for tool in record.shape.get("tools").items() {
                    out.own(&task).set(Setting::Tool, tool.get("name").text());
                }
            }
            "permission-mode" => {}
            kind => out.unknown += u64::from(!BOOKKEEPING.contains(&kind)),
        }
        Ok(())
    }

    fn calls(&self, record: &str, calls: &mut Calls) {
        if let Ok(record) = serde_json::from_str(record) {
            super::calls::detail(&record, calls);
        }
    }

    fn save(&self) -> Option<String> {
        const BUILT_IN: [&str; 5] = ["general-purpose", "Explore", "Plan", "claude", "fork"];

        // Recorded text must not be stored unredacted, and these are all the text that there is.
        let mut requested = self.state.requests.values().flatten().flatten();
        let resumable =
            !self.inline.active && requested.all(|word| BUILT_IN.contains(&word.as_str()));
        serde_json::to_string(&self.state).ok().filter(|_| resumable)
    }

    fn restore(&mut self, saved: &str) -> bool {
        serde_json::from_str(saved).map(|state| self.state = state).is_ok()
    }
}

impl Transcript {
    pub fn new(session: TaskName, task: TaskName, folder: Option<String>) -> Self {
        Self { session, task, folder, state: State::default(), inline: Inline::default() }
    }

    pub fn turn(&mut self, task: &TaskName) -> &mut Turn {
        self.state.turns.entry(task.id).or_default()
    }

    /// The coordinate of a line. A fork's copy of the line has the same one.
    pub fn line(&self, record: &Record<'_>) -> Id {
        match record.uuid.word() {
            uuid if is_uuid(uuid) => coordinate(uuid),
            "" => self.task.id.child(record.timestamp.word()),
            other => self.task.id.child(other),
        }
    }

    /// The task whose line this is.
    fn author(&mut self, record: &Record<'_>, out: &mut Observations) -> TaskName {
        let version = record.version.word();
        self.inline.active |= version.starts_with("1.") || version.starts_with("0.");
        if !record.is_sidechain.is_true() || self.task != self.session {
            return self.task.clone();
        }
        if record.agent_id.exists() {
            return agent(&self.session, record.agent_id.word());
        }
        self.inline.active = true;
        let earlier = self.inline.authors.get(&coordinate(record.parent_uuid.word())).cloned();
        let task = earlier.unwrap_or_else(|| {
            let brief = record.message.content.clone().take_text();
            let call =
                self.inline.unclaimed.iter().position(|(_, text)| Some(text) == brief.as_ref());
            let Some((call, _)) = call.map(|index| self.inline.unclaimed.remove(index)) else {
                return TaskName::new(Source::Claude, record.uuid.word());
            };
            let task = TaskName::new(Source::Claude, &call);
            let call = Some(coordinate(&call));
            out.own(&task).fact(Fact::Parent {
                task: self.session.id,
                basis: Basis::Inferred,
                call,
            });
            task
        });
        self.inline.authors.insert(coordinate(record.uuid.word()), task.clone());
        task
    }

    fn describe(&mut self, task: &TaskName, record: &Record<'_>, out: &mut Observations) {
        let version = record.version.word();
        let is_root = *task == self.session;
        if !self.turn(task).introduced {
            // Bookkeeping lines carry no version, on which part of the introduction depends.
            self.turn(task).introduced = !version.is_empty();
            self.introduce(task, version, out);
        }
        let mut own = out.own(task);
        own.set(Setting::ClientVersion, Some(version));
        own.set(Setting::Branch, record.git_branch.text());
        own.set(Setting::Approval, record.permission_mode.text());
        own.set(Setting::Role, record.attribution_agent.text().filter(|_| !is_root));
        let [offered, barred] = record.tool_limits.fields(["tools", "disallowedTools"]);
        for (setting, tools) in [(Setting::Tool, offered), (Setting::BarredTool, barred)] {
            tools.items().for_each(|tool| own.set(setting, tool.text()));
        }
        for source in
            [record.request_session_id, record.forked_from.get("sessionId"), record.session_id]
        {
            if is_root && !["", self.session.native.as_str()].contains(&source.word()) {
                own.fact(Fact::ForkOf(TaskName::new(Source::Claude, source.word()).id));
            }
        }
    }

    fn introduce(&self, task: &TaskName, version: &str, out: &mut Observations) {
        const HELPERS: [&str; 2] = ["acompact-", "aprompt_suggestion-"];

        let mut own = out.own(task);
        own.set(Setting::Client, Some("claude-code"));
        own.set(Setting::Folder, self.folder.as_ref());
        if *task == self.session {
            return;
        }
        own.fact(Fact::Parent { task: self.session.id, basis: Basis::Session, call: None });
        if HELPERS.iter().any(|prefix| task.native.starts_with(prefix)) {
            own.fact(Fact::Internal);
        } else if self.inline.active || version.starts_with("2.0.") {
            own.fact(Fact::InternalUnlessClaimed);
        }
        out.mention(&self.session);
    }

    fn user(&mut self, task: &TaskName, record: &mut Record<'_>, out: &mut Observations) {
        let replaying = std::mem::take(&mut self.turn(task).replaying);
        if !replaying && record.message.content.has("tool_result") {
            for block in
                record.message.content.blocks.iter().filter(|block| block.tool_use_id.exists())
            {
                if !self.answer(task, record, block, out) {
                    tool_result(task, record, block, out);
                }
            }
            return;
        }
        let text = record.message.content.take_text();
        if text.as_deref().is_some_and(framing::is_interruption) {
            self.retract_reply(task, None, out);
            out.own(task).outcome(Outcome::Interrupted);
        } else if !record.is_compact_summary.is_true() {
            self.turn(task).reply = None;
            if text.is_some() || record.message.content.has("image") {
                let (coordinate, meta) = (self.line(record), record.is_meta.is_true());
                let arrival =
                    Arrival { coordinate, text, origin: record.origin, meta, kind: Kind::Followup };
                self.receive(task, arrival, out);
            }
        }
    }

    /// Reads a message that was delivered in mid-turn.
    fn attachment(&mut self, task: &TaskName, record: &Record<'_>, out: &mut Observations) {
        if memchr::memmem::find(record.attachment.raw().as_bytes(), b"queued_command").is_none() {
            return;
        }
        let [kind, prompt, origin, meta] =
            record.attachment.fields(["type", "prompt", "origin", "isMeta"]);
        if kind.word() == "queued_command" {
            let text = prompt.joined_text().map(Into::into);
            let (coordinate, meta) = (self.line(record), meta.is_true());
            self.receive(
                task,
                Arrival { coordinate, text, origin, meta, kind: Kind::Message },
                out,
            );
        }
    }

    fn assistant(&mut self, task: &TaskName, record: &mut Record<'_>, out: &mut Observations) {
        let text = record.message.content.take_text().filter(|text| !text.trim().is_empty());
        let message = &record.message;
        let mut own = out.own(task);
        if record.is_api_error_message.is_true() {
            own.outcome(Outcome::Failed);
            own.set(Setting::Error, text);
            return;
        }
        if message.model.word() == "<synthetic>" {
            return;
        }
        // One response is written as a line for each block, and each line repeats its usage.
        let response =
            if message.id.exists() { coordinate(message.id.word()) } else { self.line(record) };
        let [fresh, written, cached, output] = message
            .usage
            .fields([
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
                "output_tokens",
            ])
            .map(|count| count.number().unwrap_or(0));
        let input = fresh.saturating_add(written).saturating_add(cached);
        own.usage(response, Tokens { input, cached, output });
        own.set(Setting::Model, message.model.text());
        self.turn(task).briefed = true;

        let calls = || {
            message.content.blocks.iter().filter(|block| block.kind.word().ends_with("tool_use"))
        };
        if message.stop_reason.word() == "tool_use" || calls().next().is_some() {
            self.retract_reply(task, Some(response), out);
            out.own(task).outcome(Outcome::Unfinished);
        } else if let Some(text) = text {
            let ends_turn = message.stop_reason.word() == "end_turn";
            self.reply(
                task,
                Reply { coordinate: self.line(record), response, ends_turn },
                text,
                out,
            );
        }
        for call in calls() {
            if !self.delegate(task, call, out) {
                let by = match call.kind.word() {
                    "server_tool_use" => Executor::Provider,
                    _ if call.name.word().starts_with("mcp__") => Executor::Mcp,
                    _ => Executor::Host,
                };
                let tool = call.name.text();
                out.own(task).action(
                    coordinate(call.id.word()),
                    tool.as_deref(),
                    ActionOutcome::Unknown,
                    Some(by),
                );
            }
        }
    }

    fn reply(&mut self, task: &TaskName, reply: Reply, text: String, out: &mut Observations) {
        if self.turn(task).reply.is_none_or(|earlier| earlier.coordinate != reply.coordinate) {
            self.retract_reply(task, Some(reply.response), out);
        }
        out.own(task).outcome(Outcome::Completed);
        let peer = if *task == self.session { Peer::User } else { Peer::Parent };
        let turn = self.turn(task);
        if !turn.handed_back {
            turn.reply = Some(reply);
            let side = if turn.scripted { Side::Posted } else { Side::Sent };
            let coordinate = reply.coordinate;
            out.own(task).message(Said {
                coordinate,
                side,
                kind: Kind::Result,
                peer,
                text: Some(text),
            });
        }
    }

    /// Takes back the latest text, unless it ended an earlier response's turn.
    fn retract_reply(&mut self, task: &TaskName, response: Option<Id>, out: &mut Observations) {
        if let Some(reply) = self.turn(task).reply.take()
            && (!reply.ends_turn || Some(reply.response) == response)
        {
            out.own(task).fact(Fact::Narration(reply.coordinate));
        }
    }
}

/// The coordinate of a line, response or call by its id, which is unique across sessions.
pub(super) fn coordinate(id: &str) -> Id {
    Id::of("claude/record", id)
}

fn tool_result(task: &TaskName, record: &Record<'_>, block: &Block<'_>, out: &mut Observations) {
    /// Before `toolDenialKind`, only the wording shows a denial.
    const DENIALS: [&str; 5] = [
        "requested permissions",
        "has been denied",
        "want to proceed",
        "blocked by hook",
        "hook error",
    ];

    let content = block.content.raw();
    let head = &content[..content.floor_char_boundary(200)];
    let outcome = if !block.is_error.is_true() {
        ActionOutcome::Ok
    } else if record.tool_denial_kind.exists() || DENIALS.iter().any(|words| head.contains(words)) {
        ActionOutcome::Denied
    } else {
        ActionOutcome::Failed
    };
    if let Some(thread) = plugin::started_thread(block.content) {
        // Any command could have printed that.
        out.mention(&thread).fact(Fact::Parent {
            task: task.id,
            basis: Basis::Inferred,
            call: None,
        });
    }
    let by = record.sandboxed.is_true().then_some(Executor::Sandbox);
    out.own(task).action(coordinate(block.tool_use_id.word()), None, outcome, by);
}
