//! What a backup lacks, going by whatever outlived the vault.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Error, Result};
use crate::ledger::{self, Checkpoint, EntryKind, TrailEntry};
use crate::model::{Act, Id, Verdict};
use crate::vault::Vault;

/// Room for an entry that names millions of tasks.
const LONGEST_LINE: usize = 64 << 20;

/// What is known of the vault as it was after the backup.
#[derive(Clone, Debug, Default)]
pub struct Later {
    /// Signed checkpoints, which tell how many entries there were.
    pub checkpoints: Vec<String>,
    /// Saved trails or old vaults' folders, which tell what those entries were.
    pub trails: Vec<PathBuf>,
}

/// What happened after a backup, and is not in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loss {
    /// How many entries at least, if there was anything to compare with.
    pub missing: Option<u64>,
    /// How many of them lie beyond every trail that was given, and so could be anything.
    pub unexplained: u64,
    /// The erasures, removals and other changes among them.
    pub undone: Vec<TrailEntry>,
    /// The roots of the trees that were erased, and whose text the backup has.
    pub unerased: Vec<Id>,
}

impl Later {
    /// Compares the backup's `vault` with all this, and with what a surviving keyring `remembers`.
    pub(crate) fn loss(&self, vault: &Vault, remembers: Option<u64>) -> Result<Loss> {
        let (store, charter) = (vault.store(), vault.charter()?);
        let head = store.signed_frontier(&charter.host)?.checkpoint();
        let mut reached = remembers;
        for note in &self.checkpoints {
            let kept = charter.open_checkpoint(note).filter(|kept| fits(*kept, head, vault));
            reached = reached.max(Some(kept.ok_or_else(|| foreign("that checkpoint"))?.size));
        }

        let (mut explained, mut undone) = (head.size, BTreeMap::new());
        for path in &self.trails {
            let size = read_trail(path, |entry| {
                if entry.index < head.size && store.entry(entry.index)?.leaf.at != entry.at {
                    return Err(foreign("that trail"));
                }
                if entry.index >= head.size && is_change(&entry) {
                    undone.insert(entry.index, entry);
                }
                Ok(())
            });
            explained = explained.max(size.at(path)?);
            reached = reached.max(Some(explained));
        }

        let mut unerased = Vec::new();
        let erasures =
            undone.values().filter(|entry| matches!(entry.event.action, Act::Erase | Act::Prune));
        for &id in erasures.flat_map(|entry| &entry.event.tasks) {
            if store.holdings(id)?.first.is_some() {
                unerased.extend(store.owner(id)?.map(|task| task.root));
            }
        }
        unerased.sort();
        unerased.dedup();
        Ok(Loss {
            missing: reached.map(|size| size.saturating_sub(head.size)),
            unexplained: reached.unwrap_or(0).saturating_sub(explained),
            undone: undone.into_values().collect(),
            unerased,
        })
    }
}

/// Only a checkpoint that is no later than the backup can be checked against it.
fn fits(kept: Checkpoint, head: Checkpoint, vault: &Vault) -> bool {
    kept.size > head.size || ledger::consistent(kept, head, vault.store())
}

fn foreign(what: &str) -> Error {
    Error::unverified(format!("{what} is not of the vault in this backup, or was altered"))
        .hint("leave it out, or name another backup")
}

/// Whether the vault would stand differently for it.
fn is_change(TrailEntry { event, .. }: &TrailEntry) -> bool {
    use Act::*;

    let reads = [Open, Export, VerifyDeep, Read, Backup, CheckKey];
    let passes = [SignIn, SignOut, Serve, Stop, Gap, SourceChanged];
    event.outcome == Verdict::Allowed
        && !reads.contains(&event.action)
        && !passes.contains(&event.action)
}

/// Hands over each entry, and returns how long the ledger was at least.
fn read_trail(path: &Path, mut each: impl FnMut(TrailEntry) -> Result<()>) -> Result<u64> {
    if path.is_dir() {
        let old = Vault::open(path)?;
        old.store().each_entry(EntryKind::Event, 0, |entry| {
            TrailEntry::new(entry).map_or(Ok(()), &mut each).map(|()| true)
        })?;
        return old.store().size();
    }
    let not_a_trail = |fault: &str| {
        Error::failed(fault)
            .hint("name what `vault trail --json` or `vault export --format jsonl` wrote")
    };
    let (mut size, mut file) = (None, BufReader::new(File::open(path)?));
    for number in 1.. {
        let unreadable = || not_a_trail(&format!("line {number} cannot be read"));
        let mut line = String::new();
        match (&mut file).take(LONGEST_LINE as u64 + 1).read_line(&mut line) {
            Ok(0) => break,
            Ok(..=LONGEST_LINE) => {}
            Ok(_) => {
                return Err(not_a_trail(&format!(
                    "line {number} is over {} MiB",
                    LONGEST_LINE >> 20
                )));
            }
            Err(_) => return Err(unreadable()),
        }
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            continue;
        }
        let row: serde_json::Value = serde_json::from_str(line).map_err(|_| unreadable())?;
        // An export has tasks and messages too.
        if row.get("actor").is_some() {
            let entry: TrailEntry = serde_json::from_value(row).map_err(|_| unreadable())?;
            size = size.max(Some(entry.index.saturating_add(1)));
            each(entry)?;
        }
    }
    size.ok_or_else(|| not_a_trail("it holds no entry of a trail"))
}
