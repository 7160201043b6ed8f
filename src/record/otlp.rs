//! A receiver for traces over OTLP/HTTP. It answers a batch only once that is durable.

use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use flate2::read::MultiGzDecoder;
use prost::Message;
use serde::Serialize;
use tokio::sync::Semaphore;

use super::listen::{self, BodyFault};
use crate::address::{Listen, ServerUrl};
use crate::error::{Error, Result};
use crate::ingest::Recorder;
use crate::source::otel::{Spans, protobuf};
use crate::sync;

/// Both as it is sent and unpacked. Each model call's span repeats the whole conversation.
const MOST_BODY_BYTES: usize = 64 << 20;
/// How many bodies are held at once. More wait their turn.
const MOST_BODIES: usize = 4;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// Receives traces until an interrupt or a request to terminate. `ready` is told the address, and
/// `complain` of each batch that was not recorded whole, since exporters seldom tell anyone.
pub fn receive_otlp(
    folder: &Path,
    listen: &Listen,
    project: Option<&str>,
    ready: impl FnOnce(&ServerUrl) -> Result<()>,
    complain: fn(&Error),
) -> Result<()> {
    if !listen.is_local() {
        return Err(Error::usage("whoever can reach the receiver can write to the vault")
            .hint("listen on 127.0.0.1 or a Unix socket, and have a Collector forward to it"));
    }
    let recorder = Mutex::new(Recorder::open(folder, project)?);
    let receiver = Receiver { recorder, room: Arc::new(Semaphore::new(MOST_BODIES)), complain };
    let router = Router::new()
        .route("/v1/traces", post(export))
        .fallback(|headers: HeaderMap| async move {
            let refusal = Refusal::new(StatusCode::NOT_FOUND, "only /v1/traces is served");
            refusal.answer(Encoding::of(&headers))
        })
        .with_state(Arc::new(receiver));
    listen::serve(listen, None, router, ready)
}

async fn export(State(receiver): State<Arc<Receiver>>, request: Request) -> Response {
    let (encoding, complain) = (Encoding::of(request.headers()), receiver.complain);
    receiver.take(request, encoding).await.unwrap_or_else(|refusal| {
        complain(&Error::failed(format!("a batch was refused: {}", refusal.message)));
        refusal.answer(encoding)
    })
}

struct Receiver {
    recorder: Mutex<Recorder>,
    room: Arc<Semaphore>,
    complain: fn(&Error),
}

impl Receiver {
    async fn take(
        self: Arc<Self>,
        request: Request,
        encoding: Option<Encoding>,
    ) -> Result<Response, Refusal> {
        // A browser names the page on every POST, even where DNS has made that page look local.
        if request.headers().contains_key(header::ORIGIN) {
            return Err(Refusal::new(StatusCode::FORBIDDEN, "a web page may not send traces"));
        }
        let unsupported = |wanted| Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, wanted);
        let encoding = encoding
            .ok_or(unsupported("its type must be application/x-protobuf or application/json"))?;
        let is_packed = match &*word(request.headers(), header::CONTENT_ENCODING) {
            "" | "identity" => false,
            "gzip" => true,
            _ => return Err(unsupported("its compression must be gzip or none")),
        };
        let place = Arc::clone(&self.room).acquire_owned().await;
        let body = collect(request.into_body()).await?;
        let sealed = tokio::task::spawn_blocking(move || {
            let _place = place;
            self.seal(if is_packed { unpack(&body)? } else { body }, encoding)
        });
        sealed
            .await
            .map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the receiver failed"))?
    }

    fn seal(&self, body: Bytes, encoding: Encoding) -> Result<Response, Refusal> {
        // Taken first, so that only one batch at a time is held as spans.
        let mut recorder = sync::lock(&self.recorder);
        let mut spans = Spans::default();
        let read = match encoding {
            Encoding::Protobuf => spans.read_protobuf(&body),
            Encoding::Json => spans.read_json(&body),
        };
        read.map_err(|fault| Refusal::new(StatusCode::BAD_REQUEST, fault))?;
        let partial_success = spans.complaint().map(|error_message| {
            (self.complain)(&Error::failed(&error_message));
            protobuf::PartialSuccess { rejected_spans: spans.rejected.cast_signed(), error_message }
        });
        // Exporters try again after a 503, and a span that comes twice is kept once.
        recorder.seal(spans.captures).map_err(|error| {
            let message = format!("the vault cannot be written: {error}");
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message)
        })?;
        Ok(encoding.respond(StatusCode::OK, &protobuf::Response { partial_success }))
    }
}

async fn collect(body: Body) -> Result<Bytes, Refusal> {
    listen::collect(body, MOST_BODY_BYTES, BODY_TIMEOUT).await.map_err(|fault| match fault {
        BodyFault::TooLarge => Refusal::too_large(),
        BodyFault::CutShort => Refusal::new(StatusCode::BAD_REQUEST, "it was cut short"),
        // OTLP has no exporter try again after a 408.
        BodyFault::TooSlow => Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "it came too slowly"),
    })
}

fn unpack(packed: &[u8]) -> Result<Bytes, Refusal> {
    let mut body = Vec::new();
    match MultiGzDecoder::new(packed).take(MOST_BODY_BYTES as u64 + 1).read_to_end(&mut body) {
        Ok(..=MOST_BODY_BYTES) => Ok(body.into()),
        Ok(_) => Err(Refusal::too_large()),
        Err(error) => {
            Err(Refusal::new(StatusCode::BAD_REQUEST, format!("it is not gzip: {error}")))
        }
    }
}

/// A header's value in lower case, less any parameters.
fn word(headers: &HeaderMap, name: HeaderName) -> String {
    let value = headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// An answer is encoded as its request was.
#[derive(Clone, Copy)]
enum Encoding {
    Protobuf,
    Json,
}

impl Encoding {
    fn of(headers: &HeaderMap) -> Option<Self> {
        let wanted = word(headers, header::CONTENT_TYPE);
        [Self::Protobuf, Self::Json].into_iter().find(|known| known.media_type() == wanted)
    }

    fn media_type(self) -> &'static str {
        match self {
            Self::Protobuf => "application/x-protobuf",
            Self::Json => "application/json",
        }
    }

    fn respond(self, status: StatusCode, answer: &(impl Message + Serialize)) -> Response {
        let body = match self {
            Self::Protobuf => answer.encode_to_vec(),
            Self::Json => serde_json::to_vec(answer).unwrap_or_default(),
        };
        (status, [(header::CONTENT_TYPE, self.media_type())], body).into_response()
    }
}

struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    fn too_large() -> Self {
        let most = MOST_BODY_BYTES >> 20;
        let message = format!("it is over {most} MiB; lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE");
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    }

    fn answer(self, encoding: Option<Encoding>) -> Response {
        let refusal = protobuf::Refusal { message: self.message };
        encoding.unwrap_or(Encoding::Json).respond(self.status, &refusal)
    }
}
