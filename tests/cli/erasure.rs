//! `vault erase`, `vault prune` and `vault hold`.

use std::time::Instant;

use crate::support::*;

const NOW: &str = "--identity key --yes";

fn erase(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.row(&format!("erase {id} --reason 'Request 7' {NOW}"))
}

/// Pieces of every clear text and age file that the vault holds of a project.
fn traces(sandbox: &Sandbox, project: &str) -> Vec<Vec<u8>> {
    let sql = "SELECT CAST(detail ->> '$.salt' AS BLOB), CAST(detail ->> '$.summary' AS BLOB), substr(value, 60, 32), substr(value, -32)
               FROM ledger LEFT JOIN sealed USING (idx)
               WHERE kind != 'event' AND task IN (SELECT task FROM tasks WHERE project = ?)";
    let database = sandbox.sql();
    let mut rows = database.prepare(sql).unwrap();
    let cells = rows.query_map([project], |row| Ok([0, 1, 2, 3].map(|cell| row.get_unwrap(cell))));
    cells.unwrap().flat_map(|row: Result<[Option<Vec<u8>>; 4], _>| row.unwrap()).flatten().collect()
}

#[track_caller]
fn assert_gone(sandbox: &Sandbox, traces: &[Vec<u8>]) {
    let traces = aho_corasick::AhoCorasick::new(traces).unwrap();
    assert!(traces.patterns_len() > 0);
    for file in files_below(&sandbox.path("vault")) {
        let bytes = std::fs::read(&file).unwrap();
        let found = traces.find(&bytes).map(|found| String::from_utf8_lossy(&bytes[found.range()]));
        assert_eq!(found, None, "in {}", file.display());
    }
}

/// Sessions of two projects, in turn, so that their rows share pages and get moved about.
fn crowd(sessions: u32) -> Vec<Log> {
    let session = |hour: u32| {
        let project = ["shop", "archive"][hour as usize % 2];
        let mut root = Codex::root_with(hour, json!({"cwd": format!("/srv/{project}")}));
        for turn in 0..12 {
            let padding = "so ".repeat((hour * turn) as usize % 40);
            root.prompt(&format!("Ask {padding}about {project} {hour} {turn}."));
            root.reply(&format!("All is well {padding}in {project} {hour} {turn}."));
        }
        root.log()
    };
    (0..sessions).map(session).collect()
}

#[test]
fn erasing_leaves_ids_and_times_and_no_byte_of_text() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    let (before, traces) = (sandbox.show(&logs[3].id), traces(&sandbox, "billing"));
    let other = sandbox.dialogue(&logs[0].id);
    sandbox.write("checkpoint", sandbox.ok("checkpoint"));
    sandbox.export("jsonl");
    sandbox.export("jsonl --project shop");
    // An open connection keeps the write-ahead log in being.
    let _server = Server::start(&sandbox);

    let receipt = erase(&sandbox, &logs[3].id);
    assert_gone(&sandbox, &traces);
    assert_gone(&sandbox, &["invoices".into(), "/srv/billing".into(), "claude-opus".into()]);
    assert_has(&receipt, json!({"trees": [before["root"]], "copies": []}));
    assert_eq!(receipt["exports"]["count"], 1);
    assert_has(&sandbox.last_event(), json!({"action": "erase", "reason": "Request 7"}));

    let after = sandbox.show(&logs[3].id);
    for field in ["id", "native_id", "parent", "started", "ended", "tokens", "message_count"] {
        assert_eq!(after[field], before[field], "{field}");
    }
    assert_has(&after, json!({"erased": true, "summary": null, "state": "erased", "actions": []}));
    let states = ["prompt: erased", "spawn: erased", "result: erased", "result: erased"];
    assert_eq!(sandbox.dialogue(&logs[2].id), states);
    let transcript = format!("open {} --transcript --identity key --reason test", logs[2].id);
    assert!(sandbox.fails(1, &transcript).contains("erased"));
    assert_eq!(sandbox.dialogue(&logs[0].id), other);
    let explain = format!("explain {} --identity key --reason test", logs[3].id);
    assert!(sandbox.ok(&explain).contains("erased"));
    sandbox.ok(&format!("check {}", logs[2].id));
    sandbox.ok("verify --deep --identity key --checkpoint checkpoint");
    for format in ["jsonl", "csv", "ocsf", "html"] {
        assert!(!sandbox.ok(&format!("export --format {format}")).contains("invoices"), "{format}");
    }
    sandbox.bundle(&format!("--to {} --reason test --identity key", sandbox.keygen("auditor")));
    sandbox.ok(&format!("verify --bundle bundle.tar --signer {}", sandbox.signer()));
}

