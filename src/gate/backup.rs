//! Backing a vault up, and taking a restored one on. Only the operator may.

use std::path::Path;

use super::copies;
use super::witness::Witness;
use super::{Caller, Gate, Intent};
use crate::backup::{self, KEYRING, MANIFEST, Manifest, SUMS, Staging};
use crate::error::{AtPath, Error, Result};
use crate::ledger::Checkpoint;
use crate::model::{Act, Digest, Time, Verdict};
use crate::vault::Vault;
use crate::verify::verify;
use crate::{os, storage};

impl Gate {
    /// Copies a live vault and the locked keyring in `keyring` to a new file, and verifies the copy.
    pub fn back_up(
        &self,
        vault: &Vault,
        caller: &Caller,
        keyring: &Path,
        file: &Path,
    ) -> Result<Manifest> {
        backup::check_new(file)?;
        let staging = Staging::beside(file)?;

        // An erasure could not clear the pages that the copy is reading.
        let (turn, _) = vault.take_turn(|| ())?;
        let pin = storage::pin(vault)?;
        let hearing = self.hear_operator(vault, caller, Intent::to(Act::Backup))?;
        let entry = hearing.next_index();
        hearing.grant()?;
        let sequel = |outcome, cause: &str| {
            let mut hearing = self.hear_operator(vault, caller, Intent::to(Act::Backup))?;
            hearing.minute.event.follows = Some(entry);
            hearing.close(outcome, Some(cause))
        };
        let write = || {
            let copy = staging.path().join("copy");
            if snapshot(vault, keyring, &copy)? > entry + 1 {
                // So that an erasure of those entries names this backup too.
                sequel(Verdict::Allowed, "it also holds what was recorded as it began")?;
            }
            drop(turn);
            // So that the backup needs no bucket.
            storage::recall(&Vault::open(&copy)?, &|_| ())?;
            drop(pin);
            let (manifest, files) = self.describe(&copy, entry)?;
            let archive = staging.path().join("archive");
            backup::pack(&copy, &files, &archive).at(file)?;
            os::rename_new(&archive, file).at(file).map(|()| manifest)
        };
        write().inspect_err(|error: &Error| drop(sequel(Verdict::Failed, &error.message)))
    }

    /// How long the ledger was when this keyring was last unlocked, if it remembers.
    pub fn remembered_size(&self) -> Option<u64> {
        self.witness.recall(&self.keyring.signing).ok().map(|seen| seen.head.size)
    }

    /// Logs the restoring of an unpacked backup, and takes it in place of the vault that the gate
    /// last saw. A keyring that did not come with it must first show that it opens all of it.
    pub fn restore(&mut self, vault: &Vault, cause: &str, came_with_it: bool) -> Result<()> {
        let (caller, charter) = (self.operator(), vault.charter()?);
        let unfit = |what: &dyn std::fmt::Display| {
            Error::failed(format!("that keyring does not fit this backup: {what}"))
                .hint("name an empty folder with --keyring, to get the backup's own")
        };
        if charter.operator != *self.keyring.signing.public() {
            return Err(unfit(&"it is another vault's"));
        }
        if self.keyring.identities.check(&charter).is_err() {
            return Err(unfit(&"the key was rotated between the two"));
        }
        // What the keyring remembers stands until the restored vault is known to be good.
        let lost = self.witness.recall(&self.keyring.signing).map_or(0, |seen| seen.serial);
        let trial = Witness::beside(&vault.folder().join(KEYRING));
        let lasting = std::mem::replace(&mut self.witness, trial);
        // Nobody may know how many editions were lost, but they came slower than the clock ticks.
        let lost = lost.max(Time::now().millis().cast_unsigned());
        self.adopt(vault, &caller, Intent::to(Act::Restore), lost, |_| cause.to_owned())?;
        if !came_with_it {
            self.check_everything(vault, &caller).map_err(|error| unfit(&error))?;
        }
        let seen = self.witness.recall(&self.keyring.signing)?;
        self.witness = lasting;
        self.witness.write(seen, &self.keyring.signing)
    }

    /// Verifies a copy and adds its manifest. Returns that, and every file's digest.
    fn describe(&self, copy: &Path, entry: u64) -> Result<(Manifest, backup::Digests)> {
        let verified = verify(copy, &[])?;
        let mut files = backup::list(copy)?;
        let sums = backup::sums(&files);
        let manifest = Manifest {
            at: Time::now(),
            entry,
            ledger: Checkpoint { size: verified.entries, root: verified.root },
            sums: Digest::of(&[sums.as_bytes()]),
        };
        for (name, text) in [(SUMS, sums), (MANIFEST, self.keyring.signing.sign(&manifest)?)] {
            os::write_new(&copy.join(name), text.as_bytes()).at(copy)?;
            files.insert(name.to_owned(), Digest::of(&[text.as_bytes()]));
        }
        Ok((manifest, files))
    }
}

/// Copies a vault and its keyring as they stood at one instant. Returns the ledger's size then.
fn snapshot(vault: &Vault, keyring: &Path, copy: &Path) -> Result<u64> {
    let locks = copies::read_all(keyring)?;
    os::create_folders(&copy.join(KEYRING)).at(copy)?;
    vault.copy_to(copy)?;
    if locks != copies::read_all(keyring)? {
        return Err(Error::failed("the keyring changed meanwhile").hint("run the command again"));
    }
    locks
        .iter()
        .try_for_each(|(name, file)| os::write_new(&copy.join(KEYRING).join(name), file))
        .at(copy)?;
    Vault::open(copy)?.store().size()
}
