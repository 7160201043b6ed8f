//! Who gets what through a server, and what the trail says of it.

use std::thread::sleep;
use std::time::Duration;

use crate::support::*;

/// Alice may list and open `shop`. The sample's other project is `billing`.
fn shop() -> (Sandbox, [String; 4]) {
    let logs = sample::all();
    (Sandbox::governed(&grant("alice", "list open", "shop"), &logs), logs.map(|log| log.id))
}

#[track_caller]
fn assert_denied(sandbox: &Sandbox, actor: &str, action: &str, cause: &str) {
    let event = sandbox.last_event();
    assert_has(&event, json!({"actor": actor, "action": action, "outcome": "denied"}));
    assert!(text(&event["cause"]).contains(cause), "{event}");
}

#[test]
fn an_open_is_in_the_trail_with_who_what_where_why_and_the_rule() {
    let (sandbox, [id, ..]) = shop();
    let server = Server::start(&sandbox);
    let opened = server.enrol("alice").rows(&format!("open {id} --reason 'Who asked?'"));
    let entry = json!({
        "actor": "alice", "action": "open", "task": sandbox.show(&id)["id"], "origin": "127.0.0.1",
        "reason": "Who asked?", "policy_version": 1, "rule": "grant at line 1", "outcome": "allowed",
    });
    assert_has(&sandbox.last_event(), entry);
    assert_eq!(opened, sandbox.open(&id));
    let elsewhere = server.visitor("alice");
    assert!(elsewhere.reads(&format!("{id} --passphrase-file passphrase")).contains("checkout"));
    elsewhere.fails(2, &format!("open {id} --passphrase-file passphrase --reason ' '"));
}

#[test]
fn a_wrong_passphrase_opens_nothing_and_an_unknown_name_is_not_stored() {
    let (sandbox, [id, ..]) = shop();
    let server = Server::start(&sandbox);
    let (alice, guess) = (server.enrol("alice"), format!("{id} --passphrase-file guess"));
    let known = alice.is_refused(&guess);
    assert_denied(&sandbox, "alice", "open", "sign-in failed");
    alice.fails(3, "login --passphrase-file guess");
    assert_denied(&sandbox, "alice", "sign-in", "sign-in failed");

    let stranger = server.visitor("tangerine-walrus");
    assert_eq!(stranger.is_refused(&guess), known);
    assert_denied(&sandbox, "anonymous", "open", "not enrolled");
    stranger.is_refused(&id);
    assert_denied(&sandbox, "anonymous", "open", "not signed in");
    stranger.fails(3, "login --code 0000 --passphrase-file guess");
    sandbox.fails(3, &format!("open {id} --as tangerine-walrus --reason test"));
    for secret in ["tangerine", "best guess", "what only", &alice.token()] {
        assert!(!sandbox.leaks(secret), "{secret}");
    }
}

#[test]
fn a_forbidden_task_and_an_unknown_one_differ_only_in_the_trail() {
    let (sandbox, [.., forbidden]) = shop();
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    for (command, action) in [
        ("open --reason test", "open"),
        ("open --reason test --transcript", "open"),
        ("open --reason test --break-glass", "open"),
        ("show", "read"),
        ("tree", "read"),
        ("policy test", "read"),
    ] {
        let complaint = alice.fails(3, &format!("{command} {forbidden}"));
        assert_denied(&sandbox, "alice", action, "no grant");
        assert_eq!(sandbox.last_event()["task"], sandbox.show(&forbidden)["id"]);
        assert_eq!(alice.fails(3, &format!("{command} no-such-task")), complaint);
        assert_denied(&sandbox, "alice", action, "unknown task");
    }
}

#[test]
fn a_removed_reviewers_token_is_dead_even_if_the_name_returns() {
    let (sandbox, [id, ..]) = shop();
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    alice.reads(&id);
    sandbox.ok("reviewer remove alice --identity key");
    alice.is_refused(&id);
    assert_denied(&sandbox, "alice", "open", "removed");
    alice.fails(3, "list");
    alice.is_refused(&format!("{id} --passphrase-file passphrase"));
    server.enrol("alice").reads(&id);
    alice.is_refused(&id);
}

