//! Carrying chunks from the database to the bucket, and back. No request is made while the write
//! lock is held.

use std::sync::Mutex;

use object_store::PutMode;

use super::bucket::wait_for_all;
use super::{Reading, Remote, pin, read_ahead};
use crate::error::{Error, ErrorKind, Result};
use crate::model::Digest;
use crate::store::{Kept, Sealed, object_name};
use crate::sync;
use crate::vault::Vault;

/// How many bytes change place in one transaction, which hooks and reviewers wait for.
const BATCH: usize = 4 << 20;

/// Works through the chunks that wait in the database, oldest first.
#[derive(Default)]
pub(crate) struct Shipper {
    /// The first entry that it has not looked at.
    next: u64,
    /// A damaged value stays where it is, and does not hold up the others.
    fault: Option<Error>,
}

impl Shipper {
    /// Ships all that waits, and says how many that was. `turn` lines up this process's writers.
    pub fn run(&mut self, vault: &Vault, turn: &Mutex<()>, progress: &dyn Fn(u64)) -> Result<u64> {
        let mut total = 0;
        while let Some(shipped) = self.step(vault, turn)? {
            progress(shipped);
            total += shipped;
        }
        self.fault().map(|()| total)
    }

    /// Ships one batch, if any waits.
    pub fn step(&mut self, vault: &Vault, turn: &Mutex<()>) -> Result<Option<u64>> {
        if vault.charter()?.storage.is_none_or(|storage| storage.leaving) {
            return Ok(None);
        }
        let end = vault.store().size()?;
        let batch = vault.store().waiting(self.next..end, BATCH)?;
        let shipped = self.ship(vault, &batch, turn)?;
        self.next = batch.last().map_or(end, |last| last + 1);
        Ok(batch.last().map(|_| shipped))
    }

    /// Ships those of these entries that are chunks and in the database.
    pub fn ship(&mut self, vault: &Vault, indexes: &[u64], turn: &Mutex<()>) -> Result<u64> {
        if indexes.is_empty() || vault.charter()?.storage.is_none() {
            return Ok(0);
        }
        let (_pin, store) = (pin(vault)?, vault.store());
        let Some(remote) = Remote::of(vault)?.filter(|remote| !remote.storage.leaving) else {
            return Ok(0);
        };
        let mut cargo = Vec::new();
        for &index in indexes {
            let record = store.entry(index)?.leaf.record;
            let Some(Sealed { vouched, kept: Kept::Here(file) }) = store.sealed(index)? else {
                continue;
            };
            let digest = Digest::of(&[&file]);
            match (object_name(&record, digest), vouched) {
                (None, _) => {}
                (Some(name), Some((generation, wanted))) if wanted == digest => {
                    cargo.push((index, generation, name, file));
                }
                _ => {
                    let fault = format!("the sealed value of entry {index} was changed");
                    self.fault.get_or_insert(Error::unverified(fault));
                }
            }
        }
        let shipped =
            wait_for_all(cargo.into_iter().map(async |(index, generation, name, file)| {
                let written = remote.transcripts.put(&name, file, PutMode::Overwrite).await;
                written.map(|()| (index, generation, name))
            }))?;

        let _turn = sync::lock(turn);
        let (writer, mut count) = (vault.write()?, 0);
        for (index, generation, name) in shipped {
            count += u64::from(writer.point_to_object(index, generation, &name)?);
        }
        writer.commit().map(|_| count)
    }

    /// The first damaged value that it has passed over since it was last asked.
    pub fn fault(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)
    }
}

/// Moves every chunk that waits in the database to the bucket, and says how many that was.
pub fn flush(vault: &Vault, progress: &dyn Fn(u64)) -> Result<u64> {
    Shipper::default().run(vault, &Mutex::default(), progress)
}

/// Puts every object's bytes back into its row, and says how many there were. The bucket is left
/// as it is. A damaged object does not keep the others there.
pub(crate) fn recall(vault: &Vault, progress: &dyn Fn(u64)) -> Result<u64> {
    let (mut batch, mut bytes, mut count, mut fault) = (Vec::new(), 0, 0, None);
    let mut commit = |batch: &mut Vec<(u64, (u32, Vec<u8>))>| {
        let writer = vault.write()?;
        progress(batch.len() as u64);
        for (index, (generation, file)) in batch.drain(..) {
            count += u64::from(writer.take_back(index, generation, &file)?);
        }
        writer.commit()
    };
    let indexes = vault.store().shipped()?.into_iter();
    for (index, reading) in read_ahead(indexes.map(|index| (index, Reading::start(vault, index)))) {
        match reading?.map_or(Ok(None), |reading| reading.finish(vault)) {
            Ok(None) => {}
            Ok(Some(value)) => {
                bytes += value.1.len();
                batch.push((index, value));
            }
            Err(error) if error.kind == ErrorKind::Unverified => drop(fault.get_or_insert(error)),
            Err(error) => return Err(error),
        }
        if bytes >= BATCH {
            bytes = commit(&mut batch).map(|_| 0)?;
        }
    }
    if !batch.is_empty() {
        commit(&mut batch)?;
    }
    fault.map_or(Ok(count), Err)
}
