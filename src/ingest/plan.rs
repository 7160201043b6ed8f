//! Deciding what each file needs, from what the vault and the bookmarks know of it.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::sync::Arc;

use super::bookmark::{Bookmark, Since, path_id};
use super::changes::{Changed, changed};
use super::compare::opening;
use super::desk::Desk;
use super::drafting::Known;
use super::erased;
use super::history::Version;
use super::report::Tally;
use super::walk::Found;
use crate::error::{Error, Result};
use crate::ledger::{EntryKind, Record};
use crate::model::{Chunk, FileRole, Id, Time};
use crate::policy::{ContentMode, Policy, Project};
use crate::redact::Clear;
use crate::source::{Identified, Log, PARSER_VERSION};
use crate::store::{Bookmarks, Erasure, Store};
use crate::vault::Vault;

/// A file with something to read.
pub(super) struct Job {
    pub found: Found,
    pub metadata: Metadata,
    pub log: Box<Log>,
    /// For a side file, when it was written.
    pub written: Time,
    pub project: Arc<Project>,
    pub start: Start,
    /// The erasure that covers its earlier turns.
    pub erasure: Option<Erasure>,
    /// Its entries are for a centre.
    pub is_spool: bool,
}

pub(super) enum Start {
    /// It only grew, and its parser has been put back where it was.
    Resume(Box<Bookmark>),
    /// It has to be read from the top.
    Top {
        /// Latest first.
        versions: Vec<Version>,
        known: Known,
        /// The version and length that this path had before.
        was: Option<(u32, u64)>,
    },
}

impl Job {
    /// Whether what is sealed is something other than the file's bytes.
    pub fn is_edited(&self) -> bool {
        self.erasure.is_some() || self.project.settings.content == ContentMode::Masked
    }

    pub fn bytes_left(&self) -> u64 {
        match &self.start {
            Start::Resume(bookmark) => self.metadata.len().saturating_sub(bookmark.length),
            Start::Top { .. } => self.metadata.len(),
        }
    }
}

pub(super) struct Planner<'a> {
    store: &'a Store,
    is_spool: bool,
    policy: &'a Policy,
    chosen: Option<Clear>,
    tally: &'a Tally<'a>,
    projects: HashMap<Clear, Arc<Project>>,
    /// The files that it has met which are about many tasks.
    pub streams: Vec<(Found, Metadata)>,
}

impl<'a> Planner<'a> {
    pub fn new(
        vault: &'a Vault,
        policy: &'a Policy,
        project: Option<&str>,
        tally: &'a Tally<'a>,
    ) -> Self {
        Self {
            store: vault.store(),
            is_spool: vault.centre().is_some(),
            policy,
            chosen: project.map(|name| policy.name(name.trim())),
            tally,
            projects: HashMap::new(),
            streams: Vec::new(),
        }
    }

    /// Plans one round. A second copy of a file is deferred until the first is in the vault.
    pub fn plan(
        &mut self,
        round: Vec<Found>,
        desk: &mut Desk,
        deferred: &mut Vec<Found>,
    ) -> Result<Vec<Job>> {
        let _snapshot = self.store.snapshot()?;
        let (mut jobs, mut files, mut assigned) = (Vec::new(), HashSet::new(), HashMap::new());
        let any_erased = erased::any(self.store)?;
        for Changed { found, metadata, mut bookmark, since, identified } in
            changed(round, &desk.bookmarks, self.tally)
        {
            let Some(identified) = identified else {
                self.streams.push((found, metadata));
                continue;
            };
            let Some(mut log) = log(identified, &found, self.tally) else {
                if let Some(mark) = bookmark.filter(|_| since == Since::Other) {
                    let how = "it was emptied or overwritten; the sealed copy is kept";
                    desk.commit(vec![self.tally.source_changed(mark.task, how)])?;
                    desk.bookmarks.forget(path_id(&found.path));
                }
                continue;
            };
            if !files.insert(log.file) {
                deferred.push(found);
                continue;
            }

            bookmark.take_if(|mark| mark.file != log.file);
            let start = match bookmark {
                Some(mark)
                    if since == Since::Grown
                        && self.store.sealed_length(mark.file, mark.version)? == mark.length
                        && restore(&mut log, &mark) =>
                {
                    Start::Resume(Box::new(mark))
                }
                _ => Start::Top {
                    versions: self.versions(log.file, &desk.bookmarks)?,
                    known: self.store.summaries(log.task.id, log.role == FileRole::Side)?,
                    was: bookmark.map(|mark| (mark.version, mark.length)),
                },
            };
            let project = match assigned.get(&log.task.id) {
                Some(project) => Arc::clone(project),
                None => self.project(&log)?,
            };
            assigned.insert(log.task.id, Arc::clone(&project));
            let written = written(&metadata, &log);
            let erasure = if any_erased { self.erasure(&found, written, &log)? } else { None };
            jobs.push(Job {
                found,
                metadata,
                log,
                written,
                project,
                start,
                erasure,
                is_spool: self.is_spool,
            });
        }
        Ok(jobs)
    }

