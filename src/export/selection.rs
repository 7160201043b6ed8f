//! Which tasks, messages and trail entries an export holds.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::error::Result;
use crate::ledger::{Entry, EntryKind, Record, TrailEntry};
use crate::lookup;
use crate::model::{
    Action, ActionNote, Chunk, Event, Exported, Id, Message, MessageCopy, Period, Sighting, Task,
    Time,
};
use crate::redact::Clear;
use crate::store::{Store, TaskOrder};

pub(crate) struct Selection<'a> {
    pub scope: Exported,
    store: &'a Store,
    granted: &'a dyn Fn(&Clear) -> bool,
    tree: Option<HashSet<Id>>,
    /// When each task lately asked about ran, if it is one of those selected.
    spans: Memo<Option<(Time, Time)>>,
    /// What [`Self::has_stray_message`] lately answered.
    strays: Memo<bool>,
}

/// One thing that an export lists.
pub(super) enum Item<'a> {
    Task(&'a Task),
    Message(&'a Task, &'a Message),
    Action(&'a Task, &'a Action),
    Trail(&'a TrailEntry),
}

impl<'a> Selection<'a> {
    /// What is in `scope` and in a project that is `granted`.
    pub fn new(
        store: &'a Store,
        scope: Exported,
        granted: &'a dyn Fn(&Clear) -> bool,
    ) -> Result<Self> {
        let top = scope.tree.map(|task| store.task(task)).transpose()?.flatten();
        let tasks = top.map(|top| lookup::reach(store, top, true)).transpose()?;
        let tree = scope.tree.map(|_| tasks.iter().flatten().map(|task| task.id).collect());
        Ok(Self { scope, store, granted, tree, spans: Memo::default(), strays: Memo::default() })
    }

    /// Hands over the tasks that were active in the period or that a message of it needs, newest
    /// first.
    pub fn each_task(&self, mut each: impl FnMut(Task) -> Result<()>) -> Result<()> {
        let mut visit = |task: Task| {
            let wanted = self.covers(&task)
                && (self.scope.period.overlaps(task.started, task.ended)
                    || self.has_stray_message(task.id)?);
            if wanted { each(task) } else { Ok(()) }
        };
        let Some(tree) = &self.tree else {
            let order =
                TaskOrder { project: self.scope.project.as_ref().map(Clear::as_str), below: None };
            return self.store.each_task(order, |task| visit(task).map(|()| true));
        };
        let mut tasks = tree
            .iter()
            .filter_map(|id| self.store.task(*id).transpose())
            .collect::<Result<Vec<_>>>()?;
        tasks.sort_by_key(|task| (task.started, task.id));
        tasks.into_iter().rev().try_for_each(visit)
    }

    /// Hands over each task followed by its messages and actions of the period, and then the
    /// trail. A message between two of the tasks comes once.
    pub(super) fn each_item(
        &self,
        flagged: &BTreeSet<u64>,
        mut each: impl FnMut(Item<'_>) -> Result<()>,
    ) -> Result<()> {
        let period = self.scope.period;
        self.each_task(|task| {
            each(Item::Task(&task))?;
            let messages = lookup::messages(
                self.store,
                task.id,
                self.scope.restricted.then_some(self.granted),
            )?;
            for message in messages.iter().filter(|message| period.contains(message.at)) {
                let first = message.tasks().next().filter(|first| *first != task.id);
                if !first.map_or(Ok(false), |first| self.lists(first))? {
                    each(Item::Message(&task, message))?;
                }
            }
            let actions = lookup::actions(self.store, &task)?;
            actions
                .iter()
                .filter(|action| period.contains(action.at))
                .try_for_each(|action| each(Item::Action(&task, action)))
        })?;
        self.store.each_entry(EntryKind::Event, 0, |entry| {
            if let Some(entry) = TrailEntry::new(entry).filter(|entry| period.contains(entry.at))
                && self.concerns(&entry.event)?
            {
                each(Item::Trail(&TrailEntry {
                    flagged: flagged.contains(&entry.index),
                    ..entry
                }))?;
            }
            Ok(true)
        })
    }

    /// When a task ran, if it is one of those selected, whatever the period.
    pub(super) fn span(&self, task: Id) -> Result<Option<(Time, Time)>> {
        self.spans.recall(task, || {
            let selected = self.store.owner(task)?.filter(|task| self.covers(task));
            Ok(selected.map(|task| (task.started, task.ended)))
        })
    }

    /// Whether [`Self::each_task`] hands this task over.
    pub(super) fn lists(&self, task: Id) -> Result<bool> {
        Ok(self.was_active(task)? || self.span(task)?.is_some() && self.has_stray_message(task)?)
    }

    /// Whether a task has a message in the period that no selected task active in it accounts
    /// for. A brief, for one, is sent before its recipient starts.
    fn has_stray_message(&self, task: Id) -> Result<bool> {
        self.strays.recall(task, || {
            let messages = self.store.messages(task)?;
            for message in messages.iter().filter(|it| self.scope.period.contains(it.at)) {
                let active = message.tasks().map(|end| self.was_active(end));
                if !active.collect::<Result<Vec<_>>>()?.contains(&true) {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    fn was_active(&self, task: Id) -> Result<bool> {
        Ok(self
            .span(task)?
            .is_some_and(|(started, ended)| self.scope.period.overlaps(started, ended)))
    }

    /// Whether a ledger entry is one of those selected.
    pub(super) fn holds(&self, entry: &Entry) -> Result<bool> {
        let (period, (first, last)) = (self.scope.period, entry.leaf.activity());
        Ok(match (&entry.leaf.record, entry.leaf.record.task()) {
            _ if !self.scope.is_partial() && period == Period::default() => true,
            (Record::Event(event), _) => period.contains(first) && self.concerns(event)?,
            (_, None) => period.contains(first) && !self.scope.is_partial(),
            // Another project's log may speak of a selected task, and that is still its own data.
            (Record::Sighting(sighting), _) if !(self.granted)(&sighting.project) => false,
            // A stand-in's project was fixed before its task's.
            (
                Record::Message(MessageCopy { project, .. }) | Record::Chunk(Chunk { project, .. }),
                _,
            ) if !(self.granted)(project) => false,
            (Record::Message(_) | Record::Sighting(Sighting { span: Some(_), .. }), Some(task)) => {
                period.overlaps(first, last) && self.span(task)?.is_some()
            }
            (Record::Actions { .. }, Some(task)) => {
                self.actions(entry).next().is_some() && self.span(task)?.is_some()
            }
            (_, Some(task)) => self.lists(task)?,
        })
    }

    /// The tool calls of an entry that fall in the period.
    pub(super) fn actions<'e>(
        &self,
        entry: &'e Entry,
    ) -> impl Iterator<Item = &'e ActionNote> + use<'e> {
        let period = self.scope.period;
        let notes = entry.detail.iter().flat_map(|detail| &detail.actions);
        notes.filter(move |note| period.contains(note.at))
    }

    /// Whether a trail entry bears on the selected tasks. A change of people, policy or keys
    /// bears on them all, but is not for someone whose grants cover only some. Nor is an
    /// entry that names any task outside those grants.
    pub(super) fn concerns(&self, event: &Event) -> Result<bool> {
        if !self.scope.is_partial() {
            return Ok(true);
        }
        for &task in event.task.iter().chain(&event.tasks) {
            if self.span(task)?.is_some() {
                return Ok(!self.scope.restricted || self.names_only_granted(event)?);
            }
        }
        let is_general = event.task.is_none() && event.tasks.is_empty();
        let elsewhere = event
            .export
            .as_ref()
            .and_then(|export| export.project.as_ref())
            .is_some_and(|project| Some(project) != self.scope.project.as_ref());
        Ok(is_general && !self.scope.restricted && !elsewhere)
    }

    fn names_only_granted(&self, event: &Event) -> Result<bool> {
        for &task in event.task.iter().chain(&event.tasks) {
            if !self.store.owner(task)?.is_some_and(|task| (self.granted)(&task.project)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn covers(&self, task: &Task) -> bool {
        (self.granted)(&task.project)
            && self.scope.project.as_ref().is_none_or(|project| *project == task.project)
            && self.tree.as_ref().is_none_or(|tree| tree.contains(&task.id))
    }
}

/// What was lately worked out for each task, in bounded memory.
#[derive(Default)]
struct Memo<T>(RefCell<HashMap<Id, T>>);

impl<T: Copy> Memo<T> {
    fn recall(&self, task: Id, work_out: impl FnOnce() -> Result<T>) -> Result<T> {
        const MOST_REMEMBERED: usize = 1 << 16;

        let mut known = self.0.borrow_mut();
        if let Some(answer) = known.get(&task) {
            return Ok(*answer);
        }
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        Ok(*known.entry(task).or_insert(work_out()?))
    }
}
