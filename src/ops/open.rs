//! Asking the gate for content.

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::Result;
use crate::gate::{FilePart, Files, Intent, Opened};
use crate::model::Act;

/// The text of a task's messages.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Open {
    /// The task.
    pub task: String,
    /// Why, for the trail.
    #[serde(default)]
    pub reason: String,
    /// Open at once, and answer for it afterwards.
    #[serde(default)]
    pub break_glass: bool,
    /// Those of its descendants too.
    #[serde(default)]
    pub tree: bool,
}

/// A task's source files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpenFiles {
    /// The task.
    pub task: String,
    /// Why, for the trail.
    #[serde(default)]
    pub reason: String,
    /// Open at once, and answer for it afterwards.
    #[serde(default)]
    pub break_glass: bool,
    /// Which of them.
    #[serde(default)]
    pub files: Files,
}

impl Operation for Open {
    const NAME: &'static str = "open";
    type Item = Opened;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(intent(&self.task, &self.reason, self.break_glass))
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Opened>) -> Result<()> {
        let intent = intent(&self.task, &self.reason, self.break_glass);
        session.require_reason(intent)?;
        session.gate()?.open_messages(session.vault, &session.caller, intent, self.tree, emit)
    }
}

impl Operation for OpenFiles {
    const NAME: &'static str = "open-files";
    type Item = FilePart;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(intent(&self.task, &self.reason, self.break_glass))
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, FilePart>) -> Result<()> {
        let intent = intent(&self.task, &self.reason, self.break_glass);
        session.require_reason(intent)?;
        session.gate()?.open_files(session.vault, &session.caller, intent, self.files, emit)
    }
}

fn intent<'a>(task: &'a str, reason: &'a str, break_glass: bool) -> Intent<'a> {
    Intent { action: Act::Open, task: Some(task), reason: Some(reason), break_glass }
}
