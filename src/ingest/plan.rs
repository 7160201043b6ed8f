//! Deciding what each file needs, from what the vault and the bookmarks know of it.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::sync::Arc;

use super::bookmark::{Bookmark, Since, path_id};
use super::compare::opening;
use super::drafting::Known;
use super::erased;
use super::history::Version;
use super::sink::Sink;
use super::walk::Found;
use crate::error::{Error, Result};
use crate::ledger::{EntryKind, Record};
use crate::model::{Chunk, FileRole, Id, Source, Time};
use crate::policy::{ContentMode, Policy, Project};
use crate::redact::Clear;
use crate::source::{self, Identified, Log, PARSER_VERSION};
use crate::store::{Erasure, Store};
use crate::vault::Vault;

/// A file with something to read.
pub(super) struct Job {
    pub found: Found,
    pub metadata: Metadata,
    pub log: Box<Log>,
    pub project: Arc<Project>,
    pub start: Start,
    /// The erasure that covers its earlier turns.
    pub erasure: Option<Erasure>,
}

pub(super) enum Start {
    /// It only grew, and its parser has been put back where it was.
    Resume(Bookmark),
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
    policy: &'a Policy,
    chosen: Option<Clear>,
    projects: HashMap<Clear, Arc<Project>>,
    /// The files that it has met which are about many tasks.
    pub streams: Vec<(Found, Metadata)>,
}

impl<'a> Planner<'a> {
    pub fn new(store: &'a Store, policy: &'a Policy, project: Option<&str>) -> Self {
        Self {
            store,
            policy,
            chosen: project.map(|name| policy.name(name.trim())),
            projects: HashMap::new(),
            streams: Vec::new(),
        }
    }