#[test]
fn a_code_works_once_and_for_one_person() {
    let (sandbox, [id, ..]) = shop();
    let server = Server::start(&sandbox);
    let code = sandbox.invite("alice");
    let login = format!("login --code {code} --passphrase-file");
    server.visitor("bob").fails(3, &format!("{login} passphrase"));
    let alice = server.visitor("alice");
    alice.write("short", "seven77");
    alice.fails(2, &format!("{login} short"));
    alice.ok(&format!("{login} passphrase"));

    let thief = server.visitor("alice");
    thief.fails(3, &format!("{login} guess"));
    assert_denied(&sandbox, "alice", "enrol", "used or expired");
    thief.is_refused(&format!("{id} --passphrase-file guess"));
    assert!(!sandbox.leaks(&code) && !sandbox.leaks(code.replace('-', "")));
}

#[test]
fn codes_and_tokens_expire() {
    let (sandbox, [id, ..]) = shop();
    let server = Server::start(&sandbox);
    let policy = |key| format!("[access]\n{key} = '1s'\n") + &grant("alice bob", "open", "*");
    sandbox.apply(policy("token_lasts"));
    let alice = server.enrol("alice");
    sandbox.apply(policy("code_lasts"));
    let (bob, code) = (server.visitor("bob"), sandbox.invite("bob"));
    sleep(Duration::from_millis(1100));

    bob.fails(3, &format!("login --code {code} --passphrase-file passphrase"));
    assert_denied(&sandbox, "bob", "enrol", "used or expired");
    assert_eq!(column(&sandbox.rows("reviewer list"), "status"), ["enrolled", "expired"]);
    bob.is_refused(&format!("{id} --passphrase-file passphrase"));
    alice.is_refused(&id);
    assert_denied(&sandbox, "anonymous", "open", "not signed in");
}

#[test]
fn passwd_ends_every_old_token_and_logout_ends_one() {
    let (sandbox, [id, ..]) = shop();
    let server = Server::start(&sandbox);
    let (desk, laptop) = (server.enrol("alice"), server.visitor("alice"));
    laptop.ok("login --passphrase-file passphrase");
    let token = laptop.token();
    assert_eq!(server.http("POST /v1/list", Some(&token), "").0, 200);
    laptop.ok("logout");
    assert_has(&sandbox.last_event(), json!({"actor": "alice", "action": "sign-out"}));
    assert_eq!(server.http("POST /v1/list", Some(&token), "").0, 403);
    desk.reads(&id);

    laptop.write("new", "something else entirely");
    laptop.fails(3, "passwd --passphrase-file guess --new-passphrase-file new");
    laptop.ok("passwd --passphrase-file passphrase --new-passphrase-file new");
    laptop.reads(&id);
    desk.is_refused(&id);
    assert_denied(&sandbox, "alice", "open", "changed how they sign in");
    desk.fails(3, "login --passphrase-file passphrase");
    laptop.ok("login --passphrase-file new");
}

#[test]
fn a_strangers_guesses_lock_nobody_out() {
    let (sandbox, [id, ..]) = shop();
    let server = Server::start(&sandbox);
    let (alice, stranger) = (server.enrol("alice"), server.visitor("alice"));
    for _ in 0..6 {
        stranger.fails(3, "login --passphrase-file guess");
    }
    alice.reads(&id);
    for machine in [alice, server.visitor("alice")] {
        machine.reads(&format!("{id} --passphrase-file passphrase"));
    }
    assert_eq!(sandbox.rows("trail --outcome denied").len(), 6);
}

#[test]
fn the_folder_and_a_reviewers_passphrase_open_nothing() {
    let (sandbox, [id, ..]) = shop();
    let alice = Server::on_socket(&sandbox).enrol("alice");
    sandbox.write("passphrase", alice.read("passphrase"));
    for command in [
        &format!("open {id} --reason test"),
        &format!("open {id} --reason test --as alice"),
        "reviewer add mallory",
        "serve --listen unix:other",
    ] {
        let before = sandbox.last_event();
        sandbox.fails(3, &format!("{command} --passphrase-file passphrase"));
        assert_ne!(sandbox.last_event(), before, "{command}");
        assert_eq!(sandbox.last_event()["outcome"], "denied", "{command}");
    }
    assert!(!sandbox.leaks("AGE-SECRET-KEY") && !sandbox.leaks("pepper"));
}

