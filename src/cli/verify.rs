//! `vault verify` and `vault accept`

use super::context::Context;
use super::output::{Output, counted, note};
use super::prompt;
use crate::error::Result;
use crate::ops;
use crate::verify::Verified;

#[derive(clap::Args)]
pub(super) struct Accept {
    /// Why the vault is not the one that the gate last saw; goes into the trail
    #[arg(long)]
    reason: Option<String>,
}

pub(super) fn run(context: &Context) -> Result<()> {
    context.print(&ops::Verify {}, print).map(drop)
}

impl Accept {
    pub fn run(self, context: &Context) -> Result<()> {
        let reason = prompt::reason(self.reason)?;
        let charter = context.open_vault()?.charter()?;
        let people: Vec<_> = charter.people.keys().map(ToString::to_string).collect();
        note(
            "Whatever happened after this copy was made is lost, removals of reviewers and changes of policy included.",
        );
        note(format_args!(
            "It has policy version {} and {}: {}",
            charter.policy_version,
            counted(people.len() as u64, "reviewer"),
            people.join(", ")
        ));
        context.confirm("Accept the vault as it stands?")?;
        context.print(&ops::Accept { reason }, print).map(drop)
    }
}

fn print(out: &mut Output, found: Verified) -> Result<()> {
    out.heading(format_args!(
        "Verified {} and {}.",
        counted(found.entries, "entry"),
        counted(found.sealed, "sealed value")
    ))?;
    out.row(&[&"Root", &found.root])?;
    out.row(&[&"Operator key", &found.operator])?;
    match found.unanchored {
        0 => out.line("The operator has countersigned every entry."),
        open => out.line(format_args!(
            "Someone with the host key could have rewritten the last {}; the next unlock countersigns.",
            counted(open, "entry")
        )),
    }
}
