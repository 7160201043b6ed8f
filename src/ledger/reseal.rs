//! The operator's signed word that some values were sealed again, to a newer key. Their leaves
//! still name the first age files, so every earlier checkpoint and proof stays valid.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Entry, PublicKey, Record, Statement};
use crate::model::Digest;

/// One batch of a rotation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reseal {
    /// The ledger just before this batch's entry, so that the note serves for no later one.
    pub ledger: Checkpoint,
    /// The key that the values are now sealed to.
    pub generation: u32,
    /// SHA-256 of each new age file, by the index of the entry whose content it is.
    pub values: BTreeMap<u64, Digest>,
}

impl Statement for Reseal {
    const TITLE: &'static str = "audit-vault reseal";
}

impl Reseal {
    /// The batch in an entry, if this operator signed it for that place in the ledger.
    pub fn open(entry: &Entry, operator: &PublicKey) -> Option<Self> {
        let reseal: Self = operator.open(entry.note()?)?;
        let is_listed = matches!(entry.leaf.record, Record::Resealed { generation } if generation == reseal.generation);
        (is_listed && reseal.ledger.size == entry.index).then_some(reseal)
    }

    /// The batch in an entry, whoever signed it.
    pub fn claimed(entry: &Entry) -> Option<Self> {
        let is_reseal = matches!(entry.leaf.record, Record::Resealed { .. });
        Self::unchecked(entry.note().filter(|_| is_reseal)?)
    }
}
