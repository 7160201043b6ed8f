//! The body of a batch: for each entry a line of JSON, and then its age file if it has one.

use serde::{Deserialize, Serialize};

use super::MOST_BATCH_ENTRIES;
use crate::error::{Error, Result};
use crate::ledger::{Detail, Record};
use crate::model::Act;

/// One entry of a host's ledger, on its way to the centre.
#[derive(Debug, Serialize, Deserialize)]
pub struct Parcel {
    /// What it says.
    pub record: Record,
    /// Its free text.
    pub detail: Option<Detail>,
    /// The generation of the key that its content is sealed to.
    pub generation: u32,
    /// Its content.
    #[serde(skip)]
    pub sealed: Option<Vec<u8>>,
}

impl Parcel {
    /// Whether a host may send a record. The rest of its ledger concerns only itself.
    pub fn carries(record: &Record) -> bool {
        match record {
            Record::Event(event) => matches!(event.action, Act::Gap | Act::SourceChanged),
            Record::Comparisons { .. } => true,
            other => other.erasable_with().is_some(),
        }
    }

    /// Adds it to a body.
    pub fn write(&self, body: &mut Vec<u8>) -> Result<()> {
        let line = (self.sealed.as_ref().map(Vec::len), self);
        serde_json::to_writer(&mut *body, &line).map_err(Error::failed)?;
        body.push(b'\n');
        body.extend(self.sealed.iter().flatten());
        Ok(())
    }

    /// Reads a whole body, or says what is wrong with the host's batch.
    pub fn read_all(mut body: &[u8]) -> Result<Vec<Self>, &'static str> {
        let mut parcels = Vec::new();
        while !body.is_empty() {
            if parcels.len() == MOST_BATCH_ENTRIES {
                return Err("its batch has too many records");
            }
            parcels.push(Self::read(&mut body).ok_or("its batch is malformed")?);
        }
        Ok(parcels)
    }

    fn read(body: &mut &[u8]) -> Option<Self> {
        let line = body.split_off(..=memchr::memchr(b'\n', body)?)?;
        let (length, parcel): (Option<usize>, Self) = serde_json::from_slice(line).ok()?;
        let sealed = body.split_off(..length.unwrap_or(0))?;
        Self::carries(&parcel.record)
            .then(|| Self { sealed: length.map(|_| sealed.to_vec()), ..parcel })
    }
}
