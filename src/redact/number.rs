//! Digits. Small numbers, dates and versions stay; anything long enough to identify someone goes,
//! however it is grouped, so no country's phone or ID format needs a rule of its own.

use std::ops::Range;

use super::Genre;
use super::mark::{Findings, Mark};
use super::text::{
    ascii_runs, behind, find_byte, has_digit, is_among, is_digits, run_end, run_start, runs,
    runs_near, starts_word, word_before,
};
use crate::text::is_uuid;

/// A number with this many digits may be a one-time code or a part of something longer.
const FEWEST_MASKED: usize = 6;
/// A date before this year is more likely a birthday than a deadline.
const FIRST_RECENT_YEAR: &str = "2015";

/// Spares timestamps, advisories and, outside prose, ids: all of which look like long numbers.
pub(super) fn spare_harmless(found: &mut Findings, genre: Genre) {
    let text = found.text();
    for word in runs_near(text, |byte| matches!(byte, b'2' | b'-'), |c| c.is_ascii_alphanumeric()) {
        let (before, rest) = (&text[..word.start], &text[word.start..]);
        let length = if genre == Genre::Path && rest.get(..36).is_some_and(is_uuid) {
            Some(36)
        } else if rest.starts_with("CVE-") || rest.starts_with("RUSTSEC-") {
            shape(&rest[word.len()..], "-0000-0000")
                .map(|end| run_end(rest, word.len() + end, |c| c.is_ascii_digit()))
        } else if rest.starts_with("20") {
            let is_suffix = before.ends_with(['-', '_', '@', '/'])
                && !before[..before.len() - 1].ends_with("--");
            let name = &before[run_start(before, before.len(), |c| c.is_ascii_graphic())..];
            let is_stamp = (is_suffix && name.contains(char::is_lowercase))
                || rest[word.len()..].starts_with('_');
            timestamp(rest).or_else(|| {
                (is_stamp && is_compact_date(&text[word.clone()])).then_some(word.len())
            })
        } else {
            None
        };
        if let Some(length) = length {
            found.spare(word.start..word.start + length);
        }
    }
}

/// Masks the long numbers within `range`.
pub(super) fn find(found: &mut Findings, range: Range<usize>) {
    let text = &found.text()[..range.end];
    let mut at = range.start;
    while let Some(first) = find_byte(text, at, |byte| byte.is_ascii_digit()) {
        let number = first..groups_end(text, first);
        at = number.end;
        let digits = text[number.clone()].bytes().filter(u8::is_ascii_digit).count();
        if let Some(mark) = address(&text[number.clone()]) {
            found.mask(number, mark);
        } else if digits >= FEWEST_MASKED && !is_harmless(text, number.clone()) {
            let start = run_start(text, number.start, |c| c.is_ascii_alphanumeric());
            let is_bracketed =
                text[number].trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(')');
            let start = run_start(text, start, |c| c == '+' || (is_bracketed && c == '('));
            found.mask(
                start.max(range.start)..run_end(text, at, |c| c.is_ascii_alphanumeric()),
                Mark::Number,
            );
        }
    }
    find_lettered(found, range.clone());
    if text[range.clone()].is_ascii() {
        return;
    }
    for spelled in runs(text, range, is_chinese_digit) {
        if text[spelled.clone()].chars().count() >= FEWEST_MASKED {
            found.mask(spelled, Mark::Number);
        }
    }
}

fn is_chinese_digit(c: char) -> bool {
    matches!(c, '〇' | '零' | '一' | '幺' | '二' | '三' | '四' | '五' | '六' | '七' | '八' | '九')
}

/// Masks payment card numbers only: those of the right length, issuer and check digit.
pub(super) fn find_cards(found: &mut Findings) {
    let text = found.text();
    let mut at = 0;
    while let Some(start) = find_byte(text, at, |byte| byte.is_ascii_digit()) {
        at = run_end(text, start, |c| c.is_ascii_digit());
        if at - start >= 4 && starts_word(text, start) {
            at = find_card(found, start);
        }
    }
}

/// Returns the end of the digit groups at `start`, be they a card or not.
fn find_card(found: &mut Findings, start: usize) -> usize {
    let text = found.text();
    let end = text[..run_end(text, start, |c| c.is_ascii_digit() || c == ' ' || c == '-')]
        .trim_end_matches([' ', '-'])
        .len();
    let digits =
        || text[start..end].bytes().filter(u8::is_ascii_digit).map(|byte| usize::from(byte - b'0'));
    let weigh = |(place, digit): (usize, usize)| {
        if place % 2 == 0 { digit } else { digit * 2 % 10 + digit / 5 }
    };
    if (15..=19).contains(&digits().count())
        && text[start..].starts_with(['3', '4', '5', '6'])
        && text[start..end].split([' ', '-']).rev().skip(1).all(|group| group.len() >= 4)
        && !text[..start].ends_with(['.', '-'])
        && !text[end..].starts_with(|c: char| c.is_ascii_alphabetic() || c == '-')
        && digits().rev().enumerate().map(weigh).sum::<usize>().is_multiple_of(10)
    {
        found.mask(start..end, Mark::Number);
    }
    end
}

