//! One request before the gate. It is judged and logged under the write lock, so the decision and
//! its entry rest on the same state of the vault.

use std::sync::{Arc, MutexGuard};

use super::permit::{Permit, Records};
use super::witness::Seen;
use super::{Caller, Gate, Intent, Origin, failures};
use crate::charter::{Authority, Charter};
use crate::error::{Error, Result};
use crate::ledger::{self, Checkpoint, Detail, Draft, Record, Statement};
use crate::model::{Act, Actor, Event, Time, Verdict};
use crate::redact::{Clear, Redactor};
use crate::store::{Store, Writer};
use crate::sync;
use crate::vault::Vault;

pub(super) struct Hearing<'a> {
    gate: &'a Gate,
    vault: &'a Vault,
    pub writer: Writer<'a>,
    turn: MutexGuard<'a, ()>,
    /// As it stood when the hearing opened.
    pub authority: Arc<Authority>,
    /// Of the latest charter, which may be one that this hearing made.
    serial: u64,
    pub minute: Minute,
}

/// What the trail will say of a request.
#[derive(Clone)]
pub(super) struct Minute {
    pub event: Event,
    pub reason: Option<Clear>,
    /// A statement that the operator signed.
    pub note: Option<String>,
    redactor: Redactor,
}

impl Gate {
    /// Opens a hearing, if the vault is the one that the gate last saw, grown and nothing else,
    /// and the caller is still who they proved to be.
    pub(super) fn hear<'a>(
        &'a self,
        vault: &'a Vault,
        caller: &Caller,
        intent: Intent<'_>,
    ) -> Result<Hearing<'a>> {
        let turn = sync::lock(&self.turn);
        failures::flush(vault)?;
        let mut writer = vault.write()?;
        let authority = match self.trust(vault, writer.head()) {
            Ok(authority) => authority,
            Err(error) => {
                // Not countersigned: this history is not one to vouch for.
                let minute = Minute::new(
                    caller,
                    intent,
                    vault.charter().and_then(Authority::new).ok().as_ref(),
                );
                writer.append(minute.draft(Verdict::Denied, Some(TAMPERED)))?;
                writer.commit()?;
                return Err(error);
            }
        };
        writer.countersign(&self.keyring.signing);
        let mut minute = Minute::new(caller, intent, Some(&authority));
        minute.event.task = intent.task_in(vault);
        let hearing = Hearing {
            gate: self,
            vault,
            writer,
            turn,
            serial: authority.charter.serial,
            authority,
            minute,
        };
        match (&caller.actor, caller.proof) {
            (Actor::Reviewer(name), proof)
                if !proof.is_some_and(|salt| hearing.authority.is_current(name, salt)) =>
            {
                Err(hearing.deny(LAPSED, signed_out()))
            }
            _ => Ok(hearing),
        }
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
        let _turn = sync::lock(&self.turn);
        let logged = vault.write().and_then(|mut writer| {
            writer.append(minute.draft(Verdict::Failed, Some(&error.message)))?;
            writer.commit()
        });
        // The request's own entry already stands, and the first error is the one to report.
        drop(logged);
        error
    }

    fn trust(&self, vault: &Vault, head: Checkpoint) -> Result<Arc<Authority>> {
        let seen = self.witness.recall(&self.keyring.signing)?;
        let authority = self.authority_since(vault, seen)?;
        if ledger::consistent(seen.head, head, vault.store()) {
            Ok(authority)
        } else {
            Err(seen.rolled_back())
        }
    }
}

