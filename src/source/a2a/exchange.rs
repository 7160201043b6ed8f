//! A request and its responses, as captures. Files and the proxy both come through here.

use std::borrow::Cow;
use std::collections::HashMap;

use super::BODY_LIMIT;
use super::wire::{self, Object, Payload, Record, Stage};
use crate::model::{Basis, Fact, Id, Kind, Outcome, Peer, Setting, Side, Source};
use crate::source::json::Json;
use crate::source::observations::Scribe;
use crate::source::{Capture, Observations, Place, Said, TaskName};

/// What one exchange needs to know of earlier ones.
#[derive(Default)]
pub(crate) struct Roster {
    /// Each task's context, and whether it has ended.
    tasks: HashMap<Id, (Option<Id>, bool)>,
    /// The stand-in that holds each task's first message, by a digest that is never stored.
    openings: HashMap<Id, Id>,
    records: u64,
}

impl Roster {
    /// Past this many tasks it starts afresh, as after a restart.
    const MOST_TASKS: usize = 1 << 20;

    /// The next record's place, with room for all the messages in it.
    fn next(&mut self) -> u64 {
        self.records += 1;
        self.records << 20
    }

    fn learn(&mut self, task: &TaskName, payload: &Payload<'_>) {
        if self.tasks.len() == Self::MOST_TASKS {
            self.tasks.clear();
            self.openings.clear();
        }
        let (context, ended) = self.tasks.entry(task.id).or_default();
        *context = context_of(payload.fields()).or(*context);
        *ended |= matches!(Stage::of(&payload.fields().object("status")), Stage::Ended(_));
    }

    /// A2A has no parent field. A task that a message refers to is taken for its sender, unless it
    /// has ended or may be an earlier turn of the same conversation.
    fn caller(&self, message: &Object<'_>) -> Option<TaskName> {
        let context = context_of(message);
        let named = message.get("referenceTaskIds").items().filter_map(Json::text);
        let mut callers = named.map(|id| TaskName::new(Source::A2a, &id)).filter(|task| {
            self.tasks.get(&task.id).map_or(context.is_none(), |&(theirs, ended)| {
                !ended && (context.is_none() || context != theirs)
            })
        });
        callers.next().filter(|_| callers.next().is_none())
    }
}

fn context_of(object: &Object<'_>) -> Option<Id> {
    object.id("contextId").map(|context| Id::of("a2a-context", &*context))
}

/// One request, and what has been answered so far.
pub(crate) struct Exchange {
    id: Id,
    answers: u64,
    /// The task that it is about, or the stand-in for one that the agent has yet to name.
    task: Option<TaskName>,
    opening: Option<Opening>,
    /// Artifacts that may still grow. One that has outgrown the limit has no text.
    artifacts: Vec<(Id, Option<String>)>,
}

/// A message that starts a task, until the agent names that task.
struct Opening {
    message: String,
    /// Tells a retry from another message with the same id.
    wording: Id,
    caller: Option<TaskName>,
    ordinal: u64,
    /// Held until it is sealed.
    request: Option<Record>,
}

