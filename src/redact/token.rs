//! The allow-list: a token stays only if it is made of things that we recognise.
//!
//! A *token* runs from space to space. Punctuation divides it into *segments* (the folders of a
//! path), `_`, `-` and `.` divide those into *runs*, and changes of case divide runs into *pieces*.
//! Random text falls apart into many small pieces; names in code fall apart into words.

use std::ops::Range;

use super::mark::{Findings, Mark};
use super::text::{
    has_digit, is_among, is_capitalised, is_digits, is_lowercase, is_token_char, run_end, runs,
    runs_near,
};
use super::{Genre, lexicon};

/// Unrecognised characters that any token may have: enough for `x86`, too few for a secret.
const FREE_NOISE: usize = 5;

/// Passwords that pass for a word and a number.
const FAMOUS_PASSWORDS: &str = "hunter2 password1 welcome1 trustno1 admin1";

/// Masks whatever is not recognisably harmless within `range`.
pub(super) fn find(found: &mut Findings, range: Range<usize>, genre: Genre) {
    let text = found.text();
    for token in runs(text, range, is_token_char) {
        let word = &text[token.clone()];
        if !is_plain_word(word) && !is_digits(word) {
            judge(found, token, genre);
        }
    }
}

/// Masks generated passwords whole. Their symbols divide them into parts that are each too short
/// to be suspect, or that pass for a user and a host.
pub(super) fn find_scrambled(found: &mut Findings) {
    const SHORTEST: usize = 10;

    let text = found.text();
    let is_symbol = |byte| b"!#$%&*@^".iter().fold(false, |any, &symbol| any | (symbol == byte));
    let belongs = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\'' | '`' | '[' | ']');
    for range in runs_near(text, is_symbol, belongs) {
        let token = text[range.clone()].trim_end_matches(['.', ',', ';', ':', ')']);
        let is_code = || token.contains(['.', '/', '\\', ':', '<', '{']) || token.contains("%Y");
        let known = || -> usize {
            let words = token.split(|c: char| !c.is_ascii_alphanumeric()).flat_map(pieces);
            words.filter(|word| word.len() > 2 && lexicon::is_word(word)).map(str::len).sum()
        };
        if token.len() >= SHORTEST
            && token.contains(char::is_uppercase)
            && token.contains(char::is_lowercase)
            && !is_code()
            && 3 * known() < token.len()
        {
            let start = run_end(text, range.start, |c| c == '(');
            found.mask(start..range.start + token.len(), Mark::Secret);
        }
    }
}

/// A word and the punctuation of its sentence, which is what most tokens are.
fn is_plain_word(token: &str) -> bool {
    let start = run_end(token, 0, |c| matches!(c, '(' | '"' | '`'));
    let end = run_end(token, start, |c| c.is_ascii_alphabetic());
    if !token.as_bytes()[end..].iter().all(|&byte| byte.is_ascii_punctuation() && byte != b'_') {
        return lexicon::is_word(token.trim_end_matches([',', '.', ':']));
    }
    // Three small letters are within the free noise, so they need no look-up.
    let word = &token[start..end];
    word.is_empty() || (word.len() <= 3 && is_lowercase(word)) || lexicon::is_word(word)
}

fn judge(found: &mut Findings, token: Range<usize>, genre: Genre) {
    let text = found.text();
    let segments: Vec<_> =
        runs(text, token.clone(), |c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'))
            .filter_map(|segment| trimmed(text, segment))
            .map(|segment| (Tally::of(&text[segment.clone()], genre), segment))
            .collect();
    let known: usize = segments.iter().map(|(tally, _)| tally.known).sum();
    let noise: usize = segments.iter().map(|(tally, _)| tally.noise).sum();

    let is_sound = |(tally, _): &(Tally, _)| !tally.is_random && tally.unknown == 0;
    if genre == Genre::Prose && is_decorated_word(&text[token.clone()]) {
        return found.mask(token, Mark::Secret);
    }
    if noise <= FREE_NOISE && segments.iter().all(is_sound) {
        return;
    }

    // Part of a secret may look like anything, so beside one, only plain words are trusted.
    let is_soup = text[token.clone()]
        .trim_matches(|c: char| !c.is_alphanumeric())
        .contains(['!', '#', '$', '%', '^', '&', '*', '@', '?', '+', '~']);
    let has_secret = segments.iter().any(|(tally, _)| tally.is_random)
        || (noise > FREE_NOISE.max(known) && (genre == Genre::Prose || is_soup));
    let follows_site = text[token.clone()].starts_with('/');
    let is_code = (known > 0 || follows_site) && looks_like_code(&text[token]);
    let is_lenient = genre != Genre::Prose || is_code;

    let mut secret: Option<Range<usize>> = None;
    for (tally, segment) in segments {
        let is_plain =
            tally.known > 2 && tally.noise == 0 && (tally.unknown == 0 || genre != Genre::Prose);
        let is_spared = is_plain
            || (genre != Genre::Prose && !is_soup && tally.noise == 0 && tally.unknown > 0);
        if tally.is_random || (has_secret && !is_spared) {
            let start = secret.map_or(segment.start, |secret| secret.start);
            found.mask(start..segment.end, Mark::Secret);
            secret = Some(start..segment.end);
            continue;
        }
        secret = None;
        if tally.unknown > 0 && !is_lenient {
            let word = &text[segment.clone()];
            let is_name = word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase);
            let mark = match (has_digit(word), is_name) {
                (true, _) => Mark::Secret,
                (false, true) => Mark::Name,
                (false, false) => Mark::Word,
            };
            found.mask(segment, mark);
        }
    }
}

