//! `vault checkpoint` and `vault prove`

use std::path::{Path, PathBuf};

use super::context::Context;
use super::output::{Output, note};
use super::remote::Remote;
use crate::error::{Error, Result};
use crate::text::escape;
use crate::{ops, storage};

#[derive(clap::Args)]
pub(super) struct Checkpoint {
    /// Print the key that checks checkpoints, proofs and bundles, instead
    #[arg(long)]
    signer: bool,
    /// Write to this file instead of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Prove {
    #[command(flatten)]
    request: ops::Prove,
    /// Write to this file instead of standard output; its usual ending is .tlog-proof
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Checkpoint {
    pub fn run(self, context: &Context) -> Result<()> {
        context.run(&ops::TakeCheckpoint {}, |taken| {
            let text =
                if self.signer { format!("{}\n", taken.signer) } else { taken.checkpoint.clone() };
            deliver(context, &taken, &text, self.out.as_deref())
        })?;
        // A server copies its own.
        if self.signer || Remote::new(context)?.is_some() {
            return Ok(());
        }
        let copy = storage::anchor(&context.open_vault()?).map_err(|error| Error {
            message: format!("the checkpoint was not copied to the bucket: {error}"),
            ..error
        })?;
        copy.iter().for_each(|copy| note(format_args!("Copied to {copy}")));
        Ok(())
    }
}

impl Prove {
    pub fn run(self, context: &Context) -> Result<()> {
        context.run(&self.request, |proof| {
            deliver(context, &proof, &proof.to_string(), self.out.as_deref())
        })
    }
}

fn deliver(
    context: &Context,
    value: &impl serde::Serialize,
    text: &str,
    file: Option<&Path>,
) -> Result<()> {
    if let Some(path) = file {
        let mut file = context.output_file(path)?;
        file.write(text.as_bytes())?;
        file.finish()?;
    }
    Output::one(context.json, value, |out| {
        if file.is_some() { Ok(()) } else { out.raw(escape(text, &['\n']).as_bytes()) }
    })
}
