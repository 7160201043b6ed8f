//! Finding tasks.

use askama::Template;

use super::fields::words;
use super::{Reply, Visit, counted};
use crate::error::{Error, Result};
use crate::model::{Id, Outcome, Source, State, Task};
use crate::ops::{List, Page};
use crate::policy::Ability;
use crate::redact::Clear;
use crate::wording::asked;

const PAGE_SIZE: usize = 50;
/// How many tasks and messages that do not match are read, unless the visitor asks for all.
const EFFORT: u64 = 12_000;

#[derive(Template)]
#[template(path = "console/tasks.html")]
struct Tasks<'a> {
    visit: &'a Visit<'a>,
    projects: Vec<Clear>,
    sources: Vec<String>,
    states: Vec<String>,
    page: Page<Task, Id>,
    /// The task whose id was typed in place of words.
    named: Option<Task>,
    error: Option<&'a Error>,
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let mut page = Page::new(PAGE_SIZE, if visit.fields.has("all") { u64::MAX } else { EFFORT });
    let error = request(visit).and_then(|list| list.fill(visit.session, &mut page)).err();
    let page = Tasks {
        visit,
        projects: visit.session.projects(Ability::List)?,
        sources: words::<Source>(),
        states: [words::<Outcome>(), words::<State>()].concat(),
        page,
        named: visit.session.guess(visit.fields.text("q")),
        error: error.as_ref(),
    };
    Ok(Reply::page(&page, page.error))
}

fn request(Visit { fields, .. }: &Visit<'_>) -> Result<List> {
    Ok(List {
        words: fields.optional("q").into_iter().collect(),
        project: fields.optional("project"),
        agent: fields.optional("agent"),
        source: fields.word("source")?,
        period: fields.period()?,
        state: fields.read("state", str::parse)?,
        after: fields.optional("after"),
        ..List::default()
    })
}
