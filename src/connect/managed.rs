//! Settings for an administrator to roll out. Users cannot turn these hooks off.

use std::fmt::Write;

use serde::Serialize;

use super::hook_file::HookFile;
use super::hooks::Hook;
use super::{Client, Recorder};
use crate::error::Result;
use crate::os::{MANAGED_CLAUDE, MANAGED_CODEX};

/// A managed settings file.
#[derive(Serialize)]
pub struct Managed {
    /// Where the client looks for it.
    pub path: &'static str,
    /// What it should hold.
    pub text: String,
}

impl Managed {
    /// The file that makes `client` run `recorder`'s hooks.
    pub fn new(client: Client, recorder: &Recorder) -> Result<Self> {
        // Managed hooks need no trust, so `onFailure` is safe with any version of Codex.
        let hooks = recorder.hooks(client, client == Client::Codex)?;
        Ok(match client {
            Client::Codex => Self { path: MANAGED_CODEX, text: requirements(&hooks) },
            Client::Claude => {
                let file = HookFile::parse(&client.home()?, None)?;
                file.install(&hooks)?;
                Self { path: MANAGED_CLAUDE, text: file.text() }
            }
        })
    }
}

fn requirements(hooks: &[Hook]) -> String {
    let mut text = "[features]\nhooks = true\n".to_owned();
    for hook in hooks {
        let _ = writeln!(text, "\n[[hooks.{}]]", hook.event);
        if let Some(matcher) = &hook.matcher {
            let _ = writeln!(text, "matcher = {}", toml_edit::value(matcher));
        }
        let _ = writeln!(text, "[[hooks.{}.hooks]]", hook.event);
        for (name, value) in hook.fields() {
            let _ = match value.as_str() {
                Some(string) => writeln!(text, "{name} = {}", toml_edit::value(string)),
                None => writeln!(text, "{name} = {value}"),
            };
        }
    }
    text
}