    fn erasure(&self, found: &Found, written: Time, log: &Log) -> Result<Option<Erasure>> {
        let mut kin = erased::kin(self.store, &opening(&found.path))?;
        kin.extend(log.session.as_ref().map(|session| session.id));
        let Some(erasure) = erased::covering(self.store, log.task.id, kin)? else {
            return Ok(None);
        };
        if log.role != FileRole::Side {
            return Ok(Some(erasure));
        }
        let is_old = erased::covers_side_file(self.store, erasure, log.file, written)?;
        Ok(is_old.then_some(Erasure { until: Time::from_millis(i64::MAX), ..erasure }))
    }

    fn versions(&self, file: Id, bookmarks: &Bookmarks) -> Result<Vec<Version>> {
        let mut versions = Vec::<Version>::new();
        self.store.each_chunk(file, |chunk: Chunk| {
            match versions.iter_mut().find(|version| version.number == chunk.version) {
                Some(version) => version.chunks.push(chunk),
                None => versions.push(Version {
                    number: chunk.version,
                    chunks: vec![chunk],
                    checksum: None,
                }),
            }
            true
        })?;
        for version in &mut versions {
            version.chunks.reverse();
            let marks: Vec<Bookmark> = bookmarks.of(file);
            let whole = marks
                .iter()
                .find(|mark| (mark.version, mark.length) == (version.number, version.length()));
            version.checksum = whole.map(|mark| mark.checksum);
        }
        Ok(versions)
    }

    fn project(&mut self, log: &Log) -> Result<Arc<Project>> {
        let fixed = fixed_project(self.store, log.task.id)?;
        let assigned = || self.policy.assign(&log.place);
        let name = fixed.or_else(|| self.chosen.clone()).unwrap_or_else(assigned);
        Ok(Arc::clone(
            self.projects
                .entry(name)
                .or_insert_with_key(|name| Arc::new(self.policy.project(name.clone()))),
        ))
    }
}

fn log(identified: io::Result<Identified>, found: &Found, tally: &Tally<'_>) -> Option<Box<Log>> {
    match identified {
        Ok(Identified::Log(log)) => return Some(log),
        Ok(Identified::Empty) => tally.count(|report| report.files_skipped += 1),
        Ok(_) => tally.skip(found, "it is not a log of any known format"),
        Err(error) if found.named || found.path.to_string_lossy().contains(".json") => {
            tally.fail(&found.path, &Error::from(error))
        }
        Err(_) => tally.count(|report| report.files_skipped += 1),
    }
    None
}

/// A copy has a new time, so one that holds messages is as old as the first of them.
fn written(metadata: &Metadata, log: &Log) -> Time {
    let saved = metadata.modified().map_or_else(|_| Time::now(), Time::from);
    let said = log.observed.tasks.values().flat_map(|notes| &notes.messages).map(|(at, ..)| *at);
    said.filter(|at| *at != Time::default()).fold(saved, Time::min)
}

fn restore(log: &mut Log, mark: &Bookmark) -> bool {
    mark.resume
        .as_ref()
        .filter(|_| mark.parser_version == PARSER_VERSION)
        .zip(log.parser.as_mut())
        .is_some_and(|(resume, parser)| parser.restore(&resume.state))
}

/// A task's project is fixed by the first thing recorded from its own log or hook.
pub(crate) fn fixed_project(store: &Store, task: Id) -> Result<Option<Clear>> {
    let mut fixed = None;
    store.each_of(task, EntryKind::Sighting, |entry| {
        if let Record::Sighting(sighting) = entry.leaf.record
            && (sighting.own || sighting.witness == task)
        {
            fixed = Some(sighting.project);
        }
        fixed.is_none()
    })?;
    Ok(fixed)
}
