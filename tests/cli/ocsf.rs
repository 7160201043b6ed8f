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
    assert!(sandbox.export("ocsf --after 9999").is_empty());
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
