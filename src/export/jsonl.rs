//! JSON Lines: a header, then what `list`, `show` and `trail` print, each line with its `type`.

use std::io::Write;

use serde::Serialize;

use super::selection::Item;
use super::{Basis, Job, json_line};
use crate::error::Result;
use crate::ledger::{PublicKey, TrailEntry};
use crate::model::{Action, Actor, Exported, Id, Message, Task, Time};
use crate::redact::Clear;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Line<'a> {
    Export {
        at: Time,
        by: &'a Actor,
        entry: u64,
        scope: &'a Exported,
        time_zone: &'a str,
        checkpoint: &'a str,
        signer: &'a PublicKey,
    },
    Task(&'a Task),
    Message {
        project: &'a Clear,
        #[serde(flatten)]
        message: &'a Message,
    },
    Action {
        task: Id,
        project: &'a Clear,
        #[serde(flatten)]
        action: &'a Action,
    },
    Trail(&'a TrailEntry),
}

pub(super) fn write(job: &Job<'_>, basis: &Basis, out: &mut dyn Write) -> Result<()> {
    let (scope, checkpoint, signer) = (&job.selection.scope, &basis.note, &basis.charter.host);
    json_line(
        out,
        &Line::Export {
            at: basis.at,
            by: job.by,
            entry: job.entry,
            scope,
            time_zone: "UTC",
            checkpoint,
            signer,
        },
    )?;
    job.selection.each_item(&basis.charter.flagged(), |item| {
        let line = match item {
            Item::Task(task) => Line::Task(task),
            Item::Message(task, message) => Line::Message { project: &task.project, message },
            Item::Action(task, action) => {
                Line::Action { task: task.id, project: &task.project, action }
            }
            Item::Trail(entry) => Line::Trail(entry),
        };
        json_line(out, &line)
    })
}
