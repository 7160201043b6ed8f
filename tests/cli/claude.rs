//! Each form in which Claude Code has logged a delegation.

use crate::support::*;

const AGENT: &str = "a0123456789abcdef";

#[test]
fn each_versions_layout_gives_the_same_dialogue() {
    for version in ["1.0.128", "2.0.50", "2.1.358"] {
        let (inline, mut root) = (version.starts_with("1."), Claude::session_of(version, 9));
        let mut child = root.user("Go.").spawn("toolu_1", "Count.").agent(AGENT);
        if !version.starts_with("2.0.") {
            child.user("Count.");
        }
        child.reply("Three.");
        if inline {
            root.inline(&child);
        }
        root.report("toolu_1", &child, "Three.").reply("It is three.");

        let sandbox = Sandbox::with(&[root.log(), child.log()][..if inline { 1 } else { 2 }]);
        let wanted = ["prompt: Go.", "spawn: Count.", "result: Three.", "result: It is three."];
        assert_eq!(sandbox.dialogue(&root.id), wanted, "{version}");
        let [parent, child] = sandbox.rows("tree").try_into().unwrap();
        assert_has(&child, json!({"parent": parent["id"], "parent_inferred": inline}));
        assert_has(&child, json!({"role": "reviewer", "internal": false, "outcome": "completed"}));
    }
}

#[test]
fn an_agent_that_no_call_claims_is_a_warm_up() {
    let mut root = Claude::session_of("2.0.50", 9);
    let sandbox = Sandbox::with(&[root.agent(AGENT).reply("Ready.").log(), root.user("Go.").log()]);
    assert_has(&sandbox.show(AGENT), json!({"internal": true}));
}

#[test]
fn a_grandchild_is_placed_by_its_meta_file() {
    let mut root = Claude::session(9);
    let (mut child, mut grandchild) = (root.agent(AGENT), root.agent("afedcba9876543210"));
    root.user("Go.").spawn("toolu_1", "Lead.");
    child.user("Lead.").spawn("toolu_2", "Count.");
    grandchild.user("Count.");
    let sandbox = Sandbox::with(&[
        root.log(),
        child.log(),
        child.side_file(".meta.json", json!({"toolUseId": "toolu_1"})),
        grandchild.log(),
        grandchild.side_file(".meta.json", json!({"toolUseId": "toolu_2", "parentAgentId": AGENT})),
    ]);
    assert_eq!(column(&sandbox.rows("tree"), "depth"), ["0", "1", "2"]);
    assert_eq!(sandbox.dialogue(&root.id), ["prompt: Go.", "spawn: Lead.", "spawn: Count."]);
}

#[test]
fn a_background_agent_answers_in_a_notification() {
    let notice = format!(
        "<task-notification>\n<task-id>{AGENT}</task-id>\n<status>completed</status>\n<summary>\
         Agent \"count\" finished</summary>\n<result>2 &lt; 3</result>\n</task-notification>"
    );
    let queued = json!({"type": "queued_command", "prompt": notice});
    for arrival in [
        json!({"type": "user", "message": {"role": "user", "content": notice}}),
        json!({"type": "attachment", "attachment": queued}),
    ] {
        let mut root = Claude::session(9);
        let launched = json!({"status": "async_launched", "agentId": AGENT});
        root.user("Go.").spawn("toolu_1", "Count.").result("toolu_1", "Launched.", launched);
        let child = root.agent(AGENT).user("Count.").reply("2 < 3").log();
        let sandbox = Sandbox::with(&[root.line(arrival).log(), child]);
        assert_eq!(sandbox.dialogue(&root.id), ["prompt: Go.", "spawn: Count.", "result: 2 < 3"]);
        assert_has(&sandbox.open(AGENT)[1], json!({"delivered": true}));
    }
}

