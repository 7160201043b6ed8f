//! An entry has three parts. The leaf is hashed into the tree and stays for ever. The detail holds
//! its free text, and the sealed value its content; the leaf holds only a digest of each, so
//! either can be erased without disturbing a checkpoint.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Push;
use crate::model::{
    ActionNote, Change, Chunk, Comparison, Digest, Event, Fact, Handoff, Id, MessageCopy, Name,
    Peer, Salt, Sighting, Time, is_default, vocabulary,
};
use crate::redact::Clear;

/// An entry as read from the ledger.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its place in the ledger, from 0.
    pub index: u64,
    /// The part that is in the tree.
    pub leaf: Leaf,
    /// Its free text, unless it has none or that was erased.
    pub detail: Option<Detail>,
}

impl Entry {
    /// The signed note in its detail.
    pub fn note(&self) -> Option<&str> {
        self.detail.as_ref()?.note.as_deref()
    }

    /// The summary in its detail.
    pub fn summary(&self) -> Option<&Clear> {
        self.detail.as_ref()?.summary.as_ref()
    }

    /// Whether it had free text, and has none now.
    pub fn lost_its_text(&self) -> bool {
        self.leaf.detail.is_some() && self.detail.is_none()
    }
}

/// The part of an entry that is in the tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leaf {
    /// When it was written.
    pub at: Time,
    /// What it says.
    pub record: Record,
    /// SHA-256 of the detail's JSON, which holds a salt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: Option<Digest>,
    /// SHA-256 of the age file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sealed: Option<Digest>,
    /// Which of the vault's keys that file was sealed to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generation: u32,
    /// The recording host that sent it, if it was not recorded here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host: Option<Name>,
}

impl Leaf {
    /// A leaf with no free text and no content.
    pub(crate) fn bare(record: Record) -> Self {
        Self { at: Time::default(), record, detail: None, sealed: None, generation: 0, host: None }
    }

    /// When what it records happened, from first to last; else when it was written.
    pub fn activity(&self) -> (Time, Time) {
        match &self.record {
            Record::Message(copy) => (copy.at, copy.at),
            Record::Sighting(Sighting { span: Some(span), .. }) => *span,
            _ => (self.at, self.at),
        }
    }
}

/// What an entry says.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    /// The operator's signed charter; the note is in the detail.
    Charter {
        /// The charter's serial number.
        serial: u64,
    },
    /// An entry of the trail.
    Event(Event),
    /// A stretch of a source file.
    Chunk(Chunk),
    /// What a log says about a task.
    Sighting(Sighting),
    /// Tool calls, which are in the detail.
    Actions {
        /// The task that made them.
        task: Id,
    },
    /// One party's copy of a message.
    Message(MessageCopy),
    /// Copies that were read side by side.
    Comparisons {
        /// A task that is party to them.
        task: Id,
        /// What was found.
        pairs: Vec<Comparison>,
    },
    /// The index tables reflect every entry before this one.
    Indexed {},
    /// The text and content of a task's earlier entries were destroyed.
    Erased {
        /// The task.
        task: Id,
        /// Its tree's last activity. What its logs say up to then is not recorded again.
        until: Time,
        /// The entry that holds the operator's receipt.
        receipt: u64,
    },
    /// The database's file was rebuilt, so no earlier erasure has left a trace in it.
    Scrubbed {},
    /// The bucket was cleared of objects that had been erased or resealed.
    Purged {
        /// It covers what was done in the entries before this one.
        before: u64,
    },
    /// The operator's signed word on a recording host; the note is in the detail.
    Host {
        /// The host, or the token that hosts join with.
        name: Name,
    },
    /// A batch from a recording host, whose records follow.
    Push(Push),
    /// Some values were sealed again; the operator's note in the detail says which.
    Resealed {
        /// The key that they are now sealed to.
        generation: u32,
    },
}

