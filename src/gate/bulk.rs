//! Decrypting much at once, with no plaintext for the caller: to check it, or to reseal it.

use std::collections::BTreeSet;
use std::thread;

use super::access::Wanted;
use super::hearing::Minute;
use super::permit::{Claim, Permit, Records};
use super::transcript::{quoted, unpack};
use super::{Caller, Files, Gate, Intent};
use crate::error::{Error, Result};
use crate::ledger::Record;
use crate::model::{Act, Exported, Extent, Rule, Task};
use crate::seal::Outsider;
use crate::storage::AT_ONCE;
use crate::vault::Vault;

/// A logged request to reseal some tasks' content to an outsider's key.
pub struct Resealing<'a> {
    gate: &'a Gate,
    vault: &'a Vault,
    permit: Permit,
    minute: Minute,
    to: &'a Outsider,
}

impl Gate {
    /// Decrypts every sealed value and checks it against its entry. Returns how many there were.
    pub fn check_everything(&self, vault: &Vault, caller: &Caller) -> Result<u64> {
        let hearing = self.hear_operator(vault, caller, Intent::to(Act::VerifyDeep))?;
        let (permit, minute) = hearing.permit(Records::Everything)?;
        let (indexes, folder) = (vault.store().sealed_before(permit.index())?, vault.folder());
        let cores = crate::sync::cores();
        // Most of the time then goes on waiting for the bucket.
        let cores = if vault.charter()?.storage.is_some() { cores.max(AT_ONCE) } else { cores };
        let check = |core| -> Result<(), (u64, Error)> {
            let vault = Vault::open(folder).map_err(|error| (0, error))?;
            indexes.iter().skip(core).step_by(cores).try_for_each(|&index| {
                self.check(&vault, &permit, index).map_err(|error| (index, error))
            })
        };
        let faults = thread::scope(|scope| {
            let workers: Vec<_> = (0..cores).map(|core| scope.spawn(move || check(core))).collect();
            workers
                .into_iter()
                .filter_map(|worker| crate::sync::join(worker).err())
                .min_by_key(|(index, _)| *index)
        });
        faults.map_or(Ok(indexes.len() as u64), |(_, error)| {
            Err(self.fail(vault, minute, &permit, error))
        })
    }

    /// Judges an export of content as an open of each of its tasks, approvals included.
    pub fn reseal<'a>(
        &'a self,
        vault: &'a Vault,
        caller: &Caller,
        intent: Intent<'_>,
        export: &Exported,
        tasks: Vec<Task>,
        to: &'a Outsider,
    ) -> Result<Resealing<'a>> {
        let claims: BTreeSet<_> = tasks
            .iter()
            .map(|task| Claim { task: task.id, project: task.project.clone() })
            .collect();
        let tasks = quoted(vault.store(), tasks, Files { side_files: true, ..Files::default() })?;
        let extent = Extent {
            tree: export.tree.is_some(),
            transcript: true,
            resealed_to: Some(to.fingerprint()),
        };

        let mut hearing = self.hear(vault, caller, intent)?;
        let rule = tasks.first().map_or(Rule::DenyByDefault, |task| hearing.rule(&task.project));
        let event = &mut hearing.minute.event;
        (event.task, event.extent, event.export, event.rule) =
            (export.tree, extent, Some(export.clone()), Some(rule));
        if tasks.is_empty() {
            return Err(hearing.deny(
                "no task matches",
                Error::failed("no task matches, so there is no content to export")
                    .hint("widen the filter"),
            ));
        }
        let (permit, minute) = hearing
            .clear(export.tree, Wanted { extent, tasks, records: Records::Tasks(claims) })?;
        Ok(Resealing { gate: self, vault, permit, minute, to })
    }

    fn check(&self, vault: &Vault, permit: &Permit, index: u64) -> Result<()> {
        let permitted = permit.take(vault, index)?;
        let unsealed = self.unseal(permitted.ok_or_else(|| {
            Error::unverified(format!("entry {index} should have no sealed value"))
        })?)?;
        match &unsealed.entry.leaf.record {
            Record::Chunk(chunk) => unpack(index, chunk, &unsealed.content).map(drop),
            _ => str::from_utf8(&unsealed.content)
                .map(drop)
                .map_err(|_| Error::unverified(format!("entry {index} does not hold text"))),
        }
    }
}

impl Resealing<'_> {
    /// The request's entry.
    pub fn index(&self) -> u64 {
        self.permit.index()
    }

    /// The fingerprint of the outsider's key.
    pub fn fingerprint(&self) -> crate::model::Id {
        self.to.fingerprint()
    }

    /// An entry's content as an age file for the outsider, if the request covers it.
    pub fn reseal(&self, index: u64) -> Result<Option<Vec<u8>>> {
        let Some(permitted) = self.permit.take(self.vault, index)? else { return Ok(None) };
        let unsealed = self.gate.unseal(permitted)?;
        self.to.seal(&unsealed.label, &unsealed.content).map(Some)
    }

    /// Logs that the export went wrong, and passes the error on.
    pub fn fail(self, error: Error) -> Error {
        self.gate.fail(self.vault, self.minute, &self.permit, error)
    }
}
