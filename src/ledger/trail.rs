//! The ledger's security entries, as they are shown.

use serde::{Deserialize, Serialize};

use super::{Entry, Record};
use crate::model::{Event, Time, is_default};
use crate::redact::Clear;

/// One entry of the trail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrailEntry {
    /// Its place in the ledger.
    pub index: u64,
    /// When it was written.
    pub at: Time,
    /// Who, what and with which outcome.
    #[serde(flatten)]
    pub event: Event,
    /// The reason that the actor gave.
    pub reason: Option<Clear>,
    /// The vault's own account.
    pub cause: Option<Clear>,
    /// It is a break-glass open that nobody has signed off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flagged: bool,
}

impl TrailEntry {
    /// The entry, if it is one of the trail.
    pub fn new(entry: Entry) -> Option<Self> {
        let Record::Event(event) = entry.leaf.record else { return None };
        let (reason, cause) =
            entry.detail.map(|detail| (detail.reason, detail.cause)).unwrap_or_default();
        Some(Self { index: entry.index, at: entry.leaf.at, event, reason, cause, flagged: false })
    }

    /// All that it says beyond who, what, when and why, in a few words each.
    pub fn remarks(&self) -> String {
        let Self { event, cause, flagged, .. } = self;
        let glass = if *flagged { "BREAK-GLASS, not signed off" } else { "break-glass" };
        let rule = event.rule.filter(|rule| *rule != crate::model::Rule::Operator);
        let remarks = [
            event.break_glass.then(|| glass.to_owned()),
            event.subject.as_ref().map(ToString::to_string),
            event.host.as_ref().map(|host| format!("host {host}")),
            event.count.map(|count| count.to_string()),
            cause.as_ref().map(ToString::to_string),
            event.happened.map(|time| format!("at {} UTC", time.brief())),
            event.export.as_ref().map(ToString::to_string),
            event.extent.transcript.then(|| "transcript".to_owned()),
            event.extent.tree.then(|| "tree".to_owned()),
            event.extent.resealed_to.map(|key| format!("resealed to key {key}")),
            event.follows.map(|index| format!("see {index}")),
            rule.map(|rule| format!("policy {}: {rule}", event.policy_version)),
            event.origin.as_ref().map(|origin| format!("from {origin}")),
        ];
        remarks.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}
