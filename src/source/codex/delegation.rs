//! Messages between threads, under both of Codex's protocols.
//!
//! The first addresses threads by id and is plain text. The second addresses them by agent path,
//! and usually only the provider can read its instructions. Under either, a model may make its
//! calls from a script, and then only events show what was sent.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::record::Payload;
use super::rollout::{Class, Rollout};
use super::thread;
use crate::model::{Basis, Fact, Id, Kind, Peer, Setting, Side};
use crate::source::json::{Json, join};
use crate::source::{Observations, Said, between, is_uuid};

/// A call whose output says something about messages.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Awaited {
    Sending,
    Status,
}

impl Rollout {
    /// Reads a direct call. Returns whether it sends a message.
    pub fn delegate(&mut self, call: &Payload<'_>, out: &mut Observations) -> bool {
        if call.namespace.word().starts_with("mcp__") {
            return false;
        }
        let coordinate = self.call(call.call());
        let Some(kind) = sends(call.name.word()) else {
            let script_waits =
                || call.name.word() == "exec" && call.input.raw().contains("wait_agent");
            if matches!(call.name.word(), "wait" | "wait_agent") || script_waits() {
                self.state.awaited.insert(coordinate, Awaited::Status);
            }
            return false;
        };
        let json = call.arguments.text().unwrap_or_default();
        let (text, address) = arguments(Json::parse(&json));
        let peer = address.map_or(Peer::Unknown, |address| self.address(&address, kind, out));
        self.state.awaited.insert(coordinate, Awaited::Sending);
        self.send(coordinate, kind, peer, text, out);
        true
    }

    /// Reads a call's output. Returns whether the call sent a message.
    pub fn answer(&mut self, item: &Payload<'_>, out: &mut Observations) -> bool {
        let call = self.call(item.call());
        let Some(awaited) = self.state.awaited.remove(&call) else { return false };
        if let Awaited::Status = awaited {
            // In the legacy layout, what a script printed is the only trace of what it was told.
            let parts = item.output.items().filter_map(|part| part.get("text").text());
            for printed in parts.chain(item.output.text()) {
                self.statuses(call, Json::parse(&printed).get("status"), out);
            }
            return false;
        }
        let text = item.output.joined_text().unwrap_or_default();
        let output = Json::parse(&text);
        // An accepted call answers with JSON or with nothing.
        if !output.exists() && !text.trim().is_empty() {
            let mut own = out.own(&self.thread.task);
            own.fact(Fact::Refused(call));
            own.set(Setting::Error, Some(text));
            return true;
        }
        let [child, nickname] = output.fields(["agent_id", "nickname"]);
        if child.exists() {
            self.spawned(call, child.word(), out);
            out.mention(&thread(child.word())).set(Setting::Agent, nickname.text());
        }
        true
    }

    /// Reads the event by which the second protocol says which thread a call reached.
    pub fn activity(&mut self, event: &Payload<'_>, out: &mut Observations) {
        let (call, id) = (self.call(event.call()), event.agent_thread_id.word());
        let kind = match event.activity.word() {
            _ if id.is_empty() => return,
            "started" => Kind::Spawn,
            "interacted" => Kind::Message,
            _ => return,
        };
        let (other, path) = (thread(id), event.agent_path.text().unwrap_or_default());
        self.state.addresses.insert(self.call(&path), other.id);
        out.mention(&other).name(&path);
        match kind {
            Kind::Spawn => self.spawned(call, id, out),
            _ => out.own(&self.thread.task).fact(Fact::Routed {
                call,
                to: other.id,
                answered: false,
            }),
        }
        if is_scripted(event) {
            self.send(call, kind, Peer::Task(other.id), None, out);
        }
    }

    /// Reads the event that is the only trace of a first-protocol call from a script.
    pub fn scripted_call(&mut self, event: &Payload<'_>, out: &mut Observations) {
        if !is_scripted(event) {
            return;
        }
        let call = self.call(event.call());
        let Some(kind) = sends(event.tool.word()) else {
            if event.tool.word() == "wait" {
                self.statuses(call, event.agents_states, out);
            }
            return;
        };
        let receiver = event.receiver_thread_ids.items().last().map(Json::word);
        let peer = receiver.map_or(Peer::Unknown, |id| self.address(id, Kind::Message, out));
        match receiver {
            Some(id) if event.status.word() != "failed" && kind == Kind::Spawn => {
                self.spawned(call, id, out)
            }
            Some(_) if event.status.word() != "failed" => {}
            _ => out.own(&self.thread.task).fact(Fact::Refused(call)),
        }
        self.send(call, kind, peer, event.prompt.text(), out);
    }

