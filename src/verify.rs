//! Checking every row and cell of `vault.db`, with no key.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::charter::{Admission, Charter};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{self, Checkpoint, Entry, Frontier, Leaf, PublicKey, Receipt, Record, Reseal};
use crate::model::{Digest, Id};
use crate::store::{RawEntry, Signer, Store, object_name};
use crate::vault::Vault;

/// What a sound vault was found to hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verified {
    /// The ledger's name.
    pub origin: String,
    /// How many entries it has.
    pub entries: u64,
    /// The root of their tree.
    pub root: Digest,
    /// How many sealed values it has.
    pub sealed: u64,
    /// How many of them were decrypted and checked, if that was asked for.
    pub decrypted: Option<u64>,
    /// What was found of the vault's bucket, if it has one.
    pub bucket: Option<InBucket>,
    /// The key that checks checkpoints, proofs and bundles.
    pub signer: PublicKey,
    /// How many entries came after the operator last countersigned, and after any checkpoint
    /// given. Someone with the host key could have rewritten these.
    pub unanchored: u64,
    /// The operator's key according to the ledger, to compare with a copy kept elsewhere.
    pub operator: PublicKey,
}

impl Verified {
    /// How many of the sealed values were not looked at, being in a bucket.
    pub fn unfetched(&self) -> u64 {
        self.bucket.as_ref().filter(|bucket| !bucket.checked).map_or(0, |bucket| bucket.objects)
    }
}

/// The part of a vault that is in a bucket.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct InBucket {
    /// How many of the sealed values are there.
    pub objects: u64,
    /// Whether they were fetched. If not, only their names were checked.
    pub checked: bool,
    /// How many checkpoints there the ledger was found to continue.
    pub checkpoints: u64,
}

/// Fails with [`ErrorKind::Unverified`] and the first fault, if there is one. `kept` are signed
/// checkpoints from elsewhere, which the ledger must have grown from.
pub fn verify(folder: &Path, kept: &[String]) -> Result<Verified> {
    let vault = Vault::open(folder)?;
    vault.store().check_schema()?;
    let (ledger, index) = std::thread::scope(|scope| {
        let index = scope.spawn(|| {
            let vault = Vault::open(folder)?;
            let _snapshot = vault.store().snapshot()?;
            vault.store().check_index()
        });
        let ledger = check_ledger(&vault, kept)
            .and_then(|verified| vault.store().check_pages().map(|()| verified));
        (ledger, crate::sync::join(index))
    });
    // The ledger's fault is the cause, and the index's may only follow from it.
    ledger.and_then(|verified| index.map(|()| verified))
}

