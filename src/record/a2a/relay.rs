//! One HTTP exchange, from the client to the agent and back.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http_body_util::channel::{Channel, Sender};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::{request, response, uri};
use hyper::{Method, StatusCode};
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::card;
use super::events::Events;
use super::witness::{Fate, Witness};
use crate::address::Listen;
use crate::client::{Client, SILENCE_TIMEOUT};
use crate::model::Id;
use crate::record::listen::{self, BodyFault};
use crate::source::a2a::{self, BODY_LIMIT, Direction, Exchange, Record, Roster};
use crate::sync;

/// How long a body that is not a stream may take.
const PATIENCE: Duration = Duration::from_secs(60);
/// A card is decoded whole, to be rewritten.
const CARD_LIMIT: usize = 1 << 20;

pub(super) struct Relay {
    pub witness: Arc<Witness>,
    pub upstream: Client,
    /// The path of the agent's base URL.
    pub base: String,
    pub is_secure: bool,
    /// The name on the agent's card. It is kept, since it may be the project's.
    pub agent: OnceCell<String>,
    pub roster: Mutex<Roster>,
}

/// As much of a JSON-RPC request as it takes to pass it on.
#[derive(Deserialize)]
struct Call {
    #[serde(default, deserialize_with = "plain_id")]
    id: Value,
    method: String,
}

/// The proxy's own answer, which goes out as a JSON-RPC error.
struct Refusal(StatusCode, String);

/// What is known of an exchange while its responses come.
struct Passage {
    relay: Arc<Relay>,
    name: String,
    exchange: Exchange,
    id: Value,
}

pub(super) async fn handle(State(relay): State<Arc<Relay>>, request: Request) -> Response {
    // On its own task, so that an answer is recorded even if the client has left.
    let answered = tokio::spawn(async move {
        let mut id = Value::Null;
        relay.pass(request, &mut id).await.unwrap_or_else(|refusal| refusal.response(&id))
    });
    answered.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

impl Relay {
    async fn pass(self: Arc<Self>, request: Request, id: &mut Value) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let origin = self.origin(&head)?;
        if head.method == Method::GET && card::is_path(head.uri.path()) {
            let (head, body) = self.fetch_card(head, &origin).await?;
            let body = if head.status.is_success() { rewritten(&body, "", &origin)? } else { body };
            return Ok(Response::from_parts(head, body.into()));
        }
        let body = whole(body, StatusCode::PAYLOAD_TOO_LARGE).await?;
        let is_object = head.method == Method::POST && body.trim_ascii_start().starts_with(b"{");
        let call =
            serde_json::from_slice::<Call>(&body).ok().filter(|_| is_object).ok_or_else(|| {
                Refusal::new(StatusCode::BAD_REQUEST, "only cards and single JSON-RPC calls pass")
            })?;
        id.clone_from(&call.id);
        if !self.agent.initialized() {
            self.learn_name(&head, &origin).await;
        }

        let mut passage = Passage::open(Arc::clone(&self), call.id, &body).await?;
        let (head, answer) = self.forward(head, body, &origin).await?;
        let kind = head.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("text/event-stream")) {
            let (sender, stream) = Channel::new(1);
            tokio::spawn(passage.stream(answer, sender));
            return Ok(Response::from_parts(head, Body::new(stream)));
        }
        let mut answer = whole(Body::new(answer), StatusCode::BAD_GATEWAY).await?;
        passage.seal([&answer]).await?;
        if card::is_method(&call.method) && head.status.is_success() {
            answer = rewritten(&answer, "/result", &origin)?;
        }
        Ok(Response::from_parts(head, answer.into()))
    }

    /// What the client calls the proxy.
    fn origin(&self, head: &request::Parts) -> Result<String, Refusal> {
        let host = head.headers.get(header::HOST).map(HeaderValue::as_bytes);
        let host = host.and_then(|host| uri::Authority::try_from(host).ok());
        // The agent never sees this header, so it could not refuse a web page whose name was made
        // to resolve to this machine.
        let is_local = |host: &uri::Authority| {
            format!("{}:0", host.host()).parse().is_ok_and(|address: Listen| address.is_local())
        };
        let host = host.filter(|host| self.is_secure || is_local(host)).ok_or_else(|| {
            Refusal::new(StatusCode::MISDIRECTED_REQUEST, "the Host header must name this machine")
        })?;
        Ok(format!("{}://{host}", if self.is_secure { "https" } else { "http" }))
    }

    /// A client may have kept the card from before, and then it is the proxy that must ask.
    async fn learn_name(&self, call: &request::Parts, origin: &str) {
        let request = Request::get(format!("{}{}", self.base, card::WELL_KNOWN)).body(());
        let Ok((mut head, ())) = request.map(Request::into_parts) else { return };
        head.headers.clone_from(&call.headers);
        head.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        // If it cannot be had, the call is recorded without a name.
        let _ = timeout(PATIENCE, self.fetch_card(head, origin)).await;
    }

    async fn fetch_card(
        &self,
        mut head: request::Parts,
        origin: &str,
    ) -> Result<(response::Parts, Bytes), Refusal> {
        // A card that the client holds may be the agent's own.
        for condition in [header::IF_NONE_MATCH, header::IF_MODIFIED_SINCE, header::RANGE] {
            head.headers.remove(condition);
        }
        let (head, body) = self.forward(head, Bytes::new(), origin).await?;
        let body = whole(Body::new(body), StatusCode::BAD_GATEWAY).await?;
        if head.status.is_success() {
            let text = String::from_utf8_lossy(&body);
            let name = a2a::card_name(&text).ok_or_else(Refusal::no_card)?;
            let agent = self.agent.get_or_init(async || name.into_owned()).await;
            let exchange = Id::random().to_string();
            let record = Record::wrap(Direction::Card, Some(agent), &exchange, &body);
            self.witness.seal(vec![a2a::card(&record)]).await.permit()?;
        }
        Ok((head, body))
    }

    async fn forward(
        &self,
        mut head: request::Parts,
        body: Bytes,
        origin: &str,
    ) -> Result<(response::Parts, Incoming), Refusal> {
        let mut request = hyper::Request::new(Full::new(body));
        *request.method_mut() = head.method;
        *request.uri_mut() = head.uri.path_and_query().cloned().map(Into::into).unwrap_or_default();
        strip(&mut head.headers);
        head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        head.headers.insert(header::HOST, self.upstream.host().parse().map_err(Refusal::gateway)?);
        *request.headers_mut() = head.headers;

        let (mut head, body) =
            self.upstream.send(request).await.map_err(Refusal::gateway)?.into_parts();
        if head.headers.get(header::CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
            return Err(Refusal::gateway("the agent compressed its answer, though asked not to"));
        }
        strip(&mut head.headers);
        // An agent that speaks HTTP/1.0 must not decide how we frame a stream.
        head.version = hyper::Version::default();
        if let Some(target) = head.headers.remove(header::LOCATION) {
            let target = target.to_str().ok().and_then(|target| card::moved(target, origin));
            head.headers.extend(target.and_then(|url| Some((header::LOCATION, url.parse().ok()?))));
        }
        Ok((head, body))
    }
}

