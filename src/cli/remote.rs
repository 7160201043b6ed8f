//! Working through a server, and the sign-ins that are remembered on this machine.

use std::fs;
use std::path::PathBuf;

use age::secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::context::{Context, read_passphrase};
use super::prompt;
use crate::address::ServerUrl;
use crate::api::{Proof, SignedIn};
use crate::client::Client;
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::gate::{self, Intent, Origin};
use crate::model::{Act, Id};
use crate::ops::Operation;
use crate::os;

pub(super) struct Remote<'a> {
    context: &'a Context,
    url: ServerUrl,
    /// Latest first.
    remembered: Vec<SignedIn>,
}

impl<'a> Remote<'a> {
    /// The server that the options name, if they name one.
    pub fn new(context: &'a Context) -> Result<Option<Self>> {
        let Some(url) = context.server.as_deref().filter(|url| !url.is_empty()) else {
            return Ok(None);
        };
        let url = url.parse().map_err(|why| Error::usage(format!("--server: {why}")))?;
        let mut remote = Self { context, url, remembered: Vec::new() };
        let saved = remote.path().ok().and_then(|path| fs::read(path).ok());
        remote.remembered =
            saved.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Ok(Some(remote))
    }

    pub fn required(context: &'a Context) -> Result<Self> {
        Self::new(context)?.ok_or_else(|| {
            Error::usage("no server was named").hint("give --server URL, or set AUDIT_VAULT_SERVER")
        })
    }

    /// Runs an operation with the passphrase file if there is one, and else with the saved token.
    pub fn run<O: Operation>(
        &self,
        operation: &O,
        emit: impl FnMut(O::Item) -> Result<()>,
    ) -> Result<()> {
        let proof = if self.context.passphrase_file.is_some() {
            self.passphrase("")?
        } else {
            self.token()
        };
        self.call(
            O::NAME,
            proof,
            operation,
            operation.intent().unwrap_or(Intent::to(Act::Read)),
            emit,
        )
    }

    pub fn call<T: DeserializeOwned>(
        &self,
        route: &str,
        proof: Proof,
        body: &impl Serialize,
        intent: Intent<'_>,
        emit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let client = Client { url: self.url.clone(), ca_file: self.context.ca_file.clone(), proof };
        client.call(route, body, emit).map_err(|error| match error.kind {
            ErrorKind::Unreachable => no_server(
                self.context,
                intent,
                &error.message,
                self.own().and_then(|own| own.contact.clone()),
            ),
            _ => error,
        })
    }

    pub fn token(&self) -> Proof {
        self.own()
            .filter(|own| !own.token.is_empty())
            .map_or(Proof::None, |own| Proof::Token(own.token.clone()))
    }

    /// The person's name and passphrase, from the options or else from the terminal.
    pub fn passphrase(&self, question: &str) -> Result<Proof> {
        let known = || self.own().map(|own| own.name.to_string());
        let name = self.context.person.clone().or_else(known).or_else(|| prompt::line("Name: "));
        let name = name.ok_or_else(|| {
            Error::usage("the server needs to know who you are").hint("give --as NAME")
        })?;
        let passphrase: Option<SecretString> =
            self.context.passphrase_file.as_deref().map(read_passphrase).transpose()?;
        let passphrase = passphrase.or_else(|| prompt::secret(question)).ok_or_else(no_terminal)?;
        Ok(Proof::Passphrase {
            name,
            passphrase: passphrase.expose_secret().to_owned().into(),
            device: self.own().map(|own| own.device.clone()),
        })
    }

    pub fn remember(&mut self, signed_in: SignedIn) -> Result<()> {
        self.remembered.retain(|earlier| earlier.name != signed_in.name);
        self.remembered.insert(0, signed_in);
        let path = self.path()?;
        os::create_folders(path.parent().unwrap_or(&path)).at(&path)?;
        os::replace(&path, &serde_json::to_vec(&self.remembered).map_err(Error::failed)?).at(&path)
    }

    /// Forgets the token, and keeps this machine's mark.
    pub fn forget(&mut self) -> Result<()> {
        self.own()
            .cloned()
            .map_or(Ok(()), |own| self.remember(SignedIn { token: String::new().into(), ..own }))
    }

    fn own(&self) -> Option<&SignedIn> {
        let person = self.context.person.as_deref();
        self.remembered.iter().find(|known| {
            person.is_none_or(|name| name.trim().eq_ignore_ascii_case(known.name.as_str()))
        })
    }

    fn path(&self) -> Result<PathBuf> {
        let folder = os::state_folder()
            .ok_or_else(|| Error::failed("there is no home folder to keep the token in"))?;
        Ok(folder.join(format!("{}.json", Id::of("server", self.url.to_string()))))
    }
}

/// Says whom to ask for a server, and logs the attempt if the vault is on this machine.
pub(super) fn no_server(
    context: &Context,
    intent: Intent<'_>,
    why: &str,
    contact: Option<String>,
) -> Error {
    let vault = context.open_vault().ok();
    let local = || vault.as_ref()?.charter().ok()?.policy().ok()?.access().contact.clone();
    let whom = contact.or_else(local).unwrap_or_else(|| "the vault's operator".to_owned());
    let hint = format!("ask {whom} to run `vault serve`, and give its address with --server");
    match vault {
        _ if intent.action == Act::Read => Error::failed(why).hint(hint),
        Some(vault) => gate::turn_away(
            &vault,
            Origin::local(),
            context.person.as_deref(),
            intent,
            "no server was running, so the name is unproven",
            Error::refused(why).hint(hint),
        ),
        None => Error::refused(why).hint(hint),
    }
}

pub(super) fn no_terminal() -> Error {
    Error::usage("a passphrase is needed, and there is no terminal to ask on")
        .hint("give --passphrase-file FILE")
}
