//! Checkpoints, inclusion proofs and `verify --deep`.

use audit_vault::ledger::{Frontier, SigningKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use crate::support::*;

/// Edits the database, then hashes and signs the ledger afresh, as anyone with `host.key` can.
fn rewrite(sandbox: &Sandbox, edit: &str) {
    let (database, mut tree) = (sandbox.sql(), Frontier::default());
    database.execute_batch(edit).unwrap();
    let mut query = database.prepare("SELECT leaf FROM ledger ORDER BY idx").unwrap();
    let leaves = query.query_map([], |row| row.get(0)).unwrap();
    for leaf in leaves.collect::<Result<Vec<String>, _>>().unwrap() {
        let row = (tree.size(), tree.push(leaf.as_bytes()));
        database.execute("UPDATE ledger SET hashes = ?2 WHERE idx = ?1", row).unwrap();
    }
    let file: toml::Table = toml::from_slice(&sandbox.read("vault/host.key")).unwrap();
    let [secret, public] = ["secret", "public"].map(|key| file[key].as_str().unwrap());
    let host = SigningKey::from_parts(secret, public).unwrap();
    let note = host.sign_checkpoint(&host.public().name(), tree.checkpoint()).unwrap();
    database.execute("UPDATE checkpoints SET note = ? WHERE signer = 'host'", [note]).unwrap();
}

#[test]
fn a_checkpoint_holds_as_the_vault_grows_however_it_was_saved() {
    let sandbox = Sandbox::with(&sample::codex());
    let note = sandbox.ok("checkpoint");
    sandbox.ingest(&sample::claude());
    let windows = note.replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [&note, &windows, &format!("\u{feff}{windows}"), note.trim()].map(Vec::from);
    for bytes in saved.into_iter().chain([utf16]) {
        sandbox.write("kept", bytes);
        assert!(sandbox.ok("verify --checkpoint kept").contains("only grown since kept"));
    }
    sandbox.ok("checkpoint --out latest");
    assert_ne!(sandbox.row("verify --checkpoint kept")["unanchored"], 0);
    assert_eq!(sandbox.row("verify --checkpoint kept --checkpoint latest")["unanchored"], 0);

    for bad in [note.replacen('\n', "\n1", 1), Sandbox::new().ok("checkpoint"), String::new()] {
        sandbox.write("bad", bad);
        sandbox.fails(4, "verify --checkpoint latest --checkpoint bad");
    }
    sandbox.write("bad", sandbox.ok("prove --entry 0"));
    assert!(sandbox.fails(4, "verify --checkpoint bad").contains("bad is not a checkpoint"));
}

#[test]
fn a_checkpoint_catches_what_the_host_key_can_hide() {
    let cut = "DELETE FROM ledger WHERE idx = (SELECT max(idx) FROM ledger)";
    let edit = r#"UPDATE ledger SET leaf = replace(leaf, '"csv"', '"html"')"#;
    for (how, complaint) in [(cut, "cut short"), (edit, "rewritten"), ("restore", "rolled back")] {
        let sandbox = Sandbox::with(&sample::codex());
        sandbox.sql().execute("VACUUM INTO ?", [sandbox.path("old.db").to_str()]).unwrap();
        sandbox.ok("export --format csv");
        sandbox.ok("checkpoint --out kept");
        match how {
            "restore" => sandbox.write("vault/vault.db", sandbox.read("old.db")),
            _ => rewrite(&sandbox, how),
        }
        sandbox.ok("verify");
        assert!(sandbox.fails(4, "verify --checkpoint kept").contains(complaint), "{how}");
        sandbox.ingest(&sample::claude());
        assert!(sandbox.fails(4, "verify --checkpoint kept").contains("rewritten"), "{how}");
    }
}

#[test]
fn deep_verification_is_the_operators_and_is_logged() {
    let sandbox = Sandbox::governed(&grant("alice", "list open trail export", "*"), &sample::all());
    let found = sandbox.row("verify --deep --identity key");
    assert_eq!(found["decrypted"], found["sealed"]);
    let logged = |actor, outcome| {
        let wanted = json!({"actor": actor, "action": "verify-deep", "outcome": outcome});
        assert_has(&sandbox.last_event(), wanted);
    };
    logged("operator", "allowed");
    sandbox.keygen("other");
    sandbox.fails(3, "verify --deep --identity other");
    logged("anonymous", "denied");

    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    alice.ok("verify");
    alice.fails(3, "verify --deep");
    logged("alice", "denied");
}

#[test]
fn only_deep_verification_catches_a_value_swapped_with_the_host_key() {
    let sandbox = Sandbox::with(&sample::codex());
    let first = "SELECT value FROM sealed ORDER BY idx";
    let value: Vec<u8> = sandbox.sql().query_row(first, [], |row| row.get(0)).unwrap();
    let (digest, last) = (hex::encode(Sha256::digest(value)), "(SELECT max(idx) FROM sealed)");
    let swap = format!(
        "UPDATE sealed SET value = ({first}) WHERE idx = {last};
        UPDATE ledger SET leaf = json_set(leaf, '$.sealed', '{digest}') WHERE idx = {last}"
    );
    rewrite(&sandbox, &swap);
    sandbox.ok("verify");
    sandbox.fails(4, "verify --deep --identity key");
    assert_has(&sandbox.last_event(), json!({"action": "verify-deep", "outcome": "failed"}));
}

#[test]
fn a_proof_checks_with_no_vault_and_no_line_of_it_can_change() {
    let logs = sample::all();
    let (sandbox, auditor) = (Sandbox::with(&logs), Sandbox::bare());
    auditor.write("signer", sandbox.ok("checkpoint --signer"));
    let (task, check) = (sandbox.show(&logs[3].id), "verify --proof proof --signer signer");
    let message = &sandbox.show(&logs[2].id)["messages"][0];
    for (what, holds) in [
        (&*logs[3].id, text(&task["id"])),
        (&text(&message["id"]), text(&message["hash"])),
        ("--entry 0", "charter".to_owned()),
    ] {
        auditor.write("proof", sandbox.ok(&format!("prove {what}")).replace('\n', "\r\n"));
        assert!(text(&auditor.row(check)["leaf"]).contains(&holds), "{what}");
    }
    auditor.fails(4, &format!("verify --proof proof --signer {}", Sandbox::new().signer()));
    auditor.fails(2, "verify --proof proof");
    sandbox.fails(1, "prove --entry 9999");
    sandbox.fails(1, "prove ffffffff");

    let proof = sandbox.ok("prove --entry 0");
    let leaf = text(&sandbox.row("prove --entry 0")["leaf"]);
    let other_leaf = proof.replace(&BASE64_STANDARD.encode(leaf), &BASE64_STANDARD.encode("{}"));
    let dropped =
        proof.split_inclusive('\n').map(|line| proof.replacen(&format!("\n{line}"), "\n", 1));
    for altered in dropped.skip(1).chain([other_leaf, proof.replace("index 0", "index 1")]) {
        auditor.write("proof", altered);
        auditor.fails(4, check);
    }
}

#[test]
fn a_messages_proof_holds_the_hash_that_show_prints() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    for log in &logs {
        for message in items(&sandbox.show(&log.id)["messages"]) {
            let proof = sandbox.row(&format!("prove {}", text(&message["id"])));
            assert!(
                text(&proof["leaf"]).contains(&text(&message["hash"])),
                "{message}\n{}",
                proof["leaf"]
            );
        }
    }
}

#[test]
fn a_reviewer_proves_only_what_they_may_list() {
    let logs = sample::all();
    let sandbox = Sandbox::governed(&grant("alice", "list", "shop"), &logs);
    let server = Server::start(&sandbox);
    let [alice, nobody] = ["alice", "nobody"].map(|name| server.enrol(name));
    assert_eq!(nobody.signer(), sandbox.signer());
    alice.ok(&format!("prove {}", logs[0].id));
    let message = text(&sandbox.show(&logs[2].id)["messages"][0]["id"]);
    for what in [&logs[2].id, &message, "--entry 0"] {
        alice.fails(3, &format!("prove {what}"));
    }
}
