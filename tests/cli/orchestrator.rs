//! The vault's own format, from a pipe, a file and the Rust API.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use audit_vault::model::Kind;
use audit_vault::model::report::{Activity, Agent, USER};
use audit_vault::record::Reporter;

use crate::support::{Run, Sandbox, Value, assert_has, assert_same, column, having, items, json};

const SECRET: &str = "AKIAIOSFODNN7EXAMPLE";

fn line(second: u32, task: &str, mut fields: Value) -> String {
    fields["service"] = "billing".into();
    fields["task"] = task.into();
    fields["at"] = format!("2027-01-02T10:00:{second:02}Z").into();
    fields.to_string() + "\n"
}

fn message(second: u32, task: &str, kind: &str, [end, other]: [&str; 2], text: &str) -> String {
    let id = second.to_string();
    line(
        second,
        task,
        json!({"vault": "message", "id": id, "kind": kind, end: other, "text": text}),
    )
}

fn run() -> Vec<String> {
    let brief = format!("Audit with {SECRET}.");
    vec![
        line(0, "plan", json!({"vault": "task", "agent": "planner"})),
        message(1, "plan", "prompt", ["from", "user"], "Close the books."),
        message(2, "plan", "spawn", ["to", "audit"], &brief),
        line(3, "audit", json!({"vault": "task", "role": "auditor", "sandbox": "read-only"})),
        line(4, "audit", json!({"vault": "action", "id": "c", "tool": "query", "outcome": "ok"})),
        line(5, "audit", json!({"vault": "usage", "id": "r", "input": 70, "output": 5})),
        message(6, "audit", "result", ["to", "plan"], "Two are unpaid."),
        message(7, "plan", "result", ["to", "user"], "Closed."),
    ]
}

fn pipe(sandbox: &Sandbox, input: impl AsRef<[u8]>) -> Run {
    sandbox.write("input", input);
    Run::of(sandbox.command("ingest - --json").stdin(File::open(sandbox.path("input")).unwrap()))
}

#[test]
fn a_piped_run_becomes_a_tree() {
    let sandbox = Sandbox::new();
    assert_has(&pipe(&sandbox, run().concat()).exits(0).row(), json!({"tasks": 2, "messages": 4}));
    let (plan, audit) = (sandbox.show("plan"), sandbox.show("audit"));
    let tokens = json!({"input": 70, "cached": 0, "output": 5});
    assert_has(
        &audit,
        json!({"parent": plan["id"], "project": "billing", "source": "custom", "tokens": tokens,
               "sandbox": "read-only", "outcome": "completed", "undelivered": 0}),
    );
    assert_eq!(column(items(&audit["actions"]), "tool"), ["query"]);
    let brief = format!("spawn: Audit with {SECRET}.");
    let wanted = ["prompt: Close the books.", &brief, "result: Two are unpaid.", "result: Closed."];
    assert_eq!(sandbox.dialogue("plan"), wanted);
    assert_eq!(sandbox.transcript("audit"), run()[3..7].concat().as_bytes());
    assert!(!sandbox.leaks(SECRET));
    sandbox.ok("verify --deep --identity key");

    let again = pipe(&sandbox, run().concat()).exits(0).row();
    assert_has(&again, json!({"messages": 0, "bytes": 0, "repeated_records": 8}));
}

#[test]
fn order_pieces_and_line_ends_change_nothing() {
    let without_files = |sandbox: &Sandbox| {
        let mut tasks = sandbox.contents();
        for task in &mut tasks {
            task["files"].take();
            task["messages"].as_array_mut().unwrap().iter_mut().for_each(|message| {
                message["position"].take();
            });
        }
        tasks
    };
    let whole = Sandbox::new();
    pipe(&whole, run().concat()).exits(0);
    let wanted = without_files(&whole);
    for seed in 0..4 {
        let (sandbox, mut lines) = (Sandbox::new(), run());
        let mut random = fastrand::Rng::with_seed(seed);
        random.shuffle(&mut lines);
        let (first, rest) = lines.split_at(random.usize(1..lines.len()));
        pipe(&sandbox, first.concat()).exits(0);
        sandbox.write("rest.jsonl", format!("\u{feff}{}", rest.concat().replace('\n', "\r\n\r\n")));
        sandbox.ok("ingest rest.jsonl");
        assert_has(&sandbox.row("ingest rest.jsonl"), json!({"files_unchanged": 1, "bytes": 0}));
        assert_same(&without_files(&sandbox), &wanted, &format!("seed {seed}"));
        sandbox.ok("verify");
    }
}

#[test]
fn both_parties_copies_are_one_message_and_are_compared() {
    let sandbox = Sandbox::new();
    let copies = [
        message(1, "plan", "spawn", ["to", "audit"], "Pay 100."),
        message(2, "audit", "spawn", ["from", "plan"], "Pay 900."),
    ];
    pipe(&sandbox, copies.concat()).exits(0);
    let [opened] = sandbox.open("audit").try_into().unwrap();
    assert_has(
        &opened,
        json!({"copies": "different", "text": "Pay 900.", "sent_text": "Pay 100."}),
    );
}

