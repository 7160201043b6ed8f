//! The vault's secrets. The keyring is an age identity file, with the rest in comments.

use age::secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::permit::Claim;
use super::unseal::Identities;
use crate::error::{Error, Result};
use crate::ledger::SigningKey;
use crate::model::{Digest, Id, Name};
use crate::redact::{Clear, Redactor};
use crate::seal::Label;

#[derive(Clone)]
pub(super) struct Keyring {
    pub identities: Identities,
    pub signing: SigningKey,
    /// Hashed with each reviewer's passphrase, so that the database alone confirms no guess.
    pub pepper: Zeroizing<String>,
    /// Whom the next copies are for. It is in here, so that only a holder of the keys can add to it.
    pub slots: Vec<Slot>,
}

/// What it takes to write a copy of the keyring for one lock, without that lock at hand.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Slot {
    pub name: String,
    /// The lock's own public key, or that of the key in its key file.
    pub recipient: String,
    /// SHA-256 of its key file, if it has one.
    pub key_file: Option<Digest>,
}

impl Keyring {
    pub fn generate(origin: &str) -> Self {
        Self {
            identities: Identities([(0, age::pq::Identity::generate())].into()),
            signing: SigningKey::generate(&format!("{origin}/operator")),
            pepper: Zeroizing::new(Digest::random().to_string()),
            slots: Vec::new(),
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let comments = |name: &'static str| {
            text.lines().filter_map(move |line| {
                line.strip_prefix("# ")?.strip_prefix(name)?.strip_prefix(": ")
            })
        };
        let comment = |name| comments(name).next();
        let parse = || {
            let identities = text.lines().filter(|line| !line.starts_with('#'));
            let identities = comments("generation")
                .zip(identities)
                .map(|(number, identity)| number.parse().ok().zip(identity.parse().ok()));
            Some(Self {
                identities: Identities(identities.collect::<Option<_>>()?),
                signing: SigningKey::from_parts(comment("signing-key")?, comment("verifier-key")?)?,
                pepper: Zeroizing::new(comment("pepper")?.to_owned()),
                slots: comments("lock").map(serde_json::from_str).collect::<Result<_, _>>().ok()?,
            })
        };
        parse().ok_or_else(|| Error::failed("it is not a keyring"))
    }

    pub fn to_text(&self) -> Zeroizing<String> {
        let public = self.signing.public().to_string();
        let slots: Vec<_> =
            self.slots.iter().map(|slot| serde_json::json!(slot).to_string()).collect();
        // Newest first, since stock `age` tries them in turn.
        let identities: Vec<_> = (self.identities.0.iter().rev())
            .map(|(generation, identity)| (generation.to_string(), identity.to_string()))
            .collect();
        let mut parts = vec![
            "# audit-vault keyring\n# signing-key: ",
            self.signing.expose_secret(),
            "\n# verifier-key: ",
            &public,
            "\n# pepper: ",
            &self.pepper,
            "\n",
        ];
        for slot in &slots {
            parts.extend(["# lock: ", slot, "\n"]);
        }
        for (generation, identity) in &identities {
            parts.extend(["# generation: ", generation, "\n", identity.expose_secret(), "\n"]);
        }
        // `concat` allocates once, and so leaves no copy behind.
        Zeroizing::new(parts.concat())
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
    pub fn is_named(&self, claim: &Claim, label: &Label, host: Option<&Name>) -> bool {
        (claim.task == label.task
            || host.is_some_and(|host| claim.task == self.set_apart(host, label.task)))
            && (claim.project == label.project || claim.project == self.veil(&label.project))
    }
}
