//! Shows how two texts differ.

use console::Style;
use similar::{ChangeTag, TextDiff};

use super::output::{Output, note};
use crate::error::Result;
use crate::wording::DIFF_PATIENCE;

/// Shows a change to a file before it is made. With `--json`, standard output is not for people,
/// so it goes to standard error.
pub(super) fn print_difference(aside: bool, old: &str, new: &str) -> Result<()> {
    if aside {
        lines(old, new).into_iter().for_each(|(_, line)| note(line));
        return Ok(());
    }
    Output::with(|out| show_difference(out, "", old, new))
}

/// Shows a difference as part of a page.
pub(super) fn show_difference(out: &mut Output, indent: &str, old: &str, new: &str) -> Result<()> {
    let mut lines = lines(old, new).into_iter();
    lines.try_for_each(|(style, line)| out.styled(&[(Style::new(), indent), (style, &line)]))
}

fn lines(old: &str, new: &str) -> Vec<(Style, String)> {
    // Or a last line would differ by its line feed alone.
    let [old, new] = [old, new].map(|text| match text {
        _ if text.is_empty() || text.ends_with('\n') => text.to_owned(),
        _ => format!("{text}\n"),
    });
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&old, &new);
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push((Style::new().dim(), hunk.header().to_string()));
        for change in hunk.iter_changes() {
            let style = match change.tag() {
                ChangeTag::Insert => Style::new().green(),
                ChangeTag::Delete => Style::new().red(),
                ChangeTag::Equal => Style::new(),
            };
            let text = change.value().trim_end().replace('\t', "    ");
            lines.push((style, format!("{}{text}", change.tag())));
        }
    }
    lines
}
