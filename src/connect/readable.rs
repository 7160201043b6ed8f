//! The settings under which Codex's future delegations are plain text.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toml_edit::{InlineTable, Item, value};

use super::Codex;
use super::client::{Home, OUR_FOLDER};
use super::config::Config;
use crate::error::{Error, Result};
use crate::model::vocabulary;

vocabulary! {
    /// A way to make Codex delegate in plain text.
    Route {
        /// Delegate from inside the exec tool; needs Codex 0.164
        Exec = "exec",
        /// Use the older multi-agent tools, through a copy of the model catalog
        V1 = "v1",
    }
}

impl Route {
    /// The route that suits this Codex best.
    pub fn best_for(codex: &Codex) -> Self {
        if codex.is_at_least(EXEC_SINCE) { Self::Exec } else { Self::V1 }
    }

    /// The route that these settings select.
    pub(super) fn of(config: &Config) -> Option<Self> {
        let in_exec = config.get(&DIRECT_ONLY).and_then(Item::as_bool) == Some(false);
        our_catalog(config).map(|_| Self::V1).or(in_exec.then_some(Self::Exec))
    }
}

/// Selects [`Route::Exec`].
pub(super) fn select_exec(config: &mut Config, codex: &Codex) -> Result<()> {
    if !codex.is_at_least(EXEC_SINCE) {
        return Err(Error::failed(format_args!(
            "--readable exec needs Codex 0.{EXEC_SINCE} or later, and this is {}",
            codex.version()
        ))
        .hint("upgrade Codex, or use --readable v1"));
    }
    // The feature is either a switch, or a table that holds the switch.
    if let Some(enabled) = config.get(&FEATURE).and_then(Item::as_bool) {
        config.set(&FEATURE, value(InlineTable::from_iter([("enabled", enabled)])))?;
    }
    config.set(&DIRECT_ONLY, value(false))?;
    // Codex's own guidance says that these tools cannot be called from `exec`.
    config.set(&ROOT_HINT, value(format!("{ROOT_ROLE} {USAGE}")))?;
    config.set(&SUBAGENT_HINT, value(format!("{SUBAGENT_ROLE} {USAGE}")))
}

/// Selects [`Route::V1`], and returns the path and text of the catalog that it needs.
pub(super) fn select_v1(
    config: &mut Config,
    codex: &Codex,
    home: &Home,
) -> Result<(PathBuf, String)> {
    let mut catalog = codex.bundled_catalog()?;
    let models = catalog.get_mut("models").and_then(Value::as_array_mut).ok_or_else(|| {
        Error::failed(format_args!("the catalog of Codex {} lists no models", codex.version()))
            .hint("use --readable exec")
    })?;
    for model in models.iter_mut().filter_map(Value::as_object_mut) {
        model.insert("multi_agent_version".into(), json!("v1"));
    }
    let path = home.ours.join(format!("models-{}.json", codex.version()));
    config.set(&CATALOG, value(&*path.to_string_lossy()))?;
    Ok((path, catalog.to_string()))
}

/// Puts back what a route replaced, where the setting is still as it was `written`.
pub(super) fn restore(config: &mut Config, original: &Config, written: &Config) -> Result<()> {
    for path in [&CATALOG[..], &DIRECT_ONLY, &ROOT_HINT, &SUBAGENT_HINT] {
        let [now, was, ours] = [&*config, original, written].map(|config| {
            config.get(path).map(|item| (item.as_bool(), item.as_str().map(str::to_owned)))
        });
        // Our catalog is about to go, and Codex does not start without it.
        if (now == ours && now != was) || (path == CATALOG && our_catalog(config).is_some()) {
            match original.get(path) {
                Some(item) => config.set(path, item.clone())?,
                None => drop(config.remove(path)),
            }
            config.prune(path, original);
        }
    }
    if original.get(&FEATURE).is_some_and(Item::is_bool)
        && config.keys(&FEATURE) == ["enabled"]
        && let Some(enabled) = config.get(&FEATURE).and_then(|table| table["enabled"].as_bool())
    {
        config.set(&FEATURE, value(enabled))?;
    }
    Ok(())
}

/// The catalog that the settings name, if we made it, and the version of Codex that it came from.
pub(super) fn our_catalog(config: &Config) -> Option<(&Path, &str)> {
    let path = Path::new(config.get(&CATALOG)?.as_str()?);
    Some((path, catalog_version(path)?))
}

/// The version of Codex that a file came from, if it is a catalog of ours.
pub(super) fn catalog_version(path: &Path) -> Option<&str> {
    let version = path.file_name()?.to_str()?.strip_prefix("models-")?.strip_suffix(".json")?;
    path.parent()?.ends_with(OUR_FOLDER).then_some(version)
}

/// Before 0.164, Codex sends such a delegation as if it were ciphertext.
const EXEC_SINCE: u64 = 164;

const CATALOG: [&str; 1] = ["model_catalog_json"];
const FEATURE: [&str; 2] = ["features", "multi_agent_v2"];
const DIRECT_ONLY: [&str; 3] = ["features", "multi_agent_v2", "non_code_mode_only"];
const ROOT_HINT: [&str; 3] = ["features", "multi_agent_v2", "root_agent_usage_hint_text"];
const SUBAGENT_HINT: [&str; 3] = ["features", "multi_agent_v2", "subagent_usage_hint_text"];

const ROOT_ROLE: &str = "You are `/root`, and lead a team of agents. You answer to the user.";
const SUBAGENT_ROLE: &str = "You are a sub-agent in a team. Your final answer goes to your parent.";
const USAGE: &str = "All agents share one workspace, and their messages name their sender. To \
    start, message or wait for an agent, call tools.collaboration__* inside `exec`, as in `await \
    tools.collaboration__spawn_agent({task_name, message})`. Never call those tools directly.";