impl Passage {
    async fn open(relay: Arc<Relay>, id: Value, request: &[u8]) -> Result<Self, Refusal> {
        let (name, mut captures) = (Id::random().to_string(), Vec::new());
        let agent = relay.agent.get().map(String::as_str);
        let record = Record::wrap(Direction::Request, agent, &name, request);
        let mut exchange = Exchange::open(record, &mut sync::lock(&relay.roster), &mut captures);
        captures.extend(exchange.unanswered());
        // One that goes ahead unrecorded stays held, and gets another chance with its answer.
        if relay.witness.seal(captures).await.permit()? == Fate::Sealed {
            exchange.release();
        }
        Ok(Self { relay, name, exchange, id })
    }

    async fn seal(
        &mut self,
        answers: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<(), Refusal> {
        let (agent, mut captures) = (self.relay.agent.get().map(String::as_str), Vec::new());
        for answer in answers {
            let record = Record::wrap(Direction::Response, agent, &self.name, answer.as_ref());
            self.exchange.answer(&record, &mut sync::lock(&self.relay.roster), &mut captures);
        }
        self.relay.witness.seal(captures).await.permit().map(drop)
    }

    /// A stream that cannot go on ends with an error, so that it does not look complete.
    async fn stream(mut self, answer: Incoming, mut client: Sender<Bytes>) {
        if let Err(refusal) = self.pump(answer, &mut client).await {
            let event = format!("data: {}\n\n", refusal.error(&self.id));
            let _ = timeout(PATIENCE, client.send_data(event.into())).await;
        }
    }

    async fn pump(
        &mut self,
        mut answer: Incoming,
        client: &mut Sender<Bytes>,
    ) -> Result<(), Refusal> {
        let mut unfinished = Events::default();
        loop {
            let frame = timeout(SILENCE_TIMEOUT, answer.frame()).await;
            let frame = frame.map_err(|_| Refusal::gateway("the agent fell silent"))?;
            let frame = frame.transpose().map_err(Refusal::gateway)?;
            let events = match &frame {
                Some(frame) => unfinished.push(frame.data_ref().map_or(&[], |data| data)),
                None => unfinished.finish(),
            };
            let sizes = events.iter().map(|event| event.0.len()).chain([unfinished.pending()]);
            if sizes.max() > Some(BODY_LIMIT) {
                return Err(Refusal::too_large(StatusCode::BAD_GATEWAY));
            }
            let answers: Vec<_> = events.iter().filter_map(|event| event.data()).collect();
            self.seal(answers).await?;
            for event in events {
                let sent = timeout(SILENCE_TIMEOUT, client.send_data(event.0.into())).await;
                if !matches!(sent, Ok(Ok(()))) {
                    return Ok(());
                }
            }
            if frame.is_none() {
                return Ok(());
            }
        }
    }
}

impl Fate {
    fn permit(self) -> Result<Self, Refusal> {
        // With any other status, the SDKs report an HTTP failure and not the error's text.
        let why = "this was stopped, because it could not be recorded; run `vault status`";
        if self == Self::Stopped { Err(Refusal::new(StatusCode::OK, why)) } else { Ok(self) }
    }
}

impl Refusal {
    fn new(status: StatusCode, why: impl std::fmt::Display) -> Self {
        Self(status, format!("audit vault: {why}"))
    }

