//! Bundles, which an outsider checks with no vault.

use std::fs;

use crate::support::*;

const CHECK: &str = "verify --bundle bundle.tar --signer signer";

/// A home with no vault that has this one's signer, and an identity in `key` whose recipient is
/// returned.
fn auditor(sandbox: &Sandbox) -> (Sandbox, String) {
    let auditor = Sandbox::bare();
    auditor.write("signer", sandbox.signer());
    let recipient = auditor.keygen("key");
    (auditor, recipient)
}

/// All of a bundle's content, decrypted and unpacked.
fn opened(auditor: &Sandbox, bundle: &Bundle) -> Vec<Vec<u8>> {
    let open = |(_, file)| {
        let plaintext = auditor.decrypt("key", file).unwrap();
        let content = plaintext.splitn(2, |&byte| byte == b'\n').nth(1).unwrap();
        zstd::decode_all(content).unwrap_or_else(|_| content.to_vec())
    };
    bundle.content().into_iter().map(open).collect()
}

#[test]
fn verify_says_whether_a_bundle_is_complete() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    let (auditor, _) = auditor(&sandbox);
    for (filter, verdict) in [
        ("", "Complete: it proves that no entry was left out"),
        ("--until 2026-03-01", "Complete for entries"),
        ("--until 2020-01-01", "Partial"),
        ("--project shop", "Partial: it proves only that these entries exist"),
        (&format!("--tree {}", logs[2].id), "Partial"),
    ] {
        let bundle = sandbox.bundle(filter);
        auditor.write("bundle.tar", sandbox.read("bundle.tar"));
        assert!(auditor.ok(CHECK).contains(verdict), "{filter}");
        let complete = verdict.starts_with("Complete");
        assert_has(
            &auditor.row(CHECK),
            json!({"complete": complete, "entries": bundle.entries().len(), "content": 0}),
        );
    }
    auditor.fails(1, "verify --bundle . --signer signer");
    sandbox.bundle("");
    auditor.write("bundle.tar", sandbox.read("bundle.tar"));
    let sealed = sandbox.row("verify")["sealed"].clone();
    assert_has(&auditor.row(CHECK), json!({"without_detail": 1, "without_sealed": sealed}));
    assert!(auditor.ok(CHECK).contains("the detail of 1 entry"));
    assert!(!auditor.path("vault").exists());
    auditor.fails(2, "verify --bundle bundle.tar");
    auditor.write("signer", Sandbox::new().signer());
    assert!(auditor.fails(4, CHECK).contains("did not sign"));
}

#[test]
fn no_byte_or_file_of_a_bundle_can_change() {
    let sandbox = Sandbox::with(&[Codex::root(9).prompt("Fix it.").log()]);
    let (auditor, recipient) = auditor(&sandbox);
    let bundle = sandbox.bundle(&format!("--to {recipient} --reason test --identity key"));
    let archive = sandbox.read("bundle.tar");
    let exits = |code, case: &str, bytes: &[u8]| {
        auditor.write("bundle.tar", bytes);
        let run = auditor.run(CHECK);
        assert_eq!(run.code, Some(code), "{case}: {}", run.stderr);
    };
    exits(0, "repacked", &bundle.pack());
    for (code, name, payload) in [
        (0, "./", ""),
        (0, "./entries/", ""),
        (0, "content", ""),
        (4, "content", "x"),
        (4, "extra/", ""),
        (4, "../extra", "x"),
    ] {
        let (mut header, mut start) = (tar::Header::new_ustar(), tar::Builder::new(Vec::new()));
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(tar::EntryType::Directory);
        header.set_size(payload.len() as u64);
        header.set_cksum();
        start.append(&header, payload.as_bytes()).unwrap();
        exits(code, name, &[&start.get_ref()[..], &archive].concat());
    }

    // Two in every block, and so in every header, file and stretch of padding.
    let mut random = fastrand::Rng::with_seed(4);
    for start in (0..archive.len()).step_by(256) {
        let (at, mut flipped) = (start + random.usize(..256), archive.clone());
        flipped[at] ^= 1 << random.u8(..8);
        exits(4, &format!("byte {at}"), &flipped);
    }
    for name in bundle.0.keys() {
        let mut altered = bundle.clone();
        let bytes = altered.0.remove(name).unwrap();
        exits(4, &format!("{name} dropped"), &altered.pack());
        altered.0.insert(format!("{name}2"), bytes.clone());
        exits(4, &format!("{name} renamed"), &altered.pack());
        altered.0.insert(name.clone(), bytes);
        exits(4, &format!("{name} copied"), &altered.pack());
    }
    exits(4, "cut", &archive[..archive.len() / 2]);
    exits(4, "twice", &archive.repeat(2));
    exits(4, "empty", b"");
}

