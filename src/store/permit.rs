//! No log entry, no plaintext. Decryption takes a [`Permitted`], which only a [`Permit`] hands
//! out, which only a committed write makes.

use std::collections::BTreeMap;

use super::{Store, Writer, entries};
use crate::error::{Error, Result};
use crate::ledger::{self, Checkpoint, Draft, Entry};
use crate::model::{Digest, Id};
use crate::redact::Clear;

/// Whose content a request was judged to be asking for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    pub task: Id,
    pub project: Clear,
}

/// Proof that a request is in the trail, and the entries that it may have decrypted.
pub(crate) struct Permit {
    index: u64,
    head: Checkpoint,
    records: BTreeMap<u64, Claim>,
}

/// One sealed value that may be decrypted.
pub(crate) struct Permitted {
    entry: Entry,
    claim: Claim,
    file: Vec<u8>,
}

impl Writer<'_> {
    /// Commits the entry that allows `records` to be decrypted.
    pub fn permit(mut self, request: Draft, records: BTreeMap<u64, Claim>) -> Result<Permit> {
        let index = self.append(request)?;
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

    /// Fetches a record, if the permit names it, and checks that it is what the ledger committed to.
    pub fn take(&mut self, store: &Store, index: u64) -> Result<Option<Permitted>> {
        let Some(claim) = self.records.remove(&index) else { return Ok(None) };
        let sql =
            "SELECT idx, leaf, detail, value FROM ledger JOIN sealed USING (idx) WHERE idx = ?";
        let found = store.first(sql, [index], |row| {
            let (entry, file): (_, Vec<u8>) = (entries::entry(row)?, row.get(3)?);
            let intact = entry.leaf.sealed == Some(Digest::of(&[&file]))
                && ledger::includes(self.head, index, row.get_ref(1)?.as_bytes()?, store);
            Ok(intact.then_some((entry, file)))
        })?;
        let (entry, file) = found.flatten().ok_or_else(|| {
            Error::unverified(format!(
                "the sealed value of entry {index} is missing or is not the one that was recorded"
            ))
        })?;
        Ok(Some(Permitted { entry, claim, file }))
    }
}

impl Permitted {
    pub fn into_parts(self) -> (Entry, Claim, Vec<u8>) {
        (self.entry, self.claim, self.file)
    }
}
