//! The `vault` command.

use std::process::ExitCode;

use audit_vault::cli::{self, Cli};
use clap::Parser;

fn main() -> ExitCode {
    match Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::report(&error);
            ExitCode::from(error.kind.exit_code())
        }
    }
}
