//! Files that people write, and text that people read.

use std::borrow::Cow;
use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::path::Path;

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
        () => return Ok(Zeroizing::new(text.into_owned())),
    };
    Err(fault).at(path)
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
