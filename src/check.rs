//! The rules of `vault check`. They are pure, and read only clear data.
//!
//! A rule speaks only of what the records show. Where they leave room for an innocent reading,
//! such as a log that is still being written, it is silent.

mod actions;
mod lifecycle;
mod messages;
mod permissions;

use std::collections::{HashMap, HashSet};

use crate::model::{
    Action, Change, CheckRule, Finding, Id, Kind, Message, Party, Period, Setting, Task, Time,
};
use crate::policy::Policy;

/// One task, with all that the rules need to know around it.
pub(crate) struct Case {
    pub task: Task,
    pub messages: Vec<Message>,
    pub actions: Vec<Action>,
    pub history: History,
    /// Its parent and those that it exchanged messages with, as far as the caller may see them.
    pub others: HashMap<Id, Task>,
    /// Those of them that get a case of their own in this run.
    pub also_checked: HashSet<Id>,
    pub parent_history: History,
}

/// Every value that a task's logs give for its settings, oldest first.
#[derive(Default)]
pub(crate) struct History(HashMap<Setting, Vec<Change>>);

impl Case {
    /// What the rules find in a period, in order.
    pub fn findings(&self, policy: &Policy, period: Period, now: Time) -> Vec<Finding> {
        let mut found: Vec<_> = messages::check(self, now).collect();
        if !self.task.internal {
            found.extend(lifecycle::missing_parent(self));
            found.extend(lifecycle::no_result(self, now));
            found.extend(permissions::widened(self));
            found.extend(actions::check(self, policy, period));
        }
        let off = policy.settings(self.task.project.as_str()).checks_off;
        found.retain(|finding| period.contains(finding.at) && !off.contains(&finding.rule));
        found.sort_by_key(|finding| (finding.at, finding.rule));
        found
    }

    fn finding(&self, rule: CheckRule, at: Time, evidence: String) -> Finding {
        let (task, project) = (self.task.id, self.task.project.clone());
        Finding { rule, task, project, at, evidence, message: None, tool: None }
    }

    fn parent(&self) -> Option<&Task> {
        self.others.get(&self.task.parent?)
    }

    /// The task at one end of a message.
    fn party(&self, end: Option<Party>) -> Option<&Task> {
        let id = end?.task()?;
        if id == self.task.id { Some(&self.task) } else { self.others.get(&id) }
    }

    /// The messages that set the task to work.
    fn assignments(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.messages.iter().filter(|message| {
            matches!(message.kind, Kind::Spawn | Kind::Followup)
                && message.to == Some(Party::Task(self.task.id))
                && message.delivered != Some(false)
        })
    }

    fn sent(&self) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(|message| message.from == Some(Party::Task(self.task.id)))
    }
}

impl History {
    pub fn new(changes: Vec<Change>) -> Self {
        let mut history = Self::default();
        for change in changes {
            history.0.entry(change.setting).or_default().push(change);
        }
        history
    }

    fn of(&self, setting: Setting) -> &[Change] {
        self.0.get(&setting).map_or(&[], Vec::as_slice)
    }

    /// The value that was in force at a time.
    fn at(&self, setting: Setting, at: Time) -> Option<&Change> {
        self.split(setting, at).0.last()
    }

    /// The first value that was recorded after it.
    fn after(&self, setting: Setting, at: Time) -> Option<&Change> {
        self.split(setting, at).1.first()
    }

    fn split(&self, setting: Setting, at: Time) -> (&[Change], &[Change]) {
        let changes = self.of(setting);
        changes.split_at(changes.partition_point(|change| change.at <= at))
    }
}
