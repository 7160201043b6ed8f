//! What `connect` found and what it left, kept so that `disconnect` can put the first back.
//!
//! It lies in the client's home, readable by its owner alone: it belongs to no one vault, and it
//! quotes settings that may hold secrets.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::client::{Client, Home};
use super::edit::{self, Edit};
use crate::error::{AtPath, Error, Result};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Receipt {
    /// The settings without us.
    pub original: Settings,
    /// The settings as we left them.
    pub written: Settings,
    /// The hashes that we told Codex to trust.
    pub granted: Vec<String>,
    /// Whether the client had no home folder.
    pub made_home: bool,
}

/// The text of a client's files. `None` is no file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Settings {
    pub hooks: Option<String>,
    pub config: Option<String>,
}

impl Receipt {
    /// A receipt that is lost or damaged is an empty one: our hooks can be removed without it.
    pub fn read(home: &Home) -> Result<Self> {
        let text = edit::read(&Self::path(home))?;
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
    }

    pub fn save(&self, home: &Home) -> Result<Edit> {
        let path = Self::path(home);
        Edit::to(&path, Some(serde_json::to_string(self).map_err(Error::failed).at(&path)?))
    }

    pub fn path(home: &Home) -> PathBuf {
        home.ours.join("receipt.json")
    }
}

impl Settings {
    pub fn read(home: &Home) -> Result<Self> {
        let config = match home.client {
            Client::Codex => edit::read(&home.config)?,
            Client::Claude => None,
        };
        Ok(Self { hooks: edit::read(&home.hooks)?, config })
    }

    /// The edits that lead from these settings to `after`.
    pub fn edits(self, after: Self, home: &Home) -> [Edit; 2] {
        [
            Edit { path: home.hooks.clone(), before: self.hooks, after: after.hooks },
            Edit { path: home.config.clone(), before: self.config, after: after.config },
        ]
    }
}
