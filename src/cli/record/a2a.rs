//! `vault record a2a`

use super::announce;
use crate::address::Listen;
use crate::cli::context::Context;
use crate::cli::ingest::project_name;
use crate::cli::output;
use crate::cli::serve::Tls;
use crate::error::Result;
use crate::record::a2a::Proxy;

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
    #[command(flatten)]
    tls: Tls,
}

impl A2a {
    pub fn run(self, context: &Context) -> Result<()> {
        let proxy = Proxy {
            listen: self.listen,
            tls: self.tls.files(),
            upstream: self.upstream.parse()?,
            ca_file: context.ca_file.clone(),
            project: self.project,
        };
        let ready = |url: &str| announce(context, url);
        proxy.run(&context.folder()?, ready, output::report)
    }
}
