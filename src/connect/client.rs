//! The clients that run hooks, and where each keeps its settings.

use std::path::{self, PathBuf};

use crate::error::{AtPath, Error, Result};
pub use crate::model::Client;
use crate::source::client_home;

impl Client {
    /// What its makers call it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Codex => "Codex",
            Self::Claude => "Claude Code",
        }
    }

    /// Its home folder, which need not exist.
    pub(super) fn home(self) -> Result<Home> {
        let (variable, default, hooks) = match self {
            Self::Codex => ("CODEX_HOME", ".codex", "hooks.json"),
            Self::Claude => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
        };
        let folder =
            client_home(variable, dirs::home_dir().as_deref(), default).ok_or_else(|| {
                Error::usage("there is no home folder").hint(format_args!("set {variable}"))
            })?;
        let folder = path::absolute(&folder).at(&folder)?;
        Ok(Home {
            client: self,
            hooks: folder.join(hooks),
            config: folder.join("config.toml"),
            ours: folder.join(OUR_FOLDER),
            folder,
        })
    }
}

/// The places in a client's home folder that concern us.
pub(super) struct Home {
    pub client: Client,
    pub folder: PathBuf,
    /// The JSON file that lists the hooks.
    pub hooks: PathBuf,
    /// Codex's other settings.
    pub config: PathBuf,
    /// Holds the receipt and the model catalog.
    pub ours: PathBuf,
}

pub(super) const OUR_FOLDER: &str = "audit-vault";
