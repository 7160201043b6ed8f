//! `vault explain`, and trees as diagrams.

use crate::support::*;

const OPEN: &str = "--identity key --reason test";

/// For each instruction, its summary and the tools that were called under it.
fn calls_by_instruction(explanation: &Value) -> Vec<(String, Vec<String>)> {
    let stretch = |stretch: &Value| {
        let actions = items(&stretch["steps"]).iter().filter_map(|step| step.get("action"));
        let tools = actions.map(|action| text(&action["tool"])).collect();
        (text(&stretch["instruction"]["summary"]), tools)
    };
    items(&explanation["timeline"]).iter().map(stretch).collect()
}

/// What was opened of each call, in order.
fn details(explanation: &Value) -> Vec<Value> {
    let steps = items(&explanation["timeline"]).iter().flat_map(|it| items(&it["steps"]));
    let calls = steps.filter_map(|step| step.get("action")).map(|action| text(&action["call"]));
    calls.map(|call| explanation["evidence"]["calls"][call].clone()).collect()
}

#[track_caller]
fn assert_shows(page: &str, wanted: &[&str]) {
    let words = page.split_whitespace().collect::<Vec<_>>().join(" ");
    wanted.iter().for_each(|text| assert!(words.contains(text), "no `{text}` in\n{page}"));
}

/// A root in `shop`, its child in `billing`, and a grandchild in `shop` again.
fn across_projects() -> [Log; 3] {
    let mut root = Codex::root(9);
    let mut child = root.prompt("Fix the checkout.").spawn("auditor", "Audit the ledger.");
    let mut leaf =
        child.turn().receive("NEW_TASK", &root, "Audit the ledger.").spawn("sum", "Add.");
    leaf.turn().receive("NEW_TASK", &child, "Add.").shell("make sum", 0, "").tokens(5, 5);
    child.tokens(300, 300);
    root.tokens(20, 20);
    let moved = String::from_utf8(child.log().bytes).unwrap().replace("/srv/shop", "/srv/billing");
    [root.log(), child.log().holding(moved), leaf.log()]
}

#[test]
fn answers_the_five_questions_without_a_key_or_a_secret() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    let before = sandbox.rows("trail");
    let page = sandbox.ok(&format!("explain {}", logs[3].id));
    assert_eq!(page.lines().filter(|line| line.ends_with('?')).count(), 5, "{page}");
    assert_shows(&page, &["Check the invoices.", "Sandbox in force unknown", "Bash, on the host"]);
    assert!(!page.contains(sample::SECRET) && !page.contains("make audit"), "{page}");
    assert_eq!(sandbox.rows("trail"), before);

    let page = sandbox.ok(&format!("explain {}", logs[1].id));
    assert_shows(&page, &["(provider-encrypted)", "the text of 1 is unknown", "workspace-write"]);
    let cost = &sandbox.row(&format!("explain {}", logs[0].id))["cost"];
    assert_eq!(cost["tokens"]["input"], 70 + 40);
}

#[test]
fn the_chain_has_the_prompt_that_was_in_force_at_the_spawn() {
    let mut root = Codex::root(9);
    root.prompt("Say hello.").reply("Hello.").prompt("Fix the cart.");
    let mut child = root.spawn("fixer", "Round up.");
    child.turn().receive("NEW_TASK", &root, "Round up.");
    root.reply("Started.").prompt("Now rest.");
    let found = Sandbox::with(&[root.log(), child.log()]).row(&format!("explain {}", child.id));
    let told = |link: &Value| column(items(&link["instructions"]), "summary");
    let chain: Vec<_> = items(&found["origin"]["chain"]).iter().map(told).collect();
    assert_eq!(chain, [["Fix the cart."], ["Round up."]]);
}

#[test]
fn an_instruction_is_in_force_from_when_it_arrived_and_never_if_it_did_not() {
    let mut root = Codex::root(9);
    let mut child = root.prompt("Go.").spawn("fixer", "Fix it.");
    child.turn().receive("NEW_TASK", &root, "Fix it.");
    root.send("send_message", &child, "Touch nothing.");
    child.call("a", "early", json!({})).receive("MESSAGE", &root, "Touch nothing.");
    root.send("send_message", &child, "Stop at once, please.");
    child.call("b", "late", json!({})).reply("Done.");
    let (sandbox, explain) =
        (Sandbox::with(&[root.log(), child.log()]), format!("explain {}", child.id));
    assert_eq!(
        calls_by_instruction(&sandbox.row(&explain)),
        [("Fix it.".into(), vec!["early".into()]), ("Touch nothing.".into(), vec!["late".into()])]
    );
    assert_shows(&sandbox.ok(&explain), &["It adds to #1.", "[not delivered]", "see #2"]);
}

