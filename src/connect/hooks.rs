//! Which hooks we ask a client to run, and how to know them again.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Value, json};

use super::Client;
use crate::error::{AtPath, Error, Result};
use crate::vault::Vault;

/// The program and the vault that hooks record with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorder {
    pub(super) program: PathBuf,
    pub(super) vault: PathBuf,
    /// Whether a delegation is blocked when the program crashes or is missing.
    pub(super) fails_closed: bool,
}

impl Recorder {
    /// This program, recording into `vault` as its policy demands.
    pub fn new(vault: &Vault) -> Result<Self> {
        Ok(Self {
            program: env::current_exe()?,
            vault: fs::canonicalize(vault.folder()).at(vault.folder())?,
            fails_closed: vault.charter()?.policy()?.blocks_anywhere(),
        })
    }

    /// What a hook's command records with, if the hook is one of ours.
    pub(super) fn of(command: &str, client: Client) -> Option<Self> {
        let words = shlex::split(command)?;
        match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [program, "hook", name, "--vault", vault, rest @ ..] if *name == client.as_str() => {
                let fails_closed = rest.ends_with(&["exit", "2;", "}"]);
                Some(Self { program: program.into(), vault: vault.into(), fails_closed })
            }
            _ => None,
        }
    }

    /// Every hook that the client needs. With `on_failure`, Codex also blocks on a timeout.
    pub(super) fn hooks(&self, client: Client, on_failure: bool) -> Result<Vec<Hook>> {
        let (program, vault) = (quote(&self.program)?, quote(&self.vault)?);
        let record = format!("{program} hook {client} --vault {vault}");
        let hook = |&event: &&str| {
            let guards = event == DELEGATION && self.fails_closed;
            let command = match event {
                DELEGATION if guards => format!("{record} || {{ echo '{BLOCKED}' >&2; exit 2; }}"),
                DELEGATION => record.clone(),
                // Exit 2 would hand our complaint to the agent as its next instruction.
                _ => format!("{record} || exit 1"),
            };
            let timeout = if event == "SessionEnd" { LAST_TIMEOUT } else { TIMEOUT };
            let mut handler = json!({ "type": "command", "command": command, "timeout": timeout });
            if guards && on_failure {
                handler[ON_FAILURE] = json!("block");
            }
            let matcher = (event == DELEGATION).then(|| delegating_tools(client).to_owned());
            Hook { event: event.to_owned(), matcher, handler }
        };
        Ok(events(client).iter().map(hook).collect())
    }
}

/// One handler, and when it runs.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Hook {
    pub event: String,
    pub matcher: Option<String>,
    pub handler: Value,
}

impl Hook {
    /// What it records with, if it is one of ours.
    pub fn recorder(&self, client: Client) -> Option<Recorder> {
        Recorder::of(self.handler["command"].as_str()?, client)
    }

    /// The handler's fields, in the order in which people write them.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        let names = ["type", "command", "timeout", ON_FAILURE];
        names.into_iter().filter_map(|name| Some((name, self.handler.get(name)?)))
    }
}

pub(super) fn events(client: Client) -> &'static [&'static str] {
    match client {
        Client::Codex => &[DELEGATION, "SessionStart", "SubagentStop", "Stop", "SessionEnd"],
        Client::Claude => {
            &[DELEGATION, "SessionStart", "SubagentStop", "Stop", "StopFailure", "SessionEnd"]
        }
    }
}

pub(super) fn delegating_tools(client: Client) -> &'static str {
    match client {
        // Codex puts a namespace before some of these, with no separator.
        Client::Codex => "(spawn_agent|send_message|followup_task|send_input)$",
        Client::Claude => "^(Task|Agent|SendMessage)$",
    }
}

/// A path as one word of a shell command.
pub(super) fn quote(path: &Path) -> Result<String> {
    let quoted = path.to_str().and_then(|path| shlex::try_quote(path).ok());
    let fault = || Error::failed("a hook cannot name this path").hint("give it a UTF-8 name");
    quoted.map(Into::into).ok_or_else(fault).at(path)
}

pub(super) const DELEGATION: &str = "PreToolUse";
pub(super) const ON_FAILURE: &str = "onFailure";

const BLOCKED: &str = "The audit vault blocked this delegation. Ask the user to run: vault status";

/// Seconds. Above `vault hook`'s own deadline, because clients let a hook that times out pass.
const TIMEOUT: u64 = 10;
/// The most that Codex allows at the end of a session.
const LAST_TIMEOUT: u64 = 3;