vocabulary! {
    /// The variants of [`Record`].
    EntryKind {
        /// [`Record::Charter`]
        Charter = "charter",
        /// [`Record::Event`]
        Event = "event",
        /// [`Record::Chunk`]
        Chunk = "chunk",
        /// [`Record::Sighting`]
        Sighting = "sighting",
        /// [`Record::Actions`]
        Actions = "actions",
        /// [`Record::Message`]
        Message = "message",
        /// [`Record::Comparisons`]
        Comparisons = "comparisons",
        /// [`Record::Indexed`]
        Indexed = "indexed",
        /// [`Record::Erased`]
        Erased = "erased",
        /// [`Record::Scrubbed`]
        Scrubbed = "scrubbed",
        /// [`Record::Purged`]
        Purged = "purged",
        /// [`Record::Host`]
        Host = "host",
        /// [`Record::Push`]
        Push = "push",
        /// [`Record::Resealed`]
        Resealed = "resealed",
    }
}

impl Record {
    /// Which variant this is.
    pub fn kind(&self) -> EntryKind {
        match self {
            Self::Charter { .. } => EntryKind::Charter,
            Self::Event(_) => EntryKind::Event,
            Self::Chunk(_) => EntryKind::Chunk,
            Self::Sighting(_) => EntryKind::Sighting,
            Self::Actions { .. } => EntryKind::Actions,
            Self::Message(_) => EntryKind::Message,
            Self::Comparisons { .. } => EntryKind::Comparisons,
            Self::Indexed {} => EntryKind::Indexed,
            Self::Erased { .. } => EntryKind::Erased,
            Self::Scrubbed {} => EntryKind::Scrubbed,
            Self::Purged { .. } => EntryKind::Purged,
            Self::Host { .. } => EntryKind::Host,
            Self::Push(_) => EntryKind::Push,
            Self::Resealed { .. } => EntryKind::Resealed,
        }
    }

    /// The task that it is filed under.
    pub fn task(&self) -> Option<Id> {
        match self {
            Self::Charter { .. }
            | Self::Indexed {}
            | Self::Scrubbed {}
            | Self::Purged { .. }
            | Self::Resealed { .. }
            | Self::Host { .. }
            | Self::Push(_) => None,
            Self::Event(event) => event.task,
            Self::Chunk(Chunk { task, .. })
            | Self::Sighting(Sighting { task, .. })
            | Self::Message(MessageCopy { task, .. })
            | Self::Actions { task }
            | Self::Erased { task, .. }
            | Self::Comparisons { task, .. } => Some(*task),
        }
    }

    /// For an entry of the trail, every task that it names or reaches.
    pub fn reaches(&self) -> BTreeSet<Id> {
        let Self::Event(event) = self else { return BTreeSet::new() };
        event.task.iter().chain(&event.tasks).copied().collect()
    }

    /// The task whose erasure would destroy its text and content. The trail's stay for ever.
    pub fn erasable_with(&self) -> Option<Id> {
        let is_recorded = matches!(
            self,
            Self::Chunk(_) | Self::Sighting(_) | Self::Actions { .. } | Self::Message(_)
        );
        self.task().filter(|_| is_recorded)
    }

    /// What a later run looks it up by.
    pub fn key(&self) -> Option<Id> {
        match self {
            Self::Chunk(chunk) => Some(chunk.file),
            Self::Message(copy) => Some(copy.key),
            Self::Host { name } => Some(Id::of("host", name.as_str())),
            Self::Push(push) => Some(Push::key(&push.host)),
            _ => None,
        }
    }

    /// The other tasks that it names, each once.
    pub fn mentions(&self) -> Vec<Id> {
        let mut named = match self {
            Self::Message(MessageCopy { peer: Peer::Task(peer), .. }) => vec![*peer],
            Self::Sighting(sighting) => {
                let named =
                    sighting.facts.iter().copied().filter_map(|mut fact| fact.task_mut().copied());
                named.chain([sighting.witness]).collect()
            }
            _ => Vec::new(),
        };
        named.retain(|&other| Some(other) != self.task());
        named.sort_unstable();
        named.dedup();
        named
    }

