//! A request for approval.

use crate::ops::{OpenRequest, RequestStatus};
use crate::text::counted;

impl OpenRequest {
    /// What an approval would give its author.
    pub(crate) fn wants(&self) -> String {
        let what = match self.extent.resealed_to {
            Some(key) => format!("export to key {key} ({})", self.period),
            None => if self.extent.transcript { "transcript" } else { "messages" }.to_owned(),
        };
        let tree = if self.extent.tree { " of tree" } else { "" };
        format!("{what}{tree}, reaching {}", counted(self.tasks.len() as u64, "task"))
    }

    /// Where it stands.
    pub(crate) fn standing(&self) -> String {
        match (self.status, &self.denied_by) {
            (RequestStatus::BreakGlass, Some(objector)) => {
                format!("BREAK-GLASS, {objector} objects")
            }
            (RequestStatus::BreakGlass, None) => "BREAK-GLASS, not signed off".to_owned(),
            (_, Some(denier)) => format!("denied by {denier}"),
            (status, None) => format!("{status} ({} of {})", self.approved_by.len(), self.needed),
        }
    }
}
