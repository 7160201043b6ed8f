//! Running operations through `vault serve`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::http::request;
use hyper::{Request, Response, header};
use hyper_util::rt::TokioIo;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use zeroize::Zeroizing;

use crate::address::{Listen, ServerUrl, Stream};
use crate::api::{DEVICE_HEADER, Failure, PREFIX, Proof};
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::os::UnixStream;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the server may say nothing. Verifying a large vault takes minutes.
pub(crate) const SILENCE_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// A server, and who we are to it.
pub struct Client {
    /// Where it is.
    pub url: ServerUrl,
    /// Trust these certificates, and not the system's.
    pub ca_file: Option<PathBuf>,
    /// How we prove who we are.
    pub proof: Proof,
}

impl Client {
    /// Posts a request to a route, and hands over each line of the answer.
    pub fn call<T: DeserializeOwned>(
        &self,
        route: &str,
        body: &impl Serialize,
        emit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let body = serde_json::to_vec(body).map_err(Error::failed)?;
        self.exchange(
            self.request(route).header(header::CONTENT_TYPE, "application/json"),
            body,
            emit,
        )
    }

    /// Posts a request whose answer is one line.
    pub fn ask<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        self.only(|emit| self.call(route, body, emit))
    }

    /// The same for any bytes, with a header that says what they are.
    pub fn deliver<T: DeserializeOwned>(
        &self,
        route: &str,
        (name, value): (&str, String),
        body: Vec<u8>,
    ) -> Result<T> {
        self.only(|emit| self.exchange(self.request(route).header(name, value), body, emit))
    }

    fn only<T>(
        &self,
        call: impl FnOnce(&mut dyn FnMut(T) -> Result<()>) -> Result<()>,
    ) -> Result<T> {
        let mut answer = None;
        call(&mut |line| {
            answer = Some(line);
            Ok(())
        })?;
        answer.ok_or_else(|| Error::failed(format!("{} gave no answer", self.url)))
    }

    fn exchange<T: DeserializeOwned>(
        &self,
        head: request::Builder,
        body: Vec<u8>,
        mut emit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let request = head.body(body.into()).map_err(Error::failed)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let response = self.send(request).await?;
            let (status, mut body) = (response.status(), response.into_body());
            let foreign = || {
                Error::failed(format!("{} answered {status}, and not as a vault does", self.url))
                    .hint("check --server, and that both ends have the same version")
            };
            let mut pending = Vec::new();
            while let Some(frame) =
                timeout(SILENCE_TIMEOUT, body.frame()).await.map_err(|error| self.lost(&error))?
            {
                let data =
                    frame.map_err(|error| self.lost(&error))?.into_data().unwrap_or_default();
                for piece in data.split_inclusive(|byte| *byte == b'\n') {
                    pending.extend_from_slice(piece);
                    if !piece.ends_with(b"\n") {
                        continue;
                    }
                    if pending.starts_with(br#"{"failure":"#) {
                        return Err(serde_json::from_slice(&pending)
                            .map_or_else(|_| foreign(), |Failure { failure }| failure));
                    }
                    emit(serde_json::from_slice(&pending).map_err(|_| foreign())?)?;
                    pending.clear();
                }
            }
            if status.is_success() && pending.is_empty() { Ok(()) } else { Err(foreign()) }
        })
    }

    /// The value of the `Host` header.
    pub(crate) fn host(&self) -> String {
        let url = self.url.to_string();
        let host = url.strip_prefix("http://").or(url.strip_prefix("https://"));
        host.map_or("localhost", |host| host.trim_end_matches(":443")).to_owned()
    }

    fn request(&self, route: &str) -> request::Builder {
        let mut request =
            Request::post(format!("{PREFIX}{route}")).header(header::HOST, self.host());
        match &self.proof {
            Proof::None => {}
            Proof::Token(token) => {
                request = request.header(header::AUTHORIZATION, format!("Bearer {}", **token))
            }
            Proof::Passphrase { name, passphrase, device } => {
                let pair = Zeroizing::new(format!("{name}:{}", **passphrase));
                request = request.header(
                    header::AUTHORIZATION,
                    format!("Basic {}", BASE64_STANDARD.encode(&pair)),
                );
                request = device
                    .iter()
                    .fold(request, |request, device| request.header(DEVICE_HEADER, device));
            }
        }
        request
    }

    pub(crate) async fn send(&self, request: Request<Full<Bytes>>) -> Result<Response<Incoming>> {
        let stream = timeout(CONNECT_TIMEOUT, self.connect())
            .await
            .map_err(|error| self.unreachable(&error))??;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
            .await
            .map_err(|error| self.lost(&error))?;
        tokio::spawn(connection);
        let response = timeout(SILENCE_TIMEOUT, sender.send_request(request)).await;
        response.map_err(|error| self.lost(&error))?.map_err(|error| self.lost(&error))
    }

    pub(crate) async fn connect(&self) -> Result<Box<dyn Stream>> {
        let unreachable = |error| self.unreachable(&error);
        Ok(match &self.url {
            ServerUrl::Local(Listen::Unix(path)) => {
                Box::new(UnixStream::connect(path).await.map_err(unreachable)?)
            }
            ServerUrl::Local(Listen::Tcp(address)) => {
                let stream = TcpStream::connect(address).await.map_err(unreachable)?;
                stream.set_nodelay(true)?;
                Box::new(stream)
            }
            ServerUrl::Tls { host, port } => {
                let config =
                    ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
                        .with_safe_default_protocol_versions()
                        .map_err(Error::failed)?
                        .with_root_certificates(self.roots()?)
                        .with_no_client_auth();
                let name = ServerName::try_from(host.clone()).map_err(Error::usage)?;
                let stream =
                    TcpStream::connect((host.as_str(), *port)).await.map_err(unreachable)?;
                stream.set_nodelay(true)?;
                Box::new(TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(|error| {
                    Error::failed(format!("no secure connection to {}: {error}", self.url)).hint("if your organisation signs its own certificates, give its CA's with --ca-file")
                })?)
            }
        })
    }

    fn roots(&self) -> Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        let certificates = match &self.ca_file {
            Some(path) => CertificateDer::pem_slice_iter(crate::text::read(path)?.as_bytes())
                .collect::<Result<_, _>>()
                .map_err(Error::failed)
                .at(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        roots.add_parsable_certificates(certificates);
        Ok(roots)
    }

    fn unreachable(&self, error: &dyn std::error::Error) -> Error {
        Error::new(ErrorKind::Unreachable, format!("no server answers at {}: {error}", self.url))
    }

    fn lost(&self, error: &dyn std::error::Error) -> Error {
        Error::failed(format!("the connection to {} broke: {error}", self.url))
            .hint("try again, and check whether the server wants https://")
    }
}
