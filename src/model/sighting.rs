//! What one stretch of one log says about one task. Sightings are appended and never changed;
//! tasks are derived from them, so the order in which logs arrive does not matter.

use serde::{Deserialize, Serialize};

use super::{Id, Outcome, Source, Time, Tokens};
use crate::redact::Clear;

/// The ids, times and numbers of a sighting. Its words are [`Change`]s, which can be erased.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    /// The task that this is about.
    pub task: Id,
    /// The source's id for it.
    pub native_id: Clear,
    /// The kind of log that the task keeps.
    pub source: Source,
    /// The task whose log says this.
    pub witness: Id,
    /// These are the task's own records, not another's mention of it.
    pub own: bool,
    /// The project of the log.
    pub project: Clear,
    /// The policy under which the log was recorded.
    pub policy_version: u32,
    /// The times of the first and last records, if they have any.
    pub span: Option<(Time, Time)>,
    /// What they say.
    pub facts: Vec<Fact>,
}

/// One thing that a log says about a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    /// It was spawned by another.
    Parent {
        /// The spawning task.
        task: Id,
        /// How sure that is.
        basis: Basis,
        /// The spawning call, if known.
        call: Option<Id>,
    },
    /// Its log repeats this task's history.
    ForkOf(Id),
    /// Whatever was filed under this stand-in id is its own.
    Includes(Id),
    /// Messages address it by the name with this id.
    Name(Id),
    /// It is one of the client's own helpers.
    Internal,
    /// It is one of the client's own helpers, unless some call turns out to have spawned it.
    InternalUnlessClaimed,
    /// A message that it sent was passed on.
    Routed {
        /// The sending call.
        call: Id,
        /// The recipient.
        to: Id,
        /// The recipient answered, so it arrived.
        answered: bool,
    },
    /// The client refused this call of its to send a message.
    Refused(Id),
    /// What looked like its reply at this coordinate was followed by more work.
    Narration(Id),
    /// The copy at this coordinate repeats a message that is recorded at another.
    Echo(Id),
    /// Its own span has been seen, and is an agent's.
    Agent,
    /// Its own span has been seen, is no agent's, and is the root of its trace.
    Outermost,
    /// This span of its is a call to a model or a tool.
    Call(Id),
    /// A response or turn has used this much so far.
    Usage(Id, Tokens),
    /// How things stood at this time.
    Outcome(Time, Outcome),
}

impl Fact {
    /// The task that it says this one came from, as its parent or its original.
    pub fn origin(&self) -> Option<Id> {
        match *self {
            Self::Parent { task, .. } | Self::ForkOf(task) => Some(task),
            _ => None,
        }
    }

    /// The other task that it names.
    pub fn task_mut(&mut self) -> Option<&mut Id> {
        match self {
            Self::Parent { task, .. } | Self::ForkOf(task) | Self::Includes(task) => Some(task),
            Self::Routed { to, .. } => Some(to),
            _ => None,
        }
    }
}

vocabulary! {
    /// Why a task is taken to be another's child, weakest first.
    Basis {
        /// It belongs to that session, though an agent in between may have spawned it.
        Session = "session",
        /// Its brief equals that of a call.
        Inferred = "inferred",
        /// A log says so.
        Stated = "stated",
    }
}

/// A setting's value from some time on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Change {
    /// When the log first shows it.
    pub at: Time,
    /// Which setting.
    pub setting: Setting,
    /// Its value.
    pub value: Clear,
}

vocabulary! {
    /// The fields of a [`Profile`](super::Profile).
    Setting {
        /// Its path or name.
        Agent = "agent",
        /// One more id that it has.
        Alias = "alias",
        /// The kind of agent.
        Role = "role",
        /// The program.
        Client = "client",
        /// The program's version.
        ClientVersion = "client-version",
        /// The model.
        Model = "model",
        /// Who served the model.
        Provider = "provider",
        /// The sandbox in force.
        Sandbox = "sandbox",
        /// The approval mode in force.
        Approval = "approval",
        /// The permissions asked for.
        Requested = "requested",
        /// One more tool on offer.
        Tool = "tool",
        /// One more tool barred.
        BarredTool = "barred-tool",
        /// The working folder.
        Folder = "folder",
        /// The git branch.
        Branch = "branch",
        /// The git commit.
        Commit = "commit",
        /// An error that the client reported.
        Error = "error",
        /// An A2A task's state.
        State = "state",
    }
}

impl Setting {
    /// Whether a new value joins the earlier ones instead of replacing them.
    pub fn accumulates(self) -> bool {
        matches!(self, Self::Alias | Self::Tool | Self::BarredTool)
    }
}
