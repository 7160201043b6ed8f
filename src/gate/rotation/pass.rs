//! One pass over the values that are sealed to older keys. Each worker reseals a batch in memory,
//! and takes the write lock only to store it.

use std::path::Path;
use std::sync::Mutex;
use std::thread;

use super::Progress;
use crate::error::{Error, ErrorKind, Result};
use crate::gate::Gate;
use crate::gate::keyring::Keyring;
use crate::gate::permit::{Permit, Permitted};
use crate::seal::Sealer;
use crate::storage::Shipper;
use crate::store::{Replacement, Stale, Store};
use crate::sync;
use crate::vault::Vault;

/// What the workers share.
pub(super) struct Pass<'a> {
    gate: &'a Gate,
    keyring: &'a Keyring,
    sealer: &'a Sealer,
    permit: &'a Permit,
    tally: Mutex<Tally>,
}

#[derive(Default)]
pub(super) struct Tally {
    /// The last value that a worker has taken on.
    taken: Option<Stale>,
    pub resealed: u64,
    /// How many of those never opened.
    pub worthless: u64,
    /// A damaged value does not keep the others under the old key.
    pub unreadable: u64,
    pub fault: Option<Error>,
    is_abandoned: bool,
}

impl<'a> Pass<'a> {
    pub fn new(
        gate: &'a Gate,
        keyring: &'a Keyring,
        sealer: &'a Sealer,
        permit: &'a Permit,
    ) -> Self {
        Self { gate, keyring, sealer, permit, tally: Mutex::default() }
    }

    pub fn run(self, folder: &Path, progress: &(dyn Fn(Progress) + Sync)) -> Result<Tally> {
        const MOST_WORKERS: usize = 8;

        // One more worker than cores keeps them busy while another waits for the disk.
        let workers = (sync::cores() + 1).min(MOST_WORKERS);
        let work = || {
            let done = Vault::open(folder).and_then(|vault| self.work(&vault, progress));
            done.inspect_err(|_| sync::lock(&self.tally).is_abandoned = true)
        };
        thread::scope(|scope| {
            let running: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
            running.into_iter().try_for_each(|worker| sync::join(worker))
        })?;
        Ok(std::mem::take(&mut sync::lock(&self.tally)))
    }

    fn work(&self, vault: &Vault, progress: &dyn Fn(Progress)) -> Result<()> {
        loop {
            let batch = self.take_batch(vault.store())?;
            if batch.is_empty() {
                return Ok(());
            }
            let indexes: Vec<_> = batch.iter().map(|stale| stale.index).collect();
            let mut replacements = Vec::new();
            for permitted in self.permit.take_each(vault, indexes.iter().copied()) {
                match permitted.and_then(|it| it.map(|it| self.replacement(vault, it)).transpose())
                {
                    Ok(replacement) => replacements.extend(replacement),
                    Err(error) if error.kind == ErrorKind::Unverified => {
                        let mut tally = sync::lock(&self.tally);
                        tally.unreadable += 1;
                        tally.fault.get_or_insert(error);
                    }
                    Err(error) => return Err(error),
                }
            }
            let resealed = self.commit(vault, replacements)?;
            Shipper::default().ship(vault, &indexes, &self.gate.turn)?;
            sync::lock(&self.tally).resealed += resealed;
            progress(Progress::Resealed(batch.len() as u64));
        }
    }

    fn take_batch(&self, store: &Store) -> Result<Vec<Stale>> {
        let mut tally = sync::lock(&self.tally);
        if tally.is_abandoned {
            return Ok(Vec::new());
        }
        let batch = store.stale(self.sealer.generation(), tally.taken, self.permit.index())?;
        tally.taken = batch.last().copied().or(tally.taken);
        Ok(batch)
    }

    /// The label is kept, salt and all, so the entry's hash still holds.
    fn replacement(&self, vault: &Vault, permitted: Permitted) -> Result<Replacement> {
        let index = permitted.index();
        let unsealed = self.keyring.unseal(permitted).or_else(|error| {
            if error.kind != ErrorKind::Unverified {
                return Err(error);
            }
            // It is as it was recorded, and no recorder may keep a key from being retired.
            let permitted = self.permit.take(vault, index)?.ok_or(error)?;
            sync::lock(&self.tally).worthless += 1;
            Ok(self.keyring.salvage(permitted))
        })?;
        Ok(Replacement::new(index, self.sealer.seal(&unsealed.label, &unsealed.content)?))
    }

    fn commit(&self, vault: &Vault, replacements: Vec<Replacement>) -> Result<u64> {
        let _turn = sync::lock(&self.gate.turn);
        let mut writer = vault.write()?;
        let resealed =
            writer.reseal(self.sealer.generation(), replacements, &self.keyring.signing)?;
        writer.commit().map(|_| resealed)
    }
}