/// The end of the digit groups that start at `at`, as in `(415) 555-0110`.
fn groups_end(text: &str, mut at: usize) -> usize {
    loop {
        let end = run_end(text, at, |c| c.is_ascii_digit());
        at = run_end(text, end, |c| matches!(c, ' ' | '-' | '.' | '/' | '(' | ')' | '·' | '_'));
        let gap = &text[end..at];
        let ends_clause = gap.len() > 1 && gap.contains('.');
        if gap.is_empty()
            || gap.len() > 3
            || ends_clause
            || !text[at..].starts_with(|c: char| c.is_ascii_digit())
        {
            return end;
        }
    }
}

/// Short IP addresses have too few digits to be caught as numbers.
fn address(number: &str) -> Option<Mark> {
    let ip = number.split('/').next()?;
    ip.parse::<std::net::Ipv4Addr>().is_ok().then_some(Mark::Ip)
}

fn is_harmless(text: &str, range: Range<usize>) -> bool {
    let number = &text[range.clone()];
    let before = behind(text, range.start, 40);
    if is_digits(number) {
        // Digits that touch letters are part of a token, and are judged with it.
        let is_in_token = !starts_word(text, range.start)
            || text[range.end..].starts_with(|c: char| c.is_ascii_alphabetic());
        let is_binary =
            number.len() <= 12 && number.parse().is_ok_and(|n: u64| n.trailing_zeros() >= 16);
        let is_amount =
            is_binary || (number.len() <= 9 && (number.ends_with("0000") || is_setting(before)));
        let is_commit =
            number.len() <= 8 && before.trim_end_matches(['`', ' ']).ends_with("commit");
        return is_in_token
            || is_amount
            || is_commit
            || (number.len() == 6 && before.ends_with('#'));
    }
    if let Some((from, to)) =
        number.split_once('-').filter(|(from, to)| is_digits(from) && is_digits(to))
    {
        let is_lines =
            is_among(word_before(text, range.start), "lines line") || before.ends_with([':', 'L']);
        let is_years = from.starts_with("20") && to.starts_with("20");
        let ascends = (from.len(), from) < (to.len(), to) && !to.starts_with('0');
        return ascends
            && to.len() <= 4
            && (to.len() <= 3 || is_lines || is_years || to.ends_with("00"));
    }
    let is_grouped_amount =
        number.split_once('_').is_some_and(|(_, rest)| rest.split('_').all(|group| group == "000"));
    // A range of versions is shorter than an ID such as `85.07.30-033.61`.
    let is_serial = number.contains('-') && number.len() >= 15;
    is_grouped_amount
        || is_recent_date(number)
        || (!is_serial
            && number.split([' ', '(', ')', '-']).filter(|part| !part.is_empty()).all(is_version))
        || number.split_once('/').is_some_and(|(done, all)| {
            is_digits(all) && all.len() <= 4 && done.len() == all.len() && done <= all
        })
}

/// Whether `before` names a quantity, as `max_tokens=` does.
fn is_setting(before: &str) -> bool {
    const QUANTITIES: &str =
        "max min tokens budget limit size timeout ms bytes count length ttl rows interval";

    let name = before.trim_end_matches([' ', '=', ':', '"']);
    let start = run_start(name, name.len(), |c| c.is_ascii_alphabetic() || c == '_' || c == '-');
    name[start..].split(['_', '-']).any(|word| is_among(word, QUANTITIES))
}

/// `2.1.358`, `2024.10.15` or `1234.56`; unlike the phone `415.555.0110` or a map coordinate.
fn is_version(number: &str) -> bool {
    let parts: Vec<_> = number.split('.').collect();
    parts.iter().all(|part| is_digits(part))
        && match parts[..] {
            [whole, fraction] => {
                whole == "0"
                    || (whole.len() <= 5 && fraction.len() <= 3)
                    || (whole.len() == 1 && fraction.len() <= 6)
            }
            [year, month, _] if year.len() == 4 => {
                year >= FIRST_RECENT_YEAR
                    && year.starts_with("20")
                    && month.len() <= 2
                    && number.len() <= 10
            }
            [major, minor, patch] => {
                major.len() <= 2
                    && minor.len() <= 3
                    && patch.len() <= 3
                    && (major == "0" || !major.starts_with('0'))
            }
            _ => false,
        }
}

