//! Recording hosts and their centre, in ordinary use. `hostile_hosts` has the rest.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use crate::a2a;
use crate::support::*;

#[test]
fn what_a_host_pushes_is_what_a_local_ingest_records() {
    let (centre, logs) = (Sandbox::new(), sample::all());
    let server = Server::start(&centre);
    let wire = Wire::to(&server.url);
    let host = centre.host("laptop", &wire.url);
    for pair in logs.chunks(2) {
        let halves: Vec<_> =
            pair.iter().map(|log| log.holding(&log.bytes[..log.bytes.len() / 2])).collect();
        for part in [&halves, pair] {
            host.ingest(part);
            host.ok("push");
        }
    }
    assert_eq!(host.row("push")["records"], 0);

    assert_same(
        &centre.contents_from_anywhere(),
        &Sandbox::with(&logs).contents_from_anywhere(),
        "pushed",
    );
    assert_eq!(column(&centre.rows("list"), "host"), ["laptop"; 4]);
    assert_eq!(centre.transcript(&logs[3].id), logs[3].bytes);
    centre.ok("verify --deep --identity key");
    for secret in [sample::SECRET, sample::TOOL_OUTPUT] {
        assert!(!contains(wire.sent().concat(), secret));
    }

    host.ok("verify");
    assert_eq!(host.sealed_rows(), 0);
    assert!(!host.path("vault/keyring").exists());
    let complaint = host.fails(3, &format!("open {} --reason test --identity key", logs[0].id));
    assert!(complaint.contains("recording host"), "{complaint}");
    for line in ["key list", "prune --dry-run", "sweep --older-than 1s --dry-run"] {
        assert!(host.fails(3, line).contains("recording host"), "{line}");
    }
}

#[test]
fn a_code_works_once_and_a_token_until_it_is_removed() {
    let centre = Sandbox::new();
    let server = Server::start(&centre);
    let join = |code: &str| format!("join {} --code {code}", server.url);
    let (code, token) =
        (centre.host_code("laptop"), centre.host_code("ci --reusable --expires 2d"));
    assert!(!centre.leaks(code.rsplit(':').next().unwrap()));
    let homes = [(); 4].map(|()| Sandbox::bare());
    homes[0].ok(&join(&code));
    homes[1].fails(3, &join(&code));
    homes[1].fails(2, &join(&code[..code.len() - 3]));
    assert!(centre.fails(1, "host add laptop --identity key").contains("in use"));

    let names = [1, 2].map(|nth| text(&homes[nth].row(&join(&token))["name"]));
    assert!(names[0] != names[1] && names[0].starts_with("ci."));
    homes[1].ingest(&sample::codex());
    homes[1].ok("push");
    centre.ok("host remove ci --identity key");
    assert!(homes[2].fails(3, "push").contains("removed"));
    homes[3].fails(3, &join(&token));
    homes[3].fails(3, &join(&centre.host_code("late --expires 1ms")));
    homes[0].ok("push");

    let statuses = column(&centre.rows("host list"), "status");
    assert_eq!(statuses, ["removed", "removed", "removed", "active", "expired"]);
    assert_eq!(centre.rows("list").len(), 2);
    centre.ok("verify");
}

#[test]
fn removing_a_renewed_token_removes_its_earlier_runners() {
    let (centre, runner) = (Sandbox::new(), Sandbox::bare());
    let server = Server::start(&centre);
    runner.ok(&format!(
        "join {} --code {}",
        server.url,
        centre.host_code("ci --reusable --expires 5s")
    ));
    while centre.rows("host list")[0]["status"] != "expired" {
        sleep(Duration::from_millis(200));
    }
    centre.host_code("ci --reusable");
    runner.ok("push");
    centre.ok("host remove ci --identity key");
    runner.fails(3, "push");
}

#[test]
fn a_host_joins_only_the_operator_that_its_code_names() {
    let centre = Sandbox::new();
    let (server, code) = (Server::start(&centre), centre.host_code("laptop"));
    let [name, _, secret] = code.split(':').collect::<Vec<_>>()[..] else { panic!("{code}") };
    let (home, other) = (Sandbox::bare(), Sandbox::new().host_code("laptop"));
    let fingerprint = other.split(':').nth(1).unwrap();
    home.fails(4, &format!("join {} --code {name}:{fingerprint}:{secret}", server.url));
    assert!(!home.path("vault/vault.db").exists());
}

