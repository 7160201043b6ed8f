//! `vault key`

use std::path::PathBuf;

use serde_json::json;

use super::context::Context;
use super::init::save_recovery_key;
use super::output::Output;
use crate::error::Result;
use crate::gate::{Intent, RecoveryKey};
use crate::model::Act;

#[derive(clap::Subcommand)]
pub(super) enum Key {
    /// Add a way to unlock the keyring
    Add {
        /// Make a recovery key, and write it to this new file
        #[arg(long, value_name = "FILE")]
        recovery: PathBuf,
    },
}

impl Key {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self::Add { recovery } = self;
        let (vault, key) = (context.open_vault()?, RecoveryKey::generate());
        let gate = context.unlock(&vault, Intent::to(Act::AddKey))?;
        gate.add_recovery_key(&vault, &context.keyring_folder()?, &key, || {
            save_recovery_key(&key, &recovery)
        })?;
        Output::one(context.json, &json!({ "added": RecoveryKey::NAME }), |out| {
            out.line(format_args!("Wrote a recovery key to {}.", recovery.display()))?;
            out.line("Move it off this machine, which agents can read.")
        })
    }
}
