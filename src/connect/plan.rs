//! Works out a connection or a disconnection in full, and then carries it out.

use std::fs;

use super::client::{Client, Home};
use super::config::Config;
use super::hook_file::HookFile;
use super::hooks::{DELEGATION, ON_FAILURE};
use super::inspect::switched_off;
use super::receipt::{Receipt, Settings};
use super::trust::{self, Trust};
use super::{Codex, Edit, Recorder, Route, readable};
use crate::error::{AtPath, Error, Result};

/// A change to one client's settings that has not been made yet.
pub struct Plan<'a> {
    home: Home,
    /// In an order in which the client can start after any of them.
    edits: Vec<Edit>,
    made_home: bool,
    readable: Option<Route>,
    /// Who is to confirm the result.
    codex: Option<&'a Codex>,
}

impl<'a> Plan<'a> {
    /// Makes `recorder`'s hooks our only ones, and selects a `route` if one is given.
    ///
    /// With no `codex` to ask, its hooks are trusted by hashes that we compute.
    pub fn connect(
        client: Client,
        recorder: &Recorder,
        codex: Option<&'a Codex>,
        route: Option<Route>,
    ) -> Result<Self> {
        let home = client.home()?;
        let (now, receipt) = (Settings::read(&home)?, Receipt::read(&home)?);
        let original = without_us(&home, &now, &receipt)?;
        let before = HookFile::parse(&home, now.hooks.as_deref())?;
        let mut config = Config::parse(&home, now.config.as_deref())?;
        if let Some((setting, file)) = switched_off(&home, &before, &config) {
            return Err(Error::failed(format_args!("`{setting}` turns every hook off"))
                .hint("remove that setting, and run the command again"))
            .at(file);
        }

        let hooks = HookFile::parse(&home, now.hooks.as_deref())?;
        hooks.install(&recorder.hooks(client, knows_on_failure(codex, &before))?).at(&home.hooks)?;
        let mut written = Settings { hooks: Some(hooks.text()), config: None };
        let (mut granted, mut edits) = (Vec::new(), Vec::new());
        let old_catalog = readable::our_catalog(&config).map(|(path, _)| path.to_owned());
        if client == Client::Codex {
            if let Some(route) = route {
                edits.extend(select(route, &mut config, codex, &home, [&original, &now])?);
            }
            let (trust, ours) = (Trust::new(&home), hooks.ours());
            granted = match codex {
                Some(codex) => codex.hashes(&home.hooks, &hooks.text(), &ours)?,
                None => ours.iter().map(|placed| trust::hash(&placed.hook)).collect(),
            };
            trust.follow(&mut config, [&before, &hooks], &receipt.granted)?;
            for (placed, hash) in ours.iter().zip(&granted) {
                trust.grant(&mut config, placed, hash)?;
            }
            written.config = Some(config.text());
        }

        let made_home = receipt.made_home || !home.folder.exists();
        if written != now {
            let written = written.clone();
            edits.insert(0, Receipt { original, written, granted, made_home }.save(&home)?);
        }
        edits.extend(now.edits(written, &home));
        if let Some(old) = old_catalog.filter(|old| old.starts_with(&home.ours))
            && readable::our_catalog(&config).is_none_or(|(new, _)| new != old)
        {
            edits.push(Edit::to(&old, None)?);
        }
        edits.retain(|edit| edit.before != edit.after);
        Ok(Self { home, edits, made_home, readable: Route::of(&config), codex })
    }

    /// Takes out all that [`Plan::connect`] put in, and keeps what the user has changed since.
    pub fn disconnect(client: Client) -> Result<Self> {
        let home = client.home()?;
        let (now, receipt) = (Settings::read(&home)?, Receipt::read(&home)?);
        // A fault in settings that we never touched is not ours to complain of.
        let is_touched = receipt.written.hooks.is_some()
            || now.hooks.as_ref().is_some_and(|hooks| hooks.contains("--vault"));
        let original = match without_us(&home, &now, &receipt) {
            Err(_) if !is_touched => now.clone(),
            original => original?,
        };
        let mut edits = Vec::from(now.edits(original, &home));
        for file in fs::read_dir(&home.ours).into_iter().flatten() {
            let path = file.at(&home.ours)?.path();
            if readable::catalog_version(&path).is_some() {
                edits.push(Edit::to(&path, None)?);
            }
        }
        edits.push(Edit::to(&Receipt::path(&home), None)?);
        edits.retain(|edit| edit.before != edit.after);
        Ok(Self { home, edits, made_home: receipt.made_home, readable: None, codex: None })
    }

    /// Whose settings these are.
    pub fn client(&self) -> Client {
        self.home.client
    }

    /// Whether everything is already as it should be.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// The changes to the user's own files.
    pub fn settings(&self) -> impl Iterator<Item = &Edit> {
        self.edits.iter().filter(|edit| !edit.path.starts_with(&self.home.ours))
    }