fn check_ledger(vault: &Vault, kept: &[String]) -> Result<Verified> {
    let store = vault.store();
    let _snapshot = store.snapshot()?;
    let mut audit = Audit {
        store,
        frontier: Frontier::default(),
        charter: None,
        sealed: 0,
        objects: 0,
        mentions: 0,
        reaches: 0,
        receipt: None,
        delivered: 0,
    };
    store.each_raw_entry(|raw| {
        let index = audit.frontier.size();
        audit.check(&raw).map_err(|error| match error.kind {
            ErrorKind::Unverified => {
                Error::unverified(format!("first bad entry: {index}: {error}"))
            }
            _ => error,
        })
    })?;

    let head = audit.frontier.checkpoint();
    let charter = audit
        .charter
        .ok_or_else(|| Error::unverified("first bad entry: 0: the ledger is empty"))?;
    let signed = |signer, key: &PublicKey| -> Result<Checkpoint> {
        key.open_checkpoint(&charter.origin(), &store.checkpoint(signer)?).ok_or_else(|| {
            Error::unverified(format!("the {signer}'s checkpoint has no valid signature"))
        })
    };
    let (host, operator) =
        (signed(Signer::Host, &charter.host)?, signed(Signer::Operator, &charter.operator)?);
    if host.size != head.size {
        let (first, signed, found) = (host.size.min(head.size), host.size, head.size);
        return Err(Error::unverified(format!(
            "first bad entry: {first}: the host signed {signed} entries, and there are {found}"
        )));
    }
    ensure(host == head, "the entries are not the ones that the host signed")?;
    ensure(
        ledger::consistent(operator, head, store),
        "the entries are not the ones that the operator countersigned",
    )?;
    let mut anchored = operator.size;
    for note in kept {
        let earlier = charter.open_checkpoint(note);
        let earlier = earlier.ok_or_else(|| Error::unverified("this vault's keys did not sign that checkpoint: it was altered, is another vault's, or the vault was replaced"))?;
        let (then, now) = (earlier.size, head.size);
        ensure(
            then <= now,
            &format!(
                "the vault was cut short or rolled back: it had {then} entries at the checkpoint, and has {now}"
            ),
        )?;
        ensure(
            ledger::consistent(earlier, head, store),
            &format!(
                "history was rewritten: the first {then} entries are not the ones in the checkpoint"
            ),
        )?;
        anchored = anchored.max(then);
    }
    let pinned = vault.pinned_operator();
    ensure(
        pinned.is_none_or(|key| *key == charter.operator),
        "the ledger's operator is not the one that this host was set up with",
    )?;
    // A recording host may hear of a retirement while it still holds such a value.
    ensure(
        charter.is_mandate()
            || store.oldest_in_use()?.is_none_or(|oldest| oldest >= charter.oldest_generation),
        "a value is sealed to a key that was retired",
    )?;
    ensure(
        audit.objects == 0 || charter.storage.is_some(),
        "a sealed value is said to be in a bucket, and the vault has none",
    )?;
    store.check_count("checkpoints", 2)?;
    store.check_count("sealed", audit.sealed)?;
    store.check_count("mentions", audit.mentions)?;
    store.check_count("reaches", audit.reaches)?;
    Ok(Verified {
        origin: charter.origin(),
        entries: head.size,
        root: head.root,
        sealed: audit.sealed,
        bucket: charter.storage.map(|_| InBucket { objects: audit.objects, ..InBucket::default() }),
        unanchored: head.size - anchored,
        decrypted: None,
        signer: charter.host,
        operator: charter.operator,
    })
}

/// One pass over the ledger.
struct Audit<'a> {
    store: &'a Store,
    frontier: Frontier,
    charter: Option<Charter>,
    sealed: u64,
    objects: u64,
    mentions: u64,
    reaches: u64,
    /// The latest receipt's entry, how many tasks it names, and those that have yet to follow.
    receipt: Option<(u64, u64, HashSet<Id>)>,
    /// On a recording host, how many entries' content is with the centre instead.
    delivered: u64,
}

