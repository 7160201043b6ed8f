//! The JSON API: a route for each operation that a reviewer may run, and a few for signing in.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;

use super::answer::{failure, respond, stream};
use super::auth::{self, Purpose};
use super::{App, hosts, metrics};
use crate::api::{ChangePassphrase, Enrol, PREFIX, Proof};
use crate::error::{Error, Result};
use crate::gate::{Caller, Intent, Origin};
use crate::model::Act;
use crate::ops::{self, Operation, Session};

const MOST_BODY_BYTES: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

type Shared = State<Arc<App>>;

pub(super) fn router(app: Arc<App>) -> Router {
    let routes = [
        operation::<ops::List>(),
        operation::<ops::Tree>(),
        operation::<ops::Show>(),
        operation::<ops::Check>(),
        operation::<ops::Explain>(),
        operation::<ops::Open>(),
        operation::<ops::OpenFiles>(),
        operation::<ops::Trail>(),
        operation::<ops::Verify>(),
        operation::<ops::Export>(),
        operation::<ops::TakeCheckpoint>(),
        operation::<ops::Prove>(),
        operation::<ops::Requests>(),
        operation::<ops::Answer<true>>(),
        operation::<ops::Answer<false>>(),
        operation::<ops::ShowPolicy>(),
        operation::<ops::TestPolicy>(),
        operation::<ops::ListReviewers>(),
        operation::<ops::ListHolds>(),
        operation::<ops::ListHosts>(),
        ("join", post(hosts::join)),
        ("push", post(hosts::push)),
        ("enrol", post(enrol)),
        ("login", post(login)),
        ("logout", post(logout)),
        ("passphrase", post(change_passphrase)),
        ("health", get(health)),
    ];
    let unknown = || {
        Error::usage("there is no such route")
            .hint("every route but /v1/health takes a POST; see docs/api.md")
    };
    (routes.into_iter().fold(Router::new(), |router, (name, route)| {
        router.route(&format!("{PREFIX}{name}"), route)
    }))
    .route("/health", get(health))
    .route("/metrics", get(metrics::scrape))
    .fallback(move || async move { failure(StatusCode::NOT_FOUND, unknown()) })
    .method_not_allowed_fallback(move || async move {
        failure(StatusCode::METHOD_NOT_ALLOWED, unknown())
    })
    .with_state(app)
}

/// A request: from where, with what proof, and for what.
pub(super) struct Call<T> {
    pub origin: Origin,
    pub proof: Proof,
    pub body: T,
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Call<T> {
    type Rejection = Response;

    async fn from_request(request: Request, _: &S) -> Result<Self, Response> {
        let (head, body) = request.into_parts();
        let (origin, bytes) =
            read_body(&head, body).await.map_err(|(status, error)| failure(status, error))?;
        let body = serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes });
        let body = body.map_err(|error| {
            Error::usage(format!("the request is malformed: {error}"))
                .hint("see docs/api.md")
                .into_response()
        })?;
        Ok(Self { origin, proof: auth::proof(&head.headers), body })
    }
}

/// Where a request is from, and its body, if that comes soon enough and is not too long.
pub(super) async fn read_body(
    head: &Parts,
    body: Body,
) -> Result<(Origin, Bytes), (StatusCode, Error)> {
    let origin = *head.extensions.get().ok_or_else(|| {
        (StatusCode::INTERNAL_SERVER_ERROR, Error::failed("the request has no origin"))
    })?;
    let bytes = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, MOST_BODY_BYTES))
        .await
        .map_err(|_| (StatusCode::REQUEST_TIMEOUT, Error::usage("the request came too slowly")))?
        .map_err(|_| {
            let error =
                Error::usage(format!("a request may have at most {} KiB", MOST_BODY_BYTES >> 10));
            (StatusCode::PAYLOAD_TOO_LARGE, error.hint("give a shorter reason"))
        })?;
    Ok((origin, bytes))
}

fn operation<O: Operation + Send + 'static>() -> (&'static str, MethodRouter<Arc<App>>) {
    async fn run<O: Operation + Send + 'static>(
        State(app): Shared,
        Call { origin, proof, body }: Call<O>,
    ) -> Result<Response> {
        fn intent<O: Operation>(operation: &O) -> Intent<'_> {
            operation.intent().unwrap_or(Intent::to(Act::Read))
        }

        let purpose = Purpose::new(intent(&body));
        let caller = app.identify(proof, origin, purpose).await?;
        Ok(stream(&app, move |app, vault, emit| {
            body.run(&Session::remote(vault, &app.gate, caller, origin, intent(&body))?, emit)
        })
        .await)
    }

    (O::NAME, post(run::<O>))
}

async fn enrol(State(app): Shared, Call { origin, body, .. }: Call<Enrol>) -> Result<Response> {
    let permit = app.hash_permit().await?;
    let answer = stream(&app, move |app, vault, emit| {
        let _permit = permit;
        emit(app.welcome(
            vault,
            app.gate.enrol(vault, origin, body.name.as_deref(), &body.code, &body.passphrase)?,
        )?)
    });
    Ok(answer.await)
}

async fn login(
    State(app): Shared,
    Call { origin, proof, .. }: Call<IgnoredAny>,
) -> Result<Response> {
    let caller = by_passphrase(&app, proof, origin, Act::SignIn).await?;
    let answer = stream(&app, move |app, vault, emit| {
        app.gate.note(vault, &caller, Act::SignIn)?;
        emit(app.welcome(vault, caller)?)
    });
    Ok(answer.await)
}

async fn logout(State(app): Shared, Call { origin, proof, .. }: Call<IgnoredAny>) -> Response {
    let Proof::Token(token) = proof else {
        return Error::usage("signing out takes the token").into_response();
    };
    let caller = app.tokens.holder(&token);
    app.tokens.revoke(&token);
    stream::<()>(&app, move |app, vault, _| {
        caller.map_or(Ok(()), |caller| {
            app.gate.note(vault, &caller.calling_from(origin), Act::SignOut)
        })
    })
    .await
}

async fn change_passphrase(
    State(app): Shared,
    Call { origin, proof, body }: Call<ChangePassphrase>,
) -> Result<Response> {
    let caller = by_passphrase(&app, proof, origin, Act::ChangePassphrase).await?;
    let permit = app.hash_permit().await?;
    let answer = stream(&app, move |app, vault, emit| {
        let _permit = permit;
        emit(app.welcome(vault, app.gate.change_passphrase(vault, &caller, &body.passphrase)?)?)
    });
    Ok(answer.await)
}

/// Says whether requests could be judged, and nothing about the vault.
async fn health(State(app): Shared) -> Response {
    let (status, word) = match app.work(|app, vault| app.gate.authority(vault)).await {
        Ok(_) => (StatusCode::OK, "ok"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
    };
    respond(status, format!("{}\n", json!({ "status": word })).into())
}

/// A token must not be able to renew itself, or to change the passphrase.
async fn by_passphrase(
    app: &Arc<App>,
    proof: Proof,
    origin: Origin,
    action: Act,
) -> Result<Caller> {
    let proof = if matches!(proof, Proof::Passphrase { .. }) { proof } else { Proof::None };
    let caller = app.identify(proof, origin, Purpose::new(Intent::to(action))).await?;
    caller.ok_or_else(|| {
        Error::usage("this takes a name and passphrase").hint("send them with Basic authentication")
    })
}
