//! One request before the gate. It is judged and logged under the write lock, so the decision and
//! its entry rest on the same state of the vault.

use std::collections::BTreeMap;

use super::witness::Seen;
use super::{Caller, Gate, Intent, failures};
use crate::charter::Charter;
use crate::error::{Error, Result};
use crate::ledger::{self, Checkpoint, Detail, Draft, Record};
use crate::lookup;
use crate::model::{Event, Task, Verdict};
use crate::redact::{Clear, Redactor};
use crate::store::{Claim, Permit, Writer};
use crate::vault::Vault;

pub(super) struct Hearing<'a> {
    gate: &'a Gate,
    vault: &'a Vault,
    writer: Writer<'a>,
    pub charter: Charter,
    pub minute: Minute,
}

/// What the trail will say of a request.
#[derive(Clone)]
pub(super) struct Minute {
    pub event: Event,
    reason: Option<Clear>,
    redactor: Redactor,
}

impl Gate {
    /// Opens a hearing, if the vault is the one that the gate last saw, grown and nothing else.
    pub(super) fn hear<'a>(
        &'a self,
        vault: &'a Vault,
        caller: &Caller,
        intent: Intent<'_>,
    ) -> Result<Hearing<'a>> {
        let mut writer = vault.write()?;
        let charter = match self.trust(vault, writer.head()) {
            Ok(charter) => charter,
            Err(error) => {
                // Not countersigned: this history is not one to vouch for.
                let minute = Minute::new(caller, intent, 0, Redactor::default());
                writer.append(
                    minute
                        .draft(Verdict::Denied, Some("the vault was rolled back or tampered with")),
                )?;
                writer.commit()?;
                return Err(error);
            }
        };
        writer.countersign(&self.keyring.signing);
        failures::flush(vault, &mut writer, charter.policy_version)?;
        let minute =
            Minute::new(caller, intent, charter.policy_version, charter.policy()?.redactor());
        Ok(Hearing { gate: self, vault, writer, charter, minute })
    }

    /// Logs that an allowed request then went wrong, and passes the error on.
    pub(super) fn fail(
        &self,
        vault: &Vault,
        mut minute: Minute,
        permit: &Permit,
        error: Error,
    ) -> Error {
        minute.event.follows = Some(permit.index());
        minute.event.tasks.clear();
        let logged = vault.write().and_then(|mut writer| {
            writer.append(minute.draft(Verdict::Failed, Some(&error.message)))?;
            writer.commit()
        });
        // The request's own entry already stands, and the first error is the one to report.
        drop(logged);
        error
    }

    fn trust(&self, vault: &Vault, head: Checkpoint) -> Result<Charter> {
        let operator = self.keyring.signing.public();
        let charter = vault.charter_of(operator)?;
        let seen = self.witness.recall(operator)?;
        if charter.serial < seen.serial || !ledger::consistent(seen.head, head, vault.store()) {
            return Err(Error::refused(format!(
                "the vault was rolled back or rewritten: it does not continue the {} entries that the gate last saw",
                seen.head.size
            ))
            .hint("put back the newest `vault.db`"));
        }
        Ok(charter)
    }

    fn saw(&self, head: Checkpoint, charter: &Charter) -> Result<()> {
        self.witness.remember(Seen { head, serial: charter.serial }, &self.keyring.signing)
    }
}

impl Hearing<'_> {
    /// Finds the task that was asked for, or refuses the request.
    pub fn find(mut self, typed: &str) -> Result<(Self, Task)> {
        match lookup::find(self.vault.store(), typed, |_| true) {
            Ok(Some(task)) => {
                self.minute.event.task = Some(task.id);
                Ok((self, task))
            }
            Ok(None) => Err(self.deny(
                "unknown task",
                Error::refused("there is no such task").hint("`vault list` shows the ids"),
            )),
            Err(error) => Err(self.deny("no single task has that id", error)),
        }
    }

    /// Logs a refusal, and returns what to tell the caller.
    pub fn deny(mut self, cause: &str, error: Error) -> Error {
        let logged = self.writer.append(self.minute.draft(Verdict::Denied, Some(cause)));
        let logged = logged
            .and_then(|_| self.writer.commit())
            .and_then(|head| self.gate.saw(head, &self.charter));
        logged.err().unwrap_or(error)
    }

    /// Logs the request as allowed to decrypt these entries.
    pub fn allow(mut self, records: BTreeMap<u64, Claim>) -> Result<(Permit, Minute)> {
        let tasks = &mut self.minute.event.tasks;
        tasks.extend(records.values().map(|claim| claim.task));
        tasks.sort_unstable();
        tasks.dedup();
        let permit = self.writer.permit(self.minute.draft(Verdict::Allowed, None), records)?;
        match self.gate.saw(permit.head(), &self.charter) {
            Ok(()) => Ok((permit, self.minute)),
            Err(error) => Err(self.gate.fail(self.vault, self.minute, &permit, error)),
        }
    }
}

impl Minute {
    pub fn new(
        caller: &Caller,
        intent: Intent<'_>,
        policy_version: u32,
        redactor: Redactor,
    ) -> Self {
        let event = Event {
            origin: Some(redactor.identifier(&caller.origin)),
            ..Event::new(caller.actor.clone(), intent.action, Verdict::Pending, policy_version)
        };
        Self { event, reason: intent.reason.map(|reason| redactor.note(reason)), redactor }
    }

    pub fn draft(&self, outcome: Verdict, cause: Option<&str>) -> Draft {
        let detail = Detail::with(|detail| {
            detail.reason.clone_from(&self.reason);
            detail.cause = cause.map(|cause| self.redactor.note(cause));
        });
        Draft::new(Record::Event(Event { outcome, ..self.event.clone() })).detail(&detail)
    }
}
