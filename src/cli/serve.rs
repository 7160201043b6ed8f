//! `vault serve`

use std::path::PathBuf;

use serde_json::json;

use super::context::Context;
use super::output::Output;
use crate::address::Listen;
use crate::error::Result;
use crate::gate::Intent;
use crate::model::Act;
use crate::server::{Server, TlsFiles};

#[derive(clap::Args)]
pub(super) struct Serve {
    /// An IP address and port, or unix:PATH. Any but loopback needs TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7447")]
    listen: Listen,
    #[command(flatten)]
    tls: Tls,
    /// One more name that the console answers to, such as a proxy's; may be repeated
    #[arg(long = "name", value_name = "NAME", value_parser = host_name)]
    names: Vec<String>,
}

#[derive(clap::Args)]
pub(super) struct Tls {
    /// The certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl Serve {
    pub fn run(self, context: &Context) -> Result<()> {
        let vault = context.open_vault()?;
        let server =
            Server::bind(&self.listen, self.tls.files().as_ref())?.answering_to(self.names);
        let gate = context.unlock(&vault, Intent::to(Act::Serve))?;
        server.run(vault, gate, |url| {
            Output::one(context.json, &json!({ "url": url.to_string() }), |out| {
                out.line(format_args!("Listening on {url}"))?;
                out.line("Reviewers reach the console at that address in a browser.")
            })
        })
    }
}

impl Tls {
    pub fn files(self) -> Option<TlsFiles> {
        self.tls_cert.zip(self.tls_key).map(|(certificate, key)| TlsFiles { certificate, key })
    }
}

/// The name alone, though it was typed with a scheme or a port.
fn host_name(typed: &str) -> Result<String, &'static str> {
    let address = typed.trim().parse::<hyper::Uri>().ok();
    let name = address.and_then(|address| Some(address.host()?.trim_matches(['[', ']']).into()));
    name.ok_or("give a name such as vault.example.com")
}
