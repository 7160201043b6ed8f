//! What the server and the client agree on, beyond the operations themselves. See `docs/api.md`.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::error::{Error, ErrorKind};
use crate::model::{Actor, Time};

/// Every route starts with this.
pub const PREFIX: &str = "/v1/";
/// The header that carries [`SignedIn::device`].
pub const DEVICE_HEADER: &str = "audit-vault-device";

/// How a caller proves who they are.
pub enum Proof {
    /// They do not.
    None,
    /// With a token from an earlier sign-in.
    Token(Zeroizing<String>),
    /// With their passphrase.
    Passphrase {
        /// Their name.
        name: String,
        /// The passphrase.
        passphrase: Zeroizing<String>,
        /// The mark that an earlier sign-in left on this machine.
        device: Option<String>,
    },
}

/// The last line of an answer that went wrong, and the only line if nothing went right.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    /// What went wrong.
    pub failure: Error,
}

impl Error {
    /// The HTTP status that stands for it.
    pub(crate) fn status(&self) -> StatusCode {
        match self.kind {
            ErrorKind::Usage => StatusCode::BAD_REQUEST,
            ErrorKind::Refused => StatusCode::FORBIDDEN,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

/// Uses a one-time code to choose a passphrase.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Enrol {
    /// If given, the code must be this person's.
    pub name: Option<String>,
    /// The code.
    pub code: Zeroizing<String>,
    /// The passphrase that they choose.
    pub passphrase: Zeroizing<String>,
}

/// Replaces the caller's passphrase.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangePassphrase {
    /// The new one.
    pub passphrase: Zeroizing<String>,
}

/// The answer to signing in, enrolling or changing a passphrase.
#[derive(Clone, Serialize, Deserialize)]
pub struct SignedIn {
    /// Who they are.
    pub name: Actor,
    /// Stands for them until it expires.
    pub token: Zeroizing<String>,
    /// When that is.
    pub expires: Time,
    /// Sent with a later passphrase, it keeps strangers' guesses from slowing them down.
    pub device: String,
    /// Whom to ask when the server is down.
    pub contact: Option<String>,
}
