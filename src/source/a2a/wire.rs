//! What A2A's two dialects put on the wire, read as one.

use std::borrow::Cow;

use serde_json::json;

use super::credentials;
use crate::model::{Outcome, Time};
use crate::source::json::{Json, join, splice};

/// What a record is.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    Request,
    /// A body, or one event of a stream.
    Response,
    Card,
}

/// One line of traffic, without its credentials.
pub(crate) struct Record {
    pub(super) line: String,
    pub(super) direction: Direction,
    pub(super) at: Option<Time>,
    pub(super) agent: Option<String>,
    /// Only an envelope names it.
    pub(super) exchange: Option<String>,
}

impl Record {
    /// Puts what is passing now in an envelope. A body that is not JSON becomes a string.
    pub fn wrap(direction: Direction, agent: Option<&str>, exchange: &str, body: &[u8]) -> Self {
        let (at, text) = (Time::now(), String::from_utf8_lossy(body));
        let text = text.trim_start_matches('\u{feff}');
        let body = if Json::parse(text).exists() { clean(text) } else { json!(text).to_string() };
        let [a2a, name, id] = [json!(direction), json!(agent), json!(exchange)];
        Self {
            line: format!(
                r#"{{"a2a":{a2a},"at":"{at}","agent":{name},"exchange":{id},"body":{body}}}"#
            ),
            direction,
            at: Some(at),
            agent: agent.map(str::to_owned),
            exchange: Some(exchange.to_owned()),
        }
    }

    pub(super) fn bare(direction: Direction, text: &str, agent: Option<String>) -> Self {
        Self { line: clean(text), direction, at: None, agent, exchange: None }
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        let [direction, at, agent, exchange, version, method] =
            Json::parse(line).fields(["a2a", "at", "agent", "exchange", "jsonrpc", "method"]);
        if version.exists() {
            let direction = if method.exists() { Direction::Request } else { Direction::Response };
            return Some(Self::bare(direction, line, None));
        }
        Some(Self {
            direction: serde_json::from_str(direction.raw()).ok()?,
            at: at.word().parse().ok(),
            agent: agent.text().map(Into::into),
            exchange: Some(identifier(exchange)?.into()),
            line: clean(line),
        })
    }

    pub(super) fn body(&self) -> &str {
        if self.exchange.is_some() { Json::parse(&self.line).get("body").raw() } else { &self.line }
    }

    /// The same, with one of its values replaced.
    pub(super) fn with(&self, old: Json<'_>, new: Json<'_>) -> Self {
        let line = splice(&self.line, [(old, new.raw())]);
        Self { line, agent: self.agent.clone(), exchange: self.exchange.clone(), ..*self }
    }

    /// What a request has in common with its responses.
    pub(super) fn exchange_key(&self) -> String {
        let key = self.exchange.as_deref();
        key.unwrap_or_else(|| Json::parse(&self.line).get("id").raw()).to_owned()
    }

    pub(super) fn is_a2a(&self) -> bool {
        let body = Object::parse(self.body());
        let method = body.get("method").word();
        self.exchange.is_some()
            || is_send(method)
            || matches!(method, "GetTask" | "CancelTask" | "SubscribeToTask" | "tasks/resubscribe")
            // MCP has methods of these names, but its parameter is `taskId`.
            || matches!(method, "tasks/get" | "tasks/cancel")
                && body.get("params").get("id").exists()
            || !Payload::all(body.get("result")).is_empty()
    }
}

/// JSON on one line. It can have line breaks only between its tokens.
fn clean(json: &str) -> String {
    credentials::remove(json.trim()).replace(['\r', '\n'], " ")
}

pub(super) fn is_send(method: &str) -> bool {
    matches!(method, "message/send" | "message/stream" | "SendMessage" | "SendStreamingMessage")
}

/// The agent's name, if this is an Agent Card.
pub(crate) fn card_name(card: &str) -> Option<Cow<'_, str>> {
    let card = Object::parse(card);
    let has_endpoint = card.get("url").or(card.get("supportedInterfaces")).exists();
    card.get("name").text().filter(|_| has_endpoint && card.get("capabilities").exists())
}

