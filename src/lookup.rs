//! Finding tasks, and what lies around them.

use std::collections::{HashSet, VecDeque};

use crate::error::{Error, Result};
use crate::ledger::{Entry, EntryKind, Record};
use crate::link;
use crate::model::{Action, ActionNote, Change, Chunk, Id, Message, Source, State, Task};
use crate::redact::Clear;
use crate::store::Store;

/// How many meanings of an ambiguous id are looked for.
pub(crate) const MOST_CANDIDATES: usize = 5;

/// The task that has this id, its own or its source's, or is alone in having one that starts so.
/// Tasks that are not `visible` do not exist.
pub(crate) fn find(
    store: &Store,
    typed: &str,
    visible: impl Fn(&Task) -> bool,
) -> Result<Option<Task>> {
    let mut found = candidates(store, typed, visible)?;
    if found.len() > 1 {
        return Err(ambiguous("task", found.iter().map(|task| task.id)));
    }
    Ok(found.pop())
}

/// The first few `visible` tasks that an id could stand for.
///
/// A log may give a task any name. So no name outranks the start of the vault's own id, and none
/// counts beside the whole of one.
pub(crate) fn candidates(
    store: &Store,
    typed: &str,
    visible: impl Fn(&Task) -> bool,
) -> Result<Vec<Task>> {
    let typed = typed.trim();
    if typed.is_empty() {
        return Err(Error::usage("the task id is empty").hint("`vault list` shows the ids"));
    }
    if let Ok(id) = typed.parse()
        && let Some(task) = store.task(id)?
    {
        return Ok(Vec::from_iter(Some(task).filter(visible)));
    }
    let (mut found, lower_case) = (named(store, typed, &visible)?, typed.to_lowercase());
    if found.is_empty() && lower_case != typed {
        found = named(store, &lower_case, &visible)?;
    }
    store.each_task_starting(&lower_case, |task| {
        if visible(&task) && found.iter().all(|other| other.id != task.id) {
            found.push(task);
        }
        Ok(found.len() < MOST_CANDIDATES)
    })?;
    Ok(found)
}

/// The tasks that have exactly this name, or else those with one that starts so.
fn named(store: &Store, typed: &str, visible: impl Fn(&Task) -> bool) -> Result<Vec<Task>> {
    let (mut found, mut exact) = (Vec::<Task>::new(), false);
    store.each_name(typed, |name, id| {
        if exact && name != typed {
            return Ok(false);
        }
        if found.iter().all(|task| task.id != id)
            && let Some(task) = store.task(id)?.filter(&visible)
        {
            exact |= name == typed;
            found.push(task);
        }
        Ok(found.len() < MOST_CANDIDATES)
    })?;
    if exact && found.iter().any(|task| !task.placeholder) {
        found.retain(|task| !task.placeholder);
    }
    Ok(found)
}

/// What a caller is told of an id that could stand for each of these.
pub(crate) fn ambiguous(noun: &str, ids: impl Iterator<Item = Id>) -> Error {
    let ids: Vec<_> = ids.map(|id| id.to_string()).collect();
    Error::failed(format!("more than one {noun} has an id that starts so"))
        .hint(format!("give the vault's whole id; among them are {}", ids.join(", ")))
}

/// If records that belong to no task are filed under this whole id, the root of the tree that they
/// are erased with, or else the id itself.
pub(crate) fn stray(store: &Store, typed: &str) -> Result<Option<Id>> {
    let Ok(id) = typed.trim().parse() else { return Ok(None) };
    if store.owner(id)?.is_some() || store.holdings(id)?.first.is_none() {
        return Ok(None);
    }
    for member in store.family(id, u64::MAX)?.members {
        if let Some(task) = store.owner(member)? {
            return Ok(Some(task.root));
        }
    }
    Ok(Some(id))
}

/// What a caller is told of a task that is unknown, and of one that is forbidden.
pub(crate) fn hidden() -> Error {
    Error::refused("there is no such task, or you have no grant for it")
        .hint("`vault list` shows the tasks that you may see")
}

/// A task and, with `tree`, its descendants, parents first.
pub(crate) fn reach(store: &Store, top: Task, tree: bool) -> Result<Vec<Task>> {
    if !tree {
        return Ok(vec![top]);
    }
    let mut tasks = Vec::new();
    descend(
        store,
        top.id,
        |_| true,
        |task, _, _| {
            tasks.push(task);
            Ok(())
        },
    )?;
    Ok(tasks)
}

