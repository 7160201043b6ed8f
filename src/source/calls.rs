//! Reads a sealed log again for what the clear part leaves out: what each call was given, and did.

use std::collections::BTreeMap;
use std::path::Path;

use super::json::Json;
use super::{FORMATS, Line, Lines, Observations, Parser, Recognition, Splitter, split_records};
use crate::model::{Action, ActionOutcome, CallDetail, Id};

/// More of one call's arguments than this is cut off.
const MOST_ARGUMENT_BYTES: usize = 16 << 10;

/// What has been found of some calls.
pub(crate) struct Calls(BTreeMap<Id, (ActionOutcome, CallDetail)>);

impl Calls {
    /// Looks for these calls, and no others that the same log may hold.
    pub fn of(actions: &[Action]) -> Self {
        let blank = |action: &Action| (action.call, (action.outcome, CallDetail::default()));
        Self(actions.iter().map(blank).collect())
    }

    /// Notes a call's arguments, unless an earlier record gave them.
    pub(super) fn given(&mut self, call: Id, arguments: Json<'_>) {
        if self.0.contains_key(&call) && arguments.exists() {
            self.given_text(call, &arguments.text().unwrap_or(arguments.raw().into()));
        }
    }

    /// The same, for arguments that may not be JSON.
    pub(super) fn given_text(&mut self, call: Id, text: &str) {
        if let Some((_, detail @ CallDetail { arguments: None, .. })) = self.0.get_mut(&call) {
            detail.cut = text.len() > MOST_ARGUMENT_BYTES;
            detail.arguments = Some(text[..text.floor_char_boundary(MOST_ARGUMENT_BYTES)].into());
        }
    }

    /// Notes the files that a call changed if it succeeded, in place of any noted earlier.
    pub(super) fn changes(&mut self, call: Id, paths: impl IntoIterator<Item = impl Into<String>>) {
        if let Some((ActionOutcome::Ok, detail)) = self.0.get_mut(&call) {
            detail.changed_files = paths.into_iter().map(Into::into).collect();
        }
    }

    /// The calls of which anything was found.
    pub fn found(self) -> BTreeMap<Id, CallDetail> {
        let details = self.0.into_iter().map(|(call, (_, detail))| (call, detail));
        details.filter(|(_, detail)| *detail != CallDetail::default()).collect()
    }
}

/// Reads one log, which arrives in pieces.
#[derive(Default)]
pub(crate) struct CallReader {
    lines: Lines,
    format: Option<Reading>,
}

enum Reading {
    Log(Box<dyn Parser>),
    Stream(Box<dyn Splitter>),
}

impl CallReader {
    /// Reads the next bytes of the log that was recorded under this name.
    pub fn push(&mut self, name: &str, bytes: &[u8], calls: &mut Calls) {
        self.lines.push(bytes, |line| read(&mut self.format, name, &line, calls));
    }

    /// Reads a last line that has no line feed.
    pub fn finish(mut self, name: &str, calls: &mut Calls) {
        self.lines.finish(true, |line| read(&mut self.format, name, &line, calls));
    }
}

fn read(reading: &mut Option<Reading>, name: &str, line: &Line<'_>, calls: &mut Calls) {
    let Line::Whole(line) = line else { return };
    split_records(line, |record| {
        if reading.is_none() {
            *reading =
                FORMATS.iter().find_map(|format| match format.recognise(record, Path::new(name)) {
                    Recognition::Log(log) => log.parser.map(Reading::Log),
                    Recognition::Stream(splitter) => Some(Reading::Stream(splitter)),
                    _ => None,
                });
        }
        match reading {
            Some(Reading::Log(parser)) => {
                let read = parser.record(record, &mut Observations::default());
                read.into_iter().for_each(|()| parser.calls(record, calls));
            }
            Some(Reading::Stream(splitter)) => splitter.calls(record, calls),
            None => {}
        }
    });
}
