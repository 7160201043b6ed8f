//! A thread's settings, turns and tokens, and which of its file's lines are its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::delegation::Awaited;
use super::record::{Payload, Record};
use super::thread;
use crate::model::{Basis, Fact, Id, Kind, Outcome, Peer, Setting, Side, Tokens};
use crate::source::json::Json;
use crate::source::{Calls, Observations, Parser, Said, TaskName, is_uuid};

pub(super) struct Rollout {
    pub thread: Thread,
    pub state: State,
}

/// What a rollout's first line says.
pub(super) struct Thread {
    pub task: TaskName,
    pub parent: Option<TaskName>,
    /// Its agent path; empty for a child under the first protocol, which has none.
    pub path: String,
    /// Started by Codex itself, not by a call.
    pub internal: bool,
    fork_of: Option<Id>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// The lines being read are a copy of an ancestor's.
    replaying: bool,
    /// The thread's own current turn. Early versions have none.
    turn: Option<Id>,
    /// Messages of each class seen in this turn, which have no ids of their own.
    counts: [u32; 4],
    turn_tokens: Tokens,
    running_total: Tokens,
    /// Without turns, the latest text is the reply unless more work follows.
    reply: Option<Id>,
    pub briefed: bool,
    pub sandboxed: bool,
    pub awaited: BTreeMap<Id, Awaited>,
    /// The threads behind agent paths, by the id of each path.
    pub addresses: BTreeMap<Id, Id>,
    /// The length of the answer last reported of each child since it was last sent anything.
    pub reported: BTreeMap<Id, usize>,
}

/// Counted apart, so that a migration which adds or drops one class renumbers no other.
#[derive(Clone, Copy)]
pub(in crate::source) enum Class {
    Input,
    Mail,
    Reply,
    /// A tool call without an id.
    Unnamed,
}

impl Class {
    /// The coordinate of a turn's `nth` message of this class, from 1.
    pub fn coordinate(self, turn: Id, nth: u32) -> Id {
        turn.child(format!("{}/{nth}", self as u8))
    }
}

impl Thread {
    pub fn new(task: TaskName, source: Json<'_>, parent: Json<'_>, fork: Json<'_>) -> Self {
        let subagent = source.get("subagent");
        let spawn = subagent.get("thread_spawn");
        let parent = spawn.get("parent_thread_id").or(parent).word();
        let parent = (!parent.is_empty() && parent != task.native).then(|| thread(parent));
        let root = if parent.is_none() { "/root" } else { "" };
        Self {
            task,
            parent,
            path: spawn.get("agent_path").text().unwrap_or(root.into()).into_owned(),
            internal: subagent.exists() && !spawn.exists(),
            fork_of: fork.exists().then(|| thread(fork.word()).id),
        }
    }

    /// Thread and turn ids are UUIDv7, so a turn that is older than its thread is an ancestor's.
    fn inherited(&self, turn: &str) -> bool {
        let time =
            |id| Some(id).filter(|id: &&str| is_uuid(id) && &id[14..15] == "7").map(|id| &id[..13]);
        let older = time(turn).zip(time(&self.task.native)).is_some_and(|(turn, own)| turn < own);
        older && (self.fork_of.is_some() || self.parent.is_some())
    }
}

impl Parser for Rollout {
    fn record(&mut self, line: &str, out: &mut Observations) -> serde_json::Result<()> {
        let record: Record<'_> = serde_json::from_str(line)?;
        let unwrapped = record.payload.is_none();
        let payload = record.payload.map_or_else(|| serde_json::from_str(line), Ok)?;
        out.tick(record.timestamp.word());
        out.own(&self.thread.task);

        match (record.kind.word(), payload.kind.word()) {
            ("session_meta", _) => self.session(Json::parse(line).get("payload"), out),
            ("", _) if unwrapped && payload.id.exists() => self.session(Json::parse(line), out),
            ("event_msg", "task_started" | "turn_started") => {
                self.start_turn(payload.turn_id.word(), out)
            }
            ("event_msg", "token_count") => self.count_tokens(payload.info, out),
            _ if self.state.replaying => {}
            ("turn_context", _) => self.context(&payload, out),
            ("event_msg", _) => self.event(payload.item.as_deref().unwrap_or(&payload), out),
            ("response_item", _) => self.item(&payload, out),
            ("inter_agent_communication", _) => self.mail(&payload, out),
            ("message", _) if unwrapped && payload.role.word() == "user" => {
                let typed = payload.content.joined_text().filter(|text| !text.starts_with('<'));
                typed.into_iter().for_each(|text| self.input(Some(text.into_owned()), out));
            }
            (
                "compacted"
                | "inter_agent_communication_metadata"
                | "token_usage_record"
                | "world_state",
                _,
            ) => {}
            _ if unwrapped => self.item(&payload, out),
            _ => out.unknown += 1,
        }
        Ok(())
    }

