//! The value after a cue: where it ends, and whether it is one at all.

use std::ops::Range;

use super::cue::{Cue, Link};
use super::lexicon;
use super::mark::{Findings, Mark};
use super::text::{
    ascii_runs, behind, has_digit, is_among, is_digits, is_lowercase, is_month, is_token_char,
    opening, run_end, run_start, runs, within, word_after,
};
use crate::text::is_uuid;

/// Words that hold a sentence together, and so end a run of words that is a passphrase.
const GLUE: &str = "a an the and or but so if for with to of in on at by as from is are was were \
    not it its has have then when which that please";

/// What follows a cue in a sentence about it, or in code that declares it.
const NOT_VALUES: &str = "no none null nil true false undefined string str int bool number option \
    optional any bytes vec self new await this these those your my our their his her same \
    different too very also only never already still being been there here what where how now out \
    into via per before after must should can will may does wrong right correct incorrect invalid \
    valid empty blank weak strong long short old plain plaintext visible hidden unknown sent kept \
    shown read written set reset gone lost safe secure fine ok present absent available necessary \
    mandatory case part hash field fields file prompt policy manager auth authentication login \
    change check rotation strength length input form flow support protection storage validation \
    recovery expiry rules handling token value";

/// What a sentence or a call puts after a value.
const CLOSERS: [char; 6] = ['.', ',', ';', ')', '\'', '\\'];

/// A candidate for the value of a cue.
pub(super) struct Value<'a> {
    text: &'a str,
    is_quoted: bool,
}

impl<'a> Value<'a> {
    /// The string in a JSON field.
    pub(super) fn field(text: &'a str) -> Self {
        Self { text, is_quoted: true }
    }

    /// Whether this is the sort of thing that `cue` announces, given how firmly they are linked.
    pub(super) fn fits(&self, cue: Cue, link: Link) -> bool {
        let Self { text, is_quoted } = *self;
        if self.is_placeholder() {
            return false;
        }
        let is_given = link == Link::Assigned || (is_quoted && link <= Link::Stated);
        match cue {
            Cue::Password | Cue::Phrase if link == Link::Adjacent => is_quoted || self.is_opaque(4),
            Cue::Password | Cue::Phrase => {
                let is_variable =
                    link == Link::Declared && text.contains("pass") && !has_digit(text);
                is_given || !(self.is_remark() || is_variable)
            }
            Cue::Pass => {
                is_given
                    || (link == Link::Labelled && !self.is_remark() && text.len() > 3)
                    || self.is_opaque(6)
                    || (link == Link::Stated && self.is_made_up())
            }
            Cue::Pin => text.len() >= 3 && has_digit(text) && !text.contains(['.', '@', '/']),
            Cue::Token => {
                let is_word = link == Link::Labelled
                    && text.len() > 4
                    && is_lowercase(text)
                    && !self.is_remark();
                (is_given && !(is_digits(text) && text.len() < 4))
                    || is_word
                    || self.is_opaque(6)
                    || (matches!(link, Link::Labelled | Link::Stated) && self.is_made_up())
            }
            Cue::Key => self.is_opaque(8) && (link == Link::Assigned || !is_uuid(text)),
            Cue::Login => {
                let is_pair = text.split([':', '/']).count() == 2
                    && !text.contains('.')
                    && !text.ends_with([':', '/']);
                (is_pair && link <= Link::Stated) || self.is_opaque(6)
            }
            Cue::Header => {
                link <= Link::Labelled
                    && (is_given || text.contains([' ', '=']) || self.is_opaque(6))
            }
            Cue::Program(_) | Cue::Positional(_) => false,
            Cue::User => link == Link::Assigned,
            Cue::Host => {
                let is_numbered = has_digit(text)
                    && text.starts_with(char::is_alphabetic)
                    && !text.contains(['.', '/']);
                let is_compound =
                    link <= Link::Stated && text.contains('-') && !text.contains(['.', '/']);
                let is_exempt = opening(text, "localhost 127.0.0.1 0.0.0.0").is_some()
                    || text.contains("://")
                    || (is_numbered && lexicon::is_stem(text));
                !is_exempt
                    && (link == Link::Assigned || (text.len() > 2 && is_numbered) || is_compound)
            }
            Cue::Birth => has_digit(text),
            Cue::Document => {
                text.bytes().filter(u8::is_ascii_digit).count() >= 2 && !text.contains(['.', '/'])
            }
        }
    }

