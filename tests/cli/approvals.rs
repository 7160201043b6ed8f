//! Opens that need a second person.

use std::thread::sleep;
use std::time::Duration;

use crate::support::*;

fn policy(approvals: u32) -> String {
    format!("[projects.billing]\napprovals = {approvals}\n")
        + &grant("alice bob carol", "open approve", "billing")
        + &grant("dave", "break-glass approve", "billing")
        + &grant("erin", "approve", "shop")
}

/// A vault, and the ids of a root and its child, whose brief holds the secret.
fn billing(approvals: u32) -> (Sandbox, [String; 2]) {
    let logs = sample::claude();
    (Sandbox::governed(&policy(approvals), &logs), logs.map(|log| log.id))
}

#[test]
fn two_approvals_take_two_other_people_who_may_approve() {
    let (sandbox, [_, id]) = billing(2);
    let server = Server::start(&sandbox);
    let [alice, bob, carol, erin] =
        ["alice", "bob", "carol", "erin"].map(|name| server.enrol(name));
    let request = alice.requests(&id);
    assert_has(&sandbox.last_event(), json!({"actor": "alice", "outcome": "pending"}));
    assert_has(&bob.row("requests"), json!({"id": request, "needed": 2, "reason": "test"}));
    assert!(erin.rows("requests").is_empty());

    let approve = format!("approve {request}");
    for (who, cause) in [(&alice, "it is their own request"), (&erin, "no grant to approve")] {
        who.fails(3, &approve);
        let refusal = json!({"action": "approve", "outcome": "denied", "cause": cause});
        assert_has(&sandbox.last_event(), refusal);
    }
    for _ in 0..2 {
        bob.ok(&approve);
        assert_eq!(alice.requests(&id), request);
    }
    carol.ok(&approve);
    assert!(alice.reads(&id).contains(sample::SECRET));
    assert_eq!(text(&sandbox.last_event()["follows"]), request);

    sandbox.ok("reviewer remove carol --identity key");
    assert_eq!(alice.requests(&id), request);
    assert_eq!(sandbox.open(&id)[0]["text"], sample::BRIEF, "the operator needs no approval");
}

#[test]
fn an_approval_is_for_one_person_and_one_scope() {
    let (sandbox, [root, child]) = billing(1);
    let server = Server::start(&sandbox);
    let [alice, bob] = ["alice", "bob"].map(|name| server.enrol(name));
    let request = alice.requests(&root);
    bob.ok(&format!("approve {request}"));
    for other in [child, format!("{root} --tree"), format!("{root} --transcript")] {
        assert_ne!(alice.requests(&other), request);
    }
    assert_ne!(bob.requests(&root), request);
    alice.reads(&root);
}

#[test]
fn a_denial_is_final_and_cancels_an_approval() {
    let (sandbox, [_, id]) = billing(1);
    let server = Server::start(&sandbox);
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| server.enrol(name));
    let request = alice.requests(&id);
    bob.ok(&format!("approve {request}"));
    carol.ok(&format!("deny {request} --reason 'No ticket'"));
    assert_has(&sandbox.last_event(), json!({"action": "deny", "subject": "alice"}));
    assert_has(&alice.row("requests"), json!({"status": "denied", "denied_by": "carol"}));
    bob.fails(3, &format!("approve {request}"));
    assert!(alice.is_refused(&id).contains("carol turned down"));
    assert!(alice.fails(3, &format!("open {id} --reason 'Now with a ticket'")).contains("awaits"));
    assert_has(
        &sandbox.last_event(),
        json!({"outcome": "pending", "follows": request.parse::<u64>().unwrap()}),
    );
}

#[test]
fn an_approval_expires() {
    let (sandbox, [_, id]) = billing(1);
    let server = Server::start(&sandbox);
    let [alice, bob] = ["alice", "bob"].map(|name| server.enrol(name));
    // Filed first, so that the approval need not race the request's own expiry.
    let request = alice.requests(&id);
    sandbox.apply(policy(1) + "[access]\napproval_lasts = \"1s\"\n");
    bob.ok(&format!("approve {request}"));
    let unanswered = bob.requests(&id);
    sleep(Duration::from_millis(1100));
    alice.is_refused(&id);
    assert_has(&sandbox.last_event(), json!({"actor": "alice", "outcome": "pending"}));
    alice.fails(3, &format!("approve {unanswered}"));
    assert_eq!(sandbox.last_event()["cause"], "the request is unknown or has expired");
}

#[test]
fn break_glass_works_at_once_and_is_flagged_until_another_signs_it_off() {
    let (sandbox, [_, id]) = billing(2);
    let server = Server::start(&sandbox);
    let [alice, dave] = ["alice", "dave"].map(|name| server.enrol(name));
    let emergency = format!("{id} --break-glass");
    alice.is_refused(&emergency);
    dave.is_refused(&id);
    assert!(dave.reads(&emergency).contains(sample::SECRET));

    let entry = || sandbox.row("trail --action open --outcome allowed");
    let request = text(&alice.row("requests")["id"]);
    dave.fails(3, &format!("approve {request}"));
    alice.ok(&format!("deny {request}"));
    sandbox.ok("reviewer remove dave --identity key");
    assert_has(&entry(), json!({"actor": "dave", "break_glass": true, "flagged": true}));
    alice.ok(&format!("approve {request}"));
    assert!(entry()["flagged"].is_null() && entry()["break_glass"] == true);
    assert!(sandbox.rows("requests").is_empty());
}
