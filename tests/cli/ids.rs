//! What a typed id stands for, whatever names the logs give.

use crate::support::*;

/// Records a task of this name in the project of its `service`, and returns the vault's id for it.
fn record(sandbox: &Sandbox, service: &str, name: &str) -> String {
    let line = json!({"vault": "message", "service": service, "task": name, "id": "1",
        "at": "2026-03-01T00:00:00Z", "kind": "prompt", "from": "user", "text": "Go."});
    sandbox.write("task.jsonl", format!("{line}\n"));
    sandbox.ok("ingest task.jsonl");
    text(&having(&sandbox.rows("list"), "native_id", name)[0]["id"])
}

#[test]
fn an_id_is_ours_or_the_sources_or_a_unique_start_of_either() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    let id = text(&sandbox.show(&logs[3].id)["id"]);
    for typed in [&id, &id[..6], &logs[3].id[..6]] {
        assert_eq!(sandbox.show(typed)["id"], id, "{typed}");
    }
    for typed in ["0190", "unheard-of", "%", "''"] {
        let run = sandbox.run(&format!("show {typed}"));
        assert!(run.code != Some(0) && run.stderr.contains("hint:"), "{typed}: {}", run.stderr);
    }
}

#[test]
fn no_name_steers_the_start_of_an_id_to_another_task() {
    let sandbox = Sandbox::new();
    let id = record(&sandbox, "shop", "honest");
    for (name, typed) in [
        (id[..10].to_owned(), id[..10].to_owned()),
        (id[..12].to_uppercase(), id[..12].to_uppercase()),
        (id[..14].to_uppercase() + "-and-more", id[..14].to_uppercase()),
    ] {
        let impostor = record(&sandbox, "shop", &name);
        for command in ["show", "prove", "open --identity key --reason test"] {
            let complaint = sandbox.fails(1, &format!("{command} {typed}"));
            assert!(complaint.contains(&id) && complaint.contains(&impostor), "{complaint}");
        }
    }
    record(&sandbox, "shop", &id);
    assert_eq!(sandbox.show(&id)["native_id"], "honest");
}

#[test]
fn a_task_that_is_not_granted_is_refused_and_never_swapped_for_its_namesake() {
    let policy = grant("alice", "list", "*") + &grant("alice bob", "open export", "shop");
    let sandbox = Sandbox::governed(&policy, &[]);
    let id = record(&sandbox, "payroll", "honest");
    for name in [&id, &id[..10]] {
        record(&sandbox, "shop", name);
    }
    let server = Server::start(&sandbox);
    let [alice, bob] = ["alice", "bob"].map(|name| server.enrol(name));
    for command in ["open --reason test", "export --format csv --tree"] {
        assert!(alice.fails(1, &format!("{command} {}", &id[..10])).contains("more than one"));
        alice.fails(3, &format!("{command} {id}"));
        bob.fails(3, &format!("{command} {id}"));
    }
}

#[test]
fn no_projects_name_steers_a_hold() {
    let sandbox = Sandbox::new();
    let id = record(&sandbox, "shop", "honest");
    record(&sandbox, &id[..10], &id[..10]);
    record(&sandbox, &id, "other");
    let hold = |typed: &str| format!("hold add {typed} --reason Suit --identity key");
    assert!(sandbox.fails(2, &hold(&id[..10])).contains("both a project and a task"));
    assert_eq!(sandbox.row(&hold(&id))["task"], id);
}

#[test]
fn the_start_of_a_messages_id_proves_it() {
    let logs = sample::all();
    let sandbox = Sandbox::governed(&grant("alice", "list", "shop"), &logs);
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    let [granted, hidden] = [0, 2].map(|nth| sandbox.show(&logs[nth].id)["messages"][0].clone());
    let [id, hidden] = [&granted, &hidden].map(|message| text(&message["id"]));
    for person in [&sandbox, &*alice] {
        assert_eq!(person.row(&format!("prove {}", &id[..8]))["index"], granted["entry"]);
    }
    alice.fails(3, &format!("prove {}", &hidden[..8]));

    record(&sandbox, "shop", &id);
    assert!(sandbox.fails(1, &format!("prove {}", &id[..8])).contains("task or message"));
    assert_eq!(sandbox.row(&format!("prove {id}"))["index"], granted["entry"]);
}