    /// Each place where a recorded entry names a task, its own included.
    pub fn tasks_mut(&mut self) -> Vec<&mut Id> {
        match self {
            Self::Message(MessageCopy { task, peer: Peer::Task(peer), .. }) => vec![task, peer],
            Self::Sighting(Sighting { task, witness, facts, .. }) => {
                facts.iter_mut().filter_map(Fact::task_mut).chain([task, witness]).collect()
            }
            Self::Message(MessageCopy { task, .. })
            | Self::Chunk(Chunk { task, .. })
            | Self::Event(Event { task: Some(task), .. })
            | Self::Actions { task }
            | Self::Comparisons { task, .. } => vec![task],
            _ => Vec::new(),
        }
    }

    /// The project that it was recorded in, if it says.
    pub fn project_mut(&mut self) -> Option<&mut Clear> {
        match self {
            Self::Chunk(Chunk { project, .. })
            | Self::Sighting(Sighting { project, .. })
            | Self::Message(MessageCopy { project, .. }) => Some(project),
            _ => None,
        }
    }
}

/// An entry's free text. Which fields it has depends on the record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Detail {
    salt: Salt,
    /// A message's opening.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: Option<Clear>,
    /// The contract that a message holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub handoff: Option<Box<Handoff>>,
    /// A sighting's settings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// Tool calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<ActionNote>,
    /// The reason that an actor gave.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<Clear>,
    /// The vault's own account of an event.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Option<Clear>,
    /// A note that the operator signed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
}

impl Detail {
    /// A freshly salted detail, as `fill` leaves it.
    pub fn with(fill: impl FnOnce(&mut Self)) -> Self {
        let mut detail = Self {
            salt: Salt::random(),
            summary: None,
            handoff: None,
            changes: Vec::new(),
            actions: Vec::new(),
            reason: None,
            cause: None,
            note: None,
        };
        fill(&mut detail);
        detail
    }
}

/// An entry that is ready to append. Making one does the hashing, so that the writer need not.
#[derive(Debug)]
pub struct Draft {
    pub(crate) leaf: Leaf,
    pub(crate) detail: Option<String>,
    pub(crate) sealed: Option<Vec<u8>>,
}

impl Draft {
    /// An entry with no free text and no content.
    pub fn new(record: Record) -> Self {
        Self { leaf: Leaf::bare(record), detail: None, sealed: None }
    }

    /// Adds its free text.
    #[must_use]
    pub fn detail(mut self, detail: &Detail) -> Self {
        let json = serde_json::to_string(detail).expect("a detail has only string keys");
        self.leaf.detail = Some(Digest::of(&[json.as_bytes()]));
        self.detail = Some(json);
        self
    }

    /// Adds a signed note as all its free text.
    #[must_use]
    pub fn note(self, note: String) -> Self {
        self.detail(&Detail::with(|detail| detail.note = Some(note)))
    }

    /// Adds the vault's own account of it, as its only free text.
    #[must_use]
    pub fn cause(self, cause: Clear) -> Self {
        self.detail(&Detail::with(|detail| detail.cause = Some(cause)))
    }

    /// Adds its content, as an age file for the key of this generation.
    #[must_use]
    pub fn sealed_to(mut self, generation: u32, file: Option<Vec<u8>>) -> Self {
        self.leaf.generation = if file.is_some() { generation } else { 0 };
        self.leaf.sealed = file.as_ref().map(|file| Digest::of(&[file]));
        self.sealed = file;
        self
    }

    /// Roughly how much memory it holds.
    pub(crate) fn weight(&self) -> usize {
        let detail = self.detail.as_ref().map_or(0, String::len);
        size_of::<Self>() + detail + self.sealed.as_ref().map_or(0, Vec::len)
    }
}
