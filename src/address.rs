//! Where a server listens, and which places may go without TLS.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use hyper::Uri;
use tokio::io::{AsyncRead, AsyncWrite};

/// A connection of any kind.
pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Somewhere to listen.
#[derive(Clone, Debug)]
pub enum Listen {
    /// An IP address and port.
    Tcp(SocketAddr),
    /// A Unix socket.
    Unix(PathBuf),
}

/// Somewhere to connect to. Plain HTTP to another machine cannot be expressed.
#[derive(Clone, Debug)]
pub enum ServerUrl {
    /// Plain HTTP on this machine.
    Local(Listen),
    /// HTTPS.
    Tls {
        /// The name or address that the certificate must have.
        host: String,
        /// The port.
        port: u16,
    },
}

impl Listen {
    /// Whether only this machine can reach it.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Tcp(address) => address.ip().to_canonical().is_loopback(),
            Self::Unix(_) => true,
        }
    }
}

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if let Some(path) = text.strip_prefix("unix://").or(text.strip_prefix("unix:")) {
            return Ok(Self::Unix(path.into()));
        }
        if text.starts_with(['/', '.']) {
            return Ok(Self::Unix(text.into()));
        }
        let (host, port) = text.rsplit_once(':').unwrap_or_default();
        let address = ip(host).zip(port.parse().ok()).map(SocketAddr::from);
        address
            .map(Self::Tcp)
            .ok_or("give an IP address and a port, as in 127.0.0.1:7447, or unix:PATH")
    }
}

impl FromStr for ServerUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str = "give https://HOST:PORT, http://127.0.0.1:PORT or unix:PATH";

        if let Ok(socket @ Listen::Unix(_)) = text.parse() {
            return Ok(Self::Local(socket));
        }
        let uri: Uri = text.trim().parse().map_err(|_| FORMS)?;
        let host = uri
            .host()
            .filter(|_| matches!(uri.path(), "" | "/") && !text.contains('@'))
            .ok_or(FORMS)?;
        // `Uri` takes a port that it cannot read for none, and the default is someone else's.
        let port = uri.port_u16();
        if port.is_none() && uri.authority().is_some_and(|authority| authority.as_str() != host) {
            return Err("give HOST:PORT, where PORT is a number up to 65535");
        }
        match uri.scheme_str().map(str::to_ascii_lowercase).as_deref() {
            Some("https") => Ok(Self::Tls {
                host: host.trim_matches(['[', ']']).to_ascii_lowercase(),
                port: port.unwrap_or(443),
            }),
            Some("http") | None => {
                let listen = ip(host).map(|ip| Listen::Tcp((ip, port.unwrap_or(80)).into()));
                let local = listen.filter(Listen::is_local).map(Self::Local);
                local.ok_or("plain HTTP would show your passphrase to the network; another machine needs https://")
            }
            Some(_) => Err(FORMS),
        }
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(Listen::Tcp(address)) => write!(f, "http://{address}"),
            Self::Local(Listen::Unix(path)) => write!(f, "unix:{}", path.display()),
            Self::Tls { host, port } if host.contains(':') => write!(f, "https://[{host}]:{port}"),
            Self::Tls { host, port } => write!(f, "https://{host}:{port}"),
        }
    }
}

/// No resolver is asked, so `localhost` cannot be made to mean another machine.
fn ip(host: &str) -> Option<IpAddr> {
    if host.eq_ignore_ascii_case("localhost") {
        return Some(Ipv4Addr::LOCALHOST.into());
    }
    host.trim_matches(['[', ']']).parse().ok()
}