    fn calls(&self, record: &str, calls: &mut Calls) {
        if !self.state.replaying {
            self.detail(Json::parse(record), calls);
        }
    }

    fn save(&self) -> Option<String> {
        serde_json::to_string(&self.state).ok()
    }

    fn restore(&mut self, saved: &str) -> bool {
        serde_json::from_str(saved).map(|state| self.state = state).is_ok()
    }
}

impl Rollout {
    pub fn new(thread: Thread) -> Self {
        Self { thread, state: State::default() }
    }

    /// The coordinate of the next message of a class.
    pub fn next(&mut self, class: Class) -> Id {
        self.state.counts[class as usize] += 1;
        self.latest(class)
    }

    /// The coordinate of the latest.
    pub fn latest(&self, class: Class) -> Id {
        let turn = self.state.turn.unwrap_or(self.thread.task.id);
        class.coordinate(turn, self.state.counts[class as usize])
    }

    /// Whether this turn has had no input yet.
    fn is_fresh_turn(&self) -> bool {
        self.state.counts[Class::Input as usize] == 0
    }

    /// The coordinate of a call. Call ids are unique only within a thread.
    pub fn call(&self, id: &str) -> Id {
        self.thread.task.id.child(id)
    }

    fn session(&mut self, meta: Json<'_>, out: &mut Observations) {
        let Thread { task, parent, path, internal, fork_of } = &self.thread;
        let [id, source, client, version, provider, cwd, git] = meta.fields([
            "id",
            "source",
            "originator",
            "cli_version",
            "model_provider",
            "cwd",
            "git",
        ]);
        if id.word() != task.native {
            self.state.replaying |= parent.is_some() && self.state.turn.is_none();
            return;
        }
        let subagent = source.get("subagent");
        let [role, nickname] =
            subagent.get("thread_spawn").fields(["agent_role", "agent_nickname"]);
        let mut own = out.own(task);
        own.set(Setting::Agent, nickname.text().filter(|_| path.is_empty()));
        own.name(path);
        own.set(Setting::Role, role.or(subagent.get("other")).or(subagent).text());
        own.set(Setting::Client, client.text());
        own.set(Setting::ClientVersion, version.text());
        own.set(Setting::Provider, provider.text());
        own.set(Setting::Folder, cwd.text());
        own.set(Setting::Branch, git.get("branch").text());
        own.set(Setting::Commit, git.get("commit_hash").text());
        if *internal {
            own.fact(Fact::Internal);
        }
        match (parent, fork_of) {
            (Some(parent), _) => {
                own.fact(Fact::Parent { task: parent.id, basis: Basis::Stated, call: None });
                out.mention(parent);
            }
            // Only for a root: some versions set it on every child, copied history or not.
            (None, Some(original)) => own.fact(Fact::ForkOf(*original)),
            (None, None) => {}
        }
    }

    fn start_turn(&mut self, turn: &str, out: &mut Observations) {
        let mut own = out.own(&self.thread.task);
        self.state.replaying = self.thread.inherited(turn);
        if self.state.replaying {
            let original =
                self.thread.fork_of.or(self.thread.parent.as_ref().map(|parent| parent.id));
            original.into_iter().for_each(|original| own.fact(Fact::ForkOf(original)));
            return;
        }
        let previous = self.state.turn.unwrap_or(self.thread.task.id);
        self.state.turn =
            Some(if turn.is_empty() { previous.child("next") } else { self.call(turn) });
        self.state.counts = [0; 4];
        self.state.turn_tokens = Tokens::default();
        own.outcome(Outcome::Unfinished);
    }

    /// Adds up each response's own use: the running total may include an ancestor's, is repeated
    /// between responses, and may start again with a new process.
    fn count_tokens(&mut self, info: Json<'_>, out: &mut Observations) {
        let [total, last] = info.fields(["total_token_usage", "last_token_usage"]).map(|usage| {
            let counts = usage.fields(["input_tokens", "cached_input_tokens", "output_tokens"]);
            let [input, cached, output] = counts.map(|count| count.number().unwrap_or(0));
            Tokens { input, cached, output }
        });
        if total == Tokens::default() {
            return;
        }
        let repeated = std::mem::replace(&mut self.state.running_total, total) == total;
        if !repeated && !self.state.replaying {
            self.state.turn_tokens += last;
            let turn = self.state.turn.unwrap_or(self.thread.task.id);
            out.own(&self.thread.task).usage(turn, self.state.turn_tokens);
        }
    }

