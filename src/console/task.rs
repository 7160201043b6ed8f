//! One task: the five answers, who has opened it, and opening it.

mod difference;

use askama::Template;

use super::{Reply, Visit, counted, trail};
use crate::error::{Error, Result};
use crate::ledger::TrailEntry;
use crate::model::{Act, Finding, Task};
use crate::ops::{
    Check, Explain, Explanation, OpenRequest, Operation, Page, RequestStatus, Requests, Session,
    Step, Trail,
};
use crate::policy::Ability;
use crate::wording::{
    Contrast, FIGURES, Fold, NO_INSTRUCTION, QUESTIONS, ROUND, fold, place, tally, terms,
};
use difference::difference;

const MOST_OPENS: usize = 10;
/// The tree's page has the rest.
const MOST_SHARES: usize = 30;

#[derive(Template)]
#[template(path = "console/task.html")]
struct TaskPage<'a> {
    visit: &'a Visit<'a>,
    of: &'a Explanation,
    findings: Vec<Finding>,
    requests: Vec<OpenRequest>,
    /// `None` without a grant to read the trail.
    opens: Option<Page<TrailEntry, u64>>,
    approvals: u32,
    error: Option<&'a Error>,
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    page(visit, &explain_clear(visit)?, None)
}

/// The one answer that holds plaintext. A refusal leaves the page as it was, and says why.
pub fn open(visit: &Visit<'_>) -> Result<Reply> {
    let request = Explain {
        task: visit.fields.text("id").to_owned(),
        reason: Some(visit.fields.text("reason").to_owned()),
        break_glass: visit.fields.has("break-glass"),
    };
    let mut opened = None;
    let ran = request.run(visit.session, &mut |explanation| {
        opened = Some(explanation);
        Ok(())
    });
    match (opened, ran) {
        (Some(opened), ran) => page(visit, &opened, ran.err().as_ref()),
        // The refusal is in the trail, and looking the task up again would add another.
        (None, Err(error)) if visit.session.guess(&request.task).is_none() => Err(error),
        (None, ran) => page(visit, &explain_clear(visit)?, ran.err().as_ref()),
    }
}

fn explain_clear(visit: &Visit<'_>) -> Result<Explanation> {
    let task = visit.fields.text("id").to_owned();
    let mut found = Explain { task, reason: None, break_glass: false }.gather(visit.session)?;
    found.pop().ok_or_else(|| Error::failed("there is no such task"))
}

fn page(visit: &Visit<'_>, of: &Explanation, error: Option<&Error>) -> Result<Reply> {
    let (session, task) = (&visit.session.afresh()?, &of.task);
    let check = Check { task: Some(task.id.to_string()), ..Check::default() };
    let mut findings = check.gather(session)?;
    findings.retain(|finding| finding.task == task.id);
    let mut requests = Requests {}.gather(session)?;
    requests.retain(|request| request.task == Some(task.id));
    let opens =
        session.may(Ability::Trail, &task.project).then(|| opens(session, task)).transpose()?;
    let approvals = session.approvals(&task.project)?;
    let page = TaskPage { visit, of, findings, requests, opens, approvals, error };
    Ok(Reply::page(&page, error.filter(|_| of.evidence.is_none())))
}

fn opens(session: &Session<'_>, task: &Task) -> Result<Page<TrailEntry, u64>> {
    let trail =
        Trail { task: Some(task.id.to_string()), action: Some(Act::Open), ..Trail::default() };
    let mut page = Page::new(MOST_OPENS, trail::EFFORT);
    trail.fill(session, None, &mut page).map(|()| page)
}

impl TaskPage<'_> {
    fn may(&self, ability: Ability) -> bool {
        self.visit.session.may(ability, &self.of.task.project)
    }

    /// The visitor's own request that stands so, if there is one.
    fn own(&self, status: RequestStatus) -> Option<&OpenRequest> {
        let actor = self.visit.session.actor();
        self.requests.iter().rfind(|request| request.status == status && request.actor == *actor)
    }

    /// Whether the form files a request, and opens nothing yet.
    fn must_ask(&self) -> bool {
        self.approvals > 0 && self.may(Ability::Open) && self.own(RequestStatus::Approved).is_none()
    }

    /// Whether the error is no refusal, but says that a request awaits approval.
    fn is_waiting(&self, error: &Error) -> bool {
        let is_named =
            |request: &OpenRequest| error.message.starts_with(&format!("request {} ", request.id));
        self.requests.iter().any(is_named)
    }

    /// The reason to offer: one that was just refused, or that of the visitor's request.
    fn reason(&self) -> &str {
        let filed = self.own(RequestStatus::Approved).or(self.own(RequestStatus::Pending));
        match self.visit.fields.text("reason") {
            "" => filed.and_then(|request| request.reason.as_ref()).map_or("", |it| it.as_str()),
            typed => typed,
        }
    }

    fn folded<'s>(&self, steps: &'s [Step]) -> Vec<Fold<'s, Step>> {
        fold(steps, self.of.routine())
    }
}
