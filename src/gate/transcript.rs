//! Opening source files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;

use serde::{Deserialize, Serialize};

use super::access::Wanted;
use super::permit::{Claim, Permit, Records};
use super::unseal::Unsealed;
use super::{Caller, Gate, Intent};
use crate::error::{Error, Result};
use crate::ledger::{EntryKind, Record};
use crate::lookup;
use crate::model::{Bytes, Chunk, Extent, Fact, FileRole, Id, Message, Task, Transcript};
use crate::store::Store;
use crate::vault::Vault;

/// Which of a task's files are wanted.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Files {
    /// Those of its descendants too.
    pub tree: bool,
    /// Side files too.
    pub side_files: bool,
    /// This version of its transcript, in place of the latest.
    pub version: Option<u32>,
}

/// The next bytes of a source file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilePart {
    /// Tells files apart.
    pub file: Id,
    /// Its path below its client's home folder, as recorded, and so not to be trusted.
    pub name: String,
    /// Policy had secrets removed before sealing, so these are not the source's bytes.
    pub masked: bool,
    /// The bytes, in JSON as base64.
    pub bytes: Bytes,
}

impl Gate {
    /// Hands over a task's files, each in order and checked against the ledger.
    pub fn open_files(
        &self,
        vault: &Vault,
        caller: &Caller,
        intent: Intent<'_>,
        files: Files,
        emit: &mut dyn FnMut(FilePart) -> Result<()>,
    ) -> Result<()> {
        let (store, extent) =
            (vault.store(), Extent { tree: files.tree, transcript: true, resealed_to: None });
        let (hearing, task) =
            self.hear(vault, caller, intent)?.find(intent.task.unwrap_or_default(), extent)?;
        let named = Some(task.id);
        let gathered = lookup::reach(store, task, files.tree)
            .and_then(|tasks| Ok((gather(store, &tasks, files)?, quoted(store, tasks, files)?)));
        let (chunks, tasks) = match gathered {
            Ok(gathered) => gathered,
            Err(error) => return Err(hearing.deny("there is no transcript to open", error)),
        };
        let records = Records::Entries(claims(&chunks).collect());
        let (permit, minute) = hearing.clear(named, Wanted { extent, tasks, records })?;
        for part in self.open_chunks(vault, &permit, &chunks) {
            match part {
                Ok(part) => emit(part)?,
                Err(error) => return Err(self.fail(vault, minute, &permit, error)),
            }
        }
        Ok(())
    }

    pub(super) fn open_chunks(
        &self,
        vault: &Vault,
        permit: &Permit,
        chunks: &[(u64, Chunk)],
    ) -> impl Iterator<Item = Result<FilePart>> {
        let values = permit.take_each(vault, chunks.iter().map(|(index, _)| *index));
        values.zip(chunks).map(|(permitted, (index, chunk))| {
            let permitted = permitted?.ok_or_else(|| {
                Error::unverified(format!("entry {index} is not the one that was asked for"))
            })?;
            let Unsealed { label, content, .. } = self.unseal(permitted)?;
            Ok(FilePart {
                file: chunk.file,
                name: label.name.unwrap_or_default(),
                masked: chunk.masked,
                bytes: Bytes(unpack(*index, chunk, &content)?),
            })
        })
    }
}

/// The bytes of a chunk, from its decrypted content.
pub(super) fn unpack(index: u64, chunk: &Chunk, content: &[u8]) -> Result<Vec<u8>> {
    /// Masking moves a line into the chunk where it ends, so this is more than the longest.
    const MOST_BYTES: u64 = 1 << 30;

    let mut bytes = Vec::new();
    let limit =
        if chunk.masked { MOST_BYTES } else { chunk.length.saturating_add(1).min(MOST_BYTES) };
    match zstd::Decoder::with_buffer(content)?.take(limit).read_to_end(&mut bytes) {
        Ok(length) if chunk.masked || length as u64 == chunk.length => Ok(bytes),
        _ => {
            Err(Error::unverified(format!("entry {index} does not hold the bytes that it should")))
        }
    }
}

