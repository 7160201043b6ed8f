//! `list`, `tree`, `show` and `trail`, none of which takes a key.

use crate::support::*;

#[test]
fn list_filters() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    let [codex, tester, claude, reviewer] = logs.each_ref().map(|log| log.id.as_str());
    for (filter, wanted) in [
        ("", &[reviewer, claude, tester, codex][..]),
        ("--project shop", &[tester, codex]),
        ("--project sho", &[]),
        ("--source claude", &[reviewer, claude]),
        ("--agent tester", &[tester]),
        ("--agent reviewer", &[reviewer]),
        ("--since 2026-03-01T12:00:00Z", &[reviewer, claude]),
        ("--until 2026-03-01T12:00:00Z", &[tester, codex]),
        ("--state provider-encrypted", &[tester, codex]),
        ("--state failed", &[]),
        ("CHECKOUT fix", &[codex]),
        ("通过", &[tester, codex]),
        ("checkout --source claude", &[]),
        ("%", &[]),
        (sample::SECRET, &[]),
        ("--limit 1", &[reviewer]),
        (&format!("--limit 1 --after {claude}"), &[tester]),
    ] {
        assert_eq!(
            column(&sandbox.rows(&format!("list {filter}")), "native_id"),
            wanted,
            "{filter}"
        );
    }
    for filter in ["--since soonish", "--state odd", "--source odd"] {
        sandbox.fails(2, &format!("list {filter}"));
    }
}

#[test]
fn tree_draws_the_whole_tree_of_any_member() {
    let mut root = Codex::root(9);
    let mut lead = root.prompt("Ship it.").spawn("lead", "Lead.");
    let mut helper = lead.turn().receive("NEW_TASK", &root, "Lead.").spawn("helper", "Help.");
    helper.turn().receive("NEW_TASK", &lead, "Help.");
    root.spawn("lost", "Wander.");
    let other = Codex::root(10).prompt("Unrelated.").log();
    let sandbox = Sandbox::with(&[root.log(), lead.log(), helper.log(), other]);

    let drawn = sandbox.ok(&format!("tree {}", helper.id));
    let wanted = [
        ("shop", "codex"),
        ("", "Ship it."),
        ("├─ ", "/root/lead [unfinished]"),
        ("│  └─ ", "/root/lead/helper"),
        ("└─ ", "/root/lost [log not seen]"),
    ];
    assert_eq!(drawn.lines().count(), wanted.len(), "{drawn}");
    for (line, (margin, words)) in drawn.lines().zip(wanted) {
        assert!(line.starts_with(margin) && line.contains(words), "{drawn}");
    }
    assert_eq!(sandbox.rows("tree").len(), 5);
}

#[test]
fn show_gives_summaries_and_no_text() {
    let logs = sample::claude();
    let sandbox = Sandbox::with(&logs);
    let spawn = &sandbox.show(&logs[1].id)["messages"][0];
    assert!(text(&spawn["summary"]).starts_with("Audit the invoices."));
    assert_eq!((spawn.get("text"), spawn.get("salt")), (None, None));
    let shown = sandbox.ok(&format!("show {}", logs[1].id));
    assert!(shown.contains("Bash") && shown.contains("[secret]"), "{shown}");
}

#[test]
fn trail_filters() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    let [codex, _, claude, reviewer] = logs.each_ref().map(|log| log.id.as_str());
    sandbox.keygen("stranger");
    sandbox.ok(&format!("open {codex} --identity key --reason first"));
    sandbox.ok(&format!("open {claude} --tree --identity key --reason second"));
    sandbox.fails(3, &format!("open {codex} --identity stranger --reason third"));
    for (filter, wanted) in [
        ("", &["null", "first", "second", "third"][..]),
        ("--actor anonymous", &["third"]),
        ("--action open --outcome allowed", &["first", "second"]),
        (&format!("--task {codex}"), &["first", "third"]),
        (&format!("--task {reviewer}"), &["second"]),
        ("--since 1h --outcome denied", &["third"]),
        ("--until 2001-01-01", &[]),
    ] {
        assert_eq!(column(&sandbox.rows(&format!("trail {filter}")), "reason"), wanted, "{filter}");
    }
}

#[test]
fn a_period_that_ends_before_it_starts_is_no_empty_answer() {
    let sandbox = Sandbox::with(&sample::codex());
    for command in ["list", "trail", "check"] {
        let line = format!("{command} --since 2026-03-02 --until 2026-03-01");
        assert!(sandbox.fails(2, &line).contains("ends before it starts"), "{command}");
    }
}
