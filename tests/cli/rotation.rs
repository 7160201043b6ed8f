//! `vault key rotate`

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const ROTATE: &str = "key rotate --identity key --yes";

fn values(sandbox: &Sandbox) -> Vec<Vec<u8>> {
    let database = sandbox.sql();
    let mut query = database.prepare("SELECT value FROM sealed").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn count(sandbox: &Sandbox, generation: u32) -> u64 {
    let sql = "SELECT count(*) FROM sealed WHERE generation = ?";
    sandbox.sql().query_row(sql, [generation], |row| row.get(0)).unwrap()
}

/// Decrypts the keyring into a file.
fn save_keyring(sandbox: &Sandbox, name: &str) {
    sandbox
        .write(name, sandbox.decrypt("key", &sandbox.read("vault/keyring/identity.age")).unwrap());
}

/// Enough messages for several batches.
fn chatter() -> Log {
    let mut root = Codex::root(11);
    for turn in 0..400 {
        root.prompt(&format!("Question {turn}.")).reply(&format!("Answer {turn}."));
    }
    root.log()
}

/// An ingest that has read the vault's public key, and is stopped before it can write.
struct SlowIngest(Child);

impl SlowIngest {
    fn start(sandbox: &Sandbox, logs: &[Log]) -> Self {
        sandbox.put(logs);
        let database = sandbox.sql();
        database.execute_batch("BEGIN IMMEDIATE").unwrap();
        let mut command = sandbox.command("ingest");
        let ingest = Self(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
        let turn = || File::open(sandbox.path("vault/ingest.lock"));
        while turn().map_or(true, |turn| turn.try_lock().is_ok()) {
            sleep(Duration::from_millis(10));
        }
        sleep(Duration::from_secs(1));
        kill_process(Pid::from_child(&ingest.0), Signal::STOP).unwrap();
        ingest
    }

    /// Lets it finish, and returns its complaint if it fails.
    fn finish(mut self) -> Option<String> {
        kill_process(Pid::from_child(&self.0), Signal::CONT).unwrap();
        let complaint = std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap();
        (!self.0.wait().unwrap().success()).then_some(complaint)
    }
}

impl Drop for SlowIngest {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A rotation that has done all that it can before a running ingest ends.
fn waiting_rotation(sandbox: &Sandbox) -> Child {
    let mut command = sandbox.command(ROTATE);
    let mut rotation = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(rotation.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(line.contains("Waiting for an ingest"), "{line}");
    rotation
}

#[test]
fn everything_reads_as_before_and_the_old_key_opens_nothing() {
    let logs = [&sample::all()[..], &sample::bulky(1, 8)].concat();
    let sandbox = Sandbox::with(&logs);
    let (before, opened, old) = (sandbox.contents(), sandbox.open(&logs[3].id), values(&sandbox));
    sandbox.write("checkpoint", sandbox.ok("checkpoint"));
    sandbox.write("proof", sandbox.ok(&format!("prove {}", logs[3].id)));
    save_keyring(&sandbox, "leaked");

    let plan = sandbox.row("key rotate --identity key --dry-run");
    assert_has(&plan, json!({"generation": 1, "new_key": true, "values": old.len()}));
    assert!(sandbox.run("key rotate --identity key").exits(2).stderr.contains("--yes"));
    assert_eq!(values(&sandbox), old);

    for generation in [1, 2] {
        let run = sandbox.run(&format!("{ROTATE} --json")).exits(0);
        let retired = [generation - 1];
        assert_has(
            &run.row(),
            json!({"generation": generation, "resealed": old.len(), "retired": retired}),
        );
        assert!(run.stderr.contains("Old backups still open"));
        assert_eq!(sandbox.last_event()["action"], "retire-key");
        sandbox.ok("verify --deep --identity key --checkpoint checkpoint");
    }
    sandbox.ok(&format!("verify --proof proof --signer {}", sandbox.signer()));
    assert_same(&sandbox.contents(), &before, "rotated");
    assert_eq!(sandbox.open(&logs[3].id), opened, "hashes and salts stay");
    assert_eq!(sandbox.transcript(&logs[4].id), logs[4].bytes);
    sandbox.bundle(&format!("--to {} --reason test --identity key", sandbox.keygen("auditor")));
    sandbox.ok(&format!("verify --bundle bundle.tar --signer {}", sandbox.signer()));

    save_keyring(&sandbox, "current");
    for value in values(&sandbox) {
        assert!(
            sandbox.decrypt("leaked", &value).is_err()
                && sandbox.decrypt("current", &value).is_ok()
        );
    }
    for value in old {
        assert!(sandbox.decrypt("current", &value).is_err());
        assert!(!sandbox.leaks(&value[60..100]) && !sandbox.leaks(&value[value.len() - 32..]));
    }
}

#[test]
fn a_kill_at_any_moment_loses_nothing() {
    let (logs, mut random) =
        ([chatter(), sample::bulky(1, 40).remove(0)], fastrand::Rng::with_seed(11));
    let sandbox = Sandbox::with(&logs);
    sandbox.ok("key add --recovery spare --identity key");
    let (dialogue, started) = (sandbox.dialogue(&logs[0].id), Instant::now());
    let total = sandbox.row(ROTATE)["resealed"].clone();
    let whole = started.elapsed();
    for round in 0..14 {
        Run::killed_after(&mut sandbox.command(ROTATE), whole.mul_f64(random.f64()));
        let key = ["key", "spare"][round % 2];
        assert_eq!(sandbox.row(&format!("verify --deep --identity {key}"))["decrypted"], total);
    }
    let generation = sandbox.row(ROTATE)["generation"].as_u64().unwrap();
    assert_eq!(count(&sandbox, generation as u32), total);
    assert_eq!(sandbox.dialogue(&logs[0].id), dialogue);
    assert_eq!(sandbox.transcript(&logs[1].id), logs[1].bytes);
    save_keyring(&sandbox, "current");
    assert_eq!(
        String::from_utf8(sandbox.read("current")).unwrap().matches("AGE-SECRET-KEY").count(),
        1
    );
}

#[test]
fn an_ingest_that_began_with_the_old_key_is_waited_for_and_resealed() {
    let (sandbox, late) = (Sandbox::with(&sample::codex()), sample::claude());
    let ingest = SlowIngest::start(&sandbox, &late);
    let mut rotation = waiting_rotation(&sandbox);
    assert!(sandbox.fails(1, ROTATE).contains("another command is changing the keyring"));
    let call = json!({"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Agent",
        "tool_use_id": "t", "tool_input": {"prompt": "Go."}});
    sandbox.hook(call).exits(0);
    assert_eq!(ingest.finish(), None);
    assert!(rotation.wait().unwrap().success());
    assert_eq!(count(&sandbox, 0), 0);
    assert_eq!(sandbox.open(&late[1].id)[0]["text"], sample::BRIEF);
    sandbox.ok("verify --deep --identity key");
}

#[test]
fn late_values_open_until_the_rotation_is_resumed() {
    // Once a lock is removed, the key of the interrupted rotation will not do.
    for (removes, generation, retired) in [(false, 1, json!([0])), (true, 2, json!([0, 1]))] {
        let (sandbox, late) = (Sandbox::with(&sample::codex()), sample::claude());
        sandbox.ok("key add --recovery spare --identity key");
        let ingest = SlowIngest::start(&sandbox, &late);
        let mut rotation = waiting_rotation(&sandbox);
        rotation.kill().and_then(|()| rotation.wait()).unwrap();
        assert_eq!(ingest.finish(), None);

        let (old, new) = (count(&sandbox, 0), count(&sandbox, 1));
        assert!(old > 0 && new > 0);
        assert_eq!(sandbox.open(&late[1].id)[0]["text"], sample::BRIEF);
        assert_eq!(sandbox.row("key check --identity spare")["decrypted"], 2);
        assert_eq!(sandbox.row("status")["rotation_unfinished"], true);
        if removes {
            sandbox.ok("key remove recovery --identity key --yes");
        }
        let resealed = if removes { old + new } else { old };
        assert_has(
            &sandbox.row(ROTATE),
            json!({"generation": generation, "resealed": resealed, "retired": retired}),
        );
        assert_eq!(sandbox.row("status")["rotation_unfinished"], false);
        assert_eq!(text(&sandbox.last_event()["cause"]).contains("2 keys"), removes);
        sandbox.ok("verify --deep --identity key");
    }
}

#[test]
fn a_value_for_a_retired_key_is_refused_and_recorded_next_time() {
    let (sandbox, late) = (Sandbox::new(), sample::claude());
    let ingest = SlowIngest::start(&sandbox, &late);
    fs::remove_file(sandbox.path("vault/ingest.lock")).unwrap();
    sandbox.ok(ROTATE);
    assert!(ingest.finish().unwrap().contains("retired"));
    sandbox.ok("ingest");
    assert_eq!(sandbox.open(&late[1].id)[0]["text"], sample::BRIEF);
}

#[test]
fn reviewers_keep_their_passphrases_and_a_server_picks_up_the_key() {
    let logs = sample::claude();
    let sandbox = Sandbox::governed(&grant("alice", "open", "*"), &logs);
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    sandbox.ok(ROTATE);
    assert!(alice.reads(&logs[1].id).contains(sample::SECRET));
    alice.ok("logout");
    alice.ok("login --passphrase-file passphrase");

    sandbox.ok("key add --recovery spare --identity key");
    sandbox.ok("key remove identity --identity spare --yes");
    sandbox.ok("key rotate --identity spare --yes");
    let open = format!("open {} --reason test", logs[1].id);
    assert!(alice.fails(1, &open).contains("restart `vault serve`"));
}

#[test]
fn erased_values_stay_erased_and_a_damaged_one_holds_up_only_the_retirement() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    sandbox.ok(ROTATE);
    sandbox.ok(&format!("erase {} --reason test --identity key --yes", logs[0].id));
    let sound = values(&sandbox).swap_remove(0);
    let replace = "UPDATE sealed SET value = ? WHERE idx = (SELECT min(idx) FROM sealed)";
    sandbox.sql().execute(replace, [b"rot"]).unwrap();
    let complaint = sandbox.fails(4, &format!("{ROTATE} --json"));
    assert!(complaint.contains("1 value could not be resealed"), "{complaint}");
    assert_eq!(count(&sandbox, 1), 1);

    sandbox.sql().execute(replace, [sound]).unwrap();
    assert_has(&sandbox.row(ROTATE), json!({"generation": 2, "resealed": 1, "retired": [1]}));
    assert_eq!(sandbox.open(&logs[0].id)[0]["state"], "erased");
    sandbox.ok("verify --deep --identity key");
}

#[test]
fn verify_rejects_a_reseal_that_the_operator_did_not_sign() {
    let logs = sample::codex();
    let prepare = || {
        let sandbox = Sandbox::with(&logs);
        for name in ["first.db", "second.db"] {
            fs::copy(sandbox.path("vault/vault.db"), sandbox.path(name)).unwrap();
            sandbox.ok(ROTATE);
        }
        sandbox
    };
    let first = "idx = (SELECT min(idx) FROM sealed)";
    let put_back = |name| {
        format!(
            "ATTACH '{{home}}/{name}' AS old; REPLACE INTO sealed SELECT * FROM old.sealed WHERE {first}"
        )
    };
    for (edit, complaint) in [
        (format!("UPDATE sealed SET value = x'00' WHERE {first}"), "changed"),
        (format!("UPDATE sealed SET generation = 3 WHERE {first}"), "changed"),
        (format!("UPDATE sealed SET resealed = NULL WHERE {first}"), "changed"),
        (format!("UPDATE sealed SET resealed = 0 WHERE {first}"), "changed"),
        (format!("DELETE FROM sealed WHERE {first}"), "removed"),
        (put_back("first.db"), "put back"),
        (put_back("second.db"), "put back"),
    ] {
        let sandbox = prepare();
        sandbox
            .sql()
            .execute_batch(&edit.replace("{home}", sandbox.path("").to_str().unwrap()))
            .unwrap();
        assert!(sandbox.fails(4, "verify").contains(complaint), "{edit}");
    }

    // Even with the host's key: a note of its own, or the operator's in another place.
    for replays in [false, true] {
        let sandbox = prepare();
        let latest =
            "SELECT detail ->> 'note' FROM ledger WHERE kind = 'resealed' ORDER BY idx DESC";
        let mut note: String = sandbox.sql().query_row(latest, [], |row| row.get(0)).unwrap();
        let head = sandbox.row("verify");
        if !replays {
            let mut reseal: audit_vault::ledger::Reseal =
                serde_json::from_str(note.lines().nth(1).unwrap()).unwrap();
            reseal.ledger =
                serde_json::from_value(json!({"size": head["entries"], "root": head["root"]}))
                    .unwrap();
            note = sandbox.host_key().sign(&reseal).unwrap();
        }
        let detail = json!({"salt": "0".repeat(32), "note": note});
        sandbox.forge_entry(&json!({"resealed": {"generation": 2}}), None, Some(&detail));
        sandbox
            .sql()
            .execute("UPDATE sealed SET resealed = ?", [head["entries"].as_u64()])
            .unwrap();
        sandbox.forge_checkpoint();
        assert!(sandbox.fails(4, "verify").contains("the operator did not sign"));
    }
}

#[test]
fn a_backup_from_before_a_rotation_restores_only_with_its_own_keyring() {
    let (sandbox, logs) = (Sandbox::bare(), sample::claude());
    sandbox.write("phrase", "kept in a drawer");
    sandbox.ok("init --identity key --passphrase-file phrase");
    sandbox.ingest(&logs);
    sandbox.ok("backup old.tar --identity key");
    sandbox.ok(ROTATE);
    let mixed =
        sandbox.run("restore old.tar --vault mixed --keyring vault/keyring --identity key --yes");
    assert!(mixed.exits(1).stderr.contains("rotated"));

    sandbox.ok("restore old.tar --vault again --passphrase-file phrase --yes");
    let opened =
        sandbox.ok(&format!("open {} --vault again --identity key --reason test", logs[1].id));
    assert!(opened.contains(sample::SECRET));
}

#[test]
fn the_old_key_is_kept_until_every_host_has_caught_up() {
    let (centre, late) = (Sandbox::with(&sample::codex()), sample::claude());
    let server = Server::start(&centre);
    let host = centre.host("laptop", &server.url);
    host.ingest(&late);
    let token = centre.host_code("ci --reusable");
    for runner in [Sandbox::bare(), Sandbox::bare()] {
        runner.ok(&format!("join {} --code {token}", server.url));
    }
    let kept = json!({"generation": 1, "retired": [], "kept": [0], "kept_for": ["ci", "laptop"]});
    assert_has(&centre.row(ROTATE), kept);
    centre.ok("host remove ci --identity key");
    assert!(centre.ok(&format!("{ROTATE} --finish")).contains("kept key: laptop."));

    // The first push tells it of the new key, and the second says that it has switched.
    host.ok("push");
    host.ok("push");
    let old = count(&centre, 0);
    assert_eq!(centre.open(&late[1].id)[0]["text"], sample::BRIEF);
    let finished = centre.row(&format!("{ROTATE} --finish"));
    assert_has(&finished, json!({"generation": 1, "resealed": old, "retired": [0], "kept": []}));

    host.ingest(&[chatter()]);
    host.ok("push");
    host.ok("verify");
    centre.ok("verify --deep --identity key");
}
