//! Opens that need a second person.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::{Error, Result};
use crate::gate::Intent;
use crate::ledger::TrailEntry;
use crate::model::{Act, Actor, Extent, Id, Period, Time, vocabulary};
use crate::policy::Ability;
use crate::redact::Clear;

/// The open requests that the caller made, may answer, or oversees.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requests {}

/// What [`Requests`] yields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenRequest {
    /// The index of the trail entry that filed it.
    pub id: String,
    /// Where it stands.
    pub status: RequestStatus,
    /// Who asked.
    pub actor: Actor,
    /// When.
    pub at: Time,
    /// The task that they named.
    pub task: Option<Id>,
    /// How much of it.
    pub extent: Extent,
    /// The period that an export is limited to.
    pub period: Period,
    /// Every task that it reaches.
    pub tasks: Vec<Id>,
    /// Their projects.
    pub projects: BTreeSet<Clear>,
    /// Why.
    pub reason: Option<Clear>,
    /// How many approvals it needs.
    pub needed: u32,
    /// Whose approvals stand.
    pub approved_by: Vec<Actor>,
    /// Who turned it down.
    pub denied_by: Option<Actor>,
    /// When it, or the first of its approvals, lapses.
    pub expires: Option<Time>,
}

vocabulary! {
    /// Where a request stands.
    RequestStatus {
        /// It awaits approval.
        Pending = "pending",
        /// Its author may open.
        Approved = "approved",
        /// It was turned down.
        Denied = "denied",
        /// It was opened at once, and nobody has signed that off.
        BreakGlass = "break-glass",
    }
}

/// Approves a request, or with `APPROVES` false turns it down.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Answer<const APPROVES: bool> {
    /// The request, as `vault requests` lists it
    pub id: String,
    /// Why; goes into the trail
    #[arg(long)]
    pub reason: Option<String>,
}

impl Operation for Requests {
    const NAME: &'static str = "requests";
    type Item = OpenRequest;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, OpenRequest>) -> Result<()> {
        let (authority, now) = (session.authority()?, Time::now());
        for (&id, request) in
            authority.charter.requests.iter().filter(|(_, request)| request.is_live(now))
        {
            let may =
                |ability| request.projects.iter().all(|project| session.may(ability, project));
            if request.by != *session.caller.actor()
                && !may(Ability::Approve)
                && !may(Ability::Trail)
            {
                continue;
            }
            let (needed, approved_by) = (
                authority.needed(request),
                authority.approvers(request, now).cloned().collect::<Vec<_>>(),
            );
            let lapses =
                approved_by.iter().filter_map(|approver| request.approvals.get(approver)).min();
            let filed = TrailEntry::new(session.vault.store().entry(id)?);
            let (tasks, reason) =
                filed.map(|filed| (filed.event.tasks, filed.reason)).unwrap_or_default();
            emit(OpenRequest {
                id: id.to_string(),
                status: match () {
                    () if request.break_glass => RequestStatus::BreakGlass,
                    () if request.denied_by.is_some() => RequestStatus::Denied,
                    () if approved_by.len() >= needed as usize => RequestStatus::Approved,
                    () => RequestStatus::Pending,
                },
                actor: request.by.clone(),
                at: request.at,
                task: request.scope.task,
                extent: request.scope.extent,
                period: request.scope.period,
                tasks,
                projects: request.projects.clone(),
                reason,
                needed,
                denied_by: request.denied_by.clone(),
                expires: Some(*lapses.unwrap_or(&request.expires)).filter(|_| !request.break_glass),
                approved_by,
            })?;
        }
        Ok(())
    }
}

impl OpenRequest {
    /// Whether it still needs an approval or a sign-off.
    pub(crate) fn is_waiting(&self) -> bool {
        matches!(self.status, RequestStatus::Pending | RequestStatus::BreakGlass)
    }

    /// Whether it waits for an answer that the caller could give.
    pub(crate) fn awaits(&self, session: &Session<'_>) -> bool {
        self.is_waiting()
            && self.actor != *session.actor()
            && !self.approved_by.contains(session.actor())
            && self.projects.iter().all(|project| session.may(Ability::Approve, project))
    }
}

impl<const APPROVES: bool> Answer<APPROVES> {
    fn asked(&self) -> Intent<'_> {
        Intent {
            reason: self.reason.as_deref(),
            ..Intent::to(if APPROVES { Act::Approve } else { Act::Deny })
        }
    }
}

impl<const APPROVES: bool> Operation for Answer<APPROVES> {
    const NAME: &'static str = if APPROVES { "approve" } else { "deny" };
    type Item = Self;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(self.asked())
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Self>) -> Result<()> {
        let id = self.id.trim().parse().map_err(|_| {
            Error::usage("a request's id is a number").hint("`vault requests` lists them")
        })?;
        session.gate()?.answer(session.vault, &session.caller, self.asked(), id)?;
        emit(Self { id: id.to_string(), reason: None })
    }
}