    fn context(&mut self, context: &Payload<'_>, out: &mut Observations) {
        // A mode with settings of its own is an object with the mode as its only key.
        let approval = context.approval_policy;
        let approval = approval.text().or_else(|| approval.members().last().map(|(mode, _)| mode));
        let [kind, mode] = context.sandbox_policy.fields(["type", "mode"]);
        let sandbox = kind.or(mode).or(context.sandbox_policy);
        self.state.sandboxed = sandbox.exists() && sandbox.word() != "danger-full-access";
        let mut own = out.own(&self.thread.task);
        own.set(Setting::Model, context.model.text());
        own.set(Setting::Approval, approval);
        own.set(Setting::Sandbox, sandbox.text());
    }

    fn event(&mut self, event: &Payload<'_>, out: &mut Observations) {
        match event.kind.word() {
            "user_message" | "UserMessage" => {
                self.input(event.message.or(event.content).joined_text().map(Into::into), out);
            }
            "task_complete" | "turn_complete" => {
                let mut own = out.own(&self.thread.task);
                own.outcome(if event.error.exists() {
                    Outcome::Failed
                } else {
                    Outcome::Completed
                });
                own.set(Setting::Error, event.error.get("message").or(event.error).text());
                if let Some(text) = event.last_agent_message.text() {
                    self.reply(text.into_owned(), out);
                }
            }
            "turn_aborted" => out.own(&self.thread.task).outcome(Outcome::Interrupted),
            "error" => {
                let mut own = out.own(&self.thread.task);
                own.outcome(Outcome::Failed);
                own.set(Setting::Error, event.message.text());
            }
            "sub_agent_activity" | "SubAgentActivity" => self.activity(event, out),
            "CollabAgentToolCall" => self.scripted_call(event, out),
            _ => self.tool_event(event, out),
        }
    }

    fn item(&mut self, item: &Payload<'_>, out: &mut Observations) {
        match item.kind.word() {
            "message" if self.relayed(item, out) => {}
            "message" if item.role.word() == "assistant" && self.state.turn.is_none() => {
                self.retract_reply(out);
                if let Some(text) = item.content.joined_text() {
                    self.state.reply = Some(self.reply(text.into_owned(), out));
                    out.own(&self.thread.task).outcome(Outcome::Completed);
                }
            }
            "agent_message" => self.mail(item, out),
            "additional_tools" => self.offer(item.tools, out),
            "function_call"
            | "custom_tool_call"
            | "local_shell_call"
            | "web_search_call"
            | "tool_search_call"
            | "image_generation_call" => {
                self.retract_reply(out);
                if !self.delegate(item, out) {
                    self.tool_call(item, out);
                }
            }
            "function_call_output" | "custom_tool_call_output" | "tool_search_output" => {
                if !self.answer(item, out) {
                    self.tool_output(item, out);
                }
            }
            "message" | "reasoning" | "compaction" | "ghost_snapshot" | "" => {}
            _ => out.unknown += 1,
        }
    }

    /// What a person typed or, under the first protocol, what a child was sent.
    fn input(&mut self, text: Option<String>, out: &mut Observations) {
        let (kind, peer) = match self.thread.parent {
            None => (Kind::Prompt, Peer::User),
            Some(_) => (self.instruction(self.is_fresh_turn()), Peer::Parent),
        };
        self.state.reply = None;
        let coordinate = self.next(Class::Input);
        let mut own = out.own(&self.thread.task);
        own.outcome(Outcome::Unfinished);
        own.message(Said { coordinate, side: Side::Received, kind, peer, text });
    }

    /// The kind of an instruction that a child has just received.
    pub fn instruction(&mut self, starts_turn: bool) -> Kind {
        if !starts_turn {
            Kind::Message
        } else if std::mem::replace(&mut self.state.briefed, true) {
            Kind::Followup
        } else {
            Kind::Spawn
        }
    }

    fn reply(&mut self, text: String, out: &mut Observations) -> Id {
        let coordinate = self.next(Class::Reply);
        let peer = if self.thread.parent.is_some() { Peer::Parent } else { Peer::User };
        let side = if self.thread.internal { Side::Posted } else { Side::Sent };
        let said = Said { coordinate, side, kind: Kind::Result, peer, text: Some(text) };
        out.own(&self.thread.task).message(said);
        coordinate
    }

    fn retract_reply(&mut self, out: &mut Observations) {
        if let Some(coordinate) = self.state.reply.take() {
            let mut own = out.own(&self.thread.task);
            own.fact(Fact::Narration(coordinate));
            own.outcome(Outcome::Unfinished);
        }
    }
}
