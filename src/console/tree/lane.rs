//! What one agent did, as marks along the time axis.

use std::collections::{BTreeMap, HashMap};

use super::axis::{Axis, Place};
use crate::model::{ActionOutcome, Agreement, Finding, Id, Message, Party, State, Time};
use crate::ops::TaskDetail;
use crate::wording::{gist, place};

/// In pixels, as in the style sheet: a line to another lane must know how far that is.
const HEIGHT: usize = 48;

pub(super) struct Lane {
    /// Where its work starts, and how long it is.
    pub bar: Option<(Place, Place)>,
    pub marks: Vec<Mark>,
    /// Each message to or from a lane above: where, and how many pixels up.
    pub wires: Vec<(Place, usize)>,
}

pub(super) struct Mark {
    pub shape: Shape,
    pub place: Place,
    pub title: String,
    /// How many more of its shape it hides.
    pub more: usize,
}

/// In the order of drawing, so that what matters most lies on top.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    Call,
    StoppedCall,
    Sent,
    Received,
    Unreadable,
    Astray,
    Finding,
}

/// Every time at which a task's lane could have something.
pub(super) fn moments(detail: &TaskDetail) -> impl Iterator<Item = Time> {
    let own = [detail.task.started, detail.task.ended];
    let calls = detail.actions.iter().map(|action| action.at);
    detail.messages.iter().map(|message| message.at).chain(calls).chain(own)
}

impl Lane {
    /// `lanes` says which lane each task has, from the top.
    pub fn new(
        detail: &TaskDetail,
        findings: &[&Finding],
        axis: &Axis,
        lanes: &HashMap<Id, usize>,
    ) -> Self {
        let task = &detail.task;
        let calls = detail.actions.iter().map(|action| {
            let shape =
                if action.outcome > ActionOutcome::Ok { Shape::StoppedCall } else { Shape::Call };
            (shape, action.at, format!("{}, {}: {}", action.tool, place(action.by), action.outcome))
        });
        let messages = detail.messages.iter().map(|message| describe(task.id, message));
        let findings = findings
            .iter()
            .map(|it| (Shape::Finding, it.at, format!("{}: {}", it.rule, it.evidence)));
        let mut marks = BTreeMap::<_, Mark>::new();
        for (shape, at, title) in calls.chain(messages).chain(findings) {
            let Some(place) = axis.place(at) else { continue };
            let title = format!("{} {title}", at.clock());
            let mark = marks.entry((shape, place.rounded())).and_modify(|mark| mark.more += 1);
            mark.or_insert(Mark { shape, place, title, more: 0 });
        }

        let wires = detail.messages.iter().filter_map(|message| {
            let other = message.tasks().find(|end| *end != task.id)?;
            let up = lanes.get(&task.id)?.checked_sub(*lanes.get(&other)?)?;
            Some((axis.place(message.at)?, up * HEIGHT))
        });
        let mut wires: Vec<_> = wires.collect();
        wires.dedup();
        let ends =
            axis.place(task.started).zip(axis.place(task.ended)).filter(|_| !task.placeholder);
        let bar = ends.map(|(start, end)| (start, end.since(start)));
        Self { bar, marks: marks.into_values().collect(), wires }
    }
}

impl Shape {
    pub fn class(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::StoppedCall => "call stopped",
            Self::Sent => "sent",
            Self::Received => "received",
            Self::Unreadable => "unreadable",
            Self::Astray => "astray",
            Self::Finding => "finding",
        }
    }
}

fn describe(task: Id, message: &Message) -> (Shape, Time, String) {
    let is_received = message.to == Some(Party::Task(task));
    let is_astray = message.refused
        || message.delivered == Some(false)
        || message.copies == Agreement::Different;
    let shape = match () {
        () if is_astray => Shape::Astray,
        () if message.state != State::Readable => Shape::Unreadable,
        () if is_received => Shape::Received,
        () => Shape::Sent,
    };
    let way = if is_received { "received" } else { "sent" };
    let remarks: String = message.remarks().iter().map(|remark| format!(", {remark}")).collect();
    let gist = gist(message.summary.as_ref(), message.state);
    (shape, message.at, format!("{} {way}{remarks}: {gist}", message.kind))
}
