//! Checkpoints in the bucket. Each is named `EPOCH/SIZE-ROOT`, so none replaces another, and a
//! list of the names is enough to hold the ledger to all of them. The latest alone would not do:
//! whoever rewrote history could add a later one.

use object_store::PutMode;

use super::Remote;
use super::bucket::{Version, wait};
use crate::error::{ACCEPT, Error, Result};
use crate::ledger::{self, Checkpoint};
use crate::vault::Vault;

/// Copies the ledger's checkpoint to the bucket, if the vault has one. Returns the copy's address.
pub fn anchor(vault: &Vault) -> Result<Option<String>> {
    Remote::of(vault)?.map(|remote| remote.anchor(vault)).transpose()
}

impl Remote {
    pub fn anchor(&self, vault: &Vault) -> Result<String> {
        let (Checkpoint { size, root }, note) = vault.signed_head(&vault.charter()?)?;
        let name = format!("{}/{size:020}-{root}", self.storage.epoch);
        wait(self.checkpoints.put(&name, note.into(), PutMode::Create))?;
        Ok(format!("{}{name}", self.checkpoints.folder))
    }

    /// Fails unless the ledger has grown from every checkpoint in the bucket, old versions included.
    pub fn check_anchors(&self, vault: &Vault) -> Result<()> {
        self.binding_anchors(vault).map(drop)
    }

    /// The same, and returns them, oldest first.
    pub(super) fn binding_anchors(&self, vault: &Vault) -> Result<Vec<Version>> {
        let binds = |version: &Version| {
            let named = parse(&version.key).filter(|_| !version.is_marker);
            Ok(named.is_some_and(|(epoch, _)| epoch >= self.storage.epoch))
        };
        let mut anchors = wait(self.checkpoints.versions("", binds))?;
        anchors.sort_by_key(|anchor| parse(&anchor.key).map(|(_, checkpoint)| checkpoint.size));

        // Only now, so that it is as new as any of them.
        let _snapshot = vault.store().snapshot()?;
        let (head, _) = vault.signed_head(&vault.charter()?)?;
        let is_broken = |anchor: &&Version| {
            parse(&anchor.key).is_some_and(|(_, then)| {
                then.size > head.size || !ledger::consistent(then, head, vault.store())
            })
        };
        match anchors.iter().find(is_broken) {
            Some(Version { key, .. }) => Err(Error::unverified(format!(
                "the vault was rolled back or rewritten: it does not continue the checkpoint {}{key}",
                self.checkpoints.folder
            ))
            .hint(ACCEPT)),
            None => Ok(anchors),
        }
    }

    /// The signed note in a checkpoint's object.
    pub(super) fn read_anchor(&self, anchor: &Version) -> Result<String> {
        let note = wait(self.checkpoints.get(&anchor.key, anchor.version_id.clone()))?;
        Ok(String::from_utf8_lossy(&note.unwrap_or_default()).into_owned())
    }
}

fn parse(name: &str) -> Option<(u64, Checkpoint)> {
    let (epoch, rest) = name.split_once('/')?;
    let (size, root) = rest.split_once('-')?;
    Some((epoch.parse().ok()?, Checkpoint { size: size.parse().ok()?, root: root.parse().ok()? }))
}
