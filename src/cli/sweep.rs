//! `vault sweep`

use std::path::PathBuf;

use indicatif::HumanBytes;

use super::context::Context;
use super::output::{Output, counted, note};
use crate::error::Result;
use crate::model::{Period, Time};
use crate::ops::{self, Session};
use crate::sweep::Stale;

#[derive(clap::Args)]
pub(super) struct Sweep {
    /// Logs, or folders of them [default: Codex's and Claude Code's own folders]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only logs last written this long ago, such as 30d, or before this date
    #[arg(long, value_name = "AGE", value_parser = age)]
    older_than: Time,
    /// Only the logs of the tree that this task is in
    #[arg(long, value_name = "ID")]
    tree: Option<String>,
    /// Show what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Sweep {
    pub fn run(self, context: &Context) -> Result<()> {
        let vault = context.open_vault()?;
        let sweep = ops::Sweep::preview(
            &Session::local(&vault, None),
            self.paths,
            self.older_than,
            self.tree.as_deref(),
        )?;
        drop(vault);
        let due: Vec<_> = sweep.shown.iter().filter(|file| file.kept.is_none()).collect();
        let stops_here = self.dry_run || due.is_empty();
        if stops_here || context.shows_plans() {
            Output::many(context.json, &sweep.shown, |out| print_files(out, &sweep.shown))?;
        }
        if due.is_empty() {
            note("Nothing can be swept.");
        }
        if stops_here {
            return Ok(());
        }
        let (files, size) = (counted(due.len() as u64, "file"), due.iter().map(|file| file.bytes));
        context.confirm(&format!("Remove {files}, {}?", HumanBytes(size.sum())))?;

        let (mut removed, mut shown) = (0, sweep.shown.iter());
        let printed = context.print(&sweep, |out, file| {
            removed += u64::from(file.removed);
            let was_due = shown.next().is_some_and(|shown| shown.kept.is_none());
            let kept = file.kept.filter(|_| was_due);
            kept.map_or(Ok(()), |why| out.line(format_args!("Kept {}: {why}.", file.path)))
        });
        if !context.json && (printed.is_ok() || removed > 0) {
            Output::with(|out| {
                let files = counted(removed, "file");
                out.heading(format_args!("Removed {files}, each equal to the vault's copy."))?;
                out.line("`vault open ID --tree --transcript --out DIR` puts a tree's back.")?;
                out.line(OTHER_COPIES)
            })?;
        }
        printed.map(drop)
    }
}

fn print_files(out: &mut Output, files: &[Stale]) -> Result<()> {
    if !files.is_empty() {
        out.row(&[&"LAST WRITTEN (UTC)", &"SIZE", &"FILE"])?;
    }
    files.iter().try_for_each(|file| {
        let kept = file.kept.as_ref().map(|why| format!("  KEPT: {why}")).unwrap_or_default();
        out.row(&[&file.modified.brief(), &HumanBytes(file.bytes), &(file.path.clone() + &kept)])
    })
}

/// Someone who types 6m means months far more often than the minutes that it stands for.
fn age(text: &str) -> Result<Time, String> {
    match text.trim().strip_suffix('m').map(str::trim).filter(|n| n.parse::<u64>().is_ok()) {
        Some(count) => Err(format!("write {count}min or {count}months")),
        None => Period::parse_start(text),
    }
}

const OTHER_COPIES: &str =
    "Some plain text remains in Codex's *.sqlite files and in Claude Code's history.jsonl.";
