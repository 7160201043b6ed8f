//! The ways to unlock the keyring. It is only ever stored age-encrypted, one copy for each.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use age::encrypted::EncryptedIdentity;
use age::secrecy::{ExposeSecret, SecretString};
use age::{Callbacks, DecryptError, Decryptor, Identity, IdentityFile, Recipient};
use zeroize::Zeroizing;

use super::keyring::Keyring;
use crate::error::{AtPath, Error, Result};
use crate::{os, text};

/// Pinned, because age calibrates scrypt to the machine, and a slower one may then refuse the file.
const WORK_FACTOR: u8 = 18;
/// Leaves room for a copy that stock `age` made on a fast machine.
const MOST_WORK: u8 = 22;

/// Something that unlocks one copy of the keyring.
pub struct Lock(Kind);

enum Kind {
    Passphrase(SecretString),
    Identity {
        identities: Vec<Box<dyn Identity>>,
        /// Not every identity that can decrypt gives a recipient.
        recipients: Result<Vec<Box<dyn Recipient + Send>>>,
    },
}

/// A key to print and put away.
pub struct RecoveryKey(age::pq::Identity);

impl RecoveryKey {
    /// What the keyring's copy under this key is called.
    pub const NAME: &str = "recovery";

    /// Makes one.
    pub fn generate() -> Self {
        Self(age::pq::Identity::generate())
    }

    /// The key, as one line of an age identity file.
    pub fn to_secret(&self) -> SecretString {
        self.0.to_string()
    }

    /// The lock that it opens.
    pub fn lock(&self) -> Lock {
        Lock(Kind::Identity {
            identities: vec![Box::new(self.0.clone())],
            recipients: Ok(vec![Box::new(self.0.to_public())]),
        })
    }
}

impl Lock {
    /// A passphrase.
    pub fn passphrase(passphrase: SecretString) -> Self {
        Self(Kind::Passphrase(passphrase))
    }

