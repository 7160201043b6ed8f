//! The vault's promises, by their numbers.

use std::fs;
use std::io::Read;

use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use sha2::{Digest, Sha256};

use crate::support::*;

#[test]
fn p1_recording_needs_no_secret_that_can_read() {
    let (sandbox, logs) = (Sandbox::new(), sample::all());
    fs::rename(sandbox.path("vault/keyring"), sandbox.path("away")).unwrap();
    fs::rename(sandbox.path("key"), sandbox.path("away/key")).unwrap();
    assert_has(&sandbox.ingest(&logs), json!({"tasks": 4}));
    fs::rename(sandbox.path("away/key"), sandbox.path("key")).unwrap();
    fs::rename(sandbox.path("away"), sandbox.path("vault/keyring")).unwrap();
    assert_eq!(sandbox.open(&logs[3].id)[0]["text"], sample::BRIEF);
    for secret in ["AGE-SECRET-KEY", sample::SECRET, sample::TOOL_OUTPUT] {
        assert!(!sandbox.leaks(secret), "{secret}");
    }
}

/// `tests/interop` does the same with the stock programs.
#[test]
fn p2_every_sealed_value_is_an_age_file() {
    let decrypt = |identity: &[u8], file: &[u8]| {
        let identities =
            age::IdentityFile::from_buffer(identity).unwrap().into_identities().unwrap();
        let reader =
            age::Decryptor::new(file).unwrap().decrypt(identities.iter().map(|id| &**id as _));
        let mut plaintext = Vec::new();
        reader.unwrap().read_to_end(&mut plaintext).unwrap();
        plaintext
    };
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    let keyring = decrypt(&sandbox.read("key"), &sandbox.read("vault/keyring/identity.age"));
    let contents: Vec<_> = select::<Vec<u8>>(&sandbox.sql(), "SELECT value FROM sealed")
        .iter()
        .map(|value| {
            let plaintext = decrypt(&keyring, value);
            let content = plaintext.splitn(2, |&byte| byte == b'\n').nth(1).unwrap();
            zstd::decode_all(content).unwrap_or_else(|_| content.to_vec())
        })
        .collect();
    assert!(contents.contains(&sample::BRIEF.into()));
    assert!(logs.iter().all(|log| contents.contains(&log.bytes)));
}

#[test]
fn p3_no_plaintext_when_the_trail_cannot_be_written() {
    let logs = sample::claude();
    for what in ["", "--transcript", "--transcript --out copy"] {
        let sandbox = Sandbox::with(&logs);
        let open = format!("open {} --identity key --reason test {what}", logs[1].id);
        // A reader keeps SQLite's shared memory in being, so that only the write itself fails.
        let database = sandbox.sql();
        let before = select::<u64>(&database, "SELECT idx FROM ledger");
        let full = sandbox.run_on_full_disk(1, &open);
        let refuse = "CREATE TRIGGER t BEFORE INSERT ON ledger BEGIN SELECT raise(FAIL, 'no'); END";
        database.execute_batch(refuse).unwrap();
        for run in [full, sandbox.run(&open)] {
            assert!(matches!(run.code, Some(1 | 4)), "{:?}: {}", run.code, run.stderr);
            assert!(run.stdout.is_empty() && !run.stderr.contains(sample::SECRET));
        }
        assert!(!sandbox.path("copy").exists());
        assert_eq!(select::<u64>(&database, "SELECT idx FROM ledger"), before);
    }
}

#[test]
fn p3_refusals_and_failures_are_entries_too() {
    let logs = sample::claude();
    let (sandbox, id) = (Sandbox::with(&logs), &logs[1].id);
    sandbox.keygen("stranger");
    sandbox.fails(3, &format!("open {id} --identity stranger --reason test"));
    sandbox.fails(3, "open correct-horse-battery --identity key --reason test");
    assert!(!sandbox.leaks("correct-horse-battery"));
    sandbox.sql().execute_batch("UPDATE sealed SET value = substr(value, 1, 1800)").unwrap();
    sandbox.fails(4, &format!("open {id} --identity key --reason test"));
    let trail = sandbox.rows("trail --action open");
    assert_eq!(column(&trail, "outcome"), ["denied", "denied", "allowed", "failed"]);
    assert_eq!(column(&trail, "actor"), ["anonymous", "operator", "operator", "operator"]);
}

#[test]
fn p3_a_flood_of_anonymous_failures_is_counted() {
    let logs = sample::codex();
    let sandbox = Sandbox::with(&logs);
    sandbox.keygen("stranger");
    for _ in 0..40 {
        sandbox.fails(3, &format!("open {} --identity stranger --reason test", logs[0].id));
    }
    // With the database held open, it is the commit that finds the disk full.
    let reader = sandbox.sql();
    reader.query_row("SELECT 1 FROM ledger", [], |_| Ok(())).unwrap();
    sandbox.run_on_full_disk(8, "key check --identity key").exits(1);
    sandbox.open(&logs[0].id);
    let denied = sandbox.rows("trail --outcome denied");
    assert!(denied.len() < 30, "{} rows", denied.len());
    assert_eq!(denied.iter().map(|row| row["count"].as_u64().unwrap_or(1)).sum::<u64>(), 40);
}

