//! Adding, removing and rehearsing the ways to unlock the keyring. Only the operator may.

use serde::Serialize;

use super::copies::{Copies, WayKind, ways};
use super::hearing::Hearing;
use super::keyring::Slot;
use super::lock::Fitting;
use super::permit::{Claim, Records};
use super::{Gate, Intent, Lock, lock_names};
use crate::error::{Error, Result};
use crate::model::{Act, Id, Name};
use crate::seal::fingerprint;
use crate::vault::Vault;

/// A way to unlock, as the keyring itself lists it.
#[derive(Debug, Serialize)]
pub struct Keyholder {
    /// What its copy of the keyring is called.
    pub name: String,
    /// Of the public key that its copy is encrypted to.
    pub fingerprint: Id,
}

/// A way to unlock that was found to work.
#[derive(Debug, Serialize)]
pub struct Rehearsal {
    /// Which it was.
    #[serde(flatten)]
    pub holder: Keyholder,
    /// The key that new values are sealed to.
    pub generation: u32,
    /// How many values were decrypted: one for each key that has any.
    pub decrypted: u64,
}

const LIST: &str = "`vault key list` shows the names";

impl Gate {
    /// Logs a new way to unlock, has `save` put any new secret away, and only then lets it unlock.
    pub fn add_key(
        &self,
        vault: &Vault,
        name: &Name,
        lock: &Lock,
        save: impl FnOnce() -> Result<()>,
    ) -> Result<Keyholder> {
        let (mut copies, fitting) = (self.copies(vault)?, lock.fit(name.as_str())?);
        let twin = self.twin(&copies, lock, &fitting);
        let hearing = self.hear_key(vault, Act::AddKey)?;
        if lock_names(&self.source.folder)?.iter().any(|taken| taken == name.as_str()) {
            let error = Error::failed(format!("there is already a way to unlock called {name}"))
                .hint("give this one another name: `vault key add NAME …`");
            return Err(hearing.deny("the name is taken", error));
        }
        if let Some(twin) = twin {
            return Err(deny_twin(hearing, &twin));
        }
        let holder = Keyholder::from(&fitting.slot);
        self.carry_out(vault, hearing, name.as_str(), || {
            save().and_then(|()| copies.install(fitting))
        })?;
        Ok(holder)
    }

    /// Puts a new passphrase in place of one that need not be known. With no `name`, that is the
    /// one which unlocked the gate, or else the only one.
    pub fn change_key(&self, vault: &Vault, name: Option<&str>, lock: &Lock) -> Result<Keyholder> {
        let mut copies = self.copies(vault)?;
        let passphrases =
            ways(&self.source.folder)?.into_iter().filter(|way| way.kind == WayKind::Passphrase);
        let passphrases: Vec<_> = passphrases.map(|way| way.name).collect();
        let named = passphrases.iter().find(|known| *known == name.unwrap_or(&self.source.name));
        let name = match (named, name, &passphrases[..]) {
            (Some(name), ..) | (None, None, [name]) => Ok(name),
            (None, _, []) => Err(Error::failed("no passphrase unlocks this keyring")
                .hint("`vault key add` adds one")),
            (None, Some(_), _) => Err(Error::failed("no passphrase has that name").hint(LIST)),
            (None, None, _) => {
                Err(Error::usage("there are several passphrases; name one").hint(LIST))
            }
        };
        let name = name.map_err(|error| {
            self.refuse(
                vault,
                &self.operator(),
                Intent::to(Act::ChangeKey),
                "no single passphrase was named",
                error,
            )
        })?;
        let fitting = lock.fit(name)?;
        let twin = self.twin(&copies, lock, &fitting).filter(|twin| twin != name);
        let mut hearing = self.hear_key(vault, Act::ChangeKey)?;
        if let Some(twin) = twin {
            return Err(deny_twin(hearing, &twin));
        }
        hearing.distrust_rotation()?;
        let holder = Keyholder::from(&fitting.slot);
        self.carry_out(vault, hearing, name, || copies.install(fitting)).map(|()| holder)
    }

    /// Fails unless a way to unlock could be removed. The one that unlocked the gate must stay,
    /// since it is the only one that is known to work.
    pub fn may_remove_key(&self, name: &str) -> Result<()> {
        let names = lock_names(&self.source.folder)?;
        if !names.iter().any(|known| known == name) {
            Err(Error::failed("no way to unlock has that name").hint(LIST))
        } else if names.len() == 1 {
            Err(Error::refused(format!("{name} is the last way to unlock the keyring"))
                .hint("first add another with `vault key add`"))
        } else if name == self.source.name {
            Err(Error::refused(format!(
                "{name} cannot remove itself, since no other way is known to work"
            ))
            .hint("unlock with one that is to stay"))
        } else {
            Ok(())
        }
    }

