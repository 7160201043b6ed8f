//! Sealing the records of a stream, as they come. It does not wait for a running ingest.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::Report;
use super::compare::Comparer;
use super::drafting::{Drafter, Known};
use super::erased;
use super::plan::fixed_project;
use crate::charter::Charter;
use crate::error::Result;
use crate::ledger::{Draft, Record};
use crate::model::{Chunk, FileRole, Id};
use crate::policy::{ContentMode, Policy, Project};
use crate::redact::Clear;
use crate::seal::{Label, Sealer};
use crate::source::{Capture, Observations, PARSER_VERSION};
use crate::store::{Erasure, Growth, Store, Writer};
use crate::sync;
use crate::vault::Vault;

/// Appends captures to their tasks' transcripts.
pub(crate) struct Recorder {
    pub(super) vault: Vault,
    chosen: Option<String>,
    terms: Option<Terms>,
    memory: Memory,
    /// What has been committed so far.
    pub report: Report,
    /// The chunk that was committed last.
    pub(super) last: Option<Chunk>,
}

/// What the charter in force says of recording.
struct Terms {
    serial: u64,
    policy_version: u32,
    policy: Policy,
    sealer: Sealer,
    projects: HashMap<Clear, Project>,
}

/// Saves reading a long transcript's entries again for each record that joins it.
#[derive(Default)]
struct Memory {
    transcripts: HashMap<Id, Held>,
    comparer: Comparer,
    records: usize,
}

/// What the vault holds of one transcript.
#[derive(Default)]
struct Held {
    length: u64,
    records: HashSet<Id>,
}

impl Recorder {
    /// `project` is for tasks that have none yet, in place of what policy would choose.
    pub fn open(folder: &Path, project: Option<&str>) -> Result<Self> {
        let (terms, memory, report, last) = Default::default();
        let chosen = project.map(|name| name.trim().to_owned());
        Ok(Self { vault: Vault::open(folder)?, chosen, terms, memory, report, last })
    }

    /// Records all of the captures or none, and returns once they are durable.
    pub fn seal(&mut self, captures: Vec<Capture>) -> Result<()> {
        const MOST_REMEMBERED: usize = 200_000;

        if captures.is_empty() {
            return Ok(());
        }
        if !self.vault.is_in_place() {
            (self.vault, self.terms, self.memory) =
                (Vault::open(self.vault.folder())?, None, Memory::default());
        }
        let sealed = self.commit(captures);
        if sealed.is_err() || self.memory.records > MOST_REMEMBERED {
            self.memory = Memory::default();
        }
        sealed
    }

