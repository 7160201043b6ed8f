//! HTTP for `object_store`. A transport connects to one address, whatever a request names: it
//! follows no redirect and uses no proxy, so nothing can lead it to a host that was not chosen.

use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Response, StatusCode, Uri, header};
use hyper_util::rt::TokioIo;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody,
    HttpResponse, HttpService,
};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::address::Stream;
use crate::client::Client;
use crate::error::{Error, ErrorKind, Result};
use crate::sync;

/// How long the store may say nothing.
const PATIENCE: Duration = Duration::from_secs(20);
/// A request must go out at this many bytes a second.
const SLOWEST: u64 = 16 << 10;
/// More than any chunk.
const MOST_BYTES: usize = 1 << 30;
/// Before each further attempt. Every request that we make can be repeated.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(400)];

#[derive(Clone)]
pub(super) struct Transport {
    store: Arc<Client>,
    /// Where requests for credentials go, if the operator chose instance metadata.
    metadata: Option<SocketAddr>,
    idle: Arc<Mutex<Vec<SendRequest<HttpRequestBody>>>>,
}

impl Transport {
    pub fn new(store: Client, metadata: Option<SocketAddr>) -> Self {
        Self { store: store.into(), metadata, idle: Arc::default() }
    }

    /// Sends a request, and reads the whole answer.
    pub async fn exchange(&self, request: HttpRequest) -> Result<Response<Vec<u8>>> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let answer = self.attempt(request.clone()).await;
            let may_pass = match &answer {
                Ok(answer) => {
                    answer.status().is_server_error()
                        && answer.status() != StatusCode::NOT_IMPLEMENTED
                }
                Err(error) => error.kind == ErrorKind::Unreachable,
            };
            match pauses.next().filter(|_| may_pass) {
                Some(pause) => sleep(pause).await,
                None => return answer,
            }
        }
    }

    async fn attempt(&self, mut request: HttpRequest) -> Result<Response<Vec<u8>>> {
        let uri = std::mem::take(request.uri_mut());
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        *request.uri_mut() = path.parse().map_err(Error::failed)?;
        request.headers_mut().insert(header::HOST, host(&uri).parse().map_err(Error::failed)?);

        let metadata = self.metadata.filter(|address| is_for(&uri, *address));
        let mut sender = timeout(PATIENCE, self.sender(metadata)).await.map_err(silent)??;
        let sending = Duration::from_secs(request.body().content_length() as u64 / SLOWEST);
        let answer = timeout(PATIENCE + sending, sender.send_request(request)).await;
        let (head, body) = answer.map_err(silent)?.map_err(broken)?.into_parts();
        let (mut body, mut bytes) = (Limited::new(body, MOST_BYTES), Vec::new());
        while let Some(frame) = timeout(PATIENCE, body.frame()).await.map_err(silent)? {
            bytes.extend_from_slice(&frame.map_err(broken)?.into_data().unwrap_or_default());
        }
        sync::lock(&self.idle).extend(metadata.is_none().then_some(sender));
        Ok(Response::from_parts(head, bytes))
    }

    async fn sender(&self, metadata: Option<SocketAddr>) -> Result<SendRequest<HttpRequestBody>> {
        let idle = || metadata.is_none().then(|| sync::lock(&self.idle).pop()).flatten();
        while let Some(mut sender) = idle() {
            if sender.ready().await.is_ok() {
                return Ok(sender);
            }
        }
        let stream: Box<dyn Stream> = match metadata {
            Some(address) => Box::new(TcpStream::connect(address).await.map_err(broken)?),
            None => self.store.connect().await?,
        };
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await.map_err(broken)?;
        tokio::spawn(connection);
        Ok(sender)
    }
}

/// The `Host` header as it was signed: without a port that goes without saying.
fn host(uri: &Uri) -> &str {
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    let usual = if uri.scheme_str() == Some("https") { ":443" } else { ":80" };
    authority.strip_suffix(usual).unwrap_or(authority)
}

fn is_for(uri: &Uri, address: SocketAddr) -> bool {
    let ip = uri.host().and_then(|host| host.trim_matches(['[', ']']).parse().ok());
    ip == Some(address.ip()) && uri.port_u16().unwrap_or(80) == address.port()
}

/// Not worth another attempt: the caller has waited long enough.
fn silent(_: tokio::time::error::Elapsed) -> Error {
    Error::failed("it did not answer in time")
}

fn broken(error: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Unreachable, format!("the connection broke: {error}"))
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let answer = self.exchange(request).await;
        Ok(answer.map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))?.map(Into::into))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Transport({})", self.store.url)
    }
}
