//! Trees in the languages of Mermaid and Graphviz. Recorded text only ever goes into a label.

use crate::cli::output::{Output, clip};
use crate::error::Result;
use crate::model::Task;
use crate::ops::Branch;
use crate::wording::asked;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Diagram {
    /// A Mermaid flowchart
    Mermaid,
    /// A Graphviz graph
    Dot,
}

impl Diagram {
    pub fn begin(self, out: &mut Output) -> Result<()> {
        let lines: &[_] = match self {
            Self::Mermaid => &["flowchart LR"],
            Self::Dot => &["digraph tasks {", "  rankdir=LR;", "  node [shape=box];"],
        };
        lines.iter().try_for_each(|line| out.line(line))
    }

    pub fn add(self, out: &mut Output, Branch { task, depth, .. }: &Branch) -> Result<()> {
        let (id, label) = (task.id, label(task).into_iter());
        out.line(match self {
            Self::Mermaid => {
                let label: Vec<_> = label.map(|line| mermaid_text(&line)).collect();
                format!("  t{id}[\"{}\"]", label.join("<br>"))
            }
            Self::Dot => {
                let label: Vec<_> = label.map(|line| dot_text(&line)).collect();
                format!("  t{id} [label=\"{}\"];", label.join("\\n"))
            }
        })?;
        // At depth 0, any parent is one that the caller may not list.
        let Some(parent) = task.parent.filter(|_| *depth > 0) else { return Ok(()) };
        out.line(match (self, task.parent_inferred) {
            (Self::Mermaid, false) => format!("  t{parent} --> t{id}"),
            (Self::Mermaid, true) => format!("  t{parent} -.-> t{id}"),
            (Self::Dot, false) => format!("  t{parent} -> t{id};"),
            (Self::Dot, true) => format!("  t{parent} -> t{id} [style=dashed];"),
        })
    }

    pub fn end(self, out: &mut Output) -> Result<()> {
        match self {
            Self::Mermaid => Ok(()),
            Self::Dot => out.line("}"),
        }
    }
}

fn label(task: &Task) -> Vec<String> {
    const COLUMNS: usize = 60;

    let title = format!("{} {}", task.id.short(), clip(task.name(), COLUMNS));
    let asked = task.summary.as_ref().map(|_| clip(asked(task), COLUMNS));
    let gaps = task.gaps().into_iter().map(|gap| format!("[{gap}]"));
    [title].into_iter().chain(asked).chain(gaps).collect()
}

/// Mermaid finds HTML, Markdown, maths, icons and directives inside quotes, so nearly all
/// punctuation becomes an entity. It also takes any line with `direction LR` in it for a statement.
fn mermaid_text(text: &str) -> String {
    let spell = |character: char| match character {
        ' ' | ',' | '/' => character.to_string(),
        _ if character.is_alphanumeric() => character.to_string(),
        _ => format!("#{};", u32::from(character)),
    };
    text.chars().map(spell).collect::<String>().replace("direction ", "direction#32;")
}

/// Graphviz reads backslash escapes and HTML entities inside quotes.
fn dot_text(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
