//! Who asked for what, newest first.

use askama::Template;

use super::fields::words;
use super::{Reply, Visit};
use crate::error::{Error, Result};
use crate::ledger::TrailEntry;
use crate::model::{Act, Verdict};
use crate::ops::{self, Page};

const PAGE_SIZE: usize = 50;
/// How many entries are read, unless the visitor asks for all.
pub(super) const EFFORT: u64 = 1000;

#[derive(Template)]
#[template(path = "console/trail.html")]
struct Trail<'a> {
    visit: &'a Visit<'a>,
    actions: Vec<String>,
    outcomes: Vec<String>,
    page: Page<TrailEntry, u64>,
    error: Option<&'a Error>,
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let mut page = Page::new(PAGE_SIZE, if visit.fields.has("all") { u64::MAX } else { EFFORT });
    let error = fill(visit, &mut page).err();
    let (mut actions, outcomes) = (words::<Act>(), words::<Verdict>());
    actions.sort();
    let page = Trail { visit, actions, outcomes, page, error: error.as_ref() };
    Ok(Reply::page(&page, page.error))
}

fn fill(Visit { session, fields, .. }: &Visit<'_>, page: &mut Page<TrailEntry, u64>) -> Result<()> {
    let trail = ops::Trail {
        actor: fields.optional("actor"),
        task: fields.optional("task"),
        action: fields.word("action")?,
        outcome: fields.word("outcome")?,
        period: fields.period()?,
        after: None,
    };
    trail.fill(session, fields.read("before", str::parse)?, page)
}
