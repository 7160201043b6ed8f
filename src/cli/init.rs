//! `vault init`

use std::path::{Path, PathBuf};

use age::secrecy::ExposeSecret;
use serde_json::json;
use zeroize::Zeroizing;

use super::context::{Context, read_passphrase};
use super::output::{Output, note};
use super::prompt::{self, Terminal};
use crate::error::{AtPath, Error, Result};
use crate::gate::{self, Lock, RecoveryKey};
use crate::os;

#[derive(clap::Args)]
pub(super) struct Init {
    /// Also make a recovery key, and write it to this new file
    #[arg(long, value_name = "FILE")]
    recovery_key: Option<PathBuf>,
}

impl Init {
    pub fn run(self, context: &Context) -> Result<()> {
        let (folder, keyring) = (context.folder()?, context.keyring_folder()?);
        let (mut names, mut to_show) = (Vec::new(), None);
        let vault = gate::create(&folder, &keyring, || {
            let mut locks: Vec<_> = chosen_locks(context)?
                .into_iter()
                .map(|lock| (lock.default_name(), lock))
                .collect();
            let key = RecoveryKey::generate();
            if let Some(path) = &self.recovery_key {
                save_recovery_key(&key, path)?;
                locks.push((RecoveryKey::NAME, key.lock()));
            } else if prompt::is_interactive()
                && (context.yes || prompt::confirm("Make a recovery key too?", true) == Some(true))
            {
                locks.push((RecoveryKey::NAME, key.lock()));
                to_show = Some(key);
            }
            names = locks.iter().map(|(name, _)| *name).collect();
            Ok(locks)
        })?;

        let charter = vault.charter()?;
        let made = json!({
            "vault": folder.to_string_lossy(), "keyring": keyring.to_string_lossy(), "unlocked_by": names,
            "origin": charter.origin(), "operator": charter.operator, "signer": charter.host,
        });
        Output::one(context.json, &made, |out| {
            out.heading(format_args!("Made a vault in {}", folder.display()))?;
            out.row(&[&"Keyring", &keyring.display()])?;
            out.row(&[&"Unlocked by", &names.join(", ")])?;
            out.row(&[&"Operator key", &charter.operator])?;
            out.line("")?;
            out.line("If the keyring or every way to unlock it is lost, nobody can ever read what was sealed.")?;
            if !names.contains(&RecoveryKey::NAME) {
                out.line(
                    "This vault has no recovery key; `vault key add --recovery FILE` makes one.",
                )?;
            }
            out.line(
                "The vault seals its own copy: the source logs stay on this disk in plain text.",
            )?;
            out.line("")?;
            out.line("Next: vault ingest")
        })?;
        if let Some(key) = to_show {
            note("");
            note(
                "This recovery key is shown once. Keep it off this machine, which agents can read.",
            );
            note("To use it, put it in a file and give that with --identity.");
            note("");
            note(key.to_secret().expose_secret());
        }
        Ok(())
    }
}

fn chosen_locks(context: &Context) -> Result<Vec<Lock>> {
    let identity =
        context.identity.as_deref().map(|path| Lock::identity(path, Terminal)).transpose()?;
    let mut passphrase = context.passphrase_file.as_deref().map(read_passphrase).transpose()?;
    if identity.is_none() && passphrase.is_none() {
        passphrase =
            Some(prompt::new_passphrase("Passphrase for the keyring: ")?.ok_or_else(|| {
                Error::usage("the keyring needs a lock, and there is no terminal to ask on")
                    .hint("give --identity FILE or --passphrase-file FILE")
            })?);
    }
    Ok(identity.into_iter().chain(passphrase.map(Lock::passphrase)).collect())
}

pub(super) fn save_recovery_key(key: &RecoveryKey, path: &Path) -> Result<()> {
    let line = Zeroizing::new([key.to_secret().expose_secret(), "\n"].concat());
    os::write_new(path, line.as_bytes()).at(path).map_err(|error| error.hint("name a new file"))
}
