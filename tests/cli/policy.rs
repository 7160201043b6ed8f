//! The policy file, and what each setting does.

use crate::support::*;

const EXAMPLE: &str = include_str!("../../policy.example.toml");
const PROMPT: &str = "Ship Project Heron. The database password is maple-Rivet-7305.";

/// A session at this hour, in this folder.
fn work(hour: u32, folder: &str) -> Log {
    Codex::root_with(hour, json!({"cwd": folder})).prompt(PROMPT).reply("Shipped.").log()
}

fn ruling(sandbox: &Sandbox, person: &str, log: &Log) -> Value {
    sandbox.row(&format!("policy test --as {person} {}", log.id))
}

#[test]
fn the_example_does_what_it_says() {
    let logs = [work(1, "/srv/shop"), work(2, "/srv/finance/q3"), work(3, "/srv/payments-eu")];
    let (sandbox, [shop, ledger, payments]) = (Sandbox::governed(EXAMPLE, &logs), &logs);
    for (log, project, state, approvals, retain, names_it) in [
        (shop, "shop", "readable", 0, "forever", true),
        (ledger, "ledger", "withheld", 0, "forever", true),
        (payments, "payments-eu", "readable", 1, "400d", false),
    ] {
        let (ruling, message) = (ruling(&sandbox, "alice", log), &sandbox.open(&log.id)[0]);
        assert_has(&ruling, json!({"project": project, "enrolled": false, "allowed": false}));
        assert_has(&ruling["settings"], json!({"approvals": approvals, "retain": retain}));
        assert_eq!(message["state"], state);
        assert_eq!(text(&message["summary"]).contains("Project"), names_it, "{message}");
    }

    let server = Server::start(&sandbox);
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| server.enrol(name));
    assert_eq!([&alice, &bob, &carol].map(|who| who.rows("list").len()), [2, 1, 3]);
    assert!(alice.reads(&shop.id).contains(PROMPT));
    alice.is_refused(&ledger.id);
    bob.ok(&format!("approve {}", alice.requests(&payments.id)));
    alice.reads(&payments.id);
    bob.reads(&format!("{} --break-glass", payments.id));
    carol.ok("trail");

    let line = EXAMPLE.lines().position(|line| line == "[[grants]]").unwrap() + 1;
    assert_eq!(ruling(&alice, "alice", shop)["rule"], format!("grant at line {line}"));
    assert_has(
        &ruling(&sandbox, "bob", shop),
        json!({"allowed": false, "rule": "deny by default"}),
    );
}

#[test]
fn summary_none_leaves_no_word_in_the_clear() {
    let logs = [work(1, "/srv/shop")];
    let sandbox = Sandbox::governed("[defaults]\nsummary = 'none'", &logs);
    assert_has(&sandbox.open(&logs[0].id)[0], json!({"summary": null, "text": PROMPT}));
    assert!(!sandbox.leaks("database") && !sandbox.leaks("Shipped"));
}

#[test]
fn masked_content_has_no_secret_and_none_has_nothing() {
    let logs = [work(1, "/srv/shop")];
    let transcript = format!("open {} --transcript --identity key --reason test", logs[0].id);
    let masked = Sandbox::governed("[defaults]\ncontent = 'masked'", &logs);
    let run = masked.run(&transcript).exits(0);
    assert!(run.stderr.contains("not the source's exact bytes"));
    for text in [run.text(), text(&masked.open(&logs[0].id)[0]["text"])] {
        assert!(text.contains("Ship Project Heron") && !text.contains(sample::SECRET), "{text}");
    }

    let none = Sandbox::governed("[defaults]\ncontent = 'none'", &logs);
    assert_has(&none.open(&logs[0].id)[0], json!({"state": "withheld", "text": null}));
    assert!(none.fails(1, &transcript).contains("withheld"));
    assert_eq!(none.row("verify")["sealed"], 0);
}

#[test]
fn an_extra_term_is_in_no_clear_string() {
    // The policy is stored as written, so only it has the term in capitals.
    let meta = json!({
        "cwd": "/srv/invoice/app", "git": {"branch": "invoice-fix"}, "originator": "invoice",
        "model_provider": "invoice",
    });
    let mut root = Codex::root_with(9, meta);
    let mut child = root.prompt("Ship invoice.").spawn("invoice", "Test invoice.");
    child.turn().receive("NEW_TASK", &root, "Test invoice.").call("c1", "invoice", json!({}));
    root.line("turn_context", json!({"model": "invoice"}));
    root.event(json!({"type": "error", "message": "cannot reach invoice"}));
    let logs = [root.log(), child.log(), work(10, "/srv/invoice-site")];
    assert!(Sandbox::with(&logs).leaks("Ship invoice."), "the redactor alone keeps the word");
    let sandbox = Sandbox::governed("[defaults]\nredact = ['INVOICE']", &logs);
    let opened = sandbox.ok(&format!("open {} --identity key --reason 'Is invoice out?'", root.id));
    assert!(opened.contains("Ship invoice."));
    assert!(!sandbox.leaks("invoice") && !sandbox.leaks("Invoice"));
}

