//! `vault record otlp`

use super::announce;
use crate::address::{Listen, ServerUrl};
use crate::cli::context::Context;
use crate::cli::ingest::project_name;
use crate::cli::output::report;
use crate::error::Result;
use crate::record::receive_otlp;

#[derive(clap::Args)]
pub(in crate::cli) struct Otlp {
    /// A loopback address and port, or unix:PATH
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:4318")]
    listen: Listen,
    /// Put new tasks in this project, whatever their service
    #[arg(long, value_name = "NAME", value_parser = project_name)]
    project: Option<String>,
}

impl Otlp {
    pub fn run(self, context: &Context) -> Result<()> {
        let vault = context.open_vault()?;
        let ready = |url: &ServerUrl| announce(context, &url.to_string());
        receive_otlp(vault.folder(), &self.listen, self.project.as_deref(), ready, report)
    }
}
