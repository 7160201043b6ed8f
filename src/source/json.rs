//! JSON that is decoded only where it is looked at. Formats drift, so a field that is missing or
//! has changed type reads as nothing and costs no other field.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Visitor};
use serde_json::value::RawValue;

/// A JSON value, or nothing.
#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Json<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Self {
        serde_json::from_str(text).unwrap_or_default()
    }

    pub fn exists(self) -> bool {
        self.0.is_some()
    }

    /// The value as it was written.
    pub fn raw(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    pub fn is_true(self) -> bool {
        self.raw() == "true"
    }

    pub fn number(self) -> Option<u64> {
        self.raw().parse().ok()
    }

    /// A string that needs no unescaping, such as a type or an id; else the empty string.
    pub fn word(self) -> &'a str {
        let inner = self.raw().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        inner.filter(|inner| !inner.bytes().any(|byte| byte == b'\\')).unwrap_or_default()
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        let raw = Some(self.raw()).filter(|raw| raw.starts_with('"'))?;
        if memchr::memchr(b'\\', raw.as_bytes()).is_none() {
            return Some(Cow::Borrowed(&raw[1..raw.len() - 1]));
        }
        serde_json::Deserializer::from_str(raw).deserialize_bytes(Unescape).ok().map(Cow::Owned)
    }

    /// A string, or the `text` of each part of a list, with a line break between them.
    pub fn joined_text(self) -> Option<Cow<'a, str>> {
        self.text().or_else(|| join(self.items().filter_map(|part| part.get("text").text())))
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.within('[')
    }

    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        self.pairs().filter_map(|(key, value)| Some((key.text()?, value)))
    }

    /// Several members of an object, found in one pass.
    pub fn fields<const N: usize>(self, names: [&str; N]) -> [Self; N] {
        let mut found = [Self::default(); N];
        for (key, value) in self.pairs() {
            let key = key.word();
            if let Some(index) = names.iter().position(|name| *name == key) {
                found[index] = value;
            }
        }
        found
    }

    pub fn get(self, name: &str) -> Self {
        self.fields([name])[0]
    }

    pub fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        let mut values = self.within('{');
        std::iter::from_fn(move || values.next().zip(values.next()))
    }

    /// The values inside a pair of brackets, one at a time, so that a long list takes no memory.
    fn within(self, bracket: char) -> impl Iterator<Item = Self> {
        let mut rest = self.raw().strip_prefix(bracket).unwrap_or_default();
        std::iter::from_fn(move || {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter();
            let value = values.next()?.ok()?;
            // It was checked when it was skimmed, so one mark of punctuation follows.
            rest = rest[values.byte_offset()..].trim_ascii_start().get(1..)?;
            Some(value)
        })
    }
}

/// Replaces values that were read from `text`, given in order, and keeps every other byte.
pub(super) fn splice<'a>(
    text: &'a str,
    edits: impl IntoIterator<Item = (Json<'a>, impl AsRef<str>)>,
) -> String {
    let (mut spliced, mut copied) = (String::new(), 0);
    for (old, new) in edits {
        let start = old.raw().as_ptr().addr() - text.as_ptr().addr();
        spliced.extend([&text[copied..start], new.as_ref()]);
        copied = start + old.raw().len();
    }
    spliced + &text[copied..]
}

/// Joins parts of a message with line breaks.
pub(super) fn join<'a>(parts: impl Iterator<Item = Cow<'a, str>>) -> Option<Cow<'a, str>> {
    parts.reduce(|all, part| Cow::Owned(all.into_owned() + "\n" + &part))
}

/// Reads a JSON string, with U+FFFD for each lone surrogate.
struct Unescape;

impl Visitor<'_> for Unescape {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(from_wtf8(bytes))
    }
}

/// Decodes what serde_json makes of a string when asked for bytes, which lets surrogates through.
pub(super) fn from_wtf8(bytes: &[u8]) -> String {
    if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return text.to_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        // A surrogate is three invalid bytes, of which only the first is 0xED.
        if chunk.invalid().first() == Some(&0xED) {
            text.push(char::REPLACEMENT_CHARACTER);
        }
    }
    text
}
