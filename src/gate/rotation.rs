//! Replacing the key that content is sealed to. Each step is durable before the next begins, so a
//! kill at any point loses nothing:
//!
//! 1. every copy of the keyring gains the new key;
//! 2. the charter tells recorders to seal to it;
//! 3. older values are resealed, a batch to a transaction, and again once running ingests have ended;
//! 4. the file is rebuilt, to be rid of the old ciphertext;
//! 5. the charter retires the keys that nothing needs, and only then do the copies lose them;
//! 6. the old objects are deleted, if the vault has a bucket.

mod pass;

use std::collections::BTreeSet;

use serde::Serialize;

use super::copies::Copies;
use super::hearing::Hearing;
use super::keys::{Keyholder, unlisted};
use super::permit::Records;
use super::retention::{scrub, unpurged};
use super::{Gate, Intent};
use crate::charter::{Authority, Charter};
use crate::error::{Error, Result};
use crate::model::{Act, Name};
use crate::roster;
use crate::seal::Sealer;
use crate::storage::{Remote, finish_purging, flush};
use crate::store::Store;
use crate::text::counted;
use crate::vault::Vault;
use pass::{Pass, Tally};

/// A rotation that is ready to run. No other command can change the keyring while it lives.
pub struct Rotation<'a> {
    gate: &'a Gate,
    vault: &'a Vault,
    copies: Copies<'a>,
    /// What it is going to do.
    pub plan: RotationPlan,
}

/// What a rotation is going to do.
#[derive(Debug, Serialize)]
pub struct RotationPlan {
    /// The key that everything will be sealed to.
    pub generation: u32,
    /// Whether that key has yet to be made. If not, an earlier rotation is being finished.
    pub new_key: bool,
    /// How many values there are to reseal.
    pub values: u64,
    /// Who will be able to unlock it.
    pub unlocked_by: Vec<Keyholder>,
}

/// What a rotation did.
#[derive(Debug, Serialize)]
pub struct Rotated {
    /// The key that values are now sealed to.
    pub generation: u32,
    /// How many values this run resealed.
    pub resealed: u64,
    /// How many of them had been recorded in a form that does not open.
    pub worthless: u64,
    /// The keys that it retired.
    pub retired: Vec<u32>,
    /// The older keys that something still needs.
    pub kept: Vec<u32>,
    /// The hosts that may still send a value sealed to one of those. A token stands for its runners.
    pub kept_for: BTreeSet<Name>,
}

/// How a rotation is getting on.
#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// This many values are left.
    Left(u64),
    /// This many more are done.
    Resealed(u64),
    /// An ingest, which may have begun with the old key, has yet to end.
    Waiting,
    /// The file is being rebuilt.
    Scrubbing,
}

/// The oldest key that must stay in the keyring, and the hosts that are not done with the older
/// ones. Nothing else decides that a key may go.
fn oldest_needed(store: &Store, authority: &Authority) -> Result<(u32, BTreeSet<Name>)> {
    let (mut hosts, newest) = (roster::hosts(store, authority)?, authority.charter.generation);
    hosts.retain(|host| host.status.may_push() && host.generation < newest);
    let unsent = hosts.iter().map(|host| host.generation);
    let oldest = unsent.chain(store.oldest_in_use()?).fold(newest, u32::min);
    Ok((oldest, hosts.into_iter().map(|host| host.token.unwrap_or(host.name)).collect()))
}

impl Gate {
    /// Plans to make a new key, unless a rotation was interrupted or there is only one to `finish`.
    pub fn rotation<'a>(&'a self, vault: &'a Vault, finish: bool) -> Result<Rotation<'a>> {
        let copies = self.copies(vault)?;
        if let Some(name) = copies.stray()? {
            return Err(unlisted(&name));
        }
        let charter = vault.charter_of(self.keyring.signing.public())?;
        // Missing credentials had better show before there is a new key.
        Remote::of(vault)?;
        let new_key = !finish && !charter.rotating;
        // Past any key that a database which was rolled back has forgotten.
        let newest = copies.keyring.identities.0.keys().next_back();
        let generation = newest.filter(|_| new_key).map_or(charter.generation, |newest| newest + 1);
        let plan = RotationPlan {
            generation,
            new_key,
            values: vault.store().count_stale(generation)?,
            unlocked_by: copies.keyring.slots.iter().map(Keyholder::from).collect(),
        };
        Ok(Rotation { gate: self, vault, copies, plan })
    }
}

