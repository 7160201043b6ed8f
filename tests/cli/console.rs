//! What the console's pages show, and to whom. `tests/interop/console.py` drives a real browser.

use crate::support::*;

/// Lines for `vault ingest`: a session in a project, with so many prompts.
fn session(project: &str, nth: u32, prompts: u32, text: &str) -> String {
    let at = format!("2026-03-01T{:02}:{:02}:00Z", nth / 60, nth % 60);
    let line = |id: u32| {
        let line = json!({"vault": "message", "service": project, "task": format!("job-{nth}"),
            "at": at, "id": id.to_string(), "kind": "prompt", "from": "user", "text": text});
        format!("{line}\n")
    };
    (0..prompts).map(line).collect()
}

/// The rows of each page of a listing, by following its links.
fn pages(browser: &mut Browser, listing: &str) -> Vec<Vec<String>> {
    let (mut pages, mut query) = (Vec::new(), Some(String::new()));
    while let Some(next) = query {
        let body = browser.read(&format!("{listing}{next}"));
        pages.push(
            between(&body, "<tbody>", "</tbody>").split("<tr>").skip(1).map(String::from).collect(),
        );
        query = body
            .contains("rel=\"next\"")
            .then(|| between(&body, "rel=\"next\" href=\"", "\"").into());
    }
    pages
}

/// The overview or the findings, once the totals have been counted.
fn counted(browser: &mut Browser, page: &str) -> String {
    let mut bodies = std::iter::repeat_with(|| browser.read(page));
    bodies.find(|body| !body.contains("Look again")).unwrap()
}

#[test]
fn pages_and_totals_hold_only_what_is_granted() {
    let logs = sample::all();
    let policy = grant("alice", "list trail export", "billing") + &grant("bob", "list", "*");
    let sandbox = Sandbox::governed(&policy, &logs);
    sandbox.open(&logs[0].id);
    let server = Server::start(&sandbox);
    let [mut alice, mut bob, mut nobody] =
        ["alice", "bob", "eve"].map(|name| Browser::enrolled(&server, name));
    let everything = counted(&mut bob, "");
    assert!(everything.contains("<b>4</b>tasks") && everything.contains("<b>50%</b>of 2"));
    assert!(everything.contains("unreadable-delegation") && !everything.contains("Verified."));
    let own = counted(&mut alice, "");
    assert!(own.contains("<b>2</b>tasks") && own.contains("<b>4</b>messages"));
    assert!(
        own.contains("<b>100%</b>of 1") && own.contains("at most 4") && own.contains("Verified.")
    );

    let hidden = text(&sandbox.show(&logs[0].id)["id"]);
    for page in ["", "tasks", "tasks?q=checkout", "findings", "trail", "exports"] {
        let body = counted(&mut alice, page);
        assert!(!body.contains("shop") && !body.contains(&hidden[..10]), "{page}");
    }
    for page in ["tasks", "trees"] {
        let [forbidden, unknown] = [&hidden, "0000"].map(|id| alice.get(&format!("{page}/{id}")));
        assert_eq!((forbidden.status, forbidden.body), (403, unknown.body));
    }
    assert_eq!(["findings", "trail", "exports"].map(|page| nobody.get(page).status), [403; 3]);
    assert!(nobody.read("").contains("No grant lets you list"));

    let export = alice.submit("exports", "format=csv");
    assert!(export.headers("content-disposition")[0].ends_with(".csv\""));
    assert!(export.body.contains("billing") && !export.body.contains("shop"));
    assert_has(&sandbox.last_event(), json!({"actor": "alice", "action": "export"}));
    assert_eq!(alice.submit("exports", "format=csv&project=shop").status, 403);

    sandbox.apply(grant("bob", "list", "shop"));
    assert!(counted(&mut bob, "").contains("<b>2</b>tasks"));
}

#[test]
fn break_glass_opens_at_once_and_waits_for_a_sign_off() {
    let logs = sample::claude();
    let policy = grant("alice", "list break-glass", "*") + &grant("bob", "list approve trail", "*");
    let sandbox = Sandbox::governed(&policy, &logs);
    let (server, task) = (Server::start(&sandbox), format!("tasks/{}", logs[1].id));
    let [mut alice, mut bob] = ["alice", "bob"].map(|name| Browser::enrolled(&server, name));
    for (form, status) in [("reason=Curious", 403), ("reason=+&break-glass=yes", 400)] {
        let refused = alice.submit(&task, form);
        assert!(refused.status == status && !refused.body.contains(sample::SECRET));
    }
    assert!(alice.submit(&task, "reason=Outage&break-glass=yes").body.contains(sample::BRIEF));
    let opens = bob.read(&task);
    assert!(between(&opens, "Who has opened it", "</section>").contains("not signed off"));
    let answer = between(&opens, "class=\"answer\" method=\"post\" action=\"/console/", "\"");
    assert_eq!(alice.submit(answer, "").status, 403);
    assert_eq!(bob.submit(answer, "").status, 303);
    assert!(bob.read("requests").contains("No requests are open"));
}

