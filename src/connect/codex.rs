//! Questions to the installed Codex.

use std::fmt::Display;
use std::fs;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, Write};
use std::path::{self, Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::hook_file::{Placed, malformed};
use super::trust;
use crate::error::{AtPath, Error, Result};

/// A `codex` program that runs.
pub struct Codex {
    program: PathBuf,
    version: String,
}

/// What Codex makes of the hooks that it found.
#[derive(Deserialize)]
pub(super) struct Listing {
    hooks: Vec<Listed>,
    #[serde(default)]
    warnings: Vec<Value>,
    #[serde(default)]
    errors: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    key: String,
    current_hash: String,
    trust_status: String,
    enabled: bool,
}

impl Codex {
    /// The program that was `named`, which must run, or else the one on the `PATH`, if any.
    pub fn find(named: Option<&Path>) -> Result<Option<Self>> {
        let program = match named {
            // It is run from another folder.
            Some(path) if path.components().count() > 1 => path::absolute(path).at(path)?,
            name => name.unwrap_or(Path::new("codex")).to_owned(),
        };
        let said = match ask(Command::new(&program).arg("--version"), "", io::read_to_string) {
            Err(error) if error.kind() == ErrorKind::NotFound && named.is_none() => {
                return Ok(None);
            }
            said => said.map_err(|error| unanswered(&program, "--version", error))?,
        };
        let version = said.split_whitespace().find(|word| release(word).is_some());
        let version = version.ok_or_else(|| unanswered(&program, "--version", "no version"))?;
        Ok(Some(Self { version: version.to_owned(), program }))
    }

    /// Its version, such as `0.177.4`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Whether it is version 0.`minor` or later.
    pub(super) fn is_at_least(&self, minor: u64) -> bool {
        release(&self.version) >= Some((0, minor))
    }

    /// The model catalog that it was built with.
    pub(super) fn bundled_catalog(&self) -> Result<Value> {
        // The user's settings may name a catalog that this version cannot load.
        let (scratch, mut command) = (tempfile::tempdir()?, Command::new(&self.program));
        command.env("CODEX_HOME", scratch.path()).args(["debug", "models", "--bundled"]);
        ask(&mut command, "", |out| Ok(serde_json::from_reader(out)?))
            .map_err(|error| unanswered(&self.program, "debug models --bundled", error))
    }

    /// The hooks in the user's own settings.
    pub(super) fn hooks(&self, home: &Path) -> Result<Listing> {
        self.list(&mut Command::new(&self.program), home)
    }

    /// The hashes of these hooks in a hook file that is not in place yet. It is shown to Codex in
    /// a scratch home, so that a refusal comes before any change.
    pub(super) fn hashes(&self, file: &Path, text: &str, hooks: &[Placed]) -> Result<Vec<String>> {
        let scratch = tempfile::tempdir()?;
        let home = fs::canonicalize(scratch.path())?;
        let copy = home.join("hooks.json");
        fs::write(&copy, text).at(&copy)?;
        // With plugins on, a new home starts by downloading them.
        fs::write(home.join("config.toml"), "features.plugins = false\n").at(&home)?;
        let listing = self.list(Command::new(&self.program).env("CODEX_HOME", &home), &home)?;
        let hash = |placed: &Placed| {
            let listed = listing.hooks.iter().find(|hook| hook.key == trust::key(&copy, placed));
            listed.map(|hook| hook.current_hash.clone()).ok_or_else(|| match listing.complaint() {
                Some(why) => malformed(why.replace(&*copy.to_string_lossy(), "hooks.json")),
                None => Error::failed(format_args!(
                    "Codex {} would not load a {} hook from it",
                    self.version, placed.hook.event
                ))
                .hint("upgrade Codex; if only managed hooks are allowed, use --print"),
            })
        };
        hooks.iter().map(hash).collect::<Result<_>>().at(file)
    }

    fn list(&self, command: &mut Command, folder: &Path) -> Result<Listing> {
        let client = json!({ "name": "audit-vault", "version": env!("CARGO_PKG_VERSION") });
        let hello = json!({ "id": 1, "method": "initialize", "params": { "clientInfo": client } });
        let cwds = [folder.to_string_lossy()];
        let list = json!({ "id": 2, "method": "hooks/list", "params": { "cwds": cwds } });
        ask(command.arg("app-server"), &format!("{hello}\n{list}\n"), |out| {
            for line in out.lines() {
                let reply: Value = serde_json::from_str(&line?).unwrap_or_default();
                if let Some(refusal) = reply["error"]["message"].as_str() {
                    return Err(io::Error::other(refusal));
                }
                if reply["id"] == 2 {
                    return Ok(Listing::deserialize(&reply["result"]["data"][0])?);
                }
            }
            Err(io::Error::other("it ended without an answer"))
        })
        .map_err(|error| unanswered(&self.program, "app-server", error))
    }
}

impl Listing {
    /// Whether Codex will run the hook that has one of these keys.
    pub fn runs(&self, mut keys: impl Iterator<Item = String>) -> bool {
        let runs = |hook: &Listed| hook.enabled && hook.trust_status == "trusted";
        keys.any(|key| self.hooks.iter().any(|hook| hook.key == key && runs(hook)))
    }

    /// The first thing that Codex found wrong with its settings.
    pub fn complaint(&self) -> Option<String> {
        let first = self.errors.iter().chain(&self.warnings).next()?;
        let text = first.as_str().or(first["message"].as_str());
        Some(text.map_or_else(|| first.to_string(), str::to_owned))
    }
}

/// Runs a program until `read` has its answer, or for too long.
fn ask<T: Send + 'static>(
    command: &mut Command,
    request: &str,
    read: impl FnOnce(BufReader<ChildStdout>) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let mut complaints = tempfile::tempfile()?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(complaints.try_clone()?);
    let mut child = command.spawn()?;
    let (sender, receiver) = mpsc::channel();
    if let (Some(input), Some(output)) = (&mut child.stdin, child.stdout.take()) {
        // A program that has already gone is reported for its missing answer.
        let _ = input.write_all(request.as_bytes());
        thread::spawn(move || sender.send(read(BufReader::new(output))));
    }
    let answer = receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        Err(io::Error::other(format!("no answer in {} seconds", PATIENCE.as_secs())))
    });

    // The end of its input is what stops the server behind npm's launcher; a kill would not.
    drop(child.stdin.take());
    let asked = Instant::now();
    while child.try_wait()?.is_none() && asked.elapsed() < GRACE {
        thread::sleep(GRACE / 100);
    }
    child.kill()?;
    child.wait()?;

    answer.map_err(|error| {
        let mut said = String::new();
        let _ = complaints.rewind().and_then(|()| complaints.read_to_string(&mut said));
        match said.lines().rfind(|line| !line.trim().is_empty()) {
            Some(last) => io::Error::other(format!("{error} ({last})")),
            None => io::Error::other(error),
        }
    })
}

fn unanswered(program: &Path, arguments: &str, cause: impl Display) -> Error {
    Error::failed(format_args!("`{} {arguments}` failed: {cause}", program.display()))
        .hint("check that Codex starts, or name another with --codex PATH")
}

/// The major and minor number of a version that is also safe in a file name.
fn release(version: &str) -> Option<(u64, u64)> {
    let is_plain = version.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?).filter(|_| is_plain)
}

const PATIENCE: Duration = Duration::from_secs(20);
const GRACE: Duration = Duration::from_millis(500);
