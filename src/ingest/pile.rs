//! What workers have drafted, on its way to the writer.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, SyncSender};

use super::bookmark::Bookmark;
use super::compare::TextId;
use super::walk::Found;
use crate::error::{Error, Result};
use crate::ledger::Draft;
use crate::model::Id;
use crate::sync::lock;

/// How many bytes of entries make a transaction.
const BATCH: usize = 8 << 20;

/// What must be committed together.
#[derive(Default)]
pub(super) struct Piece {
    pub drafts: Vec<Draft>,
    pub texts: Vec<(Id, TextId)>,
    /// The file, if it is being read from a bookmark.
    pub resumed: Option<Found>,
    /// Saved once the entries before it are durable.
    pub bookmark: Option<(PathBuf, Bookmark)>,
}

/// One batch fills while the one before it is written. Dropping the pile hands over the last.
pub(super) struct Pile {
    /// With their weight.
    pieces: Mutex<(Vec<Piece>, usize)>,
    writer: SyncSender<Vec<Piece>>,
}

impl Pile {
    pub fn new() -> (Self, Receiver<Vec<Piece>>) {
        let (writer, batches) = mpsc::sync_channel(0);
        (Self { pieces: Mutex::default(), writer }, batches)
    }

    /// Fails if the writer has given up.
    pub fn push(&self, piece: Piece) -> Result<()> {
        let mut pile = lock(&self.pieces);
        pile.1 += size_of::<Piece>() + piece.drafts.iter().map(Draft::weight).sum::<usize>();
        pile.0.push(piece);
        if pile.1 < BATCH {
            return Ok(());
        }
        // The lock is held meanwhile, so that batches keep their order and no third one builds up.
        self.writer.send(std::mem::take(&mut *pile).0).map_err(Error::failed)
    }
}

impl Drop for Pile {
    fn drop(&mut self) {
        // A writer that has given up reports why, and one that is panicking would wait for itself.
        if !std::thread::panicking() {
            let _ = self.writer.send(std::mem::take(&mut lock(&self.pieces).0));
        }
    }
}
