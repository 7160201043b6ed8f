//! Rules about one message.

use super::{Case, lifecycle};
use crate::model::{Agreement, CheckRule, Finding, Kind, Message, Party, State, Time};

pub(super) fn check(case: &Case, now: Time) -> impl Iterator<Item = Finding> {
    case.messages.iter().flat_map(move |message| {
        let filed_here = faults(case, message, now)
            .into_iter()
            .filter(|(rule, _)| is_filed_here(case, message, *rule));
        filed_here.map(|(rule, fault)| {
            let [from, to] = [message.from, message.to].map(|end| match end {
                Some(Party::Task(id)) => id.short(),
                Some(Party::User) => "the user".into(),
                None => "an unknown party".into(),
            });
            let evidence = format!("the {} from {from} to {to} {fault}", message.kind);
            Finding { message: Some(message.id), ..case.finding(rule, message.at, evidence) }
        })
    })
}

fn faults(case: &Case, message: &Message, now: Time) -> Vec<(CheckRule, String)> {
    let mut faults = Vec::new();
    let mut note = |rule, fault: &str| faults.push((rule, fault.to_owned()));
    if message.credential {
        note(CheckRule::SecretInMessage, "holds a credential of a known form");
    }
    let mut ends = [message.from, message.to].into_iter().filter_map(|end| case.party(end));
    if message.refused || ends.any(|task| task.internal) {
        return faults;
    }
    let is_delegation = matches!(message.kind, Kind::Spawn | Kind::Followup | Kind::Message);
    if is_delegation && message.state == State::ProviderEncrypted {
        note(CheckRule::UnreadableDelegation, "is encrypted so that only the provider can read it");
    }
    // Two copies that were paired by a guess may be two messages.
    if message.copies == Agreement::Different && !message.inferred {
        note(CheckRule::ChangedInDelivery, "was received with other text than was sent");
    }
    if is_undelivered(case, message, now) {
        note(CheckRule::Undelivered, "is in the sender's log and not in the recipient's");
    }
    if let Some(shortfall) = message.handoff.as_ref().and_then(|handoff| handoff.shortfall()) {
        note(CheckRule::IncompleteHandoff, &format!("has a handoff that {shortfall}"));
    }
    faults
}

/// While either party is at work, a message may still be on its way.
fn is_undelivered(case: &Case, message: &Message, now: Time) -> bool {
    let has_stopped = |end| case.party(end).is_some_and(|task| lifecycle::has_stopped(task, now));
    message.delivered == Some(false)
        && !message.inferred
        && has_stopped(message.from)
        && has_stopped(message.to)
}

/// A finding is reported once: under the party that it reflects on, or under the other if only
/// that one is being checked.
fn is_filed_here(case: &Case, message: &Message, rule: CheckRule) -> bool {
    let ends = match rule {
        CheckRule::UnreadableDelegation | CheckRule::ChangedInDelivery => {
            [message.to, message.from]
        }
        _ => [message.from, message.to],
    };
    let mut tasks = ends.into_iter().flatten().filter_map(Party::task);
    tasks.find(|id| *id == case.task.id || case.also_checked.contains(id)) == Some(case.task.id)
}
