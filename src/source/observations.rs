//! What parsers report, still unredacted and unsealed.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::model::{
    ActionNote, ActionOutcome, Basis, Executor, Fact, Id, Kind, Outcome, Peer, Position, Setting,
    Side, Source, Time, Tokens,
};

/// A task, by both its ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TaskName {
    pub id: Id,
    pub source: Source,
    pub native: String,
}

impl TaskName {
    /// A task whose native id is unique among all of its source's.
    pub fn new(source: Source, native: &str) -> Self {
        Self { id: Id::of(source.as_str(), native), source, native: native.to_owned() }
    }
}

/// One party's copy of a message.
pub(crate) struct Said {
    pub coordinate: Id,
    pub side: Side,
    pub kind: Kind,
    pub peer: Peer<String>,
    /// Without the client's framing; `None` if the log does not hold it.
    pub text: Option<String>,
}

/// How far into a log the reading is, in time and in messages.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// The current record's time, or else the last that had one.
    at: Option<Time>,
    position: Position,
}

/// All that a stretch of a log says.
#[derive(Default)]
pub(crate) struct Observations {
    pub cursor: Cursor,
    pub tasks: BTreeMap<Id, Notes>,
    pub unparsed: u64,
    pub unknown: u64,
}

/// What a stretch of a log says about one task.
pub(crate) struct Notes {
    pub task: TaskName,
    pub own: bool,
    pub span: Option<(Time, Time)>,
    pub facts: Vec<Fact>,
    pub names: Vec<String>,
    pub settings: Vec<(Time, Setting, String)>,
    pub actions: Vec<ActionNote<String>>,
    pub messages: Vec<(Time, Position, Said)>,
    pub usage: BTreeMap<Id, Tokens>,
    pub outcome: Option<(Time, Outcome)>,
    calls: HashMap<Id, usize>,
    /// The values that each setting now has, and since when.
    in_force: BTreeMap<Setting, BTreeMap<String, Time>>,
}

impl Observations {
    /// Moves on to a record with this timestamp.
    pub fn tick(&mut self, timestamp: &str) {
        if let Ok(at) = timestamp.parse::<Time>() {
            self.cursor.at = Some(at);
            self.cursor.position.0 = self.cursor.position.0.max(at);
        }
    }

    /// Moves to a record of a stream: its time, and its place among the records of that time.
    pub fn place(&mut self, at: Time, ordinal: u64) {
        self.cursor = Cursor { at: Some(at), position: Position(at, ordinal) };
    }

    /// The current record's time. It can go back: a fork opens with its own, and then repeats history.
    pub fn clock(&self) -> Time {
        self.cursor.at.unwrap_or_default()
    }

    /// Adds what some other records say.
    pub fn absorb(&mut self, other: Self) {
        self.unparsed += other.unparsed;
        self.unknown += other.unknown;
        for (id, notes) in other.tasks {
            self.tasks.entry(id).or_insert_with(|| Notes::new(notes.task.clone())).absorb(notes);
        }
    }

    /// Takes notes on a task whose own record this is.
    pub fn own(&mut self, task: &TaskName) -> Scribe<'_> {
        self.scribe(task, true)
    }

    /// Takes notes on a task that the record only mentions.
    pub fn mention(&mut self, task: &TaskName) -> Scribe<'_> {
        self.scribe(task, false)
    }

    fn scribe(&mut self, task: &TaskName, own: bool) -> Scribe<'_> {
        let notes = self.tasks.entry(task.id).or_insert_with(|| Notes::new(task.clone()));
        // Once a task has records of its own, they alone say when it ran.
        if own && !std::mem::replace(&mut notes.own, true) {
            notes.span = None;
        }
        if self.cursor.at.is_some() && own == notes.own {
            let clock = self.cursor.position.0;
            notes.span = Some((notes.span.map_or(clock, |(first, _)| first), clock));
        }
        Scribe { notes, cursor: &mut self.cursor }
    }

    /// Takes a message that a hook was shown. It is no record of the task's log.
    pub fn announce(&mut self, task: &TaskName, session: &TaskName, said: Option<Said>) {
        let Some(said) = said else { return };
        if task != session {
            self.mention(session);
            self.mention(task).fact(Fact::Parent {
                task: session.id,
                basis: Basis::Session,
                call: None,
            });
        }
        let mut notes = self.mention(task);
        if said.kind == Kind::Result {
            notes.outcome(Outcome::Completed);
        }
        notes.message(said);
    }

    /// Notes that the hook stopped the messages that it was shown.
    pub fn refuse_announced(&mut self) {
        for notes in self.tasks.values_mut() {
            notes
                .facts
                .extend(notes.messages.iter().map(|(_, _, said)| Fact::Refused(said.coordinate)));
        }
    }

    /// Hands over what has been observed, and keeps the place in the log.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self { cursor: self.cursor, ..Self::default() })
    }
}

