//! Checkpoints, proofs and exports, as an outsider's tools see them.

use std::collections::BTreeSet;

use audit_vault::ledger::EntryKind;
use audit_vault::model::Act;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::ValueEnum;
use sha2::{Digest, Sha256};

use crate::seaweed::Seaweed;
use crate::stock;
use crate::support::*;

#[test]
#[ignore = "needs Debian's golang-go and golang-golang-x-mod-dev"]
fn go_accepts_checkpoints_and_proofs_and_rejects_altered_ones() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    sandbox.write("tlogcheck.go", include_str!("tlogcheck.go"));
    let variables = [
        ("GO111MODULE", "off"),
        ("GOPATH", "/usr/share/gocode"),
        ("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go")),
    ];
    Run::of(stock(&sandbox, "go").args(["build", "tlogcheck.go"]).envs(variables)).exits(0);
    let (signer, stranger) = (sandbox.signer(), Sandbox::new().signer());
    let check = |signer: &str, kind: &str, input: &str| {
        sandbox.write("input", input);
        let program = sandbox.path("tlogcheck");
        Run::of(sandbox.program(program.to_str().unwrap()).args([signer, kind, "input"]))
    };

    let (note, proof) = (sandbox.ok("checkpoint"), sandbox.ok(&format!("prove {}", logs[3].id)));
    let bundle = sandbox.bundle("");
    let file = |name: &str| String::from_utf8(bundle.0[name].clone()).unwrap();
    sandbox.write("checkpoint.note", file("checkpoint.note"));
    let (manifest, entries) = (file("manifest.note"), file("entries/000001.jsonl"));
    let (lines, zeros): (Vec<_>, _) = (proof.lines().collect(), BASE64_STANDARD.encode([0; 32]));
    for (kind, input, edits) in [
        ("checkpoint", &note, &[("\n", "\n1"), (note.lines().nth(2).unwrap(), &zeros)][..]),
        ("proof", &proof, &[(lines[1], "extra e30="), (lines[2], "index 0"), (lines[3], &zeros)]),
        ("note", &manifest, &[("anonymous", "operator")]),
        (
            "entries",
            &entries,
            &[("shop", "shoq"), ("checkout", "checkin"), (":1,\"leaf", ":2,\"leaf")],
        ),
    ] {
        check(&signer, kind, input).exits(0);
        check(&stranger, kind, input).exits(1);
        for (old, new) in edits {
            check(&signer, kind, &input.replacen(old, new, 1)).exits(1);
        }
    }
    let checked = check(&signer, "entries", &entries).text();
    assert_eq!(checked.trim(), text(&sandbox.row("verify")["entries"]));
}

#[test]
#[ignore = "needs weed, curl, and python3 with tests/interop/requirements.txt"]
fn every_kind_of_event_is_valid_ocsf() {
    let (mut sandbox, store) = (eventful(), Seaweed::start());
    store.adopt(&mut sandbox, "");
    sandbox.write("phrase", "a passphrase");
    for command in [
        "add --new-passphrase-file phrase",
        "passwd --new-passphrase-file phrase",
        "remove passphrase",
        "check",
        "rotate",
    ] {
        sandbox.ok(&format!("key {command} --identity key --yes"));
    }
    sandbox.while_broken(|| sandbox.hook(json!({ "hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Agent", "tool_use_id": "t", "tool_input": { "prompt": "Go." } }))).exits(2);
    sandbox.run("ingest");
    let events = sandbox.export("ocsf");
    let seen = |field| -> BTreeSet<_> {
        events
            .iter()
            .filter_map(|event| event["unmapped"]["vault"][field].as_str())
            .map(str::to_owned)
            .collect()
    };
    assert_eq!(seen("action"), Act::value_variants().iter().map(ToString::to_string).collect());
    assert_eq!(
        seen("entry"),
        EntryKind::value_variants().iter().map(ToString::to_string).collect()
    );
    assert!(!having(&events, "type_uid", 600802).is_empty(), "an unparsed line");

    let validate = |events: &[Value]| {
        sandbox
            .write("events", events.iter().map(|event| format!("{event}\n")).collect::<String>());
        Run::of(stock(&sandbox, "python3").args(["-c", include_str!("ocsf_check.py"), "events"]))
    };
    assert_eq!(validate(&events).exits(0).text().trim(), events.len().to_string());
    let mut broken = events[0].clone();
    broken.as_object_mut().unwrap().remove("time");
    assert!(validate(&[broken]).exits(1).stderr.contains("'time' is a required property"));
}

