//! Where a contract starts and ends among other text.

use std::collections::HashSet;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use clap::ValueEnum;

use super::means;
use crate::model::{HandoffFault, HandoffField};

const MOST_BYTES: usize = 64 << 10;
/// What may stand before a line's text: indentation, a byte order mark, or a Markdown quote.
const MARGIN: [char; 6] = [' ', '\t', '\u{a0}', '\u{3000}', '\u{feff}', '>'];

static KEYWORD: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let search = AhoCorasick::builder().ascii_case_insensitive(true).build(["handoff"]);
    search.expect("one short word is within every limit")
});

/// The first `handoff:` block that is meant as a contract, as a YAML document.
pub(super) fn find(text: &str) -> Option<Result<String, HandoffFault>> {
    let mut searched = 0;
    for word in KEYWORD.find_iter(text) {
        let before = text[..word.start()].trim_end_matches(MARGIN);
        let starts_line = before.is_empty() || before.ends_with('\n');
        if word.start() < searched || !starts_line || !opens_block(&text[word.end()..]) {
            continue;
        }
        let quotes = text[before.len()..word.start()].matches('>').count();
        let (block, length) = cut(&text[before.len()..], quotes);
        if is_contract(&block) {
            return Some(if length > MOST_BYTES { Err(HandoffFault::TooLarge) } else { Ok(block) });
        }
        searched = before.len() + length;
    }
    None
}

/// Whether a mapping follows the keyword, and not the rest of a sentence.
fn opens_block(after: &str) -> bool {
    let value = after.trim_start_matches([' ', '\t']).strip_prefix(':');
    value.is_some_and(|value| {
        value.trim_start_matches([' ', '\t', '\u{a0}']).starts_with(['\r', '\n', '#', '{', '&'])
    })
}

/// The first line and those indented below it, with spaces for margins, and how much text that took.
fn cut(text: &str, quotes: usize) -> (String, usize) {
    let text = &text[..text.ceil_char_boundary(MOST_BYTES + 1)];
    let (mut block, mut length, mut outer) = (String::new(), 0, None);
    for line in text.split_inclusive('\n') {
        let unquoted = (0..quotes).try_fold(line, |line, _| line.trim_start().strip_prefix('>'));
        let Some(unquoted) = unquoted.map(|line| line.trim_start_matches('\u{feff}')) else {
            break;
        };
        let content = unquoted.trim_start();
        let margin = unquoted[..unquoted.len() - content.len()].chars();
        let indent =
            margin.fold(0_usize, |at, space| if space == '\t' { at / 4 * 4 + 4 } else { at + 1 });
        let is_inside = outer.is_none_or(|outer| indent > outer);
        if !is_inside && !content.is_empty() && !content.starts_with(['#', '}']) {
            break;
        }
        block.extend(std::iter::repeat_n(' ', indent.saturating_sub(*outer.get_or_insert(indent))));
        block.push_str(&content.trim_end().replace(['\t', '\u{a0}'], " "));
        block.push('\n');
        length += line.len();
    }
    (block, length)
}

/// Notes and other programs' settings are headed `handoff:` too. A contract has an objective, or
/// two other fields. This goes by the look of the text, which may not be valid YAML.
fn is_contract(block: &str) -> bool {
    let keys =
        block.split(['\n', '{', ',']).filter_map(|part| Some(part.split_once(':')?.0.trim()));
    let known = keys.filter(|typed| !typed.starts_with('-')).filter_map(|typed| {
        let mut keys = HandoffField::value_variants().iter().map(|field| field.keys().0);
        keys.find(|key| means(typed, key))
    });
    let known: HashSet<_> = known.collect();
    known.len() > 1 || known.contains(HandoffField::Objective.as_str())
}
