//! The console's routes. Each page runs in a session of whoever the cookie stands for.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, any, get, post};

use super::browser::{self, Asked, Cookie};
use super::pipe::Pipe;
use super::{App, door};
use crate::console::{self, Backstage, Reply, Visit};
use crate::error::{Error, ErrorKind, Result};
use crate::gate::{Caller, Intent, Origin};
use crate::model::{Act, Digest};
use crate::ops::{Export, ExportPart, Operation, Session};
use crate::vault::Vault;

type Page = fn(&Visit<'_>) -> Result<Reply>;

pub(super) fn router(app: Arc<App>) -> Router {
    let show = |page: Page| get(move |State(app), asked| visit(app, asked, Act::Read, page));
    let act = |act, page: Page| post(move |State(app), asked| visit(app, asked, act, page));
    let file = |kind, body: &'static str| -> MethodRouter<Arc<App>> {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], body) })
    };
    let home = || get(|| async { Redirect::to(console::HOME) });
    let lost = || async {
        let error = Error::usage("there is no such page").hint("check the address");
        console::problem(None, StatusCode::NOT_FOUND, &error)
    };
    Router::new()
        .route("/", home())
        .route("/console", home())
        .route("/console/", show(console::overview::show))
        .route("/console/tasks", show(console::tasks::show))
        .route(
            "/console/tasks/{id}",
            show(console::task::show).merge(act(Act::Open, console::task::open)),
        )
        .route("/console/trees/{id}", show(console::tree::show))
        .route("/console/findings", show(console::findings::show))
        .route("/console/requests", show(console::requests::show))
        .route(
            "/console/requests/{id}/approve",
            act(Act::Approve, console::requests::answer::<true>),
        )
        .route("/console/requests/{id}/deny", act(Act::Deny, console::requests::answer::<false>))
        .route("/console/trail", show(console::trail::show))
        .route(
            "/console/exports",
            show(console::exports::show).merge(act(Act::Export, console::exports::make)),
        )
        .route("/console/sign-in", get(door::show_sign_in).post(door::sign_in))
        .route("/console/enrol", get(door::show_enrol).post(door::enrol))
        .route("/console/enter/{id}", get(door::enter))
        .route("/console/sign-out", post(door::sign_out))
        .route("/console/style.css", file("text/css; charset=utf-8", console::STYLE))
        .route("/console/icon.svg", file("image/svg+xml", console::ICON))
        .route("/console/{*rest}", any(lost))
        .method_not_allowed_fallback(lost)
        .layer(axum::middleware::from_fn_with_state(Arc::clone(&app), browser::guard))
        .with_state(app)
}

/// What the forms of one sign-in carry, and a page elsewhere cannot know.
pub(super) fn form_key(asked: &Asked) -> Option<String> {
    let token = asked.cookie(Cookie::Session)?;
    Some(Digest::of(&[b"form\n", token.as_bytes()]).to_string())
}

pub(super) fn has_form_key(asked: &Asked) -> bool {
    // Digests are compared, so that the time taken says nothing of the key.
    let digest = |key: &str| Digest::of(&[key.as_bytes()]);
    form_key(asked).is_some_and(|key| digest(&key) == digest(asked.fields.text("key")))
}

async fn visit(app: Arc<App>, asked: Asked, act: Act, page: Page) -> Response {
    let token = asked.cookie(Cookie::Session);
    if asked.is_post && token.is_some() && !has_form_key(&asked) {
        return browser::forged().into_response();
    }
    let caller = token.and_then(|token| app.visitors.holder(&token));
    // Merely arriving is no request for the trail.
    if caller.is_none() && !asked.is_post {
        return door::send_to_sign_in(&asked);
    }
    let answered = Pipe::from_worker(move |mut pipe| {
        let served =
            app.with_vault(|vault| serve(&app, vault, &asked, caller, act, page, &mut pipe));
        pipe.whole(served.unwrap_or_else(|error| console::failure(None, &error).into_response()));
    });
    answered.await.unwrap_or_else(|error| console::failure(None, &error).into_response())
}

fn serve(
    app: &Arc<App>,
    vault: &Vault,
    asked: &Asked,
    caller: Option<Caller>,
    act: Act,
    page: Page,
    pipe: &mut Pipe,
) -> Result<Response> {
    let backstage = backstage(Arc::clone(app), caller.clone(), asked.origin);
    let session = match Session::remote(vault, &app.gate, caller, asked.origin, Intent::to(act)) {
        Err(error) if error.kind == ErrorKind::Refused => {
            asked.cookie(Cookie::Session).inspect(|token| app.visitors.revoke(token));
            return Ok(door::send_to_sign_in(asked));
        }
        session => session?,
    };
    let form_key = form_key(asked).unwrap_or_default();
    let visit = Visit::new(&session, &asked.fields, form_key, &app.console, backstage)?;
    let reply = match page(&visit) {
        Ok(Reply::Download { name, export }) => match download(&session, &name, &export, pipe) {
            // The pipe has begun, so this goes nowhere.
            Ok(()) => return Ok(Response::default()),
            Err(error) => console::exports::refuse(&visit, &error),
        },
        reply => reply,
    };
    let mut response =
        reply.unwrap_or_else(|error| console::failure(Some(&visit), &error)).into_response();
    // Plaintext must not stay on a screen that its reader has left.
    if act == Act::Open {
        let seconds = app.gate.authority(vault)?.policy.access().idle_after.as_secs() + 1;
        let leave = format!("{seconds}; url={}", console::HOME);
        response.headers_mut().extend(leave.parse().map(|leave| (header::REFRESH, leave)));
    }
    Ok(response)
}

fn backstage(app: Arc<App>, caller: Option<Caller>, origin: Origin) -> Backstage {
    Arc::new(move |work| {
        app.with_vault(|vault| {
            work(&Session::remote(vault, &app.gate, caller.clone(), origin, Intent::to(Act::Read))?)
        })
    })
}

fn download(session: &Session<'_>, name: &str, export: &Export, pipe: &mut Pipe) -> Result<()> {
    let begin = |body: Body| {
        let headers = [
            (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
            (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
        ];
        (headers, body).into_response()
    };
    export.run(session, &mut |part| match part {
        ExportPart::Bytes(bytes) => pipe.send(bytes.0, begin),
        ExportPart::End { .. } => pipe.send(Vec::new(), begin).map(|()| pipe.end()),
    })
}
