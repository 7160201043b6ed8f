//! Each form in which Codex has logged a delegation.

use crate::support::*;

#[test]
fn settings_and_actions_are_in_the_clear() {
    let mut root = Codex::root(9);
    root.prompt("Build it.").shell("make", 2, "no rule").shell("make all", 0, "");
    root.event(json!({"type": "turn_aborted"}));
    let task = Sandbox::with(&[root.log()]).show(&root.id);
    let wanted = json!({
        "agent": "/root", "client": "codex_exec", "client_version": "0.177.4", "model": "gpt-6",
        "provider": "openai", "sandbox": "workspace-write", "approval": "never",
        "folder": "/srv/shop", "branch": "main", "outcome": "interrupted", "policy_version": 0,
    });
    assert_has(&task, wanted);
    assert_eq!(column(items(&task["actions"]), "outcome"), ["failed", "ok"]);
    assert_has(&task["actions"][0], json!({"tool": "exec_command", "by": "sandbox"}));
}

#[test]
fn first_protocol_with_an_answer_that_is_told_twice() {
    let mut root = Codex::root(9);
    root.prompt("Go.").call("c1", "spawn_agent", json!({"message": "Count."}));
    let mut child = root.child(None);
    root.output("c1", json!({"agent_id": child.id, "nickname": "Ada"}));
    child.prompt("Count.").reply("Three.");
    let status = json!({"completed": "Three."});
    root.call("c2", "wait_agent", json!({})).output("c2", json!({"status": {&child.id: status}}));
    root.item(said("user", notification(&child.id, "Three.")));
    root.call("c3", "send_input", json!({"target": child.id, "message": "Again."}));
    root.output("c3", json!({"submission_id": "1"}));
    child.prompt("Again.");

    let sandbox = Sandbox::with(&[root.log(), child.log()]);
    let wanted = ["spawn: Count.", "result: Three.", "followup: Again."];
    assert_eq!(sandbox.dialogue(&child.id), wanted);
    let parent = &sandbox.show(&root.id)["id"];
    assert_has(&sandbox.show(&child.id), json!({"parent": parent, "agent": "Ada"}));
}

#[test]
fn second_protocol_in_each_form_of_receipt() {
    let mail = |plain: &str, sealed: Option<&str>| {
        json!({
            "author": "/root", "recipient": "/root/counter", "trigger_turn": true,
            "content": plain, "encrypted_content": sealed,
        })
    };
    let (plain, sealed) = (mail("Count.", None), mail("", Some(Codex::CIPHERTEXT)));
    let mislabelled = mail("", Some("Count."));
    let headed = |body: Value| {
        let head = "Message Type: NEW_TASK\nTask name: /root/counter\nSender: /root\nPayload:\n";
        let content = json!([{"text": head}, {"encrypted_content": body}]);
        json!({"type": "agent_message", "author": "/root", "content": content})
    };
    let (hidden, line) = (Codex::CIPHERTEXT, "inter_agent_communication");
    for (form, brief, kind, receipt) in [
        ("0.136", "Count.", "response_item", said("assistant", plain)),
        ("0.139", hidden, "response_item", said("assistant", &sealed)),
        ("0.140", hidden, line, sealed),
        ("0.140, mislabelled", "Count.", line, mislabelled),
        ("0.145", hidden, "response_item", headed(json!(hidden))),
        ("0.145, mislabelled", "Count.", "response_item", headed(json!("Count."))),
    ] {
        let mut root = Codex::root(9);
        let mut child = root.prompt("Go.").spawn("counter", brief);
        child.turn().line(kind, receipt).reply("Three.");
        match kind {
            "response_item" => root.receive("FINAL_ANSWER", &child, "Three."),
            _ => root.item(said("user", notification(&child.agent, "Three."))),
        };
        let sandbox = Sandbox::with(&[root.log(), child.log()]);
        let spawn = if brief == hidden { "spawn: provider-encrypted" } else { "spawn: Count." };
        assert_eq!(sandbox.dialogue(&child.id), [spawn, "result: Three."], "{form}");
        assert_eq!(column(&sandbox.open(&child.id), "copies"), ["same", "same"], "{form}");
    }
}

#[test]
fn a_spawn_from_a_script_takes_its_text_from_the_receipt() {
    let mut root = Codex::root(9);
    let mut child = root.prompt("Go.").child(Some("counter"));
    root.activity("exec-1", "started", &child);
    child.turn().receive("NEW_TASK", &root, "Count.");
    assert_eq!(Sandbox::with(&[root.log(), child.log()]).dialogue(&child.id), ["spawn: Count."]);
}

