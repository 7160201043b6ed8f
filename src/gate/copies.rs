//! The keyring's folder. `NAME.age` is the keyring, encrypted for one lock. A lock with no public
//! key, such as a passphrase, opens `NAME.key` instead, and the age key in there opens `NAME.age`.
//!
//! The copies cannot all be replaced at once. So a slot counts only while its files are in place:
//! each change takes effect with one file, and a copy that a crash left behind revives no lock.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::keyring::{Keyring, Slot};
use super::lock::{Fitting, Keys, encrypt};
use crate::error::{AtPath, Error, Result};
use crate::model::{Digest, vocabulary};
use crate::sync::FileLock;
use crate::{os, seal};

/// A way to unlock the keyring, as far as its files show.
#[derive(Debug, Serialize)]
pub struct Way {
    /// What its copy of the keyring is called.
    pub name: String,
    /// What opens it.
    pub kind: WayKind,
}

vocabulary! {
    /// What opens a copy of the keyring.
    WayKind {
        /// A passphrase.
        Passphrase = "passphrase",
        /// A post-quantum age key, such as a recovery key.
        PostQuantum = "age-pq",
        /// A classic age key.
        Classic = "age",
        /// An SSH key.
        Ssh = "ssh",
        /// Any other kind of key, which takes a plugin.
        Plugin = "plugin",
        /// Nothing: it is not an age file.
        Damaged = "damaged",
    }
}

/// The copy that was unlocked.
pub(super) struct Source {
    pub folder: PathBuf,
    pub name: String,
    pub digest: Digest,
    /// What opens it again, if that needs nobody to type or touch anything.
    pub keys: Option<Keys>,
}

/// The sole right to change the keyring.
pub(super) struct Copies<'a> {
    folder: &'a Path,
    pub keyring: Keyring,
    _turn: File,
}

impl Source {
    /// The keyring as it is now, if that has changed.
    pub fn reread(&self) -> Result<Option<Keyring>> {
        if self.is_current() {
            return Ok(None);
        }
        let copy = fs::read(copy_path(&self.folder, &self.name)).ok();
        let text = self.keys.as_ref().zip(copy).and_then(|(keys, copy)| keys.decrypt(&copy).ok());
        let text = text.ok_or_else(|| {
            Error::failed("the vault has a new key, which this process cannot unlock by itself")
                .hint("the operator must restart `vault serve`, or run the command again")
        })?;
        Keyring::parse(&text).map(Some)
    }

    fn is_current(&self) -> bool {
        digest(&copy_path(&self.folder, &self.name)) == Some(self.digest)
    }
}

impl<'a> Copies<'a> {
    /// For a keyring that has no copy yet.
    pub fn first(folder: &'a Path, keyring: &Keyring) -> Result<Self> {
        let turn = FileLock::at(&folder.join("changing.lock"))?.try_take()?.ok_or_else(|| {
            Error::failed("another command is changing the keyring")
                .hint("try again when it is done")
        })?;
        Ok(Self { folder, keyring: keyring.clone(), _turn: turn })
    }

