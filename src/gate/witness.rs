//! What the gate remembers, beside the keyring, of the ledger that it last saw.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::error::{ACCEPT, AtPath, Error, Result};
use crate::ledger::{Checkpoint, SigningKey, Statement};
use crate::os;
use crate::sync::{self, FileLock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seen {
    pub head: Checkpoint,
    pub serial: u64,
}

impl Statement for Seen {
    const TITLE: &'static str = "audit-vault last seen";
}

impl Seen {
    pub fn rolled_back(self) -> Error {
        let size = self.head.size;
        Error::refused(format!("the vault was rolled back or rewritten: it does not continue the {size} entries that the gate last saw")).hint(ACCEPT)
    }
}

pub(super) struct Witness {
    folder: PathBuf,
    path: PathBuf,
    deferring: bool,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// The furthest that this process has seen, which no change to the file can take back.
    furthest: Option<Seen>,
    /// The file when it was last read, to save checking its signature again.
    file: Option<(String, Seen)>,
}

impl Witness {
    pub fn beside(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            path: folder.join("last-seen"),
            deferring: false,
            memory: Mutex::default(),
        }
    }

    pub fn defer(&mut self) {
        self.deferring = true;
    }

    /// The furthest that this process or another has seen.
    pub fn recall(&self, operator: &SigningKey) -> Result<Seen> {
        let mut memory = sync::lock(&self.memory);
        let written = self.read(&mut memory, operator)?;
        Ok(memory.advance(written))
    }

    pub fn remember(&self, seen: Seen, operator: &SigningKey) -> Result<()> {
        let mut memory = sync::lock(&self.memory);
        memory.advance(seen);
        let same_charter =
            memory.file.as_ref().is_some_and(|(_, written)| written.serial >= seen.serial);
        drop(memory);
        if self.deferring && same_charter { Ok(()) } else { self.settle(operator) }
    }

    /// Brings the file up to date. It never goes back: another process may have seen further.
    pub fn settle(&self, operator: &SigningKey) -> Result<()> {
        let _turn = FileLock::on_folder(&self.folder)?.take(|| ())?;
        let mut memory = sync::lock(&self.memory);
        let written = self.read(&mut memory, operator)?;
        let furthest = memory.advance(written);
        drop(memory);
        if furthest == written { Ok(()) } else { self.write(furthest, operator) }
    }

    pub fn write(&self, seen: Seen, operator: &SigningKey) -> Result<()> {
        os::replace(&self.path, operator.sign(&seen)?.as_bytes()).at(&self.path)
    }

    fn read(&self, memory: &mut Memory, operator: &SigningKey) -> Result<Seen> {
        let note = fs::read_to_string(&self.path).unwrap_or_default();
        if let Some((_, seen)) = memory.file.as_ref().filter(|(known, _)| *known == note) {
            return Ok(*seen);
        }
        let seen = operator.public().open(&note).ok_or_else(|| {
            Error::refused(format!(
                "{} is missing or damaged, so a rollback could not be noticed",
                self.path.display()
            ))
            .hint(ACCEPT)
        })?;
        Ok(memory.file.insert((note, seen)).1)
    }
}

impl Memory {
    /// The serial comes first, since accepting a shorter ledger raises it.
    fn advance(&mut self, seen: Seen) -> Seen {
        let furthest = self
            .furthest
            .into_iter()
            .chain([seen])
            .max_by_key(|seen| (seen.serial, seen.head.size));
        *self.furthest.insert(furthest.unwrap_or(seen))
    }
}
