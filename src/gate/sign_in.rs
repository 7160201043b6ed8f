//! How a reviewer comes to have a passphrase, and proves it.

use argon2::{Algorithm, Argon2, Params, Version};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::failures::{turn_away, turn_away_known};
use super::hearing::{LAPSED, TAMPERED, signed_out};
use super::{Caller, Gate, Intent, Origin};
use crate::charter::{Authority, Credential, PassphraseHash};
use crate::error::{Error, Result};
use crate::model::{Act, Actor, Digest, Hex, Name, Salt, Time};
use crate::vault::Vault;
use crate::{sync, text};

/// Memory in KiB, passes and lanes. The pepper, not the cost, is what stops offline guessing.
const COST: [u32; 3] = [19 * 1024, 2, 1];
const SHORTEST_PASSPHRASE: usize = 8;

impl Gate {
    /// Checks a name and passphrase. An unknown name takes as long as a known one.
    pub fn authenticate(
        &self,
        vault: &Vault,
        origin: Origin,
        name: &str,
        passphrase: &str,
        intent: Intent<'_>,
    ) -> Result<Caller> {
        let authority = self.authority_for(vault, origin, Some(name), intent)?;
        let known = name.parse::<Name>().ok().and_then(|name| {
            match authority.charter.people.get(&name)?.credential {
                Credential::Passphrase(hash) => Some((name, hash)),
                Credential::Code { .. } => None,
            }
        });
        let (cost, salt) =
            known.as_ref().map_or((COST, Salt::random()), |(_, hash)| (hash.cost, hash.salt));
        // Nobody can steer a peppered hash, so comparing it in variable time tells them nothing.
        let offered = self.hash(passphrase, cost, salt)?;
        let cause = match known {
            Some((name, hash)) if hash == offered => {
                return Ok(Caller { actor: Actor::Reviewer(name), proof: Some(salt), origin });
            }
            Some(_) => "sign-in failed",
            None => "sign-in under a name that is not enrolled",
        };
        let error = Error::refused("that name and passphrase do not match")
            .hint("try again, or ask the operator to add you afresh");
        Err(self.turn_away(vault, origin, Some(name), intent, cause, error))
    }

    /// Checks that someone who signed in earlier has not been removed since.
    pub fn readmit(
        &self,
        vault: &Vault,
        caller: Option<&Caller>,
        origin: Origin,
        intent: Intent<'_>,
    ) -> Result<std::sync::Arc<Authority>> {
        let name = caller.map(|caller| caller.actor.as_str());
        let authority = self.authority_for(vault, origin, name, intent)?;
        match caller {
            Some(Caller { actor: Actor::Reviewer(name), proof: Some(salt), .. })
                if authority.is_current(name, *salt) =>
            {
                Ok(authority)
            }
            // Only an unlocked gate makes such a caller.
            Some(Caller { actor: Actor::Operator, .. }) => Ok(authority),
            Some(caller) => {
                let _turn = sync::lock(&self.turn);
                Err(turn_away_known(vault, caller, intent, LAPSED, signed_out()))
            }
            None => Err(self.turn_away(vault, origin, None, intent, "not signed in", signed_out())),
        }
    }

    /// Uses up a one-time code to set a passphrase. If a `name` is given, the code must be theirs.
    pub fn enrol(
        &self,
        vault: &Vault,
        origin: Origin,
        name: Option<&str>,
        code: &str,
        passphrase: &str,
    ) -> Result<Caller> {
        check_strength(passphrase)?;
        let intent = Intent::to(Act::Enrol);
        let code: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
        let digest = code.parse::<Salt>().ok().map(|code| Digest::of(&[&code.0]));
        let invited = |authority: &Authority| {
            let mut people = authority.charter.people.iter();
            let found = people.find(|(_, person)| {
                matches!(person.credential, Credential::Code { digest: own, expires } if Some(own) == digest && Time::now() < expires)
            });
            found
                .map(|(found, _)| found.clone())
                .filter(|found| name.is_none_or(|name| name.parse().as_ref() == Ok(found)))
        };
        let cause = "the code is wrong, used or expired";
        let error = Error::refused(cause).hint("ask the operator for a new one");
        if invited(&*self.authority_for(vault, origin, name, intent)?).is_none() {
            return Err(self.turn_away(vault, origin, name, intent, cause, error));
        }

        let hash = self.hash(passphrase, COST, Salt::random())?;
        let mut hearing = self.hear(vault, &Caller::anonymous(origin), intent)?;
        // Again under the lock: two people may be racing with one code.
        let Some(name) = invited(&hearing.authority) else {
            return Err(hearing.deny(cause, error));
        };
        hearing.minute.event.actor = Actor::Reviewer(name.clone());
        hearing.amend(|charter, _| charter.set_passphrase(&name, hash))?;
        hearing.grant()?;
        Ok(Caller { actor: Actor::Reviewer(name), proof: Some(hash.salt), origin })
    }

