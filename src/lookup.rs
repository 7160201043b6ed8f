//! From what a person typed to tasks.

use std::collections::HashSet;

use crate::error::{Error, Result};
use crate::model::{Id, Task};
use crate::store::Store;

/// The task that has this id, its own or its source's, or is alone in having one that starts so.
/// Tasks that are not `visible` do not exist.
pub(crate) fn find(
    store: &Store,
    typed: &str,
    visible: impl Fn(&Task) -> bool,
) -> Result<Option<Task>> {
    const MOST_SHOWN: usize = 5;

    let typed = typed.trim();
    if typed.is_empty() {
        return Err(Error::usage("the task id is empty").hint("`vault list` shows the ids"));
    }
    for spelling in [typed, &typed.to_lowercase()] {
        let (mut found, mut exact) = (Vec::<Task>::new(), false);
        store.each_name(spelling, |name, id| {
            if exact && name != spelling {
                return Ok(false);
            }
            if found.iter().all(|task| task.id != id)
                && let Some(task) = store.task(id)?.filter(&visible)
            {
                exact |= name == spelling;
                found.push(task);
            }
            Ok(found.len() < MOST_SHOWN)
        })?;
        if exact && found.iter().any(|task| !task.placeholder) {
            found.retain(|task| !task.placeholder);
        }
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().map(|task| task.id.to_string()).collect();
            return Err(Error::failed("more than one task has an id that starts so")
                .hint(format!("give more of it; among them are {}", ids.join(", "))));
        }
        if !found.is_empty() {
            return Ok(found.pop());
        }
    }
    Ok(None)
}

/// A task and its descendants, parents first.
pub(crate) fn subtree(store: &Store, top: Task) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    descend(store, top.id, |task, _, _| {
        tasks.push(task);
        Ok(())
    })?;
    Ok(tasks)
}

/// Hands over a task and its descendants, parents first, each with its depth below the first and
/// whether it is its parent's last child.
pub(crate) fn descend(
    store: &Store,
    top: Id,
    mut each: impl FnMut(Task, usize, bool) -> Result<()>,
) -> Result<()> {
    // Links that were forged into a cycle must not keep this going for ever.
    let mut seen = HashSet::from([top]);
    let mut stack = vec![(top, 0, true)];
    while let Some((id, depth, last)) = stack.pop() {
        let children = store
            .children(Some(id))?
            .into_iter()
            .filter(|child| seen.insert(*child))
            .collect::<Vec<_>>();
        stack.extend(
            children.into_iter().rev().enumerate().map(|(nth, child)| (child, depth + 1, nth == 0)),
        );
        if let Some(task) = store.task(id)? {
            each(task, depth, last)?;
        }
    }
    Ok(())
}
