//! The trail: who asked for what, and what the answer was.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Exported, Id, Time, is_default};
use crate::redact::Clear;

/// One security entry. Its reason and cause are free text, and are kept beside it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// Who asked. On a failed sign-in, who they claimed to be.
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
    /// How much was asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extent: Extent,
    /// What was exported.
    #[serde(default, skip_serializing_if = "is_default")]
    pub export: Option<Exported>,
    /// The person whom it concerns, if that is not the actor.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: Option<Actor>,
    /// The recording host that it concerns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host: Option<Name>,
    /// The account or address that the request came from.
    pub origin: Option<Clear>,
    /// The policy in force.
    pub policy_version: u32,
    /// What decided it.
    pub rule: Option<Rule>,
    /// It went round the need for a grant to open and for approvals.
    #[serde(default, skip_serializing_if = "is_default")]
    pub break_glass: bool,
    /// When it happened, if it could not be logged then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub happened: Option<Time>,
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
        let (
            task,
            tasks,
            extent,
            export,
            subject,
            origin,
            rule,
            break_glass,
            follows,
            count,
            happened,
        ) = Default::default();
        Self {
            actor,
            action,
            outcome,
            task,
            tasks,
            extent,
            export,
            subject,
            host: None,
            origin,
            policy_version,
            rule,
            break_glass,
            follows,
            count,
            happened,
        }
    }
}

/// How much of a task a request reaches, beyond its own messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extent {
    /// Its descendants too.
    pub tree: bool,
    /// Source files, in place of messages.
    pub transcript: bool,
    /// For an outsider, whose key has this fingerprint.
    #[serde(skip_serializing_if = "is_default")]
    pub resealed_to: Option<Id>,
}

/// A reviewer's name: lower-case ASCII, so that no two names look alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(String);

impl Name {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = text.trim().to_ascii_lowercase();
        let is_plain =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._@-".contains(&byte));
        if !is_plain
            || name.len() > 64
            || !name.starts_with(|first: char| first.is_ascii_alphanumeric())
        {
            return Err(
                "a name is up to 64 letters, digits and . _ @ -, and starts with a letter or digit",
            );
        }
        if Actor::ROLES.iter().any(|role| role.as_str() == name) {
            return Err("the trail uses that name for one of its own roles");
        }
        Ok(Self(name))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

serde_as_text!(Name);

/// Someone who acts on the vault.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    /// Whoever unlocked the keyring.
    Operator,
    /// Whatever runs `ingest`.
    Recorder,
    /// Someone who proved nothing, and gave no name that is enrolled.
    Anonymous,
    /// Someone whom the operator added.
    Reviewer(Name),
}

impl Actor {
    const ROLES: [Self; 3] = [Self::Operator, Self::Recorder, Self::Anonymous];

    /// The name under which the trail shows them.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Operator => "operator",
            Self::Recorder => "recorder",
            Self::Anonymous => "anonymous",
            Self::Reviewer(name) => name.as_str(),
        }
    }
}

impl FromStr for Actor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let role = Self::ROLES.into_iter().find(|role| role.as_str() == text);
        role.map_or_else(|| text.parse().map(Self::Reviewer), Ok)
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

serde_as_text!(Actor);

/// What decides whether someone may do something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The operator may do anything.
    Operator,
    /// The grant that starts at this line of the policy.
    Grant(u32),
    /// No grant covers it.
    DenyByDefault,
}

impl Rule {
    /// Whether the answer is yes.
    pub fn allows(self) -> bool {
        self != Self::DenyByDefault
    }
}

impl FromStr for Rule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let grant = text.rsplit(' ').next().and_then(|line| line.parse().ok()).map(Self::Grant);
        let candidates = [Self::Operator, Self::DenyByDefault].into_iter().chain(grant);
        candidates.into_iter().find(|rule| rule.to_string() == text).ok_or("unknown rule")
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator => f.pad("operator"),
            Self::Grant(line) => f.pad(&format!("grant at line {line}")),
            Self::DenyByDefault => f.pad("deny by default"),
        }
    }
}

serde_as_text!(Rule);

vocabulary! {
    /// What an [`Event`] is about.
    Act {
        /// The vault and its keys were made
        Init = "init",
        /// Messages or a transcript were asked for
        Open = "open",
        /// An export was asked for
        Export = "export",
        /// Everything was decrypted, to check it
        VerifyDeep = "verify-deep",
        /// Clear data was asked for; only refusals are logged
        Read = "read",
        /// A request was approved, or a break-glass open signed off
        Approve = "approve",
        /// A request was turned down, or a break-glass open objected to
        Deny = "deny",
        /// Someone tried to prove who they are
        SignIn = "sign-in",
        /// A reviewer gave up their token
        SignOut = "sign-out",
        /// A one-time code was used to choose a passphrase
        Enrol = "enrol",
        /// A reviewer changed their passphrase
        ChangePassphrase = "change-passphrase",
        /// The operator invited a reviewer
        AddReviewer = "add-reviewer",
        /// The operator removed a reviewer
        RemoveReviewer = "remove-reviewer",
        /// The operator put a policy in force
        ApplyPolicy = "apply-policy",
        /// The operator accepted a vault that the gate did not know
        Accept = "accept",
        /// A server was unlocked
        Serve = "serve",
        /// A server was stopped
        Stop = "stop",
        /// The operator placed a hold
        Hold = "hold",
        /// The operator lifted a hold
        Release = "release",
        /// The operator erased a tree
        Erase = "erase",
        /// Trees that had outlived their retention were erased
        Prune = "prune",
        /// The vault was copied to a backup
        Backup = "backup",
        /// The vault was put back from a backup
        Restore = "restore",
        /// The operator had transcripts moved to a bucket, or back
        MoveStorage = "move-storage",
        /// Source logs were compared with their sealed copies, and removed
        Sweep = "sweep",
        /// The operator invited a recording host, or made a token for short-lived ones
        AddHost = "add-host",
        /// The operator removed a recording host or a token
        RemoveHost = "remove-host",
        /// A recording host used its code
        Join = "join",
        /// A recording host sent a batch; only refusals are in the trail
        Push = "push",
        /// A hook could not record a delegation
        Gap = "gap",
        /// The operator added a way to unlock the keyring
        AddKey = "add-key",
        /// The operator removed a way to unlock the keyring
        RemoveKey = "remove-key",
        /// The operator changed one of the keyring's passphrases
        ChangeKey = "change-key",
        /// The operator rehearsed a way to unlock the keyring
        CheckKey = "check-key",
        /// The operator had everything resealed to a new key
        RotateKey = "rotate-key",
        /// A rotation ended, and the keys that nothing needed were destroyed
        RetireKey = "retire-key",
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
