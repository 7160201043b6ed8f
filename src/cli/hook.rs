//! `vault hook`

use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::hook::{self, Answer};
use crate::model::Client;
use crate::os;
use crate::vault::Vault;

#[derive(clap::Args)]
#[command(after_help = "Exits 2 only to block a delegation, and 1 for any other trouble.")]
pub(super) struct Hook {
    /// The client that is calling
    client: Client,
    /// Wait for the logs to catch up with the event.
    #[arg(long, hide = true)]
    follow: bool,
}

impl Hook {
    pub fn run(self, context: &Context) -> Result<()> {
        // A host takes the code of a usage error for a veto, even of a child's result.
        let harmless = |error: Error| Error { kind: ErrorKind::Failed, ..error };
        let (event, folder) =
            (crate::source::read_whole(io::stdin()), context.folder().map_err(harmless)?);
        let event = event.map_err(|error| hook::unreadable(&folder, error))?;
        let event = String::from_utf8_lossy(&event);
        if self.follow {
            let followed = hook::follow(&folder, self.client, &event).map_err(harmless);
            start_push(&folder);
            return followed;
        }
        let answer = hook::handle(&folder, self.client, &event);
        start_push(&folder);
        match answer {
            Answer::Proceed => Ok(()),
            Answer::Fail(error) => Err(error),
            Answer::Block(error) => {
                Err(Error { kind: ErrorKind::Blocked, message: format!("vault: {error}"), ..error })
            }
            // Both hosts show this field to the person, and carry on.
            Answer::Warn(error) => {
                let message = format!(
                    "vault: {error}{}",
                    error.hint.iter().map(|hint| format!(" ({hint})")).collect::<String>()
                );
                Ok(writeln!(
                    io::stdout(),
                    "{}",
                    serde_json::json!({ "systemMessage": crate::text::escape(&message, &[]) })
                )?)
            }
            Answer::Follow => {
                let mut follower = start(&["hook", self.client.as_str(), "--follow"], &folder)?;
                Ok(follower
                    .stdin
                    .take()
                    .map_or(Ok(()), |mut input| input.write_all(event.as_bytes()))?)
            }
        }
    }
}

/// If it cannot be started, the next hook's will take what this one would have.
fn start_push(folder: &Path) {
    if Vault::has_centre(folder) {
        let _ = start(&["push", "--background"], folder);
    }
}

/// Runs a command in a process that the hook's host does not wait for.
fn start(arguments: &[&str], folder: &Path) -> io::Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).arg("--vault").arg(folder);
    os::detach(&mut command)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}
