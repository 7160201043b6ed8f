//! `vault ingest`

use std::path::{Path, PathBuf};

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use super::context::Context;
use super::output::{Output, counted, note, report};
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::ingest::{self, Observer, Report, Request};

#[derive(clap::Args)]
pub(super) struct Ingest {
    /// Logs, or folders of them, or - for standard input [default: Codex's and Claude Code's own folders]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Put new tasks in this project, whatever their folder
    #[arg(long, value_name = "NAME", value_parser = project_name)]
    project: Option<String>,
}

impl Ingest {
    pub fn run(self, context: &Context) -> Result<()> {
        let vault = context.open_vault()?;
        if self.paths.is_empty() && ingest::default_folders().is_empty() {
            note(
                "Found no Codex or Claude Code logs. Name their folder, or set CODEX_HOME or CLAUDE_CONFIG_DIR.",
            );
        }
        let style =
            ProgressStyle::with_template("Recording {wide_bar} {bytes}/{total_bytes} {eta:>4}")
                .map_err(Error::failed)?;
        let bar = Bar(ProgressBar::new(0).with_style(style));
        let done = match &self.paths[..] {
            [only] if only == "-" => {
                ingest::ingest_stream(&vault, std::io::stdin(), self.project.as_deref(), &bar)
            }
            paths if paths.iter().any(|path| path == "-") => {
                Err(Error::usage("standard input cannot be ingested together with files")
                    .hint("run `vault ingest -` on its own"))
            }
            _ => {
                ingest::ingest(&vault, &Request { paths: self.paths, project: self.project }, &bar)
            }
        };
        bar.0.finish_and_clear();
        let done = done?;
        super::storage::flush_or_say_so(&vault);
        let printed = Output::one(context.json, &done, |out| print(out, &done));
        if done.files_failed > 0 {
            let message = format!("{} could not be recorded", counted(done.files_failed, "file"));
            return Err(Error::new(ErrorKind::Incomplete, message));
        }
        printed
    }
}

fn print(out: &mut Output, done: &Report) -> Result<()> {
    out.heading(format_args!(
        "Recorded {} and {} ({} provider-encrypted) from {}, {}.",
        counted(done.tasks, "new task"),
        counted(done.messages, "new message"),
        done.provider_encrypted,
        counted(done.files_recorded, "file"),
        HumanBytes(done.bytes),
    ))?;
    let always = [
        counted(done.unparsed_lines, "unparsed line"),
        counted(done.files_skipped, "file") + " skipped",
    ];
    let sometimes = [
        (done.files_unchanged, "file", " unchanged"),
        (done.files_rewritten, "file", " rewritten (see `vault trail`)"),
        (done.unfinished_lines, "unfinished line", ""),
        (done.repeated_records, "record", " already held"),
        (done.taskless_records, "span", " of no task"),
        (done.unknown_records, "record", " of unknown type"),
    ];
    let sometimes = sometimes
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, rest)| counted(count, noun) + rest);
    out.line(format_args!(
        "{}.",
        always.into_iter().chain(sometimes).collect::<Vec<_>>().join(", ")
    ))
}

pub(super) fn project_name(name: &str) -> Result<String, &'static str> {
    Some(name.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("it is blank")
}

struct Bar(ProgressBar);

impl Observer for Bar {
    fn waiting(&self) {
        note("Waiting for another ingest to finish.");
    }

    fn found(&self, bytes: u64) {
        self.0.inc_length(bytes);
    }

    fn advanced(&self, bytes: u64) {
        self.0.inc(bytes);
    }

    fn failed(&self, path: &Path, error: &Error) {
        self.0.suspend(|| {
            Err::<(), _>(error.clone()).at(path).unwrap_or_else(|error| report(&error))
        });
    }
}