/// `14/08/2026` or `2026/8/14`.
fn is_recent_date(number: &str) -> bool {
    let is_year =
        |part: &str| part.len() == 4 && part.starts_with("20") && part >= FIRST_RECENT_YEAR;
    let is_day = |part: &str| part.len() <= 2 && part.parse().is_ok_and(|day: u8| day <= 31);
    match number.split(['/', '.', '-', ' ']).collect::<Vec<_>>()[..] {
        [first, middle, last] => {
            is_day(middle) && ((is_year(first) && is_day(last)) || (is_day(first) && is_year(last)))
        }
        [first, last] => (is_year(first) && is_day(last)) || (is_day(first) && is_year(last)),
        _ => false,
    }
}

/// `20251101`, or `20251101120000`.
fn is_compact_date(word: &str) -> bool {
    is_digits(word)
        && matches!(word.len(), 8 | 14)
        && &word[..4] >= FIRST_RECENT_YEAR
        && &word[4..6] <= "12"
        && &word[6..8] <= "31"
}

/// The length of the recent ISO 8601 date or time that `text` begins with.
fn timestamp(text: &str) -> Option<usize> {
    const TIMES: [&str; 5] = ["T00:00:00", "T00-00-00", " 00:00:00", "T00:00", " 00:00"];

    let mut end = shape(text, "0000-00-00").filter(|&end| is_recent_date(&text[..end]))?;
    if let Some(time) = TIMES.iter().find_map(|time| shape(&text[end..], time)) {
        end += time;
        for optional in [[".000000000", ".000000", ".000"], ["Z", "+00:00", "-00:00"]] {
            end += optional.iter().find_map(|part| shape(&text[end..], part)).unwrap_or(0);
        }
    }
    (!text[end..].starts_with(|c: char| c.is_ascii_alphanumeric())).then_some(end)
}

/// The length of `pattern` if `text` begins with it, where `0` stands for any digit.
fn shape(text: &str, pattern: &str) -> Option<usize> {
    let head = text.as_bytes().get(..pattern.len())?;
    let fits =
        |(&byte, wanted): (&u8, u8)| byte == wanted || (wanted == b'0' && byte.is_ascii_digit());
    head.iter().zip(pattern.bytes()).all(fits).then_some(pattern.len())
}

/// Groups of capitals and digits that are each too short to matter: IBANs, licence keys, plates.
fn find_lettered(found: &mut Findings, range: Range<usize>) {
    let text = found.text();
    let is_byte =
        |group: &str| group.len() == 2 && group.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_group = |word: &Range<usize>| {
        let bytes = &text.as_bytes()[word.clone()];
        match bytes {
            [b'g'..=b'z', ..] => false,
            [b'a'..=b'f', second] => second.is_ascii_hexdigit(),
            [first, b'a'..=b'f'] => first.is_ascii_hexdigit(),
            _ => bytes.len() <= 6 && !bytes.iter().any(u8::is_ascii_lowercase),
        }
    };
    let words: Vec<_> =
        ascii_runs(text, range, u8::is_ascii_alphanumeric).filter(is_group).collect();
    let continues = |left: &Range<usize>, right: &Range<usize>| {
        matches!(&text[left.end..right.start], " " | "-")
    };
    for groups in words.chunk_by(continues).filter(|groups| groups.len() > 1) {
        let whole = groups[0].start..groups[groups.len() - 1].end;
        let parts = || groups.iter().map(|group| &text[group.clone()]);
        let digits = text[whole.clone()].bytes().filter(u8::is_ascii_digit).count();
        let is_mixed = |part: &str| has_digit(part) && !is_digits(part);
        let is_postcode = groups.len() == 2
            && parts().all(|part| is_mixed(part) && part.len() >= 2)
            && whole.len() >= 6;
        let is_plate = whole.len() == 8
            && groups[0].len() == 4
            && shape(&text[whole.start + 2..], "00 ").is_some();
        let is_mac = groups.len() >= 6 && parts().filter(|part| is_byte(part)).count() >= 6;
        let is_long = groups.len() >= 3
            && digits >= FEWEST_MASKED
            && (parts().any(is_mixed) || parts().filter(|part| is_digits(part)).count() >= 3);
        let is_key = groups.len() >= 3
            && parts().filter(|part| part.len() == 4).count() >= 3
            && parts().any(is_mixed);
        if (is_postcode || is_key || is_plate || is_mac || is_long) && !parts().all(is_digits) {
            found.mask(whole, Mark::Id);
        }
    }
}