#[test]
fn p6_the_clear_part_confirms_no_guess() {
    let prompts = ["My PIN is 4821.", "My PIN is 7350."];
    let logs = prompts.map(|prompt| Codex::root(9).prompt(prompt).log());
    let [one, again, other] = [0, 0, 1].map(|index| Sandbox::with(&logs[index..=index]));
    let message = |sandbox: &Sandbox| sandbox.open(&logs[0].id).remove(0);
    assert_ne!(message(&one)["hash"], message(&again)["hash"]);
    for field in ["id", "summary"] {
        assert_eq!(message(&one)[field], message(&other)[field]);
    }

    fs::remove_file(one.path("vault/bookmarks.db")).unwrap();
    let salt = hex::decode(text(&message(&one)["salt"])).unwrap();
    let guesses = [prompts[0].as_bytes(), &logs[0].bytes].into_iter().chain(logs[0].lines());
    for telltale in guesses.map(|guess| Sha256::digest(guess).to_vec()).chain([salt]) {
        assert!(!one.leaks(&telltale[..8]) && !one.leaks(hex::encode(&telltale[..8])));
    }
}

#[test]
fn p7_every_clear_string_passed_the_redactor() {
    let token = ["ghp", "Zq8Xv3Kd7Lm2Np5Rt9Wy4Bc6Fh1Js0GaUeTo"].join("_");
    let meta = json!({
        "cwd": format!("/srv/{token}"), "git": {"branch": token}, "originator": token,
        "cli_version": token, "model_provider": token,
    });
    let mut codex = Codex::root_with(9, meta);
    let mut child = codex.prompt(&token).spawn(&token, &token);
    child.turn().receive("NEW_TASK", &codex, &token).call("c1", &token, json!({}));
    codex.line("turn_context", json!({"model": token, "approval_policy": token}));
    codex.event(json!({"type": "error", "message": format!("401 for {token}")}));
    let mut claude = Claude::session(10);
    claude.call("t1", "Agent", json!({"prompt": "Go.", "subagent_type": token, "mode": token}));
    claude.result("t1", "", json!({"agentId": "a0123456789abcdef", "name": token}));
    claude.call("t2", "SendMessage", json!({"to": token, "message": "Hi."})).error("t2", &token);
    let side = claude.side_file(&format!("/tool-results/{token}.txt"), "output");

    let sandbox = Sandbox::with(&[codex.log(), child.log(), claude.log(), side]);
    sandbox.put(&[Codex::root(11).log()]);
    sandbox.ok(&format!("ingest --project {token}"));
    let opened =
        sandbox.ok(&format!("open {} --identity key --reason 'Is {token} out?'", child.id));
    assert!(opened.contains(&token));
    assert!(!sandbox.leaks(&token[4..16]));
}

#[test]
fn p8_an_edit_to_any_column_or_table_shows() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    sandbox.open(&logs[0].id);
    sandbox.ok("verify");
    let pristine = sandbox.read("vault/vault.db");
    let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'";
    let tables = select::<String>(&sandbox.sql(), tables);
    assert!(tables.contains(&"ledger".into()));

    let mut edits = vec![("CREATE TABLE extra (a)".to_owned(), vec![])];
    for table in tables {
        let database = sandbox.sql();
        let columns = format!("SELECT name FROM pragma_table_info('{table}')");
        let columns = select::<String>(&database, &columns);
        let is_row = columns.iter().map(|column| format!("\"{column}\" IS ?"));
        let is_row = is_row.collect::<Vec<_>>().join(" AND ");
        let cells = |row: &rusqlite::Row<'_>| (0..columns.len()).map(|i| row.get(i)).collect();
        let mut all = database.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let rows: Vec<Vec<Cell>> = all.query_map([], cells).unwrap().map(Result::unwrap).collect();
        assert!(!rows.is_empty(), "give `{table}` a row above, so that it is covered");
        for row in [&rows[0], &rows[rows.len() - 1]] {
            edits.push((format!("DELETE FROM {table} WHERE {is_row}"), row.clone()));
        }
        for (index, column) in columns.iter().enumerate() {
            let filled: Vec<_> = rows.iter().filter(|row| row[index] != Cell::Null).collect();
            let empty = rows.iter().find(|row| row[index] == Cell::Null);
            for row in
                [filled.first().copied(), filled.last().copied(), empty].into_iter().flatten()
            {
                let edit = format!("UPDATE {table} SET \"{column}\" = ? WHERE {is_row}");
                edits.push((edit, [&[changed(&row[index])], &row[..]].concat()));
            }
        }
    }
    for (edit, cells) in edits {
        sandbox.write("vault/vault.db", &pristine);
        sandbox.sql().execute(&edit, rusqlite::params_from_iter(&cells)).unwrap();
        let run = sandbox.run("verify");
        assert_eq!(run.code, Some(4), "{edit}\n{cells:?}\n{}", run.stderr);
    }
}

