//! The append-only Merkle log: its entries, its tree and its signed notes. Nothing here does I/O.

mod entry;
mod note;
mod proof;
mod push;
mod receipt;
mod reseal;
mod trail;
mod tree;

pub use entry::{Detail, Draft, Entry, EntryKind, Leaf, Record};
pub use note::{Checkpoint, PublicKey, SigningKey, Statement};
pub use proof::Proof;
pub use push::Push;
pub use receipt::{Listed, Receipt, Remains};
pub use reseal::Reseal;
pub use trail::TrailEntry;
pub use tree::{
    Frontier, HashSource, Path, check_growth, check_inclusion, consistent, includes, prove,
    prove_growth,
};