#[test]
fn calls_keep_the_order_of_the_log_whatever_its_clock_does() {
    for seed in 0..4 {
        let (mut random, mut root) = (fastrand::Rng::with_seed(seed), Codex::root(9));
        let mut wanted = Vec::new();
        for turn in ["Open it.", "Read it.", "Close it.", "File it."] {
            root.prompt(turn);
            let tools: Vec<_> = (0..random.u8(..4)).map(|nth| format!("tool{nth}")).collect();
            for tool in &tools {
                root.call(&format!("{turn}{tool}"), tool, json!({}));
            }
            root.reply("Done.");
            wanted.push((turn.to_owned(), tools));
        }
        let mut log = root.log().holding("");
        for line in root.log().lines() {
            let mut record: Value = serde_json::from_slice(line).unwrap();
            record["timestamp"] = json!(format!("2026-03-01T09:00:0{}.000Z", random.u8(..3)));
            log.push(&record);
        }
        let found = Sandbox::with(&[log]).row(&format!("explain {}", root.id));
        assert_eq!(calls_by_instruction(&found), wanted, "seed {seed}");
    }
}

#[test]
fn a_reason_opens_texts_differences_and_calls_in_one_request() {
    let mut root = Claude::session(9);
    let mut child = root
        .user(sample::BRIEF)
        .spawn("toolu_1", "Count.\nChange nothing.")
        .agent("a5e1f00d5e1f00d01");
    child.user("Count.\nChange anything.");
    child.call("toolu_2", "Edit", json!({"file_path": "/srv/a.py"})).result(
        "toolu_2",
        "",
        json!({}),
    );
    child.call("toolu_3", "Write", json!({"file_path": "/srv/b.py"})).error("toolu_3", "No room.");
    root.report("toolu_1", child.reply("Two."), "Two.");
    let sandbox = Sandbox::with(&[root.log(), child.log()]);
    assert_shows(
        &sandbox.ok(&format!("explain {}", child.id)),
        &["[changed in delivery]", "sent │ Count. Change nothing."],
    );

    let before = sandbox.rows("trail").len();
    let page = sandbox.ok(&format!("explain {} {OPEN}", child.id));
    assert_shows(
        &page,
        &[sample::SECRET, "-Change nothing. +Change anything.", "changed /srv/a.py"],
    );
    assert!(page.contains("/srv/b.py") && !page.contains("changed /srv/b.py"), "{page}");
    assert_eq!(sandbox.rows("trail").len(), before + 1);
    assert_has(
        &sandbox.last_event(),
        json!({"action": "open", "outcome": "allowed", "reason": "test"}),
    );

    sandbox.fails(2, &format!("explain {} --identity key --reason ' '", child.id));
    sandbox.fails(3, &format!("explain {} --reason test", child.id));
    sandbox.fails(3, &format!("explain nobody {OPEN}"));
    assert_has(&sandbox.last_event(), json!({"action": "open", "cause": "unknown task"}));
}

