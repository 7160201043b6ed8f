//! `vault record`

mod otlp;

use super::context::Context;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub(super) enum Record {
    /// Receive OpenTelemetry traces over OTLP/HTTP
    Otlp(otlp::Otlp),
}

impl Record {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Otlp(otlp) => otlp.run(context),
        }
    }
}
