//! The operator's signed word that some tasks' text was destroyed on purpose.

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Entry, PublicKey, Record, Statement};
use crate::model::{Act, Digest, Id, Time, Verdict};

/// What one erasure did, and where copies may remain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    /// The ledger just before the erasure's entry, so that the receipt serves for no later one.
    pub ledger: Checkpoint,
    /// When it was done.
    pub at: Time,
    /// The roots of the trees that were erased.
    pub trees: Vec<Id>,
    /// SHA-256 over the ids in the entry's `tasks`.
    pub tasks: Digest,
    /// What it could not reach.
    #[serde(flatten)]
    pub remains: Remains,
}

/// Where erased text may still be.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remains {
    /// The roots of other trees that hold some of it: a fork, its original, or a message's other party.
    pub copies: Vec<Id>,
    /// Exports that were made while the vault held it.
    pub exports: Listed,
    /// Backups that were.
    pub backups: Listed,
}

/// Entries of the trail, of which there may be too many to name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listed {
    /// How many there are.
    pub count: u64,
    /// The indexes of the first of them.
    pub entries: Vec<u64>,
}

impl Statement for Receipt {
    const TITLE: &'static str = "audit-vault erasure receipt";
}

impl Receipt {
    /// The receipt in an entry and the ids that it erases, if this operator signed it for them.
    pub fn open<'a>(entry: &'a Entry, operator: &PublicKey) -> Option<(Self, &'a [Id])> {
        let Record::Event(event) = &entry.leaf.record else { return None };
        let is_erasure = matches!(event.action, Act::Erase | Act::Prune);
        let note = entry.detail.as_ref().filter(|_| is_erasure)?.note.as_deref()?;
        let receipt: Self = operator.open(note)?;
        (event.outcome == Verdict::Allowed
            && receipt.ledger.size == entry.index
            && receipt.tasks == Digest::of_ids(&event.tasks))
        .then_some((receipt, &event.tasks))
    }
}

impl Listed {
    /// Counts one more.
    pub fn add(&mut self, index: u64) {
        const MOST_NAMED: usize = 1000;

        self.count += 1;
        if self.entries.len() < MOST_NAMED {
            self.entries.push(index);
        }
    }
}
