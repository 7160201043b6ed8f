//! Ids, digests, salts and other bytes.

use std::fmt;
use std::io::{self, Read, Write};
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand_core::{OsRng, RngCore};
use sha2::{Digest as _, Sha256};

/// A few bytes that are written in hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hex<const N: usize>(pub [u8; N]);

/// Names a task, message, call or file. Made from source coordinates, never from what was said.
pub type Id = Hex<10>;
/// A SHA-256 digest.
pub type Digest = Hex<32>;
/// Randomness that stops a digest from confirming a guess.
pub type Salt = Hex<16>;

impl<const N: usize> Hex<N> {
    /// Fresh bytes from the operating system.
    pub fn random() -> Self {
        let mut bytes = [0; N];
        OsRng.fill_bytes(&mut bytes);
        Self(bytes)
    }
}

impl Id {
    /// The id of a coordinate that stands on its own.
    pub fn of(namespace: &str, name: impl AsRef<[u8]>) -> Self {
        Self::from_parts(namespace.as_bytes(), name.as_ref())
    }

    /// The id of a coordinate that is unique only within this one.
    #[must_use]
    pub fn child(self, name: impl AsRef<[u8]>) -> Self {
        Self::from_parts(&self.0, name.as_ref())
    }

    /// Enough of the id to tell tasks apart on a screen.
    pub fn short(self) -> String {
        hex::encode(&self.0[..5])
    }

    fn from_parts(scope: &[u8], name: &[u8]) -> Self {
        let digest = Digest::of(&[scope, b"\0", name]);
        Self(std::array::from_fn(|index| digest.0[index]))
    }
}

impl Digest {
    /// SHA-256 over the parts, one after another.
    pub fn of(parts: &[&[u8]]) -> Self {
        Self(parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into())
    }

    /// Copies a stream, and returns its SHA-256.
    pub fn of_copy(mut from: impl Read, mut to: impl Write) -> io::Result<Self> {
        const STRETCH: u64 = 1 << 20;

        let (mut hasher, mut buffer) = (Sha256::new(), Vec::new());
        while (&mut from).take(STRETCH).read_to_end(&mut buffer)? > 0 {
            hasher.update(&buffer);
            to.write_all(&buffer)?;
            buffer.clear();
        }
        Ok(Self(hasher.finalize().into()))
    }

    /// SHA-256 over some ids, one after another.
    pub fn of_ids<'a>(ids: impl IntoIterator<Item = &'a Id>) -> Self {
        Self::of(&ids.into_iter().map(|id| &id.0[..]).collect::<Vec<_>>())
    }
}

impl<const N: usize> Default for Hex<N> {
    fn default() -> Self {
        Self([0; N])
    }
}

impl<const N: usize> fmt::Display for Hex<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = [[0; 2]; N];
        hex::encode_to_slice(self.0, digits.as_flattened_mut()).map_err(|_| fmt::Error)?;
        f.pad(str::from_utf8(digits.as_flattened()).map_err(|_| fmt::Error)?)
    }
}

impl<const N: usize> fmt::Debug for Hex<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<const N: usize> FromStr for Hex<N> {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; N];
        hex::decode_to_slice(text, &mut bytes)?;
        Ok(Self(bytes))
    }
}

super::serde_as_text!(Hex<const N>);

/// Any number of bytes, which are written in base64.
#[derive(Clone, Debug)]
pub struct Bytes(pub Vec<u8>);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl FromStr for Bytes {
    type Err = base64::DecodeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}

super::serde_as_text!(Bytes);
