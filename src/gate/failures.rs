//! Refusals of people who proved nothing. Anyone can cause these, so a flood of them is counted
//! rather than written row by row.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::hearing::Minute;
use super::{Caller, Intent, Origin};
use crate::charter::Authority;
use crate::error::{Error, Result};
use crate::ledger::{Detail, Draft, Record};
use crate::model::{Act, Actor, Event, Name, Time, Verdict};
use crate::os;
use crate::redact::Redactor;
use crate::store::Writer;
use crate::vault::Vault;

const WINDOW: Duration = Duration::from_secs(60);
/// For each name, so that a flood under one cannot hide a guess at another.
const ROWS_PER_WINDOW: u64 = 10;

/// Kept in a file of its own, which is changed only under the vault's write lock.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    since: Time,
    written: BTreeMap<Actor, u64>,
    unwritten: BTreeMap<Actor, u64>,
}

/// Logs or counts a refusal, and returns it: it stands whether or not the trail can be written.
/// The `claimed` name is kept only if it is enrolled, since people type passphrases there.
pub fn turn_away(
    vault: &Vault,
    origin: Origin,
    claimed: Option<&str>,
    intent: Intent<'_>,
    cause: &str,
    refusal: Error,
) -> Error {
    let actor = |authority: &Authority| {
        let name = claimed.and_then(|name| name.parse::<Name>().ok());
        name.filter(|name| authority.charter.people.contains_key(name))
            .map_or(Actor::Anonymous, Actor::Reviewer)
    };
    explain(record(vault, origin, actor, intent, cause), refusal)
}

/// As [`turn_away`], for someone who once proved to be this actor.
pub(super) fn turn_away_known(
    vault: &Vault,
    caller: &Caller,
    intent: Intent<'_>,
    cause: &str,
    refusal: Error,
) -> Error {
    explain(record(vault, caller.origin, |_| caller.actor.clone(), intent, cause), refusal)
}

/// Writes one entry for each name's refusals that have only been counted.
pub(super) fn flush(vault: &Vault, writer: &mut Writer<'_>, policy_version: u32) -> Result<()> {
    let mut tally = Tally::read(vault);
    if tally.unwritten.is_empty() {
        return Ok(());
    }
    for (actor, count) in std::mem::take(&mut tally.unwritten) {
        let event = Event {
            count: Some(count),
            ..Event::new(actor, Act::SignIn, Verdict::Denied, policy_version)
        };
        let cause = Redactor::default().note("further failures that were too many to list");
        writer.append(
            Draft::new(Record::Event(event))
                .detail(&Detail::with(|detail| detail.cause = Some(cause))),
        )?;
    }
    tally.write(vault)
}

/// As [`flush`], once the window in which they were counted has closed.
pub(super) fn flush_overdue(vault: &Vault) -> Result<()> {
    let tally = Tally::read(vault);
    if tally.unwritten.is_empty() || tally.is_current() {
        return Ok(());
    }
    let mut writer = vault.write()?;
    flush(vault, &mut writer, vault.charter()?.policy_version)?;
    writer.commit().map(drop)
}

fn record(
    vault: &Vault,
    origin: Origin,
    actor: impl FnOnce(&Authority) -> Actor,
    intent: Intent<'_>,
    cause: &str,
) -> Result<()> {
    let authority = vault.charter().and_then(Authority::new).ok();
    let caller =
        Caller { actor: authority.as_ref().map_or(Actor::Anonymous, actor), proof: None, origin };
    let mut minute = Minute::new(&caller, intent, authority.as_ref());
    let mut writer = vault.write()?;
    let mut tally = Tally::read(vault);
    if !tally.is_current() {
        flush(vault, &mut writer, minute.event.policy_version)?;
        tally = Tally { since: Time::now(), ..Tally::default() };
    }
    let written = tally.written.entry(caller.actor.clone()).or_default();
    if *written >= ROWS_PER_WINDOW {
        *tally.unwritten.entry(caller.actor).or_default() += 1;
        return tally.write(vault);
    }
    *written += 1;
    tally.write(vault)?;
    minute.event.task = intent.task_in(vault);
    writer.append(minute.draft(Verdict::Denied, Some(cause)))?;
    writer.commit().map(drop)
}

fn explain(logged: Result<()>, refusal: Error) -> Error {
    match logged {
        Ok(()) => refusal,
        Err(error) => Error {
            message: format!("{refusal}; and that could not be logged: {error}"),
            ..refusal
        },
    }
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

    fn is_current(&self) -> bool {
        (self.since..self.since.plus(WINDOW)).contains(&Time::now())
    }

    /// Not synced: a flood must not cost a disk flush for each attempt.
    fn write(&self, vault: &Vault) -> Result<()> {
        let mut file = os::open_private(&Self::path(vault))?;
        file.set_len(0)?;
        Ok(file.write_all(&serde_json::to_vec(self).unwrap_or_default())?)
    }
}
