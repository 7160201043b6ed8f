//! What a program tells the vault of its own agents. Each [`Report`] is one line of the format that
//! `vault ingest -` reads.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ActionOutcome, Executor, Kind, Outcome, Time, is_default};

/// Stands for the person, at either end of a message.
pub const USER: &str = "user";

/// One thing that one task did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// The program's name. Task ids need be unique only within it, and it is the default project.
    pub service: String,
    /// The program's id for the task.
    pub task: String,
    /// When it happened.
    pub at: Time,
    /// What happened.
    #[serde(flatten)]
    pub activity: Activity,
    /// Anything else. It is sealed in the transcript, and not read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra: Value,
}

/// What a [`Report`] tells of.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "vault", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Activity {
    /// The task started, or its settings changed.
    Task(Box<Agent>),
    /// It sent or received a message.
    Message(Envelope),
    /// It called a tool, or learnt how a call went.
    Action(Call),
    /// A model answered it.
    Usage {
        /// Names the response, within the task.
        id: String,
        /// Input tokens, whether cached or not.
        #[serde(default)]
        input: u64,
        /// The part of the input that was read from a cache.
        #[serde(default)]
        cached: u64,
        /// Output tokens.
        #[serde(default)]
        output: u64,
    },
    /// It stopped.
    End {
        /// How it went.
        outcome: Outcome,
        /// What went wrong.
        #[serde(default, skip_serializing_if = "is_default")]
        error: Option<String>,
    },
}

/// Who a task is and what it is allowed. What is left out stays as it was, or unknown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    /// The task that started it.
    pub parent: Option<String>,
    /// Its name.
    pub agent: Option<String>,
    /// The kind of agent that it is.
    pub role: Option<String>,
    /// The service's version.
    pub version: Option<String>,
    /// The model that answers it.
    pub model: Option<String>,
    /// Who serves the model.
    pub provider: Option<String>,
    /// The sandbox in force: `read-only`, `workspace-write` or `danger-full-access`.
    pub sandbox: Option<String>,
    /// The approval mode in force.
    pub approval: Option<String>,
    /// The sandbox that its parent asked for.
    pub requested: Option<String>,
    /// The tools on offer.
    pub tools: Vec<String>,
    /// Its working folder.
    pub folder: Option<String>,
    /// The git remote of that folder.
    pub remote: Option<String>,
}

/// The reporting task's copy of a message. It names the other party in `from` or in `to`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Envelope {
    /// Names the message, within the task. It must not be made from the text.
    pub id: String,
    /// What it does.
    pub kind: Kind,
    /// The task that it came from, or [`USER`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<String>,
    /// The task that it goes to, or [`USER`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<String>,
    /// The text, if the program has it.
    pub text: Option<String>,
}

/// A tool call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// Names the call, within the task.
    pub id: String,
    /// The tool's name.
    pub tool: String,
    /// How it went.
    #[serde(default = "unknown")]
    pub outcome: ActionOutcome,
    /// Who carried it out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Option<Executor>,
    /// Its arguments, which are sealed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arguments: Value,
    /// The files that it changed, which are sealed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<String>,
}

impl Activity {
    /// The task is about to send `text` to another, or to [`USER`].
    pub fn sent(id: &str, kind: Kind, to: &str, text: &str) -> Self {
        let (id, to, text) = (id.into(), Some(to.into()), Some(text.into()));
        Self::Message(Envelope { id, kind, from: None, to, text })
    }

    /// The task has received `text` from another, or from [`USER`].
    pub fn received(id: &str, kind: Kind, from: &str, text: &str) -> Self {
        let (id, from, text) = (id.into(), Some(from.into()), Some(text.into()));
        Self::Message(Envelope { id, kind, from, to: None, text })
    }
}

impl From<Agent> for Activity {
    fn from(agent: Agent) -> Self {
        Self::Task(Box::new(agent))
    }
}

fn unknown() -> ActionOutcome {
    ActionOutcome::Unknown
}
