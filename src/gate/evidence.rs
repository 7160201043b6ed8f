//! Opening, in one request, all that explains a task: its messages and what its calls were given.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::hearing::Hearing;
use super::messages::{Gathered, gather};
use super::permit::{Claim, Permit};
use super::transcript::{self, quoted};
use super::{Caller, FilePart, Files, Gate, Intent};
use crate::error::{Error, Result};
use crate::ledger::{EntryKind, Record};
use crate::lookup;
use crate::model::{CallDetail, Chunk, Extent, Id, Message, Task, vocabulary};
use crate::source::{CallReader, Calls};
use crate::vault::Vault;

/// What was sealed of a task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// The text of each readable message, by its id.
    pub texts: BTreeMap<Id, Wording>,
    /// What the transcript says of each call, by its id.
    pub calls: BTreeMap<Id, CallDetail>,
    /// Why the transcript was not read, though the task made calls.
    pub unread: Option<Unread>,
}

/// A message's text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wording {
    /// The recipient's copy, or else the sender's.
    pub text: String,
    /// The sender's copy, where it really differs.
    pub sent_text: Option<String>,
}

vocabulary! {
    /// Why a transcript was not read.
    Unread {
        /// The vault holds none.
        Absent = "absent",
        /// Policy said not to store all of it.
        Withheld = "withheld",
        /// It holds text from a task that the caller may not open.
        NotGranted = "not-granted",
        /// It failed its checks.
        Damaged = "damaged",
    }
}

/// The chunks that hold a task's calls, or why they cannot be had.
type Chunks = Result<Vec<(u64, Chunk)>, Unread>;

impl Gate {
    /// Hands over a task's evidence, with the text of whichever messages in `background` the
    /// caller could open unapproved. What is refused or fails its checks is left out, and is the
    /// error once the rest has been handed over.
    pub fn open_evidence(
        &self,
        vault: &Vault,
        caller: &Caller,
        intent: Intent<'_>,
        background: Vec<Message>,
        emit: &mut dyn FnMut(Evidence) -> Result<()>,
    ) -> Result<()> {
        let (mut hearing, task) = self
            .hear(vault, caller, intent)?
            .find(intent.task.unwrap_or_default(), Extent::default())?;
        let gathered =
            gather(&hearing, task.clone(), Extent::default()).and_then(|mut gathered| {
                add_background(&hearing, background, &mut gathered)?;
                let calls = lookup::actions(hearing.store(), &task)?;
                let chunks = if calls.is_empty() {
                    Ok(Vec::new())
                } else {
                    add_transcript(&hearing, &task, &mut gathered)?
                };
                Ok((gathered, chunks, Calls::of(&calls)))
            });
        let (gathered, chunks, mut calls) = match gathered {
            Ok(gathered) => gathered,
            Err(error) => return Err(hearing.deny("its entries cannot be read", error)),
        };
        let Gathered { messages, wanted, left_out } = gathered;
        hearing.minute.event.extent = wanted.extent;
        hearing.leave_out(&left_out)?;
        let (permit, minute) = hearing.clear(Some(task.id), wanted)?;

        let mut evidence = Evidence::default();
        let mut fault = self.open_each(vault, &permit, messages, &mut |opened| {
            let wording = opened.text.map(|text| Wording { text, sent_text: opened.sent_text });
            evidence.texts.extend(wording.map(|wording| (opened.message.id, wording)));
            Ok(())
        })?;
        match chunks.map(|chunks| self.read_calls(vault, &permit, &chunks, &mut calls)) {
            Ok(Ok(())) => evidence.calls = calls.found(),
            Ok(Err(error)) => {
                (evidence.unread, fault) = (Some(Unread::Damaged), fault.or(Some(error)))
            }
            Err(unread) => evidence.unread = Some(unread),
        }
        let fault = fault.map(|error| self.fail(vault, minute, &permit, error));
        emit(evidence)?;
        match fault {
            Some(error) => Err(error),
            None if left_out.is_empty() => Ok(()),
            None => Err(Error::refused("some text was left out: it belongs to, or quotes, tasks that this request does not cover")
                .hint("open those tasks themselves, or ask for a wider grant")),
        }
    }

    fn read_calls(
        &self,
        vault: &Vault,
        permit: &Permit,
        chunks: &[(u64, Chunk)],
        calls: &mut Calls,
    ) -> Result<()> {
        for file in chunks.chunk_by(|(_, one), (_, next)| one.file == next.file) {
            let (mut reader, mut known_as) = (CallReader::default(), String::new());
            for part in self.open_chunks(vault, permit, file) {
                let FilePart { name, bytes, .. } = part?;
                reader.push(&name, &bytes.0, calls);
                known_as = name;
            }
            reader.finish(&known_as, calls);
        }
        Ok(())
    }
}

/// An approver is shown only the task that was named, so an approval must not reach other tasks'
/// messages.
fn add_background(
    hearing: &Hearing<'_>,
    background: Vec<Message>,
    gathered: &mut Gathered,
) -> Result<()> {
    for mut message in background {
        let claim = Claim::of(&hearing.store().entry(message.entry)?.leaf.record).filter(|claim| {
            hearing.rule(&claim.project).allows() && hearing.approvals(&claim.project) == 0
        });
        if let Some(claim) = claim
            && gathered.messages.iter().all(|known| known.id != message.id)
        {
            gathered.wanted.records.extend([(message.entry, claim)]);
            message.other_entry = None;
            gathered.messages.push(message);
        }
    }
    Ok(())
}

/// Asks for the logs that hold the task's own records, if the caller may open all that they quote.
fn add_transcript(hearing: &Hearing<'_>, task: &Task, gathered: &mut Gathered) -> Result<Chunks> {
    let store = hearing.store();
    // Some clients write an agent's records into its session's log.
    let sightings = store.entries_of(task, EntryKind::Sighting)?.into_iter();
    let keepers = sightings.filter_map(|entry| match entry.leaf.record {
        Record::Sighting(sighting) if sighting.own => Some(sighting.witness),
        _ => None,
    });
    let mut keepers: BTreeSet<_> = keepers.collect();
    keepers.retain(|keeper| !task.parts.contains(keeper));
    keepers.insert(task.id);
    let keepers: Vec<_> =
        keepers.into_iter().filter_map(|id| store.task(id).transpose()).collect::<Result<_>>()?;

    let mut chunks = transcript::chunks(store, &keepers, Files::default())?;
    chunks.retain(|(_, chunk)| !chunk.erased);
    if chunks.is_empty() {
        return Ok(Err(Unread::Absent));
    }
    if chunks.iter().any(|(_, chunk)| chunk.hash.is_none()) {
        return Ok(Err(Unread::Withheld));
    }
    let (granted, barred): (Vec<_>, Vec<_>) = quoted(store, keepers, Files::default())?
        .into_iter()
        .partition(|task| hearing.rule(&task.project).allows());
    if !barred.is_empty() {
        gathered.left_out.extend(barred.iter().map(|task| task.id));
        return Ok(Err(Unread::NotGranted));
    }
    gathered.wanted.extent.transcript = true;
    gathered.wanted.tasks.extend(granted);
    gathered.wanted.records.extend(transcript::claims(&chunks));
    Ok(Ok(chunks))
}