#[test]
fn nothing_goes_without_consent() {
    let logs = sample::claude();
    let sandbox = Sandbox::governed("[defaults]\nretain = '1d'", &logs);
    let (id, before) = (&logs[0].id, sandbox.contents());
    assert!(sandbox.ok(&format!("erase {id} --dry-run")).contains("Check the invoices."));
    assert_has(&sandbox.row("prune --dry-run"), json!({"tasks": 2, "obstacle": null}));
    sandbox.run(&format!("erase {id} --reason test --identity key")).exits(2);
    sandbox.run(&format!("erase {id} {NOW}")).exits(2);
    sandbox.run(&format!("erase {id} --reason test --yes")).exits(3);
    sandbox.run("prune --identity key").exits(2);
    assert_same(&sandbox.contents(), &before, "refused");
}

#[test]
fn erased_logs_do_not_come_back_and_later_turns_are_recorded() {
    let mut root = Claude::session(14);
    let mut child = root.agent("a1");
    root.user("Find the wombats.").spawn("toolu_1", "Count wombats.");
    child.user("Count wombats.").reply("Nine wombats.");
    root.report("toolu_1", &child, "Nine wombats.").reply("Wombats found.");
    let side = child.side_file(".meta.json", json!({"agentType": "wombat-counter"}));
    let sandbox = Sandbox::with(&[root.log()]);
    sandbox.put(&[side]);
    erase(&sandbox, &root.id);

    // The child's log and a fork arrive late, and the root's is rewritten, with no bookmarks.
    std::fs::remove_file(sandbox.path("vault/bookmarks.db")).unwrap();
    let (fork, old) = (root.fork(15).log(), root.log().bytes.len());
    let resumed = root.user("Now the koalas.").reply("Two koalas.").log();
    let respaced = String::from_utf8(resumed.bytes[..old].to_vec()).unwrap().replace("\":", "\": ");
    let rewritten = resumed.holding([respaced.as_bytes(), &resumed.bytes[old..]].concat());
    sandbox.ingest(&[child.log(), fork, rewritten]);

    let erased = ["prompt: erased", "spawn: erased", "result: erased", "result: erased"];
    let later = ["prompt: Now the koalas.", "result: Two koalas."];
    assert_eq!(sandbox.dialogue(&root.id), [&erased[..], &later].concat());
    assert_eq!(sandbox.transcript(&root.id), resumed.bytes[old..]);
    assert!(!sandbox.leaks("ombat"));
    assert_eq!(sandbox.row("verify --deep --identity key")["sealed"], 3);

    erase(&sandbox, &root.id);
    assert_eq!(sandbox.row("verify")["sealed"], 0);
    assert!(!sandbox.leaks("koala"));
}

#[test]
fn an_erased_stream_does_not_come_back() {
    let line = |id: u32, second: u32, text: &str| {
        let at = format!("2026-03-01T10:00:0{second}Z");
        json!({"vault": "message", "service": "s", "task": "t", "at": at, "id": id.to_string(),
               "kind": "prompt", "from": "user", "text": text})
        .to_string()
            + "\n"
    };
    let sandbox = Sandbox::new();
    sandbox.write("log", line(1, 5, "Wombats."));
    sandbox.ok("ingest log");
    erase(&sandbox, "t");
    sandbox.write(
        "log",
        line(0, 4, "More wombats.") + &line(1, 5, "Wombats.") + &line(2, 6, "Koalas."),
    );
    sandbox.ok("ingest log");
    assert_eq!(sandbox.dialogue("t"), ["prompt: erased", "prompt: erased", "prompt: Koalas."]);
    assert_eq!(sandbox.transcript("t"), line(2, 6, "Koalas.").as_bytes());
}

#[test]
fn forks_are_erased_too_or_named_and_an_original_is_only_named() {
    let mut original = Claude::session(14);
    original.user("Find the wombats.").reply("Found.");
    let mut fork = original.fork(15);
    let logs = [original.log(), fork.user("And koalas.").reply("None.").log()];
    let ids = |sandbox: &Sandbox| logs.each_ref().map(|log| sandbox.show(&log.id)["id"].clone());

    let sandbox = Sandbox::with(&logs);
    assert_has(&erase(&sandbox, &original.id), json!({"trees": ids(&sandbox), "copies": []}));
    assert!(!sandbox.leaks("wombats"));

    for (option, held) in [("--keep-forks", false), ("", true)] {
        let sandbox = Sandbox::with(&logs);
        if held {
            sandbox.ok(&format!("hold add {} --reason Suit --identity key", fork.id));
        }
        let [first, second] = ids(&sandbox);
        let receipt = erase(&sandbox, &format!("{} {option}", original.id));
        assert_has(&receipt, json!({"trees": [first], "copies": [second]}));
        assert_eq!(sandbox.transcript(&fork.id), logs[1].bytes);
    }

    let sandbox = Sandbox::with(&logs);
    let [first, second] = ids(&sandbox);
    assert_has(&erase(&sandbox, &fork.id), json!({"trees": [second], "copies": [first]}));
    // This turn is older than the fork's last, and no part of what was erased.
    let grown = original.user("Look again.").log();
    sandbox.ingest(std::slice::from_ref(&grown));
    assert_eq!(sandbox.transcript(&original.id), grown.bytes);
}