impl Exchange {
    /// Takes a request. One that starts a task is held: see [`Self::unanswered`].
    pub fn open(request: Record, roster: &mut Roster, out: &mut Vec<Capture>) -> Self {
        let (body, ordinal) = (Object::parse(request.body()), roster.next());
        let (method, params) = (body.get("method").word(), body.object("params"));
        let message = params.object("message");
        let message_id = message.id("messageId").unwrap_or_default();
        // The client chooses a bare request's id, and may use it again.
        let mut id = Id::of("a2a-exchange", request.exchange_key()).child(method);
        if request.exchange.is_some() {
            id = id.child(request.at.unwrap_or_default().to_string());
        }
        let mut exchange = Self::unasked(id.child(&*message_id));
        let named = |id: Option<Cow<'_, str>>| id.map(|id| TaskName::new(Source::A2a, &id));
        if !wire::is_send(method) {
            // Asking after a task does not show that there is one.
            let task = named(params.id("taskId").or_else(|| params.id("id")));
            exchange.task = task.filter(|task| roster.tasks.contains_key(&task.id));
            let task = exchange.task.as_ref();
            out.push(capture(task, exchange.id, &request, ordinal, |_| {}));
        } else if let Some(task) = named(message.id("taskId")) {
            out.push(capture(Some(&task), exchange.id, &request, ordinal, |notes| {
                notes.message(said(&task, &message, Kind::Followup));
            }));
            exchange.task = Some(task);
        } else {
            let wording = Id::of("a2a-wording", message.text(false).unwrap_or_default());
            let (caller, message) = (roster.caller(&message), message_id.into_owned());
            let native = if message.is_empty() { exchange.id.to_string() } else { message.clone() };
            exchange.task = Some(TaskName { id: exchange.id, source: Source::A2a, native });
            exchange.opening =
                Some(Opening { message, wording, caller, ordinal, request: Some(request) });
        }
        exchange
    }

    /// For responses whose request was not recorded.
    pub(super) fn unasked(id: Id) -> Self {
        Self { id, answers: 0, task: None, opening: None, artifacts: Vec::new() }
    }

    /// A request that is still held, under its stand-in.
    pub fn unanswered(&self) -> Option<Capture> {
        self.opening.as_ref()?.capture(self.task.as_ref()?, self.id)
    }

    /// Takes a response, or one event of a stream.
    pub fn answer(&mut self, response: &Record, roster: &mut Roster, out: &mut Vec<Capture>) {
        self.answers += 1;
        let (record, body) =
            (self.id.child(self.answers.to_string()), Object::parse(response.body()));
        let (result, ordinal) = (body.get("result"), roster.next());
        if wire::card_name(result.raw()).is_some() {
            return out.push(card(response));
        }
        let payloads = Payload::all(result);
        if payloads.is_empty() {
            out.extend(self.release());
            let error = body.get("error").get("message").text();
            return out.push(capture(self.task.as_ref(), record, response, ordinal, |notes| {
                if self.opening.is_some() && !result.exists() {
                    notes.outcome(Outcome::Failed);
                }
                notes.set(Setting::Error, error);
            }));
        }
        let is_list = result.get("tasks").exists();
        for (json, payload) in payloads {
            let named = payload.task().map(|id| TaskName::new(Source::A2a, &id));
            let facts = match &named {
                Some(task) => self.learn_name(task, roster, out),
                None => {
                    out.extend(self.release());
                    Vec::new()
                }
            };
            let task = named.or_else(|| self.task.clone()).unwrap_or_else(|| {
                TaskName::new(Source::A2a, &payload.fields().id("messageId").unwrap_or_default())
            });
            roster.learn(&task, &payload);
            // Each listed task gets only its own part, so that none shows another's content.
            let part = is_list.then(|| response.with(result, json));
            let record = record.child(payload.fields().get("status").get("state").word());
            let record = record.child(payload.timestamp().unwrap_or_default().to_string());
            let is_news = !facts.is_empty() || self.is_news(&payload);
            let mut capture =
                capture(Some(&task), record, part.as_ref().unwrap_or(response), ordinal, |notes| {
                    facts.into_iter().for_each(|fact| notes.fact(fact));
                    self.observe(&task, &payload, notes);
                });
            if !is_news {
                capture.observed.tasks.clear();
            }
            out.push(capture);
            if is_list {
                self.artifacts.clear();
            }
        }
    }

    /// Each observation has the task linked again, which takes longer the more there are. A chunk
    /// from the middle of an artifact shows only that the task is alive, so few need to say it.
    fn is_news(&self, payload: &Payload<'_>) -> bool {
        const PULSE: u64 = 256;

        !matches!(payload, Payload::Artifact(update) if !update.get("lastChunk").is_true())
            || self.answers % PULSE == 1
    }

