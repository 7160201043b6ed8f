//! A name for a loopback server that nobody can guess.
//!
//! Browsers share a host's cookies among its ports, and agents start servers on this machine all
//! the time. None of those is sent the cookies of a name below `localhost` that it does not know.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::TcpSocket;

use crate::address::{Listen, ServerUrl};
use crate::error::{Error, Result};
use crate::model::Id;

/// Good for as long as it is kept.
pub struct Alias {
    /// The server's address under that name.
    pub url: String,
    /// A browser tries `::1` first. With the port held there, it is refused and goes on to us.
    _twin: Option<TcpSocket>,
}

impl Alias {
    /// Names a server on `127.0.0.1`. No name leads to any other address, which stays as it is.
    pub fn of(url: &ServerUrl) -> Result<Self> {
        let port = match url {
            ServerUrl::Local(Listen::Tcp(address)) if address.ip() == Ipv4Addr::LOCALHOST => {
                address.port()
            }
            _ => return Ok(Self { url: url.to_string(), _twin: None }),
        };
        let twin = SocketAddr::from((Ipv6Addr::LOCALHOST, port));
        match TcpSocket::new_v6().and_then(|socket| socket.bind(twin).map(|()| socket)) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => Err(Error::failed(format!(
                "another program has {twin}, where a browser would look first"
            ))
            .hint("run the command again, or give another port with --listen")),
            // Any other failure means that the machine has no IPv6.
            held => Ok(Self {
                url: format!("http://{}.localhost:{port}", Id::random()),
                _twin: held.ok(),
            }),
        }
    }
}
