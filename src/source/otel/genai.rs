//! What one span says. It cannot say which agent it belongs to, so each span that is no agent is
//! filed under its parent and offers what it saw; `link::traces` chooses among the offers.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::attributes::{Attributes, number};
use crate::model::{
    ActionOutcome, Basis, Executor, Fact, Id, Kind, Outcome, Peer, Setting, Side, Source, Time,
    Tokens,
};
use crate::source::json::{Json, join};
use crate::source::{Calls, Capture, Observations, Place, Said, TaskName};

/// The service and the instrumentation that a span came from.
pub(super) struct Producer {
    pub service: Option<String>,
    pub name: Option<String>,
    pub version: Option<String>,
}

pub(super) struct Span<'a> {
    name: TaskName,
    parent: Option<TaskName>,
    /// Its parent may be another service's, and so of another project.
    is_entry: bool,
    /// Nanoseconds since 1970.
    start: u64,
    end: u64,
    /// What went wrong, which may be empty, if anything did.
    error: Option<Cow<'a, str>>,
    attributes: Attributes<'a>,
}

impl<'a> Span<'a> {
    /// `None` if it lacks valid ids.
    pub fn read(span: Json<'a>) -> Option<Self> {
        const PARENT_IS_REMOTE: u64 = 0x200;

        let [trace, id, parent, start, end, status, kind, flags] = span.fields([
            "traceId",
            "spanId",
            "parentSpanId",
            "startTimeUnixNano",
            "endTimeUnixNano",
            "status",
            "kind",
            "flags",
        ]);
        // A span's id is unique only within its trace.
        let trace = Id::of(Source::Otel.as_str(), hex_id::<16>(trace)?);
        let name = |id| {
            let native = hex_id::<8>(id)?;
            Some(TaskName { id: trace.child(&native), source: Source::Otel, native })
        };
        let (name, parent) = (name(id)?, name(parent));
        let [code, message] = status.fields(["code", "message"]);
        let failed = code.number() == Some(2) || code.word() == "STATUS_CODE_ERROR";
        let start = number(start).unwrap_or_default();
        Some(Self {
            parent: parent.filter(|parent| *parent != name),
            name,
            is_entry: number(flags).is_some_and(|flags| flags & PARENT_IS_REMOTE != 0)
                || matches!(
                    kind.raw().trim_matches('"'),
                    "2" | "5" | "SPAN_KIND_SERVER" | "SPAN_KIND_CONSUMER"
                ),
            start,
            end: number(end).unwrap_or_default().max(start),
            error: failed.then(|| message.text().unwrap_or_default()),
            attributes: Attributes::of(span),
        })
    }

    pub fn capture(&self, producer: &Producer, bytes: Vec<u8>) -> Capture {
        let mut observed = Observations::default();
        let out = &mut observed;
        let operation = self.attributes.text("gen_ai.operation.name").unwrap_or_default();
        let agent = self.attributes.text("gen_ai.agent.name");
        // With no name it is a whole workflow, which only wraps its agents.
        let agent = agent.filter(|_| operation == "invoke_agent");
        let shares_transcript = agent.is_none() && !self.is_entry;
        let task = self.parent.as_ref().filter(|_| shares_transcript).unwrap_or(&self.name);

        move_to(out, self.start);
        if let Some(agent) = agent {
            self.agent(&agent, producer, out);
        } else {
            match &self.parent {
                Some(parent) => out.mention(parent).fact(Fact::Includes(self.name.id)),
                None => out.own(task).fact(Fact::Outermost),
            }
            out.own(task);
            match &*operation {
                "chat" | "generate_content" | "text_completion" => self.model_call(task, out),
                "execute_tool" => self.tool_call(task, out),
                "agent_handoff" => self.handoff(task, out),
                _ => {}
            }
        }
        // An SDK that was given no name makes one up.
        let service = producer.service.clone().filter(|name| !name.starts_with("unknown_service"));
        let place = Place { service, ..Place::default() };
        Capture { task: task.clone(), record: self.name.id, bytes, place, observed }
    }

    /// Notes its arguments, if it is a tool call that has them.
    pub fn detail(&self, calls: &mut Calls) {
        let keys = ["gen_ai.tool.call.arguments", "tool_arguments"];
        if let Some(key) = keys.into_iter().find(|key| self.attributes.has(key)) {
            calls.given_text(self.name.id, &self.attributes.json(key));
        }
    }

    fn agent(&self, name: &str, producer: &Producer, out: &mut Observations) {
        let task = &self.name;
        if let Some(parent) = &self.parent {
            out.mention(parent);
            let call = Some(parent.id);
            out.own(task).fact(Fact::Parent { task: parent.id, basis: Basis::Stated, call });
        }
        let mut notes = out.own(task);
        notes.fact(Fact::Agent);
        notes.name(name);
        notes.set(Setting::Role, Some(name));
        notes.set(Setting::Client, producer.name.as_ref());
        notes.set(Setting::ClientVersion, producer.version.as_ref());
        notes.message(self.said(Kind::Prompt, self.instruction()));
        self.model(task, out);

        move_to(out, self.end);
        let mut notes = out.own(task);
        if let Some(error) = &self.error {
            notes.set(Setting::Error, Some(error));
            notes.outcome(Outcome::Failed);
        } else {
            let result = self.attributes.text("final_result").map(Into::into);
            notes.message(self.said(Kind::Result, result.or_else(|| self.answer())));
            notes.outcome(Outcome::Completed);
        }
    }

