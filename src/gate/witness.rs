//! What the gate remembers, beside the keyring, of the ledger that it last saw.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Error, Result};
use crate::ledger::{Checkpoint, PublicKey, SigningKey, Statement};
use crate::os;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seen {
    pub head: Checkpoint,
    pub serial: u64,
}

impl Statement for Seen {
    const TITLE: &'static str = "audit-vault last seen";
}

pub(super) struct Witness {
    folder: PathBuf,
    path: PathBuf,
}

impl Witness {
    pub fn beside(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), path: folder.join("last-seen") }
    }

    pub fn recall(&self, operator: &PublicKey) -> Result<Seen> {
        let note = fs::read_to_string(&self.path).ok();
        note.and_then(|note| operator.open(&note)).ok_or_else(|| {
            Error::refused(format!(
                "{} is missing or damaged, so a rollback could not be noticed",
                self.path.display()
            ))
        })
    }

    /// Never goes back: another process may have seen further in the meantime.
    pub fn remember(&self, seen: Seen, operator: &SigningKey) -> Result<()> {
        let turn = File::open(&self.folder).at(&self.folder)?;
        turn.lock().at(&self.folder)?;
        if self.recall(operator.public()).is_ok_and(|known| known.head.size >= seen.head.size) {
            return Ok(());
        }
        self.reset(seen, operator)
    }

    pub fn reset(&self, seen: Seen, operator: &SigningKey) -> Result<()> {
        os::replace(&self.path, operator.sign(&seen)?.as_bytes()).at(&self.path)
    }
}
