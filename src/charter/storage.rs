//! Where transcripts are kept, if not in the database. It is in the charter so that writing to the
//! database cannot send them, or requests signed with our credentials, anywhere else.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::Time;

/// The object store that a vault uses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    /// Where it is.
    #[serde(flatten)]
    pub location: Location,
    /// The charter's serial when the vault moved in. It names the objects' folder, so that a vault
    /// which was restored from a backup never takes the original's objects for its own litter.
    pub folder: u64,
    /// When the operator last accepted the ledger as it stood, in milliseconds. Checkpoints from
    /// before then bind it no longer.
    pub epoch: u64,
    /// The objects are being brought back into the database.
    pub leaving: bool,
}

impl Storage {
    /// For a vault that moves in with the charter of this serial.
    pub(crate) fn new(location: Location, serial: u64) -> Self {
        Self { location, folder: serial, epoch: 0, leaving: false }.in_new_epoch()
    }

    pub(crate) fn in_new_epoch(self) -> Self {
        Self { epoch: Time::now().millis().cast_unsigned().max(self.epoch + 1), ..self }
    }
}

/// What the operator chooses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// The S3 server's address.
    pub endpoint: String,
    /// The region that requests are signed for.
    pub region: String,
    /// Where transcripts go.
    pub transcripts: BucketUrl,
    /// Where checkpoints go.
    pub checkpoints: BucketUrl,
}

/// `s3://BUCKET/PREFIX`, in characters that need no escaping anywhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BucketUrl {
    bucket: String,
    /// Empty, or ends in a slash.
    prefix: String,
}

impl BucketUrl {
    /// The bucket's name.
    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    /// What the name of every object here starts with.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// A folder below this one.
    #[must_use]
    pub(crate) fn join(&self, folder: &str) -> Self {
        Self { bucket: self.bucket.clone(), prefix: format!("{}{folder}/", self.prefix) }
    }
}

impl FromStr for BucketUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const LONGEST: usize = 512;

        let path = text.trim().strip_prefix("s3://").ok_or("give s3://BUCKET/PREFIX")?;
        let path = format!("{}/", path.trim_end_matches('/'));
        let is_plain = |part: &str| {
            part.starts_with(|first: char| first != '.')
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let parts = path.split_once('/').filter(|_| path.split_terminator('/').all(is_plain));
        match parts {
            _ if path.len() > LONGEST => Err("it may have at most 512 characters"),
            Some((bucket, prefix)) => Ok(Self { bucket: bucket.into(), prefix: prefix.into() }),
            None => Err("each part may have only letters, digits, -, _ and, after its start, dots"),
        }
    }
}

impl fmt::Display for BucketUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket, self.prefix)
    }
}

impl TryFrom<String> for BucketUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<BucketUrl> for String {
    fn from(url: BucketUrl) -> Self {
        url.to_string()
    }
}
