//! `vault reviewer`

use super::context::Context;
use crate::error::Result;
use crate::ops::{AddReviewer, ListReviewers, RemoveReviewer};

#[derive(clap::Subcommand)]
pub(super) enum Reviewer {
    /// Add a person, and print the one-time code with which they choose a passphrase
    Add(AddReviewer),
    /// List the reviewers
    List,
    /// Remove a person; a running server refuses them from then on
    Remove(RemoveReviewer),
}

impl Reviewer {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add(add) => context.local()?.print(&add, |out, invitation| {
                out.line(format_args!(
                    "Give {} this command. The code works once, until {} UTC.",
                    invitation.name,
                    invitation.expires.brief()
                ))?;
                out.line("")?;
                out.heading(format_args!("  vault login --server URL --code {}", invitation.code))
            })?,
            Self::Remove(remove) => context.local()?.print(&remove, |out, removed| {
                out.line(format_args!("Removed {}.", removed.name))
            })?,
            Self::List => return list(context),
        };
        Ok(())
    }
}

fn list(context: &Context) -> Result<()> {
    let none = "There are no reviewers. `vault reviewer add NAME` adds one.";
    context.table(
        &ListReviewers {},
        &["NAME", "STATUS", "ADDED (UTC)", "GRANTS"],
        none,
        |out, person| {
            out.row(&[
                &person.name,
                &person.status,
                &person.added.brief(),
                &if person.has_grants { "yes" } else { "none" },
            ])
        },
    )
}
