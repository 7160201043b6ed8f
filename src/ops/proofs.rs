//! Checkpoints and inclusion proofs, for others to keep and check.

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::{Error, Result};
use crate::gate::Intent;
use crate::ledger::{self, Entry, EntryKind, Proof, PublicKey, Record};
use crate::lookup;
use crate::model::{Act, Digest, Id, Task};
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
    /// A task, for the entry that first recorded it; or a message, for its entry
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
        let typed = self.id.as_deref().unwrap_or_default().trim();
        session.require_somewhere(Ability::List, Intent::to(Act::Read))?;
        let tasks = lookup::candidates(session.vault.store(), typed, |task| session.lists(task))?;
        let tasks = tasks.iter().map(|task| (task.id, None));
        let messages = messages_starting(session, &typed.to_lowercase())?;
        let mut found: Vec<_> =
            tasks.chain(messages.into_iter().map(|(id, index)| (id, Some(index)))).collect();
        if let Some(&whole) = found.iter().find(|(id, _)| typed.parse() == Ok(*id)) {
            found = vec![whole];
        }
        match found[..] {
            [(_, Some(message))] => Ok(message),
            [] | [_] => first_sighting(session, &session.find(typed, Ability::List)?),
            _ => Err(lookup::ambiguous("task or message", found.iter().map(|(id, _)| *id))),
        }
    }
}

fn first_sighting(session: &Session<'_>, task: &Task) -> Result<u64> {
    let is_its_own = |entry: &Entry| match &entry.leaf.record {
        Record::Sighting(seen) => seen.own != task.placeholder && seen.project == task.project,
        _ => false,
    };
    let sightings = session.vault.store().entries_of(task, EntryKind::Sighting)?;
    let first = sightings.into_iter().find(is_its_own).map(|entry| entry.index);
    first.ok_or_else(|| Error::unverified("the index has a task that the ledger does not"))
}

/// The first few messages that the caller may list and whose ids start so, each with its entry.
fn messages_starting(session: &Session<'_>, prefix: &str) -> Result<Vec<(Id, u64)>> {
    let mut found = Vec::new();
    session.vault.store().each_message_key(prefix, |key| {
        if let Some(Entry { index, leaf, .. }) = shown_copy(session, key)?
            && matches!(leaf.record, Record::Message(copy) if session.may(Ability::List, &copy.project))
        {
            found.push((key, index));
        }
        Ok(found.len() < lookup::MOST_CANDIDATES)
    })?;
    Ok(found)
}

/// The copy of a message whose hash `show` prints. A key that is no message's id stands for the
/// first copy that has it.
fn shown_copy(session: &Session<'_>, key: Id) -> Result<Option<Entry>> {
    let store = session.vault.store();
    for task in store.holders(key)? {
        if let Some(message) = session.messages(task)?.iter().find(|message| message.id == key) {
            return store.entry(message.entry).map(Some);
        }
    }
    store.first_with_key(key)
}
