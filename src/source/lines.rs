//! From bytes to records, through everything that crashes and editors do to JSON Lines.

use std::borrow::Cow;
use std::io::{self, Read};

use serde::de::IgnoredAny;

use super::{Observations, Parser};

/// A longer line is sealed and counted, but not parsed.
pub(crate) const LINE_LIMIT: usize = 256 << 20;

/// Reads all of an input that may be no longer than a line.
pub(crate) fn read_whole(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(LINE_LIMIT as u64 + 1).read_to_end(&mut bytes)? > LINE_LIMIT {
        return Err(io::Error::other(format!("the input is over {} MiB", LINE_LIMIT >> 20)));
    }
    Ok(bytes)
}

/// Puts lines together from bytes that arrive in arbitrary pieces.
#[derive(Default)]
pub(crate) struct Lines {
    unfinished: Vec<u8>,
    /// How much of an overlong line has been passed over.
    dropped: u64,
}

pub(crate) enum Line<'a> {
    /// With its line feed, if it has one.
    Whole(&'a [u8]),
    Overlong,
}

impl Lines {
    /// Hands over each line that these bytes complete. Only a line feed ends one.
    pub fn push(&mut self, mut bytes: &[u8], mut each: impl FnMut(Line<'_>)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let (line, rest) = bytes.split_at(end + 1);
            bytes = rest;
            if self.pending() == 0 {
                each(Line::Whole(line));
                continue;
            }
            self.hold(line);
            let Self { unfinished, dropped } = std::mem::take(self);
            each(if dropped > 0 { Line::Overlong } else { Line::Whole(&unfinished) });
        }
        self.hold(bytes);
    }

    /// At the end of a file, hands over the whole records that lack only their line feed. A torn
    /// one stays pending, since its writer may yet finish it, unless the file is `complete`.
    pub fn finish(&mut self, complete: bool, each: impl FnOnce(Line<'_>)) {
        let text = without_mark(&self.unfinished);
        let mut rest = if complete { &[] } else { text };
        while let Some(start) =
            rest.iter().position(|byte| *byte != 0 && !byte.is_ascii_whitespace())
        {
            let Some(length) = object_length(&rest[start..]) else { break };
            rest = &rest[start + length..];
        }
        if rest.len() < text.len() {
            let whole = self.unfinished.len() - rest.len();
            each(Line::Whole(&self.unfinished[..whole]));
            self.unfinished = self.unfinished.split_off(whole);
        }
    }

    /// How many bytes have been pushed and not handed over.
    pub fn pending(&self) -> u64 {
        self.unfinished.len() as u64 + self.dropped
    }

    /// Whether what is pending is more than white space.
    pub fn is_torn(&self) -> bool {
        self.dropped > 0 || !self.unfinished.trim_ascii().is_empty()
    }

    fn hold(&mut self, bytes: &[u8]) {
        if self.dropped > 0 || self.unfinished.len() + bytes.len() > LINE_LIMIT {
            self.dropped = self.pending() + bytes.len() as u64;
            self.unfinished = Vec::new();
        } else {
            self.unfinished.extend_from_slice(bytes);
        }
    }
}

impl Line<'_> {
    /// Gives the parser every record in the line, and counts what is left over.
    pub fn parse(&self, parser: &mut dyn Parser, out: &mut Observations) {
        let Self::Whole(line) = *self else {
            out.unparsed += 1;
            return;
        };
        if line.starts_with(b"{") && parser.record(&decode(line), out).is_ok() {
            return;
        }
        let clean = split_records(line, |record| {
            if parser.record(record, out).is_err() {
                out.unknown += 1;
            }
        });
        out.unparsed += u64::from(!clean);
    }
}

/// Hands over each whole JSON object in a line. Returns whether there was nothing else in it.
pub(crate) fn split_records(line: &[u8], mut each: impl FnMut(&str)) -> bool {
    /// Each false start may scan to the end of the line, so their number must be bounded.
    const FALSE_STARTS: usize = 32;

    let line = without_mark(line);
    let mut clean = !line.contains(&0);
    for mut rest in line.split(|byte| *byte == 0).map(<[u8]>::trim_ascii) {
        let mut false_starts = 0;
        while !rest.is_empty() && false_starts < FALSE_STARTS {
            if let Some(length) = object_length(rest) {
                let (record, after) = rest.split_at(length);
                rest = after.trim_ascii_start();
                // Within a fragment, an object that punctuation follows is a part of it.
                if false_starts == 0 || !matches!(rest.first(), Some(b',' | b'}' | b']')) {
                    each(&decode(record));
                    continue;
                }
            } else {
                false_starts += 1;
            }
            clean = false;
            let next = memchr::memmem::find(&rest[1..], b"{\"");
            rest = next.map_or(&[], |next| &rest[next + 1..]);
        }
    }
    clean
}

/// The length of the JSON object that `bytes` start with, if it is whole.
fn object_length(bytes: &[u8]) -> Option<usize> {
    if !bytes.starts_with(b"{") {
        return None;
    }
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Less any byte order mark.
pub(super) fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
