//! Adding, listing and removing reviewers.

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::charter::Credential;
use crate::error::Result;
use crate::gate::{Intent, Invitation};
use crate::model::{Act, Name, Time, vocabulary};

/// Adds a reviewer.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
pub struct AddReviewer {
    /// The name that grants and the trail will use
    pub name: Name,
}

/// Removes a reviewer.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
pub struct RemoveReviewer {
    /// The reviewer
    pub name: Name,
}

/// Everyone whom the operator has added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListReviewers {}

/// What [`ListReviewers`] yields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reviewer {
    /// Their name.
    pub name: Name,
    /// When they were added.
    pub added: Time,
    /// Whether they have a passphrase yet.
    pub status: Enrolment,
    /// Whether any grant names them.
    pub has_grants: bool,
}

vocabulary! {
    /// Whether a reviewer has a passphrase yet.
    Enrolment {
        /// They have a code to choose one with.
        Invited = "invited",
        /// Their code expired unused.
        Expired = "expired",
        /// They have chosen one.
        Enrolled = "enrolled",
    }
}

impl Operation for AddReviewer {
    const NAME: &'static str = "add-reviewer";
    type Item = Invitation;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(Intent::to(Act::AddReviewer))
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Invitation>) -> Result<()> {
        emit(session.gate()?.invite(session.vault, &session.caller, &self.name)?)
    }
}

impl Operation for RemoveReviewer {
    const NAME: &'static str = "remove-reviewer";
    type Item = Self;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(Intent::to(Act::RemoveReviewer))
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Self>) -> Result<()> {
        session.gate()?.remove(session.vault, &session.caller, &self.name)?;
        emit(self.clone())
    }
}

impl Operation for ListReviewers {
    const NAME: &'static str = "reviewers";
    type Item = Reviewer;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Reviewer>) -> Result<()> {
        session.require_oversight()?;
        let authority = session.authority()?;
        authority.charter.people.iter().try_for_each(|(name, person)| {
            let status = match person.credential {
                Credential::Code { expires, .. } if Time::now() < expires => Enrolment::Invited,
                Credential::Code { .. } => Enrolment::Expired,
                Credential::Passphrase(_) => Enrolment::Enrolled,
            };
            let has_grants = authority.policy.grantees().any(|grantee| grantee == name);
            emit(Reviewer { name: name.clone(), added: person.added, status, has_grants })
        })
    }
}