fn identifier(id: Json<'_>) -> Option<Cow<'_, str>> {
    id.text().or_else(|| id.number().map(|_| id.raw().into())).filter(|id| !id.is_empty())
}

/// A JSON object in which `task_id` is `taskId`, as it is to the SDKs.
pub(super) struct Object<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Self {
        Self::of(Json::parse(text))
    }

    pub fn of(json: Json<'a>) -> Self {
        Self(json.members().collect())
    }

    pub fn get(&self, name: &str) -> Json<'a> {
        let letters = || name.bytes().map(|byte| byte.to_ascii_lowercase());
        let is_meant =
            |key: &str| key == name || key.bytes().filter(|byte| *byte != b'_').eq(letters());
        let found = self.0.iter().rev().find(|(key, value)| is_meant(key) && value.raw() != "null");
        found.map(|(_, value)| *value).unwrap_or_default()
    }

    pub fn object(&self, name: &str) -> Self {
        Self::of(self.get(name))
    }

    pub fn id(&self, name: &str) -> Option<Cow<'a, str>> {
        identifier(self.get(name))
    }

    /// The text parts of a message or an artifact, or else its data parts. Files are left to the
    /// transcript.
    pub fn text(&self, is_chunked: bool) -> Option<String> {
        let parts: Vec<_> = self.get("parts").items().map(Self::of).collect();
        let texts = parts.iter().filter_map(|part| part.get("text").text());
        let text = if is_chunked {
            texts.reduce(|all, chunk| Cow::Owned(all.into_owned() + &chunk))
        } else {
            join(texts)
        };
        let data = parts.iter().map(|part| part.get("data")).filter(|data| data.exists());
        let data = data.filter_map(super::canonical::text).map(Cow::Owned);
        text.or_else(|| join(data)).map(Cow::into_owned)
    }

    pub fn is_from_client(&self) -> bool {
        matches!(self.get("role").raw(), r#""user""# | r#""ROLE_USER""# | "1")
    }
}

/// What a result is about.
pub(super) enum Payload<'a> {
    Task(Object<'a>),
    Message(Object<'a>),
    Status(Object<'a>),
    Artifact(Object<'a>),
}

impl<'a> Payload<'a> {
    /// One, unless the result is a list of tasks or about none.
    pub fn all(result: Json<'a>) -> Vec<(Json<'a>, Self)> {
        let outer = Object::of(result);
        let wrapped = ["task", "message", "statusUpdate", "artifactUpdate"]
            .into_iter()
            .map(|wrapper| outer.get(wrapper))
            .find(|inner| inner.exists());
        let found = outer.get("tasks").items().chain([wrapped.unwrap_or(result)]);
        found.filter_map(|json| Some((json, Self::of(Object::of(json))?))).collect()
    }

    /// Told by shape, since 1.0 has no `kind`.
    fn of(object: Object<'a>) -> Option<Self> {
        let has = |name| object.get(name).exists();
        let has_state = object.get("status").get("state").exists();
        Some(match () {
            () if has("messageId") && has("role") => Self::Message(object),
            () if has("taskId") && has("artifact") => Self::Artifact(object),
            () if has("taskId") && has_state => Self::Status(object),
            () if has("id") && has_state => Self::Task(object),
            () => return None,
        })
    }

    pub fn fields(&self) -> &Object<'a> {
        let (Self::Task(it) | Self::Message(it) | Self::Status(it) | Self::Artifact(it)) = self;
        it
    }

    pub fn task(&self) -> Option<Cow<'a, str>> {
        self.fields().id(if matches!(self, Self::Task(_)) { "id" } else { "taskId" })
    }

    pub fn timestamp(&self) -> Option<Time> {
        self.fields().get("status").get("timestamp").word().parse().ok()
    }
}

/// A task's state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Running,
    /// For input or for authentication.
    Waiting,
    Ended(Outcome),
}

impl Stage {
    pub fn of(status: &Object<'_>) -> Self {
        match state(status) {
            "input-required" | "auth-required" => Self::Waiting,
            "completed" => Self::Ended(Outcome::Completed),
            "failed" | "rejected" => Self::Ended(Outcome::Failed),
            "canceled" => Self::Ended(Outcome::Interrupted),
            _ => Self::Running,
        }
    }
}

/// A status's state as 0.3 spells it. It is kept in the clear, so it is never the agent's own word.
pub(super) fn state(status: &Object<'_>) -> &'static str {
    const STATES: [&str; 8] = [
        "submitted",
        "working",
        "input-required",
        "auth-required",
        "completed",
        "failed",
        "rejected",
        "canceled",
    ];

    let state = status.get("state").word().to_ascii_lowercase().replace('_', "-");
    let state = state.trim_start_matches("task-state-").replace("cancelled", "canceled");
    STATES.into_iter().find(|known| *known == state).unwrap_or("unknown")
}
