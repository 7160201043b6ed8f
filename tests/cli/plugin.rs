//! Jobs of the Codex plugin for Claude Code.

use crate::support::{
    Claude, Codex, Log, Sandbox, Value, assert_has, assert_same, items, json, text,
};

const FIRST: &str = "task-m1a2b3c4-first1";
const SECOND: &str = "task-m1a2b3c9-later2";

/// A session, its agent, and the thread of two turns that the agent's command started.
fn logs(printed: impl Fn(&str) -> String) -> [Log; 5] {
    let (mut session, mut thread) = (Claude::session(1), Codex::root(2));
    let mut agent = session.agent("a1");
    session.user("Hand it to Codex.").spawn("toolu_1", "Ask Codex.");
    agent.user("Ask Codex.").call("toolu_2", "Bash", json!({"command": "node companion.mjs task"}));
    agent.result("toolu_2", &printed(&thread.id), json!({})).reply("Asked.");
    session.report("toolu_1", &agent, "Asked.");
    thread.prompt("Fix the rate.").reply("Fixed.").prompt("Add a test.").reply("Added.");

    let records = thread.log();
    let records = records.lines().into_iter().map(|line| serde_json::from_slice(line).unwrap());
    let mut turns = records.filter_map(|record: Value| record["payload"].get("turn_id").cloned());
    let mut job = |id: &str, at: &str, prompt: &str, result: &str| {
        let record = json!({
            "id": id, "kind": "task", "jobClass": "task", "status": "completed", "write": false,
            "sessionId": session.id, "threadId": thread.id, "turnId": turns.next(),
            "workspaceRoot": "/srv/shop", "createdAt": at, "completedAt": at,
            "request": {"prompt": prompt}, "result": {"rawOutput": result},
        });
        let path = format!(".claude/plugins/data/codex-x/state/shop-0/jobs/{id}.json");
        Log::new(id, path).holding(record.to_string())
    };
    let first = job(FIRST, "2026-03-01T02:00:00Z", "Fix the rate.", "Fixed.");
    let second = job(SECOND, "2026-03-01T02:00:06Z", "Add a test.", "Added.");
    [session.log(), agent.log(), thread.log(), first, second]
}

#[test]
fn a_job_and_its_thread_are_one_task_under_the_agent_that_launched_it() {
    let foreground = logs(|thread| format!("[codex] Starting.\n[codex] Thread ready ({thread})."));
    let background = logs(|_| {
        format!("Codex Task started in the background as {FIRST}. Check /codex:status {FIRST}.\n")
    });
    for (seed, mut logs) in [foreground, background.clone(), background].into_iter().enumerate() {
        let (sandbox, thread) = (Sandbox::new(), logs[2].id.clone());
        fastrand::Rng::with_seed(seed as u64).shuffle(&mut logs);
        logs.chunks(1).for_each(|log| drop(sandbox.ingest(log)));

        assert_eq!(sandbox.rows("list").len(), 3);
        let task = sandbox.show(&thread);
        assert_has(
            &task,
            json!({"parent": sandbox.show("a1")["id"], "parent_inferred": true, "native_id": thread,
                   "aliases": [FIRST, SECOND], "requested": "read-only", "sandbox": "workspace-write"}),
        );
        assert_eq!(sandbox.show(SECOND)["id"], task["id"]);
        let kinds: Vec<_> =
            items(&task["messages"]).iter().map(|said| text(&said["kind"])).collect();
        assert_eq!(kinds, ["spawn", "result", "followup", "result"]);
        sandbox.ok("verify");
    }
}

#[test]
fn it_does_not_matter_whether_a_job_or_its_thread_is_read_first() {
    let mut logs = logs(|thread| format!("[codex] Thread ready ({thread})."));
    let [wanted, found] = [(); 2].map(|()| {
        let sandbox = Sandbox::new();
        logs.reverse();
        logs.chunks(1).for_each(|log| drop(sandbox.ingest(log)));
        sandbox.ok("verify");
        sandbox.contents()
    });
    assert_same(&found, &wanted, "in the opposite order");
}

#[test]
fn a_job_that_words_a_message_otherwise_is_a_conflict() {
    let [.., thread, job, _] = logs(|_| String::new());
    let job = job.holding(String::from_utf8_lossy(&job.bytes).replace("Fix the", "Cut the"));
    for order in [[&job, &thread], [&thread, &job]] {
        let sandbox = Sandbox::new();
        order.into_iter().for_each(|log| drop(sandbox.ingest(std::slice::from_ref(log))));
        let messages = &sandbox.show(&thread.id)["messages"];
        assert_has(&messages[0], json!({"summary": "Fix the rate.", "conflict": true}));
        assert_has(&messages[1], json!({"summary": "Fixed.", "conflict": false}));
    }
}

#[test]
fn a_job_that_is_copied_in_after_an_erasure_brings_nothing_back() {
    let [.., thread, job, _] = logs(|_| String::new());
    let sandbox = Sandbox::with(std::slice::from_ref(&thread));
    sandbox.ok(&format!("erase {} --reason test --identity key --yes", thread.id));
    assert_has(&sandbox.ingest(&[job]), json!({"files_recorded": 1}));
    assert!(!sandbox.leaks("the rate"));
    assert_eq!(sandbox.sealed_rows(), 0);
}