    /// Replaces a reviewer's passphrase, which ends all their sessions.
    pub fn change_passphrase(
        &self,
        vault: &Vault,
        caller: &Caller,
        passphrase: &str,
    ) -> Result<Caller> {
        check_strength(passphrase)?;
        let Actor::Reviewer(name) = &caller.actor else { return Err(signed_out()) };
        let hash = self.hash(passphrase, COST, Salt::random())?;
        let mut hearing = self.hear(vault, caller, Intent::to(Act::ChangePassphrase))?;
        hearing.amend(|charter, _| charter.set_passphrase(name, hash))?;
        hearing.grant()?;
        Ok(Caller { proof: Some(hash.salt), ..caller.clone() })
    }

    /// Marks a machine on which this person has signed in. It proves nothing else.
    pub fn mark_device(&self, name: &str) -> String {
        let nonce = Salt::random().to_string();
        format!("{nonce}.{}", hex::encode(self.device_mac(name, &nonce).finalize().into_bytes()))
    }

    /// Whether [`Gate::mark_device`] made this mark for this person.
    pub fn knows_device(&self, name: &str, mark: &str) -> bool {
        let (nonce, tag) = mark.split_once('.').unwrap_or_default();
        hex::decode(tag).is_ok_and(|tag| self.device_mac(name, nonce).verify_slice(&tag).is_ok())
    }

    /// Logs or counts the refusal of someone who proved nothing.
    pub fn turn_away(
        &self,
        vault: &Vault,
        origin: Origin,
        claimed: Option<&str>,
        intent: Intent<'_>,
        cause: &str,
        error: Error,
    ) -> Error {
        let _turn = sync::lock(&self.turn);
        turn_away(vault, origin, claimed, intent, cause, error)
    }

    fn authority_for(
        &self,
        vault: &Vault,
        origin: Origin,
        claimed: Option<&str>,
        intent: Intent<'_>,
    ) -> Result<std::sync::Arc<Authority>> {
        self.authority(vault)
            .map_err(|error| self.turn_away(vault, origin, claimed, intent, TAMPERED, error))
    }

    fn hash(&self, passphrase: &str, cost: [u32; 3], salt: Salt) -> Result<PassphraseHash> {
        let [memory, passes, lanes] = cost;
        let params = Params::new(memory, passes, lanes, None).map_err(Error::failed)?;
        let (passphrase, mut hash) = (text::composed(passphrase), [0; 32]);
        Argon2::new_with_secret(
            self.keyring.pepper.as_bytes(),
            Algorithm::Argon2id,
            Version::V0x13,
            params,
        )
        .and_then(|argon2| argon2.hash_password_into(passphrase.as_bytes(), &salt.0, &mut hash))
        .map_err(Error::failed)?;
        Ok(PassphraseHash { cost, salt, hash: Hex(hash) })
    }

    fn device_mac(&self, name: &str, nonce: &str) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(self.keyring.pepper.as_bytes())
            .expect("HMAC takes a key of any length");
        mac.chain_update(format!("device\n{}\n{nonce}", name.trim().to_ascii_lowercase()))
    }
}

fn check_strength(passphrase: &str) -> Result<()> {
    if text::composed(passphrase).chars().count() >= SHORTEST_PASSPHRASE {
        return Ok(());
    }
    Err(Error::usage(format!("a passphrase needs at least {SHORTEST_PASSPHRASE} characters"))
        .hint("choose several unrelated words"))
}