    /// A variable, a template or a mark: something that stands where a value would be.
    fn is_placeholder(&self) -> bool {
        let text = self.text;
        let is_variable =
            |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let is_expression =
            !self.is_quoted && !has_digit(text) && (text.contains("::") || is_call(text));
        !text.contains(char::is_alphanumeric)
            || Mark::opening(text).is_some_and(|mark| text.len() <= mark.as_str().len())
            || text.strip_prefix('$').is_some_and(is_variable)
            || ["${", "$(", "{{", "--"].iter().any(|start| text.starts_with(start))
            || (text.starts_with(['<', '{']) && text.ends_with(['>', '}']))
            || is_among(text, "true false null none")
            || (text.starts_with('%') && text.len() == 2)
            || is_expression
    }

    /// A word that says something about the password instead of giving it.
    fn is_remark(&self) -> bool {
        let word = self.text.trim_start_matches('&');
        let word = word.split(['<', '\'']).next().unwrap_or(word);
        let is_inflected = ["ed", "ing", "ly"].iter().any(|ending| word.ends_with(ending));
        is_among(word, GLUE)
            || is_among(word, NOT_VALUES)
            || (is_inflected && lexicon::is_word(word))
    }

    /// Words joined into one, as in `silver_window`, none of which says what it is the name of.
    fn is_made_up(&self) -> bool {
        const TELLING: &str = "access api id key name pass password pw secret text type var";

        let text = self.text;
        let is_telling =
            |word: &str| [TELLING, GLUE, NOT_VALUES].iter().any(|list| is_among(word, list));
        let is_plain = |word: &str| word.len() > 3 && is_lowercase(word) && !is_telling(word);
        text.split('_').all(is_plain) && !lexicon::is_word(text)
    }

    /// At least `shortest` characters that are not simply a word, a name in code or a file.
    fn is_opaque(&self, shortest: usize) -> bool {
        let text = self.text.trim_end_matches(['!', '?', ':']);
        let is_file = text.starts_with(['/', '.', '~'])
            || lexicon::has_extension(text.split(':').next().unwrap_or(text));
        let has_symbol = text.contains(['!', '@', '#', '$', '%', '^', '&', '*', '+']);
        let is_code = text.contains(['(', '<', '[', '{', ' '])
            || text.starts_with(['&', '*', '#'])
            || text.contains("://");
        text.len() >= shortest
            && (has_digit(text) || has_symbol || text.matches('-').count() >= 3)
            && !(is_file || is_code || lexicon::is_word(text))
    }
}

/// Whether `text` opens like `read(` or `args.password`.
fn is_call(text: &str) -> bool {
    let end = run_end(text, 0, |c| c.is_ascii_alphabetic() || c == '_');
    let (name, rest) = text.split_at(end);
    (rest.starts_with(['(', '[']) && lexicon::is_word(name.split('_').next().unwrap_or(name)))
        || (rest.starts_with('.')
            && (name.len() == 1
                || is_among(
                    name,
                    "self this os env process args config cfg opts settings req request",
                )))
}

/// Whether `c` may be part of a value that is not in quotes.
pub(super) fn is_bare(c: char) -> bool {
    is_token_char(c) && !matches!(c, '"' | '`' | '“' | '”')
}

/// The value that starts at `at`, if it fits its cue.
pub(super) fn read(text: &str, at: usize, cue: Cue, link: Link) -> Option<Range<usize>> {
    if let Some(range) = quoted(text, at) {
        // Prose puts the names of things in backticks.
        let is_quoted =
            link <= Link::Labelled || cue == Cue::Password || !text[at..].starts_with('`');
        return Value { text: &text[range.clone()], is_quoted }.fits(cue, link).then_some(range);
    }
    let first = bare(text, at);
    let range = match cue {
        Cue::Header => header(text, first),
        Cue::Birth => date(text, at)?,
        Cue::Pin | Cue::Document if !is_lowercase(&text[first.clone()]) => {
            first.start..extend(text, first, is_code_group)
        }
        _ => first,
    };
    if cue == Cue::Login && link <= Link::Stated && text[range.end..].starts_with(" / ") {
        return read(text, range.end + " / ".len(), Cue::Password, Link::Stated);
    }
    let value = Value { text: &text[range.clone()], is_quoted: false };
    if !value.fits(cue, link) {
        return None;
    }
    let is_spoken = cue == Cue::Phrase || (cue == Cue::Password && link != Link::Assigned);
    Some(match is_spoken {
        true if is_lowercase(value.text) => {
            range.start..extend(text, range, |word| is_lowercase(word) && !is_among(word, GLUE))
        }
        true if is_digits(value.text) => range.start..extend(text, range, is_digits),
        _ => range,
    })
}

