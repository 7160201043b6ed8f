//! `vault record`

use super::context::Context;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub(super) enum Record {}

impl Record {
    pub fn run(self, _context: &Context) -> Result<()> {
        match self {}
    }
}