#[test]
fn two_services_may_use_one_id() {
    let sandbox = Sandbox::new();
    let first = message(1, "1", "prompt", ["from", "user"], "Hello.");
    pipe(&sandbox, first.replace("billing", "shop") + &first).exits(0);
    let mut projects = column(&sandbox.rows("list"), "project");
    projects.sort();
    assert_eq!(projects, ["billing", "shop"]);
}

#[test]
fn a_bad_line_is_named_and_sealed_and_the_rest_is_recorded() {
    let good = message(1, "plan", "prompt", ["from", "user"], "Hello.");
    let cases = [
        (good.replace("\"text\"", "\"txt\""), "unknown field `txt`"),
        (good.replace("\"from\"", "\"to\""), "a prompt is `from`"),
        (good.replace("\"service\":\"billing\",", ""), "missing field `service`"),
        (good.replace("plan", "user"), "cannot be blank or `user`"),
        (format!("not JSON {SECRET}\n"), "not one whole JSON object"),
    ];
    for (bad, complaint) in cases {
        let sandbox = Sandbox::new();
        let run = pipe(&sandbox, good.clone() + &bad).exits(5);
        assert!(run.stderr.contains("line 2") && run.stderr.contains(complaint), "{}", run.stderr);
        assert_has(&run.row(), json!({"messages": 1, "unparsed_lines": 1}));
        let [strays] = having(&sandbox.rows("list"), "internal", true).try_into().unwrap();
        assert_eq!(sandbox.transcript(strays["id"].as_str().unwrap()), bad.as_bytes());
        assert!(!sandbox.leaks(SECRET));
    }
}

#[test]
fn policy_decides_what_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.apply("[projects.ledger]\npaths = [\"**/finance/**\"]\ncontent = \"masked\"\n");
    let lines = [
        message(1, "plan", "prompt", ["from", "user"], &format!("Use {SECRET}.")),
        line(2, "plan", json!({"vault": "task", "folder": "/srv/finance/app"})),
    ];
    pipe(&sandbox, lines.concat()).exits(0);
    assert_eq!(sandbox.show("plan")["project"], "ledger");
    let kept =
        sandbox.dialogue("plan").concat() + str::from_utf8(&sandbox.transcript("plan")).unwrap();
    assert!(kept.contains("Use [") && !kept.contains(SECRET), "{kept}");
}

#[test]
fn a_line_is_sealed_while_the_pipe_is_still_open() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("ingest -");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(run()[1].as_bytes()).unwrap();
    while sandbox.rows("list").is_empty() {
        assert!(child.try_wait().unwrap().is_none());
    }
    // Nor does the pipe keep other ingests waiting.
    sandbox.ok("ingest");
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(sandbox.dialogue("plan"), ["prompt: Close the books."]);
}

#[test]
fn a_program_records_through_the_api() {
    let sandbox = Sandbox::new();
    let mut vault = Reporter::open(&sandbox.path("vault"), "billing").unwrap();
    vault.report("plan", Activity::received("1", Kind::Prompt, USER, "Go.")).unwrap();
    vault.report("plan", Activity::sent("2", Kind::Spawn, "audit", "Look.")).unwrap();
    vault.report("audit", Agent { role: Some("auditor".into()), ..Agent::default() }).unwrap();
    assert!(vault.report("plan", Activity::sent("3", Kind::Spawn, USER, "No.")).is_err());
    assert_eq!(sandbox.dialogue("plan"), ["prompt: Go.", "spawn: Look."]);
    assert_eq!(sandbox.show("audit")["role"], "auditor");

    let late = Activity::sent("4", Kind::Result, USER, "Done.");
    assert!(sandbox.while_broken(|| vault.report("plan", late.clone())).is_err());
    vault.report("plan", late).unwrap();
    assert_eq!(sandbox.dialogue("plan").len(), 3);
}

#[test]
fn the_documented_sample_is_accepted() {
    let page = include_str!("../../docs/orchestrators.md");
    let sample = page.split("```jsonl\n").nth(1).unwrap().split("```").next().unwrap();
    assert_has(&pipe(&Sandbox::new(), sample).exits(0).row(), json!({"tasks": 2, "messages": 3}));
}

#[test]
fn explain_shows_arguments_and_files_that_came_before_the_outcome() {
    let sandbox = Sandbox::new();
    let call = json!({"vault": "action", "id": "c", "tool": "edit", "arguments": {"line": 7}, "files": ["books.csv"]});
    let outcome = json!({"vault": "action", "id": "c", "tool": "edit", "outcome": "ok"});
    pipe(&sandbox, line(1, "audit", call) + &line(2, "audit", outcome)).exits(0);
    let page = sandbox.ok("explain audit --identity key --reason test");
    assert!(page.contains(r#"{"line":7}"#) && page.contains("changed books.csv"), "{page}");
    assert!(!sandbox.leaks("books.csv"));
}
