//! Decrypting one sealed value.

use std::collections::BTreeMap;
use std::io::Read;

use super::Gate;
use super::keyring::Keyring;
use super::permit::Permitted;
use crate::charter::Charter;
use crate::error::{Error, Result};
use crate::ledger::{Entry, Record};
use crate::model::{Chunk, Id, MessageCopy};
use crate::seal::Label;
use crate::sync;

/// The vault's keys that are not retired, by generation.
#[derive(Clone)]
pub(super) struct Identities(pub BTreeMap<u32, age::pq::Identity>);

/// A sealed value's content, which has been checked against its entry.
pub(super) struct Unsealed {
    pub entry: Entry,
    pub label: Label,
    pub content: Vec<u8>,
}

impl Gate {
    /// Decrypts a value, with a key that is newer than this process if need be.
    pub(super) fn unseal(&self, permitted: Permitted) -> Result<Unsealed> {
        let known = sync::lock(&self.identities).clone();
        let plaintext = known.decrypt(&permitted).or_else(|error| {
            let newer = self.source.reread()?.ok_or(error)?.identities;
            let plaintext = newer.decrypt(&permitted);
            *sync::lock(&self.identities) = newer.into();
            plaintext
        })?;
        self.keyring.accept(permitted, plaintext)
    }
}

impl Identities {
    pub fn recipient(&self, generation: u32) -> Option<String> {
        Some(self.0.get(&generation)?.to_public().to_string())
    }

    /// Fails unless these are the keys of the vault that has this charter.
    pub fn check(&self, charter: &Charter) -> Result<()> {
        if self.recipient(charter.generation).as_ref() != Some(&charter.recipient) {
            return Err(lacks(charter.generation));
        }
        let oldest = charter.oldest_generation;
        self.0.get(&oldest).map(drop).ok_or_else(|| lacks(oldest))
    }

    fn decrypt(&self, permitted: &Permitted) -> Result<Vec<u8>> {
        let (generation, file) = permitted.file();
        let identity = self.0.get(&generation).ok_or_else(|| lacks(generation))?;
        let mut plaintext = Vec::with_capacity(file.len());
        age::Decryptor::new_buffered(file)
            .and_then(|decryptor| decryptor.decrypt([identity as _].into_iter()))
            .and_then(|mut reader| Ok(reader.read_to_end(&mut plaintext)?))
            .map_err(|error| {
                fault(permitted.index(), permitted.task(), &format!("cannot be decrypted: {error}"))
            })?;
        Ok(plaintext)
    }
}

impl Keyring {
    /// Decrypts a value with this keyring's own keys.
    pub fn unseal(&self, permitted: Permitted) -> Result<Unsealed> {
        self.identities.decrypt(&permitted).and_then(|plaintext| self.accept(permitted, plaintext))
    }

    /// Wraps all that can be had of a value that never opened, so that it can be resealed. The
    /// label has a fresh salt, so the result never opens either.
    pub fn salvage(&self, permitted: Permitted) -> Unsealed {
        let content = self.identities.decrypt(&permitted);
        let content = content.unwrap_or_else(|_| permitted.file().1.to_vec());
        let (entry, claim) = permitted.into_claim();
        let key = entry.leaf.record.key().unwrap_or_default();
        Unsealed { label: Label::new(claim.task, &claim.project, key), entry, content }
    }

    /// Gives up a plaintext only if it is the one that was permitted.
    fn accept(&self, permitted: Permitted, mut content: Vec<u8>) -> Result<Unsealed> {
        let (entry, claim) = permitted.into_claim();
        let (label, start) =
            Label::read(&content).ok_or_else(|| fault(entry.index, claim.task, "has no label"))?;
        content.drain(..start);
        if !self.is_named(&claim, &label, entry.leaf.host.as_ref())
            || Some(label.key) != entry.leaf.record.key()
        {
            return Err(fault(entry.index, claim.task, "belongs somewhere else"));
        }
        match entry.leaf.record {
            Record::Message(MessageCopy { hash, .. }) | Record::Chunk(Chunk { hash, .. })
                if hash == Some(label.hash(&content)) =>
            {
                Ok(Unsealed { entry, label, content })
            }
            _ => Err(fault(entry.index, claim.task, "does not match its hash")),
        }
    }
}

fn fault(index: u64, task: Id, what: &str) -> Error {
    Error::unverified(format!("the sealed value of entry {index} {what} (task {task})"))
}

fn lacks(generation: u32) -> Error {
    Error::failed(format!("this copy of the keyring lacks key {generation}, which the vault uses"))
        .hint("they are from different sides of a rotation; use the keyring that was kept with this database")
}
