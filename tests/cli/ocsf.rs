//! Events for a SIEM, which must miss and repeat nothing. `tests/interop` checks their schema.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::support::*;

fn sequence(event: &Value) -> u64 {
    event["metadata"]["sequence"].as_u64().unwrap()
}

#[test]
fn pieces_add_up_to_the_whole_with_no_gap_and_stable_ids() {
    let (sandbox, logs) = (Sandbox::new(), sample::all());
    let mut pieces = sandbox.export("ocsf");
    for tree in logs.chunks(2) {
        sandbox.ingest(tree);
        sandbox.open(&tree[0].id);
        pieces
            .extend(sandbox.export(&format!("ocsf --after {}", sequence(pieces.last().unwrap()))));
    }
    let whole = sandbox.export("ocsf");
    assert_eq!(pieces, whole[..whole.len() - 1]);
    let ledger = sandbox.row("verify");
    assert_eq!(ledger["entries"], whole.len());
    for (index, event) in whole.iter().enumerate() {
        let uid = format!("{}/{index}", text(&ledger["origin"]));
        assert_has(&event["metadata"], json!({"sequence": index, "uid": uid, "version": "1.8.0"}));
    }
    sandbox.fails(1, &format!("export --format ocsf --after {}", whole.len()));
}

#[test]
fn types_and_times_are_right_and_each_spawn_is_one_create() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    let events = sandbox.export("ocsf");
    for event in &events {
        let number = |field| event[field].as_u64().unwrap();
        assert_eq!(number("type_uid"), number("class_uid") * 100 + number("activity_id"));
        assert_eq!(number("category_uid"), number("class_uid") / 1000);
        assert!((1e12..1e13).contains(&(number("time") as f64)), "{event}");
    }
    let spawns = having(&having(&events, "type_uid", 600301), "api", json!({"operation": "spawn"}));
    assert_eq!(spawns.len(), 2);
    for tree in logs.chunks(2) {
        let [parent, child] = [0, 1].map(|index| sandbox.show(&tree[index].id));
        let spawn = &having(&spawns, "resources", json!([{"uid": child["id"], "type": "task"}]))[0];
        assert_eq!(spawn["actor"]["session"]["uid"], parent["id"]);
        assert_eq!(spawn["metadata"]["correlation_uid"], parent["id"]);
    }
    let prompt = &having(&events, "message", "Fix the checkout.")[0];
    let at = text(&sandbox.show(&logs[0].id)["messages"][0]["at"]);
    assert_eq!(
        prompt["time"],
        chrono::DateTime::parse_from_rfc3339(&at).unwrap().timestamp_millis()
    );
}

#[test]
fn a_spawn_is_one_create_whichever_log_is_exported_first() {
    for order in [[0, 1, 2, 3], [3, 2, 1, 0]] {
        let (sandbox, logs) = (Sandbox::new(), sample::all());
        let mut events = sandbox.export("ocsf");
        for index in order {
            sandbox.ingest(&logs[index..=index]);
            events.extend(sandbox.export(&format!("ocsf --after {}", events.len() - 1)));
        }
        let spawns =
            having(&having(&events, "type_uid", 600301), "api", json!({"operation": "spawn"}));
        assert_eq!(spawns.len(), 2, "{order:?}");
    }
}

#[test]
fn the_checkpoints_that_ride_along_verify() {
    let sandbox = Sandbox::with(&sample::all());
    let events = sandbox.export("ocsf");
    let mut sizes = Vec::new();
    for event in &events {
        let Some(note) = event["unmapped"]["vault"]["checkpoint"].as_str() else { continue };
        sandbox.write("kept", note);
        sandbox.ok("verify --checkpoint kept");
        assert_eq!(note.lines().nth(1).unwrap(), (sequence(event) + 1).to_string());
        sizes.push(sequence(event) + 1);
    }
    assert!(sizes.len() > 2 && sizes.last() == Some(&(events.len() as u64)), "{sizes:?}");
}

/// Killed when it is dropped.
struct Follower(Child);

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn following_delivers_each_later_event_once_and_is_one_export() {
    for remote in [false, true] {
        let sandbox = Sandbox::governed(&grant("siem", "export", "*"), &[]);
        let server = remote.then(|| Server::start(&sandbox));
        let siem = server.as_ref().map(|server| server.enrol("siem"));
        let mut command =
            siem.as_deref().unwrap_or(&sandbox).command("export --format ocsf --follow");
        let mut follower = Follower(command.stdout(Stdio::piped()).spawn().unwrap());
        let (output, (sender, lines)) = (follower.0.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            BufReader::new(output)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line).ok())
        });
        let next = || -> Value {
            serde_json::from_str(&lines.recv_timeout(Duration::from_secs(120)).unwrap()).unwrap()
        };

        let mut events = vec![next()];
        for tree in [sample::codex(), sample::claude()] {
            sandbox.ingest(&tree);
            let size = sandbox.row("checkpoint")["size"].as_u64().unwrap();
            events.extend((events.len() as u64..size).map(|_| next()));
        }
        assert!(events.iter().map(sequence).eq(0..events.len() as u64));
        assert_eq!(having(&events, "type_uid", 600301).len(), 4, "two prompts and two spawns");
        assert_eq!(sandbox.rows("trail --action export").len(), 1);
    }
}

#[test]
fn a_changed_or_removed_detail_is_not_exported() {
    for detail in ["replace(detail, 'Fix the', 'Nix the')", "NULL"] {
        let sandbox = Sandbox::with(&sample::codex());
        let edit = format!("UPDATE ledger SET detail = {detail} WHERE detail LIKE '%Fix the%'");
        sandbox.sql().execute(&edit, []).unwrap();
        assert!(!contains(sandbox.run("export --format ocsf").exits(4).stdout, "Nix the"));
    }
}

#[test]
fn tool_calls_have_their_own_times_and_obey_the_period() {
    let mut root = Codex::root(9);
    let sandbox = Sandbox::with(&[root.prompt("Go.").shell("a", 0, "").shell("b", 0, "").log()]);
    let actions = having(&sandbox.export("jsonl"), "type", "action");
    let [first, second] = [0, 1].map(|index| text(&actions[index]["at"]));
    let millis = |at: &str| chrono::DateTime::parse_from_rfc3339(at).unwrap().timestamp_millis();
    for (period, wanted) in [
        (String::new(), vec![millis(&first), millis(&second)]),
        (format!("--since {second}"), vec![millis(&second)]),
        (format!("--until {first}"), vec![millis(&first)]),
        ("--until 2026-03-01T09:00:02Z".to_owned(), vec![]),
    ] {
        let mut events = sandbox.export(&format!("ocsf {period}"));
        events.retain(|event| event["unmapped"]["vault"]["entry"] == "actions");
        assert_eq!(events.len(), wanted.len().min(1), "{period}");
        for event in events {
            assert_eq!(event["time"], wanted[0]);
            assert_eq!(event["unmapped"]["vault"]["actions"][0]["times"], json!(wanted));
        }
    }
}
