//! Reading the index.

use std::collections::BTreeMap;

use super::{Store, body, value};
use crate::error::Result;
use crate::model::{Id, Message, Task, Time};
use crate::redact::Clear;

/// Which tasks to go through, newest first.
#[derive(Clone, Copy, Default)]
pub(crate) struct TaskOrder<'a> {
    pub project: Option<&'a str>,
    /// Start below this start time and id.
    pub below: Option<(Time, Id)>,
}

impl Store {
    pub fn task(&self, id: Id) -> Result<Option<Task>> {
        self.first("SELECT body FROM tasks WHERE task = ?", [id], body)
    }

    /// The task that the entries filed under this id belong to.
    pub fn owner(&self, id: Id) -> Result<Option<Task>> {
        if let Some(task) = self.task(id)? {
            return Ok(Some(task));
        }
        let sql = "SELECT body FROM names JOIN tasks USING (task) WHERE name = ?";
        Ok(self.all::<Task>(sql, [id], body)?.into_iter().find(|task| task.parts.contains(&id)))
    }

    /// Hands over tasks for as long as `each` asks for more.
    pub fn each_task(
        &self,
        order: TaskOrder<'_>,
        mut each: impl FnMut(Task) -> Result<bool>,
    ) -> Result<()> {
        // Every time starts with a digit, and so sorts below a colon.
        let (started, id) = order
            .below
            .map_or((":".into(), String::new()), |(at, id)| (at.to_string(), id.to_string()));
        let each = |row: &rusqlite::Row<'_>| each(body(row)?);
        match order.project {
            None => self.scan(
                "SELECT body FROM tasks WHERE (started, task) < (?, ?) ORDER BY started DESC, task DESC",
                (started, id),
                each,
            ),
            Some(project) => self.scan(
                "SELECT body FROM tasks WHERE project = ? AND (started, task) < (?, ?) ORDER BY started DESC, task DESC",
                (project, started, id),
                each,
            ),
        }
    }

    /// The same over several projects, without reading any other's tasks.
    pub fn each_task_among(
        &self,
        projects: &[Clear],
        below: Option<(Time, Id)>,
        mut each: impl FnMut(Task) -> Result<bool>,
    ) -> Result<()> {
        let advance = |heads: &mut BTreeMap<_, _>, project: &Clear, below| {
            self.each_task(TaskOrder { project: Some(project.as_str()), below }, |task| {
                // Only a forged row would be out of order, and it must not keep this going.
                let place = (task.started, task.id);
                heads.extend(below.is_none_or(|below| place < below).then_some((place, task)));
                Ok(false)
            })
        };
        let mut heads = BTreeMap::new();
        projects.iter().try_for_each(|project| advance(&mut heads, project, below))?;
        while let Some((place, task)) = heads.pop_last() {
            advance(&mut heads, &task.project, Some(place))?;
            if !each(task)? {
                break;
            }
        }
        Ok(())
    }

    /// Every project that has a task, in order.
    pub fn projects(&self) -> Result<Vec<Clear>> {
        // One step of the index for each, where DISTINCT might take one for each task.
        let sql = "WITH RECURSIVE found (name) AS (
                       SELECT min(project) FROM tasks UNION ALL
                       SELECT (SELECT min(project) FROM tasks WHERE project > name) FROM found WHERE name NOT NULL
                   ) SELECT json_quote(name) FROM found WHERE name NOT NULL";
        self.all(sql, [], body)
    }

    /// The project of this name, or else of this name in another letter case.
    pub fn project(&self, name: &str) -> Result<Option<Clear>> {
        let exact =
            self.first("SELECT json_quote(project) FROM tasks WHERE project = ?", [name], body)?;
        exact.map_or_else(
            || {
                self.first(
                    "SELECT json_quote(project) FROM tasks WHERE project = ? COLLATE NOCASE",
                    [name],
                    body,
                )
            },
            |found| Ok(Some(found)),
        )
    }

    /// A task's children, or with `None` the roots, oldest first.
    pub fn children(&self, parent: Option<Id>) -> Result<Vec<Id>> {
        self.all("SELECT task FROM tasks WHERE parent IS ? ORDER BY started, task", [parent], value)
    }

    /// Hands over each name that starts with `prefix` and its task, shortest first, for as long as
    /// `each` asks for more.
    pub fn each_name(
        &self,
        prefix: &str,
        mut each: impl FnMut(&str, Id) -> Result<bool>,
    ) -> Result<()> {
        let sql = "SELECT name, task FROM names WHERE name >= ?1 AND name < ?1 || char(1114111) ORDER BY name";
        self.scan(sql, [prefix], |row| each(row.get_ref(0)?.as_str()?, row.get(1)?))
    }

    /// Hands over each task whose own id starts with `prefix`, for as long as `each` asks for more.
    pub fn each_task_starting(
        &self,
        prefix: &str,
        mut each: impl FnMut(Task) -> Result<bool>,
    ) -> Result<()> {
        let sql = "SELECT body FROM tasks WHERE task >= ?1 AND task < ?1 || 'g' ORDER BY task";
        self.scan(sql, [prefix], |row| each(body(row)?))
    }

    /// The same for the keys of messages' copies.
    pub fn each_message_key(
        &self,
        prefix: &str,
        mut each: impl FnMut(Id) -> Result<bool>,
    ) -> Result<()> {
        let sql = "SELECT DISTINCT key FROM ledger
                   WHERE key >= ?1 AND key < ?1 || 'g' AND +kind = 'message' ORDER BY key";
        self.scan(sql, [prefix], |row| each(row.get(0)?))
    }

    /// The messages that a task sent or received, in order.
    pub fn messages(&self, task: Id) -> Result<Vec<Message>> {
        let sql = "SELECT body FROM messages WHERE task = ?1 UNION ALL SELECT body FROM messages WHERE peer = ?1";
        let mut messages: Vec<Message> = self.all(sql, [task], body)?;
        messages.sort_by_key(|message| (message.position, message.id));
        Ok(messages)
    }
}