    /// Deletes one copy of the keyring. Later keys are not given to its lock.
    pub fn remove_key(&self, vault: &Vault, name: &str) -> Result<()> {
        let mut copies = self.copies(vault)?;
        let mut hearing = self.hear_key(vault, Act::RemoveKey)?;
        if let Err(error) = self.may_remove_key(name) {
            return Err(hearing.deny(&error.message.clone(), error));
        }
        hearing.distrust_rotation()?;
        self.carry_out(vault, hearing, name, || copies.remove(name))
    }

    /// Shows that the lock which unlocked the gate can read this vault, and reveals nothing.
    pub fn check_key(&self, vault: &Vault) -> Result<Rehearsal> {
        let hearing = self.hear_key(vault, Act::CheckKey)?;
        let (charter, store) = (&hearing.authority.charter, vault.store());
        let (generation, mut samples) = (charter.generation, Vec::new());
        for generation in charter.live_generations() {
            if let Some(index) = store.latest_sealed_to(generation)? {
                samples.extend(
                    Claim::of(&store.entry(index)?.leaf.record).map(|claim| (index, claim)),
                );
            }
        }
        let has_keys = self.keyring.identities.check(charter);
        let records = Records::Entries(samples.iter().cloned().collect());
        let (permit, minute) = hearing.permit_because(records, Some(&self.source.name))?;
        let rehearse = || {
            has_keys?;
            let mut decrypted = 0;
            for (index, _) in samples {
                if let Some(permitted) = permit.take(vault, index)? {
                    decrypted += self.unseal(permitted).map(|_| 1)?;
                }
            }
            let slot = self.keyring.slots.iter().rfind(|slot| slot.name == self.source.name);
            let holder = slot.ok_or_else(|| unlisted(&self.source.name))?.into();
            Ok(Rehearsal { holder, generation, decrypted })
        };
        rehearse().map_err(|error| self.fail(vault, minute, &permit, error))
    }

    /// The right to change the keyring. A copy that lacks a key must not replace those that have it.
    pub(super) fn copies(&self, vault: &Vault) -> Result<Copies<'_>> {
        let mut copies = Copies::take(&self.source, &self.keyring)?;
        let charter = vault.charter_of(self.keyring.signing.public())?;
        copies.keyring.identities.check(&charter)?;
        copies
            .keyring
            .identities
            .0
            .retain(|generation, _| *generation >= charter.oldest_generation);
        Ok(copies)
    }

    pub(super) fn hear_key<'a>(&'a self, vault: &'a Vault, action: Act) -> Result<Hearing<'a>> {
        self.hear_operator(vault, &self.operator(), Intent::to(action))
    }

    /// The name under which a lock already unlocks. With two, removing one would not shut it out.
    fn twin(&self, copies: &Copies<'_>, lock: &Lock, fitting: &Fitting) -> Option<String> {
        let same =
            copies.keyring.slots.iter().find(|slot| slot.recipient == fitting.slot.recipient);
        same.map(|slot| slot.name.clone()).or_else(|| lock.silently_opens(&self.source.folder))
    }

    /// Logs a change to the files, then makes it.
    fn carry_out(
        &self,
        vault: &Vault,
        hearing: Hearing<'_>,
        name: &str,
        change: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (permit, minute) = hearing.permit_because(Records::Entries([].into()), Some(name))?;
        change().map_err(|error| self.fail(vault, minute, &permit, error))
    }
}

impl Hearing<'_> {
    /// A lock that is being shut out has the key of any unfinished rotation. So the next rotation
    /// must make another, and not merely finish that one.
    fn distrust_rotation(&mut self) -> Result<()> {
        if self.authority.charter.rotating {
            self.amend(|charter, _| charter.rotating = false)?;
        }
        Ok(())
    }
}

impl From<&Slot> for Keyholder {
    fn from(slot: &Slot) -> Self {
        Self { name: slot.name.clone(), fingerprint: fingerprint(&slot.recipient) }
    }
}

pub(super) fn unlisted(name: &str) -> Error {
    Error::failed(format!("{name} was not made by `vault key add`, or was changed since, so it cannot be given a new key"))
        .hint(format!("run `vault key remove {name}`, and add it again if it is yours"))
}

fn deny_twin(hearing: Hearing<'_>, twin: &str) -> Error {
    let error = Error::failed(format!("that already unlocks the keyring, as {twin}"))
        .hint("choose another");
    hearing.deny("it unlocks the keyring already", error)
}
