//! The two routes that recording hosts use.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::App;
use super::answer::{respond, stream};
use super::routes::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::fleet::{Acknowledgement, BATCH_HEADER, Join};
use crate::gate::Origin;

/// Keeps hosts from crowding reviewers out.
pub(super) struct Intake {
    /// KiB of batches that are held in memory.
    room: Semaphore,
    /// One batch is vetted while another is written.
    workers: Semaphore,
}

impl Default for Intake {
    fn default() -> Self {
        Self { room: Semaphore::new(320 << 10), workers: Semaphore::new(2) }
    }
}

pub(super) async fn join(
    State(app): State<Arc<App>>,
    Call { origin, body, .. }: Call<Join>,
) -> Response {
    stream(&app, move |app, vault, emit| emit(app.gate.join(vault, origin, &body)?)).await
}

pub(super) async fn push(
    State(app): State<Arc<App>>,
    Extension(origin): Extension<Origin>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let note = headers.get(BATCH_HEADER).and_then(|note| BASE64_STANDARD.decode(note).ok());
    let note = note.and_then(|note| String::from_utf8(note).ok()).unwrap_or_default();
    let answer = take(&app, origin, note, body).await.inspect_err(|error| match error.kind {
        ErrorKind::Refused => app.metrics.refused.add(1),
        ErrorKind::Closed => {}
        _ => app.metrics.failed.add(1),
    })?;
    let line = serde_json::to_string(&answer).map_err(Error::failed)? + "\n";
    Ok(respond(StatusCode::OK, line.into()))
}

async fn take(app: &Arc<App>, origin: Origin, note: String, body: Body) -> Result<Acknowledgement> {
    /// A batch must come at this many bytes a second, after a first minute.
    const SLOWEST: u64 = 32 << 10;

    let worker = app.intake.workers.acquire().await.map_err(Error::failed)?;
    let announced =
        app.work(move |app, vault| app.gate.identify_host(vault, origin, &note)).await?;
    drop(worker);

    let length = announced.length();
    let _room = app.intake.room.acquire_many((length >> 10) as u32).await.map_err(Error::failed)?;
    // One byte more shows a body that is too long, which is refused as any altered one is.
    let body =
        timeout(Duration::from_secs(60 + length / SLOWEST), to_bytes(body, length as usize + 1))
            .await;
    let body = (body.ok().and_then(Result::ok))
        .ok_or_else(|| Error::new(ErrorKind::Closed, "the batch did not arrive whole"))?;

    let _worker = app.intake.workers.acquire().await.map_err(Error::failed)?;
    app.work(move |app, vault| {
        let (answer, records) = app.gate.receive(vault, &announced, &body)?;
        app.metrics.batches.add((records > 0).into());
        app.metrics.records.add(records);
        app.metrics.bytes.add(length);
        Ok(answer)
    })
    .await
}