/// `segment` without the full stops and dashes at its ends.
fn trimmed(text: &str, segment: Range<usize>) -> Option<Range<usize>> {
    let rest = text[segment.clone()].trim_start_matches(['.', '-']);
    let start = segment.end - rest.len();
    (!rest.is_empty()).then(|| start..start + rest.trim_end_matches(['.', '-']).len())
}

/// Paths and qualified names are full of words that no list has, and are seldom secret.
fn looks_like_code(token: &str) -> bool {
    let token = token.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '/');
    token.contains(['_', '\\'])
        || token.contains("::")
        || token.contains('/')
        || token.split([':', '@']).any(lexicon::has_extension)
}

/// `Welcome@123` or `silver-window-38`: how people satisfy a password policy.
fn is_decorated_word(token: &str) -> bool {
    let token = token.trim_matches(|c: char| !c.is_alphanumeric());
    let mut parts = token.splitn(3, ['-']);
    if let (Some(first), Some(second), Some(number)) = (parts.next(), parts.next(), parts.next()) {
        let is_long_word = |word: &str| word.len() > 4 && is_lowercase(word);
        return is_long_word(first) && is_long_word(second) && is_digits(number);
    }
    token
        .split_once(['@', '!', '$', '*', '&'])
        .is_some_and(|(word, number)| is_capitalised(word) && is_digits(number))
}

/// `Wind0w`, unlike `json2csv`.
fn is_leetspeak(run: &str) -> bool {
    let has_swap = |three: &[u8]| matches!(three, [b'a'..=b'z', b'0' | b'1' | b'3', b'a'..=b'z']);
    run.as_bytes().windows(3).any(has_swap)
}

/// What the characters of a segment are.
#[derive(Default)]
struct Tally {
    /// In words of the lexicon.
    known: usize,
    /// In other words that can be pronounced.
    unknown: usize,
    /// In abbreviations, stray letters and the digits among them.
    noise: usize,
    is_random: bool,
}

impl Tally {
    fn of(segment: &str, genre: Genre) -> Self {
        let mut tally = Self::default();
        if is_reference(segment) {
            return tally;
        }
        for run in segment.split(['_', '-', '.']).filter(|run| !run.is_empty()) {
            if lexicon::is_word(run) || lexicon::is_compound(run) {
                tally.known += run.len();
            } else if !(is_digits(run) || is_measure(run) || is_short_id(run, genre)) {
                tally.add_pieces(run, genre);
            }
        }
        let allowance = FREE_NOISE
            .max(tally.known + if genre == Genre::Prose { 0 } else { tally.unknown + FREE_NOISE });
        tally.is_random |= tally.noise > allowance;
        tally
    }