    /// Plans one round. A second copy of a file is deferred until the first is in the vault.
    pub fn plan(
        &mut self,
        round: Vec<Found>,
        sink: &Sink<'_>,
        deferred: &mut Vec<Found>,
    ) -> Result<Vec<Job>> {
        let _snapshot = self.store.snapshot()?;
        let (mut jobs, mut paths, mut files) = (Vec::new(), HashSet::new(), HashSet::new());
        let (mut assigned, any_erased) = (HashMap::new(), erased::any(self.store)?);
        for found in round.into_iter().filter(|found| paths.insert(path_id(&found.path))) {
            // Opening a pipe or a device could wait for ever.
            let Some(metadata) = found.path.metadata().ok().filter(Metadata::is_file) else {
                sink.skip(&found, "it is not a regular file");
                continue;
            };
            let mut bookmark: Option<Bookmark> =
                sink.with_bookmarks(|marks| marks.at(path_id(&found.path)));
            let sealed =
                bookmark.as_ref().map(|mark| sealed_length(self.store, mark)).transpose()?;
            // The vault may be a restored one that holds less than the bookmark says.
            bookmark.take_if(|mark| found.from_start || sealed < Some(mark.length));
            let since = bookmark
                .as_ref()
                .map_or(Since::Other, |mark| mark.stamp.since(&found.path, &metadata));
            let current =
                bookmark.as_ref().is_some_and(|mark| mark.parser_version == PARSER_VERSION);
            if since == Since::Unchanged && current {
                sink.count(|report| report.files_unchanged += 1);
                continue;
            }
            let identified = source::identify(&found.path);
            if let Ok(Identified::Stream(_) | Identified::Captures(_) | Identified::Damaged(..)) =
                identified
            {
                self.streams.push((found, metadata));
                continue;
            }
            let Some(mut log) = log(identified, &found, sink) else {
                if let Some(mark) = bookmark.filter(|_| since == Since::Other) {
                    sink.source_changed(
                        mark.task,
                        "it was emptied or overwritten; the sealed copy is kept",
                    )?;
                    sink.with_bookmarks(|marks| marks.forget(path_id(&found.path)));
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
                        && current
                        && sealed == Some(mark.length)
                        && restore(&mut log, &mark) =>
                {
                    Start::Resume(mark)
                }
                _ => Start::Top {
                    versions: self.versions(log.file, sink)?,
                    known: self.store.summaries(log.task.id)?,
                    was: bookmark.map(|mark| (mark.version, mark.length)),
                },
            };
            let project = match assigned.get(&log.task.id) {
                Some(project) => Arc::clone(project),
                None => self.project(&log)?,
            };
            assigned.insert(log.task.id, Arc::clone(&project));
            let erasure = if any_erased { self.erasure(&found, &metadata, &log)? } else { None };
            jobs.push(Job { found, metadata, log, project, start, erasure });
        }
        Ok(jobs)
    }

    fn erasure(&self, found: &Found, metadata: &Metadata, log: &Log) -> Result<Option<Erasure>> {
        let mut kin = erased::kin(self.store, &opening(&found.path))?;
        kin.extend(log.session.as_ref().map(|session| session.id));
        let Some(erasure) = erased::covering(self.store, log.task.id, kin)? else {
            return Ok(None);
        };
        if log.role != FileRole::Side {
            return Ok(Some(erasure));
        }
        let is_old = erased::covers_side_file(self.store, erasure, log.file, modified(metadata))?;
        Ok(is_old.then_some(Erasure { until: Time::from_millis(i64::MAX), ..erasure }))
    }

    fn versions(&self, file: Id, sink: &Sink<'_>) -> Result<Vec<Version>> {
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
            let marks: Vec<Bookmark> = sink.with_bookmarks(|marks| marks.of(file));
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

fn log(identified: io::Result<Identified>, found: &Found, sink: &Sink<'_>) -> Option<Box<Log>> {
    match identified {
        Ok(Identified::Log(log)) => return Some(log),
        Ok(Identified::Empty) => sink.count(|report| report.files_skipped += 1),
        Ok(_) => sink.skip(found, "it is not a log of any known format"),
        Err(error) if found.named || found.path.to_string_lossy().contains(".json") => {
            sink.fail(&found.path, &Error::from(error))
        }
        Err(_) => sink.count(|report| report.files_skipped += 1),
    }
    None
}

pub(super) fn modified(metadata: &Metadata) -> Time {
    metadata.modified().map_or_else(|_| Time::now(), Time::from)
}

fn restore(log: &mut Log, mark: &Bookmark) -> bool {
    mark.resume
        .as_ref()
        .zip(log.parser.as_mut())
        .is_some_and(|(resume, parser)| parser.restore(&resume.state))
}

/// How much the vault holds of the version that a bookmark is in.
fn sealed_length(store: &Store, mark: &Bookmark) -> Result<u64> {
    let mut length = 0;
    store.each_chunk(mark.file, |chunk| {
        if chunk.version == mark.version {
            length = chunk.offset + chunk.length;
        }
        chunk.version != mark.version
    })?;
    Ok(length)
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

/// The kind and time of each log in the clients' folders that an ingest would read.
pub(crate) fn unrecorded(vault: &Vault) -> Result<Vec<(Source, Time)>> {
    let (bookmarks, folders, mut logs) =
        (vault.peek_at_bookmarks(), super::default_folders(), Vec::new());
    for Found { path, .. } in super::walk::files(&folders, vault.folder()).flatten() {
        let Some(metadata) = path.metadata().ok().filter(Metadata::is_file) else { continue };
        if let Some(mark) = bookmarks.at::<Bookmark>(path_id(&path))
            && mark.stamp.since(&path, &metadata) == Since::Unchanged
            && sealed_length(vault.store(), &mark)? >= mark.length
        {
            continue;
        }
        if let Ok(Identified::Log(log)) = source::identify(&path)
            && log.role != FileRole::Side
        {
            logs.push((log.task.source, metadata.modified()?.into()));
        }
    }
    Ok(logs)
}
