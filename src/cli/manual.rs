//! `vault completions` and `vault man`, both drawn from the definitions that `--help` uses.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::{env, fs, io};

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use serde_json::json;

use super::context::Context;
use super::help::{self, EXIT_CODES, GROUPS};
use super::output::{Output, counted};
use crate::error::{AtPath, Result};

#[derive(clap::Args)]
pub(super) struct Completions {
    /// The shell that is to load it
    shell: Shell,
}

#[derive(clap::Args)]
pub(super) struct Manual {
    /// Where to write them; it is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // It may have been renamed, to live beside HashiCorp's.
        let program = PathBuf::from(env::args_os().next().unwrap_or_default());
        let name = program.file_name().and_then(OsStr::to_str).unwrap_or("vault");
        // The generator panics on a closed pipe, so it never gets to see one.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut help::command(), name, &mut script);
        Output::with(|out| out.raw(&script))
    }
}

impl Manual {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut root = help::command().disable_help_subcommand(true);
        root.build();
        fs::create_dir_all(&self.folder).at(&self.folder)?;
        let (mut pending, mut pages) = (vec![&root], 0);
        while let Some(command) = pending.pop() {
            // An empty date must be quoted, or the version is taken for it.
            let man = Man::new(command.clone()).date("\"\"").source(root.render_version().trim());
            let path = self.folder.join(man.get_filename());
            fs::write(&path, page(&man, command)?).at(&path)?;
            pending.extend(command.get_subcommands());
            pages += 1;
        }
        Output::one(context.json, &json!({ "folder": self.folder, "pages": pages }), |out| {
            out.line(format_args!("Wrote {} to {}.", counted(pages, "page"), self.folder.display()))
        })
    }
}

fn page(man: &Man, command: &Command) -> io::Result<Vec<u8>> {
    let (mut page, mut rest) = (Vec::new(), Roff::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    let called = command.get_bin_name().unwrap_or(command.get_name());
    match called.split_once(' ') {
        None => overview(&mut rest, command),
        Some((_, words)) => {
            if command.has_subcommands() {
                man.render_subcommands_section(&mut page)?;
            }
            let family = words.split(' ').take(1).flat_map(help::examples);
            examples(&mut rest, family.filter(|example| example.starts_with(called)));
            rest.control("SH", ["SEE ALSO"]).text([bold("vault"), roman("(1)")]);
        }
    }
    rest.to_writer(&mut page)?;
    Ok(page)
}

fn overview(roff: &mut Roff, root: &Command) {
    roff.control("SH", ["COMMANDS"]);
    for group in &GROUPS {
        roff.control("SS", [format!("{}, {}", group.title, group.audience).as_str()]);
        for (name, about) in group.commands(root) {
            roff.control("TP", []).text([bold(format!("vault-{name}")), roman("(1)")]);
            roff.text([roman(about)]);
        }
    }
    examples(roff, help::tour());
    roff.control("SH", ["EXIT STATUS"]);
    for (code, meaning) in EXIT_CODES.into_iter().enumerate() {
        roff.control("TP", []).text([bold(code.to_string())]).text([roman(meaning)]);
    }
}

fn examples(roff: &mut Roff, lines: impl Iterator<Item = String>) {
    let mut lines = lines.peekable();
    if lines.peek().is_some() {
        roff.control("SH", ["EXAMPLES"]).control("nf", []);
        lines.for_each(|line| _ = roff.text([roman(line)]));
        roff.control("fi", []);
    }
}
