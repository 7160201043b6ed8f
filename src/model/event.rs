//! The trail: who asked for what, and what the answer was.

use serde::{Deserialize, Serialize};

use super::{Id, is_default};
use crate::redact::Clear;

/// One security entry. Its reason and cause are free text, and are kept beside it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// Who asked.
    pub actor: Actor,
    /// What for.
    pub action: Act,
    /// The answer.
    pub outcome: Verdict,
    /// The task that was named, if it exists.
    pub task: Option<Id>,
    /// Every task whose content the request reaches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tasks: Vec<Id>,
    /// The account or address that the request came from.
    pub origin: Option<Clear>,
    /// The policy in force.
    pub policy_version: u32,
    /// The earlier entry that this one follows from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows: Option<u64>,
    /// How many like failures this entry stands for, if they were too many to write one by one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<u64>,
}

impl Event {
    /// An entry that names no task.
    pub fn new(actor: Actor, action: Act, outcome: Verdict, policy_version: u32) -> Self {
        let (task, tasks, origin, follows, count) = Default::default();
        Self { actor, action, outcome, task, tasks, origin, policy_version, follows, count }
    }
}

/// Someone who acts on the vault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Actor {
    /// Whoever unlocked the keyring.
    Operator,
    /// Whatever runs `ingest`.
    Recorder,
    /// Someone who proved nothing. Any name that they gave is not kept.
    Anonymous,
}

impl Actor {
    /// The name under which the trail shows them.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Operator => "operator",
            Self::Recorder => "recorder",
            Self::Anonymous => "anonymous",
        }
    }
}

vocabulary! {
    /// What an [`Event`] is about.
    Act {
        /// The vault and its keys were made
        Init = "init",
        /// Messages or a transcript were asked for
        Open = "open",
        /// Someone tried to prove who they are
        SignIn = "sign-in",
        /// A log no longer held what had been sealed from it
        SourceChanged = "source-changed",
    }
}

vocabulary! {
    /// How a request ended.
    Verdict {
        /// It was granted
        Allowed = "allowed",
        /// It was refused
        Denied = "denied",
        /// It awaits approval
        Pending = "pending",
        /// It was granted and then went wrong
        Failed = "failed",
    }
}
