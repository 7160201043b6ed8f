//! `vault tree`

use console::{Style, measure_text_width};

use super::context::Context;
use super::list::asked;
use super::output::{clip, columns_after, note};
use crate::error::Result;
use crate::ops::{Branch, Tree};

pub(super) fn run(context: &Context, tree: &Tree) -> Result<()> {
    // For each level above the current line, whether more of its children follow.
    let mut open = Vec::new();
    let mut first = true;
    let count = context.print(tree, |out, Branch { task, depth, last }| {
        open.truncate(depth.saturating_sub(1));
        let mut margin: String =
            open.iter().map(|&more| if more { "│  " } else { "   " }).collect();
        if depth > 0 {
            margin += if last { "└─ " } else { "├─ " };
            open.push(!last);
        } else {
            if !std::mem::take(&mut first) {
                out.line("")?;
            }
            out.styled(&[(
                Style::new().dim(),
                &format!("{} · {} · {} UTC", task.project, task.source, task.started.brief()),
            )])?;
        }
        let (id, name) = (task.id.short() + " ", task.name());
        let gaps: String = task.gaps().iter().map(|gap| format!(" [{gap}]")).collect();
        let room = columns_after(measure_text_width(&[&margin, &id, name, &gaps].concat()) + 2);
        let asked = task
            .summary
            .as_ref()
            .map_or_else(String::new, |_| format!("  {}", clip(asked(&task), room.min(100))));
        let plain = Style::new();
        out.styled(&[
            (plain.clone().dim(), &margin),
            (plain.clone().cyan(), &id),
            (plain.clone().bold(), name),
            (plain.clone().yellow(), &gaps),
            (plain, &asked),
        ])
    })?;
    if count == 0 && !context.json {
        note("There are no tasks to show. `vault ingest` records logs.");
    }
    Ok(())
}
