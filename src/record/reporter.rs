//! Recording from a Rust program.

use std::path::Path;

use crate::error::{Error, Result};
use crate::ingest::Recorder;
use crate::model::Time;
use crate::model::report::{Activity, Report};
use crate::source::{Custom, Splitter};

/// Records one service's agents. It holds only the vault's public key.
///
/// Report a message before sending it, and send it only if that succeeds. `examples/orchestrator.rs`
/// is a whole program.
pub struct Reporter {
    service: String,
    format: Custom,
    recorder: Recorder,
}

impl Reporter {
    /// Opens the vault in a folder, for the service of this name.
    pub fn open(folder: &Path, service: &str) -> Result<Self> {
        let recorder = Recorder::open(folder, None)?;
        Ok(Self { service: service.into(), format: Custom::default(), recorder })
    }

    /// Records what a task does now, and returns once that is durable.
    pub fn report(&mut self, task: &str, activity: impl Into<Activity>) -> Result<()> {
        self.report_all([&Report {
            service: self.service.clone(),
            task: task.into(),
            at: Time::now(),
            activity: activity.into(),
            extra: serde_json::Value::Null,
        }])
    }

    /// Records all of the reports or none, and returns once they are durable.
    pub fn report_all<'a>(&mut self, reports: impl IntoIterator<Item = &'a Report>) -> Result<()> {
        let mut captures = Vec::new();
        for report in reports {
            let line = serde_json::to_string(report).map_err(Error::failed)?;
            self.format.record(&line, &mut captures).map_err(Error::usage)?;
        }
        self.recorder.seal(captures)
    }
}
