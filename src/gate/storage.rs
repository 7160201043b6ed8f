//! Moving transcripts into a bucket, and back. Only the operator may. Each row says where its own
//! bytes are, so the vault is whole at every step, and running a move again finishes it.

use serde::Serialize;

use super::{Caller, Gate, Intent};
use crate::charter::{BucketUrl, Charter, Location, Storage};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Draft, Record};
use crate::model::Act;
use crate::storage::{self, Remote, Shipper, Standing};
use crate::vault::Vault;

/// What a move did.
#[derive(Debug, Serialize)]
pub struct Moved {
    /// How many chunks changed place.
    pub chunks: u64,
    /// The size of the database before.
    pub bytes_before: u64,
    /// Its size now.
    pub bytes: u64,
    /// How things stand with the bucket, if the vault now has one.
    pub storage: Option<Standing>,
}

impl Gate {
    /// Moves every transcript to a bucket or, given none, into the database. `progress` is told of
    /// each batch of chunks.
    pub fn move_storage(
        &self,
        vault: &Vault,
        caller: &Caller,
        to: Option<&Location>,
        progress: &dyn Fn(u64),
    ) -> Result<Moved> {
        let _alone = vault.lock("moving.lock", || ())?;
        let (charter, bytes_before) =
            (self.authority(vault)?.charter.clone(), vault.store().bytes()?);
        let chunks = match to {
            Some(location) => self.move_out(vault, caller, &charter, location, progress)?,
            None => self.move_back(vault, caller, charter.storage, progress)?,
        };
        let storage = Standing::of(vault, &vault.charter()?)?;
        Ok(Moved { chunks, bytes_before, bytes: vault.store().bytes()?, storage })
    }

    /// Ships a batch of the chunks that wait, in line with this process's other writers. Returns
    /// whether there was one.
    pub(crate) fn ship(&self, vault: &Vault, shipper: &mut Shipper) -> Result<bool> {
        let shipped = shipper.step(vault, &self.turn)?;
        shipper.fault().map(|()| shipped.is_some())
    }

    fn move_out(
        &self,
        vault: &Vault,
        caller: &Caller,
        charter: &Charter,
        location: &Location,
        progress: &dyn Fn(u64),
    ) -> Result<u64> {
        let old = charter.storage.as_ref();
        let new = match old {
            Some(old) => Storage { location: location.clone(), leaving: false, ..*old },
            None => Storage::new(location.clone(), charter.serial + 1),
        };
        let (remote, frozen) = (Remote::new(charter, &new)?, storage::freeze(vault)?);
        remote.probe()?;
        remote.anchor(vault)?;
        // Every later purge starts with this, so it must work before anything is moved.
        remote.check_anchors(vault)?;
        let place = |it: &Location| (it.endpoint.clone(), it.transcripts.clone());
        if let Some(old) = old.filter(|old| place(&old.location) != place(location)) {
            let folders = [old, &new].map(|storage| storage::objects_in(charter, storage));
            storage::check_objects(vault, &remote).map_err(|error| not_copied(error, folders))?;
        }
        let cause = format!("to {} at {}", location.transcripts, location.endpoint);
        self.declare(vault, caller, Some(new), &cause)?;
        storage::purge_everything(vault, &frozen)?;
        drop(frozen);

        let chunks = storage::flush(vault, progress)?;
        remote.anchor(vault)?;
        vault.store().scrub().map_err(|error| {
            Error::failed(format!("everything is moved, but the file is no smaller: {error}")).hint(
                "rebuilding it takes free space, and no long reader; then run the command again",
            )
        })?;
        Ok(chunks)
    }

    fn move_back(
        &self,
        vault: &Vault,
        caller: &Caller,
        old: Option<Storage>,
        progress: &dyn Fn(u64),
    ) -> Result<u64> {
        let Some(old) = old else { return Ok(0) };
        Remote::of(vault)?;
        let cause = format!("leaving {}", old.location.transcripts);
        let frozen = storage::freeze(vault)?;
        self.declare(vault, caller, Some(Storage { leaving: true, ..old }), &cause)?;
        drop(frozen);

        let chunks = storage::recall(vault, progress)?;
        storage::purge_everything(vault, &storage::freeze(vault)?)?;
        self.declare(vault, caller, None, "everything is in the database, and no object is left")?;
        Ok(chunks)
    }

    /// Logs a step of a move, and signs where transcripts go from now on.
    fn declare(
        &self,
        vault: &Vault,
        caller: &Caller,
        new: Option<Storage>,
        cause: &str,
    ) -> Result<()> {
        let mut hearing = self.hear_operator(vault, caller, Intent::to(Act::MoveStorage))?;
        if hearing.authority.charter.storage.is_none() {
            // Nothing that was erased so far has ever been in this folder.
            hearing.also(Draft::new(Record::Purged { before: hearing.next_index() }))?;
        }
        if hearing.authority.charter.storage != new {
            hearing.amend(|charter, _| charter.storage = new)?;
        }
        hearing.grant_because(cause)
    }
}

fn not_copied(error: Error, [old, new]: [BucketUrl; 2]) -> Error {
    if error.kind != ErrorKind::Unverified {
        return error;
    }
    Error::failed(format!("the vault uses another bucket, and in this one {error}"))
        .hint(format!("copy {old} to {new}, or run `vault storage move local` first"))
}