/// Whose content each chunk is taken to be.
pub(super) fn claims(chunks: &[(u64, Chunk)]) -> impl Iterator<Item = (u64, Claim)> {
    let claim = |chunk: &Chunk| Claim { task: chunk.task, project: chunk.project.clone() };
    chunks.iter().map(move |(index, chunk)| (*index, claim(chunk)))
}

/// The chunks of the wanted files, in order.
pub(super) fn chunks(store: &Store, tasks: &[Task], files: Files) -> Result<Vec<(u64, Chunk)>> {
    let mut wanted = Vec::new();
    for task in tasks {
        let mut chunks: BTreeMap<_, _> = lookup::chunks(store, task)?.into_iter().collect();
        let mut versions =
            Transcript::assemble(chunks.iter().map(|(index, chunk)| (*index, chunk)));
        versions.retain(|whole| match files.version {
            Some(version) if whole.role == FileRole::Transcript => whole.version == version,
            _ => files.side_files || whole.role != FileRole::Side,
        });
        let mut latest = HashMap::new();
        for whole in &versions {
            let last = latest.entry(whole.file).or_insert(0);
            *last = whole.entries.iter().copied().fold(*last, u64::max);
        }
        for whole in
            versions.into_iter().filter(|whole| whole.entries.last() == latest.get(&whole.file))
        {
            wanted.extend(whole.entries.iter().filter_map(|index| chunks.remove_entry(index)));
        }
    }
    Ok(wanted)
}

/// The same, if there are any and all were sealed.
fn gather(store: &Store, tasks: &[Task], files: Files) -> Result<Vec<(u64, Chunk)>> {
    let mut wanted = chunks(store, tasks, files)?;
    if wanted.is_empty() {
        return Err(Error::failed("the vault holds no such transcript").hint(
            "`vault show ID` lists a task's files; an agent without any may be in its parent's",
        ));
    }
    wanted.retain(|(_, chunk)| !chunk.erased);
    if wanted.is_empty() {
        return Err(Error::failed("that transcript was erased")
            .hint("`vault trail --action erase` and `--action prune` say when and why"));
    }
    if wanted.iter().any(|(_, chunk)| chunk.hash.is_none()) {
        return Err(Error::failed(
            "policy withheld some or all of this transcript, so it cannot be given back",
        )
        .hint("`vault open ID` gives whichever messages were sealed"));
    }
    Ok(wanted)
}

/// Every task whose text these tasks' files hold: themselves, those whose history they repeat,
/// and whoever any of those exchanged a message with.
pub(super) fn quoted(store: &Store, mut owners: Vec<Task>, files: Files) -> Result<Vec<Task>> {
    let mut quoted = BTreeSet::new();
    if files.side_files && !files.tree {
        // A session's side files hold its agents' tool output too.
        for owner in &owners {
            if quoted.contains(&owner.id) {
                continue;
            }
            quoted.extend(lookup::reach(store, owner.clone(), true)?.iter().map(|task| task.id));
        }
    }
    let mut seen: BTreeSet<_> = owners.iter().map(|task| task.id).collect();
    while let Some(owner) = owners.pop() {
        // The ledger's own word, as well as the index's.
        let mut sources = owner.forked_from;
        for entry in store.entries(owner.id, EntryKind::Sighting)? {
            let Record::Sighting(sighting) = entry.leaf.record else { continue };
            sources.extend(sighting.facts.into_iter().filter_map(|fact| {
                if let Fact::ForkOf(source) = fact { Some(source) } else { None }
            }));
        }
        for source in sources.into_iter().filter(|source| seen.insert(*source)) {
            owners.extend(store.task(source)?);
        }
        quoted.extend(store.messages(owner.id)?.iter().flat_map(Message::tasks));
    }
    quoted.union(&seen).filter_map(|task| store.task(*task).transpose()).collect()
}
