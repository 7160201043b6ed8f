//! `vault erase` and `vault prune`

use indicatif::HumanBytes;

use super::context::Context;
use super::output::{Output, clip, counted, note, or_dash};
use super::prompt;
use crate::erasure::Doomed;
use crate::error::Result;
use crate::gate::{Erased, cannot_erase};
use crate::ledger::{Listed, Remains};
use crate::ops::{self, Session};

#[derive(clap::Args)]
pub(super) struct Erase {
    /// Any task of the tree
    #[arg(value_name = "ID")]
    task: String,
    /// Why; it goes into the trail, and stays there
    #[arg(long)]
    reason: Option<String>,
    /// Leave the sessions that were forked from it, and only name them in the receipt
    #[arg(long)]
    keep_forks: bool,
    /// Show what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub(super) struct Prune {
    /// Show what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Erase {
    pub fn run(self, context: &Context) -> Result<()> {
        let (task, forks) = (self.task, !self.keep_forks);
        let mut erase = ops::Erase { task, reason: String::new(), forks, shown: Vec::new() };
        let preview = erase.preview(&Session::local(&context.open_vault()?, None))?;
        if self.dry_run || context.shows_plans() {
            Output::one(context.json, &preview, |out| {
                print_trees(out, &preview.trees)?;
                print_remains(out, &preview.remains)
            })?;
        }
        let obstacle = preview.trees.first().and_then(|tree| tree.obstacle.as_ref());
        if self.dry_run {
            return obstacle.map_or(Ok(()), |obstacle| Err(cannot_erase(obstacle)));
        }
        erase.reason = prompt::reason(self.reason)?;
        // Otherwise it goes to the gate unconfirmed, to be refused on the record.
        if obstacle.is_none() {
            context.confirm("Erase all of that for good?")?;
            erase.shown = preview.trees.iter().map(|tree| tree.root).collect();
        }
        if context.print(&erase, |out, erased| print_receipt(out, &erased))? == 0 {
            note("Nothing of it was left to erase.");
        }
        note(
            "The client's own logs are untouched, and still hold the text unless they were swept.",
        );
        Ok(())
    }
}

impl Prune {
    pub fn run(self, context: &Context) -> Result<()> {
        let vault = context.open_vault()?;
        let trees = ops::Prune::preview(&Session::local(&vault, None), None)?;
        let (prune, unfinished) = (ops::Prune::of(&trees), crate::storage::has_traces(&vault)?);
        drop(vault);
        if self.dry_run || context.shows_plans() {
            Output::many(context.json, &trees, |out| print_trees(out, &trees))?;
        }
        if prune.shown.is_empty() {
            note("Nothing is due to be erased.");
        } else if !self.dry_run {
            context.confirm(&format!(
                "Erase {} for good?",
                counted(prune.shown.len() as u64, "tree")
            ))?;
        }
        if self.dry_run || prune.shown.is_empty() && !unfinished {
            return Ok(());
        }
        context.print(&prune, |out, erased| {
            print_receipt(out, &erased)?;
            print_remains(out, &erased.receipt.remains)
        })?;
        if unfinished {
            note("Finished an earlier erasure that was interrupted.");
        }
        Ok(())
    }
}

pub(super) fn print_trees(out: &mut Output, trees: &[Doomed]) -> Result<()> {
    if !trees.is_empty() {
        out.row(&[&"TREE", &"PROJECT", &"LAST ACTIVE (UTC)", &"TASKS", &"SEALED", &"SUMMARY"])?;
    }
    for tree in trees {
        let projects: Vec<_> = tree.projects.iter().map(|project| project.as_str()).collect();
        let about = match &tree.obstacle {
            Some(obstacle) => format!("KEPT: {obstacle}"),
            None => clip(&or_dash(tree.summary.as_ref()), 60),
        };
        let (ended, mut size) = (tree.ended.brief(), HumanBytes(tree.sealed_bytes).to_string());
        if tree.objects > 0 {
            size += &format!(" and {}", counted(tree.objects, "object"));
        }
        out.row(&[&tree.root.short(), &projects.join(", "), &ended, &tree.tasks, &size, &about])?;
    }
    Ok(())
}

fn print_remains(out: &mut Output, Remains { copies, exports, backups }: &Remains) -> Result<()> {
    if !copies.is_empty() {
        let roots: Vec<_> = copies.iter().map(|root| root.short()).collect();
        out.line(format_args!("Other trees keep some of the text: {}.", roots.join(", ")))?;
    }
    for (Listed { count, .. }, noun) in [(exports, "export"), (backups, "backup")] {
        if *count > 0 {
            let copies = counted(*count, &format!("earlier {noun}"));
            out.line(format_args!("{copies} may keep it; see `vault trail --action {noun}`."))?;
        }
    }
    Ok(())
}

fn print_receipt(out: &mut Output, Erased { receipt, .. }: &Erased) -> Result<()> {
    let (trees, entry) = (counted(receipt.trees.len() as u64, "tree"), receipt.ledger.size);
    out.heading(format_args!("Erased {trees}. The signed receipt is entry {entry} of the trail."))
}
