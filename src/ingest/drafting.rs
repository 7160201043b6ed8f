//! From observations to ledger entries. This is the one way in for recorded text: it leaves here
//! redacted or sealed.

use std::collections::{HashMap, HashSet, hash_map};

use super::compare::{Keys, TextId};
use crate::error::Result;
use crate::ledger::{Detail, Draft, Record};
use crate::model::{
    ActionNote, Change, Fact, FileRole, Id, MessageCopy, Peer, Position, Setting, Sighting, State,
    Time,
};
use crate::policy::{ContentMode, Project, SummaryMode};
use crate::redact::{self, Clear};
use crate::seal::{Label, Sealer};
use crate::source::{Notes, Observations, Said, handoff};
use crate::store::Erasure;
use crate::sync;

/// The summaries, by key, of the copies that already have an entry.
pub(super) type Known = HashMap<Id, Option<Clear>>;

/// Drafts the entries of one log.
pub(crate) struct Drafter<'a> {
    sealer: &'a Sealer,
    project: &'a Project,
    witness: Id,
    policy_version: u32,
    known: Known,
    /// What was said up to this time belongs to an erased tree.
    erased_until: Option<Time>,
    is_aside: bool,
    keys: Keys,
    texts: Vec<(Id, TextId)>,
    tools: HashMap<String, Clear>,
}

impl<'a> Drafter<'a> {
    pub fn new(
        sealer: &'a Sealer,
        project: &'a Project,
        witness: Id,
        policy_version: u32,
        known: Known,
    ) -> Self {
        let (keys, texts, tools) = Default::default();
        Self {
            sealer,
            project,
            witness,
            policy_version,
            known,
            erased_until: None,
            is_aside: false,
            keys,
            texts,
            tools,
        }
    }

    /// Keeps no text from the time that an erasure covers.
    pub fn after(self, erasure: Option<Erasure>) -> Self {
        Self { erased_until: erasure.map(|erasure| erasure.until), ..self }
    }

    /// Says what the file is to its task.
    pub fn of(self, role: FileRole) -> Self {
        Self { is_aside: role == FileRole::Side, ..self }
    }

    /// Of a stretch that is not new, only messages that the vault lacks are drafted.
    pub fn draft(
        &mut self,
        observed: Observations,
        is_new: bool,
        threads: usize,
        drafts: &mut Vec<Draft>,
    ) -> Result<()> {
        for mut notes in observed.tasks.into_values() {
            let (task, messages) = (notes.task.id, std::mem::take(&mut notes.messages));
            if let Some(until) = self.erased_until {
                notes.actions.retain(|action| action.at > until);
                notes.settings.retain(|(at, ..)| *at > until);
            }
            if is_new {
                drafts.extend(self.actions(task, std::mem::take(&mut notes.actions)));
                drafts.push(self.sighting(notes));
            }
            let lacking = messages.into_iter().filter_map(|(at, position, said)| {
                Some((self.new_key(at, &said)?, at, position, said))
            });
            let lacking = lacking.collect();
            let draft = |(key, at, position, said)| self.message(task, key, at, position, said);
            for message in sync::map(threads, lacking, &draft) {
                drafts.push(message?);
            }
        }
        Ok(())
    }

    /// What stands for the text of each copy met since the last call that may have a counterpart.
    pub(super) fn take_texts(&mut self) -> Vec<(Id, TextId)> {
        std::mem::take(&mut self.texts)
    }

    fn sighting(&self, notes: Notes) -> Draft {
        let redactor = &self.project.redactor;
        let mut distinct = HashSet::new();
        let facts = (notes.facts.into_iter().filter(|fact| distinct.insert(*fact)))
            .chain(notes.names.iter().map(|name| Fact::Name(self.name(name))))
            .chain(notes.usage.into_iter().map(|(of, tokens)| Fact::Usage(of, tokens)))
            .chain(notes.outcome.map(|(at, outcome)| Fact::Outcome(at, outcome)));
        let changes = notes.settings.into_iter().filter_map(|(at, setting, value)| {
            Some(Change { at, setting, value: clear_setting(self.project, setting, &value)? })
        });
        let sighting = Sighting {
            task: notes.task.id,
            native_id: redactor.identifier(&notes.task.native),
            source: notes.task.source,
            witness: self.witness,
            own: notes.own,
            project: self.project.name.clone(),
            policy_version: self.policy_version,
            span: notes.span,
            facts: facts.collect(),
        };
        Draft::new(Record::Sighting(sighting))
            .detail(&Detail::with(|detail| detail.changes = changes.collect()))
    }

    fn actions(&mut self, task: Id, notes: Vec<ActionNote<String>>) -> Option<Draft> {
        let redactor = &self.project.redactor;
        let redacted =
            notes.into_iter().map(|ActionNote { call, at, position, tool, outcome, by }| {
                let tool = tool.map(|tool| {
                    self.tools.entry(tool).or_insert_with_key(|tool| redactor.label(tool)).clone()
                });
                ActionNote { call, at, position, tool, outcome, by }
            });
        let detail = Detail::with(|detail| detail.actions = redacted.collect());
        (!detail.actions.is_empty()).then(|| Draft::new(Record::Actions { task }).detail(&detail))
    }

