//! The `vault` command.

use std::process::ExitCode;

use audit_vault::cli::{self, Cli};

fn main() -> ExitCode {
    match Cli::from_arguments().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::report(&error);
            ExitCode::from(error.kind.exit_code())
        }
    }
}
