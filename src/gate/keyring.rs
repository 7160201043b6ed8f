//! The vault's secrets. The keyring is an age identity file, with the rest in comments.

use std::io::Read;

use age::secrecy::ExposeSecret;
use zeroize::Zeroizing;

use crate::error::{Error, Result};
use crate::ledger::{Entry, Record, SigningKey};
use crate::model::{Chunk, Digest, Id, MessageCopy, Name};
use crate::redact::{Clear, Redactor};
use crate::seal::Label;
use crate::store::{Claim, Permitted};

pub(super) struct Keyring {
    identity: age::pq::Identity,
    pub signing: SigningKey,
    /// Hashed with each reviewer's passphrase, so that the database alone confirms no guess.
    pub pepper: Zeroizing<String>,
}

/// A sealed value's content, which has been checked against its entry.
pub(super) struct Unsealed {
    pub entry: Entry,
    pub label: Label,
    pub content: Vec<u8>,
}

impl Keyring {
    pub fn generate(origin: &str) -> Self {
        Self {
            identity: age::pq::Identity::generate(),
            signing: SigningKey::generate(&format!("{origin}/operator")),
            pepper: Zeroizing::new(Digest::random().to_string()),
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let comment = |name: &str| {
            text.lines()
                .find_map(|line| line.strip_prefix("# ")?.strip_prefix(name)?.strip_prefix(": "))
        };
        Some(Self {
            identity: text.lines().find_map(|line| line.parse().ok())?,
            signing: SigningKey::from_parts(comment("signing-key")?, comment("verifier-key")?)?,
            pepper: Zeroizing::new(comment("pepper")?.to_owned()),
        })
    }

    pub fn to_text(&self) -> Zeroizing<String> {
        let (identity, public) = (self.identity.to_string(), self.signing.public().to_string());
        let parts = [
            "# audit-vault keyring\n# signing-key: ",
            self.signing.expose_secret(),
            "\n# verifier-key: ",
            &public,
            "\n# pepper: ",
            &self.pepper,
            "\n",
            identity.expose_secret(),
            "\n",
        ];
        // `concat` allocates once, and so leaves no copy behind.
        Zeroizing::new(parts.concat())
    }

    pub fn recipient(&self) -> String {
        self.identity.to_public().to_string()
    }

    /// The id of a host's copy of a task that was another's first. No outsider can work it out, and
    /// so none can pass a sealed value off as belonging to a task of their choice.
    pub fn set_apart(&self, host: &Name, task: Id) -> Id {
        self.peppered(&format!("task {host} {task}"))
    }

    /// Stands for a project's name that a host should have masked.
    pub fn veil(&self, project: &Clear) -> Clear {
        let id = self.peppered(&format!("project {project}"));
        Redactor::default().identifier(&format!("masked-{id}"))
    }

    fn peppered(&self, text: &str) -> Id {
        Id::of("peppered", Digest::of(&[self.pepper.as_bytes(), text.as_bytes()]).0)
    }

    /// Whether a label names the task and project that it was claimed for.
    fn is_named(&self, claim: &Claim, label: &Label, host: Option<&Name>) -> bool {
        (claim.task == label.task
            || host.is_some_and(|host| claim.task == self.set_apart(host, label.task)))
            && (claim.project == label.project || claim.project == self.veil(&label.project))
    }

    /// Decrypts a value, and gives it up only if it is the one that was permitted.
    pub fn unseal(&self, permitted: Permitted) -> Result<Unsealed> {
        let (entry, claim, file) = permitted.into_parts();
        let fault = |what: &dyn std::fmt::Display| {
            Error::unverified(format!("the sealed value of entry {} {what}", entry.index))
        };
        let mut content = Vec::with_capacity(file.len());
        age::Decryptor::new_buffered(&file[..])
            .and_then(|decryptor| decryptor.decrypt([&self.identity as _].into_iter()))
            .and_then(|mut plaintext| Ok(plaintext.read_to_end(&mut content)?))
            .map_err(|error| fault(&format_args!("cannot be decrypted: {error}")))?;
        drop(file);

        let (label, start) = Label::read(&content).ok_or_else(|| fault(&"has no label"))?;
        content.drain(..start);
        if !self.is_named(&claim, &label, entry.leaf.host.as_ref())
            || Some(label.key) != entry.leaf.record.key()
        {
            return Err(fault(&"belongs somewhere else"));
        }
        match entry.leaf.record {
            Record::Message(MessageCopy { hash, .. }) | Record::Chunk(Chunk { hash, .. })
                if hash == Some(label.hash(&content)) =>
            {
                Ok(Unsealed { entry, label, content })
            }
            _ => Err(fault(&"does not match its hash")),
        }
    }
}
