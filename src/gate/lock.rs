//! The ways to unlock the keyring. It is only ever stored age-encrypted, one copy for each.

mod ask_once;

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use age::encrypted::EncryptedIdentity;
use age::secrecy::{ExposeSecret, SecretString};
use age::{Callbacks, DecryptError, Decryptor, Identity, IdentityFile, Recipient};
use zeroize::Zeroizing;

use super::copies::{Source, copy_path, lock_names, outermost};
use super::keyring::{Keyring, Slot};
use crate::error::{AtPath, Error, Result};
use crate::model::Digest;
use crate::{seal, text};
use ask_once::AskOnce;

/// Pinned, because age calibrates scrypt to the machine, and a slower one may then refuse the file.
const WORK_FACTOR: u8 = 18;
/// Leaves room for a copy that stock `age` made on a fast machine.
const MOST_WORK: u8 = 22;

/// Something that unlocks one copy of the keyring.
pub struct Lock(Kind);

enum Kind {
    Passphrase(SecretString),
    Identity {
        keys: Keys,
        /// Not every identity that can decrypt gives a recipient.
        recipients: Result<Vec<Box<dyn Recipient + Send>>>,
        /// Its public key, if it has exactly one and that takes no plugin.
        public: Option<String>,
        /// Using it takes no PIN, passphrase or touch.
        is_silent: bool,
    },
}

/// Private keys, any of which may open an age file.
pub(super) struct Keys(Vec<Box<dyn Identity + Send + Sync>>);

/// All that a lock needs in the keyring and beside it.
pub(super) struct Fitting {
    pub slot: Slot,
    pub key_file: Option<Vec<u8>>,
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
            keys: Keys(vec![Box::new(self.0.clone())]),
            recipients: Ok(vec![Box::new(self.0.to_public())]),
            public: Some(self.0.to_public().to_string()),
            is_silent: true,
        })
    }
}

impl Lock {
    /// A passphrase.
    pub fn passphrase(passphrase: SecretString) -> Self {
        Self(Kind::Passphrase(passphrase))
    }

    /// A public key, whose private half is elsewhere. It can be added, and unlocks nothing here.
    pub fn recipient(text: &str) -> Result<Self> {
        let recipient = seal::recipient(text).ok_or_else(|| {
            Error::usage("that is not a public key that the keyring can be encrypted to")
                .hint("give an age1… recipient or an SSH public key; for a plugin's key, give --new-identity FILE")
        })?;
        // An SSH key's third word is a comment.
        let public = Some(text.split_whitespace().take(2).collect::<Vec<_>>().join(" "));
        let (keys, recipients) = (Keys(Vec::new()), Ok(vec![recipient]));
        Ok(Self(Kind::Identity { keys, recipients, public, is_silent: true }))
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
                let public = recipient.as_ref().ok().map(ToString::to_string);
                let is_silent = matches!(key, age::ssh::Identity::Unencrypted(_));
                let recipients = recipient.map(|recipient| vec![Box::new(recipient) as _]);
                let recipients = recipients.map_err(|error| {
                    Error::failed(format!("age cannot encrypt to this SSH key: {error:?}"))
                });
                let keys = Keys(vec![Box::new(key.with_callbacks(AskOnce::new(callbacks)))]);
                Ok(Self(Kind::Identity { keys, recipients, public, is_silent }))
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
        // This fails on a plugin's identity, whose public key only the plugin knows.
        let mut listing = Vec::new();
        let is_silent = file.write_recipients_file(&mut listing).is_ok();
        let public = String::from_utf8(listing).ok().map(|keys| keys.trim().to_owned());
        let public = public.filter(|keys| is_silent && !keys.contains('\n'));
        let identities = file.into_identities().map_err(Error::failed)?;
        if identities.is_empty() {
            return Err(Error::failed("it holds no identity").hint("make one with `age-keygen`"));
        }
        Ok(Self(Kind::Identity { keys: Keys(identities), recipients, public, is_silent }))
    }

