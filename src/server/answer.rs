//! Answers are JSON Lines. A short one is sent whole; a long one streams.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use http_body_util::channel::{Channel, Sender};
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::App;
use crate::api::Failure;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::Emit;
use crate::vault::Vault;

const BUFFER: usize = 64 << 10;
/// A reader who stops for this long is hung up on, since they hold a worker.
const STALL_LIMIT: Duration = Duration::from_secs(120);

/// Runs `work` on a worker, and answers with what it emits.
pub(super) async fn stream<T: Serialize>(
    app: &Arc<App>,
    work: impl FnOnce(&App, &Vault, Emit<'_, T>) -> Result<()> + Send + 'static,
) -> Response {
    let (head, response) = oneshot::channel();
    let (app, runtime) = (Arc::clone(app), Handle::current());
    tokio::task::spawn_blocking(move || {
        let mut answer = Answer { lines: Vec::new(), head: Some(head), body: None, runtime };
        let done = app.with_vault(|vault| work(&app, vault, &mut |item| answer.push(&item)));
        answer.finish(done);
    });
    response.await.unwrap_or_else(|_| {
        Error::failed("the server failed while it worked on the request").into_response()
    })
}

struct Answer {
    lines: Vec<u8>,
    head: Option<oneshot::Sender<Response>>,
    body: Option<Sender<Bytes, Error>>,
    runtime: Handle,
}

impl Answer {
    fn push(&mut self, item: &impl Serialize) -> Result<()> {
        self.write(item)?;
        if self.lines.len() >= BUFFER { self.flush() } else { Ok(()) }
    }

    fn write(&mut self, item: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.lines, item).map_err(Error::failed)?;
        self.lines.push(b'\n');
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if let Some(head) = self.head.take() {
            let (sender, body) = Channel::new(2);
            self.body = head.send(respond(StatusCode::OK, Body::new(body))).ok().map(|()| sender);
        }
        let lines = std::mem::take(&mut self.lines).into();
        let sent = self.body.as_mut().map(|body| {
            self.runtime
                .block_on(async { tokio::time::timeout(STALL_LIMIT, body.send_data(lines)).await })
        });
        if matches!(sent, Some(Ok(Ok(())))) {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::Closed, "the caller has gone"))
        }
    }

    fn finish(mut self, done: Result<()>) {
        let nothing_yet = self.head.is_some() && self.lines.is_empty();
        let status = done.as_ref().err().filter(|_| nothing_yet).map_or(StatusCode::OK, status);
        let written = match done {
            Err(error) if error.kind == ErrorKind::Closed => Err(error),
            Err(failure) => self.write(&Failure { failure }),
            Ok(()) => Ok(()),
        };
        if let Some(head) = self.head.take() {
            let _ = head.send(respond(status, std::mem::take(&mut self.lines).into()));
        } else if written.and_then(|()| self.flush()).is_ok() {
            self.body = None;
        }
    }
}

impl Drop for Answer {
    /// An answer that stops short must not look whole.
    fn drop(&mut self) {
        if let Some(body) = self.body.take() {
            body.abort(Error::failed("the answer was cut short"));
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        failure(status(&self), self)
    }
}

pub(super) fn failure(status: StatusCode, failure: Error) -> Response {
    respond(status, (serde_json::to_string(&Failure { failure }).unwrap_or_default() + "\n").into())
}

pub(super) fn respond(status: StatusCode, body: Body) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/jsonl"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, body).into_response()
}

fn status(error: &Error) -> StatusCode {
    match error.kind {
        ErrorKind::Usage => StatusCode::BAD_REQUEST,
        ErrorKind::Refused => StatusCode::FORBIDDEN,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
