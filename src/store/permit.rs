//! No log entry, no plaintext. Decryption takes a [`Permitted`], which only a [`Permit`] hands
//! out, which only a committed write makes.

use std::collections::{BTreeMap, BTreeSet};

use super::{Store, Writer, entries};
use crate::error::{Error, Result};
use crate::ledger::{self, Checkpoint, Draft, Entry, Record};
use crate::model::{Chunk, Digest, Id, MessageCopy};
use crate::redact::Clear;

/// Whose content a request was judged to be asking for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Claim {
    pub task: Id,
    pub project: Clear,
}

/// The sealed values that a request is for.
pub(crate) enum Records {
    /// These entries, each with whose it is taken to be.
    Entries(BTreeMap<u64, Claim>),
    /// All that these tasks have.
    Tasks(BTreeSet<Claim>),
    Everything,
}

/// Proof that a request is in the trail, and what it may have decrypted.
pub(crate) struct Permit {
    index: u64,
    head: Checkpoint,
    records: Records,
}

/// One sealed value that may be decrypted.
pub(crate) struct Permitted {
    entry: Entry,
    claim: Claim,
    generation: u32,
    file: Vec<u8>,
}

impl Claim {
    /// Whose content an entry has, if it has any.
    pub fn of(record: &Record) -> Option<Self> {
        match record {
            Record::Message(MessageCopy { task, project, hash: Some(_), .. })
            | Record::Chunk(Chunk { task, project, hash: Some(_), .. }) => {
                Some(Self { task: *task, project: project.clone() })
            }
            _ => None,
        }
    }
}

impl Records {
    /// Adds entries to a request that names its entries. Any other kind stays as it is.
    pub fn extend(&mut self, more: impl IntoIterator<Item = (u64, Claim)>) {
        if let Self::Entries(claims) = self {
            claims.extend(more);
        }
    }

    pub fn claims(&self) -> Vec<&Claim> {
        match self {
            Self::Entries(claims) => claims.values().collect(),
            Self::Tasks(claims) => claims.iter().collect(),
            Self::Everything => Vec::new(),
        }
    }
}

impl Writer<'_> {
    /// Commits the entry that allows `records` to be decrypted, and any that follow from it.
    pub fn permit(
        mut self,
        request: Draft,
        following: impl IntoIterator<Item = Draft>,
        records: Records,
    ) -> Result<Permit> {
        let index = self.append(request)?;
        following.into_iter().try_for_each(|draft| self.append(draft).map(drop))?;
        Ok(Permit { index, head: self.commit()?, records })
    }
}

impl Permit {
    /// The request's entry.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// The ledger as it stood once the request was in it.
    pub fn head(&self) -> Checkpoint {
        self.head
    }

    /// Fetches a value, if the permit covers it, and checks that it is what the ledger committed to.
    pub fn take(&self, store: &Store, index: u64) -> Result<Option<Permitted>> {
        if index >= self.index
            || matches!(&self.records, Records::Entries(claims) if !claims.contains_key(&index))
        {
            return Ok(None);
        }
        let sql = "SELECT idx, leaf, detail, value, resealed FROM ledger JOIN sealed USING (idx) WHERE idx = ?";
        let found = store.first(sql, [index], |row| {
            let (entry, file): (_, Vec<u8>) = (entries::entry(row)?, row.get(3)?);
            let vouched = store.vouched(index, &entry.leaf, row.get(4)?)?;
            let intact = vouched.is_some_and(|(_, digest)| digest == Digest::of(&[&file]))
                && ledger::includes(self.head, index, row.get_ref(1)?.as_bytes()?, store);
            let found = Claim::of(&entry.leaf.record).zip(vouched).filter(|_| intact);
            Ok(found.map(|(claim, (generation, _))| Permitted { entry, claim, generation, file }))
        })?;
        if found.is_none()
            && let Some(task) = store.entry(index)?.leaf.record.erasable_with()
            && store.is_erased(task, index)?
        {
            return Ok(None);
        }
        let found = found.flatten().ok_or_else(|| {
            Error::unverified(format!(
                "the sealed value of entry {index} is missing or is not the one that was recorded"
            ))
        })?;
        let covered = match &self.records {
            Records::Entries(claims) => claims.get(&index) == Some(&found.claim),
            Records::Tasks(claims) => claims.contains(&found.claim),
            Records::Everything => true,
        };
        Ok(covered.then_some(found))
    }
}

impl Permitted {
    pub fn index(&self) -> u64 {
        self.entry.index
    }

    /// The key that it is sealed to, and the age file.
    pub fn file(&self) -> (u32, &[u8]) {
        (self.generation, &self.file)
    }

    pub fn into_claim(self) -> (Entry, Claim) {
        (self.entry, self.claim)
    }
}
