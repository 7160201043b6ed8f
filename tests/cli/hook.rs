//! `vault hook` and `vault status`. `tests/clients` runs them under the real clients.

use serde_json::{Value, json};

use crate::support::*;

const SESSION: &str = "5d1c0e7a-93b4-4f60-8a2e-6b7c8d9e0f11";

fn delegation(call: &str, prompt: &str) -> Value {
    json!({
        "hook_event_name": "PreToolUse", "session_id": SESSION, "cwd": "/srv/shop",
        "tool_name": "Agent", "tool_use_id": call, "tool_input": { "prompt": prompt },
    })
}

#[test]
fn a_delegation_is_sealed_once_before_any_log_exists() {
    let sandbox = Sandbox::new();
    let brief = "Rotate the staging certificate.";
    for _ in 0..2 {
        assert_eq!(sandbox.hook(delegation("toolu_1", brief)).exits(0).text(), "");
    }
    assert_eq!(column(&sandbox.open(SESSION), "text"), [brief]);
    sandbox.ok("verify --deep --identity key");
}

#[test]
fn a_reply_that_no_log_holds_is_sealed_once() {
    let sandbox = Sandbox::new();
    let stop = json!({
        "hook_event_name": "Stop", "session_id": SESSION, "cwd": "/srv/shop",
        "last_assistant_message": "Rotated.",
    });
    for _ in 0..2 {
        sandbox.hook(&stop).exits(0);
    }
    assert_eq!(column(&sandbox.open(SESSION), "text"), ["Rotated."]);
}

#[test]
fn a_failure_blocks_or_not_as_policy_says_and_reaches_the_trail() {
    for (policy, code, outcome) in
        [("[defaults]\n", 2, "denied"), ("[projects.shop]\non_failure = 'continue'\n", 0, "failed")]
    {
        let sandbox = Sandbox::governed(policy, &sample::codex());
        sandbox.while_broken(|| sandbox.hook(delegation("toolu_1", "Go."))).exits(code);
        assert!(sandbox.ok("status").contains("recording failed for 1 delegation"));
        sandbox.ok("ingest");
        sandbox.ok("ingest");
        assert_eq!(column(&sandbox.rows("trail --action gap"), "outcome"), [outcome]);
    }
}

#[test]
fn only_a_delegation_is_ever_blocked() {
    let sandbox = Sandbox::new();
    for name in ["SessionStart", "Stop", "SubagentStop", "SessionEnd", "NoSuchEvent"] {
        let event = json!({ "hook_event_name": name, "session_id": SESSION });
        sandbox.while_broken(|| sandbox.hook(event)).exits(0);
    }
    sandbox.fails(1, "hook --no-such-option");
}

#[test]
fn an_event_that_cannot_be_read_blocks_only_through_the_delegation_hook() {
    let sandbox = Sandbox::new();
    sandbox.ok("connect claude --yes");
    let settings: Value = serde_json::from_slice(&sandbox.read(".claude/settings.json")).unwrap();
    for (event, code) in [("PreToolUse", 2), ("Stop", 1)] {
        let command = text(&settings["hooks"][event][0]["hooks"][0]["command"]);
        Run::of(sandbox.program("/bin/sh").args(["-c", &format!("echo '{{cut' | {command}")]))
            .exits(code);
    }
    sandbox.hook(delegation("toolu_1", "Go.")).exits(0);
    let gaps = sandbox.rows("trail --action gap");
    assert_eq!(column(&gaps, "outcome"), ["failed"; 2]);
    assert!(text(&gaps[0]["cause"]).contains("could not read its event"));
}

#[test]
fn each_gap_is_logged_once_though_others_are_being_logged_meanwhile() {
    let sandbox = Sandbox::new();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..10 {
                    sandbox.fails(1, "hook claude");
                    sandbox.ok("ingest");
                }
            });
        }
    });
    assert_eq!(sandbox.rows("trail --action gap").len(), 40);
}

#[test]
fn a_gap_is_noted_on_a_full_disk_and_found_by_any_path_to_the_vault() {
    let sandbox = Sandbox::new();
    sandbox.write("event", delegation("toolu_1", "Go.").to_string());
    sandbox.run_on_full_disk(0, "hook claude < event").exits(2);
    std::os::unix::fs::symlink("vault", sandbox.path("link")).unwrap();
    for path in ["link", "vault/", "link/../vault"] {
        let status = sandbox.ok(&format!("status --vault {path}"));
        assert!(status.contains("recording failed for 1 delegation"), "{path}: {status}");
    }
    sandbox.ok("ingest --vault link");
    assert_eq!(column(&sandbox.rows("trail --action gap"), "outcome"), ["denied"]);
}

#[test]
fn status_counts_logs_until_they_are_recorded() {
    let (sandbox, logs) = (Sandbox::new(), sample::all());
    sandbox.put(&logs);
    assert_has(
        &sandbox.row("status"),
        json!({ "unrecorded_logs": logs.len(), "last_ingest": null }),
    );
    sandbox.ok("ingest");
    assert_eq!(sandbox.row("status")["unrecorded_logs"], 0);
}