    /// The changes to the files that we keep beside them.
    pub fn own_files(&self) -> impl Iterator<Item = &Edit> {
        self.edits.iter().filter(|edit| edit.path.starts_with(&self.home.ours))
    }

    /// The route that a connection leaves selected.
    pub fn readable(&self) -> Option<Route> {
        self.readable
    }

    /// Makes the change, and has Codex confirm that it will run our hooks. If anything fails, the
    /// files are put back.
    pub fn apply(&self) -> Result<()> {
        let mut done = 0;
        let applied = self.edits.iter().try_for_each(|edit| edit.apply().map(|()| done += 1));
        let outcome = applied.and_then(|()| self.confirm()).map_err(|error| {
            match self.edits[..done].iter().rev().try_for_each(|edit| edit.reversed().apply()) {
                Ok(()) => error,
                Err(stuck) => Error::failed(format_args!("{error}; undoing failed too: {stuck}"))
                    .hint(format_args!("run `vault disconnect {}`", self.home.client)),
            }
        });
        // These fail, as they should, unless the folder is empty.
        let _ = fs::remove_dir(&self.home.ours);
        if self.made_home {
            let _ = fs::remove_dir(&self.home.folder);
        }
        outcome
    }

    fn confirm(&self) -> Result<()> {
        let Some(codex) = self.codex else { return Ok(()) };
        let (trust, listing) = (Trust::new(&self.home), codex.hooks(&self.home.folder)?);
        let hooks = HookFile::parse(&self.home, Settings::read(&self.home)?.hooks.as_deref())?;
        if hooks.ours().iter().all(|placed| listing.runs(trust.keys(placed))) {
            return Ok(());
        }
        let why = listing.complaint().unwrap_or_else(|| "it does not list them as trusted".into());
        Err(Error::failed(format_args!(
            "Codex would skip the hooks, so nothing was changed: {why}"
        ))
        .hint("check that Codex starts; if only managed hooks are allowed, use --print"))
    }
}

/// Whether to use `onFailure`. An older Codex accepts it but leaves it out of the hash, so an
/// upgrade would silently end its trust in the very hook that guards delegations.
fn knows_on_failure(codex: Option<&Codex>, hooks: &HookFile) -> bool {
    /// The first version that is known to honour it.
    const SINCE: u64 = 177;

    let is_in_use = || {
        let mut guards = hooks.ours().into_iter().filter(|placed| placed.hook.event == DELEGATION);
        guards.any(|placed| placed.hook.handler.get(ON_FAILURE).is_some())
    };
    codex.map_or_else(is_in_use, |codex| codex.is_at_least(SINCE))
}

/// Selects a route in place of any other that we set, and returns the file that it needs.
fn select(
    route: Route,
    config: &mut Config,
    codex: Option<&Codex>,
    home: &Home,
    [original, now]: [&Settings; 2],
) -> Result<Option<Edit>> {
    let codex = codex.ok_or_else(|| {
        Error::failed("--readable depends on Codex's version, and there is no `codex` on the PATH")
            .hint("name it with --codex PATH")
    })?;
    if Route::of(config) != Some(route) {
        let parse = |settings: &Settings| Config::parse(home, settings.config.as_deref());
        readable::restore(config, &parse(original)?, &parse(now)?)?;
    }
    match route {
        Route::Exec => readable::select_exec(config, codex).map(|()| None),
        Route::V1 => {
            let (path, catalog) = readable::select_v1(config, codex, home)?;
            Edit::to(&path, Some(catalog)).map(Some)
        }
    }
}

/// The settings less all that is ours. A file that is as we left it gets its old bytes back.
fn without_us(home: &Home, now: &Settings, receipt: &Receipt) -> Result<Settings> {
    let Receipt { original, written, granted, .. } = receipt;
    let hook_file = |settings: &Settings| HookFile::parse(home, settings.hooks.as_deref());
    let config_file = |settings: &Settings| Config::parse(home, settings.config.as_deref());

    let (before, hooks) = (hook_file(now)?, hook_file(now)?);
    hooks.uninstall(&hook_file(original)?);
    let (mut config, old_config) = (config_file(now)?, config_file(original)?);
    let unedited = config.text();
    Trust::new(home).follow(&mut config, [&before, &hooks], granted)?;
    readable::restore(&mut config, &old_config, &config_file(written)?)?;
    if config.text() != unedited {
        config.prune(&trust::STATE, &old_config);
    }

    let hooks = match () {
        () if now.hooks.is_some() && now.hooks == written.hooks => original.hooks.clone(),
        () if before.ours().is_empty() => now.hooks.clone(),
        () if hooks.is_empty() && original.hooks.is_none() => None,
        () => Some(hooks.text()),
    };
    let config = match config.text() {
        _ if now.config.is_some() && now.config == written.config => original.config.clone(),
        text if text == unedited => now.config.clone(),
        text if text.trim().is_empty() && original.config.is_none() => None,
        text => Some(text),
    };
    Ok(Settings { hooks, config })
}
