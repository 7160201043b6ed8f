//! The options that every command takes, and how an operation reaches the vault.

use std::env;
use std::path::{Path, PathBuf};

use age::secrecy::SecretString;

use super::output::Output;
use super::prompt::{self, Terminal};
use crate::error::{AtPath, Error, Result};
use crate::gate::{Caller, Gate, Intent, Lock};
use crate::model::Actor;
use crate::ops::{Operation, Session};
use crate::text;
use crate::vault::Vault;

#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub(super) struct Context {
    /// The folder that holds vault.db [default: audit-vault in your data folder]
    #[arg(long, global = true, value_name = "DIR", env = "AUDIT_VAULT_DIR")]
    vault: Option<PathBuf>,
    /// The folder that holds the keyring [default: keyring in the vault's folder]
    #[arg(long, global = true, value_name = "DIR", env = "AUDIT_VAULT_KEYRING")]
    keyring: Option<PathBuf>,
    /// An age, SSH or plugin identity that unlocks the keyring
    #[arg(long, global = true, value_name = "FILE", env = "AUDIT_VAULT_IDENTITY")]
    pub identity: Option<PathBuf>,
    /// Read the passphrase from this file instead of asking
    #[arg(long, global = true, value_name = "FILE", env = "AUDIT_VAULT_PASSPHRASE_FILE")]
    pub passphrase_file: Option<PathBuf>,
    /// Print JSON Lines
    #[arg(long, global = true)]
    pub json: bool,
    /// Confirm without asking
    #[arg(long, short, global = true)]
    pub yes: bool,
}

impl Context {
    pub fn folder(&self) -> Result<PathBuf> {
        let default = || Some(dirs::data_local_dir()?.join("audit-vault"));
        self.vault.clone().or_else(default).ok_or_else(|| {
            Error::usage("there is no home folder").hint("name the vault's folder with --vault")
        })
    }

    pub fn keyring_folder(&self) -> Result<PathBuf> {
        self.keyring.clone().map_or_else(|| Ok(self.folder()?.join("keyring")), Ok)
    }

    pub fn open_vault(&self) -> Result<Vault> {
        Vault::open(&self.folder()?)
    }

    /// Runs an operation, unlocking the keyring first if it needs that.
    pub fn run<O: Operation>(
        &self,
        operation: &O,
        mut emit: impl FnMut(O::Item) -> Result<()>,
    ) -> Result<()> {
        let vault = self.open_vault()?;
        let gate = operation.intent().map(|intent| self.unlock(&vault, intent)).transpose()?;
        let caller = Caller::local(if gate.is_some() { Actor::Operator } else { Actor::Anonymous });
        operation.run(&Session { vault: &vault, gate: gate.as_ref(), caller }, &mut emit)
    }

    /// Runs an operation and prints each item, as JSON or else with `print`. Returns how many.
    pub fn print<O: Operation>(
        &self,
        operation: &O,
        mut print: impl FnMut(&mut Output, O::Item) -> Result<()>,
    ) -> Result<u64> {
        let (mut out, mut count) = (Output::new(), 0);
        let ran = self.run(operation, |item| {
            count += 1;
            if self.json { out.json(&item) } else { print(&mut out, item) }
        });
        ran.and(out.finish()).map(|()| count)
    }

    fn unlock(&self, vault: &Vault, intent: Intent<'_>) -> Result<Gate> {
        // An option on the command line outranks the other's variable.
        let inherited = |path: &Option<PathBuf>, variable| {
            path.is_none() || *path == env::var_os(variable).map(PathBuf::from)
        };
        let prefer_passphrase = inherited(&self.identity, "AUDIT_VAULT_IDENTITY")
            && !inherited(&self.passphrase_file, "AUDIT_VAULT_PASSPHRASE_FILE");
        let lock =
            match (self.identity.as_ref().filter(|_| !prefer_passphrase), &self.passphrase_file) {
                (Some(path), _) => Lock::identity(path, Terminal),
                (None, Some(path)) => read_passphrase(path).map(Lock::passphrase),
                (None, None) => {
                    prompt::secret("Keyring passphrase: ").map(Lock::passphrase).ok_or_else(|| {
                        Error::refused("the keyring is locked, and there is no terminal to ask on")
                            .hint("give --identity FILE or --passphrase-file FILE")
                    })
                }
            };
        Gate::unlock(vault, &self.keyring_folder()?, lock, intent)
    }
}

/// Reads the one line of a passphrase file. White space around it is the editor's, not the user's.
pub(super) fn read_passphrase(path: &Path) -> Result<SecretString> {
    let text = text::read(path)?;
    match text.trim() {
        "" => {
            Err(Error::failed("it holds no passphrase")
                .hint("put the passphrase on its first line"))
            .at(path)
        }
        line if line.contains(['\n', '\r']) => {
            Err(Error::failed("it has more than one line").hint("leave only the passphrase in it"))
                .at(path)
        }
        line => Ok(line.into()),
    }
}
