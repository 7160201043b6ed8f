//! `vault export`

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use indicatif::HumanBytes;
use serde_json::json;

use super::context::Context;
use super::file::OutputFile;
use super::output::Output;
use super::prompt;
use crate::error::{Error, Result};
use crate::model::{Bytes, Format};
use crate::ops::{self, ExportPart};
use crate::text;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Export {
    #[command(flatten)]
    request: ops::Export,
    /// Write to this file, whole or not at all, instead of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// With ocsf: keep running, and print events as they are recorded
    #[arg(long, conflicts_with = "out")]
    follow: bool,
}

impl Export {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self { mut request, out, follow } = self;
        if follow && request.format != Format::Ocsf {
            return Err(Error::usage("--follow goes only with --format ocsf"));
        }
        if let Some(to) = &request.to {
            request.to = Some(text::key_or_file(to)?);
            request.reason = Some(prompt::reason(request.reason)?);
        }
        request.check()?;
        match out {
            Some(path) => save(context, &request, &path),
            None if request.format == Format::Bundle && io::stdout().is_terminal() => {
                Err(Error::usage("a bundle is an archive, and this is a terminal")
                    .hint("name a file with --out"))
            }
            None => print(context, request, follow),
        }
    }
}

fn save(context: &Context, request: &ops::Export, path: &Path) -> Result<()> {
    let (mut file, mut size) = (Some(context.output_file(path)?), 0);
    context.run(request, |part| match part {
        ExportPart::Bytes(Bytes(bytes)) => {
            size += bytes.len() as u64;
            file.as_mut().map_or(Ok(()), |file| file.write(&bytes))
        }
        ExportPart::End { entry, through } => {
            file.take().map_or(Ok(()), OutputFile::finish)?;
            let saved = json!({ "file": path.to_string_lossy(), "bytes": size, "entry": entry, "through": through });
            Output::one(context.json, &saved, |out| {
                out.line(format_args!("Wrote {} ({}), covering {}. The export is entry {entry} of the trail.", path.display(), HumanBytes(size), request.period))
            })
        }
    })
}

fn print(context: &Context, mut request: ops::Export, follow: bool) -> Result<()> {
    const PAUSE: Duration = Duration::from_millis(500);

    let mut out = io::stdout().lock();
    loop {
        let mut end = None;
        context.run(&request, |part| {
            match part {
                ExportPart::Bytes(Bytes(bytes)) => out.write_all(&bytes)?,
                ExportPart::End { entry, through } => end = Some((entry, through)),
            }
            Ok(())
        })?;
        out.flush()?;
        let Some((entry, through)) = end.filter(|_| follow) else { return Ok(()) };
        (request.continues, request.after) = (Some(entry), Some(through));
        thread::sleep(PAUSE);
    }
}
