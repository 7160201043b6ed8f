//! What a run has done, for whoever is watching it.

use std::path::Path;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::pile::Piece;
use super::walk::Found;
use crate::error::Error;
use crate::ledger::{Detail, Draft, Record};
use crate::model::{Act, Actor, Chunk, Event, Id, Verdict};
use crate::redact::Redactor;
use crate::store::Growth;
use crate::sync::lock;

/// What one run added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// New tasks.
    pub tasks: u64,
    /// New messages.
    pub messages: u64,
    /// New messages that only the model's provider can read.
    pub provider_encrypted: u64,
    /// Lines that were sealed but were not whole records.
    pub unparsed_lines: u64,
    /// Records of a type that this version does not know.
    pub unknown_records: u64,
    /// Records of a stream that the vault already held.
    pub repeated_records: u64,
    /// Spans that were sealed and belong to no task, so far.
    pub taskless_records: u64,
    /// Last lines that are sealed, and will be parsed once they are whole.
    pub unfinished_lines: u64,
    /// Bytes of source that were new.
    pub bytes: u64,
    /// Files with something new.
    pub files_recorded: u64,
    /// Files with nothing new.
    pub files_unchanged: u64,
    /// Files that no longer held what had been sealed from them. Both versions are kept.
    pub files_rewritten: u64,
    /// Files that are not logs.
    pub files_skipped: u64,
    /// Files that should have been recorded and were not.
    pub files_failed: u64,
}

impl Report {
    pub(super) fn count(&mut self, chunk: &Chunk) {
        self.bytes += chunk.length;
        self.unparsed_lines += chunk.unparsed;
        self.unknown_records += chunk.unknown;
    }

    pub(super) fn grow(&mut self, growth: Growth) {
        self.tasks = self.tasks.saturating_add_signed(growth.tasks);
        self.messages = self.messages.saturating_add_signed(growth.messages);
        self.provider_encrypted =
            self.provider_encrypted.saturating_add_signed(growth.provider_encrypted);
    }
}

/// Watches a run. Any thread may call it.
pub trait Observer: Sync {
    /// Another ingest is running, and this one waits its turn.
    fn waiting(&self) {}
    /// There are this many more bytes to read.
    fn found(&self, _bytes: u64) {}
    /// This many more bytes have been read.
    fn advanced(&self, _bytes: u64) {}
    /// A file could not be recorded. The run goes on.
    fn failed(&self, _path: &Path, _error: &Error) {}
}

impl Observer for () {}

/// The report of a run that is under way. Any thread may add to it.
pub(super) struct Tally<'a> {
    pub observer: &'a dyn Observer,
    pub policy_version: u32,
    report: Mutex<Report>,
}

impl<'a> Tally<'a> {
    pub fn new(observer: &'a dyn Observer, policy_version: u32) -> Self {
        Self { observer, policy_version, report: Mutex::default() }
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
            let hint =
                "name a log of Codex, Claude Code, A2A or OpenTelemetry, or a folder of them";
            self.fail(&found.path, &Error::failed(why).hint(hint));
        } else {
            self.count(|report| report.files_skipped += 1);
        }
    }

    /// Counts a log that lost something which had been sealed from it, and drafts the trail's entry.
    pub fn source_changed(&self, task: Id, how: &str) -> Piece {
        self.count(|report| report.files_rewritten += 1);
        let event = Event {
            task: Some(task),
            ..Event::new(Actor::Recorder, Act::SourceChanged, Verdict::Allowed, self.policy_version)
        };
        let detail = Detail::with(|detail| detail.cause = Some(Redactor::default().note(how)));
        Piece { drafts: vec![Draft::new(Record::Event(event)).detail(&detail)], ..Piece::default() }
    }

    pub fn finish(self) -> Report {
        lock(&self.report).clone()
    }
}