impl Notes {
    fn new(task: TaskName) -> Self {
        Self {
            task,
            own: false,
            span: None,
            facts: Vec::new(),
            names: Vec::new(),
            settings: Vec::new(),
            actions: Vec::new(),
            messages: Vec::new(),
            usage: BTreeMap::new(),
            outcome: None,
            calls: HashMap::new(),
            in_force: BTreeMap::new(),
        }
    }

    fn absorb(&mut self, other: Self) {
        let own = self.own || other.own;
        let spans =
            [self.span.filter(|_| self.own == own), other.span.filter(|_| other.own == own)];
        self.span = spans.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.own = own;
        self.facts.extend(other.facts);
        self.names.extend(other.names);
        for (at, setting, value) in other.settings {
            self.set(at, setting, &value);
        }
        self.actions.extend(other.actions);
        self.messages.extend(other.messages);
        for (of, tokens) in other.usage {
            self.usage.entry(of).and_modify(|most| *most = tokens.max(*most)).or_insert(tokens);
        }
        self.outcome =
            [self.outcome, other.outcome].into_iter().flatten().max_by_key(|(at, _)| *at);
    }

    fn set(&mut self, at: Time, setting: Setting, value: &str) {
        let in_force = self.in_force.entry(setting).or_default();
        if in_force.get(value).is_some_and(|since| *since <= at) {
            return;
        }
        if !setting.accumulates() {
            in_force.clear();
        }
        in_force.insert(value.to_owned(), at);
        self.settings.push((at, setting, value.to_owned()));
    }
}

/// Takes notes on one task at the current record.
pub(crate) struct Scribe<'a> {
    notes: &'a mut Notes,
    cursor: &'a mut Cursor,
}

impl Scribe<'_> {
    pub fn fact(&mut self, fact: Fact) {
        if let Fact::Narration(coordinate) = fact {
            // Linking would drop the copy anyway; this saves sealing it.
            let messages = &mut self.notes.messages;
            messages.pop_if(|(_, _, said)| said.coordinate == coordinate);
        }
        if self.notes.facts.last() != Some(&fact) {
            self.notes.facts.push(fact);
        }
    }

    /// Notes the name by which messages address the task.
    pub fn name(&mut self, name: &str) {
        if !name.is_empty() && !self.notes.names.iter().any(|known| known == name) {
            self.notes.names.push(name.to_owned());
        }
        self.set(Setting::Agent, Some(name));
    }

    pub fn set(&mut self, setting: Setting, value: Option<impl AsRef<str>>) {
        if let Some(value) = value.as_ref().map(AsRef::as_ref).filter(|value| !value.is_empty()) {
            self.notes.set(self.cursor.position.0, setting, value);
        }
    }

    pub fn message(&mut self, said: Said) {
        self.cursor.position.1 += 1;
        self.notes.messages.push((self.cursor.at.unwrap_or_default(), self.cursor.position, said));
    }

    /// Notes a tool call, its result, or both.
    pub fn action(
        &mut self,
        call: Id,
        tool: Option<&str>,
        outcome: ActionOutcome,
        by: Option<Executor>,
    ) {
        let at = self.cursor.at.unwrap_or_default();
        let position = self.cursor.position;
        let note = ActionNote { call, at, position, tool: tool.map(str::to_owned), outcome, by };
        let actions = &mut self.notes.actions;
        let index = *self.notes.calls.entry(call).or_insert(actions.len());
        match actions.get_mut(index) {
            Some(earlier) => earlier.absorb(note),
            None => actions.push(note),
        }
    }

    /// Notes what a response or turn has used so far.
    pub fn usage(&mut self, of: Id, tokens: Tokens) {
        let known = self.notes.usage.entry(of).or_default();
        *known = tokens.max(*known);
    }

    pub fn outcome(&mut self, outcome: Outcome) {
        self.notes.outcome = Some((self.cursor.position.0, outcome));
    }
}
