//! `vault backup` and `vault restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

const BACKUP: &str = "backup backup.tar --identity key";
const RESTORE: &str = "restore backup.tar --identity key";

/// Another machine, with only these of the sandbox's files.
fn fresh_home(sandbox: &Sandbox, files: &[&str]) -> Sandbox {
    let fresh = Sandbox::bare();
    files.iter().for_each(|name| fresh.write(name, sandbox.read(name)));
    fresh
}

fn partial_files(sandbox: &Sandbox) -> usize {
    let files = files_below(&sandbox.path(""));
    files.iter().filter(|file| file.to_string_lossy().contains("vault-partial")).count()
}

#[test]
fn a_backup_restores_on_a_fresh_home_folder() {
    let logs = sample::all();
    let sandbox = Sandbox::governed(&grant("alice", "open", "*"), &logs);
    sandbox.ok("key add --recovery spare --identity key");
    sandbox.write("checkpoint", sandbox.ok("checkpoint"));
    let made = sandbox.row(BACKUP);
    assert_has(&sandbox.last_event(), json!({"action": "backup", "index": made["entry"]}));
    assert_eq!(partial_files(&sandbox), 0);
    for secret in [sample::SECRET, sample::TOOL_OUTPUT, "AGE-SECRET-KEY"] {
        assert!(!contains(sandbox.read("backup.tar"), secret));
    }

    let fresh = fresh_home(&sandbox, &["backup.tar", "spare", "checkpoint"]);
    fresh.fails(3, RESTORE);
    fresh.ok("restore backup.tar --identity spare --dry-run");
    assert_eq!(files_below(&fresh.path("vault")), [] as [std::path::PathBuf; 0]);
    let restored = fresh.row("restore backup.tar --identity spare");
    assert_has(&restored, json!({"entries": made["ledger"]["size"], "missing": null}));
    assert_has(&fresh.last_event(), json!({"action": "restore", "actor": "operator"}));
    for file in files_below(&fresh.path("vault")).into_iter().chain([sandbox.path("backup.tar")]) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
    }
    let mode: String = fresh.sql().query_row("PRAGMA journal_mode", [], |row| row.get(0)).unwrap();
    assert_eq!(mode, "wal");

    fresh.write("key", sandbox.read("key"));
    fresh.ok("verify --deep --identity key --checkpoint checkpoint");
    assert_same(&fresh.contents(), &sandbox.contents(), "restored");
    assert_eq!(fresh.ingest(&logs)["messages"], 0);
    assert_eq!(fresh.ingest(&[Codex::root(20).prompt("More.").log()])["messages"], 1);
    let server = Server::start(&fresh);
    server.enrol("alice").reads(&logs[3].id);
}

#[test]
fn restoring_names_the_erasures_and_removals_that_it_undoes() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    let _ = ["alice", "bob"].map(|name| sandbox.invite(name));
    let (made, root) = (sandbox.row(BACKUP), sandbox.show(&logs[2].id)["id"].clone());
    sandbox.ok("reviewer remove bob --identity key");
    sandbox.ok("hold add shop --reason test --identity key");
    let receipt = sandbox.row(&format!("erase {} --reason test --identity key --yes", logs[3].id));
    assert_eq!(receipt["backups"]["entries"], json!([made["entry"]]));
    sandbox.write("checkpoint", sandbox.ok("checkpoint"));
    let missing = sandbox.row("verify")["entries"].as_u64().unwrap()
        - made["ledger"]["size"].as_u64().unwrap();
    sandbox.write("trail", format!("\u{feff}{}", sandbox.ok("trail --json").replace('\n', "\r\n")));
    sandbox.ok("export --format jsonl --out export");
    fs::rename(sandbox.path("vault"), sandbox.path("old")).unwrap();

    let counted = sandbox.row(&format!("{RESTORE} --dry-run --checkpoint checkpoint"));
    assert_has(&counted, json!({"missing": missing, "unexplained": missing, "undone": []}));
    for trail in ["trail", "export", "old"] {
        let named = sandbox.row(&format!("{RESTORE} --dry-run --trail {trail}"));
        assert_eq!(column(items(&named["undone"]), "action"), ["remove-reviewer", "hold", "erase"]);
        assert_eq!(named["unerased"], json!([root]));
    }
    let stranger = Sandbox::new();
    for (option, command) in [("--checkpoint", "checkpoint"), ("--trail", "trail --json")] {
        sandbox.write("foreign", stranger.ok(command));
        sandbox.fails(4, &format!("{RESTORE} {option} foreign"));
    }
    sandbox.fails(1, &format!("{RESTORE} --trail checkpoint"));

    let said = sandbox.ok(&format!("{RESTORE} --checkpoint checkpoint --trail old"));
    assert!(said.contains("vault reviewer remove bob") && !said.contains("remove alice"), "{said}");
    assert!(said.contains(&format!("vault erase {}", text(&root))), "{said}");
    sandbox.fails(4, "verify --checkpoint checkpoint");
}