/// The password that follows `flag` on the command line that continues at `at`.
pub(super) fn after_flag(text: &str, at: usize, flag: &str) -> Option<Range<usize>> {
    let line = within(text, at, 200)[at..].lines().next()?;
    let (offset, _) =
        line.match_indices(flag).find(|&(offset, _)| line[..offset].ends_with(' '))?;
    let start = run_end(text, at + offset + flag.len(), |c| c == ' ');
    let range = quoted(text, start).unwrap_or_else(|| bare(text, start));
    let value = Value { text: &text[range.clone()], is_quoted: true };
    let is_port = is_digits(value.text.split(':').next()?) && value.text.contains(':');
    let is_user_only = flag == "-u" && !value.text.contains(':');
    let is_sentence = flag == "with" && (value.is_remark() || value.text.starts_with("pass"));
    (!value.is_placeholder()
        && !is_sentence
        && !value.text.starts_with('-')
        && !is_port
        && !is_user_only)
        .then_some(range)
}

/// The password that is the argument after the next `skipped` ones, flags not counted.
pub(super) fn argument(text: &str, at: usize, skipped: usize) -> Option<Range<usize>> {
    let line = within(text, at, 200);
    let end = run_end(line, at, |c| c == ' ' || c == '"' || is_bare(c));
    let words = runs(line, run_end(line, at, is_bare)..end, |c| c != ' ');
    let start = words.filter(|word| !text[word.clone()].starts_with('-')).nth(skipped)?.start;
    let range = quoted(text, start).unwrap_or_else(|| bare(text, start));
    let value = Value::field(&text[range.clone()]);
    (!value.is_placeholder() && !value.is_remark() && !value.text.starts_with(['/', '\\']))
        .then_some(range)
}

/// The password in `echo x | sudo -S`, where the pipe is at `pipe`.
pub(super) fn piped(text: &str, pipe: usize) -> Option<Range<usize>> {
    const READERS: [&str; 6] =
        ["sudo -S", "sudo chpasswd", "chpasswd", "passwd", "docker login", "kinit"];

    let reader = text[pipe + 1..].trim_start_matches(' ');
    READERS.iter().any(|name| reader.starts_with(name)).then_some(())?;
    let before = behind(text, pipe, 128);
    let (_, echoed) = before.rsplit_once("echo ")?;
    let start = pipe - echoed.trim_start_matches("-n ").len();
    let range = quoted(&text[..pipe], start).unwrap_or_else(|| bare(&text[..pipe], start));
    (!Value::field(&text[range.clone()]).is_placeholder()).then_some(range)
}

/// The password in `auth=("ana", "x")` or `login("ana", "x")`, where the name ends at `at`.
pub(super) fn second_of_pair(text: &str, at: usize) -> Option<Range<usize>> {
    let open = run_end(text, at, |c| c == ' ' || c == '=');
    text[open..].starts_with('(').then_some(())?;
    let user = quoted(text, open + 1)?;
    let second = text[user.end..].strip_prefix(['"', '\''])?.strip_prefix(',')?.trim_start();
    let range = quoted(text, text.len() - second.len())?;
    (!Value::field(&text[range.clone()]).is_placeholder()).then_some(range)
}

/// The value that comes before its cue at `at`, as in `use x as the password`.
pub(super) fn preceding(text: &str, at: usize, cue: Cue) -> Option<Range<usize>> {
    const LINKS: [&str; 19] = [
        " as the ",
        " is the ",
        " is my ",
        " as your ",
        " as my ",
        " for the ",
        "作为",
        "当作",
        "就是",
        "是",
        "를 ",
        "을 ",
        "가 ",
        "이 ",
        " is your ",
        "是您的",
        "是你的",
        " when asked for the ",
        " when it asks for the ",
    ];

    let near = behind(text, at, 128);
    let link =
        LINKS.into_iter().filter(|link| near.ends_with(link)).max_by_key(|link| link.len())?;
    let before = near[..near.len() - link.len()].trim_end_matches(' ');
    let end = at - (near.len() - before.len());
    let token = &before[run_start(before, before.len(), is_token_char)..];
    let value = Value { text: token.trim_matches(['"', '\'', '`']), is_quoted: false };
    // These also follow the subject of a sentence that is only about a password.
    let is_loose = matches!(link, " for the " | "是" | "가 " | "이 ");
    let firmness = if is_loose { Link::Adjacent } else { Link::Stated };
    value.fits(cue, firmness).then_some(end - token.len()..end)
}