/// A vault with every kind of entry, and every action of the trail.
fn eventful() -> Sandbox {
    let policy = grant("alice bob", "open approve break-glass export", "*")
        + "[projects.billing]\napprovals = 1\n";
    let logs = sample::all();
    let sandbox = Sandbox::governed(&policy, &logs);
    let mut changed = Codex::root(20);
    sandbox.ingest(&[Codex::root(20).prompt("A draft.").log()]);
    let mut unseen = changed.prompt("Start over.").spawn("helper", "Help.");
    changed.send("followup_task", &unseen, "More.").send("send_message", &unseen, "Hurry.");
    let torn = unseen.turn().log();
    sandbox.put(&[changed.log(), torn.holding([&*torn.bytes, b"not a record\n"].concat())]);
    sandbox.run("ingest");
    sandbox.ok("verify --deep --identity key");
    sandbox.ok("accept --identity key --reason test --yes");

    let server = Server::start(&sandbox);
    let [alice, bob] = ["alice", "bob"].map(|name| server.enrol(name));
    bob.ok(&format!("approve {}", alice.requests(&logs[2].id)));
    bob.ok(&format!("deny {} --reason test", alice.requests(&logs[3].id)));
    alice.reads(&logs[2].id);
    alice.reads(&format!("{} --break-glass", logs[3].id));
    alice.bundle(&format!("--project shop --reason test --to {}", alice.keygen("auditor")));
    alice.fails(3, "trail");
    alice.ok("logout");
    alice.fails(3, "login --passphrase-file guess");
    alice.ok("login --passphrase-file passphrase");
    bob.ok("passwd --passphrase-file passphrase --new-passphrase-file guess");
    sandbox.ok("reviewer remove bob --identity key");
    let host = sandbox.host("laptop", &server.url);
    host.ok("push");
    sandbox.ok("host remove laptop --identity key");
    host.fails(3, "push");
    assert_eq!(server.stop(), Some(0));
    for verb in ["add", "release"] {
        sandbox.ok(&format!("hold {verb} shop --reason test --identity key"));
    }
    sandbox.ok(&format!("erase {} --reason test --identity key --yes", changed.id));
    sandbox.apply("[projects.billing]\nretain = '1d'");
    sandbox.ok("prune --identity key --yes");
    sandbox.ok("sweep --older-than 0s --identity key --yes");
    sandbox.ok("backup backup.tar --identity key");
    std::fs::remove_dir_all(sandbox.path("vault")).unwrap();
    sandbox.ok("restore backup.tar --identity key");
    sandbox
}

#[test]
#[ignore = "needs tar, sha256sum and sqlite3"]
fn stock_programs_unpack_and_check_a_backup() {
    let sandbox = Sandbox::with(&sample::all());
    let made = sandbox.row("backup backup.tar --identity key");
    let script = "mkdir copy; cd copy; tar -xf ../backup.tar; sha256sum --quiet -c SHA256SUMS
                  tar -cf ../repacked.tar .; sqlite3 vault.db 'SELECT count(*) FROM ledger'";
    let entries = Run::of(stock(&sandbox, "sh").args(["-ec", script])).exits(0).text();
    assert_eq!(entries.trim(), text(&made["ledger"]["size"]));
    sandbox.ok("accept --vault copy --reason test --identity key --yes");
    sandbox.ok("restore repacked.tar --vault restored --identity key");
}

#[test]
#[ignore = "needs ssh-keygen and age 1.3"]
fn stock_age_opens_a_bundles_content_and_each_hash_matches() {
    let sandbox = Sandbox::with(&sample::all());
    for (key, keygen) in [
        ("classic", "age-keygen -o $0 && age-keygen -y $0 > $0.pub"),
        ("hybrid", "age-keygen -pq -o $0 && age-keygen -y $0 > $0.pub"),
        ("ssh", "ssh-keygen -q -t ed25519 -N '' -f $0"),
    ] {
        Run::of(stock(&sandbox, "sh").args(["-c", keygen, key])).exits(0);
        let bundle = sandbox.bundle(&format!("--to {key}.pub --reason test --identity key"));
        assert_eq!(sandbox.row("verify")["sealed"], bundle.content().len());
        for (record, file) in bundle.content() {
            sandbox.write("file.age", file);
            let plaintext =
                Run::of(stock(&sandbox, "age").args(["-d", "-i", key, "file.age"])).exits(0).stdout;
            let end = plaintext.iter().position(|&byte| byte == b'\n').unwrap();
            let label: Value = serde_json::from_slice(&plaintext[..end]).unwrap();
            let salt = hex::decode(text(&label["salt"])).unwrap();
            assert_eq!(
                record["hash"],
                hex::encode(Sha256::digest([&salt, &plaintext[end + 1..]].concat()))
            );
        }
    }
}
