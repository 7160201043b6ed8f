//! `vault login`, `vault logout` and `vault passwd`

use std::path::{Path, PathBuf};

use age::secrecy::ExposeSecret;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::json;
use zeroize::Zeroizing;

use super::context::{Context, read_passphrase};
use super::output::Output;
use super::prompt;
use super::remote::{Remote, no_terminal};
use crate::api::{ChangePassphrase, Enrol, Proof, SignedIn};
use crate::error::{Error, Result};
use crate::gate::Intent;
use crate::model::Act;

#[derive(clap::Args)]
pub(super) struct Login {
    /// The one-time code from the operator; you then choose your passphrase
    #[arg(long)]
    code: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct Passwd {
    /// Read the new passphrase from this file instead of asking
    #[arg(long, value_name = "FILE")]
    new_passphrase_file: Option<PathBuf>,
}

impl Login {
    pub fn run(self, context: &Context) -> Result<()> {
        let remote = Remote::required(context)?;
        let Some(code) = self.code else {
            let proof = remote.passphrase("Passphrase: ")?;
            return sign_in(context, remote, ("login", Act::SignIn), proof, &json!({}));
        };
        let passphrase = choose(context.passphrase_file.as_deref())?;
        let enrol = Enrol { name: context.person.clone(), code: code.into(), passphrase };
        sign_in(context, remote, ("enrol", Act::Enrol), Proof::None, &enrol)
    }
}

impl Passwd {
    pub fn run(self, context: &Context) -> Result<()> {
        let remote = Remote::required(context)?;
        let proof = remote.passphrase("Current passphrase: ")?;
        let passphrase = choose(self.new_passphrase_file.as_deref());
        let passphrase = passphrase.map_err(|error| {
            if self.new_passphrase_file.is_none() && !prompt::is_interactive() {
                error.hint("give --new-passphrase-file FILE")
            } else {
                error
            }
        })?;
        sign_in(
            context,
            remote,
            ("passphrase", Act::ChangePassphrase),
            proof,
            &ChangePassphrase { passphrase },
        )
    }
}

pub(super) fn logout(context: &Context) -> Result<()> {
    let mut remote = Remote::required(context)?;
    let token = remote.token();
    let was_signed_in = matches!(token, Proof::Token(_));
    remote.forget()?;
    if was_signed_in {
        remote.call("logout", token, &json!({}), Intent::to(Act::Read), |IgnoredAny| Ok(()))?;
    }
    Output::one(context.json, &json!({ "signed_out": was_signed_in }), |out| {
        out.line(if was_signed_in { "Signed out." } else { "You were not signed in." })
    })
}

fn sign_in(
    context: &Context,
    mut remote: Remote<'_>,
    (route, action): (&str, Act),
    proof: Proof,
    body: &impl Serialize,
) -> Result<()> {
    let mut answer = None::<SignedIn>;
    remote.call(route, proof, body, Intent::to(action), |signed_in| {
        answer = Some(signed_in);
        Ok(())
    })?;
    let signed_in = answer.ok_or_else(|| Error::failed("the server gave no token"))?;
    let (name, expires) = (signed_in.name.clone(), signed_in.expires);
    remote.remember(signed_in)?;
    Output::one(context.json, &json!({ "name": name, "expires": expires }), |out| {
        out.line(format_args!("Signed in as {name} until {} UTC.", expires.brief()))
    })
}

fn choose(file: Option<&Path>) -> Result<Zeroizing<String>> {
    let chosen = match file {
        Some(path) => read_passphrase(path)?,
        None => prompt::new_passphrase("Choose a passphrase: ")?.ok_or_else(no_terminal)?,
    };
    Ok(chosen.expose_secret().to_owned().into())
}
