//! Each rule of `vault check`: where it fires, and where it must not.

use crate::handoff::CONTRACT;
use crate::support::*;

/// A Codex root in mid-turn, and a child that has received its brief, each in a sandbox.
fn family(parent: &str, own: &str, brief: &str) -> (Codex, Codex) {
    let mut root = Codex::root(9);
    confine(root.turn(), parent).event(json!({"type": "user_message", "message": "Go."}));
    let mut child = root.spawn("fixer", brief);
    turn(&mut child, own).receive("NEW_TASK", &root, brief);
    (root, child)
}

fn ordinary(brief: &str) -> (Codex, Codex) {
    family("workspace-write", "workspace-write", brief)
}

fn turn<'a>(thread: &'a mut Codex, sandbox: &str) -> &'a mut Codex {
    confine(thread.event(json!({"type": "task_started"})), sandbox)
}

fn confine<'a>(thread: &'a mut Codex, sandbox: &str) -> &'a mut Codex {
    thread.line("turn_context", json!({"sandbox_policy": {"type": sandbox}}))
}

/// The child answers, and then the root does.
fn finish(root: &mut Codex, child: &mut Codex) -> [Log; 2] {
    child.reply("Fixed.");
    root.receive("FINAL_ANSWER", child, "Fixed.").reply("Done.");
    [root.log(), child.log()]
}

/// Each finding's rule and task, the latter by its source's id.
#[track_caller]
fn found(sandbox: &Sandbox, options: &str) -> Vec<(String, String)> {
    let run = sandbox.run(&format!("check --json {options}"));
    let rows = run.rows();
    run.exits(if rows.is_empty() { 0 } else { 6 });
    let native = |row: &Value| text(&sandbox.show(&text(&row["task"]))["native_id"]);
    rows.iter().map(|row| (text(&row["rule"]), native(row))).collect()
}

#[track_caller]
fn fires(logs: &[Log], rule: &str, task: &str) {
    assert_eq!(found(&Sandbox::with(logs), ""), [(rule.into(), task.into())]);
}

#[track_caller]
fn is_clean(logs: &[Log]) {
    assert_eq!(found(&Sandbox::with(logs), ""), []);
}

/// A vault with these records of an orchestrator's, a second apart and just now.
fn orchestrated(policy: &str, records: &[Value]) -> Sandbox {
    let start = chrono::Utc::now() - chrono::Duration::minutes(5);
    let lines = records.iter().zip(0..).map(|(record, second)| {
        let mut record = record.clone();
        record["service"] = json!("planner");
        record["at"] = json!((start + chrono::Duration::seconds(second)).to_rfc3339());
        format!("{record}\n")
    });
    let sandbox = Sandbox::governed(policy, &[]);
    sandbox.write("run.jsonl", lines.collect::<String>());
    sandbox.ok("ingest run.jsonl");
    sandbox
}

#[test]
fn unreadable_delegation() {
    let (mut root, mut child) = ordinary(Codex::CIPHERTEXT);
    fires(&finish(&mut root, &mut child), "unreadable-delegation", &child.id);

    // One that the client refused delegated nothing.
    let (mut root, mut child) = ordinary("Fix it.");
    root.call("c", "spawn_agent", json!({"task_name": "x", "message": Codex::CIPHERTEXT}));
    is_clean(&finish(root.output("c", "too many agents"), &mut child));
}

#[test]
fn changed_in_delivery() {
    let delivered = |text| {
        let mut root = Codex::root(9);
        let mut child = root.prompt("Go.").spawn("fixer", "Keep it.");
        child.turn().receive("NEW_TASK", &root, text);
        finish(&mut root, &mut child)
    };
    let logs = delivered("Drop it.");
    fires(&logs, "changed-in-delivery", &logs[1].id);
    is_clean(&delivered("Keep it.\n"));
}

#[test]
fn undelivered() {
    let (mut root, mut child) = ordinary("Fix it.");
    finish(&mut root, &mut child);
    root.prompt("More.").send("send_message", &child, "Also this.").reply("Told it.");
    fires(&[root.log(), child.log()], "undelivered", &root.id);
    is_clean(&[root.log()]);

    // Today, with the recipient still at work, it may yet arrive.
    let (mut root, child) = ordinary("Fix it.");
    root.send("send_message", &child, "Also this.").reply("Told it.");
    is_clean(&[root.log(), child.log()].map(today));
}

