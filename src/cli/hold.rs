//! `vault hold`

use super::context::Context;
use super::output::or_dash;
use super::prompt;
use crate::charter::Held;
use crate::error::{Error, Result};
use crate::ops::{AddHold, ListHolds, ReleaseHold, Session};

#[derive(clap::Subcommand)]
pub(super) enum Hold {
    /// Keep a task's whole tree, or a project, from being pruned or erased; later arrivals too
    Add(Subject),
    /// Lift a hold
    Release(Subject),
    /// List the holds in force
    List,
}

#[derive(clap::Args)]
pub(super) struct Subject {
    /// A task, or a project that has tasks
    #[arg(value_name = "ID", required_unless_present_any = ["project", "number"])]
    task: Option<String>,
    /// A project, whether or not it has tasks yet
    #[arg(long, value_name = "NAME", conflicts_with = "task")]
    project: Option<String>,
    /// One hold, by its number in `vault hold list`, where several are on the same thing
    #[arg(long, conflicts_with_all = ["task", "project"])]
    number: Option<u64>,
    /// Why; it goes into the trail
    #[arg(long)]
    reason: Option<String>,
}

impl Hold {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add(subject) => add(&context.local()?, subject),
            Self::Release(subject) => release(&context.local()?, subject),
            Self::List => {
                let header = ["HOLD", "ON", "SINCE (UTC)", "REASON"];
                context.table(&ListHolds {}, &header, "Nothing is under hold.", |out, hold| {
                    out.row(&[&hold.number, &hold.on, &hold.since.brief(), &or_dash(hold.reason)])
                })
            }
        }
    }
}

impl Subject {
    fn held(&self, context: &Context) -> Result<Held> {
        let typed = self.project.as_ref().or(self.task.as_ref());
        let typed = typed.ok_or_else(|| Error::usage("name a task or a project to hold"))?;
        Session::local(&context.open_vault()?, None).held(typed, self.project.is_some())
    }
}

fn add(context: &Context, subject: Subject) -> Result<()> {
    let hold = AddHold { on: subject.held(context)?, reason: prompt::reason(subject.reason)? };
    let placed = context.print(&hold, |out, hold| {
        out.line(format_args!("Hold {} is on {}.", hold.number, hold.on))
    });
    placed.map(drop)
}

fn release(context: &Context, subject: Subject) -> Result<()> {
    let number = match subject.number {
        Some(number) => number,
        None => only_hold_on(context, &subject.held(context)?)?,
    };
    let release = ReleaseHold { number, reason: prompt::reason(subject.reason)? };
    let released = context.print(&release, |out, hold| {
        out.line(format_args!("Released hold {}, on {}.", hold.number, hold.on))
    });
    released.map(drop)
}

/// Each matter has its own hold, and the end of one must not lift another.
fn only_hold_on(context: &Context, held: &Held) -> Result<u64> {
    let holds = context.open_vault()?.charter()?.holds;
    let numbers: Vec<_> =
        holds.iter().filter(|(_, on)| *on == held).map(|(number, _)| *number).collect();
    match numbers[..] {
        [number] => Ok(number),
        [] => {
            Err(Error::failed(format!("no hold is on {held}")).hint("`vault hold list` shows them"))
        }
        _ => Err(Error::usage(format!("{} holds are on {held}", numbers.len()))
            .hint("pick one from `vault hold list`, and give it with --number")),
    }
}
