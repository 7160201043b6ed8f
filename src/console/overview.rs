//! The first page: totals, and what needs someone's attention.

use askama::Template;

use super::kept::Finished;
use super::{Reply, Visit, figure};
use crate::error::{ErrorKind, Result};
use crate::ops::{OpenRequest, Survey};
use crate::policy::Ability;
use crate::verify::Verified;

#[derive(Template)]
#[template(path = "console/overview.html")]
struct Overview<'a> {
    visit: &'a Visit<'a>,
    survey: Option<&'a Finished<Survey>>,
    verification: Option<&'a Finished<Vec<Verified>>>,
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let survey = if visit.may(Ability::List) { visit.survey()? } else { None };
    let verification = if visit.may(Ability::Trail) { visit.verification()? } else { None };
    let (survey, verification) = (survey.as_deref(), verification.as_deref());
    Ok(Reply::page(&Overview { visit, survey, verification }, None))
}

impl Overview<'_> {
    /// The requests that nobody has settled, those that await the visitor first.
    fn waiting(&self) -> Vec<&OpenRequest> {
        let mut waiting: Vec<_> = self.visit.requests.iter().filter(|it| it.is_waiting()).collect();
        waiting.sort_by_key(|request| !request.awaits(self.visit.session));
        waiting
    }
}

/// The share of delegations that can be read. Only all of them make 100%.
fn readable(survey: &Survey) -> String {
    let share = (100 * survey.readable_delegations).checked_div(survey.delegations);
    share.map_or_else(|| "–".to_owned(), |share| format!("{share}%"))
}
