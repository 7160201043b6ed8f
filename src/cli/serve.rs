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
        let tls =
            self.tls_cert.zip(self.tls_key).map(|(certificate, key)| TlsFiles { certificate, key });
        let server = Server::bind(&self.listen, tls.as_ref())?;
        let gate = context.unlock(&vault, Intent::to(Act::Serve))?;
        server.run(vault, gate, |url| {
            Output::one(context.json, &json!({ "url": url.to_string() }), |out| {
                out.line(format_args!("Listening on {url}"))
            })
        })
    }
}
