//! A vault on a recording host. It holds no secret that can read, and is a spool for its centre.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::api::Proof;
use crate::charter::Mandate;
use crate::client::Client;
use crate::error::{AtPath, Error, Result};
use crate::fleet::{
    Acknowledgement, BATCH_HEADER, Batch, Code, Join, MOST_BATCH_BYTES, MOST_BATCH_ENTRIES, Welcome,
};
use crate::ledger::{self, Checkpoint, Frontier, Record, SigningKey};
use crate::model::{Digest, Id, Time};
use crate::os;
use crate::sync::FileLock;
use crate::vault::{Centre, Vault};

/// The centre's checkpoint, as last seen.
const WITNESSED: &str = "centre.checkpoint";
/// The certificates that `join` was told to trust.
const AUTHORITY: &str = "centre-ca.pem";

/// What one push did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pushed {
    /// Batches that the centre acknowledged.
    pub batches: u64,
    /// The records in them.
    pub records: u64,
    /// Their size.
    pub bytes: u64,
    /// The version of the policy that is now in force here.
    pub policy_version: u32,
    /// How many entries the centre's ledger has been seen to have.
    pub witnessed: u64,
}

/// Makes a vault in `folder` that pushes to the server that `client` names.
pub fn join(folder: &Path, client: &Client, code: &Code) -> Result<Mandate> {
    Vault::check_vacant(folder)?;
    os::create_private_folder(folder).at(folder)?;
    let key = SigningKey::generate(&format!("{}{}", Mandate::ORIGIN, Id::random()));
    let request = Join { code: code.to_string().into(), key: key.public().clone() };
    let Welcome { operator, mandate: note, receipt } = client.ask("join", &request)?;
    let mandate = Some(&operator)
        .filter(|operator| Code::fingerprint(operator) == code.fingerprint)
        .and_then(|operator| operator.open::<Mandate>(&note))
        .filter(|mandate| mandate.charter.host == *key.public())
        .ok_or_else(|| {
            Error::unverified("the server's operator is not the one that the code names")
                .hint("check the address, and tell whoever gave you the code")
        })?;
    if let Some(certificates) = &client.ca_file {
        let copy = folder.join(AUTHORITY);
        os::replace(&copy, &fs::read(certificates).at(certificates)?).at(&copy)?;
    }
    let centre = Centre {
        url: client.url.to_string(),
        name: mandate.name.clone(),
        signer: mandate.centre.clone(),
    };
    let vault = Vault::create(folder, &key, &operator, Some(centre), |mut writer| {
        writer.append(mandate.draft(note))?;
        writer.keep_countersigned(&receipt)?;
        writer.commit().map(drop)
    })?;
    vault.keep_spare_policy(&mandate.charter.policy).map(|()| mandate)
}

/// Sends all that the centre does not have yet. With `accept`, it does so even if the centre's
/// history is not the one that this host saw.
pub fn push(vault: &Vault, accept: bool) -> Result<Pushed> {
    let _turn = vault.lock("push.lock", || ())?;
    Courier::new(vault, accept)?.run()
}

/// As [`push`], unless one is already waiting its turn, which will take everything anyway.
pub fn push_unless_queued(vault: &Vault) -> Result<()> {
    let Some(place) = FileLock::at(&vault.folder().join("push-queue.lock"))?.try_take()? else {
        return Ok(());
    };
    let _turn = vault.lock("push.lock", || ())?;
    drop(place);
    Courier::new(vault, false)?.run().map(drop)
}

/// When the centre last answered.
pub fn last_pushed(vault: &Vault) -> Option<Time> {
    os::modified(&vault.folder().join(WITNESSED))
}

struct Courier<'a> {
    vault: &'a Vault,
    centre: &'a Centre,
    client: Client,
    witnessed: Option<Checkpoint>,
    /// The host's ledger, as far as the centre has it.
    delivered: Checkpoint,
    pushed: Pushed,
}

impl<'a> Courier<'a> {
    fn new(vault: &'a Vault, accept: bool) -> Result<Self> {
        let centre = vault.centre().ok_or_else(|| {
            Error::usage("this vault has no centre to push to")
                .hint("`vault join URL --code CODE` makes one that has")
        })?;
        let ca_file: Option<PathBuf> =
            Some(vault.folder().join(AUTHORITY)).filter(|path| path.exists());
        let client =
            Client { url: centre.url.parse().map_err(Error::failed)?, ca_file, proof: Proof::None };
        let kept = vault.folder().join(WITNESSED);
        if accept && kept.exists() {
            // It may be the only evidence of what the centre once held.
            let evidence = kept.with_added_extension(Time::now().millis().to_string());
            fs::rename(&kept, evidence).at(&kept)?;
        }
        let note = fs::read_to_string(kept).unwrap_or_default();
        let witnessed = centre.signer.open_checkpoint(&centre.signer.name(), &note);
        let delivered = vault.store().countersigned(&vault.charter()?)?.ok_or_else(damaged)?;
        Ok(Self { vault, centre, client, witnessed, delivered, pushed: Pushed::default() })
    }

    fn run(mut self) -> Result<Pushed> {
        crate::gaps::flush(self.vault)?;
        // The centre may have more than the last receipt says, and a new policy.
        self.send(self.delivered, Vec::new())?;
        while self.delivered.size < self.vault.store().size()? {
            let (to, body, records) = self.pack()?;
            let bytes = body.len() as u64;
            self.send(to, body)?;
            if self.delivered != to {
                return Err(Error::unverified(
                    "the centre's receipt is not for the batch that was sent",
                ));
            }
            self.pushed.batches += 1;
            self.pushed.records += records;
            self.pushed.bytes += bytes;
        }
        let (policy_version, witnessed) =
            (self.vault.charter()?.policy_version, self.witnessed.map_or(0, |seen| seen.size));
        Ok(Pushed { policy_version, witnessed, ..self.pushed })
    }

