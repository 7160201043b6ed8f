//! The two routes that recording hosts use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::App;
use super::answer::{respond, stream};
use super::routes::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::fleet::{Acknowledgement, BATCH_HEADER, Join};
use crate::gate::Origin;
use crate::model::Name;
use crate::sync;

/// A longer batch holds an unusually large value.
const ORDINARY_BYTES: u64 = 16 << 20;

/// Keeps hosts from crowding out reviewers, or one another.
pub(super) struct Intake {
    /// Each host has one batch under way at most.
    turns: Mutex<HashMap<Name, Weak<Semaphore>>>,
    /// KiB of ordinary batches that are held in memory.
    room: Semaphore,
    /// Any other waits here, where it holds no ordinary one up.
    siding: Semaphore,
    /// One batch is vetted while another is written.
    workers: Semaphore,
}

impl Default for Intake {
    fn default() -> Self {
        let [room, siding, workers] = [256 << 10, 1, 2].map(Semaphore::new);
        Self { turns: Mutex::default(), room, siding, workers }
    }
}

impl Intake {
    fn turn(&self, host: &Name) -> Arc<Semaphore> {
        let mut turns = sync::lock(&self.turns);
        turns.retain(|_, turn| turn.strong_count() > 0);
        turns.get(host).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turn = Arc::new(Semaphore::new(1));
            turns.insert(host.clone(), Arc::downgrade(&turn));
            turn
        })
    }

    /// Waits until a batch of this length may be read into memory.
    async fn make_room(&self, length: u64) -> Result<SemaphorePermit<'_>> {
        let permit = match length {
            ..=ORDINARY_BYTES => self.room.acquire_many((length >> 10) as u32).await,
            _ => self.siding.acquire().await,
        };
        permit.map_err(Error::failed)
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
    let _turn = app.intake.turn(announced.host()).acquire_owned().await.map_err(Error::failed)?;
    let _room = app.intake.make_room(length).await?;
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
