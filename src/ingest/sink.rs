//! The one writer. Workers pile up entries, and whoever finds the pile full commits it, so the
//! write lock is held briefly and hooks and opens get their turn.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::bookmark::{Bookmark, path_id};
use super::compare::{Comparer, TextId};
use super::walk::Found;
use super::{Observer, Report};
use crate::error::{Error, Result};
use crate::ledger::{Detail, Draft, Record};
use crate::model::{Act, Actor, Event, Id, Verdict};
use crate::redact::Redactor;
use crate::store::{Bookmarks, Growth};
use crate::sync::lock;
use crate::vault::Vault;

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

pub(super) struct Sink<'a> {
    pub observer: &'a dyn Observer,
    pub policy_version: u32,
    /// The entries are for a centre.
    pub is_spool: bool,
    pile: Mutex<(Vec<Piece>, usize)>,
    desk: Mutex<Desk>,
    report: Mutex<Report>,
}

/// What only the worker who is writing may touch.
struct Desk {
    vault: Vault,
    bookmarks: Bookmarks,
    comparer: Comparer,
    growth: Growth,
    next_index: Instant,
    again: Vec<Found>,
    /// Once a batch is lost, no later one may be committed: its chunks would leave a gap.
    broken: Option<Error>,
}

impl<'a> Sink<'a> {
    pub fn new(
        vault: Vault,
        bookmarks: Bookmarks,
        policy_version: u32,
        observer: &'a dyn Observer,
    ) -> Self {
        let (comparer, growth, again, broken) = Default::default();
        let is_spool = vault.centre().is_some();
        let desk =
            Desk { vault, bookmarks, comparer, growth, next_index: Instant::now(), again, broken };
        Self {
            observer,
            policy_version,
            is_spool,
            pile: Mutex::default(),
            desk: Mutex::new(desk),
            report: Mutex::default(),
        }
    }

    pub fn push(&self, piece: Piece) -> Result<()> {
        let weight = {
            let mut pile = lock(&self.pile);
            pile.1 += piece.drafts.iter().map(Draft::weight).sum::<usize>();
            pile.0.push(piece);
            pile.1
        };
        // While another worker writes, carry on until the pile is twice full.
        let desk = match weight / BATCH {
            0 => None,
            1 => self.desk.try_lock().ok(),
            _ => Some(lock(&self.desk)),
        };
        desk.filter(|_| lock(&self.pile).1 >= BATCH)
            .map_or(Ok(()), |mut desk| self.commit(&mut desk))
    }

    pub fn count(&self, update: impl FnOnce(&mut Report)) {
        update(&mut lock(&self.report));
    }

    pub fn fail(&self, path: &Path, error: &Error) {
        self.count(|report| report.files_failed += 1);
        self.observer.failed(path, error);
    }

    /// Passes over a file that is no log. That is a failure only if the user named it.
    pub fn skip(&self, found: &Found, why: &str) {
        if found.named {
            self.fail(
                &found.path,
                &Error::failed(why).hint(
                    "name a log of Codex, Claude Code, A2A or OpenTelemetry, or a folder of them",
                ),
            );
        } else {
            self.count(|report| report.files_skipped += 1);
        }
    }

    /// Notes in the trail that a log lost something that had been sealed from it.
    pub fn source_changed(&self, task: Id, how: &str) -> Result<()> {
        self.count(|report| report.files_rewritten += 1);
        let event = Event {
            task: Some(task),
            ..Event::new(Actor::Recorder, Act::SourceChanged, Verdict::Allowed, self.policy_version)
        };
        let detail = Detail::with(|detail| detail.cause = Some(Redactor::default().note(how)));
        self.push(Piece {
            drafts: vec![Draft::new(Record::Event(event)).detail(&detail)],
            ..Piece::default()
        })
    }

    pub fn with_bookmarks<T>(&self, read: impl FnOnce(&Bookmarks) -> T) -> T {
        read(&lock(&self.desk).bookmarks)
    }

    /// Commits what is left, and returns the files that must be read again from the top.
    pub fn finish_round(&self) -> Result<Vec<Found>> {
        let mut desk = lock(&self.desk);
        self.commit(&mut desk)?;
        Ok(std::mem::take(&mut desk.again))
    }

    /// Brings the index up to date, comparing every pair of copies that can be.
    pub fn finish(&self, roots: &[PathBuf]) -> Result<Report> {
        let mut desk = lock(&self.desk);
        let Desk { vault, comparer, growth, .. } = &mut *desk;
        let mut index = |comparer: &mut Comparer, also: Vec<Id>| -> Result<()> {
            let mut writer = vault.write()?;
            let before = writer.head();
            writer.index(also, growth, |pair| comparer.compare(pair))?;
            if writer.head() != before {
                writer.commit()?;
            }
            Ok(())
        };
        index(comparer, Vec::new())?;
        let wanted = comparer.wanted();
        if !wanted.is_empty() {
            let tasks = wanted.iter().filter_map(|task| vault.store().task(*task).transpose());
            comparer.reread(&tasks.collect::<Result<Vec<_>>>()?, roots)?;
            index(comparer, wanted.into_iter().collect())?;
        }
        let mut report = lock(&self.report).clone();
        report.grow(*growth);
        Ok(report)
    }

    fn commit(&self, desk: &mut Desk) -> Result<()> {
        let (pieces, _) = std::mem::take(&mut *lock(&self.pile));
        if desk.broken.is_none() {
            desk.broken = desk.commit(pieces).err();
        }
        desk.broken.clone().map_or(Ok(()), Err)
    }
}

impl Desk {
    fn commit(&mut self, mut pieces: Vec<Piece>) -> Result<()> {
        let bookmarks: Vec<_> =
            pieces.iter_mut().filter_map(|piece| piece.bookmark.take()).collect();
        pieces.iter_mut().for_each(|piece| self.comparer.learn(piece.texts.drain(..)));
        if pieces.iter().any(|piece| !piece.drafts.is_empty()) {
            self.append(pieces)?;
        }
        self.bookmarks
            .save(bookmarks.into_iter().map(|(path, mark)| (path_id(&path), mark.file, mark)));
        Ok(())
    }

    fn append(&mut self, pieces: Vec<Piece>) -> Result<()> {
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
        // Indexing links whole families again, so it is kept to a small share of the time.
        let started = Instant::now();
        if started >= self.next_index {
            writer.index([], &mut self.growth, |pair| self.comparer.compare(pair))?;
            self.next_index =
                Instant::now() + (started.elapsed() * 10).max(Duration::from_millis(500));
        }
        writer.commit().map(drop)
    }
}