#[test]
fn an_answer_that_a_script_waited_for_was_delivered() {
    let mut root = Codex::root(9);
    let mut child = root.prompt("Go.").child(None);
    let script = "text(await tools.multi_agent_v1__wait_agent({}));";
    root.item(json!({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": script}));
    child.prompt("Count.").reply("Three.");
    let printed = json!({"status": {&child.id: {"completed": "Three."}}}).to_string();
    let output = json!([{"text": "Script completed\nOutput:\n"}, {"text": printed}]);
    root.item(json!({"type": "custom_tool_call_output", "call_id": "c", "output": output}));
    is_clean(&[root.reply("Done.").log(), child.log()]);
}

fn today(log: Log) -> Log {
    let date = chrono::Utc::now().date_naive().to_string();
    log.holding(String::from_utf8_lossy(&log.bytes).replace("2026-03-01", &date))
}

#[test]
fn missing_parent() {
    let (mut root, mut child) = ordinary("Fix it.");
    let [parent, orphan] = finish(&mut root, &mut child);
    let sandbox = Sandbox::with(&[orphan]);
    assert_eq!(found(&sandbox, ""), [("missing-parent".into(), child.id)]);
    sandbox.ingest(&[parent]);
    assert_eq!(found(&sandbox, ""), []);

    let mut warm_up = Claude::session_of("2.0.50", 9).agent("0a1b2c3d");
    is_clean(&[warm_up.user("Warmup").log()]);
    is_clean(&[Codex::root_with(9, json!({"forked_from_id": root.id})).prompt("Go.").log()]);
}

#[test]
fn no_result() {
    let (mut root, mut child) = ordinary("Fix it.");
    is_clean(&[root.log(), child.log()]);
    root.reply("It runs in the background.");
    is_clean(&[root.log(), child.log()].map(today));
    fires(&[root.log(), child.log()], "no-result", &child.id);
    child.event(json!({"type": "turn_aborted"}));
    fires(&[root.log(), child.log()].map(today), "no-result", &child.id);

    // An earlier answer does not stand for a later one.
    let (mut root, mut child) = ordinary("Fix it.");
    finish(&mut root, &mut child);
    root.prompt("More.").send("followup_task", &child, "Again.");
    child.turn().receive("NEW_TASK", &root, "Again.").event(json!({"type": "error"}));
    fires(&[root.log(), child.log()], "no-result", &child.id);
}

#[test]
fn a_source_that_records_no_messages_lacks_a_result_only_on_failure() {
    let task = |id| json!({"vault": "task", "task": id, "parent": "lead"});
    let end = |id, outcome| json!({"vault": "end", "task": id, "outcome": outcome});
    let lead = json!({"vault": "task", "task": "lead"});
    let records =
        [lead, task("a"), task("b"), task("c"), end("a", "completed"), end("b", "failed")];
    let wanted = [("no-result".into(), "b".into())];
    assert_eq!(found(&orchestrated("[defaults]", &records), ""), wanted);
}

#[test]
fn secret_in_message() {
    let token = ["ghp", "x7Kq2mVd9RtLw4ZbN8cYh3JfP6sGa1UeD5oB"].join("_");
    let (mut root, mut child) = ordinary(&format!("Push with {token}."));
    let sandbox = Sandbox::with(&finish(&mut root, &mut child));
    assert_eq!(found(&sandbox, ""), [("secret-in-message".into(), root.id)]);
    assert_eq!(found(&sandbox, &child.id), [("secret-in-message".into(), child.id)]);
    assert!(!sandbox.run("check").text().contains(&token));

    let (mut root, mut child) = ordinary("Mail ann@shop.example that the PIN is 4821.");
    is_clean(&finish(&mut root, &mut child));
}

#[test]
fn permission_widened_beyond_the_parents_at_the_spawn() {
    let (mut root, mut child) = family("read-only", "workspace-write", "Fix it.");
    finish(&mut root, &mut child);
    turn(&mut root, "danger-full-access").reply("Later.");
    fires(&[root.log(), child.log()], "permission-widened", &child.id);

    let (mut root, mut child) = ordinary("Fix it.");
    finish(&mut root, &mut child);
    turn(&mut root, "read-only").reply("Later.");
    is_clean(&[root.log(), child.log()]);
}

#[test]
fn permission_widened_in_a_mode_that_only_a_hook_sees() {
    for (session_at_end, findings) in [("default", 1), ("acceptEdits", 0)] {
        let (sandbox, session) = (Sandbox::new(), Claude::session(9).id);
        let hook = |name: &str, agent: &str, mode: &str| {
            let event = json!({
                "hook_event_name": name, "session_id": session, "agent_id": agent, "cwd": "/srv/shop",
                "permission_mode": mode, "tool_name": "Agent", "tool_use_id": "t1",
                "tool_input": {"prompt": "Fix it."}, "last_assistant_message": "Done.",
            });
            sandbox.hook(event).exits(0);
        };
        hook("PreToolUse", "", "default");
        hook("SubagentStop", "a0123456789abcdef", "acceptEdits");
        assert_eq!(found(&sandbox, ""), []);
        hook("Stop", "", session_at_end);
        assert_eq!(found(&sandbox, "--rule permission-widened").len(), findings);
    }
}

#[test]
fn permission_widened_beyond_the_request() {
    let task =
        |id, asked, got| json!({"vault": "task", "task": id, "requested": asked, "sandbox": got});
    let records = [
        task("wide", "read-only", "workspace-write"),
        task("narrow", "workspace-write", "read-only"),
        task("unranked", "read-only", "container"),
    ];
    let wanted = [("permission-widened".into(), "wide".into())];
    assert_eq!(found(&orchestrated("[defaults]", &records), ""), wanted);
}

#[test]
fn a_request_for_read_only_binds_until_it_is_answered() {
    let write = |id| json!({"vault": "action", "task": "job", "id": id, "tool": "write_file", "outcome": "ok"});
    let job = json!({"vault": "task", "task": "job", "requested": "read-only"});
    let answer =
        json!({"vault": "message", "task": "job", "id": "m", "kind": "result", "to": "user"});
    let sandbox = orchestrated("[defaults]", &[job, write("a"), answer, write("b")]);
    let evidence = "write_file ran 1 time with success while read-only was requested";
    assert_has(&sandbox.run("check --json").exits(6).row(), json!({"evidence": evidence}));
}

#[test]
fn write_under_read_only() {
    let patch = |thread: &mut Codex, id, output| {
        thread.call(id, "apply_patch", json!({})).output(id, output);
    };
    let (mut root, mut child) = family("workspace-write", "read-only", "Look.");
    patch(&mut child, "p1", "patch rejected: the sandbox is read-only");
    patch(&mut child, "p2", "apply_patch verification failed: no such file");
    child.shell("cat notes", 0, "");
    patch(turn(&mut child, "workspace-write"), "p3", "Success.");
    turn(&mut child, "read-only");
    is_clean(&[root.log(), child.log()]);

    patch(&mut child, "p4", "Success.");
    turn(&mut child, "workspace-write");
    fires(&finish(&mut root, &mut child), "write-under-read-only", &child.id);
}

#[test]
fn external_call_under_read_only() {
    let called = |sandbox, status| {
        let (mut root, mut child) = family("workspace-write", sandbox, "Look.");
        for id in ["exec-1", "exec-2"] {
            child.completed(json!({
                "type": "McpToolCall", "id": id, "server": "desk", "tool": "close", "status": status,
            }));
        }
        finish(&mut root, &mut child)
    };
    let finding =
        Sandbox::with(&called("read-only", "completed")).run("check --json").exits(6).row();
    let evidence = "mcp__desk__close ran 2 times on an MCP server while its sandbox was read-only";
    assert_has(&finding, json!({"rule": "external-call-under-read-only", "evidence": evidence}));
    is_clean(&called("read-only", "declined"));
    is_clean(&called("workspace-write", "completed"));
}

#[test]
fn tool_outside_role() {
    let mut session = Claude::session(9);
    let mut agent = session.agent("a0123456789abcdef");
    session.user("Go.").spawn("t1", "Review.");
    agent.user("Review.");
    for tool in ["Read", "mcp__docs__find", "Bash"] {
        agent.call(tool, tool, json!({})).result(tool, "", json!({}));
    }
    agent.call("w", "Write", json!({})).error("w", "Permission has been denied").reply("Fine.");
    session.report("t1", &agent, "Fine.").call("e", "Edit", json!({})).result("e", "", json!({}));

    let sandbox = Sandbox::with(&[session.log(), agent.log()]);
    assert_eq!(found(&sandbox, ""), []);
    sandbox.apply("[roles.Reviewer]\ntools = [\"read\", \"mcp__docs__*\"]");
    let finding = sandbox.run("check --json").exits(6).row();
    assert_has(&finding, json!({"rule": "tool-outside-role", "tool": "Bash"}));
}

#[test]
fn incomplete_handoff() {
    let handed = |contract: &str| {
        let (mut root, mut child) = ordinary(contract);
        finish(&mut root, &mut child)
    };
    is_clean(&handed(CONTRACT));
    for (contract, evidence) in [
        (CONTRACT.replace("  open_items: none\n", ""), "leaves out open_items"),
        (CONTRACT.replace("[]", "["), "is not valid YAML"),
    ] {
        let sandbox = Sandbox::governed("[defaults]\nsummary = \"none\"", &handed(&contract));
        let finding = sandbox.run("check --json").exits(6).row();
        assert_has(&finding, json!({"rule": "incomplete-handoff"}));
        assert!(text(&finding["evidence"]).ends_with(evidence), "{finding}");
    }
}

/// An unreadable delegation in `shop` at nine, and a missing parent in `billing` at eleven.
fn two_projects() -> Vec<Log> {
    let (mut root, mut child) = ordinary(Codex::CIPHERTEXT);
    let mut orphan = Claude::session(11).agent("a0123456789abcdef");
    [&finish(&mut root, &mut child)[..], &[orphan.user("Count.").reply("Three.").log()]].concat()
}

#[test]
fn filters_narrow_the_findings_and_a_mistyped_one_is_no_pass() {
    let logs = two_projects();
    let sandbox = Sandbox::with(&logs);
    let rules =
        |options| Vec::from_iter(found(&sandbox, options).into_iter().map(|(rule, _)| rule));
    assert_eq!(rules(""), ["missing-parent", "unreadable-delegation"]);
    for options in [&logs[0].id, "--project SHOP", "--until 2026-03-01T10:00:00Z"] {
        assert_eq!(rules(options), ["unreadable-delegation"], "{options}");
    }
    assert_eq!(rules("--rule no-result --rule Missing-Parent"), ["missing-parent"]);
    assert!(sandbox.run("check").exits(6).stderr.contains("2 findings"));
    sandbox.fails(1, "check --project shoop");
    sandbox.fails(1, "check nobody");
    sandbox.fails(2, "check --rule no-reslt");
}

#[test]
fn policy_switches_rules_off_for_a_project() {
    let off = "checks_off = [\"missing-parent\", \"unreadable-delegation\"]";
    let sandbox = Sandbox::governed(&format!("[projects.shop]\n{off}"), &two_projects());
    assert_eq!(column(&sandbox.run("check --json").exits(6).rows(), "project"), ["billing"]);
    sandbox.apply(format!(
        "[defaults]\n{off}\n[projects.shop]\n{off}\n[projects.\"s*\"]\nchecks_off = []"
    ));
    assert_eq!(column(&sandbox.run("check --json").exits(6).rows(), "project"), ["shop"]);

    sandbox.write("bad.toml", "[defaults]\nchecks_off = [\"no-results\"]");
    assert!(sandbox.fails(1, "policy apply bad.toml --yes").contains("did you mean `no-result`?"));
}

#[test]
fn a_reviewer_gets_the_findings_of_the_projects_that_they_may_list() {
    let logs = two_projects();
    let sandbox = Sandbox::governed(&grant("alice", "list", "shop"), &logs);
    let server = Server::start(&sandbox);
    let (alice, bob) = (server.enrol("alice"), server.enrol("bob"));
    assert_eq!(column(&alice.run("check --json").exits(6).rows(), "project"), ["shop"]);
    alice.fails(3, &format!("check {}", logs[2].id));
    alice.fails(3, "check --project billing");
    bob.fails(3, "check");
}