#[test]
fn paths_assign_projects_and_the_stricter_setting_wins() {
    let policy = "
        [defaults]
        approvals = 1
        [projects.books]
        paths = ['**/finance/**', '*example.org*acme/accounts']
        approvals = 0
        [projects.'pay*']
        approvals = 3
        content = 'masked'
        retain = '30d'
        [projects.'*-eu']
        approvals = 2
        content = 'sealed'
        summary = 'none'
        retain = '7d'
        [projects.vault]
        content = 'none'";
    let remote = json!({"git": {"repository_url": "git@example.org:acme/accounts.git"}});
    let cases = [
        (work(1, "/srv/shop"), "shop", "redacted sealed 1 forever"),
        (work(2, "/srv/finance"), "books", "redacted sealed 0 forever"),
        (Codex::root_with(3, remote).prompt("Go.").log(), "books", "redacted sealed 0 forever"),
        (work(4, "/srv/pay-eu"), "pay-eu", "none masked 3 7d"),
        (work(5, "/"), "unassigned", "none none 3 forever"),
    ];
    let sandbox = Sandbox::governed(policy, &cases.each_ref().map(|(log, ..)| log.clone()));
    for (log, project, wanted) in &cases {
        let ruling = ruling(&sandbox, "alice", log);
        let found = ["summary", "content", "approvals", "retain"];
        let found = found.map(|setting| text(&ruling["settings"][setting])).join(" ");
        assert_eq!((&*text(&ruling["project"]), &*found), (*project, *wanted));
    }
    assert_has(&sandbox.open(&cases[4].0.id)[0], json!({"state": "withheld", "summary": null}));
}

#[test]
fn a_mistake_is_an_error_with_its_line_and_the_likely_word() {
    let sandbox = Sandbox::new();
    for (right, wrong, advice) in [
        ("[defaults]", "[default]", "`defaults`?"),
        ("approvals = 1", "aprovals = 1", "`approvals`?"),
        ("token_lasts", "token_last", "`token_lasts`?"),
        ("who = [\"bob", "whom = [\"bob", "`who`?"),
        ("content = \"none", "content = \"non", "`none`?"),
        ("\"break-glass", "\"breakglass", "`break-glass`?"),
        ("retain = \"400d", "retain = \"6m", "6months"),
        ("retain = \"400d", "retain = \"6M 15d", "6months"),
        ("\"1h\"", "\"soon\"", "a number and a unit"),
    ] {
        let line = EXAMPLE.lines().position(|line| line.contains(right)).unwrap() + 1;
        sandbox.write("bad.toml", EXAMPLE.replacen(right, wrong, 1));
        let complaint = sandbox.fails(1, "policy apply bad.toml --identity key --yes");
        assert!(complaint.contains(&format!("line {line}:")), "{complaint}");
        assert!(complaint.contains(advice), "{complaint}");
    }
    assert_eq!(sandbox.row("policy show")["version"], 0);
}

#[test]
fn any_editors_file_is_the_same_policy() {
    let (sandbox, crlf) = (Sandbox::new(), EXAMPLE.replace('\n', "\r\n"));
    let marked = format!("\u{feff}{crlf}");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    sandbox.apply(EXAMPLE);
    let files: [Vec<u8>; 4] =
        [crlf.into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
    for file in files {
        assert_eq!(sandbox.apply(file), json!({"version": 1, "unchanged": true}));
    }
}

#[test]
fn apply_shows_the_difference_asks_and_keeps_every_version() {
    let (sandbox, old, new) =
        (Sandbox::new(), "[defaults]\napprovals = 1\n", "[defaults]\napprovals = 2\n");
    sandbox.apply(old);
    sandbox.write("policy.toml", new);
    let unconfirmed = sandbox.run("policy apply policy.toml --identity key").exits(2);
    assert!(unconfirmed.text().contains("-approvals = 1\n+approvals = 2\n"));
    sandbox.run("policy apply policy.toml --yes").exits(3);
    assert_eq!(sandbox.ok("policy show"), old);
    sandbox.apply(new);
    assert_has(&sandbox.last_event(), json!({"action": "apply-policy", "policy_version": 2}));
    assert_eq!([sandbox.ok("policy show 1"), sandbox.ok("policy show")], [old, new]);
    sandbox.fails(1, "policy show 3");
}

#[test]
fn a_path_covers_the_folders_below_it_and_may_start_anywhere() {
    let policy = "[projects.ledger]\npaths = ['/srv/books', 'accounts/**']";
    let logs = [work(1, "/srv/books/2024"), work(2, "/w/accounts/a"), work(3, "/srv/bookshop")];
    let sandbox = Sandbox::governed(policy, &logs);
    assert_eq!(column(&sandbox.rows("list"), "project"), ["bookshop", "ledger", "ledger"]);
    sandbox.write("home.toml", "[projects.ledger]\npaths = ['~/books']");
    assert!(sandbox.fails(1, "policy apply home.toml --yes").contains("line 2"));
}

#[test]
fn projects_never_meet_under_a_masked_name() {
    let policy =
        format!("[defaults]\nredact = ['acme', 'globex']\n{}", grant("alice", "list", "acme-shop"));
    let sandbox = Sandbox::governed(&policy, &[work(1, "/w/acme-shop"), work(2, "/w/globex-shop")]);
    assert_eq!(column(&sandbox.rows("list"), "project"), ["unassigned", "acme-shop"]);
}

#[test]
fn a_message_between_projects_shows_only_the_copy_that_may_be_listed() {
    let mut parent = Codex::root_with(1, json!({"cwd": "/srv/shop"}));
    let mut child = parent.prompt("Go.").spawn("helper", "Count the orders.");
    child.receive("NEW_TASK", &parent, "Count the hidden refunds.");
    let moved = String::from_utf8(child.log().bytes).unwrap().replace("/srv/shop", "/srv/payroll");
    let sandbox = Sandbox::governed(
        &grant("alice", "list", "shop"),
        &[parent.log(), child.log().holding(moved)],
    );
    assert!(sandbox.ok(&format!("show {}", parent.log().id)).contains("hidden refunds"));
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    let shown = alice.ok(&format!("show {}", parent.log().id));
    assert!(shown.contains("Count the orders.") && !shown.contains("hidden refunds"), "{shown}");
    assert!(alice.rows("list hidden").is_empty());
}
