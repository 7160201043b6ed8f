//! Letting hosts join, and removing them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::hearing::Hearing;
use super::{Caller, Gate, Intent, Origin, turn_away};
use crate::charter::{Admission, Charter, Mandate, Pass};
use crate::error::{Error, Result};
use crate::fleet::{Code, Join, Welcome};
use crate::ledger::{Frontier, PublicKey};
use crate::model::{Act, Actor, Hex, Name, Salt, Time};
use crate::store::Store;
use crate::vault::Vault;

/// A runner that joined just before its token expired still has this long to push.
const GRACE: Duration = Duration::from_hours(24);

/// What a new host needs in order to join.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostInvitation {
    /// The host, or the token.
    pub name: Name,
    /// The vault keeps only its digest.
    pub code: String,
    /// Any number of short-lived hosts may use it.
    pub reusable: bool,
    /// When it stops working.
    pub expires: Time,
}

impl Gate {
    /// Invites a host, or with `reusable` any number of short-lived ones.
    pub fn add_host(
        &self,
        vault: &Vault,
        caller: &Caller,
        name: &Name,
        reusable: bool,
        lasts: Option<Duration>,
    ) -> Result<HostInvitation> {
        if reusable {
            runner_name(name)?;
        }
        let hearing = self.hear_operator(vault, caller, Intent::to(Act::AddHost))?;
        if let Some(earlier) = self.admitted(vault.store(), &hearing.authority.charter, name)?
            && !matches!(earlier.pass, Pass::Code(_))
        {
            let error = Error::failed(format!("{name} is in use"))
                .hint(format!("choose another name, or run `vault host remove {name}` first"));
            return Err(hearing.deny(&format!("{name} is in use"), error));
        }
        let fingerprint = Code::fingerprint(self.keyring.signing.public());
        let code = Code { name: name.clone(), fingerprint, secret: Salt::random() };
        let expires =
            Time::now().plus(lasts.unwrap_or(hearing.authority.policy.access().code_lasts));
        let pass = if reusable { Pass::Token(code.digest()) } else { Pass::Code(code.digest()) };
        let entry = hearing.next_index();
        // The runners of an expired token of this name may still push, and are removed with it.
        let earlier = self.admission(vault.store(), name)?;
        let earlier = earlier.filter(|earlier| !hearing.authority.charter.has_removed(earlier));
        let admission = Admission {
            name: name.clone(),
            entry,
            invitation: earlier
                .filter(|earlier| earlier.token.is_none())
                .map_or(entry, |earlier| earlier.invitation),
            token: None,
            expires: Some(expires),
            pass,
            generation: hearing.authority.charter.generation,
        };
        self.record(hearing, &admission)?;
        Ok(HostInvitation { name: name.clone(), code: code.to_string(), reusable, expires })
    }

    /// Refuses a host from now on, or a token and every host that joined with it.
    pub fn remove_host(&self, vault: &Vault, caller: &Caller, name: &Name) -> Result<()> {
        let mut hearing = self.hear_operator(vault, caller, Intent::to(Act::RemoveHost))?;
        let charter = &hearing.authority.charter;
        let found = self.admission(vault.store(), name)?.filter(|host| !charter.has_removed(host));
        let Some(host) = found else {
            let error = Error::failed(format!("there is no host called {name}"))
                .hint("`vault host list` shows them");
            return Err(hearing.deny("no such host", error));
        };
        let revoked = if host.token.is_some() { host.entry } else { host.invitation };
        hearing.minute.event.host = Some(host.name);
        hearing.amend(|charter, _| charter.removed_hosts.extend([revoked]))?;
        hearing.grant()
    }

    /// Takes a host's key, if its code is good.
    pub fn join(
        &self,
        vault: &Vault,
        origin: Origin,
        Join { code, key }: &Join,
    ) -> Result<Welcome> {
        let intent = Intent::to(Act::Join);
        let check = |charter: &Charter| -> Result<Option<Admission>> {
            let Ok(code) = code.parse::<Code>() else { return Ok(None) };
            Ok(self.admitted(vault.store(), charter, &code.name)?.filter(|invited| {
                matches!(invited.pass, Pass::Code(digest) | Pass::Token(digest) if digest == code.digest())
                    && key.name().starts_with(Mandate::ORIGIN) && key.name().len() < 64
            }))
        };
        let (cause, refusal) = (
            "the code is wrong, used or expired",
            Error::refused("that code is wrong, used or expired")
                .hint("ask the operator for a new one"),
        );
        if check(&self.authority(vault)?.charter)?.is_none() {
            return Err(turn_away(vault, origin, None, intent, cause, refusal));
        }
        let hearing = self.hear(vault, &Caller::recorder(origin), intent)?;
        // Again under the lock, since a code works once.
        let Some(invited) = check(&hearing.authority.charter)? else {
            return Err(hearing.deny(cause, refusal));
        };
        let (entry, pass) = (hearing.next_index(), Pass::Key(key.clone()));
        let invited = Admission { generation: hearing.authority.charter.generation, ..invited };
        let admission = match invited.pass {
            Pass::Token(_) => Admission {
                name: runner_name(&invited.name)?,
                token: Some(invited.name),
                expires: invited.expires.map(|expires| expires.plus(GRACE)),
                entry,
                pass,
                ..invited
            },
            _ => Admission { expires: None, entry, pass, ..invited },
        };
        let signing = &self.keyring.signing;
        let welcome = Welcome {
            operator: signing.public().clone(),
            mandate: self.mandate(&hearing.authority.charter, &admission.name, key)?,
            receipt: signing.sign_checkpoint(&key.name(), Frontier::default().checkpoint())?,
        };
        self.record(hearing, &admission).map(|()| welcome)
    }

    /// The admission of this name, unless it has expired or was removed.
    pub(super) fn admitted(
        &self,
        store: &Store,
        charter: &Charter,
        name: &Name,
    ) -> Result<Option<Admission>> {
        Ok(self
            .admission(store, name)?
            .filter(|host| !host.has_expired() && !charter.has_removed(host)))
    }

    pub(super) fn admission(&self, store: &Store, name: &Name) -> Result<Option<Admission>> {
        let entry = store.admission(name)?;
        entry.map(|entry| Admission::open(&entry, self.keyring.signing.public())).transpose()
    }

    pub(super) fn mandate(
        &self,
        charter: &Charter,
        name: &Name,
        key: &PublicKey,
    ) -> Result<String> {
        let (people, requests, holds, removed_hosts, storage) = Default::default();
        let own = Charter {
            host: key.clone(),
            people,
            requests,
            holds,
            removed_hosts,
            storage,
            // So that the host knows the oldest key that it may still send a value for.
            oldest_generation: charter.generation,
            ..charter.clone()
        };
        self.keyring.signing.sign(&Mandate {
            name: name.clone(),
            centre: charter.host.clone(),
            charter: own,
        })
    }

    fn record(&self, mut hearing: Hearing<'_>, admission: &Admission) -> Result<()> {
        hearing.also(admission.draft(&self.keyring.signing)?)?;
        hearing.minute.event.host = Some(admission.name.clone());
        hearing.grant()
    }
}

impl Caller {
    pub(super) fn recorder(origin: Origin) -> Self {
        Self { actor: Actor::Recorder, proof: None, origin }
    }
}

fn runner_name(token: &Name) -> Result<Name> {
    format!("{token}.{}", Hex::<6>::random())
        .parse()
        .map_err(|_| Error::usage("a token's name may have at most 51 characters"))
}
