//! Deciding a request for content: grants first, then the second person.

use std::collections::{BTreeMap, BTreeSet};

use super::hearing::{Hearing, Minute};
use super::permit::{Permit, Records};
use crate::charter::{Request, Scope};
use crate::error::{Error, Result};
use crate::lookup;
use crate::model::{Digest, Extent, Id, Rule, Task, Time, Verdict};
use crate::policy::Ability;
use crate::redact::Clear;

/// Requests live in the charter, which every one of them lengthens.
const MOST_REQUESTS_EACH: usize = 100;

/// What a request would decrypt, if it is cleared.
pub(super) struct Wanted {
    pub extent: Extent,
    /// Every task whose text it reaches, beyond those that the records name.
    pub tasks: Vec<Task>,
    pub records: Records,
}

impl Hearing<'_> {
    /// The rule that decides whether the caller may have this project's content.
    pub fn rule(&self, project: &Clear) -> Rule {
        let ability =
            if self.minute.event.break_glass { Ability::BreakGlass } else { Ability::Open };
        self.authority.decide(self.actor(), ability, project.as_str())
    }

    /// How many approvals the caller needs for this project's content.
    pub fn approvals(&self, project: &Clear) -> u32 {
        if self.minute.event.break_glass {
            0
        } else {
            self.authority.approvals(self.actor(), project)
        }
    }

    /// Finds the task that was asked for, or refuses the request. A task that is unknown and one
    /// that is forbidden look alike to the caller.
    pub fn find(mut self, typed: &str, extent: Extent) -> Result<(Self, Task)> {
        self.minute.event.extent = extent;
        let granted = |task: &Task| self.rule(&task.project).allows();
        // An id means what it does in the caller's listings, even where that task is not granted.
        let listed =
            |task: &Task| self.authority.decide(self.actor(), Ability::List, task.project.as_str());
        let found =
            lookup::find(self.store(), typed, |task| granted(task) || listed(task).allows());
        match found.map(|task| task.filter(granted)) {
            Ok(Some(task)) => {
                self.minute.event.task = Some(task.id);
                self.minute.event.rule = Some(self.rule(&task.project));
                Ok((self, task))
            }
            Ok(None) if self.minute.event.task.is_some() => {
                Err(self.forbid("no grant covers the task", lookup::hidden()))
            }
            Ok(None) => Err(self.deny("unknown task", lookup::hidden())),
            Err(error) => Err(self.deny("no single task has that id", error)),
        }
    }

    /// Logs a refusal for want of a grant.
    pub fn forbid(mut self, cause: &str, error: Error) -> Error {
        self.minute.event.rule = Some(Rule::DenyByDefault);
        self.deny(cause, error)
    }

    /// Logs, with the request, that its part in these tasks is refused.
    pub fn leave_out(&mut self, tasks: &BTreeSet<Id>) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        let mut refusal = self.minute.clone();
        (refusal.event.rule, refusal.event.tasks) =
            (Some(Rule::DenyByDefault), tasks.iter().copied().collect());
        let cause = "part of it is in tasks that the request does not cover";
        self.also(refusal.draft(Verdict::Denied, Some(cause)))
    }

    /// Logs the request as allowed, pending or denied, by the projects that the sealed values
    /// will have to name.
    pub fn clear(
        mut self,
        task: Option<Id>,
        Wanted { extent, tasks, records }: Wanted,
    ) -> Result<(Permit, Minute)> {
        let reached = tasks.iter().map(|task| (task.id, &task.project));
        let (ids, projects): (BTreeSet<_>, BTreeSet<_>) = reached
            .chain(records.claims().into_iter().map(|claim| (claim.task, &claim.project)))
            .map(|(id, project)| (id, project.clone()))
            .unzip();
        let period =
            self.minute.event.export.as_ref().map(|export| export.period).unwrap_or_default();
        let scope = Scope { task, extent, tasks: Digest::of_ids(&ids), period };
        self.minute.event.tasks = ids.into_iter().collect();
        if !projects.iter().all(|project| self.rule(project).allows()) {
            let error = if extent.resealed_to.is_some() {
                Error::refused("exporting content needs an `open` grant for every task in it")
                    .hint("narrow the filter, leave out --to, or ask for that grant")
            } else {
                Error::refused("it holds text from a task that you may not open")
                    .hint("open its messages instead, or ask for a wider grant")
            };
            return Err(self.forbid("it holds text from a task that no grant covers", error));
        }

        let (now, break_glass) = (Time::now(), self.minute.event.break_glass);
        let needed =
            projects.iter().map(|project| self.approvals(project)).max().unwrap_or(0) as usize;
        if needed == 0 && !break_glass {
            return self.permit(records);
        }
        let authority = self.authority.clone();
        let own =
            authority.charter.requests.iter().filter(|(_, request)| request.by == *self.actor());
        let own: Vec<_> = own
            .filter(|(_, request)| request.is_live(now) && request.break_glass == break_glass)
            .collect();
        let same = own.iter().find(|(_, request)| {
            request.scope.covers(&scope)
                && request.projects == projects
                && request.denied_by.is_none()
        });
        if let Some(&(&id, request)) = same.filter(|_| !break_glass) {
            self.minute.event.follows = Some(id);
            let missing = needed.saturating_sub(authority.approvers(request, now).count());
            return if missing == 0 { self.permit(records) } else { Err(self.wait(id, missing)) };
        }
        if let Some(&(&id, request)) =
            own.iter().rfind(|(_, request)| request.scope.covers(&scope) && !break_glass)
        {
            // Asking again takes a new reason, and the trail links it to the refusal.
            self.minute.event.follows = Some(id);
            let earlier = self.store().entry(id).ok().and_then(|entry| entry.detail?.reason);
            if let Some(denier) =
                request.denied_by.as_ref().filter(|_| earlier == self.minute.reason)
            {
                let error = Error::refused(format!("{denier} turned down request {id}"))
                    .hint("to ask again, give a new reason");
                return Err(self.deny("the request was turned down", error));
            }
        }
        if own.len() >= MOST_REQUESTS_EACH {
            let error = Error::refused(format!("you have {MOST_REQUESTS_EACH} requests open"))
                .hint("wait for some to lapse or be signed off; `vault requests` lists them");
            return Err(self.deny("too many open requests", error));
        }

        let expires = now.plus(authority.policy.access().approval_lasts);
        let by = self.actor().clone();
        let request = Request {
            by,
            at: now,
            scope,
            projects,
            break_glass,
            expires,
            approvals: BTreeMap::new(),
            denied_by: None,
        };
        let mut id = 0;
        self.amend(|charter, index| {
            id = index;
            charter.requests.insert(index, request);
        })?;
        if break_glass { self.permit(records) } else { Err(self.wait(id, needed)) }
    }

    fn wait(self, request: u64, missing: usize) -> Error {
        let more = crate::text::counted(missing as u64, "more approval");
        let waiting = Error::refused(format!("request {request} awaits {more}"))
            .hint(format!("ask an approver to run `vault approve {request}`, then run this again"));
        self.close(Verdict::Pending, Some("it needs approval")).err().unwrap_or(waiting)
    }
}