#[test]
fn a_keyring_that_survived_is_kept_and_asked_about() {
    let (mut sandbox, logs) = (Sandbox::bare(), sample::claude());
    sandbox.set("AUDIT_VAULT_KEYRING", "keys");
    sandbox.ok("init --identity key");
    sandbox.ingest(&logs);
    sandbox.ok(BACKUP);
    sandbox.ok("key add --recovery spare --identity key");
    fs::rename(sandbox.path("vault"), sandbox.path("old")).unwrap();
    let open = format!("open {} --reason test --identity spare", logs[1].id);

    let unconfirmed = sandbox.run(&format!("{RESTORE} --json")).exits(2).row();
    assert!(unconfirmed["missing"].as_u64().unwrap() > 0);
    sandbox.ok(&format!("{RESTORE} --vault rehearsal --keyring rehearsal-keys"));
    sandbox.ok(&format!("{open} --vault old"));

    sandbox.ok("init --identity key --vault other --keyring other-keys");
    let refusal = sandbox.run(&format!("{RESTORE} --yes --keyring other-keys")).exits(1).stderr;
    assert!(refusal.contains("another vault's"), "{refusal}");
    sandbox.ok("verify --deep --identity key --vault other --keyring other-keys");

    sandbox.ok(&format!("{RESTORE} --yes"));
    assert!(sandbox.ok(&open).contains(sample::BRIEF));
    assert!(!sandbox.path("vault/keyring").exists());
    assert!(sandbox.fails(3, &format!("{open} --vault old")).contains("rolled back"));
}

#[test]
fn nothing_is_overwritten_and_no_damaged_copy_passes() {
    let sandbox = Sandbox::with(&sample::claude());
    sandbox.fails(3, "backup backup.tar");
    sandbox.fails(2, "backup vault/backup.tar --identity key");
    sandbox.fails(1, "backup unmounted/backup.tar --identity key");
    sandbox.ok(BACKUP);
    let whole = sandbox.read("backup.tar");
    assert!(sandbox.fails(1, BACKUP).contains("never overwrites"));
    assert!(sandbox.fails(1, RESTORE).contains("never overwrites"));
    assert_eq!(sandbox.read("backup.tar"), whole);

    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    let mut unsigned = whole.clone();
    unsigned[memchr::memmem::find(&whole, b"\"entry\":").unwrap() + 8] ^= 1;
    let mut escaping = tar::Header::new_gnu();
    escaping.as_old_mut().name[..13].copy_from_slice(b"../../escaped");
    escaping.set_size(0);
    escaping.set_cksum();
    let escaping = [escaping.as_bytes(), &whole[..]].concat();
    for damaged in [&flipped, &unsigned, &escaping, &whole[..whole.len() / 2], b"", b"Hello"] {
        sandbox.write("damaged.tar", damaged);
        sandbox.fails(4, "restore damaged.tar --identity key --vault new");
        assert_eq!(fs::read_dir(sandbox.path("new")).unwrap().count(), 0);
    }
    assert!(!sandbox.path("escaped").exists());

    sandbox.sql().execute("DELETE FROM sealed", []).unwrap();
    sandbox.fails(4, "backup second.tar --identity key");
    assert!(!sandbox.path("second.tar").exists());
    assert_has(&sandbox.last_event(), json!({"action": "backup", "outcome": "failed"}));
}

#[test]
fn a_restore_that_stopped_while_placing_files_is_finished_by_the_same_one_only() {
    let sandbox = Sandbox::with(&sample::claude());
    sandbox.ok(BACKUP);
    sandbox.ok("backup other.tar --identity key");
    // The keyring's place looks empty, and cannot be made.
    sandbox.write("disk", "");
    let options = "--identity key --vault new --keyring disk/keys";
    sandbox.run(&format!("restore backup.tar {options}")).exits(1);
    fs::remove_file(sandbox.path("disk")).unwrap();
    sandbox.write("disk/keys/identity.age", sandbox.read("vault/keyring/identity.age"));
    sandbox.write("new/host.key", sandbox.read("vault/host.key"));
    fs::set_permissions(sandbox.path("disk/keys"), PermissionsExt::from_mode(0o700)).unwrap();

    assert!(sandbox.fails(1, &format!("restore other.tar {options}")).contains("not empty"));
    sandbox.ok(&format!("restore backup.tar {options}"));
    sandbox.ok(&format!("verify --deep {options}"));
    assert!(!sandbox.path("new/restore.unfinished").exists());
}

#[test]
fn a_vault_that_is_being_written_is_backed_up_whole() {
    let sandbox = Sandbox::with(&sample::all());
    let (_server, done) = (Server::start(&sandbox), AtomicBool::new(false));
    let record = |nth: u32| {
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": format!("s{nth}"), "tool_name": "Agent",
            "tool_use_id": format!("t{nth}"), "tool_input": { "prompt": "Go." },
        });
        sandbox.hook(event).exits(0);
        sandbox.ingest(&[Codex::root(20 + nth).prompt("More.").log()]);
    };
    let backups: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| (0..).take_while(|_| !done.load(Ordering::Relaxed)).for_each(record));
        let back_up = |nth| sandbox.run(&format!("backup {nth}.tar --identity key --json"));
        let backups = (0..5).map(back_up).collect();
        done.store(true, Ordering::Relaxed);
        backups
    });
    for (nth, made) in backups.into_iter().enumerate() {
        let restored = sandbox.row(&format!("restore {nth}.tar --identity key --vault copy{nth}"));
        assert_eq!(restored["entries"], made.exits(0).row()["ledger"]["size"]);
        sandbox.ok(&format!("verify --deep --identity key --vault copy{nth}"));
    }
    sandbox.ok("verify");
}
