//! The part of `verify` that needs the bucket.

use super::{Reading, Remote, has_credentials, read_ahead};
use crate::error::{Error, ErrorKind, Result};
use crate::vault::Vault;
use crate::verify::{self, Verified};

/// Verifies the database and then, given credentials, the checkpoints and objects in the bucket.
pub(crate) fn verify(vault: &Vault, kept: &[String]) -> Result<Verified> {
    // Without the host's key there is no telling who chose the address.
    let is_reachable = has_credentials() && vault.pinned_operator().is_some();
    let anchored = || -> Result<_> {
        let Some(remote) = is_reachable.then(|| Remote::of(vault)).transpose()?.flatten() else {
            return Ok(None);
        };
        let anchors = remote.binding_anchors(vault)?;
        let latest = anchors.last().map(|anchor| remote.read_anchor(anchor)).transpose()?;
        Ok(Some((remote, anchors.len() as u64, latest)))
    };
    let anchored = anchored();
    let latest = anchored.iter().flatten().filter_map(|(_, _, latest)| latest.clone());
    // A fault in the database is the cause of any other, and is worth knowing if the store is down.
    let mut verified = verify::verify(vault.folder(), &[kept.to_vec(), latest.collect()].concat())?;
    let unchecked = |error: Error| match error.kind {
        ErrorKind::Unverified => error,
        _ => Error { message: format!("only the database was verified: {error}"), ..error },
    };
    if let Some(((remote, checkpoints, _), bucket)) =
        anchored.map_err(unchecked)?.zip(verified.bucket.as_mut())
    {
        check_objects(vault, &remote).map_err(unchecked)?;
        (bucket.checked, bucket.checkpoints) = (true, checkpoints);
    }
    Ok(verified)
}

/// Fails unless this store has every object that a row names, each as the ledger says it is.
pub(crate) fn check_objects(vault: &Vault, remote: &Remote) -> Result<()> {
    let start = |index| ((), Reading::start_at(remote, vault, index));
    read_ahead(vault.store().shipped()?.into_iter().map(start))
        .try_for_each(|((), reading)| reading?.map_or(Ok(()), |it| it.finish(vault).map(drop)))
}
