//! The vault's folder, and what can be done with it by someone who holds no secret that can read.

use std::cell::{OnceCell, RefCell};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::charter::Charter;
use crate::error::{AtPath, Error, Result};
use crate::ledger::{
    self, Checkpoint, Entry, EntryKind, Frontier, PublicKey, SigningKey, Statement,
};
use crate::model::Name;
use crate::os;
use crate::policy::Policy;
use crate::store::{Bookmarks, Growth, Signer, Store, Writer};
use crate::sync::FileLock;

pub(crate) const DATABASE: &str = "vault.db";
const BOOKMARKS: &str = "bookmarks.db";
const HOST_KEY: &str = "host.key";
const SPARE_POLICY: &str = "policy.copy";

/// An open vault. Each thread opens its own.
pub struct Vault {
    folder: PathBuf,
    store: Store,
    /// Of the file that `store` has open.
    identity: (u64, u64),
    host: OnceCell<Host>,
    /// The last charter that was checked, with its note.
    checked: RefCell<Option<(String, Charter)>>,
}

/// This machine's signing key, and the operator that it answers to. Both are kept outside the
/// database, so that writing there cannot redirect what is sealed next.
struct Host {
    key: SigningKey,
    operator: PublicKey,
    centre: Option<Centre>,
}

/// Where a recording host pushes to.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Centre {
    pub url: String,
    /// What this host is called there.
    pub name: Name,
    /// The key that checks the centre's checkpoints.
    pub signer: PublicKey,
}

#[derive(Serialize, Deserialize)]
struct HostFile {
    secret: String,
    public: String,
    operator: PublicKey,
    centre: Option<Centre>,
}

