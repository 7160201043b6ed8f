//! Handoff contracts, in messages and in files.

use crate::support::*;

pub const CONTRACT: &str = "\
handoff:
  objective: Repair the export
  workspace: the shop repository
  target: src/export.rs
  authorization:
    confirmed_by_user: true
    allowed_actions:
      - read files
      - run tests
    excluded_actions: none
  current_state: |
    Two tests fail.

    Nothing is pushed.
  inputs: []
  evidence:
    completed: 已复现
    not_yet_proven: none
  open_items: none
  expected_output: {deliverable: a patch, return_to: the lead}
  failure_return:
    stop_when: the schema must change
    report: what was tried
";

/// The handoff of each of these prompts.
fn read(prompts: &[String]) -> Vec<Value> {
    let mut root = Codex::root(9);
    for prompt in prompts {
        root.prompt(prompt);
    }
    let task = Sandbox::with(&[root.log()]).show(&root.id);
    items(&task["messages"]).iter().map(|message| message["handoff"].clone()).collect()
}

fn behind(margin: &str) -> String {
    CONTRACT.lines().map(|line| format!("{margin}{line}\n")).collect()
}

#[test]
fn a_contract_reads_the_same_however_it_is_typed() {
    let forms = [
        CONTRACT.to_owned(),
        format!("\u{feff}{}", CONTRACT.replace('\n', "\r\n")),
        format!("The handoff: see below.\n\n```yaml\n{CONTRACT}```\nThanks: all."),
        format!("Handoff:\n  - a note\n\nOver to you.\n{}\nThat is all.", behind("    ")),
        format!("It said:\n{}\nGo on.", behind("> ")),
        CONTRACT.replace("  ", "\t").replace(": ", ":\t"),
        CONTRACT
            .replace("handoff:", "HANDOFF : # version 1")
            .replace("open_items", "Open Items")
            .replace("allowed_actions", "allowedActions")
            .replace("stop_when", "stop-when"),
        CONTRACT
            .replace("excluded_actions: none", "excluded_actions: &no none")
            .replace(": none", ": *no"),
    ];
    let wanted = json!({
        "objective": "Repair the export", "workspace": "the shop repository",
        "target": "src/export.rs", "authorization": null, "confirmed_by_user": "true",
        "allowed_actions": "read files; run tests", "excluded_actions": "none", "missing": [],
    });
    assert_eq!(read(&forms), vec![wanted; forms.len()]);
}

#[test]
fn a_field_that_is_left_out_differs_from_one_that_says_none() {
    let found = read(&[
        CONTRACT.replace("    excluded_actions: none\n", "").replace("items: none", "items:"),
        "handoff: {objective: Look, evidence: none, authorization: read only}".into(),
    ]);
    let missing = ["authorization.excluded_actions", "open_items"];
    assert_has(&found[0], json!({"excluded_actions": null, "missing": missing}));
    assert_has(&found[1], json!({"authorization": "read only"}));
    assert!(!text(&found[1]["missing"]).contains("evidence"));
}

#[test]
fn a_block_that_cannot_be_read_says_why() {
    let laughs: String = (1..12)
        .map(|n| format!("  k{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)))
        .collect();
    let found = read(&[
        CONTRACT.replace("the export", "this: the export"),
        format!("{CONTRACT}  target: another\n"),
        format!("{CONTRACT}  k0: &a0 ha\n{laughs}"),
        format!("{CONTRACT}  deep: {}{}\n", "[".repeat(40), "]".repeat(40)),
        format!("{CONTRACT}  long: {}\n", "é".repeat(40_000)),
    ]);
    assert_eq!(
        column(&found, "fault"),
        ["invalid", "invalid", "too-large", "too-large", "too-large"]
    );
}

#[test]
fn other_uses_of_the_word_are_no_contract() {
    let texts = [
        "Handoff: the objective: none.",
        "Handoff:\n  - Objective: done\n  - Target: met",
        "handoff:\n  target: billing\n  enabled: true",
        "on_handoff:\n  objective: x",
    ];
    assert_eq!(read(&texts.map(String::from)), vec![Value::Null; texts.len()]);
}

#[test]
fn only_the_redacted_objective_and_scope_are_in_the_clear() {
    let contract = CONTRACT.replace("src/export.rs", "{host: staging, password: sunflower}");
    let mut root = Codex::root(9);
    root.prompt(&format!("{}\n{contract}", "Please read this with care. ".repeat(9)));

    let sandbox = Sandbox::with(&[root.log()]);
    assert!(sandbox.ok(&format!("show {}", root.id)).contains("read files; run tests"));
    assert!(!sandbox.leaks("sunflower") && !sandbox.leaks("Two tests fail"));
    sandbox.ok("verify");

    let quiet = Sandbox::governed("[defaults]\nsummary = \"none\"", &[root.log()]);
    let handoff = &quiet.show(&root.id)["messages"][0]["handoff"];
    assert_has(handoff, json!({"objective": null, "missing": []}));
    assert!(!quiet.leaks("Repair the export"));
}

#[test]
fn a_file_is_a_task_and_each_version_of_it_a_message() {
    let sandbox = Sandbox::new();
    let utf16 =
        format!("\u{feff}{CONTRACT}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    sandbox.write("shop/handoff.yaml", CONTRACT);
    sandbox.write("shop/windows.YML", utf16);
    sandbox.write("shop/notes.md", format!("# Notes\n\n```yaml\n{CONTRACT}```\n"));
    sandbox.write("shop/other.md", "# Handoff\n\nNothing to hand over.\n");
    assert_has(&sandbox.row("ingest shop"), json!({"tasks": 3, "messages": 3}));
    assert_has(&sandbox.row("ingest shop/handoff.yaml"), json!({"tasks": 0, "messages": 0}));
    for name in ["handoff.yaml", "windows.YML", "notes.md"] {
        let task = sandbox.show(name);
        assert_has(&task, json!({"project": "shop", "source": "custom"}));
        assert_has(&task["messages"][0]["handoff"], json!({"target": "src/export.rs"}));
    }
    assert_eq!(sandbox.transcript("handoff.yaml"), CONTRACT.as_bytes());
    sandbox.ok("check");

    sandbox.write("shop/handoff.yaml", CONTRACT.replace("  inputs: []\n", ""));
    assert_has(&sandbox.row("ingest shop"), json!({"tasks": 0, "messages": 1}));
    assert_has(&sandbox.run("check --json").exits(6).row(), json!({"rule": "incomplete-handoff"}));
    sandbox.ok("verify");
}

#[test]
fn no_damage_to_a_contract_loses_its_message() {
    let mut random = fastrand::Rng::with_seed(6);
    let marks: Vec<_> = "\n\r\t :-#&*!|>[]{}\"'%?é\0\u{feff}".chars().collect();
    let damaged = (0..300).map(|_| {
        let mut text: Vec<_> = CONTRACT.chars().collect();
        for _ in 0..random.usize(1..6) {
            text.insert(random.usize(..text.len()), marks[random.usize(..marks.len())]);
        }
        String::from_iter(text)
    });
    assert_eq!(read(&damaged.collect::<Vec<_>>()).len(), 300);
}
