//! A reverse proxy for one A2A agent. Nothing passes, either way, before it is sealed.

mod card;
mod events;
mod relay;
mod witness;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use axum::Router;
use hyper::Uri;

use super::listen;
use crate::address::{Listen, ServerUrl};
use crate::api::Proof;
use crate::client::Client;
use crate::error::{Error, Result};
use crate::server::TlsFiles;
use relay::Relay;
use witness::Witness;

/// What stands between clients and an agent.
pub struct Proxy {
    /// Where clients reach it. Any address that another machine could reach needs TLS.
    pub listen: Listen,
    /// Its certificate.
    pub tls: Option<TlsFiles>,
    /// The agent.
    pub upstream: Upstream,
    /// Trust these certificates for the agent, and not the system's.
    pub ca_file: Option<PathBuf>,
    /// The project of new tasks, in place of the agent's name.
    pub project: Option<String>,
}

/// An agent's base URL: where its card is found, under `.well-known`.
pub struct Upstream {
    origin: ServerUrl,
    /// With no slash at the end.
    path: String,
}

impl Proxy {
    /// Serves until an interrupt or a request to terminate. `ready` is told the URL for clients,
    /// and `warn` of whatever could not be recorded.
    pub fn run(
        self,
        folder: &Path,
        ready: impl FnOnce(&str) -> Result<()>,
        warn: fn(&Error),
    ) -> Result<()> {
        let Upstream { origin, path } = self.upstream;
        let relay = Arc::new(Relay {
            witness: Arc::new(Witness::open(folder, self.project, warn)?),
            upstream: Client { url: origin, ca_file: self.ca_file, proof: Proof::None },
            base: path,
            is_secure: self.tls.is_some(),
            agent: tokio::sync::OnceCell::new(),
            roster: Mutex::default(),
        });
        let base = if matches!(self.listen, Listen::Unix(_)) { "" } else { &relay.base };
        let router = Router::new().fallback(relay::handle).with_state(Arc::clone(&relay));
        listen::serve(&self.listen, self.tls.as_ref(), router, |url| ready(&format!("{url}{base}")))
    }
}

impl FromStr for Upstream {
    type Err = Error;

    /// An error does not repeat the URL, which may hold a password.
    fn from_str(text: &str) -> Result<Self> {
        let wrong = |why: &str| {
            Error::usage(format!("--upstream {why}"))
                .hint("give the agent's base URL: https://HOST/PATH, or http://127.0.0.1:PORT")
        };
        let uri: Uri = text.trim().parse().map_err(|_| wrong("is not a URL"))?;
        let authority = uri.authority().ok_or_else(|| wrong("names no host"))?;
        if authority.as_str().contains('@') || uri.query().is_some() {
            return Err(wrong("may hold neither credentials nor a query; clients send their own"));
        }
        let origin = format!("{}://{authority}", uri.scheme_str().unwrap_or("http")).parse();
        let origin = origin.map_err(|_| wrong("needs https://, unless it is on this machine"))?;
        let path = uri.path().split("/.well-known/").next().unwrap_or_default();
        Ok(Self { origin, path: path.trim_end_matches('/').to_owned() })
    }
}
