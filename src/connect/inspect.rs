//! Whether a client's settings, as they are now, would record anything.

use std::fs;
use std::path::Path;

use serde::Serialize;
use toml_edit::Item;

use super::client::{Client, Home};
use super::config::Config;
use super::hook_file::{HookFile, Placed};
use super::hooks::{self, DELEGATION};
use super::receipt::Settings;
use super::trust::Trust;
use super::{Codex, Recorder, Route, edit, readable};
use crate::error::Result;
use crate::vault::Vault;

/// The state of one client's connection.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Connection {
    /// Whether the client's home folder exists.
    pub installed: bool,
    /// Whether its settings hold any hook of ours. They work only if there are no `problems`.
    pub connected: bool,
    /// The route by which Codex's delegations are readable.
    pub readable: Option<Route>,
    /// What stands in the way. Not being connected is not listed.
    pub problems: Vec<Problem>,
}

/// Something that is wrong, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// What is wrong, as one lower-case line.
    pub what: String,
    /// The command to run.
    pub next: String,
}

/// Examines a client's settings. If Codex is connected and on the `PATH`, it is asked too.
pub fn inspect(client: Client, vault_folder: &Path) -> Connection {
    let Ok(home) = client.home() else { return Connection::default() };
    let mut connection = Connection { installed: home.folder.is_dir(), ..Connection::default() };
    if let Err(error) = connection.examine(&home, vault_folder) {
        connection.problems.push(reconnect(client, error.message));
    }
    connection
}

/// Notices a model catalog that was copied from another version of Codex.
fn outdated_catalog(config: &Config, running_version: &str) -> Option<Problem> {
    let (_, version) = readable::our_catalog(config)?;
    (version != running_version).then(|| {
        recopy(format!(
            "the model catalog was copied from Codex {version}, and {running_version} now runs"
        ))
    })
}

/// How many days Claude Code keeps a transcript.
pub fn claude_keeps_days() -> u64 {
    const DEFAULT: u64 = 30;

    let set = || {
        let home = Client::Claude.home().ok()?;
        let file = HookFile::parse(&home, edit::read(&home.hooks).ok()?.as_deref()).ok()?;
        file.setting("cleanupPeriodDays").as_u64()
    };
    set().unwrap_or(DEFAULT)
}

impl Connection {
    fn examine(&mut self, home: &Home, vault: &Path) -> Result<()> {
        let (client, settings) = (home.client, Settings::read(home)?);
        let file = HookFile::parse(home, settings.hooks.as_deref())?;
        let ours = file.ours();
        self.connected = !ours.is_empty();
        let config = Config::parse(home, settings.config.as_deref())?;
        self.readable = Route::of(&config);
        if let Some((path, _)) = readable::our_catalog(&config).filter(|(path, _)| !path.exists()) {
            self.problems.push(recopy(format!("the model catalog {} is gone", path.display())));
        }
        if !self.connected {
            return Ok(());
        }

        let faults = faults(client, &ours, vault);
        self.problems.extend(faults.into_iter().map(|what| reconnect(client, what)));
        if let Some((setting, file)) = switched_off(home, &file, &config) {
            self.problems.push(Problem {
                what: format!("`{setting}` turns every hook of {} off", client.title()),
                next: format!("${{EDITOR:-vi}} {}", hooks::quote(file)?),
            });
        } else if client == Client::Codex {
            self.examine_codex(home, &config, &ours);
        }
        Ok(())
    }

    fn examine_codex(&mut self, home: &Home, config: &Config, ours: &[Placed]) {
        let (trust, codex) = (Trust::new(home), Codex::find(None).ok().flatten());
        let listing = codex.as_ref().and_then(|codex| codex.hooks(&home.folder).ok());
        let runs = |placed: &Placed| match &listing {
            Some(listing) => listing.runs(trust.keys(placed)),
            None => trust.holds(config, placed),
        };
        let skipped: Vec<_> =
            ours.iter().filter(|placed| !runs(placed)).map(|placed| &*placed.hook.event).collect();
        if !skipped.is_empty() {
            let events = skipped.join(", ");
            let what = format!("Codex skips our untrusted or disabled hook for {events}");
            self.problems.push(reconnect(home.client, what));
        }
        self.problems.extend(codex.and_then(|codex| outdated_catalog(config, codex.version())));
    }
}

/// The setting that turns all hooks off, if it is set, and its file.
pub(super) fn switched_off<'a>(
    home: &'a Home,
    hooks: &HookFile,
    config: &Config,
) -> Option<(&'static str, &'a Path)> {
    match home.client {
        Client::Codex => (config.get(&["features", "hooks"]).and_then(Item::as_bool)
            == Some(false))
        .then_some(("features.hooks = false", &home.config)),
        Client::Claude => {
            (hooks.setting("disableAllHooks") == true).then_some(("disableAllHooks", &home.hooks))
        }
    }
}

/// What is wrong with the hooks themselves.
fn faults(client: Client, ours: &[Placed], vault: &Path) -> Vec<String> {
    let (title, mut faults) = (client.title(), Vec::new());
    let resolve = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let wanted = Vault::open(vault).and_then(|vault| Recorder::new(&vault));
    let must_fail_closed = wanted.is_ok_and(|wanted| wanted.fails_closed);
    for Placed { hook, .. } in ours {
        let Some(found) = hook.recorder(client) else { continue };
        if !found.program.is_file() {
            faults.push(format!("{title}'s hooks run {}, which is gone", found.program.display()));
        }
        if resolve(&found.vault) != resolve(vault) {
            let other = found.vault.display();
            faults.push(format!("{title}'s hooks record into another vault, {other}"));
        } else if hook.event == DELEGATION && must_fail_closed && !found.fails_closed {
            faults.push(format!("the policy blocks, but {title} goes on if the hook crashes"));
        }
    }
    let is_hooked = |event: &str| {
        let matcher = (event == DELEGATION).then(|| hooks::delegating_tools(client));
        ours.iter().any(|at| at.hook.event == event && at.hook.matcher.as_deref() == matcher)
    };
    let missing: Vec<_> =
        hooks::events(client).iter().copied().filter(|event| !is_hooked(event)).collect();
    if !missing.is_empty() {
        faults.push(format!("{title} lacks our hook for {}", missing.join(", ")));
    }
    faults.sort();
    faults.dedup();
    faults
}

fn reconnect(client: Client, what: String) -> Problem {
    Problem { what, next: format!("vault connect {client}") }
}

fn recopy(what: String) -> Problem {
    Problem { what, next: "vault connect codex --readable v1".into() }
}
