//! `vault join` and `vault push`

use serde_json::json;

use super::context::Context;
use super::output::{Output, counted};
use crate::api::Proof;
use crate::client::Client;
use crate::error::{Error, Result};
use crate::host;

#[derive(clap::Args)]
pub(super) struct Join {
    /// The address of the centre's `vault serve`
    url: String,
    /// What `vault host add` printed
    #[arg(long, env = "AUDIT_VAULT_JOIN_CODE", hide_env_values = true)]
    code: String,
}

#[derive(clap::Args)]
pub(super) struct Push {
    /// Go on although the centre's history is not the one that this host saw, as after a restore
    #[arg(long)]
    accept: bool,
    /// Do nothing if another push is already waiting its turn.
    #[arg(long, hide = true, conflicts_with = "accept")]
    background: bool,
}

impl Join {
    pub fn run(self, context: &Context) -> Result<()> {
        let url = self.url.parse().map_err(Error::usage)?;
        let code = self.code.parse().map_err(|why| Error::usage(format!("--code: {why}")))?;
        let client = Client { url, ca_file: context.ca_file.clone(), proof: Proof::None };
        let folder = context.folder()?;
        let mandate = host::join(&folder, &client, &code)?;
        let (name, operator) = (&mandate.name, &mandate.charter.operator);
        let report = json!({ "name": name, "vault": folder, "operator": operator });
        Output::one(context.json, &report, |out| {
            out.line(format_args!("Joined {} as {name}.", client.url))?;
            out.row(&[&"Spool", &folder.display()])?;
            out.row(&[&"Operator", operator])?;
            out.line("")?;
            out.line("Next: `vault connect codex` or `vault connect claude`; then `vault ingest && vault push` for earlier sessions.")
        })
    }
}

impl Push {
    pub fn run(self, context: &Context) -> Result<()> {
        let vault = context.open_vault()?;
        if self.background {
            return host::push_unless_queued(&vault);
        }
        let pushed = host::push(&vault, self.accept)?;
        Output::one(context.json, &pushed, |out| {
            out.line(format_args!(
                "Pushed {} ({}). The centre has everything; policy version {} is in force.",
                counted(pushed.records, "record"),
                indicatif::HumanBytes(pushed.bytes),
                pushed.policy_version
            ))
        })
    }
}