#[test]
fn reading_commands_show_only_what_is_granted() {
    let logs = sample::all();
    let policy = grant("alice", "list trail", "shop") + &grant("carol", "list trail", "*");
    let sandbox = Sandbox::governed(&policy, &logs);
    let server = Server::start(&sandbox);
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| server.enrol(name));
    let show = format!("show {}", logs[0].id);
    logs.iter().for_each(|log| drop(sandbox.open(&log.id)));
    for command in ["list", "tree", &show, "trail", "verify", "policy show", "reviewer list"] {
        assert_eq!(carol.ok(command), sandbox.ok(command), "{command}");
    }
    for command in ["list", "tree"] {
        assert_eq!(column(&alice.rows(command), "project"), ["shop", "shop"]);
        assert!(bob.rows(command).is_empty());
    }
    for search in ["list --project billing", "list invoices"] {
        assert!(alice.rows(search).is_empty() && !carol.rows(search).is_empty());
    }
    let ids = [0, 1].map(|index| text(&sandbox.show(&logs[index].id)["id"]));
    assert_eq!(column(&alice.rows("trail"), "task"), ids);
    for (who, command) in
        [(&bob, "trail"), (&bob, "verify"), (&alice, "policy show"), (&alice, "reviewer list")]
    {
        who.fails(3, command);
    }
    carol.is_refused(&logs[0].id);
}

#[test]
fn the_trail_names_no_task_of_a_project_that_is_not_granted() {
    let ([parent, child], policy) = (sample::claude(), grant("alice", "trail", "shop"));
    let sandbox = Sandbox::governed(&policy, std::slice::from_ref(&parent));
    sandbox.put(std::slice::from_ref(&child));
    sandbox.ok("ingest --project shop");
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    sandbox.open(&format!("{} --tree", parent.id));

    let [hidden, shown] = [parent, child].map(|log| text(&sandbox.show(&log.id)["id"]));
    assert_eq!(sandbox.last_event()["task"], hidden);
    assert_has(&alice.row("trail"), json!({"action": "open", "task": null, "tasks": [shown]}));
    let auditor = sandbox.keygen("auditor");
    sandbox.ok(&format!("export --format bundle --tree {hidden} --to {auditor} --reason test --out b.tar --identity key"));
    assert!(!alice.rows("trail --action export").is_empty());
    assert!(!alice.ok("trail --json").contains(&hidden));
}

#[test]
fn a_new_policy_acts_at_once() {
    let (sandbox, [shop, .., billing]) = shop();
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    alice.reads(&shop);
    sandbox.apply(grant("alice", "open", "billing"));
    alice.is_refused(&shop);
    assert!(alice.reads(&billing).contains(sample::SECRET));
    assert_eq!(sandbox.last_event()["policy_version"], 2);
    assert!(alice.rows("list").is_empty());
}

#[test]
fn a_transcript_needs_a_grant_on_each_task_that_it_quotes() {
    let [root, child] = sample::claude();
    let sandbox =
        Sandbox::governed(&grant("alice", "open", "billing"), std::slice::from_ref(&root));
    sandbox.put(std::slice::from_ref(&child));
    sandbox.ok("ingest --project secret");
    assert_eq!(sandbox.show(&child.id)["project"], "secret");
    let server = Server::start(&sandbox);
    let (alice, transcript) = (server.enrol("alice"), format!("{} --transcript", root.id));
    alice.is_refused(&transcript);
    assert_denied(&sandbox, "alice", "open", "a task that no grant covers");
    // The parent's own log has a copy of the brief, and that copy is its project's.
    assert!(alice.reads(&root.id).contains(sample::BRIEF));
    sandbox.apply(grant("alice", "open", "billing secret"));
    assert_eq!(alice.reads(&transcript).as_bytes(), root.bytes);
}

#[test]
fn a_reviewers_passphrase_works_with_its_accents_in_either_form() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox);
    let (alice, code) = (server.visitor("alice"), sandbox.invite("alice"));
    let enrol = format!("login --code {code} --passphrase-file passphrase");
    alice.write("passphrase", "u\u{308}".repeat(7));
    assert!(alice.fails(2, &enrol).contains("at least 8"));
    alice.write("passphrase", "gru\u{308}ne Pferde");
    alice.ok(&enrol);
    alice.write("passphrase", "gr\u{fc}ne Pferde");
    alice.ok("login --passphrase-file passphrase");
    alice.write("passphrase", "grune Pferde");
    alice.fails(3, "login --passphrase-file passphrase");
}