    fn commit(&mut self, captures: Vec<Capture>) -> Result<()> {
        let (store, mut writer) = (self.vault.store(), self.vault.write()?);
        let (charter, before) = (self.vault.charter()?, writer.head());
        let terms = match &mut self.terms {
            Some(terms) if terms.serial == charter.serial => terms,
            stale => stale.insert(Terms::of(&charter)?),
        };
        let any_erased = erased::any(store)?;
        let (mut report, mut last) = (self.report.clone(), None);
        for mut captures in by_task(captures) {
            let placed = captures.iter().find(|capture| capture.place.is_located());
            let Capture { task, place, .. } = placed.unwrap_or(&captures[0]);
            let (task, source) = (task.id, task.source);
            let project = fixed_project(store, task)?.unwrap_or_else(|| match &self.chosen {
                Some(name) => terms.policy.name(name),
                None => terms.policy.assign(place),
            });
            let project = &*(terms.projects.entry(project))
                .or_insert_with_key(|name| terms.policy.project(name.clone()));

            let (file, offered) = (task.child("captures"), captures.len());
            let held = self.memory.transcripts.entry(file).or_default();
            self.memory.records += offered + held.catch_up(store, file)?;
            captures.retain(|capture| held.records.insert(capture.record));
            report.repeated_records += (offered - captures.len()) as u64;
            if captures.is_empty() {
                continue;
            }

            let mut kin = BTreeSet::new();
            for capture in captures.iter().filter(|_| any_erased) {
                kin.extend(erased::kin(store, &capture.observed)?);
            }
            let erasure = if any_erased { erased::covering(store, task, kin)? } else { None };
            let name = captures[0].task.clone();
            let since = captures.iter().map(|capture| capture.observed.clock()).min();
            let (records, bytes, mut observed) = join(captures, erasure);
            if held.length == 0 {
                // A transcript must belong to a task, whatever else its records say.
                observed.own(&name);
            }
            let label = Label {
                name: Some(format!("{source}/{task}.jsonl")),
                ..Label::new(task, &project.name, file)
            };
            let content = pack(project, &bytes)?.filter(|_| !bytes.is_empty());
            let chunk = Chunk {
                task,
                project: project.name.clone(),
                file,
                role: FileRole::Transcript,
                version: 1,
                offset: held.length,
                length: bytes.len() as u64,
                since: since.unwrap_or_default(),
                lines: Vec::new(),
                records,
                hash: content.as_ref().map(|content| label.hash(content)),
                erased: bytes.is_empty(),
                masked: project.settings.content == ContentMode::Masked,
                parser: PARSER_VERSION,
                unparsed: observed.unparsed,
                unknown: observed.unknown,
            };
            held.length += chunk.length;
            report.count(&chunk);
            last = Some(chunk.clone());
            let sealed = content.map(|content| terms.sealer.seal(&label, &content)).transpose()?;
            let mut drafts =
                vec![Draft::new(Record::Chunk(chunk)).sealed_to(terms.sealer.generation(), sealed)];
            let mut drafter =
                Drafter::new(&terms.sealer, project, task, terms.policy_version, Known::new())
                    .after(erasure);
            drafter.draft(observed, true, sync::workers(), &mut drafts)?;
            self.memory.comparer.learn(drafter.take_texts());
            append(store, &mut writer, drafts)?;
        }
        if writer.head() != before {
            let mut growth = Growth::default();
            writer.index([], &mut growth, |pair| self.memory.comparer.compare(pair))?;
            writer.commit()?;
            report.grow(growth);
        }
        (self.report, self.last) = (report, last.or(self.last.take()));
        Ok(())
    }
}

impl Terms {
    fn of(charter: &Charter) -> Result<Self> {
        Ok(Self {
            serial: charter.serial,
            policy_version: charter.policy_version,
            policy: charter.policy()?,
            sealer: Sealer::new(charter)?,
            projects: HashMap::new(),
        })
    }
}

impl Held {
    /// Takes in what anyone has added since, and says how many records that was.
    fn catch_up(&mut self, store: &Store, file: Id) -> Result<usize> {
        let (known, before) = (self.length, self.records.len());
        store.each_chunk(file, |chunk| {
            self.length = self.length.max(chunk.offset + chunk.length);
            self.records.extend(chunk.records);
            chunk.offset >= known
        })?;
        Ok(self.records.len() - before)
    }
}

/// Groups captures, in the order in which their tasks first appear.
fn by_task(captures: Vec<Capture>) -> Vec<Vec<Capture>> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for capture in captures {
        let place = *places.entry(capture.task.id).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[place].push(capture);
    }
    groups
}

/// A record from the time that an erasure covers leaves its coordinate, and not its bytes.
fn join(captures: Vec<Capture>, erasure: Option<Erasure>) -> (Vec<Id>, Vec<u8>, Observations) {
    let (mut records, mut bytes, mut observed) = (Vec::new(), Vec::new(), Observations::default());
    for capture in captures {
        records.push(capture.record);
        if erasure.is_none_or(|erasure| capture.observed.clock() > erasure.until) {
            bytes.extend(&capture.bytes);
            bytes.extend((!capture.bytes.ends_with(b"\n")).then_some(b'\n'));
        }
        observed.absorb(capture.observed);
    }
    (records, bytes, observed)
}

/// What policy says to seal of some lines, compressed.
fn pack(project: &Project, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    let masked: String;
    let content = match project.settings.content {
        ContentMode::None => return Ok(None),
        ContentMode::Sealed => bytes,
        ContentMode::Masked => {
            let lines = String::from_utf8_lossy(bytes);
            masked = lines.split_inclusive('\n').map(|line| project.redactor.mask(line)).collect();
            masked.as_bytes()
        }
    };
    Ok(Some(zstd::bulk::compress(content, 1)?))
}

fn append(store: &Store, writer: &mut Writer<'_>, drafts: Vec<Draft>) -> Result<()> {
    for draft in drafts {
        if !matches!(&draft.leaf.record, Record::Message(copy) if store.holds(copy)?) {
            writer.append(draft)?;
        }
    }
    Ok(())
}
