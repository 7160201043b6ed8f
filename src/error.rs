//! One error type for every front: what went wrong, what to do next, and which exit code follows.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, worded for the person who has to deal with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    /// What callers branch on.
    pub kind: ErrorKind,
    /// The cause, as one lower-case line.
    pub message: String,
    /// The next step.
    pub hint: Option<String>,
}

/// The kinds of failure that the command contract tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    /// Anything without a kind of its own.
    Failed,
    /// The request itself is malformed.
    Usage,
    /// The gate said no, or not yet.
    Refused,
    /// The vault is not what its ledger says.
    Unverified,
    /// Some input was not recorded.
    Incomplete,
    /// `check` found something.
    Findings,
    /// A hook stops a delegation.
    Blocked,
    /// No server answers.
    Unreachable,
    /// Whoever was reading the output has gone.
    Closed,
}

impl Error {
    /// An error of the given kind, with no hint yet.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), hint: None }
    }

    /// An [`ErrorKind::Failed`].
    pub fn failed(message: impl Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// An [`ErrorKind::Usage`].
    pub fn usage(message: impl Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// An [`ErrorKind::Refused`].
    pub fn refused(message: impl Display) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    /// An [`ErrorKind::Unverified`].
    pub fn unverified(message: impl Display) -> Self {
        Self::new(ErrorKind::Unverified, message)
            .hint("keep a copy of the vault folder as evidence, and compare it with a backup")
    }

    /// Names the next step.
    #[must_use]
    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }
}

impl ErrorKind {
    /// The process's exit code for this kind.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Closed => 0,
            Self::Failed | Self::Unreachable => 1,
            // A host's code for a veto happens to be ours for misuse.
            Self::Usage | Self::Blocked => 2,
            Self::Refused => 3,
            Self::Unverified => 4,
            Self::Incomplete => 5,
            Self::Findings => 6,
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::new(ErrorKind::Closed, error),
            io::ErrorKind::StorageFull => Self::failed(error).hint(FREE_SPACE),
            io::ErrorKind::NotFound => Self::failed(error).hint("check the path"),
            io::ErrorKind::PermissionDenied => {
                Self::failed(error).hint("check its owner and permissions")
            }
            _ => Self::failed(error),
        }
    }
}

/// Says which file an error is about.
pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Error>> AtPath<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            Error { message: format!("{}: {}", path.display(), error.message), ..error }
        })
    }
}

pub(crate) const FREE_SPACE: &str = "free some disk space and run the command again";
pub(crate) const ACCEPT: &str =
    "put back the newest copy or, if this one is right, have the operator run `vault accept`";
