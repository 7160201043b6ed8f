//! Taking a host's batches, each exactly once. A host is told nothing of what the vault holds.

use std::time::Duration;

use super::{Caller, Gate, Intent, Origin, turn_away};
use crate::charter::{Admission, Authority, Charter, Pass};
use crate::error::{Error, Result};
use crate::fleet::{Acknowledgement, Batch, MOST_BATCH_BYTES, Parcel};
use crate::ledger::{self, Checkpoint, Draft, Frontier, PublicKey, Push, Record, Statement};
use crate::model::{Act, Digest, Name, Time};
use crate::redact::Clear;
use crate::store::Store;
use crate::vault::Vault;
use crate::{ingest, sync};

/// A host with nothing to send is written down as alive this often.
const HEARTBEAT: Duration = Duration::from_hours(1);

/// What is wrong with a batch, in words that follow the host's name.
type Fault = &'static str;

/// A batch whose signature is that of a host in good standing. Its body has yet to be read.
pub struct Announced {
    batch: Batch,
    admission: Admission,
    key: PublicKey,
    origin: Origin,
}

impl Gate {
    /// Checks who signed a batch.
    pub fn identify_host(&self, vault: &Vault, origin: Origin, note: &str) -> Result<Announced> {
        let admission =
            Batch::unchecked(note).map(|batch| self.admission(vault.store(), &batch.host));
        let signed = admission.transpose()?.flatten().and_then(|admission| {
            let Pass::Key(key) = admission.pass.clone() else { return None };
            Some(Announced { batch: key.open(note)?, admission, key, origin })
        });
        let Some(announced) = signed else {
            let error = Error::refused("no host of this vault signed that batch")
                .hint("ask the operator for a code, and join in a new folder");
            return Err(turn_away(
                vault,
                origin,
                None,
                Intent::to(Act::Push),
                "no known host signed it",
                error,
            ));
        };
        let standing = announced.check_standing(&self.authority(vault)?.charter);
        standing.map_err(|fault| announced.refuse(vault, fault))?;
        Ok(announced)
    }

    /// Records a batch, and answers once it is on disk. Also says how many records it had.
    pub fn receive(
        &self,
        vault: &Vault,
        announced: &Announced,
        body: &[u8],
    ) -> Result<(Acknowledgement, u64)> {
        let (batch, authority) = (&announced.batch, self.authority(vault)?);
        let parcels = self
            .unpack(vault.store(), batch, body, &authority)
            .map_err(|fault| announced.refuse(vault, fault))?;
        let records = parcels.len() as u64;
        if !batch.is_greeting() || announced.is_news(vault.store(), &authority)? {
            self.store_batch(vault, announced, parcels)?
                .map_err(|fault| announced.refuse(vault, fault))?;
        }
        Ok((self.acknowledge(vault, announced)?, records))
    }

    fn unpack(
        &self,
        store: &Store,
        batch: &Batch,
        body: &[u8],
        authority: &Authority,
    ) -> Result<Vec<Parcel>, Fault> {
        if batch.digest != Digest::of(&[body]) {
            return Err("its batch is not the one that it signed");
        }
        let mut parcels = Parcel::read_all(body)?;
        // A project keeps the name that it has here, whatever policy has come to say of that.
        let veil = |name: &Clear| match store.project(name.as_str()) {
            Ok(Some(known)) if known == *name => known,
            _ => self.keyring.veil(name),
        };
        ingest::vet(&mut parcels, &batch.host, authority, veil)?;
        Ok(parcels)
    }

    fn store_batch(
        &self,
        vault: &Vault,
        announced: &Announced,
        parcels: Vec<Parcel>,
    ) -> Result<Result<(), Fault>> {
        let Announced { batch, admission, origin, .. } = announced;
        // Batches line up here first, so that a reviewer waits for one of them at most.
        let _queue = sync::lock(&self.intake);
        let mut hearing = self.hear(vault, &Caller::recorder(*origin), Intent::to(Act::Push))?;
        let store = vault.store();
        let mut verdict = announced.check_standing(&hearing.authority.charter);
        if batch.from != announced.position(store)?
            || !batch.is_greeting() && batch.to.size <= batch.from.size
        {
            verdict = verdict.and(Err("its batch is replayed or out of order"));
        }
        if verdict.is_ok() {
            hearing.also(Draft::new(Record::Push(Push {
                host: batch.host.clone(),
                admission: admission.entry,
                signed: batch.at,
                to: batch.to,
                records: parcels.len() as u64,
                generation: batch.generation,
            })))?;
            let set_apart = |task| self.keyring.set_apart(&batch.host, task);
            ingest::file(store, &mut hearing.writer, &batch.host, parcels, set_apart)?;
        }
        hearing.commit().map(|()| verdict)
    }

    fn acknowledge(&self, vault: &Vault, announced: &Announced) -> Result<Acknowledgement> {
        let Announced { batch, key, .. } = announced;
        let (store, authority) = (vault.store(), self.authority(vault)?);
        let _snapshot = store.snapshot()?;
        let (head, checkpoint) = vault.signed_head(&authority.charter)?;
        let is_outdated = batch.terms != authority.charter.terms();
        Ok(Acknowledgement {
            receipt: self
                .keyring
                .signing
                .sign_checkpoint(&key.name(), announced.position(store)?)?,
            mandate: is_outdated
                .then(|| self.mandate(&authority.charter, &batch.host, key))
                .transpose()?,
            checkpoint,
            growth: ledger::prove_growth(batch.witnessed, head, store),
        })
    }
}

impl Announced {
    /// Who sent it.
    pub fn host(&self) -> &Name {
        &self.batch.host
    }

    /// How long its body is.
    pub fn length(&self) -> u64 {
        self.batch.length
    }

    fn check_standing(&self, charter: &Charter) -> Result<(), Fault> {
        match () {
            () if charter.has_removed(&self.admission) => Err("it was removed"),
            () if self.admission.has_expired() => Err("its token has expired"),
            () if self.batch.length > MOST_BATCH_BYTES => Err("its batch is too large"),
            () => Ok(()),
        }
    }

    /// The host's ledger, as far as the vault has it.
    fn position(&self, store: &Store) -> Result<Checkpoint> {
        let last = store.last_push(&self.admission)?;
        Ok(last.map_or_else(|| Frontier::default().checkpoint(), |(push, _)| push.to))
    }

    /// Whether a greeting is worth an entry. One that is replayed is no sign of life.
    fn is_news(&self, store: &Store, authority: &Authority) -> Result<bool> {
        let pause = HEARTBEAT.min(authority.policy.access().host_silence / 4);
        Ok(store.last_push(&self.admission)?.is_some_and(|(last, at)| {
            let is_fresh = self.batch.from == last.to && self.batch.at > last.signed;
            is_fresh && (at.plus(pause) < Time::now() || self.batch.generation != last.generation)
        }))
    }

    fn refuse(&self, vault: &Vault, fault: Fault) -> Error {
        let cause = format!("host {}: {fault}", self.batch.host);
        let error = Error::refused(format!("the centre refuses {cause}"))
            .hint("nothing is lost here; push again, and if that fails too, tell the operator");
        turn_away(vault, self.origin, None, Intent::to(Act::Push), &cause, error)
    }
}