    /// The same, which is then held no longer.
    pub fn release(&mut self) -> Option<Capture> {
        let capture = self.unanswered();
        self.opening.as_mut()?.request = None;
        capture
    }

    /// Gives the opening message to the task that it turned out to start.
    fn learn_name(
        &mut self,
        task: &TaskName,
        roster: &mut Roster,
        out: &mut Vec<Capture>,
    ) -> Vec<Fact> {
        let Some(opening) = self.opening.take() else { return Vec::new() };
        self.task = Some(task.clone());
        // A held request may be under its stand-in too, from when its file ended there. A sealed
        // one comes back in the task's history.
        let repeated = if opening.request.is_some() { self.id } else { task.id };
        out.extend(opening.capture(task, self.id));
        let mut facts = vec![Fact::Includes(self.id), Fact::Echo(repeated.child(&opening.message))];
        if opening.request.is_none() {
            let sent = task.id.child(&opening.message).child(opening.wording.0);
            let first = *roster.openings.entry(sent).or_insert(self.id);
            if first != self.id {
                // The answer that claimed the first attempt may be what could not be sealed.
                facts.extend([Fact::Includes(first), Fact::Echo(self.id.child(&opening.message))]);
            }
        }
        facts
    }

    fn observe(&mut self, task: &TaskName, payload: &Payload<'_>, notes: &mut Scribe<'_>) {
        let fields = payload.fields();
        let status = fields.object("status");
        match payload {
            Payload::Message(message) if payload.task().is_some() => {
                notes.message(said(task, message, Kind::Message));
            }
            Payload::Message(message) => {
                notes.message(said(task, message, Kind::Result));
                notes.outcome(Outcome::Completed);
            }
            Payload::Artifact(_) => {
                self.grow(task, &fields.object("artifact"), fields.get("append").is_true());
                if fields.get("lastChunk").is_true() {
                    self.artifacts.pop().into_iter().for_each(|whole| notes.message(result(whole)));
                }
            }
            Payload::Status(_) => self.observe_status(task, &status, notes),
            Payload::Task(_) => {
                let latest = status.object("message").id("messageId");
                let history = fields.get("history").items().map(Object::of);
                for (index, message) in history.enumerate() {
                    let kind = match (message.is_from_client(), index) {
                        (true, 0) => Kind::Prompt,
                        (true, _) => Kind::Followup,
                        (false, _) if message.id("messageId") == latest => continue,
                        (false, _) => Kind::Message,
                    };
                    notes.message(said(task, &message, kind));
                }
                for artifact in fields.get("artifacts").items() {
                    self.grow(task, &Object::of(artifact), false);
                    if Stage::of(&status) != Stage::Running {
                        self.deliver_artifacts(notes);
                    }
                }
                self.observe_status(task, &status, notes);
            }
        }
    }

    fn observe_status(&mut self, task: &TaskName, status: &Object<'_>, notes: &mut Scribe<'_>) {
        let stage = Stage::of(status);
        if stage != Stage::Running {
            self.deliver_artifacts(notes);
        }
        let (kind, outcome) = match stage {
            Stage::Ended(outcome) => (Kind::Result, outcome),
            Stage::Running | Stage::Waiting => (Kind::Message, Outcome::Unfinished),
        };
        if status.get("message").exists() {
            notes.message(said(task, &status.object("message"), kind));
        }
        notes.set(Setting::State, Some(wire::state(status)));
        notes.outcome(outcome);
    }

