//! The append-only Merkle log: its entries, its tree and its signed notes. Nothing here does I/O.

mod entry;
mod note;
mod tree;

pub use entry::{Detail, Draft, Entry, EntryKind, Leaf, Record};
pub use note::{Checkpoint, PublicKey, SigningKey, Statement};
pub use tree::{Frontier, HashSource, consistent, includes};
