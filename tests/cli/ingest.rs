//! Where `vault ingest` looks, and what it makes of files that change.

use std::fs;
use std::process::Stdio;

use crate::support::*;

#[test]
fn without_a_vault_says_to_make_one() {
    let sandbox = Sandbox::bare();
    assert!(sandbox.fails(1, "ingest").contains("vault init"));
    assert!(!sandbox.path("vault").exists());
}

#[test]
fn finds_both_clients_and_counts() {
    let counts = Sandbox::new().ingest(&sample::all());
    assert_has(&counts, json!({"tasks": 4, "messages": 8, "provider_encrypted": 1}));
    assert_has(&counts, json!({"unparsed_lines": 0, "unknown_records": 0, "files_skipped": 0}));
}

#[test]
fn the_clients_variables_replace_their_default_folders() {
    let sandbox = Sandbox::new();
    sandbox.put(&sample::all());
    fs::rename(sandbox.path(".codex"), sandbox.path("one")).unwrap();
    fs::rename(sandbox.path(".claude"), sandbox.path("two")).unwrap();
    sandbox.put(&[Codex::root(1).prompt("No.").log(), Claude::session(2).user("No.").log()]);
    let variables = [("CODEX_HOME", "one"), ("CLAUDE_CONFIG_DIR", "two")];
    Run::of(sandbox.command("ingest").envs(variables)).exits(0);
    assert_same(&sandbox.contents(), &Sandbox::with(&sample::all()).contents(), "variables");
}

#[test]
fn tells_formats_by_content() {
    let (sandbox, [codex, _, claude, _]) = (Sandbox::new(), sample::all());
    sandbox.write("a.txt", &codex.bytes);
    sandbox.write("rollout-b", &claude.bytes);
    sandbox.ok("ingest a.txt rollout-b");
    assert_has(&sandbox.show(&codex.id), json!({"source": "codex"}));
    assert_has(&sandbox.show(&claude.id), json!({"source": "claude"}));
}

#[test]
fn an_archived_or_compressed_log_is_the_same_log() {
    let log = Codex::root(9).prompt("Tidy up.").reply("Done.").log();
    let compressed = zstd::encode_all(&log.bytes[..], 3).unwrap();
    for (path, bytes) in [
        (".codex/archived_sessions/rollout.jsonl", &log.bytes),
        (".codex/archived_sessions/rollout.jsonl.zst", &compressed),
        (&format!("{}.zst", log.path), &compressed),
    ] {
        let (fresh, seen) = (Sandbox::new(), Sandbox::with(std::slice::from_ref(&log)));
        for (sandbox, new) in [(&fresh, 1), (&seen, 0)] {
            sandbox.write(path, bytes);
            assert_has(&sandbox.row("ingest"), json!({"tasks": new, "files_recorded": new}));
            assert_eq!(sandbox.transcript(&log.id), log.bytes, "{path}");
        }
    }
}

#[test]
fn an_ingest_that_can_start_no_thread_ends() {
    let sandbox = Sandbox::new();
    sandbox.put(&sample::codex());
    let run = Run::of(sandbox.command("ingest").env("RUST_MIN_STACK", (1_u64 << 50).to_string()));
    assert_ne!(run.code, Some(0));
    assert_has(&sandbox.row("ingest"), json!({"files_recorded": 2}));
}

#[test]
fn an_older_database_that_is_put_back_gets_the_logs_again() {
    let (sandbox, logs) = (Sandbox::new(), sample::codex());
    let older = sandbox.read("vault/vault.db");
    sandbox.ingest(&logs);
    sandbox.write("vault/vault.db", older);
    // It has grown past where the bookmarks were saved, with other entries.
    for nth in 0..8 {
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": "s1", "tool_name": "Agent",
            "tool_use_id": format!("toolu_{nth}"), "tool_input": {"prompt": "Go."},
        });
        sandbox.hook(event).exits(0);
    }
    assert_has(&sandbox.row("ingest"), json!({"files_recorded": logs.len(), "files_unchanged": 0}));
    assert!(logs.iter().all(|log| sandbox.transcript(&log.id) == log.bytes));
}

#[test]
fn moving_the_logs_or_losing_the_bookmarks_adds_nothing() {
    let sandbox = Sandbox::with(&sample::all());
    let before = sandbox.row("verify");
    let projects = sandbox.path(".claude/projects");
    let changes: [&dyn Fn() -> std::io::Result<()>; 4] = [
        &|| Ok(()),
        &|| fs::rename(projects.join("-srv-billing"), projects.join("-srv-renamed")),
        &|| fs::remove_file(sandbox.path("vault/bookmarks.db")),
        &|| fs::write(sandbox.path("vault/bookmarks.db"), "not a database"),
    ];
    for change in changes {
        change().unwrap();
        assert_has(&sandbox.row("ingest"), json!({"bytes": 0, "files_unchanged": 4}));
        assert_eq!(sandbox.row("verify"), before);
    }
}