    /// Adds a chunk to its artifact, which becomes the last. A secret may be split between chunks,
    /// so only a whole artifact is summarised.
    fn grow(&mut self, task: &TaskName, chunk: &Object<'_>, append: bool) {
        /// Past this many at once, the oldest is left to the transcript.
        const MOST_ARTIFACTS: usize = 1024;

        let id = task.id.child("artifact").child(&*chunk.id("artifactId").unwrap_or_default());
        let earlier = self.artifacts.iter().position(|(known, _)| *known == id);
        let earlier = earlier.map(|place| self.artifacts.remove(place).1).filter(|_| append);
        let held: usize = self.artifacts.iter().flat_map(|(_, text)| text).map(String::len).sum();
        let text = earlier.unwrap_or_else(|| Some(String::new()));
        let text = text.map(|text| text + &chunk.text(true).unwrap_or_default());
        if self.artifacts.len() == MOST_ARTIFACTS {
            self.artifacts.remove(0);
        }
        self.artifacts.push((id, text.filter(|text| held + text.len() <= BODY_LIMIT)));
    }

    fn deliver_artifacts(&mut self, notes: &mut Scribe<'_>) {
        self.artifacts.drain(..).for_each(|whole| notes.message(result(whole)));
    }
}

impl Opening {
    fn capture(&self, task: &TaskName, record: Id) -> Option<Capture> {
        let request = self.request.as_ref()?;
        let message = Object::parse(request.body()).object("params").object("message");
        let mut capture = capture(Some(task), record, request, self.ordinal, |notes| {
            notes.message(said(task, &message, Kind::Prompt));
            if let Some(caller) = &self.caller {
                notes.fact(Fact::Parent { task: caller.id, basis: Basis::Inferred, call: None });
            }
        });
        if let Some(caller) = &self.caller {
            capture.observed.mention(caller);
        }
        Some(capture)
    }
}

/// An Agent Card. One that the vault already holds is not kept again.
pub(crate) fn card(record: &Record) -> Capture {
    let body = Json::parse(record.body());
    let card = body.get("result").or(body);
    let content = super::canonical::text(card).unwrap_or_default();
    capture(None, Id::of("a2a-card", content), record, 0, |notes| {
        notes.set(Setting::ClientVersion, card.get("version").text());
    })
}

/// What is about no task, such as a card, is kept in an internal task that stands for the agent.
fn capture(
    task: Option<&TaskName>,
    coordinate: Id,
    record: &Record,
    ordinal: u64,
    note: impl FnOnce(&mut Scribe<'_>),
) -> Capture {
    let (agent, mut observed) = (record.agent.as_deref(), Observations::default());
    let is_internal = task.is_none();
    let task = task.cloned().unwrap_or_else(|| {
        let native = format!("agent-{}", agent.unwrap_or("unknown"));
        TaskName { id: Id::of("a2a-agent", &native), source: Source::A2a, native }
    });
    if let Some(at) = record.at {
        observed.place(at, ordinal);
    }
    let mut notes = observed.own(&task);
    notes.set(Setting::Agent, agent);
    if is_internal {
        notes.fact(Fact::Internal);
    }
    note(&mut notes);
    Capture {
        task,
        record: coordinate.child(record.line.len().to_string()),
        bytes: record.line.clone().into_bytes(),
        place: Place { service: record.agent.clone(), ..Place::default() },
        observed,
    }
}

/// The client is the user until linking finds the task a parent.
fn said(task: &TaskName, message: &Object<'_>, kind: Kind) -> Said {
    let is_instruction = matches!(kind, Kind::Prompt | Kind::Followup);
    Said {
        coordinate: task.id.child(&*message.id("messageId").unwrap_or_default()),
        side: if is_instruction { Side::Received } else { Side::Sent },
        kind,
        peer: Peer::User,
        text: message.text(false),
    }
}

/// An artifact that is revised keeps its id.
fn result((artifact, text): (Id, Option<String>)) -> Said {
    let text = text.filter(|text| !text.is_empty());
    let coordinate = artifact.child(text.as_ref().map_or(0, String::len).to_string());
    Said { coordinate, side: Side::Sent, kind: Kind::Result, peer: Peer::User, text }
}