#[test]
fn siblings_talk_and_equal_texts_stay_apart() {
    let mut root = Codex::root(9);
    let [mut left, mut right] = ["left", "right"].map(|name| root.spawn(name, "Count."));
    left.turn().receive("NEW_TASK", &root, "Count.");
    right.turn().receive("NEW_TASK", &root, "Count.");
    for _ in 0..2 {
        left.send("send_message", &right, "Hurry.");
        right.receive("MESSAGE", &left, "Hurry.");
    }
    root.send("followup_task", &right, "Recount.");
    right.turn().receive("NEW_TASK", &root, "Recount.");

    let sandbox = Sandbox::with(&[root.log(), left.log(), right.log()]);
    let wanted = ["spawn: Count.", "message: Hurry.", "message: Hurry.", "followup: Recount."];
    assert_eq!(sandbox.dialogue(&right.id), wanted);
    assert_eq!(sandbox.open(&right.id)[1]["from"], sandbox.show(&left.id)["id"]);
}

#[test]
fn a_refused_spawn_has_no_child() {
    let mut root = Codex::root(9);
    root.turn().call("c1", "spawn_agent", json!({"task_name": "extra", "message": "Count."}));
    let sandbox = Sandbox::with(&[root.output("c1", "agent limit reached").log()]);
    assert_eq!(sandbox.rows("list").len(), 1);
    let wanted = json!({"refused": true, "delivered": false, "to": null, "text": "Count."});
    assert_has(&sandbox.open(&root.id)[0], wanted);
}

#[test]
fn sent_is_not_received() {
    let mut root = Codex::root(9);
    let mut child = root.turn().spawn("counter", "Count.");
    child.turn().receive("NEW_TASK", &root, "Count.");
    root.send("send_message", &child, "Stop.");
    let sandbox = Sandbox::with(&[root.log(), child.log()]);
    assert_eq!(column(&sandbox.open(&child.id), "delivered"), ["true", "false"]);
    assert!(sandbox.ok("tree").contains("[1 undelivered]"));
}

#[test]
fn a_forked_child_owns_none_of_the_history_that_it_copies() {
    let mut root = Codex::root(9);
    root.prompt("Go.").shell("ls", 0, "").tokens(100, 100).tokens(100, 100);
    let mut child = root.spawn("counter", "Count.");
    child.replay(&root).turn().receive("NEW_TASK", &root, "Count.").tokens(30, 130);
    root.tokens(50, 150);

    let sandbox = Sandbox::with(&[root.log(), child.log()]);
    assert_eq!(sandbox.dialogue(&root.id), ["prompt: Go.", "spawn: Count."]);
    for (thread, tokens, actions) in [(root, 150, 1), (child, 30, 0)] {
        let task = sandbox.show(&thread.id);
        assert_eq!(task["tokens"]["input"], tokens);
        assert_eq!(items(&task["actions"]).len(), actions);
    }
}

#[test]
fn a_users_fork_is_not_a_delegation() {
    let mut original = Codex::root(9);
    original.prompt("Go.").reply("Gone.");
    let mut fork = Codex::root_with(10, json!({"forked_from_id": original.id}));
    let sandbox = Sandbox::with(&[original.log(), fork.replay(&original).prompt("Return.").log()]);
    let source = &sandbox.show(&original.id)["id"];
    assert_has(&sandbox.show(&fork.id), json!({"parent": null, "forked_from": [source]}));
    assert_eq!(sandbox.dialogue(&fork.id), ["prompt: Return."]);
}

#[test]
fn the_guardian_is_internal() {
    let guardian = Codex::root_with(9, json!({"source": {"subagent": {"other": "guardian"}}}));
    let task = Sandbox::with(&[guardian.log()]).show(&guardian.id);
    assert_has(&task, json!({"internal": true, "role": "guardian"}));
}

fn said(role: &str, text: impl ToString) -> Value {
    json!({"type": "message", "role": role, "content": [{"text": text.to_string()}]})
}

fn notification(agent: &str, answer: &str) -> String {
    let status = json!({"agent_path": agent, "status": {"completed": answer}});
    format!("<subagent_notification>\n{status}\n</subagent_notification>")
}
