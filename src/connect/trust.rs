//! Codex runs a hook only if `config.toml` holds its hash, under a key that names its place in the
//! hook file. It skips any other without a word.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use sha2::{Digest, Sha256};
use toml_edit::{Item, value};

use super::client::Home;
use super::config::Config;
use super::hook_file::{HookFile, Placed};
use super::hooks::Hook;
use crate::error::Result;

/// The trust settings for one hook file.
pub(super) struct Trust {
    /// Codex resolves the links in its home's path only if `CODEX_HOME` is set, so the file may go
    /// by two names.
    names: Vec<PathBuf>,
}

impl Trust {
    pub fn new(home: &Home) -> Self {
        let resolved = home.folder.ancestors().find_map(|above| {
            Some(fs::canonicalize(above).ok()?.join(home.hooks.strip_prefix(above).ok()?))
        });
        let mut names: Vec<_> = [home.hooks.clone()].into_iter().chain(resolved).collect();
        names.dedup();
        Self { names }
    }

    /// Trusts and enables one hook.
    pub fn grant(&self, config: &mut Config, placed: &Placed, hash: &str) -> Result<()> {
        for key in self.keys(placed) {
            if !is_granted(config, &key, hash) {
                config.remove(&["hooks", "state", &key, "enabled"]);
                config.set(&["hooks", "state", &key, HASH], value(hash))?;
            }
        }
        Ok(())
    }

    /// Whether Codex would run the hook, as far as can be told without asking it.
    pub fn holds(&self, config: &Config, placed: &Placed) -> bool {
        self.keys(placed).any(|key| is_granted(config, &key, &hash(&placed.hook)))
    }

    /// Follows an edit of the hook file: the user's hooks take their settings to their new places,
    /// and the settings of our former hooks go. `granted` are the hashes that we last trusted.
    pub fn follow(
        &self,
        config: &mut Config,
        [before, after]: [&HookFile; 2],
        granted: &[String],
    ) -> Result<()> {
        let keys = |hooks: Vec<Placed>| -> Vec<_> {
            hooks.iter().flat_map(|placed| self.keys(placed)).collect()
        };
        let (were_ours, are_ours) = (keys(before.ours()), keys(after.ours()));
        for key in config.keys(&STATE) {
            let is_granted = trusted_hash(config, &key).is_some_and(|hash| {
                granted.iter().any(|granted| granted == hash) && self.covers(&key)
            });
            if (is_granted || were_ours.contains(&key)) && !are_ours.contains(&key) {
                config.remove(&["hooks", "state", &key]);
            }
        }
        // Hooks only ever move up, so in this order none lands on one that has yet to move.
        for (from, to) in keys(before.theirs()).iter().zip(keys(after.theirs())) {
            if *from != to {
                config.remove(&["hooks", "state", &to]);
                if let Some(state) = config.remove(&["hooks", "state", from]) {
                    config.set(&["hooks", "state", &to], state)?;
                }
            }
        }
        Ok(())
    }

    /// The keys that Codex may give a hook.
    pub fn keys(&self, placed: &Placed) -> impl Iterator<Item = String> {
        self.names.iter().map(|name| key(name, placed))
    }

    fn covers(&self, key: &str) -> bool {
        self.names.iter().any(|name| key.starts_with(&format!("{}:", name.display())))
    }
}

pub(super) fn key(file: &Path, placed: &Placed) -> String {
    let Placed { hook, group, index, .. } = placed;
    format!("{}:{}:{group}:{index}", file.display(), snake_case(&hook.event))
}

/// The hash that Codex gives one of our hooks: SHA-256 of compact JSON with sorted keys. This is
/// observed and not documented, so it is used only when there is no Codex to ask.
pub(super) fn hash(hook: &Hook) -> String {
    let mut handler = json!({ "async": false });
    hook.fields().for_each(|(name, value)| handler[name] = value.clone());
    let mut identity = json!({ "event_name": snake_case(&hook.event), "hooks": [handler] });
    if let Some(matcher) = &hook.matcher {
        identity["matcher"] = json!(matcher);
    }
    identity.sort_all_objects();
    format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())))
}

fn is_granted(config: &Config, key: &str, hash: &str) -> bool {
    let enabled = config.get(&["hooks", "state", key, "enabled"]).and_then(Item::as_bool);
    trusted_hash(config, key) == Some(hash) && enabled != Some(false)
}

fn trusted_hash<'a>(config: &'a Config, key: &str) -> Option<&'a str> {
    config.get(&["hooks", "state", key, HASH])?.as_str()
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

pub(super) const STATE: [&str; 2] = ["hooks", "state"];
const HASH: &str = "trusted_hash";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_one_that_codex_0_177_reported() {
        let hook = Hook {
            event: "PreToolUse".into(),
            matcher: Some("(spawn_agent|send_message|followup_task|send_input)$".into()),
            handler: json!({
                "type": "command", "command": "python3 /home/dev/rig/hook.py crash",
                "timeout": 2, "onFailure": "block",
            }),
        };
        let reported = "sha256:25b1288d7e8c2e3e5a8980443a7d871c046ab5c2549954b0cc215cf8b702866c";
        assert_eq!(hash(&hook), reported);
    }
}
