//! The ways to unlock the keyring.

use std::fs;
use std::time::Instant;

use crate::support::*;

fn names(sandbox: &Sandbox) -> Vec<String> {
    column(&sandbox.rows("key list"), "name")
}

#[test]
fn a_lost_passphrase_is_replaced_with_the_recovery_key() {
    let (sandbox, logs) = (Sandbox::bare(), sample::claude());
    sandbox.write("old", "soon forgotten");
    sandbox.write("new", "better remembered");
    sandbox.ok("init --passphrase-file old --recovery-key spare");
    sandbox.ingest(&logs);
    assert_eq!(column(&sandbox.rows("key list"), "kind"), ["passphrase", "age-pq"]);
    assert_has(
        &sandbox.row("key check --identity spare"),
        json!({"name": "recovery", "decrypted": 1}),
    );
    assert_has(&sandbox.last_event(), json!({"action": "check-key", "cause": "recovery"}));

    let old_key_file = sandbox.read("vault/keyring/passphrase.key");
    sandbox.ok("key passwd --identity spare --new-passphrase-file new");
    assert_has(&sandbox.last_event(), json!({"action": "change-key", "outcome": "allowed"}));
    sandbox.fails(3, "key check --passphrase-file old");
    // The passphrase is not at hand, and is given the new key all the same.
    sandbox.ok("key rotate --identity spare --yes");
    let opened = sandbox.ok(&format!("open {} --reason test --passphrase-file new", logs[1].id));
    assert!(opened.contains(sample::SECRET));
    assert!(!sandbox.leaks("better remembered"));

    sandbox.write("vault/keyring/passphrase.key", old_key_file);
    assert!(sandbox.fails(3, "key check --passphrase-file old").contains("does not open it"));
}

#[test]
fn a_way_to_unlock_is_added_by_its_public_key_and_removed() {
    let sandbox = Sandbox::with(&sample::codex());
    let refusal = sandbox.fails(3, "key remove identity --identity key --yes");
    assert!(refusal.contains("the last way"), "{refusal}");
    assert_has(&sandbox.last_event(), json!({"action": "remove-key", "outcome": "denied"}));

    sandbox.write("team.pub", format!("\u{feff}# ours\r\n{}\r\n", sandbox.keygen("team")));
    let added = sandbox.row("key add team --recipient team.pub --identity key");
    assert_eq!(sandbox.row("key check --identity team")["fingerprint"], added["fingerprint"]);
    for (code, options, complaint) in [
        (1, "twin --new-identity team", "already unlocks the keyring, as team"),
        (1, "team --recovery spare", "already a way to unlock called team"),
        (1, "other --recovery key", "name a new file"),
        (2, "other --recipient team", "not a public key"),
        (2, "../other --recovery spare", "a name is"),
        (2, "other", "--new-passphrase-file"),
    ] {
        let said = sandbox.fails(code, &format!("key add {options} --identity key"));
        assert!(said.contains(complaint) && !said.contains("AGE-SECRET"), "{said}");
    }

    sandbox.fails(3, "key remove identity --identity key --yes");
    sandbox.fails(1, "key remove ../vault --identity key --yes");
    sandbox.fails(2, "key remove identity --identity team");
    sandbox.ok("key remove identity --identity team --dry-run");
    assert_eq!(names(&sandbox), ["identity", "team"]);
    sandbox.ok("key remove identity --identity team --yes");
    assert_eq!(names(&sandbox), ["team"]);
    sandbox.fails(3, "key check --identity key");
}

#[test]
fn a_file_of_several_identities_keeps_working_through_a_rotation() {
    let sandbox = Sandbox::with(&sample::codex());
    drop(["first", "second"].map(|name| sandbox.keygen(name)));
    sandbox.write("both", [sandbox.read("first"), sandbox.read("second")].join(&b'\n'));
    sandbox.ok("key add pair --new-identity both --identity key");
    sandbox.ok("key rotate --identity key --yes");
    for name in ["first", "second"] {
        let found = sandbox.row(&format!("key check --identity {name}"));
        assert_has(&found, json!({"name": "pair", "generation": 1}));
    }
}

#[test]
fn no_new_key_goes_to_a_lock_that_was_removed_or_planted() {
    let sandbox = Sandbox::with(&sample::codex());
    sandbox.ok("key add leaver --recovery leaver --identity key");
    let copies = ["identity", "leaver"].map(|name| format!("vault/keyring/{name}.age"));
    let [ours, theirs] = copies.each_ref().map(|path| sandbox.read(path));
    sandbox.ok("key remove leaver --identity key --yes");

    sandbox.write(&copies[1], theirs);
    assert!(
        sandbox.fails(1, "key rotate --identity key --yes").contains("vault key remove leaver")
    );
    sandbox.ok("key remove leaver --identity key --yes");

    // As a crash leaves it: their copy is gone, and ours still lists them.
    sandbox.write(&copies[0], &ours);
    sandbox.ok("key rotate --identity key --yes");
    assert_eq!(names(&sandbox), ["identity"]);
}

#[test]
fn a_copy_from_before_a_rotation_cannot_replace_the_newer_ones() {
    let sandbox = Sandbox::with(&sample::codex());
    sandbox.ok("key add --recovery spare --identity key");
    let old = sandbox.read("vault/keyring/identity.age");
    sandbox.ok("key rotate --identity key --yes");
    sandbox.write("vault/keyring/identity.age", old);
    for command in ["check", "rotate --yes", "add third --recovery third", "remove recovery --yes"]
    {
        assert!(sandbox.fails(1, &format!("key {command} --identity key")).contains("lacks key 1"));
    }
    sandbox.ok("key rotate --finish --identity spare --yes");
    sandbox.ok("verify --deep --identity key");
}

#[test]
fn a_kill_while_adding_or_removing_locks_nobody_else_out() {
    let (sandbox, mut random) = (Sandbox::with(&sample::codex()), fastrand::Rng::with_seed(3));
    sandbox.ok("key add --recovery spare --identity key");
    let add = format!("key add guest --recipient {} --identity key", sandbox.keygen("guest"));
    let started = Instant::now();
    sandbox.ok(&add);
    let whole = started.elapsed();
    for _ in 0..12 {
        let has_guest = fs::exists(sandbox.path("vault/keyring/guest.age")).unwrap();
        let line = if has_guest { "key remove guest --identity key --yes" } else { &add };
        Run::killed_after(&mut sandbox.command(line), whole.mul_f64(random.f64() * 1.3));

        let listed = names(&sandbox);
        sandbox.ok("key rotate --identity spare --yes");
        assert_eq!(names(&sandbox), listed);
        sandbox.ok("key check --identity key");
        let works = sandbox.run("key check --identity guest").code == Some(0);
        assert_eq!(works, listed.contains(&"guest".into()));
    }
}
