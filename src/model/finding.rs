//! What `vault check` looks for, and what it finds.

use serde::{Deserialize, Serialize};

use super::{Id, Time};
use crate::redact::Clear;

/// One thing that a reviewer should look at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The rule that found it.
    pub rule: CheckRule,
    /// The task that it is filed under.
    pub task: Id,
    /// That task's project.
    pub project: Clear,
    /// When it happened, or first did.
    pub at: Time,
    /// What the records show, in one sentence made of clear data.
    pub evidence: String,
    /// The message that it is about.
    pub message: Option<Id>,
    /// The tool that it is about.
    pub tool: Option<Clear>,
}

vocabulary! {
    /// A rule of `vault check`.
    CheckRule {
        /// Only the model's provider can read an instruction
        UnreadableDelegation = "unreadable-delegation",
        /// What was received differs from what was sent
        ChangedInDelivery = "changed-in-delivery",
        /// A message was sent, and its recipient stopped without it
        Undelivered = "undelivered",
        /// The log of a task's parent is not in the vault
        MissingParent = "missing-parent",
        /// A delegated task stopped without answering
        NoResult = "no-result",
        /// A message holds a credential of a known form
        SecretInMessage = "secret-in-message",
        /// A task had more permission than its parent, or than was requested
        PermissionWidened = "permission-widened",
        /// A task that was to be read-only changed a file
        WriteUnderReadOnly = "write-under-read-only",
        /// A task that was to be read-only called an MCP server
        ExternalCallUnderReadOnly = "external-call-under-read-only",
        /// A task called a tool that policy does not list for its role
        ToolOutsideRole = "tool-outside-role",
        /// A handoff contract leaves fields out, or cannot be read
        IncompleteHandoff = "incomplete-handoff",
    }
}
