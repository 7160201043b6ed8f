//! Messages that an agent sends and receives.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::record::{Block, Record};
use super::transcript::{Transcript, coordinate};
use super::{agent, framing};
use crate::model::{Basis, Fact, Id, Kind, Outcome, Peer, Setting, Side, Source};
use crate::source::json::Json;
use crate::source::{Observations, Said, TaskName};

/// A call whose result says something about messages.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Awaited {
    Spawn,
    Resume,
    Send,
    Handback,
}

/// Something that arrived in the user's role, whoever it is from.
pub(super) struct Arrival<'a> {
    pub coordinate: Id,
    pub text: Option<String>,
    pub origin: Json<'a>,
    /// Marked as the client's own.
    pub meta: bool,
    /// What it is if it is from the agent in charge.
    pub kind: Kind,
}

impl Transcript {
    /// Reads a call. Returns whether it sends a message.
    pub fn delegate(&mut self, task: &TaskName, call: &Block<'_>, out: &mut Observations) -> bool {
        let Some(Call { awaited, kind, text, to }) = Call::read(call.name.word(), call.input)
        else {
            return false;
        };
        let mut peer = to.map_or(Peer::Unknown, |to| address(&self.session, &to, out));
        if awaited == Awaited::Handback {
            peer = Peer::Parent;
            self.turn(task).handed_back = true;
            out.own(task).outcome(Outcome::Completed);
        }
        if awaited == Awaited::Spawn && self.inline.active {
            self.inline
                .unclaimed
                .push((call.id.word().to_owned(), text.clone().unwrap_or_default()));
        }
        let coordinate = coordinate(call.id.word());
        self.state.awaited.insert(coordinate, awaited);
        let mut own = out.own(task);
        own.message(Said { coordinate, side: Side::Sent, kind, peer, text });
        if awaited == Awaited::Spawn {
            let [role, mode] = call.input.fields(["subagent_type", "mode"]);
            self.state
                .requests
                .insert(coordinate, [role, mode].map(|value| value.text().map(Cow::into_owned)));
        }
        true
    }

    /// Reads a call's result. Returns whether the call sent a message.
    pub fn answer(
        &mut self,
        task: &TaskName,
        record: &Record<'_>,
        block: &Block<'_>,
        out: &mut Observations,
    ) -> bool {
        let id = block.tool_use_id.word();
        let call = coordinate(id);
        let Some(awaited) = self.state.awaited.remove(&call) else { return false };
        let [role, mode] = self.state.requests.remove(&call).unwrap_or_default();
        self.inline.unclaimed.retain(|(unclaimed, _)| unclaimed != id);
        let shown = block.content.joined_text().unwrap_or_default();
        // A child's own calls have no `toolUseResult`, only what the model was shown.
        let result = record.tool_use_result.or(Json::parse(&shown));
        let [success, resumed, pin, child, status, content, name] = result.fields([
            "success",
            "resumedAgentId",
            "pin",
            "agentId",
            "status",
            "content",
            "name",
        ]);

        if block.is_error.is_true() || awaited == Awaited::Send && success.raw() == "false" {
            let mut own = out.own(task);
            own.fact(Fact::Refused(call));
            own.set(Setting::Error, Some(&shown));
            return true;
        }
        let child = match awaited {
            Awaited::Handback => None,
            Awaited::Send => Some(resumed.or(pin.get("id")).word()),
            _ if record.tool_use_result.exists() && child.exists() => Some(child.word()),
            _ if self.inline.active => None,
            _ => framing::agent_id(&shown),
        };
        let child = match child.filter(|child| !child.is_empty()) {
            Some(child) => agent(&self.session, child),
            None if awaited == Awaited::Spawn && self.inline.active => {
                TaskName::new(Source::Claude, id)
            }
            None => return true,
        };
        let report = if record.tool_use_result.exists() {
            content
                .joined_text()
                .map(Cow::into_owned)
                .filter(|_| matches!(status.word(), "" | "completed"))
        } else {
            framing::handed_back(&shown)
        };

        let mut named = out.mention(&child);
        if awaited == Awaited::Spawn {
            let basis = if self.inline.active { Basis::Inferred } else { Basis::Stated };
            named.fact(Fact::Parent { task: task.id, basis, call: Some(call) });
            named.name(&name.text().unwrap_or_default());
            named.set(Setting::Role, role);
            named.set(Setting::Requested, mode);
        }
        if report.is_some() {
            named.outcome(Outcome::Completed);
        }
        let mut own = out.own(task);
        own.fact(Fact::Routed { call, to: child.id, answered: report.is_some() });
        if report.is_some() {
            let (coordinate, peer) = (call.child("result"), Peer::Task(child.id));
            own.message(Said {
                coordinate,
                side: Side::Received,
                kind: Kind::Result,
                peer,
                text: report,
            });
        }
        true
    }

