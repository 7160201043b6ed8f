//! Sealing, which takes only the public key.
//!
//! A sealed value is a standard age file. Inside it are one line of JSON, the [`Label`], and then
//! the content.

use std::io::Write;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::charter::Charter;
use crate::error::{Error, Result};
use crate::model::{Digest, Hex, Id, Salt};
use crate::redact::Clear;

/// What a sealed value says of itself. The gate believes this, and not the row that points to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    /// The task whose log it came from.
    pub task: Id,
    /// That task's project.
    pub project: Clear,
    /// The key of the message copy, or the id of the file.
    pub key: Id,
    /// The file's path below its client's home folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Hashed ahead of the content.
    pub salt: Salt,
}

impl Label {
    /// A freshly salted label.
    pub fn new(task: Id, project: &Clear, key: Id) -> Self {
        Self { task, project: project.clone(), key, name: None, salt: Salt::random() }
    }

    /// The hash that stands for the content in the clear.
    pub fn hash(&self, content: &[u8]) -> Digest {
        Digest::of(&[&self.salt.0, content])
    }

    /// Reads the label of a decrypted value, and says where its content starts.
    pub fn read(plaintext: &[u8]) -> Option<(Self, usize)> {
        let end = memchr::memchr(b'\n', plaintext)?;
        Some((serde_json::from_slice(&plaintext[..end]).ok()?, end + 1))
    }
}

/// The vault's public key.
#[derive(Clone)]
pub struct Sealer {
    recipient: age::pq::Recipient,
    generation: u32,
}

impl Sealer {
    /// The key that a charter says to seal to.
    pub fn new(charter: &Charter) -> Result<Self> {
        let recipient = (charter.recipient.parse())
            .map_err(|error| Error::unverified(format!("the vault's public key: {error}")))?;
        Ok(Self { recipient, generation: charter.generation })
    }

    /// Which of the vault's keys it is.
    pub fn generation(&self) -> u32 {
        self.generation
    }

    /// Makes an age file that only the keyring opens.
    pub fn seal(&self, label: &Label, content: &[u8]) -> Result<Vec<u8>> {
        seal(&self.recipient, label, content)
    }
}

/// The public key of someone outside the vault, such as an auditor.
pub struct Outsider {
    recipient: Box<dyn age::Recipient>,
    fingerprint: Id,
}

impl Outsider {
    /// Reads a native age recipient or an SSH key.
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        let recipient = recipient(text).ok_or_else(|| {
            Error::usage("--to is not a public key that content can be sealed to").hint("give an age1… recipient or an SSH public key; `age-keygen -y FILE` prints an identity's")
        })?;
        Ok(Self { recipient, fingerprint: fingerprint(text) })
    }

    /// The start of the SHA-256 of the key's text.
    pub fn fingerprint(&self) -> Id {
        self.fingerprint
    }

    /// Makes an age file that only they open.
    pub fn seal(&self, label: &Label, content: &[u8]) -> Result<Vec<u8>> {
        seal(&*self.recipient, label, content)
    }
}

/// Reads a native age recipient or an SSH key. A plugin's is refused, since a caller could then
/// choose a program for the server to run.
#[expect(deprecated, reason = "other people's keys are of whatever kind they have")]
pub(crate) fn recipient(text: &str) -> Option<Box<dyn age::Recipient + Send>> {
    fn parse<R: age::Recipient + FromStr + Send + 'static>(
        text: &str,
    ) -> Option<Box<dyn age::Recipient + Send>> {
        Some(Box::new(text.parse::<R>().ok()?))
    }

    let kinds = [
        parse::<age::pq::Recipient>,
        parse::<age::x25519::Recipient>,
        parse::<age::tag::Recipient>,
        parse::<age::tagpq::Recipient>,
        parse::<age::ssh::Recipient>,
    ];
    kinds.into_iter().find_map(|parse| parse(text))
}

/// The start of the SHA-256 of a public key's text.
pub(crate) fn fingerprint(recipient: &str) -> Id {
    let digest = Digest::of(&[recipient.as_bytes()]);
    Hex(std::array::from_fn(|index| digest.0[index]))
}

fn seal(recipient: &dyn age::Recipient, label: &Label, content: &[u8]) -> Result<Vec<u8>> {
    /// Room for age's header and our label, and for a tag on each 64 KiB.
    fn sealed_size(length: usize) -> usize {
        length + length / 4096 + 2560
    }

    let mut line = serde_json::to_vec(label).map_err(Error::failed)?;
    line.push(b'\n');
    let encryptor =
        age::Encryptor::with_recipients([recipient].into_iter()).map_err(Error::failed)?;
    let mut file = encryptor.wrap_output(Vec::with_capacity(sealed_size(content.len())))?;
    file.write_all(&line)?;
    file.write_all(content)?;
    Ok(file.finish()?)
}
