//! One caller's view of one vault.

use std::sync::Arc;

use crate::charter::Authority;
use crate::error::{Error, Result};
use crate::gate::{Caller, Gate, Intent, Origin};
use crate::ledger::EntryKind;
use crate::lookup;
use crate::model::{Act, Actor, Digest, Exported, Id, Message, Rule, Task, Time};
use crate::policy::Ability;
use crate::redact::Clear;
use crate::store::TaskOrder;
use crate::vault::Vault;

/// One caller's access to one vault.
pub struct Session<'a> {
    pub(super) vault: &'a Vault,
    pub(super) caller: Caller,
    standing: Standing<'a>,
}

enum Standing<'a> {
    /// They can read the database, so all its clear data is theirs anyway.
    Local(Option<&'a Gate>),
    /// They see what they are granted.
    Remote(&'a Gate, Arc<Authority>),
}

/// All that decides which clear data a caller sees, apart from what is added with time.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Outlook {
    /// `None` for everyone who may list every project.
    viewer: Option<Actor>,
    policy: Digest,
    latest_erasure: Option<u64>,
}

impl<'a> Session<'a> {
    /// For someone at the vault's own machine: the operator if they have unlocked the `gate`.
    pub fn local(vault: &'a Vault, gate: Option<&'a Gate>) -> Self {
        let caller = gate.map_or_else(|| Caller::anonymous(Origin::local()), Gate::operator);
        Self { vault, caller, standing: Standing::Local(gate) }
    }

    /// For someone who calls a server, if they signed in and have not been removed since.
    pub fn remote(
        vault: &'a Vault,
        gate: &'a Gate,
        caller: Option<Caller>,
        origin: Origin,
        intent: Intent<'_>,
    ) -> Result<Self> {
        let caller = caller.map(|caller| caller.calling_from(origin));
        let authority = gate.readmit(vault, caller.as_ref(), origin, intent)?;
        let caller = caller.unwrap_or_else(|| Caller::anonymous(origin));
        Ok(Self { vault, caller, standing: Standing::Remote(gate, authority) })
    }

    /// The same caller's session under the latest charter, which their own request may have changed.
    pub(crate) fn afresh(&self) -> Result<Self> {
        let standing = match self.standing {
            Standing::Local(gate) => Standing::Local(gate),
            Standing::Remote(gate, _) => Standing::Remote(gate, gate.authority(self.vault)?),
        };
        Ok(Self { vault: self.vault, caller: self.caller.clone(), standing })
    }

    pub(crate) fn actor(&self) -> &Actor {
        self.caller.actor()
    }

    pub(crate) fn outlook(&self) -> Result<Outlook> {
        Ok(Outlook {
            viewer: (!self.may_everywhere(Ability::List)).then(|| self.actor().clone()),
            policy: Digest::of(&[self.authority()?.charter.policy.as_bytes()]),
            latest_erasure: self.vault.store().latest(EntryKind::Erased)?.map(|entry| entry.index),
        })
    }

    /// A number that changes whenever the vault grows.
    pub(crate) fn edition(&self) -> Result<u64> {
        self.vault.store().size()
    }

    /// The projects that have tasks, and that the caller may see in this way.
    pub(crate) fn projects(&self, ability: Ability) -> Result<Vec<Clear>> {
        let mut projects = self.vault.store().projects()?;
        projects.retain(|project| self.may(ability, project));
        Ok(projects)
    }

    /// How many approvals the caller needs to open a project's content.
    pub(crate) fn approvals(&self, project: &Clear) -> Result<u32> {
        Ok(self.authority()?.approvals(self.actor(), project))
    }

    /// Hands over the tasks that the caller may list, newest first, for as long as `each` asks.
    pub(super) fn each_listed(
        &self,
        project: Option<&str>,
        below: Option<(Time, Id)>,
        each: impl FnMut(Task) -> Result<bool>,
    ) -> Result<()> {
        let store = self.vault.store();
        if self.may_everywhere(Ability::List) {
            return store.each_task(TaskOrder { project, below }, each);
        }
        let mut granted = self.projects(Ability::List)?;
        granted.retain(|name| project.is_none_or(|project| project == name.as_str()));
        store.each_task_among(&granted, below, each)
    }

    pub(super) fn gate(&self) -> Result<&Gate> {
        match self.standing {
            Standing::Local(Some(gate)) | Standing::Remote(gate, _) => Ok(gate),
            Standing::Local(None) => Err(Error::refused("the keyring is locked")),
        }
    }

    pub(super) fn authority(&self) -> Result<Arc<Authority>> {
        match &self.standing {
            Standing::Local(_) => Authority::new(self.vault.charter()?).map(Arc::new),
            Standing::Remote(_, authority) => Ok(Arc::clone(authority)),
        }
    }

    /// Whether the caller may see clear data of this kind from a project.
    pub(crate) fn may(&self, ability: Ability, project: &Clear) -> bool {
        self.passes(|authority| authority.decide(self.caller.actor(), ability, project.as_str()))
    }

    /// Whether they may list a task.
    pub(super) fn lists(&self, task: &Task) -> bool {
        self.may(Ability::List, &task.project)
    }

