//! No log entry, no plaintext. Decryption takes a [`Permitted`], which only a [`Permit`] hands
//! out, which only a committed write makes.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, Result};
use crate::ledger::{Checkpoint, Draft, Entry, Record};
use crate::model::{Chunk, Id, MessageCopy};
use crate::redact::Clear;
use crate::storage::{Reading, read_ahead};
use crate::store::{Store, Writer};
use crate::vault::Vault;

/// Whose content a request was judged to be asking for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    pub task: Id,
    pub project: Clear,
}

/// The sealed values that a request is for.
pub(super) enum Records {
    /// These entries, each with whose it is taken to be.
    Entries(BTreeMap<u64, Claim>),
    /// All that these tasks have.
    Tasks(BTreeSet<Claim>),
    Everything,
}

/// Proof that a request is in the trail, and what it may have decrypted.
pub(super) struct Permit {
    index: u64,
    head: Checkpoint,
    records: Records,
}

/// One sealed value that may be decrypted.
pub(super) struct Permitted {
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

impl Permit {
    /// Commits the entry that allows `records` to be decrypted, and any that follow from it.
    pub fn commit(
        mut writer: Writer<'_>,
        request: Draft,
        following: impl IntoIterator<Item = Draft>,
        records: Records,
    ) -> Result<Permit> {
        let index = writer.append(request)?;
        following.into_iter().try_for_each(|draft| writer.append(draft).map(drop))?;
        Ok(Self { index, head: writer.commit()?, records })
    }
    /// The request's entry.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// The ledger as it stood once the request was in it.
    pub fn head(&self) -> Checkpoint {
        self.head
    }

    /// Fetches a value, if the permit covers it, and checks that it is what the ledger committed to.
    pub fn take(&self, vault: &Vault, index: u64) -> Result<Option<Permitted>> {
        self.take_each(vault, [index]).next().unwrap_or(Ok(None))
    }

    /// The same for each entry in turn, with those in a bucket fetched ahead.
    pub fn take_each(
        &self,
        vault: &Vault,
        indexes: impl IntoIterator<Item = u64>,
    ) -> impl Iterator<Item = Result<Option<Permitted>>> {
        let start = move |index| match self.reaches(index) {
            true => (index, Reading::start(vault, index)),
            false => (index, Ok(None)),
        };
        read_ahead(indexes.into_iter().map(start)).map(move |(index, reading)| {
            let value = reading?.map_or(Ok(None), |reading| reading.finish(vault))?;
            if self.reaches(index) { self.check(vault.store(), index, value) } else { Ok(None) }
        })
    }

    fn reaches(&self, index: u64) -> bool {
        index < self.index
            && !matches!(&self.records, Records::Entries(claims) if !claims.contains_key(&index))
    }

    fn check(
        &self,
        store: &Store,
        index: u64,
        value: Option<(u32, Vec<u8>)>,
    ) -> Result<Option<Permitted>> {
        if value.is_none() && store.was_erased(&store.entry(index)?)? {
            return Ok(None);
        }
        let found = store.entry_under(self.head, index)?.zip(value).and_then(
            |(entry, (generation, file))| {
                Some(Permitted { claim: Claim::of(&entry.leaf.record)?, entry, generation, file })
            },
        );
        let found = found.ok_or_else(|| {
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

    pub fn task(&self) -> Id {
        self.claim.task
    }

    /// The key that it is sealed to, and the age file.
    pub fn file(&self) -> (u32, &[u8]) {
        (self.generation, &self.file)
    }

    pub fn into_claim(self) -> (Entry, Claim) {
        (self.entry, self.claim)
    }
}
