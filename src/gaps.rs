//! Delegations that could not be recorded. They are noted outside the vault, which was not to be
//! had, and go into its trail once it is. The notes hold no text.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::ledger::{Detail, Draft, Record};
use crate::model::{Act, Actor, Event, Id, Time, Verdict};
use crate::os;
use crate::redact::Redactor;
use crate::vault::Vault;

#[derive(Serialize, Deserialize)]
pub(crate) struct Gap {
    pub at: Time,
    pub task: Id,
    /// `Denied` if it was stopped, and `Failed` if it went ahead.
    pub outcome: Verdict,
}

/// Nothing is left to do if even this fails.
pub(crate) fn note(folder: &Path, gap: &Gap) -> Option<()> {
    let path = path(folder)?;
    os::create_folders(path.parent()?).ok()?;
    let mut file = os::open_private(&path).ok()?;
    // Whoever holds the lock may be stuck on the disk, so the wait is short.
    for _ in 0..50 {
        if file.try_lock().is_ok() {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    file.write_all((serde_json::to_string(gap).ok()? + "\n").as_bytes())
        .and_then(|()| file.sync_all())
        .ok()
}

/// How many are not yet in the trail.
pub(crate) fn count(folder: &Path) -> usize {
    path(folder)
        .and_then(|path| std::fs::read_to_string(path).ok())
        .map_or(0, |notes| notes.lines().count())
}

pub(crate) fn flush(vault: &Vault) -> Result<()> {
    let Some(path) =
        path(vault.folder()).filter(|path| path.metadata().is_ok_and(|file| file.len() > 0))
    else {
        return Ok(());
    };
    let (mut writer, policy_version) = (vault.write()?, vault.charter()?.policy_version);
    let (mut file, mut notes) =
        (File::options().read(true).write(true).open(&path)?, String::new());
    file.lock()?;
    file.read_to_string(&mut notes)?;
    for Gap { at, task, outcome } in
        notes.lines().filter_map(|line| serde_json::from_str(line).ok())
    {
        let event = Event {
            task: Some(task),
            happened: Some(at),
            ..Event::new(Actor::Recorder, Act::Gap, outcome, policy_version)
        };
        let fate = if outcome == Verdict::Denied { "was stopped" } else { "went ahead" };
        let cause =
            Redactor::default().note(&format!("a delegation could not be recorded and {fate}"));
        writer.append(
            Draft::new(Record::Event(event))
                .detail(&Detail::with(|detail| detail.cause = Some(cause))),
        )?;
    }
    writer.commit()?;
    // A note that came meanwhile must stay; better that the others are then logged twice.
    if file.metadata()?.len() == notes.len() as u64 {
        file.set_len(0)?;
    }
    Ok(())
}

fn path(folder: &Path) -> Option<PathBuf> {
    let folder = Id::of("folder", std::path::absolute(folder).ok()?.as_os_str().as_encoded_bytes());
    Some(os::state_folder()?.join(format!("gaps-{folder}.jsonl")))
}