#[test]
fn the_spool_keeps_content_until_a_receipt_arrives_and_nothing_is_doubled() {
    let (centre, logs) = (Sandbox::new(), sample::all());
    let server = Server::start(&centre);
    let wire = Wire::to(&server.url);
    let host = centre.host("laptop", &wire.url);
    host.ingest(&logs);
    let sealed = host.sealed_rows();
    wire.lead_to(None);
    host.fails(1, "push");
    assert!(host.ok("status").contains("the centre lacks"));

    // The batch arrives, and its answer does not.
    wire.lead_to(Some(&server.url));
    let mut budgets = [[usize::MAX; 2], [usize::MAX, 20]].into_iter();
    wire.cut(move || budgets.next().unwrap_or([usize::MAX; 2]));
    host.fails(1, "push");
    assert_eq!([host.sealed_rows(), centre.sealed_rows()], [sealed; 2]);
    assert_eq!(host.row("push")["records"], 0);
    assert_eq!([host.sealed_rows(), centre.sealed_rows()], [0, sealed]);
    assert_eq!(host.row("status")["spool"]["waiting"], 0);
}

#[test]
fn verify_on_a_host_misses_no_content_that_is_yet_to_be_pushed() {
    let centre = Sandbox::new();
    let server = Server::start(&centre);
    let host = centre.host("laptop", &server.url);
    host.ingest(&sample::codex());
    host.sql().execute("DELETE FROM sealed WHERE idx = (SELECT max(idx) FROM sealed)", []).unwrap();
    host.run("verify").exits(4);
    host.fails(4, "push");
}

#[test]
fn a_push_brings_back_policy_and_the_centre_applies_it_to_late_records() {
    let (centre, logs) = (Sandbox::new(), sample::all());
    let server = Server::start(&centre);
    let host = centre.host("laptop", &server.url);
    host.ingest(&logs);
    centre.apply("[projects.billing]\ncontent = 'none'\n[projects.shop]\nredact = ['checkout']");
    assert_eq!(host.row("push")["policy_version"], 1);
    assert!(host.ok("policy show").contains("checkout"));
    assert_eq!(column(&centre.open(&logs[3].id), "state"), ["withheld"; 2]);
    assert!(host.leaks("checkout") && !centre.ok("list --json").contains("checkout"));
    centre.ok("verify --deep --identity key");
    host.ok("verify");
}

#[test]
fn a_hook_pushes_in_the_background() {
    let centre = Sandbox::new();
    let server = Server::start(&centre);
    let host = centre.host("laptop", &server.url);
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": "session-1", "cwd": "/srv/shop",
        "tool_name": "Agent", "tool_use_id": "toolu_1", "tool_input": { "prompt": "Rotate it." },
    });
    host.hook(event).exits(0);
    for _ in (0..1200).take_while(|_| host.sealed_rows() > 0) {
        sleep(Duration::from_millis(50));
    }
    assert_eq!(column(&centre.open("session-1"), "text"), ["Rotate it."]);
}

#[test]
fn erased_text_does_not_come_back_from_any_host() {
    let (centre, logs) = (Sandbox::new(), sample::claude());
    let server = Server::start(&centre);
    let [first, twin, late] = ["first", "twin", "late"].map(|name| centre.host(name, &server.url));
    first.ingest(&logs[..1]);
    first.ok("push");
    let root = text(&centre.show(&logs[0].id)["id"]);
    twin.ingest(&logs[..1]);
    twin.ok("push");
    let receipt = centre.row(&format!("erase {root} --reason test --identity key --yes"));
    let copy = text(&items(&receipt["copies"])[0]);
    assert_eq!(centre.show(&copy)["host"], "twin");
    centre.ok(&format!("erase {copy} --reason test --identity key --yes"));

    for host in [first, late] {
        host.ingest(&logs);
        host.ok("push");
    }
    assert_eq!(centre.sealed_rows(), 0);
    assert!(!centre.leaks("invoices"));
    centre.ok("verify --deep --identity key");
}

#[test]
fn an_erased_session_that_is_resumed_or_forked_on_a_host_keeps_only_its_later_turns() {
    let centre = Sandbox::new();
    let server = Server::start(&centre);
    let host = centre.host("laptop", &server.url);
    let push = |logs: &[Log]| drop((host.ingest(logs), host.ok("push")));
    let mut session = Claude::session(9);
    push(&[session.user("Audit the invoices.").reply("Done.").log()]);
    centre.ok(&format!("erase {} --reason test --identity key --yes", session.id));

    // A fork opens with its own time, and then repeats history.
    let (fork, mut opening) = (session.fork(11).log(), Log::new("", String::new()));
    let at = "2099-01-01T00:00:00.000Z";
    opening.push(&json!({ "type": "queue-operation", "timestamp": at, "sessionId": fork.id }));
    push(&[fork.holding([opening.bytes, fork.bytes.clone()].concat())]);
    assert_eq!(centre.sealed_rows(), 0);

    let mut log = session.log();
    let before = log.bytes.len();
    log.push(&json!({ "type": "last-prompt", "lastPrompt": "Audit the invoices." }));
    let later = session.user("Now the refunds.").reply("Done too.").log().bytes.split_off(before);
    log.bytes.extend(&later);
    // A file's time is coarser than the clock.
    sleep(Duration::from_millis(20));
    push(&[log, session.side_file("/tool-results/refunds.txt", "None are due.")]);
    assert_eq!(centre.transcript(&session.id), later);
    let sides = having(items(&centre.show(&session.id)["files"]), "role", "side");
    assert_has(&sides[0], json!({ "exact": true }));
    centre.ok("verify --deep --identity key");
}

