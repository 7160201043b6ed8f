//! An evidence bundle: a tar archive that can be checked with no vault. See `docs/exports.md`.

mod check;
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ledger::{Checkpoint, Path, Statement};
use crate::model::{Actor, Digest, Exported, Id, Time};
pub use check::{Checked, check};
pub(super) use write::write;

const MANIFEST: &str = "manifest.note";
const CHECKPOINT: &str = "checkpoint.note";

/// What the host says the bundle is. It ties every other file to the signer.
#[derive(Serialize, Deserialize)]
struct Manifest {
    at: Time,
    by: Actor,
    scope: Exported,
    /// The fingerprint of the key that the content is sealed to.
    resealed_to: Option<Id>,
    checkpoint: Checkpoint,
    /// Every file but this one and the content, whose digests are with their entries.
    files: BTreeMap<String, Digest>,
}

impl Statement for Manifest {
    const TITLE: &'static str = "audit-vault bundle";
}

/// A line of one of the `entries` files.
#[derive(Serialize, Deserialize)]
struct Line {
    index: u64,
    leaf: String,
    detail: Option<String>,
    proof: Path,
    /// SHA-256 of its file of content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    content: Option<Digest>,
}

fn content_name(index: u64) -> String {
    format!("content/{index}.age")
}