#[test]
fn a_fork_brings_nothing_back_whether_it_was_erased_or_comes_later() {
    let mut original = Claude::session(14);
    original.user("Find the wombats.").reply("Found.");
    let mut fork = original.fork(15);
    let fork = fork.user("And koalas.").reply("None.").log();
    // Claude Code notes the new prompt first, and then repeats the history.
    let queued = json!({"type": "queue-operation", "timestamp": "2026-03-01T15:00:00Z", "sessionId": fork.id});
    let fork = fork.holding([format!("{queued}\n").as_bytes(), &fork.bytes].concat());

    let sandbox = Sandbox::with(&[original.log()]);
    erase(&sandbox, &original.id);
    sandbox.ingest(std::slice::from_ref(&fork));
    let transcript = sandbox.transcript(&fork.id);
    assert!(contains(&transcript, "koalas") && !contains(&transcript, "wombats"));

    let sandbox = Sandbox::with(&[original.log(), fork.clone()]);
    erase(&sandbox, &fork.id);
    erase(&sandbox, &original.id);
    sandbox.ingest(&[fork.holding(String::from_utf8_lossy(&fork.bytes).replace("\":", "\": "))]);
    assert_eq!(sandbox.row("verify")["sealed"], 0);
}

#[test]
fn a_hold_stops_erasing_and_pruning_until_every_one_is_released() {
    let [root, child] = sample::claude();
    for subject in [&*root.id, "BILLING", "--project billing"] {
        let sandbox = Sandbox::governed("[defaults]\nretain = '1d'", std::slice::from_ref(&root));
        let hold = |verb: &str| format!("hold {verb} --reason 'Suit 12' --identity key");
        let first = sandbox.row(&hold(&format!("add {subject}")));
        sandbox.ok(&hold(&format!("add {subject}")));
        sandbox.ingest(std::slice::from_ref(&child));
        assert_eq!(column(&sandbox.rows("hold list"), "reason"), ["Suit 12", "Suit 12"]);

        sandbox.fails(2, &hold(&format!("release {subject}")));
        sandbox.ok(&hold(&format!("release --number {}", first["number"])));
        sandbox.run(&format!("erase {} --dry-run", child.id)).exits(3);
        sandbox.run(&format!("erase {} --reason test {NOW}", child.id)).exits(3);
        assert_has(&sandbox.last_event(), json!({"action": "erase", "outcome": "denied"}));
        assert!(sandbox.ok(&format!("prune {NOW}")).contains("under hold"));
        assert_eq!(sandbox.transcript(&child.id), child.bytes);

        sandbox.ok(&hold(&format!("release {subject}")));
        sandbox.ok(&format!("prune {NOW}"));
        assert_eq!(sandbox.show(&child.id)["erased"], true);
    }
}

#[test]
fn nothing_is_erased_before_its_minimum() {
    let logs = sample::claude();
    let sandbox = Sandbox::governed("[defaults]\nretain = '1d'\nretain_at_least = '500y'", &logs);
    let refused = sandbox.run(&format!("erase {} --reason test {NOW}", logs[0].id)).exits(3);
    assert!(refused.stderr.contains("until 2526-03"), "{}", refused.stderr);
    sandbox.ok(&format!("prune {NOW}"));
    assert_eq!(sandbox.transcript(&logs[0].id), logs[0].bytes);
    sandbox.apply("[defaults]\nretain_at_least = '1d'");
    erase(&sandbox, &logs[0].id);
}

