//! From a request's headers to who is calling.

use std::sync::Arc;
use std::time::Instant;

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::prelude::{BASE64_STANDARD, Engine};
use zeroize::Zeroizing;

use super::App;
use super::throttle::Lane;
use crate::api::{DEVICE_HEADER, Proof, SignedIn};
use crate::error::{Error, ErrorKind, Result};
use crate::gate::{Caller, Intent, Origin};
use crate::model::{Act, Time};
use crate::vault::Vault;

/// An [`Intent`] that can move to another thread.
pub(super) struct Purpose {
    action: Act,
    task: Option<String>,
    reason: Option<String>,
    break_glass: bool,
}

impl Purpose {
    pub fn new(Intent { action, task, reason, break_glass }: Intent<'_>) -> Self {
        Self { action, task: task.map(Into::into), reason: reason.map(Into::into), break_glass }
    }

    fn intent(&self) -> Intent<'_> {
        Intent {
            action: self.action,
            task: self.task.as_deref(),
            reason: self.reason.as_deref(),
            break_glass: self.break_glass,
        }
    }
}

pub(super) fn proof(headers: &HeaderMap) -> Proof {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let Some((scheme, value)) =
        header(AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '))
    else {
        return Proof::None;
    };
    if scheme.eq_ignore_ascii_case("bearer") {
        return Proof::Token(value.trim().to_owned().into());
    }
    let pair = Zeroizing::new(BASE64_STANDARD.decode(value.trim()).unwrap_or_default());
    match str::from_utf8(&pair).ok().and_then(|pair| pair.split_once(':')) {
        Some((name, passphrase)) if scheme.eq_ignore_ascii_case("basic") => Proof::Passphrase {
            name: name.to_owned(),
            passphrase: passphrase.to_owned().into(),
            device: header(DEVICE_HEADER).map(Into::into),
        },
        _ => Proof::None,
    }
}

impl App {
    /// Who a proof stands for. A wrong passphrase is refused here; no proof, or a dead token, is
    /// left for the session to refuse.
    pub(super) async fn identify(
        self: &Arc<Self>,
        proof: Proof,
        origin: Origin,
        purpose: Purpose,
    ) -> Result<Option<Caller>> {
        let (name, passphrase, device) = match proof {
            Proof::None => return Ok(None),
            Proof::Token(token) => return Ok(self.tokens.holder(&token)),
            Proof::Passphrase { name, passphrase, device } => (name, passphrase, device),
        };
        let lanes = Lane::of(
            &name,
            origin,
            device.as_deref().filter(|mark| self.gate.knows_device(&name, mark)),
        );
        // Booking under the permit means that a burst sees its own first failures.
        let mut permit = self.hash_permit().await?;
        match self.throttle.book(&lanes, Instant::now()) {
            Some(wait) if wait.is_zero() => {}
            Some(wait) => {
                drop(permit);
                tokio::time::sleep(wait).await;
                permit = self.hash_permit().await?;
            }
            None => {
                drop(permit);
                let error = Error::refused("there are too many attempts to sign in just now")
                    .hint("try again in a minute");
                return self
                    .work(move |app, vault| {
                        Err(app.gate.turn_away(
                            vault,
                            origin,
                            Some(&name),
                            purpose.intent(),
                            "too many attempts",
                            error,
                        ))
                    })
                    .await;
            }
        }
        // On the worker, so that hanging up neither frees the permit early nor hides a failure.
        self.work(move |app, vault| {
            let _permit = permit;
            let caller = app.gate.authenticate(vault, origin, &name, &passphrase, purpose.intent());
            match &caller {
                Ok(_) => app.throttle.succeed(&lanes),
                Err(error) if error.kind == ErrorKind::Refused => {
                    app.throttle.fail(&lanes, Instant::now())
                }
                Err(_) => {}
            }
            caller.map(Some)
        })
        .await
    }

    pub(super) async fn hash_permit(&self) -> Result<tokio::sync::OwnedSemaphorePermit> {
        Arc::clone(&self.hashes).acquire_owned().await.map_err(Error::failed)
    }

    /// Gives a token to someone who has just proved who they are.
    pub(super) fn welcome(&self, vault: &Vault, caller: Caller) -> Result<SignedIn> {
        let authority = self.gate.authority(vault)?;
        let access = authority.policy.access();
        Ok(SignedIn {
            name: caller.actor().clone(),
            expires: Time::now().plus(access.token_lasts),
            device: self.gate.mark_device(caller.actor().as_str()),
            contact: access.contact.clone(),
            token: self.tokens.issue(caller, access.token_lasts, access.token_lasts),
        })
    }
}
