//! What an export was of.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Id, Period};
use crate::redact::Clear;

vocabulary! {
    /// The form of an export.
    Format {
        /// Tasks, messages, actions and the trail, as JSON Lines
        Jsonl = "jsonl",
        /// The same as one table for a spreadsheet
        Csv = "csv",
        /// An OCSF 1.8.0 event for each ledger entry, for a SIEM
        Ocsf = "ocsf",
        /// One self-contained report
        Html = "html",
        /// A tar archive of entries, proofs and the report, which an outsider can check
        Bundle = "bundle",
    }
}

/// What an export was of, as the trail and the export itself state it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exported {
    /// Its form.
    pub format: Format,
    /// Only this project.
    pub project: Option<Clear>,
    /// Only this task and its descendants.
    pub tree: Option<Id>,
    /// Only this period.
    #[serde(flatten)]
    pub period: Period,
    /// Only the projects that the exporter's grants cover.
    pub restricted: bool,
}

impl Exported {
    /// Whether it leaves out some tasks, whatever their time.
    pub fn is_partial(&self) -> bool {
        self.project.is_some() || self.tree.is_some() || self.restricted
    }

    /// Which tasks it covers, in words.
    pub fn tasks(&self) -> String {
        let limits = [
            self.project.as_ref().map(|project| format!("project {project}")),
            self.tree.map(|task| format!("task {task} and its descendants")),
            self.restricted.then(|| "projects that the exporter may export".to_owned()),
        ];
        limits
            .into_iter()
            .flatten()
            .reduce(|all, limit| all + ", " + &limit)
            .unwrap_or_else(|| "all projects".to_owned())
    }
}

impl fmt::Display for Exported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}, {}", self.format, self.tasks(), self.period)
    }
}