#[test]
fn opening_a_tree_counts_as_opening_each_task_in_it() {
    let logs = sample::claude();
    let sandbox = Sandbox::governed(&grant("bob", "list trail", "*"), &logs);
    sandbox.ok(&format!("open {} --tree --identity key --reason Everything", logs[0].id));
    let server = Server::start(&sandbox);
    let page = Browser::enrolled(&server, "bob").read(&format!("tasks/{}", logs[1].id));
    assert!(between(&page, "Who has opened it", "</section>").contains("Everything"));
}

#[test]
fn paging_gives_each_row_once() {
    let sandbox = Sandbox::governed(&grant("alice", "list", "red green"), &[]);
    let projects = ["red", "green", "blue"].into_iter().cycle();
    let lines: String =
        (0..165).zip(projects).map(|(nth, name)| session(name, nth, 1, "Go.")).collect();
    sandbox.write("jobs.jsonl", lines);
    sandbox.ok("ingest jobs.jsonl");
    let server = Server::start(&sandbox);
    let mut alice = Browser::enrolled(&server, "alice");
    let found = pages(&mut alice, "tasks");
    assert_eq!(found.iter().map(Vec::len).collect::<Vec<_>>(), [50, 50, 10]);
    let found: Vec<_> =
        found.concat().iter().map(|row| between(row, "tasks/", "\"").to_owned()).collect();
    let mut granted = sandbox.rows("list");
    granted.retain(|task| task["project"] != "blue");
    assert_eq!(found, column(&granted, "id"));
    assert_eq!(alice.read("tasks?until=2026-03-01+00:01").matches("<tr>").count(), 1 + 2);
    assert!(alice.get("tasks?since=1d&until=2d").body.contains("Swap the two times."));
    assert!(alice.get("tasks?since=soon").body.contains("Give the year first"));

    (0..55).for_each(|_| drop(alice.get("tasks/none")));
    sandbox.apply(grant("alice", "trail", "*"));
    let found = pages(&mut alice, "trail").concat();
    let found: Vec<_> = found.iter().rev().map(|row| between(row, ">", "<")).collect();
    assert_eq!(found, column(&sandbox.rows("trail"), "index"));
}

#[test]
fn a_search_that_stops_early_says_so() {
    let policy = "[defaults]\ncontent = \"none\"\n".to_owned() + &grant("alice", "list", "*");
    let sandbox = Sandbox::governed(&policy, &[]);
    let newer = (1..=13).map(|nth| session("shop", nth, 1000, "Hay."));
    sandbox.write("jobs.jsonl", session("shop", 0, 1, "A needle.") + &newer.collect::<String>());
    sandbox.ok("ingest jobs.jsonl");
    let server = Server::start(&sandbox);
    let mut alice = Browser::enrolled(&server, "alice");
    let quick = alice.read("tasks?q=needle");
    assert!(quick.contains("older ones may match too") && !quick.contains("No tasks match"));
    assert!(alice.read("tasks?q=needle&all=yes").contains("A needle."));
}

#[test]
fn a_large_tree_can_be_cut_to_its_top_levels_or_to_a_branch() {
    let sandbox = Sandbox::governed(&grant("alice", "list", "*"), &[]);
    let line = |nth: u32| {
        let line = json!({"vault": "task", "service": "shop", "task": format!("job-{nth}"),
            "parent": format!("job-{}", (nth - 1) / 7), "at": "2026-03-01T00:00:00Z"});
        format!("{line}\n")
    };
    sandbox.write("jobs.jsonl", (1..57).map(line).collect::<String>());
    sandbox.ok("ingest jobs.jsonl");
    let server = Server::start(&sandbox);
    let mut alice = Browser::enrolled(&server, "alice");
    for (query, lanes) in [("", 57), ("levels=1", 8), ("branch=yes", 8), ("skip=50", 7)] {
        let page = alice.read(&format!("trees/job-3?{query}"));
        assert_eq!(page.matches("<tr id=").count(), lanes, "{query}");
    }
}

#[test]
fn the_overview_tells_of_tampering() {
    let sandbox = Sandbox::governed(&grant("alice", "list trail", "*"), &sample::claude());
    sandbox.sql().execute("DELETE FROM mentions", []).unwrap();
    let server = Server::start(&sandbox);
    let page = counted(&mut Browser::enrolled(&server, "alice"), "");
    assert!(page.contains("Verification failed.") && !page.contains("Verified."));
}