impl Audit<'_> {
    fn check(&mut self, raw: &RawEntry<'_>) -> Result<()> {
        let index = self.frontier.size();
        ensure(u64::try_from(raw.index) == Ok(index), "it is missing or out of place")?;
        ensure(
            self.frontier.push(raw.leaf.as_bytes()) == raw.hashes,
            "it does not match its hash",
        )?;
        let leaf: Leaf = serde_json::from_str(raw.leaf).map_err(Error::unverified)?;
        let record = &leaf.record;
        let [task, key] = [record.task(), record.key()].map(|id| id.map(|id| id.to_string()));
        ensure(
            (record.kind().as_str(), task.as_deref(), key.as_deref())
                == (raw.kind, raw.task, raw.key),
            "it is misfiled",
        )?;
        let digest = |bytes: &[u8]| Digest::of(&[bytes]);
        // The entry that says so is checked in its turn.
        let is_erased = match record.erasable_with() {
            Some(task) if raw.detail.is_none() && raw.generation.is_none() => {
                self.store.is_erased(task, index)?
            }
            _ => false,
        };
        ensure(
            is_erased || raw.detail.map(str::as_bytes).map(digest) == leaf.detail,
            "its clear text was changed or removed",
        )?;
        let vouched = self.store.vouched(index, &leaf, raw.resealed)?;
        let is_intact = match vouched.filter(|_| index >= self.delivered) {
            None => raw.generation.is_none(),
            Some((generation, _)) if raw.generation != Some(generation) => false,
            Some((_, wanted)) => match (raw.sealed, raw.object) {
                (Some(file), None) => digest(file) == wanted,
                (None, Some(name)) => object_name(record, wanted).as_deref() == Some(name),
                _ => false,
            },
        };
        ensure(is_erased || is_intact, "its sealed value was changed or removed")?;
        let is_live = |charter: &Charter| charter.live_generations().contains(&leaf.generation);
        ensure(
            leaf.sealed.is_none() || self.charter.as_ref().is_some_and(is_live),
            "it was sealed to a key that was not in use",
        )?;
        self.sealed += u64::from(raw.generation.is_some());
        self.objects += u64::from(raw.object.is_some());

        for named in record.mentions() {
            let first = self.store.first_mention(named, record.task())?;
            ensure(
                first.is_some_and(|first| first <= raw.index),
                "table `mentions` lacks a task that it names",
            )?;
            self.mentions += u64::from(first == Some(raw.index));
        }
        for task in record.reaches() {
            ensure(self.store.is_reached(task, index)?, "table `reaches` lacks one of its tasks")?;
            self.reaches += 1;
        }
        match *record {
            Record::Resealed { .. } => self.check_reseal(&self.store.entry(index)?)?,
            Record::Charter { .. } => self.check_charter(&self.store.entry(index)?)?,
            Record::Host { .. } => {
                if let Some(charter) = &self.charter {
                    Admission::open(&self.store.entry(index)?, &charter.operator)?;
                }
            }
            Record::Erased { task, receipt, .. } => self.check_erasure(index, task, receipt)?,
            _ => {}
        }
        ensure(self.charter.is_some(), "the ledger does not start with a charter")
    }

    /// A receipt serves once for each task that it names, in the entries that follow it directly.
    fn check_erasure(&mut self, index: u64, task: Id, receipt: u64) -> Result<()> {
        if receipt.checked_add(1) == Some(index) {
            let (entry, head) = (self.store.entry(receipt)?, self.frontier.checkpoint());
            let signed = (self.charter.as_ref())
                .and_then(|charter| Receipt::open(&entry, &charter.operator))
                .filter(|(signed, _)| ledger::consistent(signed.ledger, head, self.store));
            self.receipt = signed
                .map(|(_, tasks)| (receipt, tasks.len() as u64, tasks.iter().copied().collect()));
        }
        let is_signed = self.receipt.as_mut().is_some_and(|(at, count, tasks)| {
            *at == receipt && index <= receipt + *count && tasks.remove(&task)
        });
        ensure(is_signed, "it records an erasure that the operator did not sign")?;
        let first_left = self.store.holdings(task)?.first;
        ensure(first_left.is_none_or(|first| first > index), "what it erased has been put back")
    }

    /// Each value was compared with the batch that its row points to. That must be the latest.
    fn check_reseal(&self, entry: &Entry) -> Result<()> {
        let reseal = (self.charter.as_ref())
            .and_then(|charter| Reseal::open(entry, &charter.operator))
            .filter(|reseal| {
                ledger::consistent(reseal.ledger, self.frontier.checkpoint(), self.store)
            })
            .ok_or_else(|| {
                Error::unverified("it records a resealing that the operator did not sign")
            })?;
        reseal.values.keys().try_for_each(|&index| {
            let is_current =
                self.store.voucher(index)?.is_none_or(|voucher| voucher >= entry.index);
            ensure(is_current, "a value that it replaced has been put back")
        })
    }

    fn check_charter(&mut self, entry: &Entry) -> Result<()> {
        let earlier = self.charter.take();
        let trusted = earlier.clone().or_else(|| Charter::claimed(entry));
        let trusted = trusted.ok_or_else(|| Error::unverified("it names no operator"))?;
        let charter = trusted.edition(entry)?;
        if trusted.is_mandate() {
            self.delivered = self.store.countersigned(&trusted)?.map_or(0, |receipt| receipt.size);
        }
        ensure(
            charter.serial > earlier.map_or(0, |charter| charter.serial),
            "its charter is out of sequence",
        )?;
        self.charter = Some(charter);
        Ok(())
    }
}

fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::unverified(otherwise)) }
}