impl<'a> Hearing<'a> {
    pub fn store(&self) -> &'a Store {
        self.vault.store()
    }

    pub fn actor(&self) -> &Actor {
        &self.minute.event.actor
    }

    /// The index that the next entry will have.
    pub fn next_index(&self) -> u64 {
        self.writer.head().size
    }

    /// Signs the charter's next edition. `change` is told the index that the request's own entry
    /// will have, if it is the next thing logged.
    pub fn amend(&mut self, change: impl FnOnce(&mut Charter, u64)) -> Result<()> {
        let mut charter = self.authority.charter.clone();
        let now = Time::now();
        charter.requests.retain(|_, request| request.is_live(now));
        change(&mut charter, self.next_index() + 1);
        self.serial += 1;
        charter.serial = self.serial;
        self.writer.append(charter.draft(&self.gate.keyring.signing)?).map(drop)
    }

    /// Adds an entry that is committed together with the request's own.
    pub fn also(&mut self, draft: Draft) -> Result<()> {
        self.writer.append(draft).map(drop)
    }

    /// Logs a refusal, and returns what to tell the caller.
    pub fn deny(self, cause: &str, error: Error) -> Error {
        self.close(Verdict::Denied, Some(cause)).err().unwrap_or(error)
    }

    /// Logs the request as allowed, where it decrypts nothing.
    pub fn grant(self) -> Result<()> {
        self.close(Verdict::Allowed, None)
    }

    /// Logs the request as allowed, with the vault's own account of it.
    pub fn grant_because(self, cause: &str) -> Result<()> {
        self.close(Verdict::Allowed, Some(cause))
    }

    /// Logs the request as allowed, and carries it out in the same transaction.
    pub fn grant_and(mut self, act: impl FnOnce(&mut Writer<'a>) -> Result<()>) -> Result<()> {
        self.writer.append(self.minute.draft(Verdict::Allowed, None))?;
        act(&mut self.writer)?;
        self.commit()
    }

    /// Brings the index up to date, for a decision that must miss nothing.
    pub fn catch_up(&mut self) -> Result<()> {
        self.writer.index([], &mut Default::default(), |_| None)
    }

    pub fn sign(&self, statement: &impl Statement) -> Result<String> {
        self.gate.keyring.signing.sign(statement)
    }

    pub fn close(mut self, outcome: Verdict, cause: Option<&str>) -> Result<()> {
        self.writer.append(self.minute.draft(outcome, cause))?;
        self.commit()
    }

    /// Commits what was added, with no entry for the request itself.
    pub fn commit(self) -> Result<()> {
        let head = self.writer.commit()?;
        self.gate.witness.remember(Seen { head, serial: self.serial }, &self.gate.keyring.signing)
    }

    /// Logs the request as allowed to decrypt these records. An export is also logged as an open
    /// of each task that it reaches.
    pub fn permit(self, records: Records) -> Result<(Permit, Minute)> {
        self.permit_because(records, None)
    }

    /// The same, with the vault's own account of it.
    pub fn permit_because(self, records: Records, cause: Option<&str>) -> Result<(Permit, Minute)> {
        let Self { gate, vault, writer, turn, serial, minute, .. } = self;
        let (follows, mut open) = (Some(writer.head().size), minute.clone());
        let tasks = std::mem::take(&mut open.event.tasks)
            .into_iter()
            .filter(|_| minute.event.action == Act::Export);
        let opens = tasks.map(|task| {
            open.event = Event {
                action: Act::Open,
                task: Some(task),
                export: None,
                follows,
                ..open.event.clone()
            };
            open.draft(Verdict::Allowed, None)
        });
        let permit = Permit::commit(writer, minute.draft(Verdict::Allowed, cause), opens, records)?;
        drop(turn);
        match gate.witness.remember(Seen { head: permit.head(), serial }, &gate.keyring.signing) {
            Ok(()) => Ok((permit, minute)),
            Err(error) => Err(gate.fail(vault, minute, &permit, error)),
        }
    }
}

impl Minute {
    pub fn new(caller: &Caller, intent: Intent<'_>, authority: Option<&Authority>) -> Self {
        let redactor = authority.map(|authority| authority.redactor.clone()).unwrap_or_default();
        let policy_version = authority.map_or(0, |authority| authority.charter.policy_version);
        let origin = match caller.origin {
            Origin::Account(uid) => redactor.identifier(&format!("uid:{uid}")),
            Origin::Address(address) => Clear::address(address),
        };
        let event = Event {
            origin: Some(origin),
            break_glass: intent.break_glass,
            ..Event::new(caller.actor.clone(), intent.action, Verdict::Pending, policy_version)
        };
        // Without a policy to say which terms are secret, no free text is safe to keep.
        let reason =
            intent.reason.filter(|_| authority.is_some()).map(|reason| redactor.note(reason));
        Self { event, reason, note: None, redactor }
    }

    pub fn draft(&self, outcome: Verdict, cause: Option<&str>) -> Draft {
        let detail = Detail::with(|detail| {
            detail.reason.clone_from(&self.reason);
            detail.note.clone_from(&self.note);
            detail.cause = cause.map(|cause| self.redactor.note(cause));
        });
        Draft::new(Record::Event(Event { outcome, ..self.event.clone() })).detail(&detail)
    }
}

pub(super) const TAMPERED: &str = "the vault was rolled back or tampered with";
pub(super) const LAPSED: &str = "the person was removed, or has changed how they sign in";

pub(super) fn signed_out() -> Error {
    Error::refused("you are not signed in, or no longer")
        .hint("run `vault login`, or give --passphrase-file FILE")
}
