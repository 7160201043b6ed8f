//! Writing a bundle.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use super::{CHECKPOINT, Line, MANIFEST, Manifest, content_name};
use crate::error::{Error, Result};
use crate::export::{Basis, Job, json_line};
use crate::ledger::{self, Entry, Record};
use crate::model::{Digest, Period};

/// Tar needs each file's size first, so the entries go in files of about this size.
const PART: usize = 4 << 20;

struct Archive<'a> {
    tar: tar::Builder<&'a mut dyn Write>,
    seconds: u64,
    listed: BTreeMap<String, Digest>,
}

pub(in crate::export) fn write(
    job: &Job<'_>,
    basis: &Basis,
    report: &str,
    out: &mut dyn Write,
) -> Result<()> {
    let (store, scope) = (job.vault.store(), &job.selection.scope);
    let mut archive = Archive {
        tar: tar::Builder::new(out),
        seconds: basis.at.millis().cast_unsigned() / 1000,
        listed: BTreeMap::new(),
    };
    archive.list("README.txt", include_str!("README.txt").as_bytes())?;
    archive.list("report.html", report.as_bytes())?;
    archive.list(CHECKPOINT, basis.note.as_bytes())?;

    let (mut part, mut parts) = (Vec::new(), 0);
    let mut close_part = |archive: &mut Archive<'_>, part: &mut Vec<u8>| {
        parts += 1;
        archive.list(&format!("entries/{parts:06}.jsonl"), &std::mem::take(part))
    };
    store.each_stored(range(job, basis)?, |entry, leaf, detail| {
        let (index, held) = (entry.index, job.selection.holds(&entry)?);
        // Where only the period leaves an entry out, its bare leaf shows that.
        if !held && scope.is_partial() {
            return Ok(());
        }
        let content = if held { content(job, &entry)? } else { None };
        if let Some(file) = &content {
            archive.add(&content_name(index), file)?;
        }
        // A charter holds passphrase hashes, and the words that the policy wants hidden.
        let detail =
            detail.filter(|_| held && !matches!(entry.leaf.record, Record::Charter { .. }));
        let proof = ledger::prove(basis.head, index, store)
            .ok_or_else(|| Error::unverified(format!("entry {index} cannot be proved")))?;
        let content = content.map(|file| Digest::of(&[&file]));
        json_line(
            &mut part,
            &Line {
                index,
                leaf: leaf.to_owned(),
                detail: detail.map(str::to_owned),
                proof,
                content,
            },
        )?;
        if part.len() >= PART { close_part(&mut archive, &mut part) } else { Ok(()) }
    })?;
    if !part.is_empty() {
        close_part(&mut archive, &mut part)?;
    }

    let manifest = Manifest {
        at: basis.at,
        by: job.by.clone(),
        scope: scope.clone(),
        resealed_to: job.content.map(|content| content.fingerprint()),
        checkpoint: basis.head,
        files: std::mem::take(&mut archive.listed),
    };
    archive.add(MANIFEST, job.vault.sign(&manifest)?.as_bytes())?;
    Ok(archive.tar.finish()?)
}

/// From the first entry that the selection holds to the last.
fn range(job: &Job<'_>, basis: &Basis) -> Result<Range<u64>> {
    let (whole, scope) = (0..basis.head.size, &job.selection.scope);
    if scope.is_partial() || scope.period == Period::default() {
        return Ok(whole);
    }
    let mut found = None::<Range<u64>>;
    job.vault.store().each_stored(whole, |entry, _, _| {
        if job.selection.holds(&entry)? {
            found.get_or_insert(entry.index..entry.index).end = entry.index + 1;
        }
        Ok(())
    })?;
    Ok(found.unwrap_or_default())
}

fn content(job: &Job<'_>, entry: &Entry) -> Result<Option<Vec<u8>>> {
    let Some(resealing) = job.content.filter(|_| entry.leaf.sealed.is_some()) else {
        return Ok(None);
    };
    // A transcript cannot be cut at a time, so it goes only if all of its task is in the period.
    if let Record::Chunk(chunk) = &entry.leaf.record {
        let period = job.selection.scope.period;
        if !job
            .selection
            .span(chunk.task)?
            .is_some_and(|(started, ended)| period.contains(started) && period.contains(ended))
        {
            return Ok(None);
        }
    }
    resealing.reseal(entry.index)
}

impl Archive<'_> {
    /// Adds a file that the manifest lists.
    fn list(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.listed.insert(name.to_owned(), Digest::of(&[bytes]));
        self.add(name, bytes)
    }

    fn add(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(self.seconds);
        Ok(self.tar.append_data(&mut header, name, bytes)?)
    }
}
