//! Working out which source logs the vault could stand in for. This only reads.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::erasure::Judge;
use crate::error::{AtPath, Error, Result};
use crate::model::{Chunk, Fact, FileRole, Id, Source, Time, Transcript};
use crate::os::FileState;
use crate::source::{self, Identified, Input, Log};
use crate::store::Store;
use crate::{ingest, lookup};

pub(crate) const UNRECORDED: &str = "the vault does not have all of it; run `vault ingest`";
pub(crate) const SIDE_FILE_KEPT: &str = "one of its side files is kept";

/// A source file that is old enough to be swept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stale {
    /// Where it is, for showing.
    pub path: String,
    /// Its size on disk.
    pub bytes: u64,
    /// When it was last written.
    pub modified: Time,
    /// The task that it belongs to.
    pub task: Option<Id>,
    /// Why it stays, if it does.
    pub kept: Option<String>,
    /// It was found equal to the vault's copy, and is gone.
    pub removed: bool,
    /// Absent unless it is one task's file.
    #[serde(skip)]
    pub(crate) found: Option<Found>,
}

/// A task's file, as it was when it was listed.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub path: PathBuf,
    pub state: FileState,
    pub task: Id,
    pub file: Id,
    pub role: FileRole,
}

/// Looks up the vault's copies of files, quickly if one task's come together.
pub(crate) struct Copies<'a> {
    store: &'a Store,
    task: Option<Id>,
    files: HashMap<Id, Chunks>,
}

/// Chunks in order, each with its entry's index.
pub(crate) type Chunks = Vec<(u64, Chunk)>;

/// The logs in or below `roots` that were last written before a time, perhaps `only` one root's.
/// A task's side files come ahead of its log, without which they cannot be told for what they are.
pub(crate) fn survey(
    judge: &Judge<'_>,
    roots: &[PathBuf],
    before: Time,
    only: Option<Id>,
) -> Result<Vec<Stale>> {
    let (store, mut stale, mut active) = (judge.store, Vec::new(), HashSet::new());
    let root_of = |task| store.owner(task).map(|found| found.map_or(task, |task| task.root));
    for (path, metadata) in files(roots)? {
        let modified = Time::from(metadata.modified().at(&path)?);
        let identified = source::identify(&path);
        if modified > before {
            if let Ok(Identified::Log(log)) = identified {
                for task in needs(&log, &path) {
                    active.insert(root_of(task)?);
                }
            }
            continue;
        }
        let (log, kept) = match identified {
            Ok(Identified::Log(log)) => (Some(log), None),
            Ok(Identified::Foreign) => continue,
            Ok(Identified::Empty) if metadata.len() == 0 => continue,
            Ok(Identified::Empty) => (None, Some("it names no task, so it is not sealed".into())),
            Ok(_) => (None, Some("it is not sealed as one file".into())),
            Err(error) => (None, Some(error.to_string())),
        };
        let (shown, state) = (path.to_string_lossy().into_owned(), FileState::from(&metadata));
        let found =
            log.map(|log| Found { path, state, task: log.task.id, file: log.file, role: log.role });
        let (task, bytes) = (found.as_ref().map(|found| found.task), metadata.len());
        if only.is_none() || only == task.map(root_of).transpose()? {
            stale.push(Stale { path: shown, bytes, modified, task, kept, removed: false, found });
        }
    }
    stale.sort_by_key(|file| {
        file.found.as_ref().map(|found| (found.task, found.role != FileRole::Side))
    });

    let (mut copies, mut held, mut anchored) = (Copies::new(store), HashMap::new(), None);
    for file in &mut stale {
        let Some(found) = &file.found else { continue };
        let root = root_of(found.task)?;
        let is_held = held.get(&root).copied().map_or_else(|| judge.is_held(root), Ok)?;
        held.insert(root, is_held);
        let kept = match copies.of(found)? {
            _ if is_held => Some("its tree is under hold"),
            Err(lack) => Some(lack),
            Ok(chunks) if is_of_another_length(found, file.bytes, &chunks) => Some(UNRECORDED),
            _ if active.contains(&root) => Some("its tree, or a fork of it, was written since"),
            _ if found.state.links > 1 => Some("it has another hard link"),
            _ if found.role != FileRole::Side && anchored == file.task => Some(SIDE_FILE_KEPT),
            _ => None,
        };
        if kept.is_some() && found.role == FileRole::Side {
            anchored = file.task;
        }
        file.kept = kept.map(str::to_owned);
    }
    Ok(stale)
}

impl<'a> Copies<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, task: None, files: HashMap::new() }
    }

    /// The version of a file that `open` would give back, or why that is not the source's bytes.
    pub fn of(&mut self, found: &Found) -> Result<Result<Chunks, &'static str>> {
        if self.task.replace(found.task) != Some(found.task) {
            self.files.clear();
            if let Some(task) = self.store.owner(found.task)? {
                for (index, chunk) in lookup::chunks(self.store, &task)? {
                    self.files.entry(chunk.file).or_default().push((index, chunk));
                }
            }
        }
        let mut chunks = self.files.get(&found.file).cloned().unwrap_or_default();
        let latest = chunks.iter().max_by_key(|(index, _)| *index).map(|(_, chunk)| chunk.version);
        chunks.retain(|(_, chunk)| Some(chunk.version) == latest);
        Ok(match Transcript::assemble(chunks.iter().map(|(index, chunk)| (*index, chunk))).pop() {
            None => Err(UNRECORDED),
            Some(copy) if copy.erased => Err("the vault's copy was erased"),
            Some(copy) if !copy.exact => Err("the vault's copy is masked or withheld"),
            Some(_) => Ok(chunks),
        })
    }
}

/// Regular files, once each. A link below a root could lead anywhere, so none is followed.
fn files(roots: &[PathBuf]) -> Result<BTreeMap<PathBuf, Metadata>> {
    let mut files = BTreeMap::new();
    for root in roots {
        if root.is_symlink() && !root.is_dir() {
            return Err(Error::usage("it is a link").hint("name the log itself")).at(root);
        }
        let root = root.canonicalize().at(root)?;
        let beside = if root.is_file() { source::companions(&root) } else { Vec::new() };
        let walk = |root: PathBuf| WalkDir::new(root).follow_root_links(false);
        for file in [root].into_iter().chain(beside).flat_map(walk) {
            let path = file.map_err(Error::failed)?.into_path();
            // The client may have removed it since.
            if let Some(metadata) = path.symlink_metadata().ok().filter(Metadata::is_file) {
                files.insert(path, metadata);
            }
        }
    }
    Ok(files)
}

/// The tasks whose logs a client may need in order to resume this one.
fn needs(log: &Log, path: &Path) -> Vec<Id> {
    let mut tasks = vec![log.task.id];
    tasks.extend(log.session.as_ref().map(|session| session.id));
    // Only its log says whose child it is, and a fork's log points into its original's.
    if log.task.source == Source::Codex {
        let opening = ingest::opening(path);
        let facts = opening.tasks.get(&log.task.id).into_iter().flat_map(|notes| &notes.facts);
        tasks.extend(facts.filter_map(|fact| match fact {
            Fact::Parent { task, .. } | Fact::ForkOf(task) => Some(task),
            _ => None,
        }));
    }
    tasks
}

/// What can be told without the key. A compressed log's length is known only once it is read.
fn is_of_another_length(found: &Found, bytes: u64, chunks: &Chunks) -> bool {
    bytes != chunks.iter().map(|(_, chunk)| chunk.length).sum::<u64>()
        && matches!(Input::open(&found.path, found.role), Ok(Input::Plain(_)))
}
