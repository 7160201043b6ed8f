//! Adding, listing and removing recording hosts.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::Result;
use crate::gate::{HostInvitation, Intent};
use crate::model::{Act, Name};
use crate::roster::{self, Host};

/// Invites a recording host.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
pub struct AddHost {
    /// The name that its records will carry
    pub name: Name,
    /// Make a token that any number of short-lived hosts, such as CI runners, can join with
    #[arg(long)]
    pub reusable: bool,
    /// How long the code works, such as 30d [default: policy's code_lasts]
    #[arg(long, value_name = "SPAN", value_parser = humantime::parse_duration)]
    pub expires: Option<Duration>,
}

/// Removes a recording host, or a token and all who joined with it.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
pub struct RemoveHost {
    /// The host or token
    pub name: Name,
}

/// Every recording host and token.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListHosts {}

impl Operation for AddHost {
    const NAME: &'static str = "add-host";
    type Item = HostInvitation;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(Intent::to(Act::AddHost))
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, HostInvitation>) -> Result<()> {
        let Self { name, reusable, expires } = self;
        emit(session.gate()?.add_host(session.vault, &session.caller, name, *reusable, *expires)?)
    }
}

impl Operation for RemoveHost {
    const NAME: &'static str = "remove-host";
    type Item = Self;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(Intent::to(Act::RemoveHost))
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Self>) -> Result<()> {
        session.gate()?.remove_host(session.vault, &session.caller, &self.name)?;
        emit(self.clone())
    }
}

impl Operation for ListHosts {
    const NAME: &'static str = "hosts";
    type Item = Host;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Host>) -> Result<()> {
        session.require_oversight()?;
        roster::hosts(session.vault.store(), &*session.authority()?)?.into_iter().try_for_each(emit)
    }
}
