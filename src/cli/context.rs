//! The options that every command takes, and how an operation reaches the vault.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use age::secrecy::SecretString;

use super::file::OutputFile;
use super::output::{Output, note};
use super::prompt::{self, Terminal};
use super::remote::{self, Remote};
use crate::error::{AtPath, Error, Result};
use crate::gate::{Gate, Intent, Lock};
use crate::model::Act;
use crate::ops::{Operation, Session, TestPolicy};
use crate::text;
use crate::vault::Vault;

#[derive(Clone, clap::Args)]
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
    /// Work through `vault serve` at this address
    #[arg(long, global = true, value_name = "URL", env = "AUDIT_VAULT_SERVER")]
    pub server: Option<String>,
    /// Who you are to the server
    #[arg(
        long = "as",
        global = true,
        value_name = "NAME",
        env = "AUDIT_VAULT_AS",
        hide_env_values = true
    )]
    pub person: Option<String>,
    /// Trust these certificates for the server, and not the system's
    #[arg(long, global = true, value_name = "FILE", env = "AUDIT_VAULT_CA_FILE")]
    pub ca_file: Option<PathBuf>,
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

    /// Starts a file that the user named, unless it would replace the vault or a key to it.
    pub fn output_file(&self, path: &Path) -> Result<OutputFile> {
        self.check_output(path)?;
        OutputFile::new(path)
    }

    /// Fails if a file of that name would be among the vault's own, or a key to it.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        let ours = [
            self.folder().ok(),
            self.keyring_folder().ok(),
            self.identity.clone(),
            self.passphrase_file.clone(),
        ];
        let ours: Vec<_> = ours.iter().flatten().flat_map(|path| path.canonicalize()).collect();
        let named = std::path::absolute(path)?;
        let mut places = named.ancestors().take(2).flat_map(Path::canonicalize);
        if places.any(|place| ours.contains(&place)) {
            let error = Error::usage("that is where the vault or a key to it is kept");
            return Err(error.hint("name a file somewhere else")).at(path);
        }
        Ok(())
    }

    pub fn open_vault(&self) -> Result<Vault> {
        Vault::open(&self.folder()?)
    }

    /// These options, for a command of the operator's. It has not even a dry run on a recording host.
    pub fn operating(&self) -> Result<Self> {
        let context = self.local()?;
        context.open_vault().iter().try_for_each(refuse_host).map(|()| context)
    }

    /// These options, for a command that only works on the vault's own machine. A server and a
    /// name in the environment are meant for other commands.
    pub fn local(&self) -> Result<Self> {
        if is_typed(self.server.as_ref(), "AUDIT_VAULT_SERVER") {
            return Err(Error::usage(
                "this command works on the vault's own folder, and not through a server",
            )
            .hint("run it on the vault's machine, without --server"));
        }
        let person = self.person.clone().filter(|person| is_typed(Some(person), "AUDIT_VAULT_AS"));
        Ok(Self { server: None, person, ..self.clone() })
    }

    /// Runs an operation through the server, or else here, unlocking the keyring if it needs that.
    pub fn run<O: Operation>(
        &self,
        operation: &O,
        mut emit: impl FnMut(O::Item) -> Result<()>,
    ) -> Result<()> {
        if let Some(remote) = Remote::new(self)? {
            return remote.run(operation, emit);
        }
        if let Some(intent) = operation.intent().filter(|_| self.person.is_some()) {
            return Err(remote::no_server(
                self,
                intent,
                "a reviewer works through a server, and none was named",
                None,
            ));
        }
        if self.person.is_some() && O::NAME != TestPolicy::NAME {
            note("Without --server this reads the vault's own folder, and --as changes nothing.");
        }
        let vault = self.open_vault()?;
        let gate = operation.intent().map(|intent| self.unlock(&vault, intent)).transpose()?;
        operation.run(&Session::local(&vault, gate.as_ref()), &mut emit)
    }

    /// Runs an operation and prints each item, as JSON or else with `print`. Returns how many.
    pub fn print<O: Operation>(
        &self,
        operation: &O,
        mut print: impl FnMut(&mut Output, O::Item) -> Result<()>,
    ) -> Result<u64> {
        let only_reads = operation.intent().is_none_or(|intent| intent.action == Act::Open);
        let (mut out, mut count) = (if only_reads { Output::listing() } else { Output::new() }, 0);
        let ran = self.run(operation, |item| {
            count += 1;
            if self.json { out.json(&item) } else { print(&mut out, item) }
        });
        ran.and(out.finish()).map(|()| count)
    }

    /// Runs an operation and prints its items as a table, or says that there are `none`.
    pub fn table<O: Operation>(
        &self,
        operation: &O,
        header: &[&str],
        none: &str,
        row: impl FnMut(&mut Output, O::Item) -> Result<()>,
    ) -> Result<()> {
        self.counted_table(operation, header, none, row).map(drop)
    }

    /// The same, and returns how many there were.
    pub fn counted_table<O: Operation>(
        &self,
        operation: &O,
        header: &[&str],
        none: &str,
        mut row: impl FnMut(&mut Output, O::Item) -> Result<()>,
    ) -> Result<u64> {
        let mut header = Some(header.iter().map(|title| title as _).collect::<Vec<_>>());
        let count = self.print(operation, |out, item| {
            header.take().map_or(Ok(()), |header| out.row(&header))?;
            row(out, item)
        })?;
        if count == 0 && !self.json {
            note(none);
        }
        Ok(count)
    }

    /// Whether to show a change before it is made. A script that has agreed wants only the result.
    pub fn shows_plans(&self) -> bool {
        !(self.json && self.yes)
    }

    /// Fails unless `--yes` was given or the person at the terminal agrees.
    pub fn confirm(&self, question: &str) -> Result<()> {
        match self.yes.then_some(true).or_else(|| prompt::confirm(question, false)) {
            Some(true) => Ok(()),
            Some(false) => Err(Error::failed("nothing was changed")),
            None => Err(Error::usage("this needs confirming, and there is no terminal to ask on")
                .hint("add --yes")),
        }
    }

    pub fn unlock(&self, vault: &Vault, intent: Intent<'_>) -> Result<Gate> {
        self.unlock_in(&self.keyring_folder()?, vault, intent)
    }

    /// Unlocks the keyring in another folder than the usual one.
    pub fn unlock_in(&self, keyring: &Path, vault: &Vault, intent: Intent<'_>) -> Result<Gate> {
        refuse_host(vault)?;
        // An option on the command line outranks the other's variable.
        let prefer_passphrase = !is_typed(self.identity.as_ref(), "AUDIT_VAULT_IDENTITY")
            && is_typed(self.passphrase_file.as_ref(), "AUDIT_VAULT_PASSPHRASE_FILE");
        let lock = match (self.identity.as_ref().filter(|_| !prefer_passphrase), &self.passphrase_file) {
            (Some(path), _) => Lock::identity(path, Terminal),
            (None, Some(path)) => read_passphrase(path).map(Lock::passphrase),
            (None, None) => prompt::secret("Keyring passphrase: ").map(Lock::passphrase).ok_or_else(|| {
                Error::refused("the keyring is locked, and there is no terminal to ask on")
                    .hint("the operator gives --identity FILE or --passphrase-file FILE; a reviewer gives --server URL")
            }),
        };
        Gate::unlock(vault, keyring, lock, intent)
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

fn refuse_host(vault: &Vault) -> Result<()> {
    let Some(centre) = vault.centre() else { return Ok(()) };
    Err(Error::refused("this is a recording host, and holds no key that can read")
        .hint(format!("do that at the centre; a reviewer gives --server {}", centre.url)))
}

/// Whether an option has a value that did not come from its variable.
fn is_typed(value: Option<&impl AsRef<OsStr>>, variable: &str) -> bool {
    value.is_some_and(|value| Some(value.as_ref()) != env::var_os(variable).as_deref())
}
