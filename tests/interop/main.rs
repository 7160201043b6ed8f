//! Tests against other people's programs. With those on `PATH`:
//! `cargo test --test interop -- --ignored`.

#![cfg(unix)]

mod a2a;
mod console;
mod diagrams;
mod docs;
mod exports;
mod faults;
mod manual;
mod otlp;
mod seaweed;
mod storage;
#[path = "../cli/support/mod.rs"]
mod support;

use std::process::Command;
use std::{env, fs};

use support::*;

#[test]
#[ignore = "needs sqlite3, age 1.3 and zstd"]
fn the_documented_steps_recover_messages_and_a_transcript() {
    let mut root = Codex::root(9);
    let sandbox = Sandbox::with(&[Codex::root(9).prompt("A draft.").log()]);
    let torn = root.prompt("Two lines,\n두 줄.").log();
    sandbox.ingest(&[torn.holding(&torn.bytes[..torn.bytes.len() - 9])]);
    sandbox.ingest(&[root.reply("Done.").log()]);

    let mut messages = recover(&sandbox, "key", &root.id);
    messages.sort();
    assert_eq!(messages, ["A draft.", "Done.", "Two lines,\n두 줄."]);
    assert_eq!(sandbox.read("transcript.jsonl"), root.log().bytes);
}

#[test]
#[ignore = "needs ssh-keygen, sqlite3, age 1.3 and zstd"]
fn keys_made_elsewhere_unlock_the_keyring_here_and_in_stock_age() {
    for (program, arguments) in [
        ("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f"][..]),
        ("age-keygen", &["-o"]),
        ("age-keygen", &["-pq", "-o"]),
    ] {
        let (sandbox, logs) = (Sandbox::bare(), sample::claude());
        for name in ["ours", "theirs"] {
            Run::of(stock(&sandbox, program).args(arguments).arg(name)).exits(0);
        }
        sandbox.ok("init --identity ours");
        sandbox.ingest(&logs);
        sandbox.ok("key rotate --identity ours --yes");
        let open = format!("open {} --reason test --identity", logs[1].id);
        assert!(sandbox.ok(&format!("{open} ours")).contains(sample::BRIEF), "{arguments:?}");
        sandbox.fails(3, &format!("{open} theirs"));
        assert!(recover(&sandbox, "ours", &logs[1].id).contains(&sample::BRIEF.into()));
    }
}

#[test]
#[ignore = "needs sqlite3, age 1.3 and zstd"]
fn the_documented_steps_unlock_through_an_inner_key() {
    let (sandbox, logs) = (Sandbox::bare(), sample::claude());
    sandbox.keygen("second");
    sandbox.write("both", [sandbox.read("key"), sandbox.read("second")].join(&b'\n'));
    sandbox.ok("init --identity both");
    sandbox.ingest(&logs);
    assert!(recover(&sandbox, "both", &logs[1].id).contains(&sample::BRIEF.into()));
    assert!(sandbox.path("inner.txt").exists());
}

/// Runs the `sh` blocks of docs/recovery.md, and returns the messages that they wrote.
fn recover(sandbox: &Sandbox, key: &str, task: &str) -> Vec<String> {
    let blocks = include_str!("../../docs/recovery.md").split("```sh\n").skip(1);
    let script: String = blocks.map(|block| block.split_once("```").unwrap().0).collect();
    let variables = [("DIR", "vault"), ("KEY", key), ("NAME", task), ("OBJECTS", "objects")];
    let run = Run::of(stock(sandbox, "sh").args(["-euc", &script]).envs(variables)).exits(0);
    assert_eq!(run.stderr, "");
    let files = files_below(&sandbox.path("")).into_iter();
    let messages = files.filter(|file| file.to_string_lossy().contains("/message-"));
    messages.map(|file| fs::read_to_string(file).unwrap()).collect()
}

fn stock(sandbox: &Sandbox, program: &str) -> Command {
    let mut command = sandbox.program(program);
    command.env("PATH", env::var_os("PATH").unwrap());
    command
}
