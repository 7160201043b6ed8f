//! A folder as a tar archive, streamed and hashed on the way.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::model::Digest;
use crate::os;
use crate::vault::DATABASE;

pub(crate) const SUMS: &str = "SHA256SUMS";

const BUFFER: usize = 1 << 20;
/// The database, and two files for each way to unlock it.
const MOST_FILES: usize = 1_000;
/// Every file but the database is read into memory.
const MOST_BYTES: u64 = 4 << 20;

/// Each file's digest, by its path in the archive.
pub(crate) type Digests = BTreeMap<String, Digest>;

/// The digests, as `sha256sum` prints them.
pub(crate) fn sums(digests: &Digests) -> String {
    digests.iter().map(|(name, digest)| format!("{digest}  {name}\n")).collect()
}

/// Every file below a folder.
pub(crate) fn list(folder: &Path) -> Result<Digests> {
    let mut digests = Digests::new();
    for file in WalkDir::new(folder) {
        let file = file.map_err(Error::failed)?;
        if file.file_type().is_file() {
            let name = file.path().strip_prefix(folder).map_err(Error::failed)?;
            let digest = Digest::of_copy(File::open(file.path())?, io::sink())?;
            digests.insert(name.to_string_lossy().into_owned(), digest);
        }
    }
    Ok(digests)
}

/// Writes these files of a folder to a new archive, and reads it back to see that it has them.
pub(crate) fn pack(folder: &Path, files: &Digests, archive: &Path) -> Result<()> {
    let mut tar = tar::Builder::new(BufWriter::with_capacity(BUFFER, os::open_private(archive)?));
    for name in files.keys() {
        let file = File::open(folder.join(name))?;
        // Only GNU's header takes a file of over 8 GiB.
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&file.metadata()?);
        header.set_mode(0o600);
        tar.append_data(&mut header, name, BufReader::with_capacity(BUFFER, file))?;
    }
    tar.into_inner()?.into_inner().map_err(io::Error::from)?.sync_all()?;
    if read(archive, |_| Ok(io::sink()))? == *files {
        return Ok(());
    }
    Err(Error::failed("what was read back is not what was written").hint("try another disk"))
}

pub(super) fn unpack(archive: &Path, folder: &Path) -> Result<Digests> {
    let digests = read(archive, |name| {
        let path = folder.join(name);
        os::create_folders(path.parent().unwrap_or(folder))?;
        os::open_private(&path)
    })?;
    digests.keys().try_for_each(|name| File::open(folder.join(name))?.sync_all())?;
    Ok(digests)
}

pub(super) fn damaged(fault: impl Display) -> Error {
    Error::unverified(format!("it is not a whole backup: {fault}"))
        .hint("name a file as `vault backup` wrote it, uncompressed, or try an earlier one")
}

fn read<W: Write>(archive: &Path, create: impl Fn(&Path) -> io::Result<W>) -> Result<Digests> {
    if fs::metadata(archive)?.is_dir() {
        return Err(Error::failed("it is a folder").hint("name a file that `vault backup` wrote"));
    }
    let mut tar = tar::Archive::new(BufReader::with_capacity(BUFFER, File::open(archive)?));
    let mut digests = Digests::new();
    // The crate's own errors quote the bytes that it could not read.
    let unreadable = |_| damaged("it is cut short, or is no tar archive");
    // Our names are short, and the crate would read an extended header of any size into memory.
    for entry in tar.entries().map_err(unreadable)?.raw(true) {
        let mut entry = entry.map_err(unreadable)?;
        let (kind, path) = (entry.header().entry_type(), entry.path().map_err(unreadable)?);
        let path: PathBuf = path.components().filter(|step| *step != Component::CurDir).collect();
        if kind.is_dir() || kind.is_pax_local_extensions() {
            continue;
        }
        let stays_inside = path.components().all(|step| matches!(step, Component::Normal(_)));
        let name = path.to_string_lossy().into_owned();
        if !kind.is_file() || !stays_inside || name.is_empty() || digests.contains_key(&name) {
            return Err(damaged(format_args!("`{name}` has no place in one")));
        }
        if digests.len() == MOST_FILES {
            return Err(damaged(format_args!("it has over {MOST_FILES} files")));
        }
        if name != DATABASE && entry.size() > MOST_BYTES {
            return Err(damaged(format_args!("`{name}` is over {} MiB", MOST_BYTES >> 20)));
        }
        digests.insert(name, Digest::of_copy(&mut entry, create(&path)?)?);
    }
    Ok(digests)
}
