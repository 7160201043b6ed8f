//! `vault redact`

use std::io::{self, BufRead, Read};

use super::context::Context;
use super::output::Output;
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::source;
use crate::vault::Vault;

#[derive(clap::Args)]
#[command(
    after_help = "With --json, each line of input is a JSON string, and so is each line of output."
)]
pub(super) struct Redact {
    /// Mask this project's extra terms [default: those of every project]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
}

impl Redact {
    pub fn run(self, context: &Context) -> Result<()> {
        // It is worth trying out before there is a vault.
        let folder = context.folder().ok().filter(|folder| Vault::exists_in(folder));
        let vault = folder.map(|folder| Vault::open(&folder)).transpose()?;
        let policy = vault.map_or(Ok(Policy::default()), |vault| vault.charter()?.policy())?;
        let redactor = self
            .project
            .map_or_else(|| policy.redactor(), |name| policy.project(policy.name(&name)).redactor);
        let (mut input, mut out) = (io::stdin().lock(), Output::listing());
        if !context.json {
            let bytes = source::read_whole(input)?;
            out.line(redactor.summary(&encoding_rs::UTF_8.decode(&bytes).0))?;
            return out.finish();
        }
        for index in 0.. {
            let mut line = Vec::new();
            // The start of a longer line is no JSON string.
            if (&mut input).take(source::LINE_LIMIT as u64).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let (line, ..) = encoding_rs::UTF_8.decode(&line);
            if !line.trim().is_empty() {
                let text = source::json_string(&line).ok_or_else(|| {
                    Error::failed(format!("line {} is not a JSON string", index + 1))
                        .hint("put it in quotes, or leave out --json")
                })?;
                out.json(&redactor.summary(&text))?;
            }
        }
        out.finish()
    }
}
