//! Delegation trees.

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::Result;
use crate::lookup;
use crate::model::Task;

/// The whole tree that a task is in, or else every tree, parents before children.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Tree {
    /// Any task of the tree; without one, every tree is drawn
    #[arg(value_name = "ID")]
    pub task: Option<String>,
}

/// A task in its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branch {
    /// The task.
    #[serde(flatten)]
    pub task: Task,
    /// How far below the root it is.
    pub depth: usize,
    /// It is its parent's last child.
    pub last: bool,
}

impl Operation for Tree {
    type Item = Branch;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Branch>) -> Result<()> {
        let store = session.vault.store();
        let _snapshot = store.snapshot()?;
        let roots = match &self.task {
            Some(id) => vec![session.find(id)?.root],
            None => store.children(None)?,
        };
        roots.into_iter().try_for_each(|root| {
            lookup::descend(store, root, |task, depth, last| emit(Branch { task, depth, last }))
        })
    }
}
