//! A task as reviewers see it: everything that the logs say of one agent thread, merged.

use std::collections::BTreeSet;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::{Id, Name, State, Time};
use crate::redact::Clear;

/// One agent thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// The vault's own id.
    pub id: Id,
    /// The id that the source uses.
    pub native_id: Clear,
    /// Other ids that the source uses.
    pub aliases: BTreeSet<Clear>,
    /// The task that spawned this one.
    pub parent: Option<Id>,
    /// The link to the parent is a guess.
    pub parent_inferred: bool,
    /// The top of this task's tree.
    pub root: Id,
    /// Tasks whose history this one's log repeats.
    pub forked_from: BTreeSet<Id>,
    /// Stand-in ids under which some of its entries were filed before they were known to be its.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub parts: BTreeSet<Id>,
    /// Its tool calls that turned out to have started an agent, and so are no actions.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub delegating_calls: BTreeSet<Id>,
    /// What grants, retention and content modes attach to.
    pub project: Clear,
    /// The kind of log that it came from.
    pub source: Source,
    /// The recording host that sent it, if it was not recorded on the vault's own machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<Name>,
    /// One of the client's own helpers, such as a guardian or a warm-up.
    pub internal: bool,
    /// Named by another task's log, but not yet seen.
    pub placeholder: bool,
    /// Its text and content were erased, though it may have had later turns.
    pub erased: bool,
    /// The policy in force when it was first seen.
    pub policy_version: u32,
    /// Who it was and what it was allowed.
    #[serde(flatten)]
    pub profile: Profile,
    /// Its first record's time.
    pub started: Time,
    /// Its latest record's time.
    pub ended: Time,
    /// What its own model calls used.
    pub tokens: Tokens,
    /// How its latest turn went.
    pub outcome: Outcome,
    /// The summary of its first instruction.
    pub summary: Option<Clear>,
    /// The state of its first instruction.
    pub state: Option<State>,
    /// How many messages it sent or received.
    pub message_count: u64,
    /// How many of those only the model's provider can read.
    pub provider_encrypted: u64,
    /// How many the client refused to send for it.
    pub refused: u64,
    /// How many more that it sent never arrived.
    pub undelivered: u64,
    /// How many that it received differ from what was sent.
    pub changed: u64,
}

/// A task's latest settings. `None` means that its log does not say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// Its path or name among the agents of its tree.
    pub agent: Option<Clear>,
    /// The kind of agent that it was started as.
    pub role: Option<Clear>,
    /// The program that ran it.
    pub client: Option<Clear>,
    /// That program's version.
    pub client_version: Option<Clear>,
    /// The model that answered.
    pub model: Option<Clear>,
    /// Who served the model.
    pub provider: Option<Clear>,
    /// The sandbox in force.
    pub sandbox: Option<Clear>,
    /// The approval mode in force.
    pub approval: Option<Clear>,
    /// The permissions that its parent asked for, which the client may not have applied.
    pub requested: Option<Clear>,
    /// Every tool that was on offer at some time.
    pub tools: BTreeSet<Clear>,
    /// Every tool that was barred at some time.
    pub barred_tools: BTreeSet<Clear>,
    /// Its working folder.
    pub folder: Option<Clear>,
    /// The git branch.
    pub branch: Option<Clear>,
    /// The git commit.
    pub commit: Option<Clear>,
    /// The latest error that its client reported.
    pub error: Option<Clear>,
}

impl Task {
    /// Every id that its entries are filed under.
    pub fn filed_under(&self) -> impl DoubleEndedIterator<Item = Id> {
        [self.id].into_iter().chain(self.parts.iter().copied())
    }

    /// What to call it in a table or a tree.
    pub fn name(&self) -> &str {
        let unnamed =
            if self.parent.is_some() || self.source == Source::A2a { "agent" } else { "session" };
        let name = self.profile.agent.as_ref().or(self.profile.role.as_ref());
        name.map_or(unnamed, Clear::as_str)
    }

    /// What a reviewer should know is missing, unreadable or guessed.
    pub fn gaps(&self) -> Vec<String> {
        let flags = [
            (self.internal, "internal"),
            (self.placeholder, "log not seen"),
            (self.erased, "erased"),
            (self.parent_inferred, "link inferred"),
            (self.parent.is_none() && !self.forked_from.is_empty(), "fork"),
            (self.outcome == Outcome::Unfinished, "unfinished"),
            (self.outcome == Outcome::Interrupted, "interrupted"),
            (self.outcome == Outcome::Failed, "failed"),
        ];
        let counts = [
            (self.provider_encrypted, "provider-encrypted"),
            (self.refused, "refused"),
            (self.undelivered, "undelivered"),
        ];
        let flags =
            flags.into_iter().filter(|(raised, _)| *raised).map(|(_, flag)| flag.to_owned());
        let counts = counts
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"));
        let changed = (self.changed > 0).then(|| format!("{} changed in delivery", self.changed));
        flags.chain(counts).chain(changed).collect()
    }
}

vocabulary! {
    /// A kind of log.
    Source {
        /// A Codex rollout
        Codex = "codex",
        /// A Claude Code transcript
        Claude = "claude",
        /// A2A traffic
        A2a = "a2a",
        /// An OpenTelemetry trace
        Otel = "otel",
        /// What some other program wrote for the vault
        Custom = "custom",
    }
}

vocabulary! {
    /// An agent client that can run our hooks.
    Client {
        /// The Codex CLI
        Codex = "codex",
        /// Claude Code
        Claude = "claude",
    }
}

impl From<Client> for Source {
    fn from(client: Client) -> Self {
        match client {
            Client::Codex => Self::Codex,
            Client::Claude => Self::Claude,
        }
    }
}

vocabulary! {
    /// How a turn went.
    Outcome {
        /// No log says
        Unknown = "unknown",
        /// The log ends in mid-turn
        Unfinished = "unfinished",
        /// It answered
        Completed = "completed",
        /// Someone stopped it
        Interrupted = "interrupted",
        /// It ended in an error
        Failed = "failed",
    }
}

/// What model calls used.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Tokens {
    /// All input, whether cached or not.
    pub input: u64,
    /// The part of the input that was read from the provider's cache.
    pub cached: u64,
    /// All output, reasoning included.
    pub output: u64,
}

impl Tokens {
    /// Input and output together.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.output = self.output.saturating_add(other.output);
    }
}
