//! Refusals of people who proved nothing. Anyone can cause these, so a flood of them is counted
//! rather than written row by row.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::hearing::Minute;
use super::{Caller, Intent, Origin};
use crate::charter::Authority;
use crate::error::{Error, Result};
use crate::ledger::{Draft, Record};
use crate::model::{Act, Actor, Event, Name, Time, Verdict};
use crate::os;
use crate::redact::Redactor;
use crate::sync::FileLock;
use crate::vault::Vault;

const WINDOW: Duration = Duration::from_secs(60);
/// For each name, so that a flood under one cannot hide a guess at another.
const ROWS_PER_WINDOW: u64 = 10;

/// Kept in a file of its own, which is changed only under its own lock. That is taken before
/// the vault's write lock, and so outlasts the commit.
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
pub(super) fn flush(vault: &Vault) -> Result<()> {
    if Tally::read(vault).unwritten.is_empty() {
        return Ok(());
    }
    let _turn = Tally::lock(vault)?;
    Tally::read(vault).flush(vault)
}

/// As [`flush`], once the window in which they were counted has closed.
pub(super) fn flush_overdue(vault: &Vault) -> Result<()> {
    if Tally::read(vault).is_current() { Ok(()) } else { flush(vault) }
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
    let _turn = Tally::lock(vault)?;
    let mut tally = Tally::read(vault);
    if !tally.is_current() {
        tally.flush(vault)?;
        tally = Tally { since: Time::now(), ..Tally::default() };
    }
    let written = tally.written.entry(caller.actor.clone()).or_default();
    if *written >= ROWS_PER_WINDOW {
        *tally.unwritten.entry(caller.actor).or_default() += 1;
        return tally.write(vault);
    }
    let (mut minute, mut writer) =
        (Minute::new(&caller, intent, authority.as_ref()), vault.write()?);
    minute.event.task = intent.task_in(vault);
    writer.append(minute.draft(Verdict::Denied, Some(cause)))?;
    writer.commit()?;
    *written += 1;
    tally.write(vault)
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

    fn lock(vault: &Vault) -> Result<File> {
        FileLock::at(&Self::path(vault))?.take(|| ())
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

    /// A count is forgotten only once its entry is durable.
    fn flush(&mut self, vault: &Vault) -> Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let mut writer = vault.write()?;
        let policy_version = vault.charter().map_or(0, |charter| charter.policy_version);
        for (actor, count) in std::mem::take(&mut self.unwritten) {
            let event = Event {
                count: Some(count),
                ..Event::new(actor, Act::SignIn, Verdict::Denied, policy_version)
            };
            let cause = Redactor::default().note("further failures that were too many to list");
            writer.append(Draft::new(Record::Event(event)).cause(cause))?;
        }
        writer.commit()?;
        self.write(vault)
    }

    /// Not synced: a flood must not cost a disk flush for each attempt.
    fn write(&self, vault: &Vault) -> Result<()> {
        let mut file = os::open_private(&Self::path(vault))?;
        file.set_len(0)?;
        Ok(file.write_all(&serde_json::to_vec(self).unwrap_or_default())?)
    }
}
