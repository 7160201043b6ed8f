//! Opens that need a second person, and answering them.

use askama::Template;

use super::{HOME, Reply, Visit};
use crate::error::{Error, Result};
use crate::ops::{Answer, Operation};

#[derive(Template)]
#[template(path = "console/requests.html")]
struct Requests<'a> {
    visit: &'a Visit<'a>,
    error: Option<&'a Error>,
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    Ok(Reply::page(&Requests { visit, error: None }, None))
}

pub fn answer<const APPROVES: bool>(visit: &Visit<'_>) -> Result<Reply> {
    let (id, reason) = (visit.fields.text("id").to_owned(), visit.fields.optional("reason"));
    Ok(match (Answer::<APPROVES> { id, reason }).gather(visit.session) {
        Ok(_) => Reply::Redirect(format!("{HOME}requests?answered=yes")),
        Err(error) => Reply::page(&Requests { visit, error: Some(&error) }, Some(&error)),
    })
}
