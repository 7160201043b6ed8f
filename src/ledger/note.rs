//! Signed notes and checkpoints, as C2SP specifies them.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use signed_note::{Note, StandardSigner, StandardVerifier, Verifier, VerifierList};
use tlog_tiles::Hash;
use zeroize::Zeroizing;

use crate::error::{Error, Result};
use crate::model::{Digest, Hex, serde_as_text};

/// The size and root of the ledger at some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct Checkpoint {
    /// How many entries it covers.
    pub size: u64,
    /// The root of their tree.
    pub root: Digest,
}

/// Something that can be signed as one line of JSON.
pub trait Statement: Serialize + DeserializeOwned {
    /// The note's first line, which keeps one kind of statement from passing for another.
    const TITLE: &'static str;

    /// What a note says, with no look at its signature.
    fn unchecked(note: &str) -> Option<Self> {
        serde_json::from_str(note.lines().nth(1)?).ok()
    }
}

/// An Ed25519 key that signs notes.
#[derive(Clone)]
pub struct SigningKey {
    signer: StandardSigner,
    secret: Zeroizing<String>,
    public: PublicKey,
}

impl SigningKey {
    /// Makes a key. The name must have no spaces and no plus sign.
    pub fn generate(name: &str) -> Self {
        let (secret, public) = signed_note::generate_key(&mut rand_core::OsRng, name);
        Self::from_parts(&Zeroizing::new(secret), &public).expect("a key that was just made")
    }

    /// Reads a key from what [`Self::expose_secret`] and [`Self::public`] gave.
    pub fn from_parts(secret: &str, public: &str) -> Option<Self> {
        Some(Self {
            signer: StandardSigner::new(secret).ok()?,
            secret: Zeroizing::new(secret.to_owned()),
            public: public.parse().ok()?,
        })
    }

    /// The private key, as text.
    pub fn expose_secret(&self) -> &str {
        &self.secret
    }

    /// The key that checks its signatures.
    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// Signs a checkpoint of the log named `origin`.
    pub fn sign_checkpoint(&self, origin: &str, checkpoint: Checkpoint) -> Result<String> {
        self.sign_text(&format!("{origin}\n{}\n{}\n", checkpoint.size, Hash(checkpoint.root.0)))
    }

    /// Signs a statement.
    pub fn sign<S: Statement>(&self, statement: &S) -> Result<String> {
        let json = serde_json::to_string(statement).map_err(Error::failed)?;
        self.sign_text(&format!("{}\n{json}\n", S::TITLE))
    }

    fn sign_text(&self, text: &str) -> Result<String> {
        let unsigned = |error| Error::failed(format!("cannot sign {} bytes: {error}", text.len()));
        let mut note = Note::new(text.as_bytes(), &[]).map_err(unsigned)?;
        note.add_sigs(&[&self.signer]).map_err(unsigned)?;
        let bytes = note.to_bytes();
        // What could not be read back must not be stored.
        Note::from_bytes(&bytes).map_err(unsigned)?;
        String::from_utf8(bytes).map_err(Error::failed)
    }
}

/// A key that checks notes, written `name+id+key`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(String);

impl PublicKey {
    /// The name that its signatures carry.
    pub fn name(&self) -> String {
        self.verifier().name().to_owned()
    }

    /// The checkpoint in a note, if this key signed it and it is of the log named `origin`.
    pub fn open_checkpoint(&self, origin: &str, note: &str) -> Option<Checkpoint> {
        let parsed = tlog_tiles::Checkpoint::from_bytes(self.open_note(note)?.text()).ok()?;
        let checkpoint = Checkpoint { size: parsed.size(), root: Hex(parsed.hash().0) };
        (parsed.origin() == origin).then_some(checkpoint)
    }

    /// The statement in a note, if this key signed it.
    pub fn open<S: Statement>(&self, note: &str) -> Option<S> {
        let note = self.open_note(note)?;
        let json = note.text().strip_prefix(S::TITLE.as_bytes())?.strip_prefix(b"\n")?;
        serde_json::from_slice(json).ok()
    }

    fn open_note(&self, text: &str) -> Option<Note> {
        let note = Note::from_bytes(text.as_bytes()).ok()?;
        note.verify(&VerifierList::new(vec![Box::new(self.verifier())])).ok()?;
        Some(note)
    }

    fn verifier(&self) -> StandardVerifier {
        StandardVerifier::new(&self.0).expect("checked when it was parsed")
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for PublicKey {
    type Err = signed_note::VerifierError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        StandardVerifier::new(text).map(|_| Self(text.to_owned()))
    }
}

serde_as_text!(PublicKey);