    /// Reads what older versions pass on inside an ordinary message. Returns whether it was that.
    pub fn relayed(&mut self, item: &Payload<'_>, out: &mut Observations) -> bool {
        // Most messages are neither, and need not be decoded.
        let content = item.content.raw();
        let marker =
            if item.role.word() == "user" { "<subagent_notification>" } else { r#"\"author\":"# };
        let head = &content.as_bytes()[..content.len().min(128)];
        if memchr::memmem::find(head, marker.as_bytes()).is_none() {
            return false;
        }
        let text = item.content.joined_text().unwrap_or_default();
        if item.role.word() == "user" {
            let [id, old_id, status] =
                notification(&text).fields(["agent_path", "agent_id", "status"]);
            let coordinate = self.next(Class::Mail);
            self.report(coordinate, id.or(old_id).word(), status, out);
            return true;
        }
        let mail = serde_json::from_str::<Payload<'_>>(&text).ok();
        let mail = mail.filter(|mail| mail.author.exists() && mail.trigger_turn.exists());
        mail.map(|mail| self.mail(&mail, out)).is_some()
    }

    /// Reads a receipt of the second protocol.
    pub fn mail(&mut self, mail: &Payload<'_>, out: &mut Observations) {
        let plain = mail.content.joined_text().unwrap_or_default();
        let parts = mail.content.items().map(|part| part.get("encrypted_content"));
        let sealed = join(parts.chain([mail.encrypted_content]).filter_map(Json::text));
        let (heading, body) = match plain.strip_prefix("Message Type: ") {
            Some(rest) => {
                (rest.lines().next(), rest.split_once("\nPayload:\n").map_or("", |split| split.1))
            }
            None => (None, &*plain),
        };
        let status = notification(body).get("status");
        let (kind, text) = if status.exists() {
            let Some(answer) = status.get("completed").text() else { return };
            (Kind::Result, answer)
        } else {
            let kind = match heading {
                Some("FINAL_ANSWER") => Kind::Result,
                _ if self.thread.parent.is_none() => Kind::Message,
                _ => self.instruction(heading == Some("NEW_TASK") || mail.trigger_turn.is_true()),
            };
            (kind, sealed.unwrap_or(Cow::Borrowed(body)))
        };
        let author = mail.author.text().unwrap_or_default();
        let said = Said {
            coordinate: self.next(Class::Mail),
            side: Side::Received,
            kind,
            peer: self.address(&author, Kind::Message, out),
            text: Some(text.into_owned()),
        };
        out.own(&self.thread.task).message(said);
    }

    fn send(
        &mut self,
        coordinate: Id,
        kind: Kind,
        peer: Peer<String>,
        text: Option<Cow<'_, str>>,
        out: &mut Observations,
    ) {
        if let Peer::Task(child) = peer {
            self.state.reported.remove(&child);
        }
        let said = Said { coordinate, side: Side::Sent, kind, peer, text: text.map(Into::into) };
        out.own(&self.thread.task).message(said);
    }

    fn spawned(&self, call: Id, child: &str, out: &mut Observations) {
        let link =
            Fact::Parent { task: self.thread.task.id, basis: Basis::Stated, call: Some(call) };
        out.mention(&thread(child)).fact(link);
    }

    fn statuses(&mut self, call: Id, statuses: Json<'_>, out: &mut Observations) {
        for (child, status) in statuses.members() {
            self.report(call.child(&*child), &child, status, out);
        }
    }

    /// Reads a child's status, which may be told any number of times.
    fn report(&mut self, coordinate: Id, child: &str, status: Json<'_>, out: &mut Observations) {
        let Some(text) = status.get("completed").text() else { return };
        let peer = self.address(child, Kind::Result, out);
        if let Peer::Task(child) = peer
            && self.state.reported.insert(child, text.len()) == Some(text.len())
        {
            return;
        }
        let said = Said {
            coordinate,
            side: Side::Reported,
            kind: Kind::Result,
            peer,
            text: Some(text.into()),
        };
        out.own(&self.thread.task).message(said);
    }

    /// Reads a thread id, an agent path, or a name relative to this thread's path.
    fn address(&self, address: &str, kind: Kind, out: &mut Observations) -> Peer<String> {
        if is_uuid(address) && kind != Kind::Spawn {
            let other = thread(address);
            out.mention(&other);
            return Peer::Task(other.id);
        }
        let own = &self.thread.path;
        let path =
            if address.starts_with('/') { address.to_owned() } else { format!("{own}/{address}") };
        let is_parent = own.rsplit_once('/').is_some_and(|(above, _)| above == path);
        let known = self.state.addresses.get(&self.call(&path)).filter(|_| kind != Kind::Spawn);
        match (&self.thread.parent, known) {
            (Some(parent), _) if is_parent => Peer::Task(parent.id),
            (_, Some(id)) => Peer::Task(*id),
            _ => Peer::Named(path),
        }
    }
}

/// The kind of message that a tool sends.
pub(super) fn sends(tool: &str) -> Option<Kind> {
    match tool {
        "spawn_agent" => Some(Kind::Spawn),
        "send_message" | "send_input" => Some(Kind::Message),
        "followup_task" | "assign_task" => Some(Kind::Followup),
        _ => None,
    }
}

/// The text of a sending call, and whom it is for.
pub(super) fn arguments(arguments: Json<'_>) -> (Option<Cow<'_, str>>, Option<Cow<'_, str>>) {
    let [message, items, name, target, id] =
        arguments.fields(["message", "items", "task_name", "target", "id"]);
    (message.or(items).joined_text(), name.or(target).or(id).text())
}

fn is_scripted(event: &Payload<'_>) -> bool {
    event.call().starts_with("exec-")
}

fn notification(text: &str) -> Json<'_> {
    let inner = between(text, "<subagent_notification>", "</subagent_notification>");
    Json::parse(inner.filter(|_| text.starts_with('<')).unwrap_or_default())
}
