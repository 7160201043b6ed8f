//! All that is in the clear about one task.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::Result;
use crate::lookup;
use crate::model::{Action, Change, Id, Message, Setting, Task, Transcript};
use crate::policy::Ability;
use crate::store::Store;

/// One task, with its messages and actions.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Show {
    /// The vault's id for the task, the source's, or the start of either
    #[arg(value_name = "ID")]
    pub task: String,
}

/// What [`Show`] yields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskDetail {
    /// The task.
    #[serde(flatten)]
    pub task: Task,
    /// The tasks that it spawned.
    pub children: Vec<Id>,
    /// Each model, sandbox, approval mode and A2A state that it had, in order.
    pub history: Vec<Change>,
    /// What it sent and received, in order.
    pub messages: Vec<Message>,
    /// Its tool calls, in order.
    pub actions: Vec<Action>,
    /// Every version of its source files.
    pub files: Vec<Transcript>,
}

impl Operation for Show {
    const NAME: &'static str = "show";
    type Item = TaskDetail;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, TaskDetail>) -> Result<()> {
        let store = session.vault.store();
        let task = session.find(&self.task, Ability::List)?;
        let _snapshot = store.snapshot()?;
        let chunks = lookup::chunks(store, &task)?;
        emit(TaskDetail {
            children: store.children(Some(task.id))?,
            history: history(
                store,
                &task,
                &[Setting::Model, Setting::Sandbox, Setting::Approval, Setting::State],
            )?,
            messages: session.messages(task.id)?,
            actions: lookup::actions(store, &task)?,
            files: Transcript::assemble(chunks.iter().map(|(index, chunk)| (*index, chunk))),
            task,
        })
    }
}

/// Each value that a task had for these settings, in order.
pub(super) fn history(store: &Store, task: &Task, settings: &[Setting]) -> Result<Vec<Change>> {
    let mut changes = lookup::changes(store, task)?;
    let mut current = HashMap::new();
    changes.retain(|change| {
        settings.contains(&change.setting)
            && current.insert(change.setting, change.value.clone()).as_ref() != Some(&change.value)
    });
    Ok(changes)
}