impl<'a> Rotation<'a> {
    /// Carries it out, while recording and reading go on.
    pub fn run(mut self, progress: &(dyn Fn(Progress) + Sync)) -> Result<Rotated> {
        let (gate, vault, generation) = (self.gate, self.vault, self.plan.generation);
        let start = self.announce()?;
        let mut pass = self.reseal(start, progress)?;
        let (mut resealed, mut worthless) = (pass.resealed, pass.worthless);
        let _turn = vault.take_turn(|| progress(Progress::Waiting))?;
        if vault.store().count_stale(generation)? > pass.unreadable {
            pass = self.reseal(self.begin()?, progress)?;
            resealed += pass.resealed;
            worthless += pass.worthless;
        }
        if let Some(fault) = pass.fault {
            let values = counted(pass.unreadable, "value");
            let error = Error::unverified(format!("{values} could not be resealed, so no key was retired: {fault}"))
                .hint("restore a backup, or erase the task of the entry that `vault verify` names; then rotate again");
            return Err(gate.refuse(
                vault,
                &gate.operator(),
                Intent::to(Act::RetireKey),
                &error.message.clone(),
                error,
            ));
        }
        if resealed > 0 || vault.store().holds_old_ciphertext()? {
            progress(Progress::Scrubbing);
            scrub(vault).map_err(|error| {
                Error::failed(format!("everything is resealed, but old ciphertext may remain in the file: {error}"))
                    .hint("rebuilding it takes free space of twice its size, and no long reader; then run `vault key rotate` again")
            })?;
        }
        let (retired, kept, kept_for) = self.retire()?;
        // An earlier run may have been cut off between resealing a batch and shipping it.
        flush(vault, &|_| ()).and_then(|_| finish_purging(vault)).map_err(|error| {
            unpurged("the key is rotated, but old ciphertext remains in the bucket", error)
        })?;
        Ok(Rotated { generation, resealed, worthless, retired, kept, kept_for })
    }

    /// Opens the hearing that starts the rotation, with any new key in its charter.
    fn announce(&mut self) -> Result<(Hearing<'a>, Sealer)> {
        let RotationPlan { generation, new_key, .. } = self.plan;
        if !new_key {
            return self.begin();
        }
        let identity = age::pq::Identity::generate();
        let recipient = identity.to_public().to_string();
        self.copies.keyring.identities.0.insert(generation, identity);
        self.copies.save()?;

        let mut hearing = self.gate.hear_key(self.vault, Act::RotateKey)?;
        let next = Charter { recipient, generation, ..hearing.authority.charter.clone() };
        let sealer = Sealer::new(&next)?;
        hearing.amend(|charter, _| {
            (charter.recipient, charter.generation, charter.rotating) =
                (next.recipient, generation, true);
        })?;
        Ok((hearing, sealer))
    }

    fn begin(&self) -> Result<(Hearing<'a>, Sealer)> {
        let hearing = self.gate.hear_key(self.vault, Act::RotateKey)?;
        self.copies.keyring.identities.check(&hearing.authority.charter)?;
        let sealer = Sealer::new(&hearing.authority.charter)?;
        Ok((hearing, sealer))
    }

    /// Reseals every older value that is in the ledger before this hearing's entry.
    fn reseal(
        &self,
        (hearing, sealer): (Hearing<'_>, Sealer),
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Tally> {
        let cause = format!("resealing to generation {}", sealer.generation());
        let (permit, minute) = hearing.permit_because(Records::Everything, Some(&cause))?;
        progress(Progress::Left(self.vault.store().count_stale(sealer.generation())?));
        let pass = Pass::new(self.gate, &self.copies.keyring, &sealer, &permit);
        pass.run(self.vault.folder(), progress)
            .map_err(|error| self.gate.fail(self.vault, minute, &permit, error))
    }

    /// Ends the rotation. Returns the keys that are retired, the older ones that are not, and for whom.
    fn retire(&mut self) -> Result<(Vec<u32>, Vec<u32>, BTreeSet<Name>)> {
        let mut hearing = self.gate.hear_key(self.vault, Act::RetireKey)?;
        let charter = &hearing.authority.charter;
        let (oldest, hosts) = oldest_needed(hearing.store(), &hearing.authority)?;
        let oldest = oldest.max(charter.oldest_generation);
        let identities = &mut self.copies.keyring.identities.0;
        let (retired, kept): (Vec<_>, _) = identities
            .range(..charter.generation)
            .map(|(old, _)| *old)
            .partition(|old| *old < oldest);
        hearing
            .amend(|charter, _| (charter.oldest_generation, charter.rotating) = (oldest, false))?;
        hearing.grant_because(&match retired.len() as u64 {
            0 => "there was none to retire".to_owned(),
            count => {
                format!("retired {}; the oldest generation is now {oldest}", counted(count, "key"))
            }
        })?;
        identities.retain(|generation, _| *generation >= oldest);
        self.copies.save().map(|()| (retired, kept, hosts))
    }
}