    /// The age, SSH or plugin identities in a file. `callbacks` asks for any PIN or passphrase.
    pub fn identity(path: &Path, callbacks: impl Callbacks) -> Result<Self> {
        let name = path.display().to_string();
        let encrypted = fs::metadata(path)
            .is_ok_and(|file| file.is_file() && file.len() < 1 << 20)
            .then(|| fs::read(path))
            .transpose()
            .at(path)?;
        let encrypted = encrypted.map(Zeroizing::new).unwrap_or_default();
        let armored = age::armor::ArmoredReader::new(&encrypted[..]);
        let locked = Decryptor::new_buffered(armored).ok();
        if let Some(file) =
            locked.and_then(|file| EncryptedIdentity::new(file, callbacks.clone(), Some(MOST_WORK)))
        {
            return Self::from_file(file.decrypt(Some(&name)).map_err(Error::refused).at(path)?)
                .at(path);
        }

        let text = text::read(path)?;
        let tidy = Zeroizing::new(
            text.lines()
                .map(str::trim)
                .skip_while(|line| line.is_empty())
                .flat_map(|line| [line, "\n"])
                .collect::<String>(),
        );
        match age::ssh::Identity::from_buffer(tidy.as_bytes(), Some(name)) {
            Ok(age::ssh::Identity::Unsupported(_)) => {
                Err(Error::failed("age does not support this kind of SSH key")
                    .hint("use an Ed25519 or RSA key in OpenSSH format"))
                .at(path)
            }
            Ok(key) => {
                #[expect(
                    deprecated,
                    reason = "an organisation's existing SSH key is a way to unlock"
                )]
                let recipient = age::ssh::Recipient::try_from(key.clone());
                let recipients = recipient.map(|recipient| vec![Box::new(recipient) as _]);
                let recipients = recipients.map_err(|error| {
                    Error::failed(format!("age cannot encrypt to this SSH key: {error:?}"))
                });
                Ok(Self(Kind::Identity {
                    identities: vec![Box::new(key.with_callbacks(callbacks))],
                    recipients,
                }))
            }
            Err(_) => {
                // Bech32 has one case, and a key that was copied by hand may be in the other.
                let keys = Zeroizing::new(tidy.to_ascii_uppercase());
                let file = IdentityFile::from_buffer(keys.as_bytes()).map_err(|error| {
                    Error::failed(error).hint("--identity takes a private key: what `age-keygen` writes, an SSH key, or a plugin's identity")
                });
                Self::from_file(file.at(path)?.with_callbacks(callbacks)).at(path)
            }
        }
    }

    fn from_file(file: IdentityFile<impl Callbacks>) -> Result<Self> {
        let recipients = file.to_recipients().map_err(Error::failed);
        let identities: Vec<_> = file
            .into_identities()
            .map_err(Error::failed)?
            .into_iter()
            .map(|identity| identity as _)
            .collect();
        if identities.is_empty() {
            return Err(Error::failed("it holds no identity").hint("make one with `age-keygen`"));
        }
        Ok(Self(Kind::Identity { identities, recipients }))
    }

    /// What a copy of the keyring under this lock is called, unless it is given a name.
    pub fn default_name(&self) -> &'static str {
        match self.0 {
            Kind::Passphrase(_) => "passphrase",
            Kind::Identity { .. } => "identity",
        }
    }

    /// A copy of the keyring that this lock opens.
    pub(super) fn wrap(&self, keyring: &Keyring) -> Result<Vec<u8>> {
        let encryptor = match &self.0 {
            Kind::Passphrase(passphrase) => {
                let mut recipient = age::scrypt::Recipient::new(passphrase.clone());
                recipient.set_work_factor(WORK_FACTOR);
                age::Encryptor::with_recipients([&recipient as _].into_iter())
            }
            Kind::Identity { recipients, .. } => age::Encryptor::with_recipients(
                recipients
                    .as_ref()
                    .map_err(Error::clone)?
                    .iter()
                    .map(|recipient| &**recipient as _),
            ),
        };
        let mut file = encryptor.map_err(Error::failed)?.wrap_output(Vec::new())?;
        file.write_all(keyring.to_text().as_bytes())?;
        Ok(file.finish()?)
    }

    /// Tries each copy of the keyring in a folder.
    pub(super) fn open(&self, folder: &Path) -> Result<Keyring> {
        let mut trouble = None;
        for path in copies(folder)? {
            match fs::read(&path).map_err(DecryptError::Io).and_then(|copy| self.unwrap(&copy)) {
                Ok(text) => {
                    return Keyring::parse(&text)
                        .ok_or_else(|| Error::failed("it is not a keyring"))
                        .at(&path);
                }
                Err(DecryptError::NoMatchingKeys | DecryptError::DecryptionFailed) => {}
                Err(error) => trouble = Some(format!(" ({}: {error})", path.display())),
            }
        }
        Err(Error::refused(format!(
            "that {} does not unlock the keyring{}",
            self.default_name(),
            trouble.unwrap_or_default()
        ))
        .hint("try again, or give another key or the recovery key with --identity FILE"))
    }

    fn unwrap(&self, copy: &[u8]) -> Result<Zeroizing<String>, DecryptError> {
        let decryptor = Decryptor::new_buffered(copy)?;
        let mut plaintext = match &self.0 {
            Kind::Passphrase(passphrase) if decryptor.is_scrypt() => {
                let mut identity = age::scrypt::Identity::new(passphrase.expose_secret().into());
                identity.set_max_work_factor(MOST_WORK);
                decryptor.decrypt([&identity as _].into_iter())?
            }
            Kind::Identity { identities, .. } if !decryptor.is_scrypt() => {
                decryptor.decrypt(identities.iter().map(|identity| &**identity))?
            }
            _ => return Err(DecryptError::NoMatchingKeys),
        };
        let mut text = Zeroizing::new(String::with_capacity(copy.len()));
        plaintext.read_to_string(&mut text)?;
        Ok(text)
    }
}

/// Stores a copy of the keyring, and never in place of another.
pub(super) fn store(folder: &Path, name: &str, copy: &[u8]) -> Result<()> {
    let path = folder.join(name).with_added_extension("age");
    os::write_new(&path, copy).at(&path)
}

/// The names of the keyring's copies, in order.
pub fn lock_names(folder: &Path) -> Result<Vec<String>> {
    let name = |path: &PathBuf| Some(path.file_stem()?.to_string_lossy().into_owned());
    Ok(copies(folder)?.iter().filter_map(name).collect())
}

fn copies(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder)
        .at(folder)
        .map_err(|error| error.hint("name the keyring's folder with --keyring"))?;
    let mut paths: Vec<_> = listing.flatten().map(|file| file.path()).collect();
    paths.retain(|path| path.extension() == Some("age".as_ref()));
    paths.sort();
    Ok(paths)
}
