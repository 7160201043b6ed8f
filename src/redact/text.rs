//! Small scanning tools. Positions are byte offsets on character boundaries.

use std::ops::Range;

/// The end of the run of `belongs` characters that starts at `at`.
#[inline]
pub(super) fn run_end(text: &str, mut at: usize, belongs: impl Fn(char) -> bool) -> usize {
    // Most text is ASCII, which needs no decoding.
    while let Some(&byte) = text.as_bytes().get(at) {
        if !byte.is_ascii() {
            return text[at..].find(|c| !belongs(c)).map_or(text.len(), |length| at + length);
        }
        if !belongs(char::from(byte)) {
            break;
        }
        at += 1;
    }
    at
}

/// The start of the run of `belongs` characters that ends at `at`.
pub(super) fn run_start(text: &str, at: usize, belongs: impl Fn(char) -> bool) -> usize {
    text[..at].trim_end_matches(belongs).len()
}

/// Every longest run of `belongs` characters within `range`.
pub(super) fn runs(
    text: &str,
    range: Range<usize>,
    belongs: impl Fn(char) -> bool + Copy,
) -> impl Iterator<Item = Range<usize>> {
    let text = &text[..range.end];
    let mut at = range.start;
    std::iter::from_fn(move || {
        let start = run_end(text, at, |c| !belongs(c));
        at = run_end(text, start, belongs);
        (start < at).then_some(start..at)
    })
}

/// The same as [`runs`] for a class of ASCII bytes, and quicker.
pub(super) fn ascii_runs(
    text: &str,
    range: Range<usize>,
    belongs: impl Fn(&u8) -> bool + Copy,
) -> impl Iterator<Item = Range<usize>> {
    let mut at = range.start;
    text.as_bytes()[range].split(move |byte| !belongs(byte)).filter_map(move |run| {
        let start = at;
        at += run.len() + 1;
        (!run.is_empty()).then(|| start..start + run.len())
    })
}

/// Those [`runs`] of `text` that hold an `is_clue` byte or end just before one. A rule that needs
/// a rare byte can so skip the rest of the text. A clue must be the first byte of its character.
pub(super) fn runs_near(
    text: &str,
    is_clue: impl Fn(u8) -> bool + Copy,
    belongs: impl Fn(char) -> bool + Copy,
) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let clue = find_byte(text, at, is_clue)?;
            let run = run_start(text, clue, belongs).max(at)..run_end(text, clue, belongs);
            at = run.end.max(clue + 1);
            if !run.is_empty() {
                return Some(run);
            }
        }
    })
}

/// The first `is_wanted` byte from `from` on.
#[inline]
pub(super) fn find_byte(text: &str, from: usize, is_wanted: impl Fn(u8) -> bool) -> Option<usize> {
    const BLOCK: usize = 16;

    // A block is tested without stopping early, so that the compiler can test it all at once.
    let rest = &text.as_bytes()[from..];
    let is_blank = |block: &&[u8; BLOCK]| !block.iter().fold(false, |any, &b| any | is_wanted(b));
    let skipped = BLOCK * rest.as_chunks().0.iter().take_while(is_blank).count();
    rest[skipped..].iter().position(|&byte| is_wanted(byte)).map(|at| from + skipped + at)
}

/// Where `sign` occurs, without overlaps. Its first byte should be rare.
pub(super) fn occurrences(text: &str, sign: &str) -> impl Iterator<Item = usize> {
    let mut end = 0;
    memchr::memchr_iter(sign.as_bytes()[0], text.as_bytes()).filter(move |&at| {
        let is_match = at >= end && text[at..].starts_with(sign);
        if is_match {
            end = at + sign.len();
        }
        is_match
    })
}

/// `text` up to at most `reach` bytes past `at`. Bounded look-ahead keeps every scan linear.
pub(super) fn within(text: &str, at: usize, reach: usize) -> &str {
    &text[..text.floor_char_boundary(at + reach)]
}