    fn gateway(why: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, why)
    }

    fn too_large(status: StatusCode) -> Self {
        Self::new(status, format_args!("a body or an event is over {} MiB", BODY_LIMIT >> 20))
    }

    fn no_card() -> Self {
        Self::gateway("the agent gave no card with a JSON-RPC interface")
    }

    fn error(&self, id: &Value) -> Value {
        const INVALID_REQUEST: i32 = -32600;
        const INTERNAL_ERROR: i32 = -32603;

        let code = if self.0.is_client_error() { INVALID_REQUEST } else { INTERNAL_ERROR };
        json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": self.1 } })
    }

    /// A card has no id, and its refusal must not pass for a card.
    fn response(&self, id: &Value) -> Response {
        let is_card = self.0.is_success() && id.is_null();
        let status = if is_card { StatusCode::SERVICE_UNAVAILABLE } else { self.0 };
        (status, axum::Json(self.error(id))).into_response()
    }
}

async fn whole(body: Body, status: StatusCode) -> Result<Bytes, Refusal> {
    listen::collect(body, BODY_LIMIT, PATIENCE).await.map_err(|fault| match fault {
        BodyFault::TooLarge => Refusal::too_large(status),
        BodyFault::CutShort => Refusal::new(status, "a body was cut short"),
        BodyFault::TooSlow => Refusal::new(status, "a body took too long"),
    })
}

/// JSON-RPC allows no list or object there, and decoding one can take a hundred times its size.
fn plain_id<'de, D: Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
    let id = <&RawValue>::deserialize(input)?.get();
    let plain = (!id.starts_with(['[', '{'])).then(|| serde_json::from_str(id).ok()).flatten();
    plain.ok_or_else(|| de::Error::custom("the id is not a string, a number or null"))
}

/// A body with the card at this JSON pointer rewritten. An error has none there.
fn rewritten(body: &[u8], pointer: &str, origin: &str) -> Result<Bytes, Refusal> {
    if body.len() > CARD_LIMIT {
        return Err(Refusal::gateway(format_args!(
            "the agent's card is over {} MiB",
            CARD_LIMIT >> 20
        )));
    }
    let mut body: Value = serde_json::from_slice(body).map_err(|_| Refusal::no_card())?;
    if let Some(found) = body.pointer_mut(pointer) {
        card::rewrite(found, origin).ok_or_else(Refusal::no_card)?;
    }
    Ok(body.to_string().into())
}

/// Drops the headers that are about one connection or the exact bytes, or that lead elsewhere.
fn strip(headers: &mut HeaderMap) {
    const NAMES: [&str; 14] = [
        "alt-svc",
        "connection",
        "content-digest",
        "content-length",
        "content-location",
        "etag",
        "expect",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ];

    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|list| list.to_str().ok());
    let listed: Vec<_> =
        listed.flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect();
    for name in listed.iter().map(String::as_str).chain(NAMES) {
        headers.remove(name);
    }
}
