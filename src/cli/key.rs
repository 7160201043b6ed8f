//! `vault key`

mod rotate;

use std::path::{Path, PathBuf};

use serde_json::json;

use super::context::{Context, read_passphrase};
use super::init::save_recovery_key;
use super::output::{Output, counted, note};
use super::prompt::{self, Terminal};
use crate::error::{Error, Result};
use crate::gate::{self, Intent, Lock, RecoveryKey};
use crate::model::{Act, Name};
use crate::text;

#[derive(clap::Subcommand)]
pub(super) enum Key {
    /// List the ways to unlock the keyring; needs no key
    List,
    /// Add a way to unlock the keyring; by default a passphrase
    Add(Add),
    /// Remove a way to unlock the keyring; unlock with one that is to stay
    Remove {
        /// Its name
        name: String,
        /// Say whether it could go, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Change one of the keyring's passphrases; any way to unlock will do
    Passwd {
        /// Which [default: the one that you unlock with, or the only one]
        name: Option<String>,
        /// Read the new passphrase from this file instead of asking
        #[arg(long, value_name = "FILE")]
        new_passphrase_file: Option<PathBuf>,
    },
    /// Rehearse a way to unlock: show that it can read this vault
    Check,
    /// Make a new key and reseal everything to it, or resume doing so
    Rotate(rotate::Rotate),
}

#[derive(clap::Args)]
pub(super) struct Add {
    /// What to call it [default: passphrase, recovery or identity]
    name: Option<Name>,
    /// Make a recovery key, and write it to this new file
    #[arg(long, group = "lock", value_name = "FILE")]
    recovery: Option<PathBuf>,
    /// An age or SSH public key, or a file that holds one
    #[arg(long, group = "lock", value_name = "KEY")]
    recipient: Option<String>,
    /// An age, SSH or plugin identity
    #[arg(long, group = "lock", value_name = "FILE")]
    new_identity: Option<PathBuf>,
    /// Read the new passphrase from this file instead of asking
    #[arg(long, group = "lock", value_name = "FILE")]
    new_passphrase_file: Option<PathBuf>,
}

const STILL_OPENS: &str = "Older copies of the keyring still open as they did. If one may be in the wrong hands, run `vault key rotate`.";

impl Key {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List => list(context),
            Self::Add(add) => add.run(context),
            Self::Remove { name, dry_run } => remove(context, &name, dry_run),
            Self::Passwd { name, new_passphrase_file } => {
                passwd(context, name.as_deref(), new_passphrase_file.as_deref())
            }
            Self::Check => check(context),
            Self::Rotate(rotate) => rotate.run(context),
        }
    }
}

impl Add {
    fn run(self, context: &Context) -> Result<()> {
        let vault = context.open_vault()?;
        let recovery = self.recovery.map(|path| (RecoveryKey::generate(), path));
        let key = match (&recovery, self.recipient, self.new_identity) {
            (Some((key, _)), ..) => Some(key.lock()),
            (_, Some(typed), _) => Some(Lock::recipient(&text::key_or_file(&typed)?)?),
            (.., Some(path)) => Some(Lock::identity(&path, Terminal)?),
            _ => None,
        };
        let gate = context.unlock(&vault, Intent::to(Act::AddKey))?;
        let lock = key.map_or_else(|| new_passphrase(self.new_passphrase_file.as_deref()), Ok)?;
        let default = if recovery.is_some() { RecoveryKey::NAME } else { lock.default_name() };
        let name = self.name.map_or_else(|| default.parse().map_err(Error::usage), Ok)?;
        let added = gate.add_key(&vault, &name, &lock, || {
            recovery.as_ref().map_or(Ok(()), |(key, path)| save_recovery_key(key, path))
        })?;
        let report = json!({ "added": name, "fingerprint": added.fingerprint });
        Output::one(context.json, &report, |out| {
            out.line(format_args!("Added {name}, with fingerprint {}.", added.fingerprint))?;
            if let Some((_, path)) = &recovery {
                out.line(format_args!("Wrote a recovery key to {}.", path.display()))?;
                out.line("Move it off this machine, which agents can read.")?;
            }
            out.line("Rehearse it with `vault key check`.")
        })
    }
}

fn list(context: &Context) -> Result<()> {
    let ways = gate::ways(&context.keyring_folder()?)?;
    Output::many(context.json, &ways, |out| {
        out.row(&[&"NAME", &"KIND"])?;
        ways.iter().try_for_each(|way| out.row(&[&way.name, &way.kind]))
    })
}

fn remove(context: &Context, name: &str, dry_run: bool) -> Result<()> {
    let vault = context.open_vault()?;
    let gate = context.unlock(&vault, Intent::to(Act::RemoveKey))?;
    if dry_run {
        gate.may_remove_key(name)?;
        return Output::one(context.json, &json!({ "would_remove": name }), |out| {
            out.line(format_args!("{name} would no longer unlock the keyring."))
        });
    }
    // Otherwise it goes to the gate unconfirmed, to be refused on the record.
    if gate.may_remove_key(name).is_ok() {
        context.confirm(&format!("Stop {name} from unlocking the keyring?"))?;
    }
    gate.remove_key(&vault, name)?;
    Output::one(context.json, &json!({ "removed": name }), |out| {
        out.line(format_args!("Removed {name}."))
    })?;
    note(STILL_OPENS);
    Ok(())
}

fn passwd(context: &Context, name: Option<&str>, file: Option<&Path>) -> Result<()> {
    let vault = context.open_vault()?;
    let gate = context.unlock(&vault, Intent::to(Act::ChangeKey))?;
    let changed = gate.change_key(&vault, name, &new_passphrase(file)?)?;
    let report = json!({ "changed": changed.name, "fingerprint": changed.fingerprint });
    Output::one(context.json, &report, |out| {
        out.line(format_args!(
            "Changed {}; its fingerprint is now {}.",
            changed.name, changed.fingerprint
        ))
    })?;
    note(STILL_OPENS);
    Ok(())
}

fn check(context: &Context) -> Result<()> {
    let vault = context.open_vault()?;
    let found = context.unlock(&vault, Intent::to(Act::CheckKey))?.check_key(&vault)?;
    Output::one(context.json, &found, |out| {
        out.line(format_args!(
            "{} (fingerprint {}) works: it holds key {}, and decrypted {}.",
            found.holder.name,
            found.holder.fingerprint,
            found.generation,
            counted(found.decrypted, "value")
        ))
    })
}

fn new_passphrase(file: Option<&Path>) -> Result<Lock> {
    let passphrase = match file {
        Some(path) => Some(read_passphrase(path)?),
        None => prompt::new_passphrase("New passphrase for the keyring: ")?,
    };
    passphrase.map(Lock::passphrase).ok_or_else(|| {
        Error::usage("this needs a new passphrase, and there is no terminal to ask on")
            .hint("give --new-passphrase-file FILE")
    })
}
