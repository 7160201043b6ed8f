//! Refusals of people who proved nothing. Anyone can cause these, so a flood of them is counted
//! rather than written row by row.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::hearing::Minute;
use super::{Caller, Intent};
use crate::error::{Error, Result};
use crate::ledger::{Detail, Draft, Record};
use crate::model::{Act, Actor, Event, Time, Verdict};
use crate::redact::Redactor;
use crate::store::Writer;
use crate::vault::Vault;
use crate::{lookup, os};

const WINDOW: Duration = Duration::from_secs(60);
const ROWS_PER_WINDOW: u64 = 10;

/// Kept in a file of its own, which is touched only under the vault's write lock.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    since: Time,
    written: u64,
    unwritten: u64,
}

/// Logs or counts a refusal. It stands whether or not the trail can be written.
pub(super) fn record(
    vault: &Vault,
    caller: &Caller,
    intent: Intent<'_>,
    cause: &str,
    refusal: Error,
) -> Error {
    match try_record(vault, caller, intent, cause) {
        Ok(()) => refusal,
        Err(error) => Error {
            message: format!("{refusal}, and that could not be logged: {error}"),
            ..refusal
        },
    }
}

fn try_record(vault: &Vault, caller: &Caller, intent: Intent<'_>, cause: &str) -> Result<()> {
    let mut writer = vault.write()?;
    let charter = vault.charter()?;
    let mut tally = Tally::read(vault);
    let now = Time::now();
    if !(tally.since..tally.since.plus(WINDOW)).contains(&now) {
        flush(vault, &mut writer, charter.policy_version)?;
        tally = Tally { since: now, ..Tally::default() };
    }
    if tally.written >= ROWS_PER_WINDOW {
        tally.unwritten += 1;
        return tally.write(vault);
    }
    tally.written += 1;
    tally.write(vault)?;
    let mut minute =
        Minute::new(caller, intent, charter.policy_version, charter.policy()?.redactor());
    minute.event.task = intent
        .task
        .and_then(|typed| lookup::find(vault.store(), typed, |_| true).ok()?)
        .map(|task| task.id);
    writer.append(minute.draft(Verdict::Denied, Some(cause)))?;
    writer.commit().map(drop)
}

/// Writes one entry for the refusals that have only been counted.
pub(super) fn flush(vault: &Vault, writer: &mut Writer<'_>, policy_version: u32) -> Result<()> {
    let tally = Tally::read(vault);
    if tally.unwritten == 0 {
        return Ok(());
    }
    let event = Event {
        count: Some(tally.unwritten),
        ..Event::new(Actor::Anonymous, Act::SignIn, Verdict::Denied, policy_version)
    };
    let cause = Redactor::default().note("further failures that were too many to list");
    writer.append(
        Draft::new(Record::Event(event)).detail(&Detail::with(|detail| detail.cause = Some(cause))),
    )?;
    Tally { unwritten: 0, ..tally }.write(vault)
}

impl Tally {
    fn path(vault: &Vault) -> PathBuf {
        vault.folder().join("failures.json")
    }

    fn read(vault: &Vault) -> Self {
        fs::read(Self::path(vault))
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default()
    }

    /// Not synced: a flood must not cost a disk flush for each attempt.
    fn write(&self, vault: &Vault) -> Result<()> {
        let mut file = os::open_private(&Self::path(vault))?;
        file.set_len(0)?;
        Ok(file.write_all(&serde_json::to_vec(self).unwrap_or_default())?)
    }
}