#[test]
fn a_host_that_joins_afresh_adds_only_a_version_of_each_log() {
    let (centre, logs) = (Sandbox::new(), sample::all());
    let server = Server::start(&centre);
    let [before, after] = [(); 2].map(|()| {
        let host = centre.host("laptop", &server.url);
        host.ingest(&logs);
        a2a::ingest(&host, &a2a::delegation());
        host.ok("push");
        centre.ok("host remove laptop --identity key");
        let ids = column(&centre.rows("list"), "id");
        let mut tasks: Vec<_> = ids.iter().map(|id| centre.show(id)).collect();
        tasks.iter_mut().for_each(|task| drop(task["files"].take()));
        tasks
    });
    assert_same(&after, &before, "pushed again");
    assert_eq!(centre.transcript(&logs[3].id), logs[3].bytes);
}

#[test]
fn a_projects_name_is_held_to_todays_policy_unless_the_centre_has_it() {
    let centre = Sandbox::new();
    let server = Server::start(&centre);
    let host = centre.host("laptop", &server.url);
    host.ingest(&sample::codex());
    host.ok("push");
    host.ingest(&sample::claude());
    host.ingest(&[Codex::root(3).prompt("Fix the cart.").log()]);
    centre.apply("[defaults]\nredact = ['billing', 'shop']");
    host.ok("push");
    let tasks = centre.rows("list");
    assert_eq!(having(&tasks, "project", "shop").len(), 3);
    assert!(!centre.ok("list --json").contains("billing"));
    centre.ok("verify --deep --identity key");
}

#[test]
fn a_host_notices_a_centre_that_was_rolled_back() {
    let centre = Sandbox::new();
    let mut server = Server::start(&centre);
    let wire = Wire::to(&server.url);
    let [idle, busy] = ["idle", "busy"].map(|name| centre.host(name, &wire.url));
    idle.ok("push");
    centre.sql().execute("VACUUM INTO ?", [centre.path("old.db").to_str()]).unwrap();
    busy.ingest(&sample::all());
    busy.ok("push");
    idle.ok("push");

    assert_eq!(server.stop(), Some(0));
    fs::rename(centre.path("old.db"), centre.path("vault/vault.db")).unwrap();
    centre.ok("accept --identity key --reason test --yes");
    server = Server::start(&centre);
    wire.lead_to(Some(&server.url));
    assert!(idle.fails(4, "push").contains("rolled back"));
    fs::copy(idle.path("vault/centre.checkpoint"), centre.path("seen")).unwrap();
    centre.run("verify --checkpoint seen").exits(4);
    idle.ok("push --accept");
    assert!(busy.fails(4, "push --accept").contains("has lost records"));
}

#[test]
fn silent_hosts_are_named_and_metrics_name_nothing() {
    let centre = Sandbox::new();
    let server = Server::start(&centre);
    let host = centre.host("laptop", &server.url);
    host.ingest(&sample::all());
    let records = host.row("push")["records"].clone();
    assert_eq!(centre.row("status")["silent_hosts"], json!([]));

    centre.apply("[access]\nhost_silence = '1s'");
    sleep(Duration::from_millis(1100));
    assert!(centre.ok("status").contains("1 host fell silent: laptop"));
    assert!(centre.ok("export --format html").contains("<td>laptop</td>"));
    let (status, metrics) = server.http("GET /metrics", None, "");
    assert_eq!(status, 200);
    for line in [
        r#"audit_vault_hosts{status="silent"} 1"#,
        &format!("audit_vault_push_records_total {records}"),
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} in {metrics}");
    }
    assert!(["laptop", "shop", "checkout"].iter().all(|word| !metrics.contains(word)));

    let heard = || centre.row("host list")["last_heard"].clone();
    let before = heard();
    host.ok("push");
    assert_ne!(heard(), before);
}

#[test]
fn nothing_is_lost_or_doubled_when_hosts_connections_and_the_centre_are_killed() {
    storm(&Sandbox::new(), |_| (), || ());
}
