//! Exports to download.

use askama::Template;

use super::fields::glossary;
use super::{Reply, Visit};
use crate::error::{Error, Result};
use crate::gate::Intent;
use crate::model::{Act, Format, Time};
use crate::ops::Export;
use crate::policy::Ability;
use crate::redact::Clear;

#[derive(Template)]
#[template(path = "console/exports.html")]
struct Exports<'a> {
    visit: &'a Visit<'a>,
    formats: Vec<(Format, String)>,
    chosen: Format,
    projects: Vec<Clear>,
    error: Option<&'a Error>,
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    visit.session.require_somewhere(Ability::Export, Intent::to(Act::Read))?;
    form(visit, None)
}

pub fn make(visit: &Visit<'_>) -> Result<Reply> {
    let export = match request(visit) {
        Ok(export) => Box::new(export),
        Err(error) => return refuse(visit, &error),
    };
    let extension = match export.format {
        Format::Ocsf => "ocsf.jsonl",
        Format::Bundle => "tar",
        other => other.as_str(),
    };
    Ok(Reply::Download { name: format!("vault-{}.{extension}", Time::now().date()), export })
}

/// The form again, as it was filled in.
pub fn refuse(visit: &Visit<'_>, error: &Error) -> Result<Reply> {
    form(visit, Some(error))
}

fn form(visit: &Visit<'_>, error: Option<&Error>) -> Result<Reply> {
    let chosen = visit.fields.word("format").ok().flatten().unwrap_or(Format::Html);
    let projects = visit.session.projects(Ability::Export)?;
    Ok(Reply::page(
        &Exports { visit, formats: glossary().collect(), chosen, projects, error },
        error,
    ))
}

fn request(Visit { fields, .. }: &Visit<'_>) -> Result<Export> {
    let format = fields.word("format")?.ok_or_else(|| Error::usage("no format was chosen"))?;
    if fields.has("to") && format != Format::Bundle {
        return Err(Error::usage("only a bundle can hold content")
            .hint("choose the bundle, or leave the recipient's key out"));
    }
    Ok(Export {
        format,
        project: fields.optional("project"),
        tree: fields.optional("tree"),
        period: fields.period()?,
        to: fields.optional("to"),
        reason: fields.optional("reason"),
        after: None,
        continues: None,
    })
}