#[test]
fn p8_verify_names_the_first_bad_entry_and_what_is_not_countersigned() {
    let logs = sample::codex();
    let sandbox = Sandbox::with(&logs);
    assert_ne!(sandbox.row("verify")["unanchored"], 0);
    sandbox.open(&logs[0].id);
    assert_eq!(sandbox.row("verify")["unanchored"], 0);
    sandbox
        .sql()
        .execute_batch("UPDATE ledger SET leaf = leaf || ' ' WHERE idx IN (5, 9)")
        .unwrap();
    assert!(sandbox.fails(4, "verify").contains("first bad entry: 5"));
}

#[test]
fn p8_the_gate_refuses_a_vault_that_was_rolled_back() {
    let logs = sample::codex();
    let sandbox = Sandbox::with(&logs);
    let earlier = sandbox.read("vault/vault.db");
    sandbox.open(&logs[0].id);
    sandbox.write("vault/vault.db", earlier);
    let open = format!("open {} --identity key --reason test", logs[0].id);
    assert!(sandbox.fails(3, &open).contains("rolled back"));
}

#[test]
fn p9_nothing_is_invented_or_dropped_in_silence() {
    let [root, mut child] = sample::codex();
    child.push(&json!({"type": "novelty", "payload": {}}));
    child.bytes.extend(b"not JSON\n");
    let sandbox = Sandbox::new();
    let counts = sandbox.ingest(std::slice::from_ref(&child));
    assert_has(&counts, json!({"unknown_records": 1, "unparsed_lines": 1}));
    assert_eq!(sandbox.transcript(&child.id), child.bytes);
    assert_has(&sandbox.show(&root.id), json!({"placeholder": true, "outcome": "unknown"}));
    let kept =
        json!({"state": "provider-encrypted", "text": null, "ciphertext": Codex::CIPHERTEXT});
    assert_has(&sandbox.open(&child.id)[0], kept);

    fs::remove_file(sandbox.path(&child.path)).unwrap();
    sandbox.ingest(&[root]);
    let copies = column(items(&sandbox.show(&child.id)["messages"]), "copies");
    assert_eq!(copies, ["not-compared", "not-compared"]);
    assert_eq!(column(&sandbox.open(&child.id), "copies"), ["same", "same"]);
}

#[test]
fn p10_any_order_and_any_split_gives_the_same_result() {
    let logs = [&sample::all()[..], &tangle()].concat();
    let wanted = Sandbox::with(&logs).contents();
    for seed in 0..5 {
        let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
        let mut unwritten: Vec<_> = logs.iter().map(|log| (log, 0)).collect();
        while !unwritten.is_empty() {
            let (log, written) = unwritten.swap_remove(random.usize(..unwritten.len()));
            let end = (written + random.usize(1..=log.bytes.len())).min(log.bytes.len());
            sandbox.ingest(&[log.holding(&log.bytes[..end])]);
            unwritten.extend((end < log.bytes.len()).then_some((log, end)));
            if random.u8(..8) == 0 {
                fs::remove_file(sandbox.path("vault/bookmarks.db")).unwrap();
            }
        }
        assert_same(&sandbox.contents(), &wanted, &format!("seed {seed}"));
        assert!(logs.iter().all(|log| sandbox.transcript(&log.id) == log.bytes), "seed {seed}");
        sandbox.ok("verify");
    }
}

/// Logs in which what one says depends on another: forks, follow-ups and a rewritten brief.
fn tangle() -> [Log; 5] {
    let mut root = Codex::root(1);
    let mut child = root.prompt("Go.").tokens(10, 10).spawn("counter", "Count.");
    child.replay(&root).turn().receive("NEW_TASK", &root, "Count.").tokens(5, 15).reply("Three.");
    root.receive("FINAL_ANSWER", &child, "Three.").send("followup_task", &child, "Count.");
    child.turn().receive("NEW_TASK", &root, "Count.").reply("Three.");
    root.receive("FINAL_ANSWER", &child, "Three.").send("send_message", &child, "Unheard.");

    let mut session = Claude::session(2);
    let mut agent = session.user("Go.").spawn("toolu_9", "Drop it.").agent("a0123456789abcdef");
    agent.user("Keep it.").block("msg_t8", "", json!({"type": "text", "text": "Looking."}));
    agent.call("t8", "Read", json!({})).error("t8", "No such file.").reply("Kept.");
    let mut fork = session.report("toolu_9", &agent, "Kept.").reply("Done.").fork(3);
    [root.log(), child.log(), session.log(), agent.log(), fork.user("More.").reply("No.").log()]
}

/// Another value of the same type, which collides with no key.
fn changed(cell: &Cell) -> Cell {
    match cell {
        Cell::Null => Cell::Text("0".into()),
        Cell::Integer(number) => Cell::Integer(number + 1000),
        Cell::Real(number) => Cell::Real(number + 1.0),
        Cell::Text(text) => Cell::Text(format!("{text} ")),
        Cell::Blob(bytes) => Cell::Blob([bytes, &[0][..]].concat()),
    }
}

fn select<T: rusqlite::types::FromSql>(database: &Connection, query: &str) -> Vec<T> {
    let mut statement = database.prepare(query).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
