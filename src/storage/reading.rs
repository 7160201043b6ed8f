//! The one way to a sealed value's bytes, wherever they are.

use std::collections::VecDeque;
use std::iter;

use tokio::task::JoinHandle;

use super::bucket::{runtime, wait};
use super::{AT_ONCE, Remote};
use crate::error::{Error, Result};
use crate::model::Digest;
use crate::store::{Kept, Sealed};
use crate::vault::Vault;

/// An age file that is here, or on its way.
pub(crate) struct Reading {
    index: u64,
    /// The key and the digest that the ledger gives for it.
    vouched: Option<(u32, Digest)>,
    file: Arrival,
}

enum Arrival {
    Here(Option<Vec<u8>>),
    Coming(JoinHandle<Result<Option<Vec<u8>>>>),
}

impl Reading {
    /// Starts on the value of an entry, if that has one.
    pub fn start(vault: &Vault, index: u64) -> Result<Option<Self>> {
        let Some(Sealed { vouched, kept }) = vault.store().sealed(index)? else { return Ok(None) };
        let file = match kept {
            Kept::Here(file) => Arrival::Here(Some(file)),
            Kept::Object(name) => {
                Remote::of(vault)?.map_or(Ok(Arrival::Here(None)), |remote| remote.fetch(name))?
            }
        };
        Ok(Some(Self { index, vouched, file }))
    }

    /// The same from a store that the vault may not be using yet.
    pub fn start_at(remote: &Remote, vault: &Vault, index: u64) -> Result<Option<Self>> {
        match vault.store().sealed(index)? {
            Some(Sealed { vouched, kept: Kept::Object(name) }) => {
                Ok(Some(Self { index, vouched, file: remote.fetch(name)? }))
            }
            _ => Ok(None),
        }
    }

    /// The key that it is sealed to and the age file, if that is what the ledger committed to.
    /// There is none if it was erased in the meantime.
    pub fn finish(self, vault: &Vault) -> Result<Option<(u32, Vec<u8>)>> {
        let Self { index, vouched, file } = self;
        let (file, was_here) = match file {
            Arrival::Here(file) => (file, true),
            Arrival::Coming(file) => (wait(async { file.await.map_err(Error::failed)? })?, false),
        };
        if let Some(((generation, digest), file)) = vouched.zip(file)
            && digest == Digest::of(&[&file])
        {
            return Ok(Some((generation, file)));
        }
        // An erasure, a rotation or a move may have taken the object since its row was read.
        match vault.store().sealed(index)? {
            Some(Sealed { vouched: now, kept })
                if now == vouched && (was_here || matches!(kept, Kept::Object(_))) =>
            {
                let what = if was_here { "sealed value" } else { "object" };
                Err(Error::unverified(format!(
                    "the {what} of entry {index} is missing or is not the one that was recorded"
                )))
            }
            _ => Self::start(vault, index)?.map_or(Ok(None), |again| again.finish(vault)),
        }
    }
}

impl Remote {
    fn fetch(&self, name: String) -> Result<Arrival> {
        let bucket = self.transcripts.clone();
        Ok(Arrival::Coming(runtime()?.spawn(async move { bucket.get(&name, None).await })))
    }
}

/// Passes readings on in order, with the next few objects already on their way.
pub(crate) fn read_ahead<T>(
    readings: impl IntoIterator<Item = (T, Result<Option<Reading>>)>,
) -> impl Iterator<Item = (T, Result<Option<Reading>>)> {
    let (mut readings, mut started) = (readings.into_iter(), VecDeque::new());
    let is_coming = |(_, reading): &(T, _)| {
        matches!(reading, Ok(Some(Reading { file: Arrival::Coming(_), .. })))
    };
    iter::from_fn(move || {
        while started.len() < AT_ONCE
            && started.back().is_none_or(is_coming)
            && let Some(next) = readings.next()
        {
            started.push_back(next);
        }
        started.pop_front()
    })
}
