//! Accepting connections, with limits on their number and on how long they may dawdle.

use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tower_layer::Layer;

use crate::address::{Listen, ServerUrl, Stream};
use crate::error::{AtPath, Error, Result};
use crate::gate::Origin;
use crate::{os, text};

const MOST_CONNECTIONS: usize = 512;
const MOST_HEADER_BYTES: usize = 16 << 10;
/// For a handshake, for a request's head, and for the requests in hand at shutdown.
const PATIENCE: Duration = Duration::from_secs(10);
/// A caller who stops reading for this long is hung up on: they hold a place, and maybe a worker.
const STALL_LIMIT: Duration = Duration::from_secs(120);

/// A certificate chain and its private key, both in PEM.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The chain, the server's own certificate first.
    pub certificate: PathBuf,
    /// The key.
    pub key: PathBuf,
}

pub(crate) struct Listener {
    socket: Socket,
    tls: Option<TlsAcceptor>,
    url: ServerUrl,
}

enum Socket {
    Tcp(TcpListener),
    Unix(os::SocketFile),
}

impl Listener {
    pub async fn bind(listen: &Listen, tls: Option<&TlsFiles>) -> Result<Self> {
        let tls = tls.map(TlsFiles::acceptor).transpose()?;
        let taken = |error: io::Error| {
            Error::failed(format!("cannot listen there: {error}"))
                .hint("choose another address with --listen")
        };
        let (socket, url) = match (listen, tls.is_some()) {
            (Listen::Unix(_), true) => {
                return Err(Error::usage("a Unix socket takes no TLS")
                    .hint("leave out --tls-cert and --tls-key"));
            }
            (Listen::Unix(path), false) => (
                Socket::Unix(os::SocketFile::bind(path).map_err(taken)?),
                ServerUrl::Local(listen.clone()),
            ),
            (Listen::Tcp(address), false) if !listen.is_local() => {
                return Err(Error::usage(format!("other machines could reach {address}, so it needs TLS"))
                    .hint("give --tls-cert FILE and --tls-key FILE, or listen on 127.0.0.1 or a Unix socket"));
            }
            (Listen::Tcp(address), secure) => {
                let socket = TcpListener::bind(address).await.map_err(taken)?;
                let bound = socket.local_addr()?;
                let url = if secure {
                    ServerUrl::Tls { host: bound.ip().to_string(), port: bound.port() }
                } else {
                    ServerUrl::Local(Listen::Tcp(bound))
                };
                (Socket::Tcp(socket), url)
            }
        };
        Ok(Self { socket, tls, url })
    }

    pub fn url(&self) -> &ServerUrl {
        &self.url
    }

    /// Each request finds its [`Origin`] among its extensions.
    pub async fn serve(self, router: Router, stop: impl Future<Output = ()>) {
        let (graceful, room) =
            (GracefulShutdown::new(), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
        let mut stop = pin!(stop);
        loop {
            let next = async { (Arc::clone(&room).acquire_owned().await, self.accept().await) };
            let (place, accepted) = tokio::select! {
                next = next => next,
                () = &mut stop => break,
            };
            let Ok((stream, origin)) = accepted else {
                // Most likely there are no file handles left; some will be closed.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let (tls, watcher) = (self.tls.clone(), graceful.watcher());
            let service = TowerToHyperService::new(Extension(origin).layer(router.clone()));
            tokio::spawn(async move {
                let _place = place;
                let mut stream = Box::pin(TimeoutWriter::new(stream));
                stream.as_mut().set_timeout_pinned(Some(STALL_LIMIT));
                let stream: Box<dyn Stream> = match tls {
                    Some(tls) => Box::new(timeout(PATIENCE, tls.accept(stream)).await.ok()?.ok()?),
                    None => Box::new(stream),
                };
                let mut http = http1::Builder::new();
                http.timer(TokioTimer::new())
                    .header_read_timeout(PATIENCE)
                    .max_buf_size(MOST_HEADER_BYTES);
                watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await.ok()
            });
        }
        drop(self);
        let _ = timeout(PATIENCE, graceful.shutdown()).await;
    }

    async fn accept(&self) -> io::Result<(Box<dyn Stream>, Origin)> {
        match &self.socket {
            Socket::Tcp(listener) => {
                let (stream, peer) = listener.accept().await?;
                stream.set_nodelay(true)?;
                Ok((Box::new(stream), Origin::Address(peer.ip().to_canonical())))
            }
            Socket::Unix(socket) => {
                let (stream, uid) = socket.accept().await?;
                Ok((Box::new(stream), Origin::Account(uid)))
            }
        }
    }
}

impl TlsFiles {
    pub(super) fn chain(&self) -> Result<Vec<CertificateDer<'static>>> {
        let chain = CertificateDer::pem_slice_iter(text::read(&self.certificate)?.as_bytes())
            .collect::<Result<Vec<_>, _>>();
        chain.map_err(Error::failed).at(&self.certificate)
    }

    fn acceptor(&self) -> Result<TlsAcceptor> {
        let chain = self.chain()?;
        let key = PrivateKeyDer::from_pem_slice(text::read(&self.key)?.as_bytes());
        let key = key
            .map_err(|_| {
                Error::failed("it holds no private key").hint("give an unencrypted key in PEM")
            })
            .at(&self.key)?;
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(Error::failed)?
            .with_no_client_auth()
            .with_single_cert(chain, key);
        let config = config
            .map_err(|error| {
                Error::failed(error)
                    .hint("give a certificate in PEM, and the key that belongs to it")
            })
            .at(&self.certificate)?;
        Ok(TlsAcceptor::from(Arc::new(config)))
    }
}