#[test]
fn content_takes_a_reason_and_the_key_and_is_logged_as_an_open_of_each_task() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    let (auditor, recipient) = auditor(&sandbox);
    sandbox.write("auditor.pub", format!("# the auditor\n{recipient}\n"));
    sandbox.keygen("other");
    for (code, options) in [
        (2, "--to auditor.pub --identity key"),
        (2, "--to nonsense --identity key --reason test"),
        (3, "--to auditor.pub --reason test"),
        (3, "--to auditor.pub --identity other --reason test"),
    ] {
        sandbox.fails(code, &format!("export --format bundle --out bundle.tar {options}"));
        assert!(!sandbox.path("bundle.tar").exists());
    }

    let bundle = sandbox.bundle("--project billing --to auditor.pub --identity key --reason Audit");
    let content = opened(&auditor, &bundle);
    assert!(content.contains(&sample::BRIEF.into()));
    assert!(sandbox.decrypt("key", bundle.content()[0].1).is_err());
    for (log, held) in logs.iter().zip([false, false, true, true]) {
        assert_eq!(content.contains(&log.bytes), held);
        let opens =
            sandbox.rows(&format!("trail --action open --outcome allowed --task {}", log.id));
        assert_eq!(column(&opens, "reason"), ["Audit"][..held.into()]);
    }
    // The home is the temporary folder too.
    let files = files_below(&sandbox.path("")).into_iter();
    for file in files.filter(|file| logs.iter().all(|log| !file.ends_with(&log.path))) {
        let bytes = fs::read(&file).unwrap();
        assert!(
            !contains(&bytes, sample::SECRET) && !contains(&bytes, sample::TOOL_OUTPUT),
            "{file:?}"
        );
    }
}

#[test]
fn a_period_that_cuts_a_task_gives_its_messages_and_not_its_transcript() {
    let mut root = Codex::root(9);
    let sandbox = Sandbox::with(&[root.prompt("Early.").reply("Done.").prompt("Late.").log()]);
    let (auditor, recipient) = auditor(&sandbox);
    let since = text(&sandbox.show(&root.id)["messages"][2]["at"]);
    let bundle =
        sandbox.bundle(&format!("--since {since} --to {recipient} --identity key --reason test"));
    assert_eq!(opened(&auditor, &bundle), [b"Late."]);
}

#[test]
fn an_approval_is_for_its_period_and_no_wider() {
    let policy = grant("alice", "export", "*")
        + &grant("alice", "open", "*")
        + &grant("bob", "approve", "*")
        + "[projects.billing]\napprovals = 1\n";
    let sandbox = Sandbox::governed(&policy, &sample::all());
    let server = Server::start(&sandbox);
    let [alice, bob] = ["alice", "bob"].map(|name| server.enrol(name));
    let (_, recipient) = auditor(&sandbox);
    let export = |period: &str| {
        format!("export --format bundle --project billing --reason test --to {recipient} {period}")
    };
    alice.fails(3, &export("--since 2001-01-01 --until 2099-01-01"));
    let request = sandbox.last_event()["index"].clone();
    assert!(bob.ok("requests").contains("2099-01-01"));
    bob.ok(&format!("approve {request}"));
    for wider in
        ["", "--since 2001-01-01", "--until 2099-01-01", "--since 2000-01-01 --until 2099-01-01"]
    {
        alice.fails(3, &export(wider));
    }
    alice.ok(&export("--since 2002-01-01 --until 2098-01-01 --out bundle"));
}

#[test]
fn content_obeys_grants_and_an_approval_is_for_one_recipient() {
    let policy = grant("alice bob", "export", "*")
        + &grant("alice carol", "open", "billing")
        + &grant("bob", "approve", "billing")
        + "[projects.billing]\napprovals = 1\n";
    let sandbox = Sandbox::governed(&policy, &sample::all());
    let server = Server::start(&sandbox);
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| server.enrol(name));
    let (auditor, recipient) = auditor(&sandbox);
    let billing = format!("--project billing --reason test --to {recipient}");
    let refused = |who: &Reviewer, options: &str, outcome: &str| {
        who.fails(3, &format!("export --format bundle {options}"));
        let event = sandbox.last_event();
        assert_eq!(event["outcome"], outcome, "{event}");
        event["index"].clone()
    };
    refused(&bob, &billing, "denied");
    refused(&carol, &billing, "denied");
    refused(&alice, &billing.replace("billing", "shop"), "denied");
    bob.ok(&format!("approve {}", refused(&alice, &billing, "pending")));
    refused(&alice, &billing.replace(&recipient, &alice.keygen("own")), "pending");
    refused(&alice, &billing.replace("--project billing", ""), "denied");
    assert!(sandbox.rows("trail --action open --outcome allowed").is_empty());
    assert!(opened(&auditor, &alice.bundle(&billing)).contains(&sample::BRIEF.into()));
}

#[test]
fn a_bundle_in_a_pipe_is_refused_since_it_is_read_twice() {
    let sandbox = Sandbox::with(&sample::codex());
    sandbox.bundle("");
    sandbox.write("signer", sandbox.signer());
    let script = r#"/bin/cat bundle.tar | "$0" verify --bundle /dev/stdin --signer signer"#;
    let run = Run::of(sandbox.program("/bin/sh").args(["-c", script, VAULT])).exits(1);
    assert!(run.stderr.contains("not a plain file"), "{}", run.stderr);
}
