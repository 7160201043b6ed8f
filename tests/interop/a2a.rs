//! The real A2A SDK at both ends of the proxy.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use crate::support::*;

#[test]
#[ignore = "needs a2a-sdk 0.3 in target/a2a-0.3"]
fn the_a2a_sdk_speaks_0_3_through_the_proxy() {
    converse("0.3");
}

#[test]
#[ignore = "needs a2a-sdk 1.x in target/a2a-1.0"]
fn the_a2a_sdk_speaks_1_0_through_the_proxy() {
    converse("1.0");
}

fn converse(version: &str) {
    let (sandbox, target) = (Sandbox::new(), Path::new(VAULT).ancestors().nth(2).unwrap());
    let mut python = sandbox.program(&format!("{}/a2a-{version}/bin/python3", target.display()));
    python.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/a2a_talk.py"), version]);
    let mut python = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(python.stdout.take().unwrap()).lines().map(Result::unwrap);
    let agent = lines.next().expect("the agent did not start");
    let proxy =
        Server::listening(&sandbox, &format!("record a2a --listen 127.0.0.1:0 --upstream {agent}"));
    writeln!(python.stdin.take().unwrap(), "{}", proxy.url).unwrap();
    let ids: Vec<_> = lines.collect();
    assert!(python.wait().unwrap().success());
    assert_eq!(proxy.stop(), Some(0));

    let [streamed, cancelled] = &ids[..] else { panic!("{ids:?}") };
    let wanted = [
        "prompt: Count the crates.",
        "message: Which shed?",
        "followup: The north one.",
        "result: Forty-two crates.",
        "result: Counted.",
    ];
    assert_eq!(sandbox.dialogue(streamed), wanted);
    let wanted = json!({ "agent": "clerk", "project": "clerk", "outcome": "completed" });
    assert_has(&sandbox.show(streamed), wanted);
    assert_has(&sandbox.show(cancelled), json!({ "outcome": "interrupted" }));
    let tasks = sandbox.rows("list");
    assert_eq!(having(&tasks, "internal", false).len(), 2);
    let sealed: Vec<_> =
        column(&tasks, "id").iter().flat_map(|id| sandbox.transcript(id)).collect();
    assert!(contains(&sealed, "hooks.example") && contains(&sealed, "Counts things"));
    assert!(!contains(&sealed, "not-for-the-vault") && !sandbox.leaks("not-for-the-vault"));
    sandbox.ok("verify");
}
