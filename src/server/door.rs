//! Signing in to the console, and out.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use zeroize::Zeroizing;

use super::auth::Purpose;
use super::browser::{self, Asked, Cookie};
use super::{App, pages};
use crate::api::Proof;
use crate::console::{self, Reply, door};
use crate::error::{Error, Result};
use crate::gate::{Caller, Intent};
use crate::model::{Act, Actor, Digest, Salt};
use crate::sync;

type Shared = State<Arc<App>>;

/// The one link at a time that lets the operator in.
#[derive(Clone, Default)]
pub struct OperatorLink(Arc<Mutex<Option<(Digest, Instant)>>>);

impl OperatorLink {
    /// How long a link waits to be used.
    pub const LASTS: Duration = Duration::from_mins(5);

    /// The path of a new link, which replaces any earlier one.
    pub fn renew(&self) -> Zeroizing<String> {
        let secret = Zeroizing::new(Salt::random().to_string());
        let digest = Digest::of(&[secret.as_bytes()]);
        *sync::lock(&self.0) = Some((digest, Instant::now() + Self::LASTS));
        format!("{}enter/{}", console::HOME, *secret).into()
    }

    fn redeem(&self, secret: &str) -> bool {
        let offered = Digest::of(&[secret.as_bytes()]);
        let link = sync::lock(&self.0).take_if(|(digest, _)| *digest == offered);
        link.is_some_and(|(_, expires)| Instant::now() < expires)
    }
}

pub(super) fn send_to_sign_in(asked: &Asked) -> Response {
    let why = match asked.header("sec-fetch-site") {
        _ if asked.cookie(Cookie::Session).is_some() => door::ENDED,
        Some("cross-site") => door::LINKED,
        _ => "",
    };
    // A form cannot be sent again by going to its address.
    let next = if asked.is_post { "" } else { &asked.address };
    let mut response = Redirect::to(&door::address(next, why)).into_response();
    if why == door::ENDED {
        asked.set_cookie(&mut response, Cookie::Session, "");
    }
    response
}

pub(super) async fn show_sign_in(asked: Asked) -> Reply {
    door::sign_in(&asked.fields, None)
}

pub(super) async fn show_enrol(asked: Asked) -> Reply {
    door::enrol(&asked.fields, None)
}

pub(super) async fn sign_in(State(app): Shared, asked: Asked) -> Result<Response, Reply> {
    let signed_in = async {
        let proof = Proof::Passphrase {
            name: asked.fields.text("name").to_owned(),
            passphrase: asked.fields.text("passphrase").to_owned().into(),
            device: asked.cookie(Cookie::Device).map(|mark| mark.to_string()),
        };
        let caller =
            app.identify(proof, asked.origin, Purpose::new(Intent::to(Act::SignIn))).await?;
        let caller = caller.ok_or_else(|| Error::usage("this takes a name and passphrase"))?;
        admit(&app, &asked, caller, Some(Act::SignIn)).await
    };
    signed_in.await.map_err(|error| door::sign_in(&asked.fields, Some(&error)))
}

pub(super) async fn enrol(State(app): Shared, asked: Asked) -> Result<Response, Reply> {
    let enrolled = async {
        let [code, passphrase, again] = ["code", "passphrase", "again"]
            .map(|name| Zeroizing::new(asked.fields.text(name).to_owned()));
        if passphrase != again {
            return Err(Error::usage("the two passphrases differ").hint("type them again"));
        }
        let (permit, origin) = (app.hash_permit().await?, asked.origin);
        let caller = app.work(move |app, vault| {
            let _permit = permit;
            app.gate.enrol(vault, origin, None, &code, &passphrase)
        });
        admit(&app, &asked, caller.await?, None).await
    };
    enrolled.await.map_err(|error| door::enrol(&asked.fields, Some(&error)))
}

/// Uses up the operator's link, and moves on at once to an address without it.
pub(super) async fn enter(State(app): Shared, asked: Asked) -> Result<Response, Reply> {
    // A browser that fetches ahead of its user would use the link up.
    if asked.header("sec-purpose").is_some() {
        return Ok(StatusCode::SERVICE_UNAVAILABLE.into_response());
    }
    let origin = asked.origin;
    let entered = if app.operator_link.redeem(asked.fields.text("id")) {
        admit(&app, &asked, app.gate.operator().calling_from(origin), Some(Act::SignIn)).await
    } else {
        let cause = "the link is wrong, used or expired";
        let error = Error::refused(cause)
            .hint("for a new one, press Enter in the terminal that printed it");
        let intent = Intent::to(Act::SignIn);
        app.work(move |app, vault| {
            Err(app.gate.turn_away(vault, origin, None, intent, cause, error))
        })
        .await
    };
    entered.map_err(|error| console::failure(None, &error))
}

pub(super) async fn sign_out(State(app): Shared, asked: Asked) -> Result<Response, Reply> {
    if let Some(token) = asked.cookie(Cookie::Session) {
        if !pages::has_form_key(&asked) {
            return Err(browser::forged());
        }
        let caller = app.visitors.holder(&token).map(|caller| caller.calling_from(asked.origin));
        app.visitors.revoke(&token);
        if let Some(caller) = caller {
            let noted = app.work(move |app, vault| app.gate.note(vault, &caller, Act::SignOut));
            noted.await.map_err(|error| console::failure(None, &error))?;
        }
    }
    let mut response = Redirect::to(&door::address("", door::LEFT)).into_response();
    asked.set_cookie(&mut response, Cookie::Session, "");
    Ok(response)
}

/// Gives a cookie to someone who has just proved who they are, after logging that as `act`.
async fn admit(
    app: &Arc<App>,
    asked: &Asked,
    caller: Caller,
    act: Option<Act>,
) -> Result<Response> {
    let device = matches!(caller.actor(), Actor::Reviewer(_))
        .then(|| app.gate.mark_device(caller.actor().as_str()));
    let token = app.work(move |app, vault| {
        act.map_or(Ok(()), |act| app.gate.note(vault, &caller, act))?;
        let authority = app.gate.authority(vault)?;
        let access = authority.policy.access();
        Ok(app.visitors.issue(caller, access.token_lasts, access.idle_after))
    });
    let token = token.await?;
    asked.cookie(Cookie::Session).inspect(|earlier| app.visitors.revoke(earlier));
    let mut response = Redirect::to(door::next(&asked.fields)).into_response();
    asked.set_cookie(&mut response, Cookie::Session, &token);
    if let Some(mark) = device {
        asked.set_cookie(&mut response, Cookie::Device, &mark);
    }
    Ok(response)
}
