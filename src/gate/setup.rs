//! Making a vault and its keys.

use std::collections::BTreeMap;
use std::path::Path;

use super::copies::Copies;
use super::keyring::Keyring;
use super::lock::Lock;
use super::witness::{Seen, Witness};
use crate::charter::Charter;
use crate::error::{AtPath, Error, Result};
use crate::ledger::{Draft, Record, SigningKey};
use crate::model::{Act, Actor, Event, Id, Verdict};
use crate::os;
use crate::vault::Vault;

/// Makes a vault in `folder`, and in `keyring_folder` a copy of its keyring for each named lock.
/// `locks` is asked only once it is known that nothing would be overwritten.
pub fn create(
    folder: &Path,
    keyring_folder: &Path,
    locks: impl FnOnce() -> Result<Vec<(&'static str, Lock)>>,
) -> Result<Vault> {
    os::shield_memory()?;
    Vault::check_vacant(folder)?;
    if keyring_folder.read_dir().is_ok_and(|mut files| files.next().is_some()) {
        return Err(Error::failed(format!("{} is not empty, and `init` never overwrites", keyring_folder.display()))
            .hint("name another folder with --keyring, or remove it if it is left from an `init` that did not finish"));
    }
    let origin = format!("audit-vault/{}", Id::random());
    let (keyring, host) = (Keyring::generate(&origin), SigningKey::generate(&origin));
    let fittings =
        locks()?.iter().map(|(name, lock)| lock.fit(name)).collect::<Result<Vec<_>>>()?;

    for folder in [folder, keyring_folder] {
        os::create_private_folder(folder)
            .at(folder)
            .map_err(|error| error.hint("name a new or empty folder that you can write to"))?;
    }
    let mut copies = Copies::first(keyring_folder, &keyring)?;
    fittings.into_iter().try_for_each(|fitting| copies.install(fitting))?;
    let charter = Charter {
        serial: 1,
        operator: keyring.signing.public().clone(),
        host: host.public().clone(),
        recipient: keyring.identities.recipient(0).expect("a new keyring has key 0"),
        generation: 0,
        oldest_generation: 0,
        rotating: false,
        policy_version: 0,
        policy: String::new(),
        people: BTreeMap::new(),
        holds: Default::default(),
        removed_hosts: Default::default(),
        storage: None,
        requests: BTreeMap::new(),
    };
    let event = Event::new(Actor::Operator, Act::Init, Verdict::Allowed, charter.policy_version);
    Vault::create(folder, &host, &charter.operator, None, |mut writer| {
        writer.append(charter.draft(&keyring.signing)?)?;
        writer.append(Draft::new(Record::Event(event)))?;
        let head = writer.head();
        writer.keep_countersigned(&keyring.signing.sign_checkpoint(&origin, head)?)?;
        writer.commit()?;
        Witness::beside(keyring_folder)
            .write(Seen { head, serial: charter.serial }, &keyring.signing)
    })
}
