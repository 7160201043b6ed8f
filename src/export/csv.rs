//! One table for a spreadsheet.

use std::fmt::Display;
use std::io::Write;

use serde::{Serialize, Serializer};

use super::selection::Item;
use super::{Basis, Job};
use crate::error::{Error, Result};
use crate::model::{Message, Task};
use crate::text;

/// The columns. Each type of row fills those that apply to it.
#[derive(Default, Serialize)]
struct Row {
    r#type: &'static str,
    time_utc: Cell,
    id: Cell,
    project: Cell,
    task: Cell,
    parent: Cell,
    from: Cell,
    to: Cell,
    what: Cell,
    outcome: Cell,
    state: Cell,
    summary: Cell,
    remarks: Cell,
    source: Cell,
    native_id: Cell,
    agent: Cell,
    model: Cell,
    sandbox: Cell,
    approval: Cell,
    tokens: Option<u64>,
    policy_version: Option<u32>,
    hash: Cell,
}

/// Text that a spreadsheet will take as text.
#[derive(Default)]
struct Cell(String);

pub(super) fn write(job: &Job<'_>, basis: &Basis, out: &mut dyn Write) -> Result<()> {
    // Without the mark, Excel reads the file in the machine's legacy encoding.
    out.write_all("\u{feff}".as_bytes())?;
    let mut table = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out);
    let mut write = |row: Row| {
        table.serialize(row).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            other => Error::failed(format!("{other:?}")),
        })
    };
    write(Row {
        r#type: "export",
        time_utc: cell(basis.at.brief()),
        from: cell(job.by),
        summary: cell(&job.selection.scope),
        ..Row::default()
    })?;
    job.selection.each_item(&basis.charter.flagged(), |item| write(row(&item)))?;
    Ok(table.flush()?)
}

fn row(item: &Item<'_>) -> Row {
    let of = |task: &Task| Row {
        project: cell(&task.project),
        task: cell(task.id),
        agent: cell(task.name()),
        ..Row::default()
    };
    match *item {
        Item::Task(task) => Row {
            r#type: "task",
            time_utc: cell(task.started.brief()),
            id: cell(task.id),
            parent: some(task.parent),
            what: some(task.profile.role.as_ref()),
            outcome: cell(task.outcome),
            state: some(task.state),
            summary: some(task.summary.as_ref()),
            remarks: cell(task.gaps().join("; ")),
            source: cell(task.source),
            native_id: cell(&task.native_id),
            model: some(task.profile.model.as_ref()),
            sandbox: some(task.profile.sandbox.as_ref()),
            approval: some(task.profile.approval.as_ref()),
            tokens: Some(task.tokens.total()),
            policy_version: Some(task.policy_version),
            ..of(task)
        },
        Item::Message(task, message) => Row {
            r#type: "message",
            time_utc: cell(message.at.brief()),
            id: cell(message.id),
            from: some(message.from),
            to: some(message.to),
            what: cell(message.kind),
            outcome: cell(delivery(message)),
            state: cell(message.state),
            summary: some(message.summary.as_ref()),
            remarks: cell(message.remarks().join("; ")),
            hash: some(message.hash),
            ..of(task)
        },
        Item::Action(task, action) => Row {
            r#type: "action",
            time_utc: cell(action.at.brief()),
            to: cell(action.by),
            what: cell(&action.tool),
            outcome: cell(action.outcome),
            ..of(task)
        },
        Item::Trail(entry) => Row {
            r#type: "trail",
            time_utc: cell(entry.at.brief()),
            id: cell(entry.index),
            task: some(entry.event.task),
            from: cell(&entry.event.actor),
            what: cell(entry.event.action),
            outcome: cell(entry.event.outcome),
            summary: some(entry.reason.as_ref()),
            remarks: cell(entry.remarks()),
            policy_version: Some(entry.event.policy_version),
            ..Row::default()
        },
    }
}

fn delivery(message: &Message) -> &'static str {
    match message.delivered {
        Some(true) => "delivered",
        Some(false) => "not delivered",
        None => "unknown",
    }
}

fn cell(value: impl Display) -> Cell {
    Cell(value.to_string())
}

fn some(value: Option<impl Display>) -> Cell {
    value.map(cell).unwrap_or_default()
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

        let text = text::escape(&self.0, &[]);
        // An id such as 00123456e7 would be rounded or lose its zeros.
        let would_change = text.parse::<f64>().is_ok()
            && text.parse::<u32>().map_or(true, |number| number.to_string() != text);
        let mut safe = String::with_capacity(text.len() + 1);
        // Where a semicolon is the separator, a spreadsheet starts a new cell after each.
        for (index, part) in text.split_inclusive(';').enumerate() {
            if part.trim_start_matches([' ', '"']).starts_with(FORMULA)
                || index == 0 && would_change
            {
                safe.push('\'');
            }
            safe.push_str(part);
        }
        serializer.serialize_str(&safe)
    }
}