    /// The key of a copy that has no entry yet.
    fn new_key(&mut self, at: Time, said: &Said) -> Option<Id> {
        let (mut key, text_id) = self.keys.assign(said);
        // A key knows only a text's length, so a summary is all that can show an edit which kept it.
        while let Some(Some(before)) = self.known.get(&key)
            && self.summary(self.plain(at, said)).is_some_and(|now| before.contradicts(&now))
        {
            key = key.child("edited");
        }
        self.texts.extend(text_id.filter(|_| said.peer != Peer::User).map(|text| (key, text)));
        let hash_map::Entry::Vacant(unknown) = self.known.entry(key) else { return None };
        unknown.insert(None);
        Some(key)
    }

    fn is_erased(&self, at: Time) -> bool {
        self.erased_until.is_some_and(|until| at <= until)
    }

    /// A copy's text, if that can be read and may be kept.
    fn plain<'s>(&self, at: Time, said: &'s Said) -> Option<&'s str> {
        said.text.as_deref().filter(|text| !self.is_erased(at) && !is_provider_ciphertext(text))
    }

    fn summary(&self, plain: Option<&str>) -> Option<Clear> {
        let is_wanted = self.project.settings.summary == SummaryMode::Redacted;
        plain.filter(|_| is_wanted).map(|text| self.project.redactor.summary(text))
    }

    fn message(
        &self,
        task: Id,
        key: Id,
        at: Time,
        position: Position,
        said: Said,
    ) -> Result<Draft> {
        let Project { name: project, settings, redactor } = self.project;
        let plain = self.plain(at, &said);
        let (summary, summarised) =
            (self.summary(plain), settings.summary == SummaryMode::Redacted);
        let credential = plain.is_some_and(redact::holds_credential);
        let handoff = plain
            .and_then(handoff::find)
            .map(|found| Box::new(found.map(|text| summarised.then(|| redactor.note(&text)))));
        let length = said.text.as_ref().map(|text| text.trim().len() as u64);
        let (state, content) = match (plain, settings.content) {
            _ if said.text.is_none() => (State::Absent, None),
            _ if self.is_erased(at) => (State::Erased, None),
            (None, ContentMode::None) => (State::ProviderEncrypted, None),
            (None, _) => (State::ProviderEncrypted, said.text),
            (Some(_), ContentMode::None) => (State::Withheld, None),
            (Some(text), ContentMode::Masked) => (State::Readable, Some(redactor.mask(text))),
            (Some(_), ContentMode::Sealed) => (State::Readable, said.text),
        };
        let peer = match said.peer {
            Peer::Named(name) => Peer::Named(self.name(&name)),
            Peer::Task(task) => Peer::Task(task),
            Peer::User => Peer::User,
            Peer::Parent => Peer::Parent,
            Peer::Unknown => Peer::Unknown,
        };
        let label = Label::new(task, project, key);
        let copy = MessageCopy {
            task,
            project: project.clone(),
            coordinate: said.coordinate,
            key,
            side: said.side,
            kind: said.kind,
            peer,
            at,
            position,
            state,
            length,
            hash: content.as_ref().map(|text| label.hash(text.as_bytes())),
            credential,
            aside: self.is_aside,
        };
        let sealed = content.map(|text| self.sealer.seal(&label, text.as_bytes())).transpose()?;
        let detail = Detail::with(|detail| (detail.summary, detail.handoff) = (summary, handoff));
        Ok(Draft::new(Record::Message(copy))
            .detail(&detail)
            .sealed_to(self.sealer.generation(), sealed))
    }

    /// Redacted first, so that the id confirms no guess at what was masked.
    fn name(&self, name: &str) -> Id {
        Id::of("name", self.project.redactor.label(name).as_str())
    }
}

/// What may be kept in the clear of a setting's value.
pub(super) fn clear_setting(project: &Project, setting: Setting, value: &str) -> Option<Clear> {
    let redactor = &project.redactor;
    Some(match setting {
        // An error may quote the message that it is about.
        Setting::Error if project.settings.summary == SummaryMode::None => return None,
        Setting::Error => redactor.summary(value),
        Setting::Alias => redactor.identifier(value),
        Setting::Folder => redactor.path(value),
        Setting::Commit if is_commit(value) => redactor.identifier(value),
        _ => redactor.label(value),
    })
}

/// Whether a text is one of OpenAI's tokens. The field that it came in says nothing either way.
pub(crate) fn is_provider_ciphertext(text: &str) -> bool {
    const SHORTEST: usize = 40;

    let token = text.trim();
    token.starts_with("gAAAAA")
        && token.len() >= SHORTEST
        && token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=".contains(&byte))
}

fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