#[test]
fn records_only_what_is_new_in_a_log_that_grew() {
    let mut root = Codex::root(9);
    let short = root.prompt("First.").reply("One.").log();
    let long = root.prompt("Second.").reply("Two.").log();
    let added = long.bytes.len() - short.bytes.len();
    let sandbox = Sandbox::with(&[short]);
    let counts = sandbox.ingest(&[root.log()]);
    assert_has(&counts, json!({"tasks": 0, "messages": 2, "bytes": added, "files_rewritten": 0}));
    assert_eq!(sandbox.transcript(&root.id), long.bytes);
}

#[test]
fn keeps_both_versions_of_a_rewritten_log() {
    let old = Codex::root(9).prompt("Delete the backups.").reply("Done.").log();
    let same_size = Codex::root(9).prompt("Verify the backups.").reply("Done.").log();
    for new in [same_size, old.holding(old.lines()[..2].concat())] {
        let sandbox = Sandbox::with(std::slice::from_ref(&old));
        assert_has(&sandbox.ingest(std::slice::from_ref(&new)), json!({"files_rewritten": 1}));
        assert_eq!(sandbox.rows("trail --actor recorder").len(), 1);
        assert_eq!(sandbox.transcript(&old.id), new.bytes);
        assert_eq!(sandbox.transcript(&format!("{} --file-version 1", old.id)), old.bytes);
        assert!(sandbox.dialogue(&old.id).contains(&"prompt: Delete the backups.".into()));
    }
}

#[test]
fn a_rewritten_message_is_kept_beside_the_old_one_and_flagged() {
    assert_both_are_kept("Keep the backups.", "Delete the backups.");
}

#[test]
fn a_rewritten_message_of_the_same_length_is_kept_too() {
    assert_both_are_kept("Verify the backups.", "Delete the backups.");
}

fn assert_both_are_kept(old: &str, new: &str) {
    let (sandbox, id) = (Sandbox::with(&[Codex::root(9).prompt(old).log()]), Codex::root(9).id);
    sandbox.ingest(&[Codex::root(9).prompt(new).log()]);
    let messages = sandbox.open(&id);
    let mut texts = column(&messages, "text");
    texts.sort_by_key(|text| text != old);
    assert_eq!(texts, [old, new]);
    assert_eq!(column(&messages, "conflict"), ["true", "true"]);
}

#[test]
fn the_project_is_fixed_when_a_task_is_first_seen() {
    let (sandbox, mut root) = (Sandbox::new(), Codex::root(9));
    sandbox.put(&[root.prompt("First.").log()]);
    sandbox.ok("ingest --project payments");
    sandbox.put(&[root.reply("One.").log(), Codex::root(10).prompt("Second.").log()]);
    sandbox.ok("ingest --project other");
    sandbox.ingest(&[Codex::root(11).log(), Codex::root_with(12, json!({"cwd": null})).log()]);
    let projects = column(&sandbox.rows("list"), "project");
    assert_eq!(projects, ["unassigned", "shop", "other", "payments"]);
}

#[test]
fn skips_and_counts_what_is_not_a_log() {
    let sandbox = Sandbox::new();
    sandbox.write(".codex/sessions/notes.txt", "hello\n");
    sandbox.write(".codex/sessions/other.jsonl", "{\"level\":\"info\"}\n");
    sandbox.write(".codex/sessions/noise", [0xff, 0, 0xfe, b'\n']);
    assert_has(&sandbox.ingest(&sample::codex()), json!({"tasks": 2, "files_skipped": 3}));
}

#[test]
fn reports_what_it_cannot_record_and_records_the_rest() {
    let compressed = zstd::encode_all(&sample::bulky(1, 20)[0].bytes[..], 3).unwrap();
    for bad in ["missing.jsonl", "notes.txt", "cut.jsonl.zst"] {
        let (sandbox, logs) = (Sandbox::new(), sample::claude());
        sandbox.put(&logs);
        sandbox.write("notes.txt", "hello\n");
        sandbox.write("cut.jsonl.zst", &compressed[..compressed.len() - 100]);
        let run = sandbox.run(&format!("ingest {bad} .claude --json")).exits(5);
        assert!(run.stderr.contains(bad), "{}", run.stderr);
        assert_has(&run.row(), json!({"files_failed": 1}));
        assert_eq!(sandbox.dialogue(&logs[0].id).len(), 4);
    }
}

#[test]
fn concurrent_ingests_wait_their_turn() {
    let (sandbox, logs) = (Sandbox::new(), sample::bulky(6, 8));
    sandbox.put(&logs);
    let start = |()| {
        sandbox
            .command("ingest --json")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let mut tasks = [(); 4].map(start).map(|ingest| {
        let output = ingest.wait_with_output().unwrap();
        assert!(output.status.success());
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["tasks"].as_u64().unwrap()
    });
    tasks.sort_unstable();
    assert_eq!(tasks, [0, 0, 0, 6]);
    assert_eq!(sandbox.row("verify")["entries"], Sandbox::with(&logs).row("verify")["entries"]);
}
