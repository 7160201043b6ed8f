//! `vault open`

use sha2::{Digest, Sha256};

use crate::support::*;

#[test]
fn gives_a_tasks_messages_with_hashes_that_cover_them() {
    let [root, child] = sample::claude();
    let sandbox = Sandbox::with(&[root.clone(), child.clone()]);
    assert_eq!(
        column(&sandbox.open(&child.id), "text"),
        [sample::BRIEF, "Two invoices are wrong."]
    );
    let messages = sandbox.open(&root.id);
    assert_has(&messages[0], json!({"kind": "prompt", "from": "user"}));
    assert_has(&messages[3], json!({"kind": "result", "to": "user"}));
    for message in &messages {
        let salted = [hex::decode(text(&message["salt"])).unwrap(), text(&message["text"]).into()];
        assert_eq!(message["hash"], hex::encode(Sha256::digest(salted.concat())));
    }
    let shown = sandbox.show(&root.id);
    assert_eq!(column(items(&shown["messages"]), "hash"), column(&messages, "hash"));
}

#[test]
fn needs_a_reason_and_a_key() {
    let logs = sample::codex();
    let sandbox = Sandbox::with(&logs);
    for (code, options, hint) in [
        (2, "--identity key", "--reason"),
        (2, "--identity key --reason ' '", "--reason"),
        (3, "--reason test", "--identity"),
    ] {
        let complaint = sandbox.fails(code, &format!("open {} {options}", logs[0].id));
        assert!(complaint.contains(hint), "{complaint}");
    }
}

#[test]
fn explains_what_the_provider_encrypted() {
    let logs = sample::codex();
    let printed =
        Sandbox::with(&logs).ok(&format!("open {} --identity key --reason test", logs[1].id));
    assert!(printed.contains("Only the provider can read it"), "{printed}");
}

#[test]
fn escapes_control_characters_except_in_json_and_transcripts() {
    const HOSTILE: &str = "Look\u{1b}[2J\u{7}\r\u{9b}\u{202e} away";
    let log = Codex::root_with(9, json!({"cwd": HOSTILE})).prompt(HOSTILE).log();
    let (sandbox, id) = (Sandbox::with(std::slice::from_ref(&log)), &log.id);
    let open = format!("open {id} --identity key --reason '{HOSTILE}'");
    for line in [&open, &format!("show {id}"), "list", "tree", "trail"] {
        let printed = sandbox.ok(line);
        assert!(printed.contains("Look"), "{printed}");
        assert!(!printed.contains(['\u{1b}', '\u{7}', '\r', '\u{9b}', '\u{202e}']), "{printed:?}");
    }
    assert_eq!(sandbox.open(id)[0]["text"], HOSTILE);
    assert_eq!(sandbox.transcript(id), log.bytes);
}

#[test]
fn out_restores_a_tree_with_its_side_files_and_overwrites_nothing() {
    let mut root = Claude::session(9);
    let mut child = root.user("Go.").spawn("toolu_1", "Count.").agent("a0123456789abcdef");
    let logs = [
        root.log(),
        root.side_file("/tool-results/big.txt", "").holding(b"\0\xff not text"),
        child.user("Count.").log(),
        child.side_file(".meta.json", json!({"toolUseId": "toolu_1"})),
    ];
    let sandbox = Sandbox::with(&logs);
    let open =
        format!("open {} --tree --transcript --out copy --identity key --reason test", root.id);
    sandbox.ok(&open);
    assert_eq!(files_below(&sandbox.path("copy")).len(), logs.len());
    let copy = |log: &Log| log.path.replace(".claude", "copy");
    logs.iter().for_each(|log| assert_eq!(sandbox.read(copy(log)), log.bytes, "{}", log.path));

    sandbox.write(copy(&logs[0]), "mine");
    sandbox.fails(1, &open);
    assert_eq!(sandbox.read(copy(&logs[0])), b"mine");
}

#[test]
fn a_link_among_the_side_files_is_not_followed() {
    let (sandbox, mut root) = (Sandbox::new(), Claude::session(9));
    let side = root.user("Go.").side_file("/tool-results/real.txt", "output");
    sandbox.put(&[root.log(), side.clone()]);
    let link = sandbox.path(side.path.replace("real", "link"));
    std::os::unix::fs::symlink(sandbox.path("key"), link).unwrap();
    assert_has(&sandbox.row("ingest"), json!({"files_recorded": 2, "files_skipped": 1}));
}
