//! Deleting objects that no row names, with every old version of them. It goes by the bucket's own
//! list, so it also finds what a crash left there.

use std::collections::HashSet;
use std::fs::File;

use object_store::PutMode;

use super::bucket::{Version, wait, wait_for_all};
use super::{Remote, freeze, needs_purging};
use crate::error::{Error, Result};
use crate::ledger::{Draft, Record};
use crate::store::Store;
use crate::vault::Vault;

/// Clears the bucket of what any erasure or rotation, now or earlier, left behind in it.
pub(crate) fn finish_purging(vault: &Vault) -> Result<()> {
    if !needs_purging(vault)? {
        return Ok(());
    }
    let frozen = freeze(vault)?;
    let before = vault.store().size()?;
    match vault.store().unpurged_tasks()? {
        Some(tasks) => {
            purge(vault, &tasks.iter().map(|task| format!("{task}/")).collect::<Vec<_>>(), before)
        }
        None => purge_everything(vault, &frozen),
    }
}

/// Clears the vault's whole folder of what no row names.
pub(crate) fn purge_everything(vault: &Vault, _frozen: &File) -> Result<()> {
    purge(vault, &[String::new()], vault.store().size()?)
}

fn purge(vault: &Vault, prefixes: &[String], before: u64) -> Result<()> {
    let Some(remote) = Remote::of(vault)? else { return Ok(()) };
    // A stale copy of the vault would take the newer objects for litter.
    remote.check_anchors(vault)?;
    let store = vault.store();
    let litter = || -> Result<Vec<Version>> {
        let lists = wait_for_all(prefixes.iter().map(|prefix| remote.litter(store, prefix)))?;
        Ok(lists.into_iter().flatten().collect())
    };
    let doomed = litter()?;
    // One that is locked does not keep the others there.
    let outcomes = wait_for_all(doomed.iter().map(|version| remote.transcripts.delete(version)))?;
    outcomes.into_iter().collect::<Result<()>>()?;
    if !doomed.is_empty()
        && let Some(left) = litter()?.pop()
    {
        let folder = &remote.transcripts.folder;
        return Err(Error::failed(format!("{folder}{} is still there after deleting", left.key))
            .hint("check the bucket's Object Lock, replication and policy"));
    }
    let mut writer = vault.write()?;
    writer.append(Draft::new(Record::Purged { before }))?;
    writer.commit().map(drop)
}

impl Remote {
    /// Fails unless transcripts can be written here, read, listed and deleted again.
    pub fn probe(&self) -> Result<()> {
        let (bucket, name) = (&self.transcripts, "probe/probe");
        wait(async {
            bucket.put(name, name.into(), PutMode::Overwrite).await?;
            let read = bucket.get(name, None).await?;
            let versions = bucket.versions("probe/", |_| Ok(true)).await?;
            if read.as_deref() != Some(name.as_bytes()) || versions.is_empty() {
                return Err(Error::failed("the store does not give back what it was just given")
                    .hint("use one whose reads and lists are consistent with its writes"));
            }
            for version in &versions {
                bucket.delete(version).await?.map_err(|error| Error {
                    message: format!("nothing could be erased there: {error}"),
                    ..error
                })?;
            }
            Ok(())
        })
    }

    /// An object whose chunk still waits is spared: a delete that arrived late could otherwise
    /// remove it after it was shipped again.
    async fn litter(&self, store: &Store, prefix: &str) -> Result<Vec<Version>> {
        let mut named = (String::new(), HashSet::new());
        let is_litter = |version: &Version| {
            let (task, _) = version.key.split_once('/').unwrap_or_default();
            if named.0 != task {
                named = (task.to_owned(), store.objects_of(task, !self.storage.leaving)?);
            }
            Ok(!named.1.contains(&version.key))
        };
        self.transcripts.versions(prefix, is_litter).await
    }
}
