//! `vault key rotate`

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::context::Context;
use crate::cli::output::{Output, counted, note};
use crate::error::{Error, Result};
use crate::gate::{Intent, Progress, Rotated, RotationPlan};
use crate::model::{Act, Name};

#[derive(clap::Args)]
pub(in crate::cli) struct Rotate {
    /// Make no new key: only reseal late values, and retire the keys that nothing needs
    #[arg(long)]
    finish: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Rotate {
    pub fn run(self, context: &Context) -> Result<()> {
        let vault = context.open_vault()?;
        let gate = context.unlock(&vault, Intent::to(Act::RotateKey))?;
        let rotation = gate.rotation(&vault, self.finish)?;
        if self.dry_run || context.shows_plans() {
            Output::one(context.json, &rotation.plan, |out| print_plan(out, &rotation.plan))?;
        }
        if self.dry_run {
            return Ok(());
        }
        context.confirm("Go ahead, and destroy the older keys once nothing needs them?")?;

        let style =
            ProgressStyle::with_template("Resealing {wide_bar} {human_pos}/{human_len} {eta:>4}");
        let bar = ProgressBar::new(0).with_style(style.map_err(Error::failed)?);
        let done = rotation.run(&|progress| match progress {
            Progress::Left(values) => bar.set_length(bar.position() + values),
            Progress::Resealed(values) => bar.inc(values),
            Progress::Waiting => bar.suspend(|| note("Waiting for an ingest to finish.")),
            Progress::Scrubbing => {
                bar.suspend(|| note("Rebuilding the file, to be rid of the old ciphertext."))
            }
        });
        bar.finish_and_clear();
        let done = done?;
        Output::one(context.json, &done, |out| print_done(out, &done))?;
        note(
            "Old backups still open with old copies of the keyring, and those copies do not open this vault. Take a new backup.",
        );
        note("The operator's signing key and the pepper are unchanged.");
        Ok(())
    }
}

fn print_plan(out: &mut Output, plan: &RotationPlan) -> Result<()> {
    let (key, values) = (plan.generation, counted(plan.values, "value"));
    if plan.new_key {
        out.line(format_args!("This makes key {key}, and reseals {values} to it."))?;
    } else {
        out.line(format_args!(
            "This finishes the rotation to key {key}, with {values} left to reseal."
        ))?;
    }
    out.row(&[&"UNLOCKED BY", &"FINGERPRINT"])?;
    plan.unlocked_by.iter().try_for_each(|holder| out.row(&[&holder.name, &holder.fingerprint]))
}

fn print_done(out: &mut Output, done: &Rotated) -> Result<()> {
    out.heading(format_args!(
        "Resealed {} to key {}.",
        counted(done.resealed, "value"),
        done.generation
    ))?;
    if done.worthless > 0 {
        out.line(format_args!(
            "{} had been recorded in a form that does not open. `vault verify --deep` names the first.",
            counted(done.worthless, "value")
        ))?;
    }
    for key in &done.retired {
        out.line(format_args!("Retired key {key}."))?;
    }
    for key in &done.kept {
        out.line(format_args!("Kept key {key}."))?;
    }
    let hosts: Vec<_> = done.kept_for.iter().map(Name::as_str).collect();
    match (&done.kept[..], &hosts[..]) {
        ([], _) => Ok(()),
        (_, []) => out.line("A value came late. Run `vault key rotate --finish`."),
        _ => {
            out.line(format_args!("Hosts that may still use a kept key: {}.", hosts.join(", ")))?;
            out.line("Once each has pushed or been removed, run `vault key rotate --finish`.")
        }
    }
}