impl Vault {
    /// Opens the vault in a folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(DATABASE);
        if !path.try_exists().at(&path)? {
            return Err(Error::failed(format!("there is no vault in {}", folder.display()))
                .hint("run `vault init` to make one, or name its folder with --vault"));
        }
        Ok(Self {
            identity: os::file_identity(&path).at(&path)?,
            folder: folder.to_owned(),
            store: Store::open(&path).at(&path)?,
            host: OnceCell::new(),
            checked: RefCell::default(),
        })
    }

    /// Whether a folder has a vault's database, sound or not.
    pub(crate) fn exists_in(folder: &Path) -> bool {
        folder.join(DATABASE).symlink_metadata().is_ok()
    }

    /// Fails if a vault could not be made in this folder without overwriting something.
    pub(crate) fn check_vacant(folder: &Path) -> Result<()> {
        match [DATABASE, HOST_KEY]
            .iter()
            .map(|name| folder.join(name))
            .find(|path| path.symlink_metadata().is_ok())
        {
            Some(path) => Err(Error::failed(format!(
                "{} already exists, and a vault is never overwritten",
                path.display()
            ))
            .hint(if Self::exists_in(folder) {
                "use that vault, or name another folder with --vault"
            } else {
                "put its vault.db back; or remove the folder, if it is left from an `init` or `join` that did not finish"
            })),
            None => Ok(()),
        }
    }

    /// Makes the database, whole or not at all. `fill` writes and commits its first entries before
    /// it gets its name.
    pub(crate) fn create(
        folder: &Path,
        host: &SigningKey,
        operator: &PublicKey,
        centre: Option<Centre>,
        fill: impl FnOnce(Writer<'_>) -> Result<()>,
    ) -> Result<Self> {
        let file = HostFile {
            secret: host.expose_secret().to_owned(),
            public: host.public().to_string(),
            operator: operator.clone(),
            centre,
        };
        let path = folder.join(HOST_KEY);
        os::write_new(&path, toml::to_string(&file).map_err(Error::failed)?.as_bytes())
            .at(&path)?;

        let path = folder.join(DATABASE);
        let pending = os::PendingFile::beside(&path).at(folder)?;
        let store = Store::create(pending.path())?;
        fill(store.write_first(host)?)?;
        store.empty_journal()?;
        drop(store);
        pending.create(&path).at(&path)?;
        Self::open(folder)
    }

    /// Copies to an empty folder all that a restored vault needs, but for the keyring.
    pub(crate) fn copy_to(&self, folder: &Path) -> Result<()> {
        let (host, policy) = (self.folder.join(HOST_KEY), self.charter()?.policy);
        os::write_new(&folder.join(HOST_KEY), &fs::read(&host).at(&host)?).at(folder)?;
        os::write_new(&folder.join(SPARE_POLICY), policy.as_bytes()).at(folder)?;
        os::write_new(&folder.join(DATABASE), &[]).at(folder)?;
        self.store.copy_to(&folder.join(DATABASE))
    }

    /// Moves every file to another folder. There is no vault there until the last has arrived.
    pub(crate) fn move_to(self, folder: &Path) -> Result<()> {
        drop(self.store);
        let names = fs::read_dir(&self.folder)?.map(|file| Ok(file?.file_name()));
        let mut names = names.collect::<Result<Vec<_>>>()?;
        names.sort_by_key(|name| name == DATABASE);
        let rename = |name| os::rename(&self.folder.join(name), &folder.join(name));
        names.iter().try_for_each(rename).at(folder)
    }

    /// The folder that holds `vault.db`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The charter in force, as signed by the operator that this host was set up with.
    pub fn charter(&self) -> Result<Charter> {
        let (Host { operator, centre, .. }, entry) = (self.host()?, self.charter_entry()?);
        let (note, mut checked) = (entry.note().unwrap_or_default(), self.checked.borrow_mut());
        if let Some((known, charter)) = &*checked
            && known == note
            && charter.is_listed_in(&entry)
        {
            return Ok(charter.clone());
        }
        let open = if centre.is_some() { Charter::open_mandate } else { Charter::open };
        Ok(checked.insert((note.to_owned(), open(&entry, operator)?)).1.clone())
    }

    /// The charter in force, as signed by this operator.
    pub(crate) fn charter_of(&self, operator: &PublicKey) -> Result<Charter> {
        Charter::open(&self.charter_entry()?, operator)
    }

    /// The entry that holds the latest charter.
    pub(crate) fn charter_entry(&self) -> Result<Entry> {
        self.store
            .latest(EntryKind::Charter)?
            .ok_or_else(|| Error::unverified("the ledger has no charter"))
    }

    /// Where this vault pushes to, if it is a recording host's.
    pub(crate) fn centre(&self) -> Option<&Centre> {
        self.host().ok()?.centre.as_ref()
    }

    /// Whether the vault in a folder is a recording host's. It does not open the database.
    pub(crate) fn has_centre(folder: &Path) -> bool {
        Host::read(folder).is_ok_and(|host| host.centre.is_some())
    }

    /// The operator that this host was set up with, unless the host key is not to hand.
    pub(crate) fn pinned_operator(&self) -> Option<&PublicKey> {
        self.host().ok().map(|host| &host.operator)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    /// Waits for the write lock.
    pub(crate) fn write(&self) -> Result<Writer<'_>> {
        let writer = self.store.write(&self.host()?.key)?;
        // What is written to a file that has lost its name is in no trail.
        if self.is_in_place() {
            Ok(writer)
        } else {
            Err(Error::failed("the database was moved or replaced while it was open")
                .hint("try again"))
        }
    }

    /// Brings the index up to date, if an ingest has left it behind.
    pub(crate) fn catch_up(&self) -> Result<()> {
        if self.store.first_unindexed()?.is_some() {
            let mut writer = self.write()?;
            writer.index([], &mut Growth::default(), |_| None)?;
            writer.commit()?;
        }
        Ok(())
    }

    /// The whole ledger's checkpoint, and its note. The operator's signature is on it too, if the
    /// operator has signed the same.
    pub(crate) fn signed_head(&self, charter: &Charter) -> Result<(Checkpoint, String)> {
        let _snapshot = self.store.snapshot()?;
        let (head, mut note) = (
            self.store.signed_frontier(&charter.host)?.checkpoint(),
            self.store.checkpoint(Signer::Host)?,
        );
        let countersigned = self.store.checkpoint(Signer::Operator)?;
        if charter.operator.open_checkpoint(&charter.origin(), &countersigned) == Some(head) {
            note += countersigned.rsplit("\n\n").next().unwrap_or_default();
        }
        Ok((head, note))
    }

    /// Signs the checkpoint that the ledger had at an earlier size, if `head` grew from it.
    pub(crate) fn sign_earlier(&self, size: u64, head: Checkpoint) -> Result<String> {
        let earlier = Frontier::load(size, &self.store).map(|frontier| frontier.checkpoint());
        let earlier = earlier.filter(|earlier| ledger::consistent(*earlier, head, &self.store));
        let key = &self.host()?.key;
        key.sign_checkpoint(
            &key.public().name(),
            earlier.ok_or_else(|| {
                Error::unverified(format!(
                    "the first {size} entries are not the ones that were signed"
                ))
            })?,
        )
    }

    /// Signs a statement with the host's key.
    pub(crate) fn sign(&self, statement: &impl Statement) -> Result<String> {
        self.host()?.key.sign(statement)
    }

    /// Whether the open database is still the one in the folder.
    pub(crate) fn is_in_place(&self) -> bool {
        os::file_identity(&self.folder.join(DATABASE)).is_ok_and(|now| now == self.identity)
    }

    /// Waits until no other ingest is running. The bookmarks are ours while the file stays open.
    pub(crate) fn take_turn(&self, on_wait: impl FnOnce()) -> Result<(File, Bookmarks)> {
        let lock = self.lock("ingest.lock", on_wait)?;
        Ok((lock, Bookmarks::open(&self.folder.join(BOOKMARKS), self.store())))
    }

    /// Waits for a lock file in the vault's folder, which is ours while it stays open.
    pub(crate) fn lock(&self, name: &str, on_wait: impl FnOnce()) -> Result<File> {
        FileLock::at(&self.folder.join(name))?.take(on_wait)
    }

    pub(crate) fn peek_at_bookmarks(&self) -> Bookmarks {
        Bookmarks::peek(&self.folder.join(BOOKMARKS), self.store())
    }

    /// A copy of the policy, which a hook goes by only when it cannot read the database.
    pub(crate) fn spare_policy(folder: &Path) -> Option<Policy> {
        Policy::parse(&fs::read_to_string(folder.join(SPARE_POLICY)).ok()?).ok()
    }

    pub(crate) fn keep_spare_policy(&self, text: &str) -> Result<()> {
        let path = self.folder.join(SPARE_POLICY);
        os::replace(&path, text.as_bytes()).at(&path)
    }

    fn host(&self) -> Result<&Host> {
        if let Some(host) = self.host.get() {
            return Ok(host);
        }
        let host = Host::read(&self.folder).at(&self.folder.join(HOST_KEY)).map_err(|error| {
            error.hint("nothing can be logged without the host key; put it back from a backup")
        })?;
        Ok(self.host.get_or_init(|| host))
    }
}

impl Host {
    fn read(folder: &Path) -> Result<Self> {
        let damaged = || Error::failed("it is damaged");
        let HostFile { secret, public, operator, centre } =
            toml::from_str(&fs::read_to_string(folder.join(HOST_KEY))?).map_err(|_| damaged())?;
        Ok(Self {
            key: SigningKey::from_parts(&secret, &public).ok_or_else(damaged)?,
            operator,
            centre,
        })
    }
}
