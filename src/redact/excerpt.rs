//! The part of a text that is worth redacting, and its shortening afterwards.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::Genre;
use super::mark::{Findings, Mark};
use super::text::{find_byte, is_token_char, occurrences, plain, run_start, within};

/// How far to look for prose among code blocks and pasted data, in bytes.
const REACH: usize = 32 * 1024;
/// Characters read beyond the limit, because marks are shorter than what they replace.
const SLACK: usize = 80;
/// Characters read but never shown. Half a card number looks harmless, so whatever is shown must
/// have been judged together with what follows it.
const MARGIN: usize = 100;

/// The opening of a text in plain characters, with single spaces and no blank lines.
pub(super) struct Excerpt {
    text: String,
    /// Where the margin begins, if the text goes on.
    cut: Option<usize>,
    limit: usize,
}

impl Excerpt {
    pub(super) fn new(source: &str, genre: Genre, limit: usize, longest_term: usize) -> Self {
        let margin = MARGIN.max(longest_term);
        let reached = within(source, 0, REACH);
        let mut room = limit + SLACK + margin;
        let mut text = String::with_capacity(room.min(source.len()));
        let mut block = Block::Prose;

        for line in reached.lines() {
            let line = line.trim();
            let (kept, has_bold) = match genre {
                Genre::Prose => match block.advance(line) {
                    Some(mark) if text.trim_end().ends_with(mark.as_str()) => continue,
                    Some(mark) => (mark.as_str(), false),
                    None => (without_heading(line), has_bold(line)),
                },
                Genre::Label | Genre::Path => (line, false),
            };
            if !push_line(&mut text, &mut room, &composed(kept), has_bold) {
                return Self::cut_short(text, margin, limit);
            }
        }
        text.truncate(text.trim_end().len());
        if reached.len() < source.len() && block == Block::Prose {
            return Self::cut_short(text, margin, limit);
        }
        Self { text, cut: None, limit }
    }

    fn cut_short(text: String, margin: usize, limit: usize) -> Self {
        let cut = text.char_indices().nth_back(margin).map_or(0, |(at, _)| at);
        Self { text, cut: Some(cut), limit }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// Applies the findings and only then shortens, to one line within the limit.
    pub(super) fn render(&self, found: Findings) -> String {
        let mut line = found.apply(self.cut.unwrap_or(self.text.len())).replace('\n', " ");
        if self.cut.is_none() && line.chars().count() <= self.limit {
            return line;
        }
        let end = line.char_indices().nth(self.limit - 1).map_or(line.len(), |(at, _)| at);
        line.truncate(line[..whole_tokens(&line, end)].trim_end().len());
        line.push('…');
        line
    }
}

/// With each accent joined to its letter, so that it does not split a name in two.
fn composed(line: &str) -> Cow<'_, str> {
    let is_composed = line.is_ascii() || is_nfc_quick(line.chars()) == IsNormalized::Yes;
    if is_composed { line.into() } else { line.nfc().collect::<String>().into() }
}

/// Adds the plain form of `line` to `text`, and tells whether there was `room` for all of it.
fn push_line(text: &mut String, room: &mut usize, line: &str, has_bold: bool) -> bool {
    let mut rest = line;
    loop {
        let mut chars = rest.chars();
        let next = chars.find_map(|c| plain(c).filter(|&c| !(has_bold && c == '*')));
        let c = next.unwrap_or('\n');
        rest = chars.as_str();
        if !(matches!(c, ' ' | '\n') && matches!(text.as_bytes(), [] | [.., b' ' | b'\n'])) {
            if *room == 0 {
                return false;
            }
            text.push(c);
            *room -= 1;
        }
        if next.is_none() {
            return true;
        }
        if c.is_ascii_graphic() {
            let copied = plain_length(within(rest, 0, *room));
            text.push_str(&rest[..copied]);
            *room -= copied;
            rest = &rest[copied..];
        }
    }
}

/// How much of the start of `text` is plain ASCII already, and can be copied whole.
fn plain_length(text: &str) -> usize {
    let odd = find_byte(text, 0, |byte| !matches!(byte, b' '..=b'~') || byte == b'*');
    let head = &text[..odd.unwrap_or(text.len())];
    // `contains` is far quicker than `find` to say no.
    head.contains("  ").then(|| head.find("  ")).flatten().unwrap_or(head.len())
}

/// The last place up to `end` that splits neither a word nor a mark.
fn whole_tokens(line: &str, end: usize) -> usize {
    const LONGEST_DROPPED: usize = 40;

    let start = run_start(line, end, |c| is_token_char(c) && c != ']');
    if end - start <= LONGEST_DROPPED {
        return start;
    }
    run_start(line, end, |c| c.is_alphanumeric() || c == '[')
}

/// What the lines read so far have opened.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Block {
    Prose,
    Fenced(&'static str),
    /// JSON, with this many brackets open.
    Bracketed(usize),
    /// A diff or a stack trace, which lasts until a blank line.
    Dump,
}

impl Block {
    /// Reads one line, and returns the mark that stands for it unless it is prose.
    fn advance(&mut self, line: &str) -> Option<Mark> {
        const DUMPS: [&str; 4] = ["diff --git ", "@@ -", "Traceback (most", "stack backtrace:"];

        match *self {
            Self::Fenced(fence) => {
                if line.starts_with(fence) {
                    *self = Self::Prose;
                }
                Some(Mark::Code)
            }
            Self::Bracketed(_) | Self::Dump if line.is_empty() => {
                *self = Self::Prose;
                None
            }
            Self::Bracketed(depth) => {
                *self = Self::after_brackets(depth, line);
                Some(Mark::Data)
            }
            Self::Dump => Some(Mark::Data),
            Self::Prose => {
                if let Some(fence) =
                    ["````", "```", "~~~"].into_iter().find(|f| line.starts_with(f))
                {
                    if line[fence.len()..].contains(fence) {
                        return line.ends_with(fence).then_some(Mark::Code);
                    }
                    *self = Self::Fenced(fence);
                    Some(Mark::Code)
                } else if DUMPS.iter().any(|start| line.starts_with(start)) {
                    *self = Self::Dump;
                    Some(Mark::Data)
                } else if opens_json(line) {
                    *self = Self::after_brackets(0, line);
                    Some(Mark::Data)
                } else {
                    (line.starts_with('|') && line.ends_with('|')).then_some(Mark::Data)
                }
            }
        }
    }

    fn after_brackets(depth: usize, line: &str) -> Self {
        let opened = depth + line.matches(['{', '[']).count();
        match opened.saturating_sub(line.matches(['}', ']']).count()) {
            0 => Self::Prose,
            depth => Self::Bracketed(depth),
        }
    }
}

/// A line of JSON that fits a summary is left to be read; a longer one is pasted data.
fn opens_json(line: &str) -> bool {
    let is_long =
        line.len() > 160 && ["{\"", "[{", "[\"", "[["].iter().any(|s| line.starts_with(s));
    is_long || matches!(line, "{" | "[" | "[{")
}

fn without_heading(line: &str) -> &str {
    line.trim_start_matches('#').strip_prefix(' ').unwrap_or(line)
}

/// Whether the asterisks in `line` are all Markdown emphasis, as opposed to a glob or a password.
fn has_bold(line: &str) -> bool {
    let pairs = occurrences(line, "**").count();
    pairs > 0
        && pairs.is_multiple_of(2)
        && line.matches('*').count() == 2 * pairs
        && !line.contains("**/")
}
