//! `vault demo`: the real commands, run on sample logs in a scratch folder.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use age::secrecy::ExposeSecret;
use console::Style;

use super::context::Context;
use super::output::Output;
use crate::error::{AtPath, Error, Result};
use crate::gate::RecoveryKey;
use crate::os;

const SESSION: &str = "5d0c7a52-1b7e-4c1d-9f43-6a2e8b90c311";
const SAMPLES: [(&str, &str); 5] = [
    ("claude-session.jsonl", include_str!("demo/claude-session.jsonl")),
    ("claude-lead.jsonl", include_str!("demo/claude-lead.jsonl")),
    ("claude-tester.jsonl", include_str!("demo/claude-tester.jsonl")),
    ("codex-root.jsonl", include_str!("demo/codex-root.jsonl")),
    ("codex-child.jsonl", include_str!("demo/codex-child.jsonl")),
];

/// What each step shows, its arguments, and the exit code that it should have.
const STEPS: [(&str, &[&str], i32); 7] = [
    ("Make a vault, with its keyring locked to a key", &["init", "--identity", "operator.key"], 0),
    ("Record a Claude Code session and a Codex one; this takes no secret", &["ingest", "logs"], 0),
    ("See who delegated to whom; the summaries are redacted", &["tree"], 0),
    (
        "Read what was really said",
        &[
            "open",
            "a1c4e",
            "--identity",
            "operator.key",
            "--reason",
            "Who shared the database password?",
        ],
        0,
    ),
    (
        "Someone with another key is refused",
        &["open", "a1c4e", "--identity", "other.key", "--reason", "Just curious"],
        3,
    ),
    ("Both requests are on the record", &["trail"], 0),
    ("Check that nothing was edited", &["verify"], 0),
];

pub(super) fn run(context: &Context) -> Result<()> {
    let scratch = tempfile::Builder::new().prefix("vault-demo-").tempdir()?;
    let folder = scratch.path();
    os::create_private_folder(folder).at(folder)?;
    os::create_folders(&folder.join("logs")).at(folder)?;
    for (name, log) in SAMPLES {
        os::write_new(&folder.join("logs").join(name), log.as_bytes()).at(folder)?;
    }
    for name in ["operator.key", "other.key"] {
        os::write_new(
            &folder.join(name),
            RecoveryKey::generate().to_secret().expose_secret().as_bytes(),
        )
        .at(folder)?;
    }

    let program = env::current_exe()?;
    for (title, arguments, expected) in STEPS {
        say(context, |out| {
            let words: Vec<_> = arguments.iter().map(|word| quoted(word)).collect();
            out.styled(&[(Style::new().green(), &format!("# {title}"))])?;
            out.heading(format_args!("$ vault {}", words.join(" ")))
        })?;
        step(&program, folder, arguments, context.json, expected)?;
        say(context, |out| out.line(""))?;
    }

    let (folder, session) = (scratch.keep(), &SESSION[..8]);
    let [vault, kept, key] = [program, folder.join("vault"), folder.join("operator.key")]
        .map(|path| quoted(&path.to_string_lossy()));
    say(context, |out| {
        out.heading("Try next, in this scratch vault:")?;
        out.line(format_args!("  export AUDIT_VAULT_DIR={kept}"))?;
        out.line(format_args!("  {vault} show {session}"))?;
        out.line(format_args!(
            "  {vault} open {session} --tree --identity {key} --reason 'A first look'"
        ))?;
        out.line(format_args!("  {vault} console --identity {key}"))?;
        out.heading("Or on your own logs:")?;
        out.line(format_args!(
            "  unset AUDIT_VAULT_DIR; {vault} init && {vault} ingest && {vault} tree"
        ))
    })
}

fn step(
    program: &Path,
    folder: &Path,
    arguments: &[&str],
    json: bool,
    expected: i32,
) -> Result<()> {
    let mut command = Command::new(program);
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AUDIT_VAULT_"))
    {
        command.env_remove(name);
    }
    command.env("AUDIT_VAULT_DIR", folder.join("vault")).current_dir(folder).stdin(Stdio::null());
    let status = command.args(arguments).args(json.then_some("--json")).status()?;
    if status.code() == Some(expected) {
        Ok(())
    } else {
        Err(Error::failed(format!("`vault {}` ended with {status}", arguments[0])))
    }
}

/// A word as a shell must be given it.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or(word.into()).into_owned()
}

/// The commentary, which has no place in JSON.
fn say(context: &Context, print: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
    if context.json { Ok(()) } else { Output::with(print) }
}
