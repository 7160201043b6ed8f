//! Comparing two copies of a message without a key. Digests of text live only in this process's
//! memory; for a copy that an earlier run recorded, its file is read again.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::link::CopyName;
use crate::model::{Id, Task};
use crate::source::{self, Identified, Input, Line, Lines, Observations, Said};

/// Stands for a text. It could confirm a guess, so it is never stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TextId(Id);

/// Gives each copy in one log its key.
#[derive(Default)]
pub(super) struct Keys(HashMap<Id, Option<TextId>>);

impl Keys {
    /// The same text at the same coordinate gets the same key, and any other text another. The
    /// key depends on the text only through its length.
    pub fn assign(&mut self, said: &Said) -> (Id, Option<TextId>) {
        /// Past this many different texts of one length at one coordinate, the rest are left to
        /// the transcript.
        const MOST_VARIANTS: usize = 64;

        let text = said.text.as_deref().map(str::trim);
        let id = text.map(|text| TextId(Id::of("text", text)));
        let mut key =
            said.coordinate.child(text.map_or_else(String::new, |text| text.len().to_string()));
        for _ in 1..MOST_VARIANTS {
            if *self.0.entry(key).or_insert(id) == id {
                break;
            }
            key = key.child("variant");
        }
        (key, id)
    }
}

/// The texts that this run has met, and the pairs that it has met only half of.
#[derive(Default)]
pub(super) struct Comparer {
    texts: HashMap<Id, TextId>,
    halves: BTreeSet<[CopyName; 2]>,
}

impl Comparer {
    pub fn learn(&mut self, texts: impl IntoIterator<Item = (Id, TextId)>) {
        self.texts.extend(texts);
    }

    pub fn compare(&mut self, pair: [CopyName; 2]) -> Option<bool> {
        match pair.map(|copy| self.texts.get(&copy.key).copied()) {
            [Some(sent), Some(received)] => {
                self.halves.remove(&pair);
                for copy in pair {
                    self.texts.remove(&copy.key);
                }
                Some(sent == received)
            }
            [None, None] => None,
            _ => {
                self.halves.insert(pair);
                None
            }
        }
    }

    /// The tasks whose logs hold the missing halves.
    pub fn wanted(&self) -> BTreeSet<Id> {
        self.halves
            .iter()
            .flatten()
            .filter(|copy| !self.texts.contains_key(&copy.key))
            .map(|copy| copy.task)
            .collect()
    }

    /// Reads those tasks' logs again, if they are in or around what was ingested.
    pub fn reread(&mut self, tasks: &[Task], roots: &[PathBuf]) -> Result<()> {
        let keys: BTreeSet<_> = self.halves.iter().flatten().map(|copy| copy.key).collect();
        for log in logs_of(tasks, roots)? {
            // A log that is gone or unreadable leaves its copies "not compared".
            let mut assigned = Keys::default();
            let _ = skim(&log, u64::MAX, |observed| {
                for (.., said) in observed.tasks.into_values().flat_map(|notes| notes.messages) {
                    if let (key, Some(text)) = assigned.assign(&said)
                        && keys.contains(&key)
                    {
                        self.texts.entry(key).or_insert(text);
                    }
                }
            });
        }
        Ok(())
    }
}

/// Finds tasks' logs by name, in and around some files and folders.
pub(crate) fn logs_of(tasks: &[Task], roots: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let names = AhoCorasick::new(tasks.iter().map(|task| task.native_id.as_str()))
        .map_err(Error::failed)?;
    let sources: BTreeSet<_> = tasks.iter().map(|task| task.source).collect();
    let mut folders = BTreeSet::new();
    for root in roots.iter().filter_map(|root| root.canonicalize().ok()) {
        let log = if root.is_dir() { root.join("log") } else { root };
        folders.extend(sources.iter().flat_map(|source| source::neighbourhood(*source, &log)));
    }
    let files = folders.iter().flat_map(|folder| WalkDir::new(folder).max_depth(8)).flatten();
    let logs = files.filter(|file| {
        let name = file.file_name().to_string_lossy();
        file.file_type().is_file() && name.contains(".jsonl") && names.is_match(&*name)
    });
    Ok(logs.map(walkdir::DirEntry::into_path).collect::<BTreeSet<_>>().into_iter().collect())
}

/// What the start of a log says, which is where it names its parent or its original.
pub(crate) fn opening(path: &Path) -> Observations {
    const OPENING: u64 = 256 << 10;

    let mut opening = Observations::default();
    // If it cannot be read, whoever reads the rest will say so.
    let _ = skim(path, OPENING, |observed| opening.absorb(observed));
    opening
}

/// Parses up to `limit` bytes of a log, and hands over what they say, a stretch at a time.
fn skim(path: &Path, limit: u64, mut each: impl FnMut(Observations)) -> io::Result<()> {
    let Identified::Log(log) = source::identify(path)? else { return Ok(()) };
    let Some(mut parser) = log.parser else {
        each(log.observed);
        return Ok(());
    };
    let (mut lines, mut observed) = (Lines::default(), Observations::default());
    let mut input = BufReader::with_capacity(1 << 20, Input::open(path, log.role)?.take(limit));
    loop {
        let bytes = input.fill_buf()?;
        let length = bytes.len();
        let mut parse = |line: Line<'_>| line.parse(parser.as_mut(), &mut observed);
        lines.push(bytes, &mut parse);
        if length == 0 {
            lines.finish(false, &mut parse);
        }
        each(observed.take());
        if length == 0 {
            return Ok(());
        }
        input.consume(length);
    }
}