    pub fn receive(&mut self, task: &TaskName, arrival: Arrival<'_>, out: &mut Observations) {
        let Arrival { coordinate, origin, meta, .. } = arrival;
        let [origin, sender, body] = origin.fields(["kind", "from", "body"]);
        let text = arrival.text.as_deref().unwrap_or_default();
        let (kind, peer, text) = match origin.word() {
            "task-notification" => return self.notified(task, coordinate, text, out),
            "" if text.starts_with("<task-notification>") => {
                return self.notified(task, coordinate, text, out);
            }
            "" | "peer" if self.hear_teammates(task, coordinate, text, out) => return,
            "peer" => {
                let peer = address(&self.session, &sender.text().unwrap_or_default(), out);
                (Kind::Message, peer, body.text().map(Into::into).or(arrival.text))
            }
            "coordinator" => {
                (arrival.kind, Peer::Parent, Some(framing::coordinator_message(text).to_owned()))
            }
            _ if meta => return,
            "" | "human" if *task == self.session => match arrival.text.map(framing::typed) {
                Some(None) => return,
                typed => (Kind::Prompt, Peer::User, typed.flatten()),
            },
            "human" => (Kind::Prompt, Peer::User, arrival.text),
            _ if *task == self.session => (Kind::Message, Peer::Unknown, arrival.text),
            _ if self.turn(task).briefed => (arrival.kind, Peer::Parent, arrival.text),
            _ => {
                let computed = framing::workflow_brief(text);
                self.turn(task).scripted = computed.is_some();
                if text == "Warmup" {
                    out.own(task).fact(Fact::InternalUnlessClaimed);
                }
                let brief = computed.or_else(|| framing::fork_directive(text).map(Into::into));
                (Kind::Spawn, Peer::Parent, brief.or(arrival.text))
            }
        };
        self.instructed(task, Said { coordinate, side: Side::Received, kind, peer, text }, out);
    }

    fn instructed(&mut self, task: &TaskName, said: Said, out: &mut Observations) {
        let turn = self.turn(task);
        turn.briefed = true;
        turn.handed_back = false;
        let mut own = out.own(task);
        // A slash command may be the client's own, which no reply follows.
        if !said.text.as_ref().is_some_and(|text| text.starts_with(['/', '!'])) {
            own.outcome(Outcome::Unfinished);
        }
        own.message(said);
    }

    fn notified(&self, task: &TaskName, line: Id, text: &str, out: &mut Observations) {
        for report in framing::notifications(text) {
            let child = agent(&self.session, report.agent);
            out.mention(&child).outcome(match report.status {
                "completed" => Outcome::Completed,
                "failed" => Outcome::Failed,
                _ => Outcome::Interrupted,
            });
            if report.status == "completed" {
                let (coordinate, peer) = (line.child(report.agent), Peer::Task(child.id));
                let said = Said {
                    coordinate,
                    side: Side::Reported,
                    kind: Kind::Result,
                    peer,
                    text: report.result,
                };
                out.own(task).message(said);
            }
        }
    }

    /// Returns whether the text held any teammate's messages.
    fn hear_teammates(
        &mut self,
        task: &TaskName,
        line: Id,
        text: &str,
        out: &mut Observations,
    ) -> bool {
        let messages = framing::teammate_messages(text);
        for (index, &(sender, text)) in messages.iter().enumerate() {
            let (coordinate, peer) =
                (line.child(index.to_string()), address(&self.session, sender, out));
            let [notice, result] = Json::parse(text).fields(["type", "result"]);
            if notice.word() != "idle_notification" {
                let is_brief = *task != self.session && !self.turn(task).briefed;
                let (kind, peer) =
                    if is_brief { (Kind::Spawn, Peer::Parent) } else { (Kind::Message, peer) };
                let text = Some(text.to_owned());
                self.instructed(
                    task,
                    Said { coordinate, side: Side::Received, kind, peer, text },
                    out,
                );
            } else if let Some(result) = result.text() {
                let text = Some(result.into_owned());
                out.own(task).message(Said {
                    coordinate,
                    side: Side::Reported,
                    kind: Kind::Result,
                    peer,
                    text,
                });
            }
        }
        !messages.is_empty()
    }
}

/// A call that sends a message.
pub(super) struct Call<'a> {
    awaited: Awaited,
    pub kind: Kind,
    pub text: Option<String>,
    pub to: Option<Cow<'a, str>>,
}

impl<'a> Call<'a> {
    pub fn read(tool: &str, input: Json<'a>) -> Option<Self> {
        if !matches!(tool, "Agent" | "Task" | "SendMessage" | "SubagentHandback") {
            return None;
        }
        let [prompt, resume, message, content, to, recipient] =
            input.fields(["prompt", "resume", "message", "content", "to", "recipient"]);
        let (awaited, kind, to) = match tool {
            "SendMessage" => (Awaited::Send, Kind::Message, to.or(recipient)),
            "SubagentHandback" => (Awaited::Handback, Kind::Result, Json::default()),
            _ if !resume.word().is_empty() => (Awaited::Resume, Kind::Followup, resume),
            _ => (Awaited::Spawn, Kind::Spawn, Json::default()),
        };
        // Where there is a `message`, `content` is a shortened copy. A request may be an object.
        let text = prompt.or(message).or(content);
        let text = text.exists().then(|| text.text().unwrap_or(text.raw().into()).into_owned());
        Some(Self { awaited, kind, text, to: to.text() })
    }
}

/// Reads an agent's id or name.
pub(super) fn address(session: &TaskName, address: &str, out: &mut Observations) -> Peer<String> {
    let other = match address {
        "main" | "team-lead" => session.clone(),
        _ if is_agent_id(address) => agent(session, address),
        name => return Peer::Named(name.to_owned()),
    };
    out.mention(&other);
    Peer::Task(other.id)
}

/// Ids are 7 or 8 hexadecimal digits or, from version 2.1, `a`, perhaps a name and a dash, and 16.
fn is_agent_id(text: &str) -> bool {
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let digits = text.strip_prefix('a').and_then(|rest| rest.rsplit('-').next());
    matches!(text.len(), 7 | 8) && is_hex(text)
        || digits.is_some_and(|digits| digits.len() == 16 && is_hex(digits))
}