#[test]
fn a_shorter_retention_is_announced_and_then_applied_by_prune_or_serve() {
    let logs = crowd(40);
    for by_server in [false, true] {
        let sandbox = Sandbox::new();
        logs.chunks(8).for_each(|logs| drop(sandbox.ingest(logs)));
        let traces = traces(&sandbox, "archive");
        sandbox
            .write("policy", "[projects.archive]\nretain = '1d'\n[projects.shop]\nretain = '500y'");
        let applied = sandbox.run(&format!("policy apply policy {NOW}")).exits(0);
        assert!(applied.stderr.contains("will erase 20 trees"), "{}", applied.stderr);
        if by_server {
            let _server = Server::start(&sandbox);
            let scrubbed = "SELECT 1 FROM ledger WHERE kind = 'scrubbed'";
            while !sandbox.sql().prepare(scrubbed).unwrap().exists([]).unwrap() {
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
        } else {
            assert_eq!(items(&sandbox.row(&format!("prune {NOW}"))["trees"]).len(), 20);
        }
        assert_gone(&sandbox, &traces);
        assert_eq!(
            column(&having(&sandbox.rows("list"), "erased", true), "project"),
            ["archive"; 20]
        );
        assert_eq!(sandbox.rows(&format!("prune {NOW}")), [] as [Value; 0]);
        sandbox.ok("verify --deep --identity key");
    }
}

#[test]
fn a_kill_at_any_moment_leaves_a_tree_whole_or_erased() {
    let (logs, mut random) = (crowd(12), fastrand::Rng::with_seed(7));
    let prepare = || Sandbox::governed("[projects.archive]\nretain = '1d'", &logs);
    let commands = [format!("prune {NOW}"), format!("erase {} --reason test {NOW}", logs[1].id)];
    for command in commands {
        let (sandbox, started) = (prepare(), Instant::now());
        sandbox.ok(&command);
        let whole = started.elapsed();
        for _ in 0..6 {
            let sandbox = prepare();
            let traces = traces(&sandbox, "archive");
            Run::killed_after(&mut sandbox.command(&command), whole.mul_f64(random.f64()));

            sandbox.ok("verify --deep --identity key");
            let mut states = column(&sandbox.open(&logs[1].id), "state");
            states.dedup();
            assert!(states == ["readable"] || states == ["erased"], "{states:?}");
            sandbox.ok(&format!("prune {NOW}"));
            assert_gone(&sandbox, &traces);
            assert_eq!(sandbox.transcript(&logs[0].id), logs[0].bytes);
        }
    }
}

#[test]
fn verify_rejects_an_erasure_that_the_operator_did_not_sign() {
    let logs = sample::all();
    let strip = |sandbox: &Sandbox, task: &str| {
        let entries = format!("SELECT idx FROM ledger WHERE task = '{task}' AND kind != 'event'");
        let sql = format!(
            "DELETE FROM sealed WHERE idx IN ({entries}); UPDATE ledger SET detail = NULL WHERE idx IN ({entries})"
        );
        sandbox.sql().execute_batch(&sql).unwrap();
    };
    let prepare = || {
        let sandbox = Sandbox::with(&logs);
        std::fs::copy(sandbox.path("vault/vault.db"), sandbox.path("old.db")).unwrap();
        let receipt = erase(&sandbox, &logs[2].id)["ledger"]["size"].as_u64().unwrap();
        let victim = text(&sandbox.show(&logs[0].id)["id"]);
        (sandbox, receipt, victim)
    };

    let (sandbox, _, victim) = prepare();
    strip(&sandbox, &victim);
    assert!(sandbox.fails(4, "verify").contains("removed"));

    // Even with the host's key, and a real receipt to point to.
    let (sandbox, receipt, victim) = prepare();
    strip(&sandbox, &victim);
    let erased = json!({"task": victim, "until": "2026-03-02T00:00:00Z", "receipt": receipt});
    sandbox.forge_entry(&json!({"erased": erased}), Some(&victim), None);
    sandbox.forge_checkpoint();
    assert!(sandbox.fails(4, "verify").contains("the operator did not sign"));

    let (sandbox, ..) = prepare();
    let put_back = format!(
        "ATTACH '{}' AS old; INSERT OR IGNORE INTO sealed SELECT * FROM old.sealed",
        sandbox.path("old.db").display()
    );
    sandbox.sql().execute_batch(&put_back).unwrap();
    sandbox.fails(4, "verify");
}

#[test]
fn an_edit_to_the_index_gets_nothing_erased() {
    let logs = sample::claude();
    let sandbox = Sandbox::governed("[projects.scratch]\nretain = '1d'", &logs);
    sandbox.ok("hold add billing --reason Suit --identity key");
    let moved =
        "UPDATE tasks SET project = 'scratch', body = json_set(body, '$.project', 'scratch')";
    sandbox.sql().execute(moved, []).unwrap();
    for command in ["prune".to_owned(), format!("erase {} --reason test", logs[0].id)] {
        sandbox.run(&format!("{command} {NOW}")).exits(4);
        assert_has(&sandbox.last_event(), json!({"outcome": "denied"}));
    }
    assert_eq!(sandbox.transcript(&logs[0].id), logs[0].bytes);
}
