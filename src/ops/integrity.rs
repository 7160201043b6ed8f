//! Checking the vault, and accepting one that the gate does not know.

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session, check_reason};
use crate::error::Result;
use crate::gate::Intent;
use crate::model::Act;
use crate::policy::Ability;
use crate::storage;
use crate::verify::{Verified, verify};

/// Checks every row and cell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Verify {
    /// Signed checkpoints that were kept elsewhere, which the ledger must have grown from.
    pub checkpoints: Vec<String>,
    /// Decrypt everything too, and check every hash. Only the operator may.
    pub deep: bool,
    /// Check only the database, and download nothing.
    pub skip_bucket: bool,
}

/// Takes the vault as it stands, in place of the one that the gate last saw.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Accept {
    /// Why, for the trail.
    pub reason: String,
}

impl Operation for Verify {
    const NAME: &'static str = "verify";
    type Item = Verified;

    fn intent(&self) -> Option<Intent<'_>> {
        self.deep.then(|| Intent::to(Act::VerifyDeep))
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Verified>) -> Result<()> {
        session.require_somewhere(Ability::Trail, Intent::to(Act::Read))?;
        let mut verified = match self.skip_bucket {
            true => verify(session.vault.folder(), &self.checkpoints),
            false => storage::verify(session.vault, &self.checkpoints),
        }?;
        if self.deep {
            verified.decrypted =
                Some(session.gate()?.check_everything(session.vault, &session.caller)?);
        }
        emit(verified)
    }
}

impl Accept {
    fn asked(&self) -> Intent<'_> {
        Intent { reason: Some(&self.reason), ..Intent::to(Act::Accept) }
    }
}

impl Operation for Accept {
    const NAME: &'static str = "accept";
    type Item = Verified;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(self.asked())
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Verified>) -> Result<()> {
        check_reason(&self.reason)?;
        session.gate()?.accept(session.vault, &session.caller, self.asked())?;
        emit(verify(session.vault.folder(), &[])?)
    }
}
