//! The entry that stands before each batch of a host's records.

use serde::{Deserialize, Serialize};

use super::Checkpoint;
use crate::model::{Id, Name, Time};

/// A batch that the centre took. One with no records only shows that the host is alive.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Push {
    /// The host.
    pub host: Name,
    /// The entry that admitted it.
    pub admission: u64,
    /// When the host signed the batch, by its own clock.
    pub signed: Time,
    /// The host's ledger, as far as the centre now has it.
    pub to: Checkpoint,
    /// How many records the batch had.
    pub records: u64,
    /// The oldest generation of key that the host may still send a value sealed to.
    pub generation: u32,
}

impl Push {
    /// What a host's batches are looked up by.
    pub fn key(host: &Name) -> Id {
        Id::of("push", host.as_str())
    }
}
