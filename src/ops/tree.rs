//! Delegation trees.

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::Result;
use crate::lookup;
use crate::model::Task;
use crate::policy::Ability;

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
    const NAME: &'static str = "tree";
    type Item = Branch;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Branch>) -> Result<()> {
        let store = session.vault.store();
        let top = self.task.as_deref().map(|id| session.find(id, Ability::List)).transpose()?;
        let _snapshot = store.snapshot()?;
        let roots = top.map_or_else(|| store.children(None), |task| Ok(vec![task.root]))?;
        let visible = |task: &Task| session.lists(task);
        roots.into_iter().try_for_each(|root| {
            lookup::descend(store, root, visible, |task, depth, last| {
                emit(Branch { task, depth, last })
            })
        })
    }
}
