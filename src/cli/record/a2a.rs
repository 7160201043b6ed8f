//! `vault record a2a`

use std::path::PathBuf;

use serde_json::json;

use crate::address::Listen;
use crate::cli::context::Context;
use crate::cli::ingest::project_name;
use crate::cli::output::{self, Output};
use crate::error::Result;
use crate::record::a2a::Proxy;
use crate::server::TlsFiles;

#[derive(clap::Args)]
pub(in crate::cli) struct A2a {
    /// The agent's base URL. Any but loopback needs https://
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// An IP address and port, or unix:PATH. Any but loopback needs TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7448")]
    listen: Listen,
    /// Put new tasks in this project [default: the name on the agent's card]
    #[arg(long, value_name = "NAME", value_parser = project_name)]
    project: Option<String>,
    /// The certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl A2a {
    pub fn run(self, context: &Context) -> Result<()> {
        let tls =
            self.tls_cert.zip(self.tls_key).map(|(certificate, key)| TlsFiles { certificate, key });
        let proxy = Proxy {
            listen: self.listen,
            tls,
            upstream: self.upstream.parse()?,
            ca_file: context.ca_file.clone(),
            project: self.project,
        };
        let ready = |url: &str| {
            Output::one(context.json, &json!({ "url": url }), |out| {
                out.line(format_args!("Listening on {url}"))
            })
        };
        proxy.run(&context.folder()?, ready, output::report)
    }
}
