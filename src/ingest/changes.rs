//! Which files are not as their bookmarks left them.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io;

use super::bookmark::{Bookmark, Since, path_id};
use super::report::Tally;
use super::walk::Found;
use crate::error::Result;
use crate::model::{FileRole, Source, Time};
use crate::source::{self, Identified, PARSER_VERSION};
use crate::store::Bookmarks;
use crate::sync;
use crate::vault::Vault;

pub(super) struct Changed {
    pub found: Found,
    pub metadata: Metadata,
    pub bookmark: Option<Bookmark>,
    pub since: Since,
    /// `None` if it is about many tasks.
    pub identified: Option<io::Result<Identified>>,
}

/// Looks at each path once, side by side, and counts those that need no reading.
pub(super) fn changed(files: Vec<Found>, bookmarks: &Bookmarks, tally: &Tally<'_>) -> Vec<Changed> {
    let (_snapshot, mut paths) = (bookmarks.snapshot(), HashSet::new());
    let marked = files.into_iter().filter_map(|found| {
        let path = Some(path_id(&found.path)).filter(|path| paths.insert(*path))?;
        let bookmark = bookmarks.at(path).filter(|_| !found.from_start);
        Some((found, bookmark))
    });
    let look = |(found, bookmark)| look(found, bookmark, tally);
    sync::map(sync::workers(), marked.collect(), &look).into_iter().flatten().collect()
}

fn look(found: Found, bookmark: Option<Bookmark>, tally: &Tally<'_>) -> Option<Changed> {
    // Opening a pipe or a device could wait for ever.
    let Some(metadata) = found.path.metadata().ok().filter(Metadata::is_file) else {
        tally.skip(&found, "it is not a regular file");
        return None;
    };
    let mark = bookmark.as_ref();
    let since = mark.map_or(Since::Other, |mark| mark.stamp.since(&found.path, &metadata));
    if since == Since::Unchanged && mark.is_some_and(|mark| mark.parser_version == PARSER_VERSION) {
        tally.count(|report| report.files_unchanged += 1);
        return None;
    }
    let identified = match source::identify(&found.path) {
        Ok(Identified::Stream(_) | Identified::Captures(_) | Identified::Damaged(..)) => None,
        other => Some(other),
    };
    Some(Changed { found, metadata, bookmark, since, identified })
}

/// The kind and time of each log in the clients' folders that an ingest would read.
pub(crate) fn unrecorded(vault: &Vault) -> Result<Vec<(Source, Time)>> {
    let (bookmarks, folders, mut logs) =
        (vault.peek_at_bookmarks(), super::default_folders(), Vec::new());
    for Found { path, .. } in super::walk::files(&folders, vault.folder()).flatten() {
        let Some(metadata) = path.metadata().ok().filter(Metadata::is_file) else { continue };
        if let Some(mark) = bookmarks.at::<Bookmark>(path_id(&path))
            && mark.stamp.since(&path, &metadata) == Since::Unchanged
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