    /// For a keyring that was unlocked, if nothing has changed it since.
    pub fn take(source: &'a Source, keyring: &Keyring) -> Result<Self> {
        let mut copies = Self::first(&source.folder, keyring)?;
        if !source.is_current() {
            return Err(Error::failed("the keyring was changed in the meantime")
                .hint("run the command again"));
        }
        copies.drop_dead_slots();
        // A kill leaves a copy that never got its name, and that would keep a retired key.
        for path in files(copies.folder)? {
            let is_pending =
                path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".tmp"));
            if is_pending && kind(&path) != WayKind::Damaged {
                fs::remove_file(&path).at(&path)?;
            }
        }
        Ok(copies)
    }

    /// A copy that the keyring does not know how to replace.
    pub fn stray(&self) -> Result<Option<String>> {
        let is_known = |name: &String| self.keyring.slots.iter().any(|slot| slot.name == *name);
        Ok(lock_names(self.folder)?.into_iter().find(|name| !is_known(name)))
    }

    /// Adds a lock, or puts one with a key file in place of another.
    pub fn install(&mut self, Fitting { slot, key_file }: Fitting) -> Result<()> {
        let (name, path) = (slot.name.clone(), key_path(self.folder, &slot.name));
        self.keyring.slots.push(slot);
        self.save()?;
        match key_file {
            Some(file) => os::replace(&path, &file),
            None => os::remove(&path),
        }
        .at(&path)?;
        self.write(&name)?;
        self.drop_dead_slots();
        self.save()
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        for path in [copy_path(self.folder, name), key_path(self.folder, name)] {
            os::remove(&path).at(&path)?;
        }
        self.drop_dead_slots();
        self.save()
    }

    /// Brings every copy that there is up to date.
    pub fn save(&self) -> Result<()> {
        let has_copy = |slot: &&Slot| copy_path(self.folder, &slot.name).exists();
        self.keyring.slots.iter().filter(has_copy).try_for_each(|slot| self.write(&slot.name))
    }

    /// While a passphrase is being changed, its name has two slots, and the copy is for both.
    fn write(&self, name: &str) -> Result<()> {
        let slots = self.keyring.slots.iter().filter(|slot| slot.name == name);
        let recipients: Vec<_> =
            slots.filter_map(|slot| seal::recipient(&slot.recipient)).collect();
        let copy =
            encrypt(recipients.iter().map(|recipient| &**recipient as _), &self.keyring.to_text())?;
        let path = copy_path(self.folder, name);
        os::replace(&path, &copy).at(&path)
    }

    fn drop_dead_slots(&mut self) {
        self.keyring.slots.retain(|slot| {
            let has_key = |wanted| digest(&key_path(self.folder, &slot.name)) == Some(wanted);
            copy_path(self.folder, &slot.name).exists() && slot.key_file.is_none_or(has_key)
        });
    }
}

/// The ways to unlock the keyring, in order of name.
pub fn ways(folder: &Path) -> Result<Vec<Way>> {
    let way = |name: String| Way { kind: kind(&outermost(folder, &name)), name };
    Ok(lock_names(folder)?.into_iter().map(way).collect())
}

/// The names of the keyring's copies, in order.
pub fn lock_names(folder: &Path) -> Result<Vec<String>> {
    let copies = files(folder)?.into_iter().filter(|path| path.extension() == Some("age".as_ref()));
    Ok(copies.filter_map(|path| Some(path.file_stem()?.to_string_lossy().into_owned())).collect())
}

/// Every copy and key file, by its file name.
pub(super) fn read_all(folder: &Path) -> Result<Vec<(OsString, Vec<u8>)>> {
    let paths = lock_names(folder)?
        .into_iter()
        .flat_map(|name| [copy_path(folder, &name), key_path(folder, &name)]);
    let read = |path: PathBuf| {
        Ok((path.file_name().unwrap_or_default().to_owned(), fs::read(&path).at(&path)?))
    };
    paths.filter(|path| path.exists()).map(read).collect()
}

pub(super) fn copy_path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.age"))
}

/// The file that a lock itself opens.
pub(super) fn outermost(folder: &Path, name: &str) -> PathBuf {
    Some(key_path(folder, name))
        .filter(|path| path.exists())
        .unwrap_or_else(|| copy_path(folder, name))
}

fn key_path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.key"))
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder)
        .at(folder)
        .map_err(|error| error.hint("name the keyring's folder with --keyring"))?;
    let mut paths: Vec<_> = listing.flatten().map(|file| file.path()).collect();
    paths.sort();
    Ok(paths)
}

fn digest(path: &Path) -> Option<Digest> {
    fs::read(path).ok().map(|file| Digest::of(&[&file]))
}

/// An age file's second line names its first recipient's type.
fn kind(path: &Path) -> WayKind {
    let file = fs::read(path).unwrap_or_default();
    let stanza = file.strip_prefix(b"age-encryption.org/v1\n-> ");
    match stanza.and_then(|stanza| stanza.split(u8::is_ascii_whitespace).next()) {
        Some(b"scrypt") => WayKind::Passphrase,
        Some(b"mlkem768x25519") => WayKind::PostQuantum,
        Some(b"X25519") => WayKind::Classic,
        Some(b"ssh-ed25519" | b"ssh-rsa") => WayKind::Ssh,
        Some(_) => WayKind::Plugin,
        None => WayKind::Damaged,
    }
}