/// Hands over a task and its descendants, parents first, each with its depth and whether it is its
/// parent's last child. A task whose parent is not `visible` starts again at depth 0.
pub(crate) fn descend(
    store: &Store,
    top: Id,
    visible: impl Fn(&Task) -> bool,
    mut each: impl FnMut(Task, usize, bool) -> Result<()>,
) -> Result<()> {
    // Links that were forged into a cycle must not keep this going for ever.
    let mut seen = HashSet::from([top]);
    let mut tops: VecDeque<_> = store.task(top)?.into_iter().collect();
    let mut stack = Vec::new();
    while let Some((task, depth, last)) = stack.pop().or_else(|| Some((tops.pop_front()?, 0, true)))
    {
        let is_shown = visible(&task);
        let mut below = Vec::new();
        for child in store.children(Some(task.id))?.into_iter().filter(|child| seen.insert(*child))
        {
            match store.task(child)? {
                Some(child) if is_shown && visible(&child) => below.push(child),
                other => tops.extend(other),
            }
        }
        stack.extend(
            below.into_iter().rev().enumerate().map(|(nth, child)| (child, depth + 1, nth == 0)),
        );
        if is_shown {
            each(task, depth, last)?;
        }
    }
    Ok(())
}

/// Every value that the logs give for a task's settings, oldest first.
pub(crate) fn changes(store: &Store, task: &Task) -> Result<Vec<Change>> {
    let details =
        store.entries_of(task, EntryKind::Sighting)?.into_iter().filter_map(|entry| entry.detail);
    let (mut changes, mut known) = (Vec::new(), HashSet::new());
    for mut detail in details {
        // A log that was rewritten, or pushed again by a host that joined afresh, repeats itself.
        detail.changes.retain(|change| !known.contains(change));
        known.extend(detail.changes.iter().cloned());
        changes.extend(detail.changes);
    }
    changes.sort_by_key(|change| (change.at, change.setting));
    Ok(changes)
}

/// The chunks of a task's files, each with its entry's index. Those that are gone are marked.
pub(crate) fn chunks(store: &Store, task: &Task) -> Result<Vec<(u64, Chunk)>> {
    let mut chunks = Vec::new();
    for id in task.filed_under() {
        let erased_before = store.erasure(id)?.map_or(0, |erasure| erasure.index);
        for Entry { index, leaf, .. } in store.entries(id, EntryKind::Chunk)? {
            if let Record::Chunk(chunk) = leaf.record {
                let erased = chunk.erased || index < erased_before;
                chunks.push((index, Chunk { erased, ..chunk }));
            }
        }
    }
    Ok(chunks)
}

/// A task's tool calls, in order.
pub(crate) fn actions(store: &Store, task: &Task) -> Result<Vec<Action>> {
    let mut own = Vec::new();
    for id in task.filed_under() {
        own.extend(action_notes(store, id)?);
    }
    own.retain(|note| !task.delegating_calls.contains(&note.call));
    if task.source == Source::Otel {
        // The order in which spans arrived says nothing.
        own.sort_by_key(|note| (note.at, note.call));
    } else if !task.parts.is_empty() {
        own.sort_by_key(|note| note.at);
    }
    let mut inherited = Vec::new();
    // A child's inherited history is never recorded as its own; a forked session's is.
    for &source in task.forked_from.iter().filter(|_| !own.is_empty() && task.parent.is_none()) {
        inherited.extend(action_notes(store, source)?.into_iter().map(|note| note.call));
    }
    Ok(link::actions(own, inherited))
}

fn action_notes(store: &Store, task: Id) -> Result<Vec<ActionNote>> {
    let details =
        store.entries(task, EntryKind::Actions)?.into_iter().filter_map(|entry| entry.detail);
    Ok(details.flat_map(|detail| detail.actions).collect())
}

/// A task's messages, for someone who may see only the `granted` projects. Where the copy that
/// describes a message is another project's, the task's own describes it instead.
pub(crate) fn messages(
    store: &Store,
    task: Id,
    granted: Option<&dyn Fn(&Clear) -> bool>,
) -> Result<Vec<Message>> {
    let mut messages = store.messages(task)?;
    let Some(granted) = granted else { return Ok(messages) };
    let visible = |index| -> Result<_> {
        let Entry { leaf, detail, .. } = store.entry(index)?;
        let Record::Message(mut copy) = leaf.record else { return Ok(None) };
        if detail.is_none() {
            (copy.state, copy.hash) = (State::Erased, None);
        }
        let words = detail.map(|detail| (detail.summary, detail.handoff)).unwrap_or_default();
        Ok(granted(&copy.project).then_some((index, copy.state, copy.hash, words)))
    };
    for message in &mut messages {
        if visible(message.entry)?.is_none() {
            let own = message.other_entry.take().map(visible).transpose()?.flatten();
            (message.entry, message.state, message.hash, (message.summary, message.handoff)) =
                own.unwrap_or((message.entry, message.state, None, (None, None)));
        }
    }
    Ok(messages)
}
