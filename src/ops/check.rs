//! Putting tasks to the rules.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session, check_period};
use crate::check::{Case, History};
use crate::error::Result;
use crate::gate::Intent;
use crate::lookup;
use crate::model::{Act, CheckRule, Finding, Id, Message, Period, Task, Time};
use crate::policy::Ability;
use crate::store::TaskOrder;

/// Findings, a task at a time: newest first, or with an id, parents first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    /// Only this task and its descendants
    #[arg(value_name = "ID")]
    pub task: Option<String>,
    /// Only this rule; may be repeated
    #[arg(long = "rule", value_name = "RULE", ignore_case = true, value_delimiter = ',')]
    pub rules: Vec<CheckRule>,
    /// Only this project
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// Only what happened in this period.
    #[command(flatten)]
    #[serde(flatten)]
    pub period: Period,
}

impl Operation for Check {
    const NAME: &'static str = "check";
    type Item = Finding;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Finding>) -> Result<()> {
        check_period(self.period)?;
        // Someone who may see nothing, or who mistypes a project, must not be told that all is well.
        let intent = Intent::to(Act::Read);
        let top = self.task.as_deref().map(|id| session.find(id, Ability::List)).transpose()?;
        session.require_somewhere(Ability::List, intent)?;
        let project = self.project.as_deref();
        let project =
            project.map(|name| session.find_project(name, Ability::List, intent)).transpose()?;

        let (store, authority, now) = (session.vault.store(), session.authority()?, Time::now());
        let _snapshot = store.snapshot()?;
        let subtree = top.map(|top| lookup::reach(store, top, true)).transpose()?;
        let members: Option<HashSet<_>> =
            subtree.as_ref().map(|tasks| tasks.iter().map(|task| task.id).collect());
        let covers = |task: &Task| {
            session.lists(task)
                && project.as_ref().is_none_or(|project| *project == task.project)
                && members.as_ref().is_none_or(|members| members.contains(&task.id))
        };
        let mut check = |task: Task| {
            if !covers(&task) {
                return Ok(());
            }
            let found =
                gather(session, task, covers)?.findings(&authority.policy, self.period, now);
            (found.into_iter())
                .filter(|finding| self.rules.is_empty() || self.rules.contains(&finding.rule))
                .try_for_each(&mut *emit)
        };
        match subtree {
            Some(tasks) => tasks.into_iter().try_for_each(check),
            None => {
                let project = project.as_ref().map(|name| name.as_str());
                store.each_task(TaskOrder { project, below: None }, |task| {
                    check(task).map(|()| true)
                })
            }
        }
    }
}

fn gather(session: &Session<'_>, task: Task, covers: impl Fn(&Task) -> bool) -> Result<Case> {
    let store = session.vault.store();
    let messages = session.messages(task.id)?;
    let named: BTreeSet<Id> = messages.iter().flat_map(Message::tasks).chain(task.parent).collect();
    let mut others = HashMap::new();
    for id in named.into_iter().filter(|id| *id != task.id) {
        others.extend(session.listed(id)?.map(|other| (id, other)));
    }
    // Most children log no permissions, and a parent's history is long.
    let has_permissions = task.profile.sandbox.is_some() || task.profile.approval.is_some();
    let parent = task.parent.and_then(|parent| others.get(&parent)).filter(|_| has_permissions);
    let history = |task: &Task| lookup::changes(store, task).map(History::new);
    Ok(Case {
        actions: lookup::actions(store, &task)?,
        history: history(&task)?,
        parent_history: parent.map(history).transpose()?.unwrap_or_default(),
        also_checked: others.values().filter(|other| covers(other)).map(|other| other.id).collect(),
        others,
        messages,
        task,
    })
}
