//! What someone can do who has the vault's folder, its host key included.

use audit_vault::ledger::{Frontier, SigningKey};
use sha2::{Digest, Sha256};

use super::{Sandbox, Value, json};

impl Sandbox {
    pub fn host_key(&self) -> SigningKey {
        let file: toml::Table = toml::from_slice(&self.read("vault/host.key")).unwrap();
        let [secret, public] = ["secret", "public"].map(|key| file[key].as_str().unwrap());
        SigningKey::from_parts(secret, public).unwrap()
    }

    /// Appends a well-formed entry, and leaves the checkpoint as it is.
    pub fn forge_entry(&self, record: &Value, task: Option<&str>, detail: Option<&Value>) {
        let detail = detail.map(Value::to_string);
        let digest = detail.as_ref().map(|detail| hex::encode(Sha256::digest(detail)));
        let leaf = json!({"at": "2026-03-01T00:00:00.000Z", "record": record, "detail": digest});
        let (mut tree, leaf) = (self.tree(), leaf.to_string());
        let kind = record.as_object().unwrap().keys().next();
        let row = (tree.size(), kind, task, tree.push(leaf.as_bytes()), leaf, detail);
        self.sql().execute("INSERT INTO ledger VALUES (?, ?, ?, NULL, ?, ?, ?)", row).unwrap();
    }

    /// Has the host sign the ledger as it stands.
    pub fn forge_checkpoint(&self) {
        let host = self.host_key();
        let note = host.sign_checkpoint(&host.public().name(), self.tree().checkpoint()).unwrap();
        self.sql()
            .execute("UPDATE checkpoints SET note = ? WHERE signer = 'host'", [note])
            .unwrap();
    }

    fn tree(&self) -> Frontier {
        let (database, mut tree) = (self.sql(), Frontier::default());
        let mut leaves = database.prepare("SELECT leaf FROM ledger ORDER BY idx").unwrap();
        for leaf in leaves.query_map([], |row| row.get::<_, String>(0)).unwrap() {
            tree.push(leaf.unwrap().as_bytes());
        }
        tree
    }
}
