//! Exports. Each format streams from one snapshot of the vault.

pub mod bundle;
pub(crate) mod chart;
mod csv;
mod jsonl;
mod ocsf;
mod report;
mod selection;

use std::io::Write;

use crate::charter::Charter;
use crate::error::{Error, Result};
use crate::gate::Resealing;
use crate::ledger::Checkpoint;
use crate::model::{Actor, Format, Time};
use crate::vault::Vault;
use crate::verify::{self, Verified};
pub(crate) use selection::Selection;

/// An export that is in the trail, and has yet to be written.
pub(crate) struct Job<'a> {
    pub vault: &'a Vault,
    pub selection: &'a Selection<'a>,
    pub by: &'a Actor,
    /// Its own entry in the trail.
    pub entry: u64,
    /// For OCSF, the last entry that the reader already has.
    pub after: Option<u64>,
    pub content: Option<&'a Resealing<'a>>,
}

/// What was written.
pub(crate) struct Written {
    /// The last entry that it accounts for.
    pub through: u64,
    /// Why the vault does not verify, if a report had to say so.
    pub fault: Option<Error>,
}

/// The state of the vault that an export is of.
struct Basis {
    at: Time,
    charter: Charter,
    head: Checkpoint,
    /// `head`, signed.
    note: String,
}

impl Job<'_> {
    pub fn write(&self, out: &mut dyn Write) -> Result<Written> {
        let format = self.selection.scope.format;
        let verified: Option<Result<Verified>> = matches!(format, Format::Html | Format::Bundle)
            .then(|| verify::verify(self.vault.folder(), &[]));
        let _snapshot = self.vault.store().snapshot()?;
        let charter = self.vault.charter()?;
        let (head, note) = self.vault.signed_head(&charter)?;
        let basis = Basis { at: Time::now(), charter, head, note };
        let mut written = Written { through: head.size - 1, fault: None };
        match (format, verified) {
            (Format::Html, Some(verified)) => {
                out.write_all(report::render(self, &basis, &verified)?.as_bytes())?;
                written.fault = verified.err();
            }
            (_, Some(verified)) => {
                bundle::write(self, &basis, &report::render(self, &basis, &Ok(verified?))?, out)?
            }
            (Format::Csv, None) => csv::write(self, &basis, out)?,
            (Format::Ocsf, None) => written.through = ocsf::write(self, &basis, out)?,
            (_, None) => jsonl::write(self, &basis, out)?,
        }
        out.flush()?;
        Ok(written)
    }
}

/// Writes one line of JSON in which no character can act on a terminal or break a line.
fn json_line(out: &mut dyn Write, value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string(value).map_err(Error::failed)?;
    Ok(writeln!(out, "{}", crate::text::escape_json(&json))?)
}
