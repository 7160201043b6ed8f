//! The reviewers, and what they have asked for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{Actor, Digest, Extent, Id, Period, Salt, Time};
use crate::redact::Clear;

/// Someone whom the operator added.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Person {
    /// When.
    pub added: Time,
    /// How they prove who they are.
    pub credential: Credential,
}

/// How a person proves who they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Credential {
    /// They have yet to choose a passphrase.
    Code {
        /// SHA-256 of the code's 16 random bytes.
        digest: Digest,
        /// When it stops working.
        expires: Time,
    },
    /// They have chosen one.
    Passphrase(PassphraseHash),
}

/// Argon2id of a passphrase, with the keyring's pepper as its secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassphraseHash {
    /// Memory in KiB, passes and lanes.
    pub cost: [u32; 3],
    /// Fresh for each passphrase, and so also what ties a token to this one.
    pub salt: Salt,
    /// The result.
    pub hash: Digest,
}

/// An open that needs other people: before it happens or, for break-glass, after.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Who asked.
    pub by: Actor,
    /// When.
    pub at: Time,
    /// For what.
    pub scope: Scope,
    /// The projects that it reaches. An approver needs a grant on each.
    pub projects: BTreeSet<Clear>,
    /// It has been opened already, and waits to be signed off.
    pub break_glass: bool,
    /// When it lapses unanswered. Break-glass never does.
    pub expires: Time,
    /// Who has approved, and when each approval expires.
    pub approvals: BTreeMap<Actor, Time>,
    /// Who turned it down.
    pub denied_by: Option<Actor>,
}

/// Exactly what a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// The task that was named. An export may name none.
    pub task: Option<Id>,
    /// How much of it.
    pub extent: Extent,
    /// SHA-256 over the ids of every task reached, so that an approval cannot be stretched.
    pub tasks: Digest,
    /// The period that an export is limited to.
    pub period: Period,
}

impl Scope {
    /// Whether approving this approves `other`. A period like "the last week" moves on, so
    /// any period within this one will do.
    pub fn covers(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.period, other.period);
        *self == Self { period: ours, ..*other }
            && ours.since <= theirs.since
            && ours.until.is_none_or(|end| theirs.until.is_some_and(|until| until <= end))
    }
}

impl Request {
    /// Whether it can still matter.
    pub fn is_live(&self, now: Time) -> bool {
        self.break_glass
            || now < self.expires
            || self.approvals.values().any(|expires| now < *expires)
    }
}
