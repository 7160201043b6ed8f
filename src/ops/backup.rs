//! Backing up and restoring.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::backup::{self, KEYRING, Later, Loss, Manifest, Staging};
use crate::charter::BucketUrl;
use crate::error::{AtPath, Error, Result};
use crate::gate::{Gate, Intent, lock_names};
use crate::model::{Act, Name, Time};
use crate::os;
use crate::storage::Standing;
use crate::text::counted;
use crate::vault::Vault;

const STAGING: &str = "restore.vault-partial";
/// Exists while files are moved into place, so that the same restore can finish the job.
const PLACING: &str = "restore.unfinished";

/// Copies the vault and its locked keyring to a new file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backup {
    /// The file.
    pub file: PathBuf,
    /// The keyring's folder.
    pub keyring: PathBuf,
}

/// A backup that is unpacked and verified, and not yet in place. Dropping it leaves nothing.
pub struct Restore {
    vault: Vault,
    staging: Staging,
    manifest: Manifest,
    folder: PathBuf,
    keyring: PathBuf,
    keyring_survived: bool,
}

/// What a restored vault holds, and what it does not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Restored {
    /// When the backup was made.
    pub made: Time,
    /// How many entries it has.
    pub entries: u64,
    /// Who can sign in to it.
    pub reviewers: Vec<Name>,
    /// The policy in force in it.
    pub policy_version: u32,
    /// How many holds it has.
    pub holds: u64,
    /// The bucket that the original used, and this vault will not.
    pub bucket: Option<BucketUrl>,
    /// What it lacks.
    #[serde(flatten)]
    pub loss: Loss,
}

impl Operation for Backup {
    const NAME: &'static str = "backup";
    type Item = Manifest;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(Intent::to(Act::Backup))
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Manifest>) -> Result<()> {
        emit(session.gate()?.back_up(session.vault, &session.caller, &self.keyring, &self.file)?)
    }
}

impl Restore {
    /// Unpacks a backup for an empty `folder`. If there is a keyring in `keyring`, that one is kept.
    pub fn unpack(file: &Path, folder: &Path, keyring: &Path) -> Result<Self> {
        fs::metadata(file).at(file)?;
        let begun = fs::read_to_string(folder.join(PLACING)).ok();
        let begun = begun.filter(|_| !Vault::exists_in(folder));
        if begun.is_none() {
            check_empty(folder, "--vault")?;
        }
        os::create_private_folder(folder).at(folder)?;
        let staging = Staging::new(folder.join(STAGING))?;
        let manifest = backup::unpack(file, staging.path())?;
        let mut keyring_survived = lock_names(keyring).is_ok_and(|names| !names.is_empty());
        if begun == Some(placing(&manifest, Some(keyring))) {
            keyring_survived = false;
        } else if !keyring_survived || begun != Some(placing(&manifest, None)) {
            check_empty(folder, "--vault")?;
            if !keyring_survived {
                check_empty(keyring, "--keyring")?;
            }
        }
        let (folder, keyring) = (folder.to_owned(), keyring.to_owned());
        let vault = Vault::open(staging.path())?;
        Ok(Self { vault, staging, manifest, folder, keyring, keyring_survived })
    }

    /// The vault in the backup.
    pub fn vault(&self) -> &Vault {
        &self.vault
    }

    /// Whether the keyring outlived the vault, and will from now on answer to this one alone.
    pub fn keyring_survived(&self) -> bool {
        self.keyring_survived
    }

    /// Where the keyring to unlock is.
    pub fn keyring(&self) -> PathBuf {
        if self.keyring_survived { self.keyring.clone() } else { self.staging.path().join(KEYRING) }
    }

    /// What the vault would be.
    pub fn preview(&self, gate: &Gate, later: &Later) -> Result<Restored> {
        let charter = self.vault.charter()?;
        Ok(Restored {
            made: self.manifest.at,
            entries: self.manifest.ledger.size,
            policy_version: charter.policy_version,
            holds: charter.holds.len() as u64,
            bucket: Standing::of(&self.vault, &charter)?.map(|standing| standing.objects_in),
            reviewers: charter.people.into_keys().collect(),
            loss: later.loss(&self.vault, gate.remembered_size())?,
        })
    }

    /// Logs it, with what is known to be lost, and puts the vault in place.
    pub fn finish(self, mut gate: Gate, loss: &Loss) -> Result<()> {
        let lost = loss.missing.map_or("what it lacks is unknown".to_owned(), |missing| {
            format!("it lacks at least {}", counted(missing, "entry"))
        });
        let cause = format!("from the backup of entry {}; {lost}", self.manifest.entry);
        gate.restore(&self.vault, &cause, !self.keyring_survived)?;

        let (own, mark) = (self.staging.path().join(KEYRING), self.folder.join(PLACING));
        let keyring = (!self.keyring_survived).then_some(&*self.keyring);
        let staged = self.staging.path().join(PLACING);
        os::write_new(&staged, placing(&self.manifest, keyring).as_bytes()).at(&staged)?;
        os::rename(&staged, &mark).at(&mark)?;
        keyring.map_or(Ok(()), |keyring| copy_files(&own, keyring).at(keyring))?;
        fs::remove_dir_all(&own).at(&own)?;
        self.vault.move_to(&self.folder)?;
        fs::remove_file(&mark).at(&mark)
    }
}

/// Which backup is being put in place, and where its keyring goes if it does.
fn placing(manifest: &Manifest, keyring: Option<&Path>) -> String {
    format!("{} {:?}\n", manifest.sums, keyring.and_then(|path| std::path::absolute(path).ok()))
}

fn check_empty(folder: &Path, option: &str) -> Result<()> {
    let mut files = folder.read_dir().into_iter().flatten().flatten();
    if files.all(|file| file.file_name() == STAGING || file.file_name() == "lost+found") {
        return Ok(());
    }
    let error = Error::failed("it is not empty, and `restore` never overwrites");
    Err(error.hint(format!("move it aside, or name another folder with {option}"))).at(folder)
}

/// The keyring's place may be on another disk, where no rename reaches.
fn copy_files(from: &Path, to: &Path) -> std::io::Result<()> {
    os::create_private_folder(to)?;
    fs::read_dir(from)?.try_for_each(|file| {
        let file = file?;
        os::replace(&to.join(file.file_name()), &fs::read(file.path())?)
    })
}
