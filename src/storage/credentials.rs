//! Credentials for the object store. They come from our own variables, or from a file of the same,
//! and never from `AWS_*`, `~/.aws` or a metadata service that the operator did not name.

use std::collections::BTreeMap;
use std::env;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use zeroize::Zeroizing;

use crate::error::{AtPath, Error, Result};
use crate::text;

const FILE: &str = "AUDIT_VAULT_S3_FILE";
const KEY_ID: &str = "AUDIT_VAULT_S3_ACCESS_KEY_ID";
const SECRET: &str = "AUDIT_VAULT_S3_SECRET_ACCESS_KEY";
const TOKEN: &str = "AUDIT_VAULT_S3_SESSION_TOKEN";
const METADATA: &str = "AUDIT_VAULT_S3_METADATA_ADDRESS";
const CA_FILE: &str = "AUDIT_VAULT_S3_CA_FILE";
const SETTINGS: [&str; 5] = [KEY_ID, SECRET, TOKEN, METADATA, CA_FILE];

type Value = Zeroizing<String>;

#[derive(PartialEq, Eq)]
pub(super) struct Credentials {
    pub source: Source,
    /// Trust these certificates for the store, and not the system's.
    pub ca_file: Option<PathBuf>,
}

#[derive(PartialEq, Eq)]
pub(super) enum Source {
    Key {
        id: Value,
        secret: Value,
        token: Option<Value>,
    },
    /// The instance metadata service at this address.
    Metadata(SocketAddr),
}

impl Credentials {
    pub fn required() -> Result<Self> {
        Self::given()?.ok_or_else(|| {
            Error::failed("no credentials were given for the object store")
                .hint(format!("set {KEY_ID} and {SECRET}, or name a file that does in {FILE}"))
        })
    }

    pub fn given() -> Result<Option<Self>> {
        let mut settings = match env::var_os(FILE).filter(|path| !path.is_empty()) {
            Some(path) => read(path.as_ref())?,
            None => BTreeMap::new(),
        };
        let variables = SETTINGS.map(|name| (name, env::var(name).unwrap_or_default()));
        let variables = variables.iter().filter(|(_, value)| !value.trim().is_empty());
        settings.extend(variables.map(|(name, value)| (*name, value.trim().to_owned().into())));

        // These go into a header, and the client's own complaint would blame the store.
        for name in [KEY_ID, TOKEN] {
            if settings
                .get(name)
                .is_some_and(|value| !value.bytes().all(|it| it.is_ascii_graphic()))
            {
                return Err(Error::usage(format!(
                    "{name} holds a space or a character outside ASCII"
                ))
                .hint("copy it again, with nothing after it on its line"));
            }
        }
        let [id, secret, token, metadata, ca_file] = SETTINGS.map(|name| settings.remove(name));
        let source = match (id, secret, metadata) {
            (None, None, None) => return Ok(None),
            (Some(id), Some(secret), None) => Source::Key { id, secret, token },
            (None, None, Some(address)) => Source::Metadata(address.parse().map_err(|_| {
                Error::usage(format!("{METADATA} is not an IP address and a port"))
            })?),
            _ => {
                return Err(Error::usage("the object store's credentials do not fit together")
                    .hint(format!("set both {KEY_ID} and {SECRET}, or else only {METADATA}")));
            }
        };
        Ok(Some(Self { source, ca_file: ca_file.map(|path| path.as_str().into()) }))
    }
}

/// Reads lines of `NAME=value`, as a shell or systemd would.
fn read(path: &Path) -> Result<BTreeMap<&'static str, Value>> {
    let (text, mut settings) = (text::read(path)?, BTreeMap::new());
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (name, value) = line.trim_start_matches("export ").split_once('=').unwrap_or_default();
        // The line is not quoted, since it may be a secret.
        let Some(name) = SETTINGS.into_iter().find(|known| *known == name.trim()) else {
            let error = Error::usage(format!("line {number} is not a setting that is known here"));
            let hint = format!("write NAME=value, with one of {}", SETTINGS.join(", "));
            return Err(error.hint(hint)).at(path);
        };
        settings.insert(name, Value::from(value.trim().trim_matches(['"', '\'']).to_owned()));
    }
    settings.retain(|_, value| !value.is_empty());
    Ok(settings)
}