/// At most `reach` bytes of `text` before `at`.
pub(super) fn behind(text: &str, at: usize, reach: usize) -> &str {
    &text[text.ceil_char_boundary(at.saturating_sub(reach))..at]
}

/// The word that ends one space before `at`, or else the empty string.
pub(super) fn word_before(text: &str, at: usize) -> &str {
    let before = behind(text, at, 32).strip_suffix(' ').unwrap_or_default();
    &before[run_start(before, before.len(), char::is_alphanumeric)..]
}

/// The word that starts one space after `at`, or else the empty string.
pub(super) fn word_after(text: &str, at: usize) -> &str {
    let after = within(text, at, 32)[at..].strip_prefix(' ').unwrap_or_default();
    &after[..run_end(after, 0, char::is_alphanumeric)]
}

/// Whether an ASCII word may start at `at`. A Chinese or Korean letter before it is a boundary,
/// and so is an escape such as `\n`.
pub(super) fn starts_word(text: &str, at: usize) -> bool {
    match text.as_bytes()[..at] {
        [.., b'\\', b'n' | b'r' | b't'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// Whether `word` is in the space-separated `list`, in any letter case.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    let (word, list) = (word.as_bytes(), list.as_bytes());
    let Some(first) = word.first() else { return false };
    let mut starts =
        memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), list);
    starts.any(|start| {
        let end = start + word.len();
        (start == 0 || list[start - 1] == b' ')
            && list.get(end).is_none_or(|byte| *byte == b' ')
            && list.get(start..end).is_some_and(|entry| entry.eq_ignore_ascii_case(word))
            && !word.contains(&b' ')
    })
}

/// The first entry of the space-separated `list` that `text` begins with.
pub(super) fn opening<'a>(text: &str, list: &'a str) -> Option<&'a str> {
    list.split_ascii_whitespace().find(|entry| text.starts_with(entry))
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

pub(super) fn is_lowercase(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// Whether `word` is a capital and then small letters.
pub(super) fn is_capitalised(word: &str) -> bool {
    let mut letters = word.chars();
    letters.next().is_some_and(char::is_uppercase)
        && !letters.as_str().is_empty()
        && letters.all(char::is_lowercase)
}

/// Whether `word` starts as the English name of a month does.
pub(super) fn is_month(word: &str) -> bool {
    word.get(..3)
        .is_some_and(|stem| is_among(stem, "jan feb mar apr may jun jul aug sep oct nov dec"))
}

pub(super) fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}')
}

pub(super) fn is_hangul(c: char) -> bool {
    matches!(c, '\u{ac00}'..='\u{d7a3}')
}

/// Whether `c` is a letter or punctuation of a script that puts no space around a value.
pub(super) fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3000}'..='\u{9fff}' | '\u{ff00}'..='\u{ff65}') || is_hangul(c)
}

/// Whether `c` may be part of a token: anything but spaces, Chinese and Korean, and dashes.
#[inline]
pub(super) fn is_token_char(c: char) -> bool {
    c.is_ascii_graphic()
        || !(c.is_ascii() || c.is_whitespace() || is_cjk(c) || matches!(c, '—' | '…' | '→'))
}

/// The plain form of `c`, or `None` if it is invisible and could only hide or disguise something.
pub(super) fn plain(c: char) -> Option<char> {
    match c {
        ' '..='~' => Some(c),
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' => {
            None
        }
        '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' => None,
        '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => None,
        '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{1d173}'..='\u{1d17a}' => None,
        '\u{e0000}'..='\u{e0fff}' => None,
        '\u{2010}'..='\u{2013}' | '\u{2212}' => Some('-'),
        '０'..='９'
        | 'Ａ'..='Ｚ'
        | 'ａ'..='ｚ'
        | '＠'
        | '．'
        | '－'
        | '＿'
        | '／'
        | '＝'
        | '＋' => char::from_u32(u32::from(c) - 0xfee0),
        _ if c.is_whitespace() => Some(' '),
        _ if c.is_control() => None,
        _ => Some(c),
    }
}
