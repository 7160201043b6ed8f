//! Checking a bundle, which is a stranger's file until it has been.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;

use serde::Serialize;

use super::{CHECKPOINT, Line, MANIFEST, Manifest, content_name};
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::ledger::{self, Leaf, PublicKey};
use crate::model::{Actor, Digest, Exported, Id, Time};

/// No note is larger.
const MOST_NOTE_BYTES: u64 = 1 << 20;

/// What a sound bundle proves.
#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    /// When it was made.
    pub at: Time,
    /// By whom.
    pub by: Actor,
    /// What it says that it holds.
    pub scope: Exported,
    /// How many entries the ledger had.
    pub size: u64,
    /// How many of them it holds.
    pub entries: u64,
    /// The indexes of its first and last.
    pub range: Option<(u64, u64)>,
    /// It proves that no entry in that range was left out, and not only that its entries exist.
    pub complete: bool,
    /// How many files of content it holds. Only their key can check what is inside them.
    pub content: u64,
    /// That key's fingerprint.
    pub resealed_to: Option<Id>,
    /// How many of its leaves commit to a detail that it does not hold.
    pub without_detail: u64,
    /// How many of its leaves commit to a sealed value that it does not hold.
    pub without_sealed: u64,
}

/// Fails with [`ErrorKind::Unverified`] unless `signer` made exactly this bundle.
pub fn check(path: &Path, signer: &PublicKey) -> Result<Checked> {
    // It is read twice, and a pipe would be empty the second time.
    if !fs::metadata(path).at(path)?.is_file() {
        return Err(Error::failed("it is not a plain file").hint("name the tar archive itself"))
            .at(path);
    }
    // One that cannot be opened is not thereby forged.
    File::open(path).at(path)?;
    check_readable(path, signer).map_err(|error| {
        let hint = "check that the key is the vault's signer, and ask for the bundle again";
        Error::new(ErrorKind::Unverified, format!("{}: {error}", path.display())).hint(hint)
    })
}

fn check_readable(path: &Path, signer: &PublicKey) -> Result<Checked> {
    let (mut digests, mut notes) = (BTreeMap::new(), BTreeMap::new());
    each_file(path, |name, file| {
        let mut note = Vec::new();
        if [MANIFEST, CHECKPOINT].contains(&name) {
            file.take(MOST_NOTE_BYTES).read_to_end(&mut note)?;
            notes.insert(name.to_owned(), String::from_utf8(note.clone()).map_err(Error::failed)?);
        }
        ensure(
            digests
                .insert(name.to_owned(), Digest::of_copy(note.chain(file), io::sink())?)
                .is_none(),
            || format!("it has two files called {name}"),
        )
    })?;
    let note = |name| notes.get(name).map_or("", String::as_str);
    let manifest: Manifest = signer
        .open(note(MANIFEST))
        .ok_or_else(|| Error::failed("that key did not sign its manifest"))?;
    let head = signer.open_checkpoint(&signer.name(), note(CHECKPOINT));
    ensure(head == Some(manifest.checkpoint), || {
        "that key did not sign its checkpoint".to_owned()
    })?;
    // A note may carry other signatures, and anything could be hidden in those.
    let is_bare = note(MANIFEST).lines().count() == 4
        && digests.remove(MANIFEST) == Some(Digest::of(&[note(MANIFEST).as_bytes()]));
    ensure(is_bare, || "its manifest was added to".to_owned())?;
    for (name, listed) in &manifest.files {
        ensure(digests.remove(name) == Some(*listed), || {
            format!("{name} is missing or was changed")
        })?;
    }

    let (mut indexes, mut content) = (Vec::new(), 0);
    let (mut without_detail, mut without_sealed) = (0, 0);
    each_file(path, |name, file| {
        if !name.starts_with("entries/") || !manifest.files.contains_key(name) {
            return Ok(());
        }
        for line in serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter() {
            let Line { index, leaf, detail, proof, content: listed } =
                line.map_err(Error::failed)?;
            ensure(
                ledger::check_inclusion(manifest.checkpoint, index, leaf.as_bytes(), &proof),
                || format!("entry {index} is not in the ledger"),
            )?;
            let Leaf { detail: committed, sealed, .. } =
                serde_json::from_str(&leaf).map_err(Error::failed)?;
            without_detail += u64::from(committed.is_some() && detail.is_none());
            without_sealed += u64::from(sealed.is_some() && listed.is_none());
            ensure(
                detail.is_none_or(|detail| committed == Some(Digest::of(&[detail.as_bytes()]))),
                || format!("entry {index} has other text in the ledger"),
            )?;
            ensure(digests.remove(&content_name(index)) == listed, || {
                format!("the content of entry {index} is missing or was changed")
            })?;
            content += u64::from(listed.is_some());
            indexes.push(index);
        }
        Ok(())
    })?;
    ensure(digests.is_empty(), || "it has a file that the signer did not put there".to_owned())?;

    indexes.sort_unstable();
    indexes.dedup();
    let (entries, range) =
        (indexes.len() as u64, indexes.first().copied().zip(indexes.last().copied()));
    let Manifest { at, by, scope, resealed_to, checkpoint, .. } = manifest;
    // A project's entries may happen to be neighbours, and that says nothing of the others.
    let complete =
        !scope.is_partial() && range.is_some_and(|(first, last)| last - first + 1 == entries);
    Ok(Checked {
        at,
        by,
        scope,
        size: checkpoint.size,
        entries,
        range,
        complete,
        content,
        resealed_to,
        without_detail,
        without_sealed,
    })
}

/// Hands over each file, and fails if anything but zeros lies between or after them.
fn each_file(path: &Path, mut each: impl FnMut(&str, &mut dyn Read) -> Result<()>) -> Result<()> {
    let mut archive = tar::Archive::new(Inked::new(BufReader::new(File::open(path)?)));
    let mut accounted = 0;
    for member in archive.entries()?.raw(true) {
        let member = member?;
        let (kind, name) =
            (member.header().entry_type(), member.path()?.to_string_lossy().into_owned());
        accounted += ink(member.header().as_bytes());
        let is_empty = member.size() == 0;
        let mut file = Inked::new(member);
        if kind.is_file() {
            each(name.trim_start_matches("./"), &mut file)?;
        } else {
            ensure(kind.is_dir(), || format!("{name} is not a plain file"))?;
            // Packing an unpacked bundle again adds these.
            let folder = name.strip_suffix('/').unwrap_or(&name);
            let is_known =
                matches!(folder.strip_prefix("./").unwrap_or(folder), "." | "entries" | "content");
            ensure(is_known && is_empty, || {
                format!("{name} is a folder that the signer did not put there")
            })?;
        }
        io::copy(&mut file, &mut io::sink())?;
        accounted += file.ink;
    }
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink())?;
    ensure(rest.ink == accounted, || "it has bytes that belong to no file".to_owned())
}

/// Counts the bytes read that are not zero.
struct Inked<R> {
    input: R,
    ink: usize,
}

impl<R> Inked<R> {
    fn new(input: R) -> Self {
        Self { input, ink: 0 }
    }
}

impl<R: Read> Read for Inked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|&count| self.ink += ink(&buffer[..count]))
    }
}

fn ink(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte != 0).count()
}

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::failed(otherwise())) }
}
