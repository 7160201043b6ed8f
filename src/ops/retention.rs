//! Holds, erasure and pruning.

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session, check_reason};
use crate::charter::Held;
use crate::erasure::{Doomed, Judge};
use crate::error::{Error, Result};
use crate::gate::{Erased, Intent};
use crate::ledger::Remains;
use crate::lookup;
use crate::model::{Act, Id, Time};
use crate::policy::{Ability, Policy};
use crate::redact::Clear;

/// Stops a task's tree, or a project, from being pruned or erased.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddHold {
    /// What to hold.
    pub on: Held,
    /// Why, for the trail.
    pub reason: String,
}

/// Lifts a hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReleaseHold {
    /// Its number.
    pub number: u64,
    /// Why, for the trail.
    pub reason: String,
}

/// The holds in force.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListHolds {}

/// One hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hold {
    /// The index of the entry that placed it.
    pub number: u64,
    /// What it is on.
    #[serde(flatten)]
    pub on: Held,
    /// When it was placed.
    pub since: Time,
    /// Why.
    pub reason: Option<Clear>,
}

/// Erases a task's tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Erase {
    /// Any task of the tree.
    pub task: String,
    /// Why, for the trail.
    pub reason: String,
    /// Its forks too.
    pub forks: bool,
    /// The roots of the trees that the operator agreed to.
    pub shown: Vec<Id>,
}

/// Erases trees that have outlived their retention.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prune {
    /// Their roots. Each is judged again.
    pub shown: Vec<Id>,
}

/// What an erasure would do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preview {
    /// The tree that was named, and then its forks.
    pub trees: Vec<Doomed>,
    /// What it would not reach.
    #[serde(flatten)]
    pub remains: Remains,
}

impl Operation for AddHold {
    const NAME: &'static str = "add-hold";
    type Item = Hold;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(Intent { reason: Some(&self.reason), ..Intent::to(Act::Hold) })
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Hold>) -> Result<()> {
        check_reason(&self.reason)?;
        let (gate, on) = (session.gate()?, self.on.clone());
        let number = gate.hold(session.vault, &session.caller, &self.reason, on.clone())?;
        emit(describe(session, number, on)?)
    }
}

impl Operation for ReleaseHold {
    const NAME: &'static str = "release-hold";
    type Item = Hold;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(Intent { reason: Some(&self.reason), ..Intent::to(Act::Release) })
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Hold>) -> Result<()> {
        check_reason(&self.reason)?;
        let gate = session.gate()?;
        let on = gate.release(session.vault, &session.caller, &self.reason, self.number)?;
        emit(describe(session, self.number, on)?)
    }
}

impl Operation for ListHolds {
    const NAME: &'static str = "holds";
    type Item = Hold;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Hold>) -> Result<()> {
        session.require_oversight()?;
        let authority = session.authority()?;
        let mut holds = authority.charter.holds.iter();
        holds.try_for_each(|(number, on)| emit(describe(session, *number, on.clone())?))
    }
}

impl Erase {
    fn asked(&self) -> Intent<'_> {
        Intent { task: Some(&self.task), reason: Some(&self.reason), ..Intent::to(Act::Erase) }
    }

    /// What it would do, as things stand.
    pub fn preview(&self, session: &Session<'_>) -> Result<Preview> {
        session.vault.catch_up()?;
        let root = match lookup::stray(session.vault.store(), &self.task)? {
            Some(root) => root,
            None => session.find(&self.task, Ability::List)?.root,
        };
        session.judging(None, |judge| {
            let trees = judge.erasure(root, self.forks)?;
            Ok(Preview { remains: judge.remains(&trees)?, trees })
        })
    }
}

impl Operation for Erase {
    const NAME: &'static str = "erase";
    type Item = Erased;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(self.asked())
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Erased>) -> Result<()> {
        check_reason(&self.reason)?;
        let (gate, caller) = (session.gate()?, &session.caller);
        gate.erase(session.vault, caller, self.asked(), self.forks, &self.shown)?
            .map_or(Ok(()), emit)
    }
}

impl Prune {
    /// The trees that have outlived their retention, held or not, under the policy in force or another.
    pub fn preview(session: &Session<'_>, policy: Option<&Policy>) -> Result<Vec<Doomed>> {
        session.vault.catch_up()?;
        let mut trees = Vec::new();
        session.judging(policy, |judge| {
            judge.each_expired(|tree| {
                trees.push(Doomed { ids: Default::default(), relatives: Vec::new(), ..tree });
                Ok(())
            })
        })?;
        Ok(trees)
    }

    /// Prunes those of the trees that nothing keeps.
    pub fn of(trees: &[Doomed]) -> Self {
        let free = trees.iter().filter(|tree| tree.obstacle.is_none());
        Self { shown: free.map(|tree| tree.root).collect() }
    }
}

impl Operation for Prune {
    const NAME: &'static str = "prune";
    type Item = Erased;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(Intent::to(Act::Prune))
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Erased>) -> Result<()> {
        session.gate()?.prune(session.vault, &session.caller, &self.shown, emit)
    }
}

impl Session<'_> {
    /// What a typed word stands for in a hold: a project of that name, or else a task.
    pub fn held(&self, typed: &str, is_project: bool) -> Result<Held> {
        let (typed, store) = (typed.trim(), self.vault.store());
        match (store.project(typed)?, is_project) {
            (Some(project), true) => Ok(Held::Project(project)),
            // It may have no tasks yet.
            (None, true) => Some(self.authority()?.policy.name(typed))
                .filter(|name| name.as_str() == typed && !typed.contains(['*', '?']))
                .map(Held::Project)
                .ok_or_else(|| {
                    Error::usage("no project can have that name")
                        .hint("give one project's name, as `vault list` shows it")
                }),
            (Some(project), false) => match &lookup::candidates(store, typed, |_| true)?[..] {
                [] => Ok(Held::Project(project)),
                [task] if typed.parse() == Ok(task.id) => Ok(Held::Task(task.id)),
                [task, ..] => Err(Error::usage("that names both a project and a task")
                    .hint(format!("give --project {project}, or the id {}", task.id))),
            },
            (None, false) => Ok(Held::Task(self.find(typed, Ability::List)?.id)),
        }
    }

    pub(super) fn judging<T>(
        &self,
        policy: Option<&Policy>,
        work: impl FnOnce(Judge<'_>) -> Result<T>,
    ) -> Result<T> {
        let (authority, store) = (self.authority()?, self.vault.store());
        let _snapshot = store.snapshot()?;
        let policy = policy.unwrap_or(&authority.policy);
        work(Judge { store, charter: &authority.charter, policy, now: Time::now() })
    }
}

fn describe(session: &Session<'_>, number: u64, on: Held) -> Result<Hold> {
    let entry = session.vault.store().entry(number)?;
    Ok(Hold {
        number,
        on,
        since: entry.leaf.at,
        reason: entry.detail.and_then(|detail| detail.reason),
    })
}
