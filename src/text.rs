//! Files that people write, and text that people read.

use std::borrow::Cow;
use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use crate::error::{AtPath, Error, Result};

/// The most that a policy, key, passphrase or checkpoint file may hold.
const LIMIT: u64 = 512 << 10;

/// Reads a small text file as any editor may have saved it: UTF-8, or UTF-16 with its mark.
pub(crate) fn read(path: &Path) -> Result<Zeroizing<String>> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(8 << 10));
    File::open(path).and_then(|file| file.take(LIMIT + 1).read_to_end(&mut bytes)).at(path)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let fault = match () {
        () if bytes.len() as u64 > LIMIT => {
            Error::failed(format!("it is larger than {} KiB", LIMIT >> 10)).hint("check the path")
        }
        () if malformed => Error::failed("it is not UTF-8 text").hint("save it as UTF-8"),
        () => return Ok(Zeroizing::new(with_line_feeds(text))),
    };
    Err(fault).at(path)
}

/// Gives line feeds to a text whose lines end in a carriage return alone.
pub(crate) fn with_line_feeds(text: Cow<'_, str>) -> String {
    if text.contains('\n') { text.into_owned() } else { text.replace('\r', "\n") }
}

/// Whether `text` is a UUID and nothing more.
pub(crate) fn is_uuid(text: &str) -> bool {
    let fits = |(index, byte): (usize, u8)| match index {
        8 | 13 | 18 | 23 => byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}

/// Reads a signed note or a proof, less the white space that editors and mail add around lines.
pub(crate) fn read_note(path: &Path) -> Result<String> {
    Ok(read(path)?.trim().lines().flat_map(|line| [line.trim(), "\n"]).collect())
}

/// A public key as it was typed, or else the one line that is no comment in the file of that name.
pub(crate) fn key_or_file(typed: &str) -> Result<String> {
    let path = Path::new(typed);
    if !path.is_file() {
        return Ok(typed.trim().to_owned());
    }
    let text = read(path)?;
    match text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect::<Vec<_>>()[..]
    {
        [key] => Ok(key.to_owned()),
        _ => Err(Error::usage("it does not hold exactly one key")
            .hint("leave only one public key in it"))
        .at(path),
    }
}

/// A passphrase with each accent joined to its letter (NFC). Systems differ in which form they type.
pub(crate) fn composed(passphrase: &str) -> Zeroizing<String> {
    respelt(passphrase, passphrase.nfc())
}

/// The same with each accent apart (NFD).
pub(crate) fn decomposed(passphrase: &str) -> Zeroizing<String> {
    respelt(passphrase, passphrase.nfd())
}

fn respelt(passphrase: &str, characters: impl Iterator<Item = char>) -> Zeroizing<String> {
    // Neither form is over three times as long, and a string that grew would leave a copy behind.
    let mut form = Zeroizing::new(String::with_capacity(3 * passphrase.len()));
    form.extend(characters);
    form
}

/// A count with its noun, as in "1 task" and "2 tasks".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    match (count, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) if !stem.ends_with(['a', 'e', 'o']) => format!("{count} {stem}ies"),
        _ => format!("{count} {noun}s"),
    }
}

/// Whether a character could move the cursor, or reorder or hide the text around it.
fn is_hazard(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
        || matches!(character, '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Spells out every hazardous character that is not in `keep`.
pub fn escape<'a>(text: &'a str, keep: &[char]) -> Cow<'a, str> {
    replace_hazards(text, keep, |character, out| out.extend(character.escape_default()))
}

/// How templates write every value: as text, with hazardous characters spelt out.
#[derive(Clone, Copy)]
pub(crate) struct Html;

impl askama::filters::Escaper for Html {
    fn write_escaped_str<W: Write>(&self, out: W, text: &str) -> std::fmt::Result {
        askama::filters::Html.write_escaped_str(out, &escape(text, &['\n', '\r', '\t']))
    }
}

/// The same JSON, with every hazardous character written as an escape.
pub fn escape_json(json: &str) -> Cow<'_, str> {
    replace_hazards(json, &[], |character, out| {
        for unit in character.encode_utf16(&mut [0; 2]) {
            let _ = write!(out, "\\u{unit:04x}");
        }
    })
}

fn replace_hazards<'a>(
    text: &'a str,
    keep: &[char],
    spell: impl Fn(char, &mut String),
) -> Cow<'a, str> {
    let hazard = |character| is_hazard(character) && !keep.contains(&character);
    if !text.contains(hazard) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        if hazard(character) {
            spell(character, &mut out);
        } else {
            out.push(character);
        }
    }
    Cow::Owned(out)
}
