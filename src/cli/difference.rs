//! Shows a change to a file before it is made.

use console::Style;
use similar::{ChangeTag, TextDiff};

use super::output::{Output, note};
use crate::error::Result;

/// With `--json`, standard output is not for people, so it goes to standard error.
pub(super) fn print_difference(aside: bool, old: &str, new: &str) -> Result<()> {
    let (diff, mut out) = (TextDiff::from_lines(old, new), Output::new());
    let mut print = |style: Style, line: String| {
        if aside {
            note(line);
            return Ok(());
        }
        out.styled(&[(style, &line)])
    };
    for hunk in diff.unified_diff().iter_hunks() {
        print(Style::new().dim(), hunk.header().to_string())?;
        for change in hunk.iter_changes() {
            let style = match change.tag() {
                ChangeTag::Insert => Style::new().green(),
                ChangeTag::Delete => Style::new().red(),
                ChangeTag::Equal => Style::new(),
            };
            print(
                style,
                format!("{}{}", change.tag(), change.value().trim_end().replace('\t', "    ")),
            )?;
        }
    }
    out.finish()
}