    /// What a copy of the keyring under this lock is called, unless it is given a name.
    pub fn default_name(&self) -> &'static str {
        match self.0 {
            Kind::Passphrase(_) => "passphrase",
            Kind::Identity { .. } => "identity",
        }
    }

    /// A lock with no public key gets a fresh age key to stand for it, so that the keyring can be
    /// rewritten while its owner is away.
    pub(super) fn fit(&self, name: &str) -> Result<Fitting> {
        let slot = |recipient, key_file| Slot { name: name.to_owned(), recipient, key_file };
        let inner = age::pq::Identity::generate();
        let text = Zeroizing::new([inner.to_string().expose_secret(), "\n"].concat());
        let file = match &self.0 {
            Kind::Identity { public: Some(public), .. } => {
                return Ok(Fitting { slot: slot(public.clone(), None), key_file: None });
            }
            Kind::Identity { recipients, .. } => {
                let recipients = recipients.as_ref().map_err(Error::clone)?;
                encrypt(recipients.iter().map(|recipient| &**recipient as _), &text)?
            }
            Kind::Passphrase(passphrase) => {
                let mut recipient = age::scrypt::Recipient::new(passphrase.clone());
                recipient.set_work_factor(WORK_FACTOR);
                encrypt([&recipient as _].into_iter(), &text)?
            }
        };
        let slot = slot(inner.to_public().to_string(), Some(Digest::of(&[&file])));
        Ok(Fitting { slot, key_file: Some(file) })
    }

    /// Unlocks the first copy of the keyring in a folder that it can.
    pub(super) fn open(self, folder: &Path) -> Result<(Keyring, Source)> {
        let (name, file, text) = self.find(folder)?;
        let path = copy_path(folder, &name);
        let (copy, text, keys) = match (text.trim().parse::<age::pq::Identity>(), self.0) {
            (Ok(inner), _) => {
                let (keys, copy) = (Keys(vec![Box::new(inner)]), fs::read(&path).at(&path)?);
                let text = keys.decrypt(&copy).map_err(|error| {
                    Error::refused(format!("{name}.key does not open it: {error}"))
                        .hint("put back both files from one backup, or unlock some other way")
                });
                (copy, text.at(&path)?, Some(keys))
            }
            (_, Kind::Identity { keys, is_silent: true, .. }) => (file, text, Some(keys)),
            _ => (file, text, None),
        };
        let source = Source { folder: folder.to_owned(), name, digest: Digest::of(&[&copy]), keys };
        Ok((Keyring::parse(&text).at(&path)?, source))
    }

    /// The name of a copy that it opens, if that can be told without asking anyone for anything.
    pub(super) fn silently_opens(&self, folder: &Path) -> Option<String> {
        let asks = matches!(self.0, Kind::Identity { is_silent: false, .. });
        (!asks).then(|| self.find(folder).ok()).flatten().map(|(name, ..)| name)
    }

    /// The name, the file and its plaintext.
    fn find(&self, folder: &Path) -> Result<(String, Vec<u8>, Zeroizing<String>)> {
        let mut trouble = None;
        for name in lock_names(folder)? {
            let path = outermost(folder, &name);
            let file = fs::read(&path).map_err(DecryptError::Io);
            match file.and_then(|file| Ok((self.decrypt(&file)?, file))) {
                Ok((text, file)) => return Ok((name, file, text)),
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

    fn decrypt(&self, file: &[u8]) -> Result<Zeroizing<String>, DecryptError> {
        match (&self.0, Decryptor::new_buffered(file)?.is_scrypt()) {
            (Kind::Passphrase(passphrase), true) => decrypt_typed(file, passphrase.expose_secret()),
            (Kind::Identity { keys, .. }, false) => keys.decrypt(file),
            _ => Err(DecryptError::NoMatchingKeys),
        }
    }
}

impl Keys {
    pub fn decrypt(&self, file: &[u8]) -> Result<Zeroizing<String>, DecryptError> {
        let identities = self.0.iter().map(|identity| &**identity as _);
        let mut text = Zeroizing::new(String::with_capacity(file.len()));
        Decryptor::new_buffered(file)?.decrypt(identities)?.read_to_string(&mut text)?;
        Ok(text)
    }
}

/// A key file is locked with the very bytes that were typed, so that stock `age` opens it with the
/// same keystrokes. Another system may type the accents in the other form, so both are tried too.
fn decrypt_typed(file: &[u8], typed: &str) -> Result<Zeroizing<String>, DecryptError> {
    let forms = [text::composed(typed), text::decomposed(typed)];
    let others = forms.iter().map(|form| form.as_str()).filter(|form| *form != typed);
    for passphrase in [typed].into_iter().chain(others) {
        let mut identity = age::scrypt::Identity::new(passphrase.into());
        identity.set_max_work_factor(MOST_WORK);
        match Keys(vec![Box::new(identity)]).decrypt(file) {
            Err(DecryptError::DecryptionFailed) => {}
            outcome => return outcome,
        }
    }
    Err(DecryptError::DecryptionFailed)
}

pub(super) fn encrypt<'a>(
    recipients: impl Iterator<Item = &'a dyn Recipient>,
    text: &str,
) -> Result<Vec<u8>> {
    let encryptor = age::Encryptor::with_recipients(recipients).map_err(Error::failed)?;
    let mut file = encryptor.wrap_output(Vec::new())?;
    file.write_all(text.as_bytes())?;
    Ok(file.finish()?)
}