/// Masks long runs of short words that no sentence would put together, as in a wallet's seed.
pub(super) fn find_seed_phrases(found: &mut Findings) {
    const SHORTEST: usize = 12;
    const NEVER_IN_SEEDS: &str = "the and for with are was not but from its has";

    let text = found.text();
    let is_seed = |word: &Range<usize>| !is_among(&text[word.clone()], NEVER_IN_SEEDS);
    let mut words: Vec<Range<usize>> = Vec::with_capacity(2 * SHORTEST);
    let mut judge = |words: &mut Vec<Range<usize>>| {
        if words.len() >= SHORTEST {
            for run in words.split(|word| !is_seed(word)).filter(|run| run.len() >= SHORTEST) {
                found.mask(run[0].start..run[run.len() - 1].end, Mark::Secret);
            }
        }
        words.clear();
    };
    let all = ascii_runs(text, 0..text.len(), u8::is_ascii_lowercase);
    for word in all.filter(|word| (3..=8).contains(&word.len())) {
        if words.last().is_some_and(|last| text.as_bytes()[last.end..word.start] != *b" ") {
            judge(&mut words);
        }
        words.push(word);
    }
    judge(&mut words);
}

/// The inside of the quotes that open at `at`, or the rest of the line if they never close.
fn quoted(text: &str, at: usize) -> Option<Range<usize>> {
    let quote = run_end(within(text, at, 8), at, |c| c == '\\');
    let open = text[quote..].chars().next()?;
    let close = match open {
        '"' | '\'' | '`' => open,
        '“' => '”',
        '‘' => '’',
        '「' => '」',
        _ => return None,
    };
    let start = quote + open.len_utf8();
    let line = &text[start..run_end(text, start, |c| c != '\n')];
    let is_escaped = |end: usize| quote == at && line[..end].ends_with('\\');
    let end = line.match_indices(close).map(|(end, _)| end).find(|&end| !is_escaped(end));
    let inside = line[..end.unwrap_or(line.len())].trim_end_matches('\\');
    // A quote that is followed by a space or a comma closes something; it opens nothing.
    (!inside.starts_with([' ', ',', ')'])).then_some(start..start + inside.len())
}

/// A value without quotes, less the punctuation of the sentence or the fields around it.
fn bare(text: &str, at: usize) -> Range<usize> {
    let token = &text[at..run_end(text, at, is_bare)];
    if let Some(mark) = Mark::opening(token) {
        return at..at + mark.as_str().len();
    }
    let starts_field = |rest: &str| {
        let name = run_end(rest, 0, |c| c.is_ascii_alphabetic() || c == '_' || c == '-');
        name > 2 && rest[name..].starts_with('=')
    };
    let next_field = token
        .match_indices([';', '&'])
        .map(|(end, _)| end)
        .find(|&end| starts_field(&token[end + 1..]));
    let token = &token[..next_field
        .into_iter()
        .chain(token.find("</"))
        .chain(token.find("\\n"))
        .min()
        .unwrap_or(token.len())];
    at..at + token.trim_end_matches(CLOSERS).len()
}

/// The end of `range` and of the words after it for which `belongs` holds.
fn extend(text: &str, range: Range<usize>, belongs: impl Fn(&str) -> bool) -> usize {
    let mut end = range.end;
    while !range.is_empty() && text[end..].starts_with(' ') {
        let next = run_end(text, end + 1, |c| c.is_ascii_alphanumeric());
        if next == end + 1 || !belongs(&text[end + 1..next]) {
            break;
        }
        end = next;
    }
    end
}

fn is_code_group(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}

/// `Bearer x` as one value, or all of `a=b; c=d`.
fn header(text: &str, first: Range<usize>) -> Range<usize> {
    if is_among(&text[first.clone()], "basic bearer token digest bot apikey negotiate")
        && !word_after(text, first.end).is_empty()
    {
        return first.start..bare(text, first.end + 1).end;
    }
    let mut end = run_end(text, first.start, is_bare);
    while text[..end].ends_with(';') && text[end..].starts_with(' ') {
        let next = run_end(text, end + 1, is_bare);
        if !text[end..next].contains('=') {
            break;
        }
        end = next;
    }
    first.start..first.end.max(text[..end].trim_end_matches(CLOSERS).len())
}

/// A date in figures or with its month spelled out, just after `at`.
fn date(text: &str, at: usize) -> Option<Range<usize>> {
    let is_part = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            || is_among(word, "of on in the")
            || is_month(word)
    };
    let is_date_char = |c: char| c.is_ascii_alphanumeric() || " ,./-年月日년월일".contains(c);
    let end = run_end(within(text, at, 40), at, is_date_char);
    let parts = runs(text, at..end, |c| c.is_ascii_alphanumeric())
        .take_while(|word| is_part(&text[word.clone()]));
    let last = parts.filter(|word| has_digit(&text[word.clone()])).last()?;
    Some(at..run_end(text, last.end, |c| c == '日' || c == '일'))
}