    fn model_call(&self, task: &TaskName, out: &mut Observations) {
        out.own(task).fact(Fact::Call(self.name.id));
        if let text @ Some(_) = self.instruction() {
            out.own(task).message(self.said(Kind::Prompt, text));
        }
        self.model(task, out);
        move_to(out, self.end);
        out.own(task).message(self.said(Kind::Result, self.answer()));
    }

    fn tool_call(&self, task: &TaskName, out: &mut Observations) {
        let tool = self.attributes.text("gen_ai.tool.name").unwrap_or("unknown".into());
        let outcome = if self.error.is_some() { ActionOutcome::Failed } else { ActionOutcome::Ok };
        let by = self.attributes.has("mcp.method.name").then_some(Executor::Mcp);
        let mut notes = out.own(task);
        notes.fact(Fact::Call(self.name.id));
        notes.action(self.name.id, Some(&tool), outcome, by);
    }

    fn handoff(&self, task: &TaskName, out: &mut Observations) {
        if let Some(to) = self.attributes.text("gen_ai.handoff.to_agent") {
            out.own(task)
                .message(Said { peer: Peer::Named(to.into()), ..self.said(Kind::Spawn, None) });
        }
    }

    fn model(&self, task: &TaskName, out: &mut Observations) {
        let text = |keys: [&str; 2]| keys.iter().find_map(|key| self.attributes.text(key));
        let count = |keys: &[&str]| {
            let mut keys = keys.iter().map(|key| format!("gen_ai.usage.{key}"));
            keys.find_map(|key| self.attributes.number(&key)).unwrap_or_default()
        };
        let mut notes = out.own(task);
        notes.set(Setting::Model, text(["gen_ai.response.model", "gen_ai.request.model"]));
        notes.set(Setting::Provider, text(["gen_ai.provider.name", "gen_ai.system"]));
        for tool in Json::parse(&self.attributes.json("gen_ai.tool.definitions")).items() {
            notes.set(Setting::Tool, tool.get("name").or(tool.get("function").get("name")).text());
        }
        let tokens = Tokens {
            input: count(&["input_tokens", "prompt_tokens"]),
            cached: count(&["cache_read.input_tokens"]),
            output: count(&["output_tokens", "completion_tokens"]),
        };
        if tokens != Tokens::default() {
            notes.usage(self.name.id, tokens);
        }
    }

    /// What the model was told since it last spoke. All before that is history.
    fn instruction(&self) -> Option<String> {
        let input = self.attributes.json("gen_ai.input.messages");
        let messages: Vec<_> = Json::parse(&input).items().collect();
        let latest = messages.rsplit(|message| message.get("role").word() == "assistant").next()?;
        let told = latest.iter().filter(|message| message.get("role").word() == "user");
        join(told.flat_map(|message| message.get("parts").items()).filter_map(text)).map(Into::into)
    }

    /// What the model said, unless it went on to call a tool.
    fn answer(&self) -> Option<String> {
        let output = self.attributes.json("gen_ai.output.messages");
        let parts: Vec<_> = Json::parse(&output).items().last()?.get("parts").items().collect();
        let is_call = |part: &Json<'_>| {
            // The OpenAI Agents instrumentation prints a call as a Python dictionary.
            let is_dump =
                |text: Cow<'_, str>| text.starts_with("{'") && text.contains("'tool_calls': [");
            part.get("type").word() == "tool_call" || text(*part).is_some_and(is_dump)
        };
        if parts.iter().any(is_call) {
            return None;
        }
        join(parts.into_iter().filter_map(text)).map(Into::into)
    }

    fn said(&self, kind: Kind, text: Option<String>) -> Said {
        let side = if kind == Kind::Prompt { Side::Received } else { Side::Posted };
        Said { coordinate: self.name.id.child(kind.as_str()), side, kind, peer: Peer::Parent, text }
    }
}

fn text(part: Json<'_>) -> Option<Cow<'_, str>> {
    let [kind, content] = part.fields(["type", "content"]);
    content.text().filter(|_| kind.word() == "text")
}

fn move_to(out: &mut Observations, nanos: u64) {
    const PER_MILLI: u64 = 1_000_000;

    out.place(Time::from_millis((nanos / PER_MILLI).cast_signed()), nanos % PER_MILLI);
}

/// OTLP/JSON has ids in hexadecimal, but protobuf's own JSON printers write base64.
fn hex_id<const BYTES: usize>(id: Json<'_>) -> Option<String> {
    let id = id.text()?;
    let decoded = [hex::decode(&*id).ok(), BASE64_STANDARD.decode(&*id).ok()];
    let bytes = decoded.into_iter().flatten().find(|bytes| bytes.len() == BYTES)?;
    (bytes != [0; BYTES]).then(|| hex::encode(bytes))
}
