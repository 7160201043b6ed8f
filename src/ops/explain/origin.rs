//! The chain from a person's prompt to a task.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::delivery::{self, Delivery};
use super::timeline::instructs;
use crate::error::Result;
use crate::model::{Kind, Task, Time};
use crate::ops::Session;

/// How a task came to be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// From the top down, ending with the task itself.
    pub chain: Vec<Link>,
    /// The chain goes on above, through a task that the caller may not list.
    pub cut: bool,
}

/// One task of a chain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    /// The task.
    pub task: Task,
    /// What was in force when it instructed the next; for the last, what started it.
    pub instructions: Vec<Delivery>,
}

pub(super) fn trace(session: &Session<'_>, task: &Task) -> Result<Origin> {
    let (mut chain, mut seen) = (Vec::new(), HashSet::from([task.id]));
    let (mut task, mut moment) = (task.clone(), None);
    let cut = loop {
        let instructions = in_force(session, &task, moment)?;
        moment = Some(instructions.first().map_or(task.started, |told| told.message.at));
        // Links that were forged into a cycle must not keep this going for ever.
        let parent = task.parent.filter(|parent| seen.insert(*parent));
        chain.push(Link { task, instructions });
        match parent.map(|parent| session.listed(parent)).transpose()? {
            Some(Some(parent)) => task = parent,
            above => break above.is_some(),
        }
    };
    chain.reverse();
    Ok(Origin { chain, cut })
}

/// What started the turn that a task was in at some moment, and the messages that joined it. With
/// no moment, its first instruction.
fn in_force(session: &Session<'_>, task: &Task, moment: Option<Time>) -> Result<Vec<Delivery>> {
    let children = session.vault.store().children(Some(task.id))?.into_iter().collect();
    let mut told = delivery::all(session, task.id)?;
    told.retain(|told| instructs(task.id, &children, told));
    let Some(moment) = moment else { return Ok(told.into_iter().take(1).collect()) };
    told.retain(|told| told.place.0 <= moment);
    let start = told.iter().rposition(|told| told.message.kind != Kind::Message);
    Ok(told.split_off(start.unwrap_or(0)))
}
