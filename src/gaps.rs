//! Delegations that could not be recorded. They are noted outside the vault, which was not to be
//! had, and go into its trail once it is.
//!
//! A note is an empty file, whose name says all. So making one waits for nobody, cannot spoil
//! another, and takes no room for content on a disk that is full.

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::error::{AtPath, Result};
use crate::ledger::{Draft, Record};
use crate::model::{Act, Actor, Event, Id, Time, Verdict};
use crate::os;
use crate::redact::Redactor;
use crate::sync::FileLock;
use crate::vault::Vault;

struct Gap {
    at: Time,
    task: Option<Id>,
    outcome: Verdict,
}

/// The outcome is `Denied` if the delegation was stopped, and else `Failed`. There is no task if
/// the hook's event could not be read. Nothing is left to do if even this fails.
pub(crate) fn note(folder: &Path, task: Option<Id>, outcome: Verdict) -> Option<()> {
    let (gap, place) = (Gap { at: Time::now(), task, outcome }, places(folder).into_iter().next()?);
    os::create_folders(&place).ok()?;
    os::open_private(&place.join(format!("{gap}.{}", Id::random()))).ok()?;
    File::open(place).and_then(|place| place.sync_all()).ok()
}

/// How many are not yet in the trail.
pub(crate) fn count(folder: &Path) -> usize {
    places(folder).iter().map(|place| notes(place).len()).sum()
}

/// A kill between the commit and the notes' removal has them logged twice.
pub(crate) fn flush(vault: &Vault) -> Result<()> {
    for place in places(vault.folder()).iter().filter(|place| !notes(place).is_empty()) {
        let _turn = FileLock::on_folder(place)?.take(|| ())?;
        let (mut writer, policy_version) = (vault.write()?, vault.charter()?.policy_version);
        let notes = notes(place);
        for (_, gap) in &notes {
            writer.append(gap.draft(policy_version))?;
        }
        writer.commit()?;
        notes.iter().try_for_each(|(path, _)| fs::remove_file(path).at(path))?;
    }
    Ok(())
}

impl Gap {
    fn from_name(name: &str) -> Option<Self> {
        let [at, task, outcome, _] = name.split('.').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            at: Time::from_millis(at.parse().ok()?),
            task: task.parse().ok(),
            outcome: Verdict::from_str(outcome, false).ok()?,
        })
    }

    fn draft(&self, policy_version: u32) -> Draft {
        let cause = match (self.task, self.outcome) {
            (None, _) => "a hook could not read its event, which may have been a delegation",
            (_, Verdict::Denied) => "a delegation could not be recorded and was stopped",
            _ => "a delegation could not be recorded and went ahead",
        };
        let event = Event {
            task: self.task,
            happened: Some(self.at),
            ..Event::new(Actor::Recorder, Act::Gap, self.outcome, policy_version)
        };
        Draft::new(Record::Event(event)).cause(Redactor::default().note(cause))
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let task = self.task.map_or("unknown".to_owned(), |task| task.to_string());
        write!(f, "{}.{task}.{}", self.at.millis(), self.outcome)
    }
}

/// The notes in one place, oldest first.
fn notes(place: &Path) -> Vec<(PathBuf, Gap)> {
    let files = fs::read_dir(place).into_iter().flatten().flatten();
    let mut notes: Vec<_> = files
        .filter_map(|file| Some((file.path(), Gap::from_name(file.file_name().to_str()?)?)))
        .collect();
    notes.sort_by_key(|(_, gap)| gap.at);
    notes
}

/// Where a vault's notes are: under its real path or, from when it had none, the one that was given.
fn places(folder: &Path) -> Vec<PathBuf> {
    let place = |path: PathBuf| {
        let id = Id::of("folder", path.as_os_str().as_encoded_bytes());
        Some(os::state_folder()?.join(format!("gaps-{id}")))
    };
    let paths = [folder.canonicalize(), std::path::absolute(folder)];
    let mut places: Vec<_> = paths.into_iter().flatten().filter_map(place).collect();
    places.dedup();
    places
}
