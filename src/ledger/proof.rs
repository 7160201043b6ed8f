//! Inclusion proofs, in the form of C2SP's `tlog-proof`.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::tree::{Path, check_inclusion};
use super::{Checkpoint, PublicKey};

const HEADER: &str = "c2sp.org/tlog-proof@v1";

/// Shows that one leaf is in a signed checkpoint's tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    /// The entry's index.
    pub index: u64,
    /// Its leaf, exactly.
    pub leaf: String,
    /// The sibling hashes from the leaf upward.
    pub proof: Path,
    /// The signed checkpoint.
    pub checkpoint: String,
}

impl Proof {
    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let (head, checkpoint) = text.split_once("\n\n")?;
        let mut lines = head.lines();
        lines.next().filter(|line| *line == HEADER)?;
        let leaf = BASE64_STANDARD.decode(lines.next()?.strip_prefix("extra ")?).ok()?;
        Some(Self {
            leaf: String::from_utf8(leaf).ok()?,
            index: lines.next()?.strip_prefix("index ")?.parse().ok()?,
            proof: Path(
                lines.map(|line| tlog_tiles::Hash::parse_hash(line).ok()).collect::<Option<_>>()?,
            ),
            checkpoint: checkpoint.to_owned(),
        })
    }

    /// The checkpoint, if this key signed it and the leaf is in its tree.
    pub fn check(&self, signer: &PublicKey) -> Option<Checkpoint> {
        let head = signer.open_checkpoint(&signer.name(), &self.checkpoint)?;
        check_inclusion(head, self.index, self.leaf.as_bytes(), &self.proof).then_some(head)
    }
}

impl fmt::Display for Proof {
    /// The leaf travels as the `extra` data.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{HEADER}\nextra {}\nindex {}",
            BASE64_STANDARD.encode(&self.leaf),
            self.index
        )?;
        self.proof.0.iter().try_for_each(|hash| writeln!(f, "{hash}"))?;
        write!(f, "\n{}", self.checkpoint)
    }
}
