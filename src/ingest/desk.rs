//! The one writer. It commits a batch at a time, so the write lock is held briefly and hooks and
//! opens get their turn.

use std::path::PathBuf;

use super::bookmark::path_id;
use super::compare::Comparer;
use super::pile::Piece;
use super::walk::Found;
use crate::error::Result;
use crate::ledger::Record;
use crate::model::Id;
use crate::store::{Bookmarks, Growth};
use crate::vault::Vault;

pub(super) struct Desk {
    vault: Vault,
    pub bookmarks: Bookmarks,
    /// The files that must be read again from the top.
    pub again: Vec<Found>,
    comparer: Comparer,
    growth: Growth,
    /// The size of the ledger at which it is next indexed.
    next_index: u64,
}

impl Desk {
    pub fn new(vault: Vault, bookmarks: Bookmarks) -> Self {
        let (again, comparer, growth, next_index) = Default::default();
        Self { vault, bookmarks, again, comparer, growth, next_index }
    }

    /// After an error no later batch may be committed: its chunks would leave a gap.
    pub fn commit(&mut self, mut pieces: Vec<Piece>) -> Result<()> {
        let bookmarks: Vec<_> =
            pieces.iter_mut().filter_map(|piece| piece.bookmark.take()).collect();
        pieces.iter_mut().for_each(|piece| self.comparer.learn(piece.texts.drain(..)));
        if pieces.iter().any(|piece| !piece.drafts.is_empty()) {
            self.append(pieces)?;
        }
        let marks = bookmarks.into_iter().map(|(path, mark)| (path_id(&path), mark.file, mark));
        self.bookmarks.save(self.vault.store(), marks);
        Ok(())
    }

    /// Brings the index up to date, comparing every pair of copies that can be.
    pub fn finish(&mut self, roots: &[PathBuf]) -> Result<Growth> {
        self.index(Vec::new())?;
        let wanted = self.comparer.wanted();
        if !wanted.is_empty() {
            let tasks = wanted.iter().filter_map(|task| self.vault.store().task(*task).transpose());
            self.comparer.reread(&tasks.collect::<Result<Vec<_>>>()?, roots)?;
            self.index(wanted.into_iter().collect())?;
        }
        Ok(self.growth)
    }

    fn index(&mut self, also: Vec<Id>) -> Result<()> {
        let mut writer = self.vault.write()?;
        let before = writer.head();
        writer.index(also, &mut self.growth, |pair| self.comparer.compare(pair))?;
        if writer.head() != before {
            writer.commit()?;
        }
        Ok(())
    }

    fn append(&mut self, pieces: Vec<Piece>) -> Result<()> {
        /// Indexing links whole families again. For each old entry that it had to read, this many
        /// new ones go by before the next time, so that one large tree costs only linear time.
        const RESPITE: u64 = 4;

        let mut writer = self.vault.write()?;
        for Piece { drafts, mut resumed, .. } in pieces {
            for draft in drafts {
                match &draft.leaf.record {
                    Record::Message(copy) if self.vault.store().holds(copy)? => {
                        // Only the whole file can tell a repeated record from a different one
                        // that has the same coordinate and length.
                        self.again.extend(
                            resumed.take().map(|found| Found { from_start: true, ..found }),
                        );
                    }
                    _ => drop(writer.append(draft)?),
                }
            }
        }
        let size = writer.head().size;
        if size >= self.next_index {
            let before = self.growth.reread;
            writer.index([], &mut self.growth, |pair| self.comparer.compare(pair))?;
            self.next_index = size + RESPITE * (self.growth.reread - before);
        }
        writer.commit().map(drop)
    }
}
