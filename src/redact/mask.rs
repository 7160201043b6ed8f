//! Masking of whole texts, where everything stays unless it is a secret.
//!
//! A line of JSON is masked string by string, each decoded first. So no mark can break an escape
//! or swallow a quote, and JSON within JSON needs no rules of its own.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;

use super::mark::{Findings, Mark};
use super::terms::Terms;
use super::text::{behind, is_digits, opening, run_end};
use super::token::pieces;
use super::{credential, cue, lexicon, network, number};
use crate::text::is_uuid;

/// How many times to look for JSON within a string of JSON.
const NESTING: usize = 4;
/// Shorter tokens cannot be told from names by their looks.
const SHORTEST_RANDOM: usize = 20;

pub(super) fn mask(text: &str, terms: &Terms) -> String {
    Masker { terms, nesting: NESTING, keeps_random: false }.lines(text).into_owned()
}

#[derive(Clone, Copy)]
struct Masker<'a> {
    terms: &'a Terms,
    nesting: usize,
    /// Set within a field that is random by design.
    keeps_random: bool,
}

impl Masker<'_> {
    fn lines(self, text: &str) -> Cow<'_, str> {
        let mut edits = Edits::new(text);
        let (mut plain_start, mut start) = (0, 0);
        for line in text.split_inclusive('\n') {
            let end = start + line.len();
            if self.nesting > 0 && is_json(line) {
                edits.replace(plain_start..start, self.plain(&text[plain_start..start]));
                self.json(&mut edits, start..end);
                plain_start = end;
            }
            start = end;
        }
        edits.replace(plain_start..text.len(), self.plain(&text[plain_start..]));
        edits.finish()
    }

    fn json(self, edits: &mut Edits, line: Range<usize>) {
        let text = &edits.text[..line.end];
        let mut field = "";
        let mut at = line.start;
        while let Some(literal) = next_string(text, at) {
            // Only a value that comes straight after a name belongs to that field.
            let name = if text[at..literal.start].trim() == ":" { field } else { "" };
            at = literal.end;
            field = &text[literal.start + 1..literal.end - 1];
            edits.replace(literal.clone(), self.string(name, &text[literal]));

            if let Some(rest) = text[at..].strip_prefix(':').map(str::trim_start) {
                let start = text.len() - rest.len();
                let number = start..run_end(text, start, |c| c.is_ascii_digit());
                let is_whole =
                    !number.is_empty() && !text[number.end..].starts_with(['.', 'e', 'E']);
                if is_whole && cue::is_secret_field(field, &text[number.clone()]) {
                    edits.replace(number, quote(Mark::Secret.as_str()));
                }
            }
        }
    }

    /// Masks one JSON string, quotes included, which is the value of the field `name`.
    fn string<'t>(self, name: &str, literal: &'t str) -> Cow<'t, str> {
        let raw = &literal[1..literal.len() - 1];
        let decoded = match raw.contains('\\') {
            true => serde_json::from_str(literal).map(Cow::Owned),
            false => Ok(Cow::Borrowed(raw)),
        };
        let Ok(value) = decoded else {
            // Half a surrogate pair cannot be decoded, so the string is kept or dropped whole.
            return match self.plain(raw) {
                Cow::Borrowed(_) => Cow::Borrowed(literal),
                Cow::Owned(_) => quote(Mark::Secret.as_str()),
            };
        };
        let is_opaque =
            ["signature", "encrypted_content"].iter().any(|field| name.eq_ignore_ascii_case(field));
        if !is_opaque && cue::is_secret_field(name, &value) {
            return quote(Mark::Secret.as_str());
        }
        let is_id = name == "id"
            || ["_id", "Id", "ID", "uuid", "Uuid"].iter().any(|end| name.ends_with(end));
        let inner = Self { nesting: self.nesting - 1, keeps_random: is_opaque || is_id, ..self };
        match inner.lines(&value) {
            Cow::Borrowed(_) => Cow::Borrowed(literal),
            Cow::Owned(masked) => quote(&masked),
        }
    }

    /// Masks until nothing changes, since a mark can bring a cue and its value together.
    fn plain(self, text: &str) -> Cow<'_, str> {
        const MAX_PASSES: usize = 8;

        let mut masked = Cow::Borrowed(text);
        if text.is_empty() {
            return masked;
        }
        for _ in 0..MAX_PASSES {
            let mut found = Findings::new(&masked);
            self.terms.find(&mut found);
            credential::find(&mut found);
            cue::find_secrets(&mut found);
            network::find_emails(&mut found);
            if !self.keeps_random {
                number::find_cards(&mut found);
                find_random(&mut found);
            }
            if found.first_mark().is_none() {
                break;
            }
            masked = Cow::Owned(found.apply(masked.len()));
        }
        masked
    }
}

/// A text with some ranges replaced, in order. It is copied only if one of them really changes.
struct Edits<'a> {
    text: &'a str,
    edited: String,
    done: usize,
}