#[test]
fn a_teammates_messages_lose_their_wrapping() {
    let wrap = |from: &str, text: &str| {
        format!("<teammate-message teammate_id=\"{from}\">\n{text}\n</teammate-message>")
    };
    let mut root = Claude::session(9);
    let mut mate = root.agent("apacker-0123456789abcdef");
    let spawned = json!({"status": "teammate_spawned", "agentId": mate.id, "name": "packer"});
    root.user("Go.").spawn("toolu_1", "Pack.").result("toolu_1", "Spawned.", spawned);
    mate.user(&wrap("team-lead", "Pack."));
    let message = json!({"to": "team-lead", "message": "Which box?", "content": "Which…"});
    mate.call("toolu_2", "SendMessage", message).result("toolu_2", "", json!({"success": true}));
    root.user(&wrap("packer", "Which box?"));

    let sandbox = Sandbox::with(&[root.log(), mate.log()]);
    assert_eq!(sandbox.dialogue(&root.id), ["prompt: Go.", "spawn: Pack.", "message: Which box?"]);
    assert_eq!(column(&sandbox.open(&mate.id), "delivered"), ["true", "true"]);
}

#[test]
fn a_forked_session_repeats_no_message_and_no_token() {
    let mut root = Claude::session(9);
    let mut fork = root.user("Go.").reply("Gone.").fork(10);
    let sandbox = Sandbox::with(&[root.log(), fork.user("Return.").reply("Back.").log()]);
    assert_eq!(sandbox.dialogue(&root.id), ["prompt: Go.", "result: Gone."]);
    assert_eq!(sandbox.dialogue(&fork.id), ["prompt: Return.", "result: Back."]);
    let task = sandbox.show(&fork.id);
    assert_has(&task, json!({"parent": null, "forked_from": [sandbox.show(&root.id)["id"]]}));
    assert_eq!(task["tokens"]["input"], 100);
}

#[test]
fn a_brief_that_a_hook_rewrote_is_one_message_with_both_texts() {
    let mut root = Claude::session(9);
    let mut child = root.user("Go.").spawn("toolu_1", "Drop the table.").agent(AGENT);
    child.user("Keep the table.").reply("Kept.");
    let sandbox = Sandbox::with(&[root.report("toolu_1", &child, "Kept.").log(), child.log()]);
    assert!(sandbox.ok("tree").contains("1 changed in delivery"));
    let [spawn, result] = sandbox.open(AGENT).try_into().unwrap();
    assert_has(&spawn, json!({"text": "Keep the table.", "sent_text": "Drop the table."}));
    assert_eq!(result.get("sent_text"), None);
}

#[test]
fn a_blocked_spawn_has_no_child() {
    let mut root = Claude::session(9);
    let sandbox = Sandbox::with(&[root.spawn("toolu_1", "Count.").error("toolu_1", "No.").log()]);
    assert_eq!(sandbox.rows("list").len(), 1);
    assert_has(&sandbox.open(&root.id)[0], json!({"kind": "spawn", "refused": true, "to": null}));
}

#[test]
fn a_response_of_several_lines_counts_once_and_its_narration_is_no_result() {
    let mut root = Claude::session(9);
    root.user("Go.").block("msg_t1", "", json!({"type": "text", "text": "Let me look."}));
    root.call("t1", "Bash", json!({})).error("t1", "Permission to use Bash has been denied.");
    root.call("t2", "mcp__db__query", json!({})).result("t2", "3", json!({})).reply("Three.");

    let sandbox = Sandbox::with(&[root.log()]);
    assert_eq!(sandbox.dialogue(&root.id), ["prompt: Go.", "result: Three."]);
    let task = sandbox.show(&root.id);
    assert_has(&task["tokens"], json!({"input": 300, "output": 30}));
    assert_has(&task["actions"][0], json!({"tool": "Bash", "outcome": "denied", "by": "host"}));
    assert_has(
        &task["actions"][1],
        json!({"tool": "mcp__db__query", "outcome": "ok", "by": "mcp"}),
    );
}
