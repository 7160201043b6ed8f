//! Finding files.

use std::iter::Peekable;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::Error;
use crate::source;

/// Something that may be a log.
#[derive(Clone)]
pub(super) struct Found {
    pub path: PathBuf,
    /// The user named it, and so expects it to be recorded.
    pub named: bool,
    /// Its bookmark is not to be relied on.
    pub from_start: bool,
}

/// Everything in or below the roots that is not a folder, and the side files of each named log.
pub(super) fn files(
    roots: &[PathBuf],
    vault: &Path,
) -> Peekable<impl Iterator<Item = Result<Found, (PathBuf, Error)>>> {
    let vault = std::path::absolute(vault).unwrap_or_default();
    let roots = roots.iter().flat_map(|root| {
        let root = root.canonicalize().unwrap_or_else(|_| root.clone());
        let companions = if root.is_file() { source::companions(&root) } else { Vec::new() };
        [(root, true)].into_iter().chain(companions.into_iter().map(|path| (path, false)))
    });
    let entries = roots.flat_map(move |(root, named)| {
        // Closing a handle on our own database would drop SQLite's locks on it.
        let vault = vault.canonicalize().unwrap_or_default();
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let walk = walk.filter_entry(move |entry| {
            let linked =
                entry.path_is_symlink().then(|| entry.path().canonicalize().ok()).flatten();
            let path = linked.as_deref().unwrap_or(entry.path());
            path != vault
                && !(path.parent() == Some(&vault) && path.to_string_lossy().contains(".db"))
        });
        walk.map(move |entry| (entry, named))
    });
    let files = entries.filter_map(|(entry, named)| match entry {
        Ok(entry) if entry.file_type().is_dir() => None,
        Ok(entry) => Some(Ok(Found {
            named: named && entry.depth() == 0,
            path: entry.into_path(),
            from_start: false,
        })),
        Err(error) => {
            let path = error.path().unwrap_or(Path::new("")).to_owned();
            // A link that loops or dangles leads to no log.
            if error.depth() > 0
                && (error.loop_ancestor().is_some() || path.is_symlink() && !path.exists())
            {
                return Some(Ok(Found { path, named: false, from_start: false }));
            }
            Some(Err((
                path,
                error.into_io_error().map_or_else(|| Error::failed("the link loops"), Error::from),
            )))
        }
    });
    files.peekable()
}
