//! `vault record`

mod a2a;
mod otlp;

use serde_json::json;

use super::context::Context;
use super::output::Output;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub(super) enum Record {
    /// Stand between A2A clients and an agent, and seal what passes
    A2a(a2a::A2a),
    /// Receive OpenTelemetry traces over OTLP/HTTP
    Otlp(otlp::Otlp),
}

impl Record {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::A2a(a2a) => a2a.run(context),
            Self::Otlp(otlp) => otlp.run(context),
        }
    }
}

fn announce(context: &Context, url: &str) -> Result<()> {
    let line = format!("Listening on {url}");
    Output::one(context.json, &json!({ "url": url }), |out| out.line(line))
}
