//! Keeps a file's lines as its owner wrote them.
//!
//! `toml_edit` keeps most formatting, but it gathers scattered dotted keys, changes line ends, and
//! drops the comments above whatever is removed. So only its changes are taken from it.

use std::collections::{HashMap, VecDeque};

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Splits a text into its byte order mark, if any, and the rest.
pub(super) fn split_mark(text: &str) -> (&'static str, &str) {
    const MARK: &str = "\u{feff}";
    text.strip_prefix(MARK).map_or(("", text), |rest| (MARK, rest))
}

/// Makes in `source` the changes that lead from `before`, which is how `toml_edit` prints it, to
/// `after`. Lines are matched by their text alone, so the caller must check the result.
pub(super) fn transplant(source: &str, before: &str, after: &str) -> String {
    let [lines, before, after] = [source, before, after].map(|text| Vec::from_iter(text.lines()));
    let mut places = HashMap::<_, VecDeque<_>>::new();
    for (place, line) in lines.iter().enumerate() {
        places.entry(line).or_default().push_back(place);
    }

    let mut kept: Vec<_> = source.split_inclusive('\n').collect();
    let mut added = vec![Vec::<&str>::new(); lines.len() + 1];
    let mut reached = 0;
    for change in capture_diff_slices(Algorithm::Patience, &before, &after) {
        let (tag, old, new) = change.as_tag_tuple();
        let old = before[old].iter().filter_map(|line| places.get_mut(line)?.pop_front());
        let old: Vec<_> = old.collect();
        reached = old.iter().map(|place| place + 1).fold(reached, usize::max);
        if tag == DiffTag::Equal {
            continue;
        }
        for &place in old.iter().filter(|&&place| !is_comment(lines[place])) {
            kept[place] = "";
        }
        // Comments that end the file belong to what is above them, and not to a new table.
        let is_last = lines[reached..].iter().all(|line| line.is_empty() || is_comment(line));
        let place = old.last().map_or(if is_last { lines.len() } else { reached }, |last| last + 1);
        added[place].extend(after[new].iter().filter(|line| !is_comment(line)));
    }

    let (mut text, end) = (String::new(), line_end(source));
    for (added, kept) in added.into_iter().zip(kept.into_iter().chain([""])) {
        if !(added.is_empty() || text.is_empty() || text.ends_with('\n')) {
            text.push_str(end);
        }
        text.extend(added.into_iter().flat_map(|line| [line, end]).chain([kept]));
    }
    text
}

pub(super) fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}
