//! Answers are JSON Lines. A short one is sent whole; a long one streams.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::App;
use super::pipe::Pipe;
use crate::api::Failure;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::Emit;
use crate::vault::Vault;

const BUFFER: usize = 64 << 10;

/// Runs `work` on a worker, and answers with what it emits.
pub(super) async fn stream<T: Serialize>(
    app: &Arc<App>,
    work: impl FnOnce(&App, &Vault, Emit<'_, T>) -> Result<()> + Send + 'static,
) -> Response {
    let app = Arc::clone(app);
    let response = Pipe::from_worker(move |pipe| {
        let mut answer = Answer { lines: Vec::new(), pipe };
        let done = app.with_vault(|vault| work(&app, vault, &mut |item| answer.push(&item)));
        answer.finish(done);
    });
    response.await.into_response()
}

struct Answer {
    lines: Vec<u8>,
    pipe: Pipe,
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
        self.pipe.send(std::mem::take(&mut self.lines), |body| respond(StatusCode::OK, body))
    }

    fn finish(mut self, done: Result<()>) {
        let nothing_yet = !self.pipe.has_begun() && self.lines.is_empty();
        let status =
            done.as_ref().err().filter(|_| nothing_yet).map_or(StatusCode::OK, Error::status);
        let written = match done {
            Err(error) if error.kind == ErrorKind::Closed => Err(error),
            Err(failure) => self.write(&Failure { failure }),
            Ok(()) => Ok(()),
        };
        if !self.pipe.has_begun() {
            self.pipe.whole(respond(status, self.lines.into()));
        } else if written.and_then(|()| self.flush()).is_ok() {
            self.pipe.end();
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        failure(self.status(), self)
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
