//! What `check` finds, by rule.

use askama::Template;

use super::fields::glossary;
use super::kept::Finished;
use super::{Reply, Visit, figure};
use crate::error::Result;
use crate::gate::Intent;
use crate::model::{Act, CheckRule};
use crate::ops::Survey;
use crate::policy::Ability;

#[derive(Template)]
#[template(path = "console/findings.html")]
struct Findings<'a> {
    visit: &'a Visit<'a>,
    survey: Option<&'a Finished<Survey>>,
    rules: Vec<(CheckRule, String)>,
    chosen: Option<CheckRule>,
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    visit.session.require_somewhere(Ability::List, Intent::to(Act::Read))?;
    let (chosen, survey) = (visit.fields.word("rule")?, visit.survey()?);
    let page = Findings { visit, survey: survey.as_deref(), rules: glossary().collect(), chosen };
    Ok(Reply::page(&page, None))
}