#[test]
fn codex_calls_are_read_from_items_and_from_the_events_of_scripts() {
    let mut root = Codex::root(9);
    let patch = "*** Begin Patch\n*** Add File: new.py\n+1\n*** End Patch";
    root.prompt("Go.").shell(&"é".repeat(20_000), 0, "");
    root.item(
        json!({"type": "custom_tool_call", "call_id": "p", "name": "apply_patch", "input": patch}),
    );
    root.output("p", "Success.");
    let changes = json!({"/srv/old.py": {"type": "update", "move_path": "/srv/moved.py"}});
    root.completed(
        json!({"type": "FileChange", "id": "exec-1", "changes": changes, "status": "completed"}),
    );
    root.completed(
        json!({"type": "FileChange", "id": "exec-2", "changes": changes, "status": "declined"}),
    );
    root.item(json!({"type": "web_search_call", "action": {"query": "tax"}}));
    let calls = details(&Sandbox::with(&[root.log()]).row(&format!("explain {} {OPEN}", root.id)));
    assert_has(&calls[0], json!({"cut": true}));
    assert_has(&calls[1], json!({"arguments": patch, "changed_files": ["new.py"]}));
    assert_has(&calls[2], json!({"changed_files": ["/srv/moved.py", "/srv/old.py"]}));
    assert_has(&calls[3], json!({"changed_files": []}));
    assert_has(&calls[4], json!({"arguments": r#"{"query":"tax"}"#}));
}

#[test]
fn an_agent_inside_its_sessions_log_gets_only_its_own_calls() {
    let mut root = Claude::session_of("1.0.128", 9);
    root.user("Go.")
        .call("toolu_0", "Bash", json!({"command": "theirs"}))
        .spawn("toolu_1", "Count.");
    let mut child = root.agent("inline");
    child.user("Count.").call("toolu_2", "Bash", json!({"command": "ours"}));
    let sandbox = Sandbox::with(&[root.inline(&child).log()]);
    assert_shows(&sandbox.ok(&format!("explain toolu_1 {OPEN}")), &["[link inferred]", "ours"]);
    assert!(!sandbox.ok(&format!("explain toolu_1 {OPEN} --json")).contains("theirs"));
}

#[test]
fn what_was_not_seen_or_not_kept_is_unknown() {
    let [root, child] = sample::codex();
    let page = Sandbox::with(std::slice::from_ref(&root)).ok(&format!("explain {}", child.id));
    assert_shows(&page, &["[log not seen]", "Its calls are unknown", "calls: unknown"]);

    let sandbox = Sandbox::governed("[defaults]\ncontent = \"none\"\n", &[root, child.clone()]);
    let page = sandbox.ok(&format!("explain {} {OPEN}", child.id));
    assert_shows(&page, &["unknown: policy withheld its transcript"]);
}

#[test]
fn a_job_without_its_rollout_has_unknown_calls_and_its_caller_can_be_opened() {
    let (sandbox, mut session) = (Sandbox::new(), Claude::session(9));
    let job = json!({
        "id": "task-1", "jobClass": "task", "threadId": Codex::root(10).id, "sessionId": session.id,
        "status": "completed", "workspaceRoot": "/srv/billing", "createdAt": "2026-03-01T10:00:00Z",
        "request": {"prompt": "Audit the tax."}, "result": {"rawOutput": "It is right."},
    });
    let path = ".claude/plugins/data/codex/state/billing/jobs/task-1.json";
    let job = Log::new("task-1", path.into()).holding(job.to_string());
    sandbox.ingest(&[session.user("Ask Codex.").log(), job]);
    assert_shows(
        &sandbox.ok("explain task-1"),
        &["Requested read-only Sandbox in force unknown", "Its calls are unknown"],
    );
    assert_shows(&sandbox.ok(&format!("explain {} {OPEN}", session.id)), &["It is right."]);
}

#[test]
fn a_handoff_that_says_none_differs_from_one_that_leaves_a_field_out() {
    let brief =
        "handoff:\n  objective: Fix the cart\n  authorization:\n    excluded_actions: none\n";
    let log = Codex::root(9).prompt(brief).log();
    let page = Sandbox::with(std::slice::from_ref(&log)).ok(&format!("explain {}", log.id));
    assert_shows(
        &page,
        &["Objective Fix the cart", "Excluded actions none", "leaves out workspace"],
    );
    assert!(!page.contains("authorization.excluded_actions"), "{page}");
}

#[test]
fn a_long_timeline_is_folded_around_what_went_wrong() {
    let mut root = Codex::root(9);
    root.prompt("Build it.");
    for nth in 0..300 {
        root.shell("make", i32::from(nth == 100), "");
    }
    let (sandbox, explain) = (Sandbox::with(&[root.log()]), format!("explain {}", root.id));
    let page = sandbox.ok(&explain);
    assert_shows(&page, &["96 more calls: 96 exec_command", "[failed]", "300 (1 failed)"]);
    assert!(page.lines().count() < 60, "{page}");
    assert_eq!(sandbox.ok(&format!("{explain} --all")).matches("exec_command").count(), 300);
}

#[test]
fn a_reviewer_is_told_nothing_of_tasks_that_they_may_not_list() {
    let logs = across_projects();
    let sandbox = Sandbox::governed(&grant("alice", "list open", "shop"), &logs);
    let server = Server::start(&sandbox);
    let (alice, [root, child, leaf]) = (server.enrol("alice"), logs.map(|log| log.id));
    alice.fails(3, &format!("explain {child}"));
    alice.fails(3, &format!("explain {child} --reason test"));
    assert_has(&sandbox.last_event(), json!({"action": "open", "outcome": "denied"}));

    let found = alice.row(&format!("explain {root}"));
    assert_has(&found["cost"], json!({"cut": true}));
    assert_eq!(found["cost"]["tokens"]["input"], 20 + 5);
    assert!(found["names"].get(text(&sandbox.show(&child)["id"])).is_none(), "{found}");

    let page = alice.run(&format!("explain {leaf} --reason test")).exits(3).text();
    assert_shows(&page, &["starts in a task that you cannot list", "a task that you may not open"]);
    for hidden in ["Audit the ledger", "Fix the checkout", "make sum"] {
        assert!(!page.contains(hidden), "{page}");
    }
    assert!(!alice.ok("tree --format dot").contains("->"));
}

#[test]
fn a_reason_needs_the_grant_and_the_approvals_of_an_open() {
    let grants = grant("alice", "list open break-glass", "*") + &grant("bob", "list approve", "*");
    let logs = sample::claude();
    let sandbox = Sandbox::governed(&format!("[defaults]\napprovals = 1\n{grants}"), &logs);
    let server = Server::start(&sandbox);
    let (alice, bob) = (server.enrol("alice"), server.enrol("bob"));
    let explain = format!("explain {}", logs[1].id);
    assert_eq!(bob.row(&explain), sandbox.row(&explain));

    let explain = format!("{explain} --reason test");
    bob.fails(3, &explain);
    assert!(alice.fails(3, &explain).contains("awaits 1 more approval"));
    bob.ok(&format!("approve {}", text(&bob.row("requests")["id"])));
    assert_shows(&alice.ok(&explain), &[sample::SECRET, "make audit", "did not open the text"]);

    alice.ok(&format!("explain {} --reason test --break-glass", logs[0].id));
    assert_has(&sandbox.last_event(), json!({"break_glass": true, "outcome": "allowed"}));
}

#[test]
fn a_damaged_transcript_is_left_out_and_fails_verification() {
    let logs = sample::claude();
    let sandbox = Sandbox::with(&logs);
    let damage = "UPDATE sealed SET value = x'00' WHERE idx IN (SELECT idx FROM ledger WHERE kind = 'chunk')";
    sandbox.sql().execute(damage, []).unwrap();
    let page = sandbox.run(&format!("explain {} {OPEN}", logs[1].id)).exits(4).text();
    assert_shows(&page, &[sample::SECRET, "its transcript failed its checks"]);
    assert_has(&sandbox.last_event(), json!({"outcome": "failed"}));
}

#[test]
fn hostile_text_stays_text_on_the_page() {
    const HOSTILE: &str = "Look\u{1b}[2J\u{202e}\nWhy does this task exist?";
    let mut root = Claude::session(9);
    root.user(HOSTILE).call("toolu_1", "Edit", json!({"file_path": HOSTILE}));
    root.result("toolu_1", "", json!({})).call("toolu_2", HOSTILE, json!(HOSTILE)).reply(HOSTILE);
    let page = Sandbox::with(&[root.log()]).ok(&format!("explain {} {OPEN}", root.id));
    assert!(!page.contains(['\u{1b}', '\u{202e}']), "{page:?}");
    assert_eq!(
        page.lines().filter(|line| line.trim().starts_with("Why does")).count(),
        1,
        "{page}"
    );
}

#[test]
fn a_mermaid_label_holds_no_syntax() {
    let sandbox = Sandbox::with(&sample::hostile_tree());
    let chart = sandbox.ok("tree --format mermaid");
    let labels = chart.lines().filter_map(|line| line.split_once("[\"")?.1.strip_suffix("\"]"));
    let labels: Vec<_> = labels.map(|label| label.replace("<br>", " ")).collect();
    assert_eq!(labels.len(), sample::HOSTILE_LABELS.len() + 1);
    assert_eq!(chart.matches("-->").count(), sample::HOSTILE_LABELS.len());
    for label in labels {
        assert!(label.chars().all(|it| it.is_alphanumeric() || " ,/#;".contains(it)), "{label}");
        assert!(!label.contains("direction TB"), "{label}");
    }
    sandbox.fails(2, "tree --format dot --json");
    sandbox.fails(1, "tree nobody --format dot");
    assert_eq!(Sandbox::new().ok("tree --format Mermaid"), "flowchart LR\n");
}
