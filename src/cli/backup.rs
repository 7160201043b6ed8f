//! `vault backup` and `vault restore`

use std::path::PathBuf;

use super::context::Context;
use super::output::{Output, counted, note, or_dash};
use super::trail::account;
use super::verify::read_checkpoint;
use crate::backup::{Later, Loss};
use crate::error::Result;
use crate::gate::Intent;
use crate::model::Act;
use crate::ops::{self, Restored};

#[derive(clap::Args)]
pub(super) struct Backup {
    /// A new file, which will be a tar archive
    file: PathBuf,
}

#[derive(clap::Args)]
pub(super) struct Restore {
    /// What `vault backup` wrote
    file: PathBuf,
    /// A later checkpoint, to count the entries that the backup lacks
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    /// A later `trail --json` or jsonl export, or the old vault's folder, to name what it lacks
    #[arg(long, value_name = "PATH")]
    trail: Vec<PathBuf>,
    /// Check the backup and say what it lacks, and restore nothing
    #[arg(long)]
    dry_run: bool,
}

impl Backup {
    pub fn run(self, context: &Context) -> Result<()> {
        context.check_output(&self.file)?;
        let backup = ops::Backup { file: self.file, keyring: context.keyring_folder()? };
        let printed = context.print(&backup, |out, manifest| {
            let (entries, file) = (counted(manifest.ledger.size, "entry"), backup.file.display());
            out.heading(format_args!("Backed up {entries} to {file}, and verified the copy."))?;
            out.line("It holds the clear data and the host key unencrypted, so keep it private.")
        });
        printed.map(drop)
    }
}

impl Restore {
    pub fn run(self, context: &Context) -> Result<()> {
        let checkpoints = self.checkpoint.iter().map(|path| read_checkpoint(path));
        let later = Later { checkpoints: checkpoints.collect::<Result<_>>()?, trails: self.trail };
        let (folder, keyring) = (context.folder()?, context.keyring_folder()?);
        let restore = ops::Restore::unpack(&self.file, &folder, &keyring)?;
        let gate =
            context.unlock_in(&restore.keyring(), restore.vault(), Intent::to(Act::Restore))?;
        let restored = restore.preview(&gate, &later)?;
        // A closed pipe is no reason to stop, and would pass for success.
        let printed = Output::one(context.json, &restored, |out| print(out, &restored));
        if self.dry_run {
            return printed;
        }
        if restore.keyring_survived() {
            note(format_args!(
                "The keyring in {} is kept, and will refuse any other copy of the vault.",
                keyring.display()
            ));
            context.confirm("Go on with this one?")?;
        }
        restore.finish(gate, &restored.loss)?;
        note(format_args!(
            "Restored to {}. `vault ingest` records again what the clients' logs still hold.",
            folder.display()
        ));
        printed
    }
}

fn print(out: &mut Output, restored: &Restored) -> Result<()> {
    let Restored { made, entries, reviewers, policy_version, holds, bucket, loss } = restored;
    let (entries, made) = (counted(*entries, "entry"), made.brief());
    out.heading(format_args!("Verified a backup of {entries}, made {made} UTC."))?;
    let names: Vec<_> = reviewers.iter().map(|name| name.as_str()).collect();
    out.row(&[&"Reviewers", &or_dash((!names.is_empty()).then(|| names.join(", ")))])?;
    out.row(&[&"Policy version", policy_version])?;
    out.row(&[&"Holds", holds])?;
    if let Some(bucket) = bucket {
        out.line(format_args!(
            "Its transcripts are in its database, and none of its erasures will reach {bucket}"
        ))?;
    }
    print_loss(out, loss)?;

    let removals = loss.undone.iter().filter(|entry| entry.event.action == Act::RemoveReviewer);
    let removed: Vec<_> = removals.filter_map(|entry| entry.event.subject.as_ref()).collect();
    for name in names.iter().filter(|name| removed.iter().any(|gone| gone.as_str() == **name)) {
        out.line(format_args!("{name} was removed, and is back: vault reviewer remove {name}"))?;
    }
    let removals = loss.undone.iter().filter(|entry| entry.event.action == Act::RemoveHost);
    for name in removals.filter_map(|entry| entry.event.host.as_ref()) {
        out.line(format_args!(
            "Host {name} was removed, and may be back: vault host remove {name}"
        ))?;
    }
    loss.unerased.iter().try_for_each(|root| {
        out.line(format_args!("Tree {} was erased, and is back: vault erase {root}", root.short()))
    })
}

fn print_loss(out: &mut Output, Loss { missing, unexplained, undone, .. }: &Loss) -> Result<()> {
    const UNDONE: &str = "Erasures, removed reviewers and hosts, holds and policy changes";

    match missing {
        None => out.line(format_args!(
            "{UNDONE} since then are undone. --checkpoint and --trail say what is missing."
        )),
        Some(0) => out.line("Nothing that it was compared with is missing from it."),
        Some(missing) => {
            out.heading(format_args!("Missing: at least {}.", counted(*missing, "later entry")))
        }
    }?;
    if *unexplained > 0 {
        out.line(format_args!(
            "{UNDONE} among the last {unexplained} are undone. A later --trail names them."
        ))?;
    }
    if !undone.is_empty() {
        out.row(&[&"INDEX", &"TIME (UTC)", &"UNDONE", &"TASK", &"REASON"])?;
    }
    undone.iter().try_for_each(|entry| {
        let task = or_dash(entry.event.task.map(|task| task.short()));
        out.row(&[&entry.index, &entry.at.brief(), &entry.event.action, &task, &account(entry)])
    })
}