    fn add_pieces(&mut self, run: &str, genre: Genre) {
        let is_prose = genre == Genre::Prose;
        if !run.is_ascii() {
            self.unknown += run.len();
            self.is_random |= !run.chars().all(char::is_alphabetic);
            return;
        }
        if !is_prose && (run.len() <= 3 || (run.len() <= 10 && is_lowercase(run))) {
            self.unknown += run.len();
            return;
        }
        self.is_random |= is_among(run, FAMOUS_PASSWORDS) || (is_prose && is_leetspeak(run));
        let (mut words, mut guesses, mut scraps) = (0, 0, 0);
        for piece in pieces(run) {
            if is_digits(piece) {
                // `Summer2024` is a password.
                let is_suffix = is_prose && run.len() > FREE_NOISE && !is_among(piece, "16 32 64");
                self.is_random |= piece.len() > if is_suffix { 1 } else { 4 };
                self.noise += piece.len();
                scraps += 1;
            } else if piece.len() > 2 && (lexicon::is_word(piece) || lexicon::is_compound(piece)) {
                self.known += piece.len();
                words += 1;
            } else if (piece.len() > 3 || is_capitalised(run)) && lexicon::is_pronounceable(piece) {
                self.unknown += piece.len();
                guesses += 1;
            } else if (is_capitalised(run) && run.len() <= 12)
                || (is_prose && run.len() == 4 && is_lowercase(run))
            {
                self.unknown += piece.len();
            } else if piece.len() == 2 && words > 0 && lexicon::is_word(piece) {
                self.noise += 1;
            } else {
                self.is_random |= piece.len() > if is_prose { 4 } else { 7 };
                self.noise += piece.len();
                scraps += 1;
            }
        }
        let is_ragged =
            scraps > words + 2 || (words == 0 && scraps == 2 && run.len() > FREE_NOISE + 1);
        self.is_random |= is_ragged || (guesses > 0 && scraps > words + 1) || guesses > words + 2;
    }
}

/// `parseHTTPHeader2` as `parse`, `HTTP`, `Header`, `2`. The plural in `IDs` stays attached.
pub(super) fn pieces(run: &str) -> impl Iterator<Item = &str> {
    let bytes = run.as_bytes();
    let starts_piece = move |at: usize| {
        let (last, this, rest) = (bytes[at - 1], bytes[at], &bytes[at + 1..]);
        let opens_word = rest.first().is_some_and(u8::is_ascii_lowercase) && rest != b"s";
        last.is_ascii_digit() != this.is_ascii_digit()
            || (this.is_ascii_uppercase() && (last.is_ascii_lowercase() || opens_word))
    };
    let mut start = 0;
    (1..=run.len())
        .filter(move |&at| at == run.len() || starts_piece(at))
        .map(move |end| &run[std::mem::replace(&mut start, end)..end])
}

/// A ticket, an error code or a short commit hash.
fn is_reference(segment: &str) -> bool {
    const NUMBERED: &str = "E TS CS RFC ISO ES PEP SC CWE HTTP L C W F py";
    const SERVICE_DESK: &str = "INC CHG REQ RITM PRB";

    if !has_digit(segment) {
        return false;
    }
    let is_commit = |hash: &str| (7..=10).contains(&hash.len()) && is_hex(hash);
    let key = segment.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = segment.len() - key.len();
    let is_ticket = key.strip_suffix('-').is_some_and(|key| {
        (2..=10).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_uppercase())
    });
    match digits {
        1..=5 if is_ticket => true,
        1..=4 if is_among(key, NUMBERED) => true,
        1..=7 if is_among(key, SERVICE_DESK) => true,
        _ => {
            segment.get(..7).is_some_and(|head| head.bytes().all(|byte| byte.is_ascii_hexdigit()))
                && segment.split("..").all(is_commit)
        }
    }
}

/// `250ms`, `3rd`, `1920x1080`, `1m4s`, `0x1F`, `v2`.
fn is_measure(run: &str) -> bool {
    const UNITS: &str = "ns us ms s m h d w y k b kb mb gb tb kib mib gib px em rem pt x st nd rd \
        th am pm hz min sec fps bit";

    let unit = run.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_small = |number: &str| is_digits(number) && number.len() <= 4;
    if let Some(hex) = run.strip_prefix("0x") {
        return hex.len() <= 8 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    }
    match run.len() - unit.len() {
        0 => run.strip_prefix('v').is_some_and(is_small),
        1..=5 => {
            is_among(unit, UNITS)
                || unit
                    .strip_prefix(['x', 'h', 'm'])
                    .is_some_and(|rest| is_small(rest.trim_end_matches(['m', 's'])))
        }
        _ => false,
    }
}

/// Tools name branches, worktrees and transcripts after ids that are too short to be keys.
fn is_short_id(run: &str, genre: Genre) -> bool {
    let longest = match genre {
        Genre::Prose => 0,
        Genre::Label => 12,
        Genre::Path => 18,
    };
    run.len() <= longest && is_hex(run)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        && !is_digits(text)
        && !is_lowercase(text)
}
