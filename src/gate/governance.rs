//! What only the operator may do: change the people and the policy.

use serde::{Deserialize, Serialize};

use super::hearing::{Hearing, Minute};
use super::witness::Seen;
use super::{Caller, Gate, Intent};
use crate::charter::{Authority, Credential, Person, Storage};
use crate::error::{Error, Result};
use crate::model::{Act, Actor, Digest, Name, Rule, Salt, Time, Verdict};
use crate::policy::Policy;
use crate::vault::Vault;
use crate::verify;

/// What a new reviewer needs in order to enrol.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invitation {
    /// Who it is for.
    pub name: Name,
    /// Works once. The vault keeps only its digest.
    pub code: String,
    /// When it stops working.
    pub expires: Time,
}

impl Gate {
    /// Puts a policy in force in place of the version that it `replaces`, and returns its own.
    pub fn apply_policy(
        &self,
        vault: &Vault,
        caller: &Caller,
        text: &str,
        replaces: u32,
    ) -> Result<u32> {
        Policy::parse(text)?;
        let mut hearing = self.hear_operator(vault, caller, Intent::to(Act::ApplyPolicy))?;
        if hearing.authority.charter.policy_version != replaces {
            let error = Error::failed("another policy was applied in the meantime")
                .hint("run the command again to see the new difference");
            return Err(hearing.deny("another policy was applied in the meantime", error));
        }
        let version = replaces + 1;
        hearing.amend(|charter, _| {
            (charter.policy, charter.policy_version) = (text.to_owned(), version)
        })?;
        hearing.minute.event.policy_version = version;
        hearing.grant()?;
        vault.keep_spare_policy(text).map(|()| version)
    }

    /// Adds a reviewer, or gives one who has not enrolled yet a new code.
    pub fn invite(&self, vault: &Vault, caller: &Caller, name: &Name) -> Result<Invitation> {
        let mut hearing = self.hear_operator(vault, caller, Intent::to(Act::AddReviewer))?;
        hearing.minute.event.subject = Some(Actor::Reviewer(name.clone()));
        if let Some(Person { credential: Credential::Passphrase(_), .. }) =
            hearing.authority.charter.people.get(name)
        {
            let error = Error::failed(format!("{name} is already enrolled"))
                .hint(format!("to start them afresh, run `vault reviewer remove {name}` first"));
            return Err(hearing.deny("already enrolled", error));
        }
        let (code, added) = (Salt::random(), Time::now());
        let expires = added.plus(hearing.authority.policy.access().code_lasts);
        let credential = Credential::Code { digest: Digest::of(&[&code.0]), expires };
        hearing.amend(|charter, _| {
            charter.people.insert(name.clone(), Person { added, credential });
        })?;
        hearing.grant()?;
        let groups: Vec<_> = code.0.chunks(4).map(hex::encode).collect();
        Ok(Invitation { name: name.clone(), code: groups.join("-"), expires })
    }

    /// Removes a reviewer, with their requests and approvals. Their break-glass opens stay flagged.
    pub fn remove(&self, vault: &Vault, caller: &Caller, name: &Name) -> Result<()> {
        let mut hearing = self.hear_operator(vault, caller, Intent::to(Act::RemoveReviewer))?;
        if !hearing.authority.charter.people.contains_key(name) {
            let error = Error::failed(format!("there is no reviewer called {name}"))
                .hint("`vault reviewer list` shows them");
            return Err(hearing.deny("no such reviewer", error));
        }
        let person = Actor::Reviewer(name.clone());
        hearing.amend(|charter, _| {
            charter.people.remove(name);
            charter.requests.retain(|_, request| {
                request.approvals.remove(&person);
                request.by != person || request.break_glass
            });
        })?;
        hearing.minute.event.subject = Some(person);
        hearing.grant()
    }

    /// Takes the vault as it stands, if it verifies, in place of the one that the gate last saw.
    pub fn accept(&self, vault: &Vault, caller: &Caller, intent: Intent<'_>) -> Result<()> {
        if caller.actor != Actor::Operator {
            return Err(not_operator());
        }
        verify::verify(vault.folder(), &[])?;
        let seen = self.witness.recall(&self.keyring.signing).ok();
        self.adopt(vault, caller, intent, seen.map_or(0, |seen| seen.serial), |size| match seen {
            Some(seen) => format!("the gate had seen {} entries and found {size}", seen.head.size),
            None => "the gate had lost its record of what it had seen".to_owned(),
        })
    }

    /// Logs that a verified vault is the one to go on with. `cause` is told the ledger's size.
    pub(super) fn adopt(
        &self,
        vault: &Vault,
        caller: &Caller,
        intent: Intent<'_>,
        last_lost_serial: u64,
        cause: impl FnOnce(u64) -> String,
    ) -> Result<()> {
        let operator = &self.keyring.signing;
        let mut writer = vault.write()?;
        let mut authority = Authority::new(vault.charter_of(operator.public())?)?;
        // Otherwise recorders would go on sealing to a key that was retired.
        self.keyring.identities.check(&authority.charter)?;
        // Past every serial that was lost, so that none of those editions can be brought back.
        let serial = authority.charter.serial.max(last_lost_serial) + 1;
        authority.charter.serial = serial;
        // A backup holds every chunk itself, and the vault that it was made of may still be alive.
        let storage = authority.charter.storage.take().filter(|_| intent.action != Act::Restore);
        authority.charter.storage = storage.map(Storage::in_new_epoch);
        let cause = cause(writer.head().size);
        writer.countersign(operator);
        writer.append(authority.charter.draft(operator)?)?;
        writer.append(
            Minute::new(caller, intent, Some(&authority)).draft(Verdict::Allowed, Some(&cause)),
        )?;
        self.witness.write(Seen { head: writer.commit()?, serial }, operator)
    }

    pub(super) fn hear_operator<'a>(
        &'a self,
        vault: &'a Vault,
        caller: &Caller,
        intent: Intent<'_>,
    ) -> Result<Hearing<'a>> {
        let mut hearing = self.hear(vault, caller, intent)?;
        if caller.actor != Actor::Operator {
            return Err(hearing.forbid("only the operator may", not_operator()));
        }
        hearing.minute.event.rule = Some(Rule::Operator);
        Ok(hearing)
    }
}

fn not_operator() -> Error {
    Error::refused("only the operator may do that")
}