    /// The next batch's end, its body, and how many records that has.
    fn pack(&self) -> Result<(Checkpoint, Vec<u8>, u64)> {
        const ENOUGH_ENTRIES: usize = 256;
        const ENOUGH_BYTES: usize = 4 << 20;

        let store = self.vault.store();
        let _snapshot = store.snapshot()?;
        let (mut body, mut records, mut end) = (Vec::new(), 0, self.delivered.size);
        // The centre needs a chunk's sighting to tell whether an erasure covers the chunk.
        let mut awaited = None;
        store.each_parcel(end, |index, parcel| {
            let weight =
                parcel.iter().flat_map(|parcel| &parcel.sealed).map(Vec::len).sum::<usize>();
            let is_full = records >= ENOUGH_ENTRIES || body.len() + weight > ENOUGH_BYTES;
            let starts_anew =
                parcel.as_ref().is_none_or(|parcel| matches!(parcel.record, Record::Chunk(_)));
            let may_end =
                records > 0 && (awaited.is_none() || starts_anew || weight > ENOUGH_BYTES);
            // The centre would refuse it on every push, and so all that comes after it too.
            let is_at_limit = records == MOST_BATCH_ENTRIES
                || records > 0
                    && (body.len() + weight) as u64 > MOST_BATCH_BYTES - ENOUGH_BYTES as u64;
            if is_full && may_end || is_at_limit {
                return Ok(false);
            }
            end = index + 1;
            let Some(parcel) = parcel else { return Ok(true) };
            match &parcel.record {
                Record::Chunk(chunk) => awaited = Some(chunk.task),
                Record::Sighting(sighting) => drop(awaited.take_if(|task| *task == sighting.task)),
                _ => {}
            }
            records += 1;
            parcel.write(&mut body).map(|()| true)
        })?;
        let to = Frontier::load(end, store).filter(|_| end > self.delivered.size);
        let to = to.ok_or_else(damaged)?;
        Ok((to.checkpoint(), body, records as u64))
    }

    fn send(&mut self, to: Checkpoint, body: Vec<u8>) -> Result<()> {
        let charter = self.vault.charter()?;
        let batch = Batch {
            host: self.centre.name.clone(),
            at: Time::now(),
            from: self.delivered,
            to,
            length: body.len() as u64,
            digest: Digest::of(&[&body]),
            terms: charter.terms(),
            generation: self
                .vault
                .store()
                .oldest_generation(to.size)?
                .unwrap_or(charter.generation),
            witnessed: self.witnessed.map_or(0, |seen| seen.size),
        };
        let header = (BATCH_HEADER, BASE64_STANDARD.encode(self.vault.sign(&batch)?));
        let answer: Acknowledgement = self.client.deliver("push", header, body)?;
        self.witness(&answer)?;

        let store = self.vault.store();
        let receipted = charter.operator.open_checkpoint(&charter.origin(), &answer.receipt);
        let receipted = receipted
            .ok_or_else(|| Error::unverified("the operator did not sign the centre's receipt"))?;
        if receipted.size < self.delivered.size {
            return Err(
                Error::unverified("the centre has lost records that it acknowledged").hint(REJOIN)
            );
        }
        let mandate =
            answer.mandate.and_then(|note| Some((charter.operator.open::<Mandate>(&note)?, note)));
        let mandate = mandate.filter(|(mandate, _)| {
            mandate.charter.host == charter.host && mandate.charter.serial > charter.serial
        });
        if receipted == self.delivered && mandate.is_none() {
            return Ok(());
        }
        // A running ingest seals to the key that it began with.
        let has_new_key =
            |(mandate, _): &(Mandate, _)| mandate.charter.generation != charter.generation;
        let _turn = mandate
            .as_ref()
            .is_some_and(has_new_key)
            .then(|| self.vault.take_turn(|| ()))
            .transpose()?;
        let mut writer = self.vault.write()?;
        if !ledger::consistent(receipted, writer.head(), store) {
            return Err(Error::unverified("this vault no longer has the history that it pushed")
                .hint(REJOIN));
        }
        writer.hand_over(receipted.size, &answer.receipt)?;
        if let Some((mandate, note)) = &mandate {
            writer.append(mandate.draft(note.clone()))?;
        }
        writer.commit()?;
        self.delivered = receipted;
        mandate.map_or(Ok(()), |(mandate, _)| self.vault.keep_spare_policy(&mandate.charter.policy))
    }

    /// Keeps the centre's checkpoint, if its ledger has only grown.
    fn witness(&mut self, answer: &Acknowledgement) -> Result<()> {
        let (signer, kept) = (&self.centre.signer, self.vault.folder().join(WITNESSED));
        let grew = |now: &Checkpoint| match (self.witnessed, &answer.growth) {
            (None, _) => true,
            (Some(before), growth) => {
                growth.as_ref().is_some_and(|path| ledger::check_growth(before, *now, path))
            }
        };
        let Some(head) = signer.open_checkpoint(&signer.name(), &answer.checkpoint).filter(grew)
        else {
            return Err(Error::unverified(
                "the centre's history was rolled back or rewritten since this host last saw it",
            )
            .hint(format!(
                "show {} to its operator; if they restored a backup, run `vault push --accept`",
                kept.display()
            )));
        };
        self.witnessed = Some(head);
        os::replace(&kept, answer.checkpoint.as_bytes()).at(&kept)
    }
}

const REJOIN: &str = "keep this folder; have the operator remove this host and add it again, join in a new folder, and run `vault ingest`";

fn damaged() -> Error {
    Error::unverified("the ledger is damaged").hint("run `vault verify`")
}
