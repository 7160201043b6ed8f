//! Asking the person at the terminal. With no terminal, nothing is asked and the answer is `None`.

use std::io::{self, IsTerminal};

use age::secrecy::{ExposeSecret, SecretString};
use zeroize::Zeroizing;

use super::output::note;
use crate::error::{Error, Result};
use crate::text::escape;

pub(super) fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

pub(super) fn line(question: &str) -> Option<String> {
    if !is_interactive() {
        return None;
    }
    eprint!("{}", escape(question, &[]));
    Some(io::stdin().lines().next()?.ok()?.trim().to_owned())
}

pub(super) fn confirm(question: &str, default: bool) -> Option<bool> {
    loop {
        match line(&format!("{question} {} ", if default { "[Y/n]" } else { "[y/N]" }))?
            .to_lowercase()
            .as_str()
        {
            "" => return Some(default),
            "y" | "yes" => return Some(true),
            "n" | "no" => return Some(false),
            _ => {}
        }
    }
}

/// The reason that was given, or else one that is asked for.
pub(super) fn reason(given: Option<String>) -> Result<String> {
    let reason = given.or_else(|| line("Reason (goes into the trail): ")).unwrap_or_default();
    crate::ops::check_reason(&reason).map(|()| reason)
}

pub(super) fn secret(question: &str) -> Option<SecretString> {
    Some(exact_secret(question)?.expose_secret().trim().into())
}

/// Asks for a new passphrase, twice.
pub(super) fn new_passphrase(question: &str) -> Result<Option<SecretString>> {
    let Some(first) = secret(question) else { return Ok(None) };
    if first.expose_secret().is_empty() {
        return Err(
            Error::usage("the passphrase is empty").hint("choose one of several unrelated words")
        );
    }
    match secret("Once more: ") {
        Some(second) if second.expose_secret() == first.expose_secret() => Ok(Some(first)),
        _ => Err(Error::usage("the two passphrases differ").hint("run the command again")),
    }
}

fn exact_secret(question: &str) -> Option<SecretString> {
    let typed = is_interactive().then(|| rpassword::prompt_password(escape(question, &[])))?;
    Some(Zeroizing::new(typed.ok()?).as_str().into())
}

/// Lets an encrypted key or a hardware plugin ask what it needs to.
#[derive(Clone, Copy)]
pub(super) struct Terminal;

impl age::Callbacks for Terminal {
    fn display_message(&self, message: &str) {
        note(message);
    }

    fn confirm(&self, message: &str, yes: &str, no: Option<&str>) -> Option<bool> {
        confirm(&format!("{message} (yes: {yes}; no: {})", no.unwrap_or("cancel")), false)
    }

    fn request_public_string(&self, description: &str) -> Option<String> {
        line(&format!("{description} "))
    }

    fn request_passphrase(&self, description: &str) -> Option<SecretString> {
        // age sets a file's name between direction marks, which would be shown escaped.
        exact_secret(&format!("{} ", description.replace(['\u{2068}', '\u{2069}'], "")))
    }
}
