//! The Merkle tree of RFC 9162.
//!
//! Each entry is stored with the hashes that appending it completed: its leaf hash, then the root
//! of every perfect subtree that ends with it. Any root or proof needs only a few of those.

use serde::{Deserialize, Serialize, Serializer};
use tlog_tiles::{EMPTY_HASH, Hash, HashReader, node_hash, record_hash};

use super::Checkpoint;

/// Somewhere that keeps each entry's hashes.
pub trait HashSource {
    /// The hashes that [`Frontier::push`] returned for this entry.
    fn hashes(&self, index: u64) -> Option<Vec<u8>>;
}

/// The right edge of a tree: all that is needed to append to it.
#[derive(Clone, Debug, Default)]
pub struct Frontier {
    size: u64,
    /// The roots of its perfect subtrees, largest first.
    peaks: Vec<Hash>,
}

impl Frontier {
    /// The edge of the tree over the first `size` entries, unless hashes are missing.
    pub fn load(size: u64, source: &impl HashSource) -> Option<Self> {
        let indexes = tlog_tiles::sub_tree_index(0, size, Vec::new());
        let peaks = Reader(source).read_hashes(&indexes).ok()?;
        Some(Self { size, peaks })
    }

    /// Appends a leaf, and returns the hashes to store with it.
    pub fn push(&mut self, leaf: &[u8]) -> Vec<u8> {
        let mut top = record_hash(leaf);
        let mut completed = top.0.to_vec();
        for _ in 0..self.size.trailing_ones() {
            let left = self.peaks.pop().expect("one peak for each set bit of the size");
            top = node_hash(left, top);
            completed.extend(top.0);
        }
        self.peaks.push(top);
        self.size += 1;
        completed
    }

    /// How many leaves the tree has.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The tree's size and root.
    pub fn checkpoint(&self) -> Checkpoint {
        let root = self.peaks.iter().copied().rev().reduce(|right, left| node_hash(left, right));
        Checkpoint { size: self.size, root: crate::model::Hex(root.unwrap_or(EMPTY_HASH).0) }
    }
}

/// Whether the tree of `later` begins with the tree of `earlier`.
pub fn consistent(earlier: Checkpoint, later: Checkpoint, source: &impl HashSource) -> bool {
    earlier == Frontier::default().checkpoint()
        || prove_growth(earlier.size, later, source)
            .is_some_and(|path| check_growth(earlier, later, &path))
}

/// The hashes that lead from the tree's first `size` entries to `head`, unless some are missing.
pub fn prove_growth(size: u64, head: Checkpoint, source: &impl HashSource) -> Option<Path> {
    tlog_tiles::prove_tree(head.size, size, &Reader(source)).ok().map(Path)
}

/// Whether a path shows that the tree of `later` begins with the tree of `earlier`.
pub fn check_growth(earlier: Checkpoint, later: Checkpoint, path: &Path) -> bool {
    let (old, new) = (Hash(earlier.root.0), Hash(later.root.0));
    tlog_tiles::check_tree(&path.0, later.size, new, earlier.size, old).is_ok()
}

/// The sibling hashes from a leaf upward. In JSON each is in base64.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Path(pub(super) Vec<Hash>);

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(Hash::to_string))
    }
}

/// The path from an entry's leaf to the root of `head`, unless hashes are missing.
pub fn prove(head: Checkpoint, index: u64, source: &impl HashSource) -> Option<Path> {
    tlog_tiles::prove_record(head.size, index, &Reader(source)).ok().map(Path)
}

/// Whether a path shows that a leaf stands at this index in the tree of `head`.
pub fn check_inclusion(head: Checkpoint, index: u64, leaf: &[u8], path: &Path) -> bool {
    tlog_tiles::check_record(&path.0, head.size, Hash(head.root.0), index, record_hash(leaf))
        .is_ok()
}

/// Whether a leaf stands at this index in the tree of `head`.
pub fn includes(head: Checkpoint, index: u64, leaf: &[u8], source: &impl HashSource) -> bool {
    prove(head, index, source).is_some_and(|path| check_inclusion(head, index, leaf, &path))
}

struct Reader<'a, S>(&'a S);

impl<S: HashSource> HashReader for Reader<'_, S> {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        let read = |&index| {
            let (level, nth) = tlog_tiles::split_stored_hash_index(index);
            let stored = self.0.hashes(((nth + 1) << level) - 1)?;
            stored.as_chunks().0.get(usize::from(level)).copied().map(Hash)
        };
        indexes.iter().map(read).collect::<Option<_>>().ok_or(tlog_tiles::Error::IndexesNotInTree)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl HashSource for Vec<Vec<u8>> {
        fn hashes(&self, index: u64) -> Option<Vec<u8>> {
            self.get(index as usize).cloned()
        }
    }

    #[test]
    fn every_small_tree_extends_every_smaller_one_and_no_other() {
        let mut frontier = Frontier::default();
        let (mut stored, mut checkpoints) = (Vec::new(), Vec::new());
        for leaf in 0..40_u8 {
            stored.push(frontier.push(&[leaf]));
            let head = frontier.checkpoint();
            checkpoints.push(head);
            assert_eq!(tlog_tiles::tree_hash(head.size, &Reader(&stored)).unwrap().0, head.root.0);
            assert_eq!(Frontier::load(head.size, &stored).unwrap().checkpoint(), head);
            for &earlier in &checkpoints {
                let index = earlier.size - 1;
                assert!(includes(head, index, &[index as u8], &stored));
                assert!(!includes(head, index, &[index as u8 + 1], &stored));
                assert!(consistent(earlier, head, &stored));
                assert_eq!(consistent(head, earlier, &stored), earlier == head);
                let mut forged = earlier;
                forged.root.0[0] ^= 1;
                assert!(!consistent(forged, head, &stored));
            }
        }
    }
}
