//! Handoff contracts: what a sender says, in fixed fields, of the work that it hands over.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::redact::Clear;

/// The part of a contract that stays in the clear. A text is `None` if the contract leaves it out,
/// and also if policy allows no summaries; only `missing` tells those apart. A list is one text,
/// with its items between semicolons.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "Text: Deserialize<'de> + Default"))]
pub struct Handoff<Text = Clear> {
    /// What is to be achieved.
    pub objective: Option<Text>,
    /// Where the work is done.
    pub workspace: Option<Text>,
    /// What it is done to.
    pub target: Option<Text>,
    /// The authorization, where it is one text and not the three below.
    pub authorization: Option<Text>,
    /// What the sender says that the person agreed to.
    pub confirmed_by_user: Option<Text>,
    /// What the recipient may do.
    pub allowed_actions: Option<Text>,
    /// What it may not.
    pub excluded_actions: Option<Text>,
    /// The fields that are left out or blank. One that says "none" is not among them.
    pub missing: Vec<HandoffField>,
    /// Why none of it could be read.
    #[serde(skip_serializing_if = "is_default")]
    pub fault: Option<HandoffFault>,
}

impl<Text> Handoff<Text> {
    /// The same contract, with what `convert` makes of each text.
    pub fn map<To>(self, convert: impl Fn(Text) -> Option<To>) -> Handoff<To> {
        Handoff {
            objective: self.objective.and_then(&convert),
            workspace: self.workspace.and_then(&convert),
            target: self.target.and_then(&convert),
            authorization: self.authorization.and_then(&convert),
            confirmed_by_user: self.confirmed_by_user.and_then(&convert),
            allowed_actions: self.allowed_actions.and_then(&convert),
            excluded_actions: self.excluded_actions.and_then(&convert),
            missing: self.missing,
            fault: self.fault,
        }
    }

    /// The texts that it has, each with its heading.
    pub fn terms(&self) -> impl Iterator<Item = (&'static str, &Text)> {
        let terms = [
            ("Objective", &self.objective),
            ("Workspace", &self.workspace),
            ("Target", &self.target),
            ("Authorization", &self.authorization),
            ("Confirmed by user", &self.confirmed_by_user),
            ("Allowed actions", &self.allowed_actions),
            ("Excluded actions", &self.excluded_actions),
        ];
        terms.into_iter().filter_map(|(heading, text)| Some((heading, text.as_ref()?)))
    }

    /// What makes it incomplete, as the end of a sentence that starts "the handoff".
    pub fn shortfall(&self) -> Option<String> {
        let missing: Vec<_> = self.missing.iter().map(|field| field.as_str()).collect();
        match self.fault {
            Some(HandoffFault::Invalid) => Some("is not valid YAML".into()),
            Some(HandoffFault::TooLarge) => Some("is too large or too deeply nested".into()),
            None if missing.is_empty() => None,
            None => Some(format!("leaves out {}", missing.join(", "))),
        }
    }
}

vocabulary! {
    /// The fields of a complete contract.
    HandoffField {
        /// What is to be achieved.
        Objective = "objective",
        /// Where the work is done.
        Workspace = "workspace",
        /// What it is done to.
        Target = "target",
        /// What the person agreed to.
        ConfirmedByUser = "authorization.confirmed_by_user",
        /// What the recipient may do.
        AllowedActions = "authorization.allowed_actions",
        /// What it may not.
        ExcludedActions = "authorization.excluded_actions",
        /// How things stand.
        CurrentState = "current_state",
        /// What the recipient starts from.
        Inputs = "inputs",
        /// What has been shown.
        Completed = "evidence.completed",
        /// What has not.
        NotYetProven = "evidence.not_yet_proven",
        /// What is undecided.
        OpenItems = "open_items",
        /// What is to come back.
        Deliverable = "expected_output.deliverable",
        /// To whom.
        ReturnTo = "expected_output.return_to",
        /// When to give up.
        StopWhen = "failure_return.stop_when",
        /// What to say then.
        Report = "failure_return.report",
    }
}

impl HandoffField {
    /// Its key in the block and, if it is one of a group, its key within that.
    pub fn keys(self) -> (&'static str, Option<&'static str>) {
        let path = self.as_str();
        path.split_once('.').map_or((path, None), |(group, key)| (group, Some(key)))
    }
}

vocabulary! {
    /// Why a contract could not be read.
    HandoffFault {
        /// It is not valid YAML.
        Invalid = "invalid",
        /// It is past the limits on size and nesting.
        TooLarge = "too-large",
    }
}
