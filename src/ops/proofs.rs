//! Checkpoints and inclusion proofs, for others to keep and check.

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::{Error, Result};
use crate::gate::Intent;
use crate::ledger::{self, Entry, EntryKind, Proof, PublicKey, Record};
use crate::model::{Act, Digest, Id};
use crate::policy::Ability;

/// The ledger's latest checkpoint. It tells nothing but the ledger's size, so anyone may have it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TakeCheckpoint {}

/// What [`TakeCheckpoint`] yields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignedCheckpoint {
    /// The signed note.
    pub checkpoint: String,
    /// The ledger's name.
    pub origin: String,
    /// How many entries it covers.
    pub size: u64,
    /// The root of their tree.
    pub root: Digest,
    /// The key that checks it, and bundles too.
    pub signer: PublicKey,
}

/// Proves that an entry is in the ledger.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Prove {
    /// A task, for the entry that first recorded it; or a message's whole id, for its entry
    #[arg(value_name = "ID", required_unless_present = "entry")]
    pub id: Option<String>,
    /// An entry by its index, as `vault trail` shows it
    #[arg(long, value_name = "INDEX", conflicts_with = "id")]
    pub entry: Option<u64>,
}

impl Operation for TakeCheckpoint {
    const NAME: &'static str = "checkpoint";
    type Item = SignedCheckpoint;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, SignedCheckpoint>) -> Result<()> {
        let charter = &session.authority()?.charter;
        let (head, checkpoint) = session.vault.signed_head(charter)?;
        emit(SignedCheckpoint {
            checkpoint,
            origin: charter.origin(),
            size: head.size,
            root: head.root,
            signer: charter.host.clone(),
        })
    }
}

impl Operation for Prove {
    const NAME: &'static str = "prove";
    type Item = Proof;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Proof>) -> Result<()> {
        let (store, index) = (session.vault.store(), self.index(session)?);
        let charter = &session.authority()?.charter;
        let _snapshot = store.snapshot()?;
        let (head, checkpoint) = session.vault.signed_head(charter)?;
        if index >= head.size {
            return Err(Error::failed(format!("there is no entry {index}"))
                .hint(format!("they run from 0 to {}", head.size - 1)));
        }
        let mut leaf = String::new();
        store.each_stored(index..index + 1, |_, stored, _| {
            stored.clone_into(&mut leaf);
            Ok(())
        })?;
        let proof = ledger::prove(head, index, store)
            .filter(|path| ledger::check_inclusion(head, index, leaf.as_bytes(), path));
        let proof = proof.ok_or_else(|| {
            Error::unverified(format!("entry {index} is not the one that was signed"))
        })?;
        emit(Proof { index, leaf, proof, checkpoint })
    }
}

impl Prove {
    fn index(&self, session: &Session<'_>) -> Result<u64> {
        if let Some(index) = self.entry {
            return session.require_oversight().map(|()| index);
        }
        let (store, id) = (session.vault.store(), self.id.as_deref().unwrap_or_default().trim());
        session.require_somewhere(Ability::List, Intent::to(Act::Read))?;
        if let Some(entry) =
            id.parse().ok().map(|key| shown_copy(session, key)).transpose()?.flatten()
            && matches!(&entry.leaf.record, Record::Message(copy) if session.may(Ability::List, &copy.project))
        {
            return Ok(entry.index);
        }
        let task = session.find(id, Ability::List)?;
        let sightings = store.entries_of(&task, EntryKind::Sighting)?;
        let first = sightings.iter().find(|entry| matches!(&entry.leaf.record, Record::Sighting(sighting) if sighting.own != task.placeholder && sighting.project == task.project));
        first
            .map(|entry| entry.index)
            .ok_or_else(|| Error::unverified("the index has a task that the ledger does not"))
    }
}

/// The copy of a message whose hash `show` prints. A key that is no message's id stands for the
/// first copy that has it.
fn shown_copy(session: &Session<'_>, key: Id) -> Result<Option<Entry>> {
    let store = session.vault.store();
    let first = store.first_with_key(key)?;
    if first.as_ref().is_some_and(|entry| matches!(entry.leaf.record, Record::Message(_))) {
        for task in store.holders(key)? {
            if let Some(message) = session.messages(task)?.iter().find(|message| message.id == key)
            {
                return store.entry(message.entry).map(Some);
            }
        }
    }
    Ok(first)
}
