//! `vault host`

use super::context::Context;
use super::output::or_dash;
use crate::error::Result;
use crate::model::Time;
use crate::ops::{AddHost, ListHosts, RemoveHost};

#[derive(clap::Subcommand)]
pub(super) enum Host {
    /// Print the code with which a machine joins this vault
    Add(AddHost),
    /// List the recording hosts, and when each was last heard from
    List,
    /// Refuse a host from now on, or a token and every host that joined with it
    Remove(RemoveHost),
}

impl Host {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add(add) => context.local()?.print(&add, |out, invitation| {
                let (name, until) = (&invitation.name, invitation.expires.brief());
                if invitation.reusable {
                    out.line(format_args!(
                        "Run this on each runner. The code works until {until} UTC."
                    ))?;
                } else {
                    out.line(format_args!(
                        "Run this on {name}. The code works once, until {until} UTC."
                    ))?;
                }
                out.line("")?;
                out.heading(format_args!("  vault join URL --code {}", invitation.code))
            })?,
            Self::Remove(remove) => context.local()?.print(&remove, |out, removed| {
                out.line(format_args!("Removed {}. What it has sent stays.", removed.name))
            })?,
            Self::List => return list(context),
        };
        Ok(())
    }
}

fn list(context: &Context) -> Result<()> {
    let header = ["NAME", "STATUS", "LAST HEARD (UTC)", "EXPIRES (UTC)"];
    let none = "There are no recording hosts. `vault host add NAME` adds one.";
    context.table(&ListHosts {}, &header, none, |out, host| {
        let [heard, expires] =
            [host.last_heard, host.expires].map(|at| or_dash(at.map(Time::brief)));
        out.row(&[&host.name, &host.status, &heard, &expires])
    })
}
