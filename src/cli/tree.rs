//! `vault tree`

mod diagram;

use console::{Style, measure_text_width};

use super::context::Context;
use super::output::{Output, clip, columns_after, note};
use crate::error::{Error, Result};
use crate::ops::{self, Branch};
use crate::wording::{Rail, Rails, asked};
use diagram::Diagram;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Tree {
    #[command(flatten)]
    request: ops::Tree,
    /// Write the source of a diagram
    #[arg(long, ignore_case = true)]
    format: Option<Diagram>,
}

impl Tree {
    pub fn run(self, context: &Context) -> Result<()> {
        match self.format {
            None => print(context, &self.request),
            Some(_) if context.json => {
                Err(Error::usage("a diagram is not JSON").hint("leave out --format or --json"))
            }
            Some(diagram) => draw(context, &self.request, diagram),
        }
    }
}

fn draw(context: &Context, tree: &ops::Tree, diagram: Diagram) -> Result<()> {
    // Begun late, so that a refusal prints nothing.
    let mut begun = false;
    context.print(tree, |out, branch| {
        if !std::mem::replace(&mut begun, true) {
            diagram.begin(out)?;
        }
        diagram.add(out, &branch)
    })?;
    let mut out = Output::listing();
    if !begun {
        diagram.begin(&mut out)?;
    }
    diagram.end(&mut out)?;
    out.finish()
}

fn print(context: &Context, tree: &ops::Tree) -> Result<()> {
    let mut rails = Rails::default();
    let mut first = true;
    let count = context.print(tree, |out, Branch { task, depth, last }| {
        let margin = rails.beside(depth, last).into_iter().map(|rail| match rail {
            Rail::Blank => "   ",
            Rail::Passing => "│  ",
            Rail::Fork => "├─ ",
            Rail::End => "└─ ",
        });
        let margin: String = margin.collect();
        if depth == 0 {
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
