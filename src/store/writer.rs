//! Appending to the ledger.

use std::ops::RangeInclusive;

use rusqlite::{Transaction, TransactionBehavior};

use super::Store;
use crate::charter::Charter;
use crate::error::{Error, Result};
use crate::ledger::{Checkpoint, Draft, EntryKind, Frontier, PublicKey, SigningKey};
use crate::model::{Time, vocabulary};

vocabulary! {
    /// Whose checkpoint is meant.
    Signer {
        /// The unprotected key of the machine that writes the ledger.
        Host = "host",
        /// The key in the keyring.
        Operator = "operator",
    }
}

/// The one open write transaction. Dropping it undoes its work.
pub(crate) struct Writer<'a> {
    pub(super) store: &'a Store,
    transaction: Transaction<'a>,
    pub(super) frontier: Frontier,
    host: &'a SigningKey,
    operator: Option<&'a SigningKey>,
    /// The keys that values may be sealed to, once that has been looked up.
    generations: Option<RangeInclusive<u32>>,
}

impl Store {
    /// Waits for the write lock. Refuses a ledger that is not the one last signed, since signing
    /// on top of it would make a forgery good.
    pub fn write<'a>(&'a self, host: &'a SigningKey) -> Result<Writer<'a>> {
        let mut writer = self.write_first(host)?;
        writer.frontier = self.signed_frontier(host.public())?;
        Ok(writer)
    }

    /// The edge of the ledger's tree, if that is the tree which the host last signed.
    pub fn signed_frontier(&self, host: &PublicKey) -> Result<Frontier> {
        let signed = host.open_checkpoint(&host.name(), &self.checkpoint(Signer::Host)?);
        Frontier::load(self.size()?, self)
            .filter(|frontier| Some(frontier.checkpoint()) == signed)
            .ok_or_else(|| {
                Error::unverified("the ledger is not the one that was last signed")
                    .hint("run `vault verify` to find the first bad entry")
            })
    }

    /// Starts a ledger.
    pub fn write_first<'a>(&'a self, host: &'a SigningKey) -> Result<Writer<'a>> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        Ok(Writer {
            store: self,
            transaction,
            frontier: Frontier::default(),
            host,
            operator: None,
            generations: None,
        })
    }
}

impl<'a> Writer<'a> {
    /// The ledger as this transaction has left it so far.
    pub fn head(&self) -> Checkpoint {
        self.frontier.checkpoint()
    }

    /// Has the operator's key sign the checkpoint too.
    pub fn countersign(&mut self, operator: &'a SigningKey) {
        self.operator = Some(operator);
    }

    /// Appends an entry, and returns its index.
    pub fn append(&mut self, draft: Draft) -> Result<u64> {
        let Draft { mut leaf, detail, sealed } = draft;
        if sealed.is_some() {
            self.admit(leaf.generation)?;
        }
        leaf.at = Time::now();
        let json = serde_json::to_string(&leaf).map_err(Error::failed)?;
        let index = self.frontier.size();
        let hashes = self.frontier.push(json.as_bytes());
        let record = &leaf.record;
        self.insert(
            "INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?)",
            (index, record.kind().as_str(), record.task(), record.key(), hashes, json, detail),
        )?;
        if let Some(file) = sealed {
            self.insert_sealed(index, leaf.generation, None, &file)?;
        }
        for named in record.mentions() {
            self.store.execute(
                "INSERT OR IGNORE INTO mentions VALUES (?, ?, ?)",
                (named, record.task(), index),
            )?;
        }
        for task in record.reaches() {
            self.store.execute("INSERT OR IGNORE INTO reaches VALUES (?, ?)", (task, index))?;
        }
        Ok(index)
    }

    /// Signs a checkpoint and makes the transaction durable.
    pub fn commit(self) -> Result<Checkpoint> {
        let (head, origin) = (self.head(), self.host.public().name());
        for (signer, key) in [(Signer::Host, Some(self.host)), (Signer::Operator, self.operator)] {
            if let Some(key) = key {
                self.keep_checkpoint(signer, &key.sign_checkpoint(&origin, head)?)?;
            }
        }
        self.transaction.commit()?;
        Ok(head)
    }

    /// Refuses a value that nobody could open. Whoever forged the charter could as well delete
    /// the value, so its signature is left to the gate.
    pub(super) fn admit(&mut self, generation: u32) -> Result<()> {
        if self.generations.is_none() {
            let charter =
                self.store.latest(EntryKind::Charter)?.as_ref().and_then(Charter::claimed);
            self.generations = charter.map(|charter| charter.live_generations());
        }
        if self.generations.as_ref().is_some_and(|live| live.contains(&generation)) {
            return Ok(());
        }
        let message = format!(
            "a value is sealed to key {generation}, which this vault has retired or never had"
        );
        Err(Error::failed(message)
            .hint("record it again from its source, which seals it to the current key"))
    }

    /// Keeps a checkpoint that the operator signed elsewhere.
    pub fn keep_countersigned(&mut self, note: &str) -> Result<()> {
        self.keep_checkpoint(Signer::Operator, note)
    }

    fn keep_checkpoint(&self, signer: Signer, note: &str) -> Result<()> {
        self.insert("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)", (signer.as_str(), note))
    }

    pub(super) fn insert(&self, sql: &str, params: impl rusqlite::Params) -> Result<()> {
        match self.store.execute(sql, params)? {
            1 => Ok(()),
            _ => Err(Error::unverified("the database dropped a write")),
        }
    }
}
