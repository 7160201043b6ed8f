//! A task's messages, calls and changes of permission or state in one order.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Delivery;
use crate::model::{Action, Change, Id, Kind, Party, Position};

/// What happened from one instruction to the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stretch {
    /// The instruction; `None` for what came before any that the logs show.
    pub instruction: Option<Delivery>,
    /// The instruction is a message, which leaves the earlier ones of its turn in force.
    pub adds: bool,
    /// Some of these calls bear the instruction's own time, so they may have come before it.
    pub tied: bool,
    /// In order.
    pub steps: Vec<Step>,
}

/// One thing that happened.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// It called a tool.
    Action(Action),
    /// It sent a message, or was sent one that did not become an instruction.
    Message(Box<Delivery>),
    /// Its state or one of its permissions changed.
    Change(Change),
}

impl Stretch {
    /// The messages among its steps.
    pub fn messages(&self) -> impl Iterator<Item = &Delivery> {
        self.steps.iter().filter_map(|step| match step {
            Step::Message(delivery) => Some(&**delivery),
            _ => None,
        })
    }

    /// The calls among its steps.
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.steps.iter().filter_map(|step| match step {
            Step::Action(action) => Some(action),
            _ => None,
        })
    }
}

/// Whether a message told a task what to do. What its children say to it is a report.
pub(super) fn instructs(task: Id, children: &HashSet<Id>, told: &Delivery) -> bool {
    let message = &told.message;
    let from_child = message.from.and_then(Party::task).is_some_and(|id| children.contains(&id));
    told.is_to(task)
        && message.delivered != Some(false)
        && message.kind != Kind::Result
        && !(message.kind == Kind::Message && from_child)
}

pub(super) fn merge(
    task: Id,
    children: &HashSet<Id>,
    messages: Vec<Delivery>,
    actions: Vec<Action>,
    permissions: &[Change],
    states: Vec<Change>,
) -> Vec<Stretch> {
    let instructions = messages.iter().filter(|told| instructs(task, children, told));
    let told_at: HashMap<_, _> = instructions.map(|told| (told.place.0, told.place.1)).collect();
    // Within one log, positions give the order exactly. Records of a stream have only their times,
    // and at equal times changes come first and answers last.
    let mut seen = HashSet::new();
    let changes = permissions.iter().filter(|change| !seen.insert(change.setting));
    let mut steps: Vec<_> =
        changes.map(|change| ((Position(change.at, 0), 0), Step::Change(change.clone()))).collect();
    steps.extend(messages.into_iter().map(|told| {
        ((told.place, if told.is_answer_of(task) { 2 } else { 0 }), Step::Message(Box::new(told)))
    }));
    steps.extend(actions.into_iter().map(|action| {
        let Position(clock, count) = action.position;
        ((Position(clock, count.max(1)), 1), Step::Action(action))
    }));
    steps.extend(states.into_iter().map(|state| {
        // Of all that bears a state's time, work starts after the instructions and stops last.
        let is_start = matches!(state.value.as_str(), "submitted" | "working");
        let count = if is_start { told_at.get(&state.at).copied().unwrap_or(0) } else { u64::MAX };
        ((Position(state.at, count), 1), Step::Change(state))
    }));
    steps.sort_by_key(|(order, _)| *order);

    let (mut timeline, mut current) = (Vec::<Stretch>::new(), Stretch::default());
    for (_, step) in steps {
        match step {
            Step::Message(told) if instructs(task, children, &told) => {
                let adds = told.message.kind == Kind::Message && current.instruction.is_some();
                let next = Stretch { instruction: Some(*told), adds, ..Stretch::default() };
                timeline.push(std::mem::replace(&mut current, next));
            }
            step => current.steps.push(step),
        }
    }
    timeline.push(current);
    timeline.retain(|stretch| stretch.instruction.is_some() || !stretch.steps.is_empty());
    for stretch in timeline.iter_mut().skip(1) {
        let unordered = stretch.instruction.as_ref().map(|told| Position(told.place.0, 0));
        let tied = stretch.actions().any(|action| Some(action.position) == unordered);
        stretch.tied = tied;
    }
    timeline
}
