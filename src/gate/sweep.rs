//! Removing source logs, each once its sealed copy has proved equal. Only the operator may.

use std::io::{self, Read};

use super::access::Wanted;
use super::permit::{Permit, Records};
use super::transcript::claims;
use super::{Caller, Gate, Intent};
use crate::error::{Error, Result};
use crate::model::{Act, Extent, FileRole};
use crate::os::{self, PinnedFile};
use crate::source::Input;
use crate::sweep::{Chunks, Copies, Found, SIDE_FILE_KEPT, Stale};
use crate::text::counted;
use crate::vault::Vault;

const CHANGED: &str = "it changed in the meantime";
const DIFFERS: &str = "it differs from the vault's copy";

/// Why a file was not removed.
enum Stop {
    Kept(String),
    Vault(Error),
}

impl Gate {
    /// Removes those of the files that nothing keeps, and says of each what became of it.
    pub fn sweep(&self, vault: &Vault, caller: &Caller, files: &mut [Stale]) -> Result<()> {
        /// Keeps each entry short, and lets ingests in between.
        const TASKS_AT_ONCE: usize = 200;

        let mut due: Vec<_> = files.iter_mut().filter(|file| file.kept.is_none()).collect();
        let mut tasks: Vec<_> = due.chunk_by_mut(|a, b| a.task == b.task).collect();
        tasks.chunks_mut(TASKS_AT_ONCE).try_for_each(|tasks| {
            let files = tasks.iter_mut().flat_map(|files| files.iter_mut());
            self.sweep_batch(vault, caller, files.map(|file| &mut **file).collect())
        })
    }

    fn sweep_batch(&self, vault: &Vault, caller: &Caller, files: Vec<&mut Stale>) -> Result<()> {
        // No copy may be erased between its comparison and the file's removal.
        let _turn = vault.take_turn(|| ())?;
        let mut hearing = self.hear_operator(vault, caller, Intent::to(Act::Sweep))?;
        let (mut copies, mut batch) = (Copies::new(vault.store()), Vec::new());
        for file in files {
            if let Some(found) = file.found.take() {
                batch.push((file, copies.of(&found)?, found));
            }
        }
        let sealed = batch.iter().flat_map(|(_, copy, _)| copy).flat_map(|chunks| claims(chunks));
        let (records, extent) =
            (Records::Entries(sealed.collect()), Extent { transcript: true, ..Extent::default() });
        hearing.minute.event.extent = extent;
        let (permit, minute) =
            hearing.clear(None, Wanted { extent, tasks: Vec::new(), records })?;

        let (in_use, total, mut removed, mut anchored) = (os::open_files(), batch.len(), 0, None);
        for (file, copy, found) in batch {
            let outcome = match copy {
                Err(lack) => Err(lack.into()),
                _ if in_use.contains(&found.path) => Err("a program has it open".into()),
                _ if found.role != FileRole::Side && anchored == file.task => {
                    Err(SIDE_FILE_KEPT.into())
                }
                Ok(chunks) => self.remove_if_equal(vault, &permit, &found, &chunks),
            };
            match outcome {
                Ok(()) => (file.removed, removed) = (true, removed + 1),
                Err(Stop::Kept(why)) => file.kept = Some(why),
                Err(Stop::Vault(error)) => return Err(self.fail(vault, minute, &permit, error)),
            }
            if !file.removed && found.role == FileRole::Side {
                anchored = file.task;
            }
        }
        let mut hearing = self.hear_operator(vault, caller, Intent::to(Act::Sweep))?;
        hearing.minute.event.follows = Some(permit.index());
        hearing.grant_because(&format!("removed {removed} of {}", counted(total as u64, "file")))
    }

    fn remove_if_equal(
        &self,
        vault: &Vault,
        permit: &Permit,
        found: &Found,
        chunks: &Chunks,
    ) -> Result<(), Stop> {
        let pinned = PinnedFile::open(&found.path, found.state)?.ok_or(CHANGED)?;
        let (mut input, mut bytes) = (Input::new(pinned.reader()?, found.role)?, Vec::new());
        for (part, (_, chunk)) in self.open_chunks(vault, permit, chunks).zip(chunks) {
            let part = part.map_err(Stop::Vault)?;
            bytes.clear();
            input.append_to(&mut bytes, chunk.length)?;
            if part.masked || bytes != part.bytes.0 {
                return Err(DIFFERS.into());
            }
        }
        if input.read(&mut [0])? > 0 {
            return Err(DIFFERS.into());
        }
        if pinned.remove()? { Ok(()) } else { Err(CHANGED.into()) }
    }
}

impl From<&str> for Stop {
    fn from(why: &str) -> Self {
        Self::Kept(why.to_owned())
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Kept(error.to_string())
    }
}
