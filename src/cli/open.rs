//! `vault open`

use std::io::{self, IsTerminal};
use std::path::{Component, Path, PathBuf};

use console::Style;

use super::context::Context;
use super::file::OutputFile;
use super::output::{Output, counted, note};
use super::prompt;
use super::show::{ends, marks};
use crate::error::{AtPath, Error, Result};
use crate::gate::{FilePart, Files, Opened};
use crate::model::{Id, State};
use crate::ops;
use crate::os;
use crate::text::escape;

const INEXACT: &str =
    "Secrets or erased turns were left out, so these are not the source's exact bytes.";

#[derive(clap::Args)]
pub(super) struct Open {
    /// The vault's id for the task, the source's, or the start of either
    #[arg(value_name = "ID")]
    task: String,
    /// Why you need it; goes into the trail
    #[arg(long)]
    reason: Option<String>,
    /// Include the task's descendants
    #[arg(long)]
    tree: bool,
    /// Open at once, without approvals; it stays flagged until someone else signs it off
    #[arg(long)]
    break_glass: bool,
    /// Give the source log, byte for byte, instead of the messages
    #[arg(long)]
    transcript: bool,
    /// Write the log and its side files below this folder
    #[arg(long, value_name = "DIR", requires = "transcript")]
    out: Option<PathBuf>,
    /// Give this version of a log that was rewritten, instead of the latest
    #[arg(long, value_name = "N", requires = "transcript", conflicts_with = "tree")]
    file_version: Option<u32>,
}

impl Open {
    pub fn run(self, context: &Context) -> Result<()> {
        let (reason, break_glass) = (prompt::reason(self.reason)?, self.break_glass);
        if !self.transcript {
            let count = context.print(
                &ops::Open { task: self.task, reason, break_glass, tree: self.tree },
                print,
            )?;
            if count == 0 && !context.json {
                note("The task has no messages.");
            }
            return Ok(());
        }
        let files =
            Files { tree: self.tree, side_files: self.out.is_some(), version: self.file_version };
        let request = ops::OpenFiles { task: self.task, reason, break_glass, files };
        match &self.out {
            Some(folder) => write_files(context, &request, folder),
            None => print_files(context, &request),
        }
    }
}

fn print(out: &mut Output, Opened { message, text, sent_text, .. }: Opened) -> Result<()> {
    let title = format!("{} {}", message.kind, ends(&message));
    let time = format!("  {} UTC ", message.at.brief());
    out.styled(&[
        (Style::new().bold(), &title),
        (Style::new().dim(), &time),
        (Style::new().yellow(), marks(message.remarks()).trim_end()),
    ])?;
    match (text, message.state) {
        (Some(text), _) => out.quote(&text)?,
        (None, State::ProviderEncrypted) => {
            out.line("  Provider-encrypted: the model's provider encrypted this before the client logged it.")?;
            out.line("  Only the provider can read it; the vault keeps it as it was found.")?;
        }
        (None, State::Withheld) => out.line("  Withheld: policy said not to store its text.")?,
        (None, State::Erased) => out.line("  Erased by the operator.")?,
        (None, _) => out.line("  Absent: the log shows that it was sent, but not its text.")?,
    }
    if let Some(sent) = sent_text {
        out.line("  The sender's copy differs:")?;
        out.quote(&sent)?;
    }
    out.line("")
}

fn print_files(context: &Context, request: &ops::OpenFiles) -> Result<()> {
    let (terminal, mut masked) = (io::stdout().is_terminal(), false);
    let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
    context.print(request, |out, part| {
        masked |= part.masked;
        if !terminal {
            return out.raw(&part.bytes.0);
        }
        let mut text = String::with_capacity(
            decoder.max_utf8_buffer_length(part.bytes.0.len()).unwrap_or_default(),
        );
        let _ = decoder.decode_to_string(&part.bytes.0, &mut text, false);
        out.raw(escape(&text, &['\n', '\t']).as_bytes())
    })?;
    if masked {
        note(INEXACT);
    }
    Ok(())
}

fn write_files(context: &Context, request: &ops::OpenFiles, folder: &Path) -> Result<()> {
    let (mut written, mut masked) = (Vec::new(), false);
    let mut close = |open: Option<(Id, OutputFile)>| -> Result<()> {
        let Some((_, file)) = open else { return Ok(()) };
        // A sweep may have left some of a tree's files.
        let path = file.finish_new().map_err(|error| match error.hint {
            None => error.hint("nothing is overwritten; name another folder with --out"),
            Some(_) => error,
        })?;
        written.push(path.to_string_lossy().into_owned());
        Ok(())
    };
    let mut open: Option<(Id, OutputFile)> = None;
    context.run(request, |part| {
        masked |= part.masked;
        close(open.take_if(|(file, _)| *file != part.file))?;
        let (_, file) = match &mut open {
            Some(open) => open,
            None => open.insert((part.file, begin(folder, &part)?)),
        };
        file.write(&part.bytes.0)
    })?;
    close(open)?;
    if masked {
        note(INEXACT);
    }
    Output::one(context.json, &serde_json::json!({ "files": written }), |out| {
        written.iter().try_for_each(|path| out.line(path))?;
        out.line(format_args!("Wrote {}, in plain text.", counted(written.len() as u64, "file")))
    })
}

fn begin(folder: &Path, part: &FilePart) -> Result<OutputFile> {
    let name = Path::new(&part.name);
    if part.name.is_empty() || !name.components().all(|step| matches!(step, Component::Normal(_))) {
        return Err(Error::failed(format!(
            "a file was recorded as `{}`, which leads out of the folder",
            part.name
        )));
    }
    let path = folder.join(name);
    os::create_folders(path.parent().unwrap_or(folder)).at(folder)?;
    OutputFile::new(&path)
}
