//! `vault init`, and the ways to unlock what it makes.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn says_what_is_at_stake() {
    let said = Sandbox::bare().ok("init --identity key");
    for warning in ["nobody can ever read", "plain text", "key add --recovery"] {
        assert!(said.contains(warning), "{said}");
    }
}

#[test]
fn everything_is_private_whatever_the_umask() {
    let sandbox = Sandbox::bare();
    let logs = sample::codex();
    sandbox.put(&logs);
    let script = r#"umask 0 && "$0" init --identity key --recovery-key vault.key && "$0" ingest &&
        "$0" open "$1" --identity key --reason test --transcript --out copy"#;
    Run::of(sandbox.program("/bin/sh").args(["-c", script, VAULT, &logs[0].id])).exits(0);

    for top in ["vault", "vault.key", "copy"] {
        for entry in walkdir::WalkDir::new(sandbox.path(top)).into_iter().map(Result::unwrap) {
            let mode = fs::metadata(entry.path()).unwrap().permissions().mode() & 0o777;
            assert_eq!(mode, if entry.file_type().is_dir() { 0o700 } else { 0o600 }, "{entry:?}");
        }
    }
}

#[test]
fn never_overwrites() {
    let sandbox = Sandbox::new();
    let contents = || -> Vec<_> {
        let files = files_below(&sandbox.path("")).into_iter();
        files.map(|file| (fs::read(&file).unwrap(), file)).collect()
    };
    let before = contents();
    for options in ["", "--vault other --keyring vault/keyring", "--vault other --recovery-key key"]
    {
        sandbox.fails(1, &format!("init --identity key {options}"));
        assert!(contents() == before, "`init {options}` changed a file");
    }
}

#[test]
fn needs_a_lock_and_leaves_nothing_without_one() {
    let sandbox = Sandbox::bare();
    assert!(sandbox.fails(2, "init").contains("--passphrase-file"));
    sandbox.write("blank", " \r\n");
    sandbox.fails(1, "init --passphrase-file blank");
    sandbox.fails(1, "init --identity missing");
    assert!(!sandbox.path("vault/vault.db").exists());
    sandbox.ok("init --identity key");
}

#[test]
fn the_default_folder_is_in_the_home_and_ignores_hashicorp_variables() {
    let sandbox = Sandbox::bare();
    let mut init = sandbox.command("init --identity key --json");
    let made = Run::of(init.env_remove("AUDIT_VAULT_DIR").env("VAULT_DIR", "theirs")).exits(0);
    let folder = std::path::PathBuf::from(text(&made.row()["vault"]));
    assert!(folder.starts_with(sandbox.path("")) && folder.ends_with("audit-vault"), "{folder:?}");
    assert!(folder.join("vault.db").is_file());
}

#[test]
fn a_passphrase_unlocks_however_an_editor_saved_it() {
    const PHRASE: &str = "grüne Pferde 电池 staple";
    let utf16 = |order: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{PHRASE}\r\n").encode_utf16().flat_map(order).collect()
    };
    let (sandbox, [log, _]) = (Sandbox::bare(), sample::codex());
    sandbox.write("phrase", PHRASE);
    sandbox.ok("init --passphrase-file phrase");
    sandbox.ingest(std::slice::from_ref(&log));
    let open = format!("open {} --reason test --passphrase-file phrase", log.id);

    let utf8 = format!("\u{feff}{PHRASE}\r\n").into_bytes();
    for saved in [utf8, utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        sandbox.write("phrase", saved);
        assert!(sandbox.ok(&open).contains("Fix the checkout."));
    }
    sandbox.write("phrase", "a wrong guess");
    sandbox.fails(3, &open);
    assert_eq!(sandbox.rows("trail --outcome denied").len(), 1);
    assert!(!sandbox.leaks(PHRASE) && !sandbox.leaks("a wrong guess"));
}

#[test]
fn the_recovery_key_unlocks_alone() {
    let (sandbox, logs) = (Sandbox::bare(), sample::claude());
    let made = sandbox.row("init --identity key --recovery-key spare");
    assert_has(&made, json!({"unlocked_by": ["identity", "recovery"]}));
    sandbox.ingest(&logs);
    fs::remove_file(sandbox.path("vault/keyring/identity.age")).unwrap();
    let opened = sandbox.ok(&format!("open {} --identity spare --reason test", logs[1].id));
    assert!(opened.contains(sample::SECRET));
}

#[test]
fn the_keyring_can_live_elsewhere() {
    let (sandbox, logs) = (Sandbox::bare(), sample::claude());
    sandbox.ok("init --identity key --keyring usb");
    assert!(!sandbox.path("vault/keyring").exists());
    sandbox.ingest(&logs);
    let open = format!("open {} --identity key --reason test", logs[1].id);
    assert!(sandbox.fails(1, &open).contains("--keyring"));
    assert!(sandbox.ok(&format!("{open} --keyring usb")).contains(sample::SECRET));
}

#[test]
fn a_recovery_key_can_be_added_once() {
    let logs = sample::codex();
    let sandbox = Sandbox::with(&logs);
    assert_eq!(sandbox.row("status")["recovery_key"], false);
    sandbox.ok("key add --recovery spare --identity key");
    assert_eq!(sandbox.last_event()["action"], "add-key");
    assert_eq!(sandbox.row("status")["recovery_key"], true);
    sandbox.ok(&format!("open {} --identity spare --reason test", logs[0].id));
    sandbox.fails(1, "key add --recovery another --identity key");
    assert!(!sandbox.path("another").exists());
}

#[test]
fn no_output_replaces_the_vault_or_a_key() {
    let sandbox = Sandbox::with(&sample::codex());
    std::os::unix::fs::symlink("vault", sandbox.path("link")).unwrap();
    for file in ["vault/vault.db", "link/vault.db", "vault/keyring/identity.age", "key"] {
        for command in ["export --format csv", "checkpoint"] {
            sandbox.fails(2, &format!("{command} --identity key --out {file}"));
        }
    }
    sandbox.ok("verify --deep --identity key");
}

#[test]
fn a_passphrase_unlocks_with_its_accents_in_either_form_and_locks_as_it_was_typed() {
    let [joined, apart] = ["gr\u{fc}ne Pferde", "gru\u{308}ne Pferde"];
    for (chosen, typed) in [(joined, apart), (apart, joined)] {
        let sandbox = Sandbox::bare();
        sandbox.write("phrase", chosen);
        sandbox.ok("init --passphrase-file phrase");
        sandbox.write("phrase", typed);
        sandbox.ok("key check --passphrase-file phrase");
        let stock = age::scrypt::Identity::new(chosen.into());
        age::decrypt(&stock, &sandbox.read("vault/keyring/passphrase.key")).unwrap();
    }
}
