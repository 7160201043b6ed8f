//! How a message changed on its way. A page wraps long lines, so this goes word by word.

use similar::{ChangeTag, TextDiff};

use crate::wording::DIFF_PATIENCE;

/// Runs of text, each with the element that marks it: `del`, `ins`, or `span` if it is in both.
pub(super) fn difference(sent: &str, received: &str) -> Vec<(&'static str, String)> {
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_words(sent, received);
    let mut runs = Vec::<(_, String)>::new();
    for change in diff.iter_all_changes() {
        let element = match change.tag() {
            ChangeTag::Delete => "del",
            ChangeTag::Insert => "ins",
            ChangeTag::Equal => "span",
        };
        match runs.last_mut().filter(|(last, _)| *last == element) {
            Some((_, text)) => text.push_str(change.value()),
            None => runs.push((element, change.value().to_owned())),
        }
    }
    runs
}