impl<'a> Edits<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, edited: String::new(), done: 0 }
    }

    fn replace(&mut self, range: Range<usize>, with: Cow<str>) {
        if let Cow::Owned(with) = with {
            self.edited.push_str(&self.text[self.done..range.start]);
            self.edited.push_str(&with);
            self.done = range.end;
        }
    }

    fn finish(self) -> Cow<'a, str> {
        match self.done {
            0 => Cow::Borrowed(self.text),
            done => Cow::Owned(self.edited + &self.text[done..]),
        }
    }
}

fn is_json(line: &str) -> bool {
    line.trim_start().starts_with(['{', '[', '"'])
        && line.trim_end().ends_with(['}', ']', '"'])
        && serde_json::from_str::<IgnoredAny>(line).is_ok()
}

/// The next string in valid JSON, quotes included.
fn next_string(json: &str, from: usize) -> Option<Range<usize>> {
    let bytes = json.as_bytes();
    let start = from + memchr::memchr(b'"', &bytes[from..])?;
    let mut at = start + 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(start..at + 1);
        }
        at += 2;
    }
}

fn quote(text: &str) -> Cow<'static, str> {
    Cow::Owned(serde_json::Value::from(text).to_string())
}

/// Masks long tokens that are neither words nor ids.
fn find_random(found: &mut Findings) {
    let text = found.text();
    let bytes = text.as_bytes();
    let is_apart = |byte: &u8| !IS_BASE64[usize::from(*byte)];

    // A long token covers one of every so many bytes, so only those need to be looked at.
    let mut probe = 0;
    while probe < bytes.len() {
        if !is_apart(&bytes[probe]) {
            let start = bytes[..probe].iter().rposition(is_apart).map_or(0, |at| at + 1);
            probe = bytes[probe..]
                .iter()
                .position(is_apart)
                .map_or(bytes.len(), |length| probe + length);
            if probe - start >= SHORTEST_RANDOM {
                random_parts(found, start..probe);
            }
        }
        probe += SHORTEST_RANDOM;
    }
}

/// The bytes of either base64 alphabet.
const IS_BASE64: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'+' | b'/');
        byte += 1;
    }
    table
};

fn random_parts(found: &mut Findings, token: Range<usize>) {
    /// Ids that clients and providers make, checksums in lock files, and provider ciphertext.
    const OWN: &str =
        "toolu_ srvtoolu_ call_ msg_ req_ resp_ rs_ fc_ ctc_ ws_ chatcmpl- sha256- sha512- gAAAAA";

    let text = found.text();
    let is_own = |part: &str| opening(part, OWN).is_some();
    let whole = &text[token.clone()];
    if is_own(whole) || is_uuid(whole) {
        return;
    }
    let has_variety = whole.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
    if !has_variety {
        return;
    }
    // Base64 has slashes too, but does not go on to spell the name of a folder.
    let is_path = whole.contains('/')
        && whole.split(['/', '-', '_']).any(|part| {
            part.len() > 2
                && part.bytes().all(|byte| byte.is_ascii_lowercase())
                && lexicon::is_stem(part)
        });
    let mut start = token.start;
    for part in whole.split(|c| is_path && c == '/') {
        if part.len() >= SHORTEST_RANDOM
            && !is_own(part)
            && is_random(part, behind(text, start, 24))
        {
            found.mask(start..run_end(text, start + part.len(), |c| c == '='), Mark::Secret);
        }
        start += part.len() + 1;
    }
}

fn is_random(token: &str, before: &str) -> bool {
    let is_hex = |run: &str| run.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hex(token) {
        let is_named_digest =
            ["sha", "md5", "hash", "sum", "trace"].iter().any(|hint| before.contains(hint));
        return token.len() >= 32
            && !matches!(token.len(), 40 | 64)
            && !is_named_digest
            && !is_digits(token);
    }
    let is_ulid =
        token.len() == 26 && token.starts_with("01") && !token.contains(char::is_lowercase);
    if is_ulid {
        return false;
    }
    let is_random_run = |run: &str| {
        if is_hex(run) { run.len() >= 32 } else { run.len() >= 16 && is_ragged(run) }
    };
    let is_base64 = token.contains(char::is_uppercase)
        && token.contains(char::is_lowercase)
        && token.len() >= 24;
    token.split(['_', '-']).any(is_random_run) || (is_base64 && is_ragged(token))
}

/// Whether small letters, capitals and digits alternate more often than they do in a name.
fn is_ragged(run: &str) -> bool {
    const SAMPLE: usize = 128;

    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let alternations = run.bytes().zip(run.bytes().skip(1)).filter(|&(left, right)| {
        left.is_ascii_alphanumeric() & right.is_ascii_alphanumeric() & (class(left) != class(right))
    });
    let words = pieces(&run[..run.len().min(SAMPLE)])
        .filter(|piece| piece.len() > 2 && lexicon::is_word(piece));
    4 * alternations.count() >= run.len()
        && 2 * words.map(str::len).sum::<usize>() < run.len().min(SAMPLE)
}