    /// Whether they may in every project, and so with what concerns them all.
    pub(crate) fn may_everywhere(&self, ability: Ability) -> bool {
        self.passes(|authority| authority.policy.decide_everywhere(self.caller.actor(), ability))
    }

    /// Whether they may in at least some.
    pub(crate) fn may_somewhere(&self, ability: Ability) -> bool {
        self.passes(|authority| authority.policy.decide_anywhere(self.caller.actor(), ability))
    }

    /// A task's messages, as the caller may list them.
    pub(super) fn messages(&self, task: Id) -> Result<Vec<Message>> {
        let granted = |project: &Clear| self.may(Ability::List, project);
        lookup::messages(
            self.vault.store(),
            task,
            (!self.may_everywhere(Ability::List)).then_some(&granted),
        )
    }

    pub(super) fn require_reason(&self, intent: Intent<'_>) -> Result<()> {
        let gate = self.gate()?;
        super::check_reason(intent.reason.unwrap_or_default()).map_err(|error| {
            gate.refuse(self.vault, &self.caller, intent, "no reason was given", error)
        })
    }

    pub(super) fn require_oversight(&self) -> Result<()> {
        self.require(
            self.may_everywhere(Ability::Trail),
            Intent::to(Act::Read),
            "that takes a grant of `trail` on every project",
        )
    }

    pub(crate) fn require_somewhere(&self, ability: Ability, intent: Intent<'_>) -> Result<()> {
        self.require(
            self.may_somewhere(ability),
            intent,
            &format!("that takes a grant of `{ability}`"),
        )
    }

    /// Finds a project that has tasks and that the caller may see in this way.
    pub(super) fn find_project(
        &self,
        typed: &str,
        ability: Ability,
        intent: Intent<'_>,
    ) -> Result<Clear> {
        let granted =
            self.passes(|authority| authority.decide(self.caller.actor(), ability, typed.trim()));
        self.require(
            granted,
            intent,
            &format!("that takes a grant of `{ability}` on the project"),
        )?;
        let found = self.vault.store().project(typed.trim())?;
        found.ok_or_else(|| {
            Error::failed("no task is in a project of that name")
                .hint("`vault list` shows each task's project")
        })
    }

    /// Logs an export of clear data, and returns its entry.
    pub(super) fn log_export(&self, intent: Intent<'_>, export: &Exported) -> Result<u64> {
        Gate::log_export(self.gate().ok(), self.vault, &self.caller, intent, export)
    }

    /// Finds a task that the caller may see in this way. A refusal is logged, so no snapshot may
    /// be held.
    pub(super) fn find(&self, typed: &str, ability: Ability) -> Result<Task> {
        // An id means what it does in their listings, even where that task is not granted.
        let known = |task: &Task| self.may(ability, &task.project) || self.lists(task);
        let found = lookup::find(self.vault.store(), typed, known)?;
        match (found.filter(|task| self.may(ability, &task.project)), &self.standing) {
            (Some(task), _) => Ok(task),
            (None, Standing::Local(_)) => {
                Err(Error::failed("there is no such task").hint("`vault list` shows the ids"))
            }
            (None, Standing::Remote(gate, _)) => {
                Err(self.miss(gate, Intent { task: Some(typed), ..Intent::to(Act::Read) }))
            }
        }
    }

    /// Finds a task that the caller may list and means to open. Any failure is a refused open.
    pub(super) fn find_to_open(&self, intent: Intent<'_>) -> Result<Task> {
        let (gate, typed) = (self.gate()?, intent.task.unwrap_or_default());
        let found =
            lookup::find(self.vault.store(), typed, |task| self.lists(task)).map_err(|error| {
                gate.refuse(self.vault, &self.caller, intent, "no single task has that id", error)
            })?;
        found.ok_or_else(|| self.miss(gate, intent))
    }

    /// The one task that the caller may list and that this could be the id of. A miss is not logged.
    pub(crate) fn guess(&self, typed: &str) -> Option<Task> {
        lookup::find(self.vault.store(), typed, |task| self.lists(task)).ok().flatten()
    }

    /// A task, if the caller may list it.
    pub(super) fn listed(&self, id: Id) -> Result<Option<Task>> {
        Ok(self.vault.store().task(id)?.filter(|task| self.lists(task)))
    }

    /// Logs a request for a task that is unknown or forbidden.
    fn miss(&self, gate: &Gate, intent: Intent<'_>) -> Error {
        let found = lookup::find(self.vault.store(), intent.task.unwrap_or_default(), |_| true);
        let cause =
            if matches!(found, Ok(None)) { "unknown task" } else { "no grant covers the task" };
        gate.refuse(self.vault, &self.caller, intent, cause, lookup::hidden())
    }

    fn require(&self, passes: bool, intent: Intent<'_>, otherwise: &str) -> Result<()> {
        if passes {
            return Ok(());
        }
        let error = Error::refused(otherwise).hint("ask the operator for one");
        Err(self.gate()?.refuse(self.vault, &self.caller, intent, otherwise, error))
    }

    fn passes(&self, decide: impl FnOnce(&Authority) -> Rule) -> bool {
        match &self.standing {
            Standing::Local(_) => true,
            Standing::Remote(_, authority) => decide(authority).allows(),
        }
    }
}
