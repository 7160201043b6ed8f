//! Hosts push at once to one centre over TLS, while a reviewer opens a task again and again.
//!
//!     cargo bench --bench fleet [-- HOSTS]
//!
//! The hosts run on this machine too, at the lowest priority. Every batch waits for the disk, so
//! set TMPDIR to a folder on the disk that you mean to measure.

#[path = "../tests/cli/support/mod.rs"]
mod support;

use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use support::{Codex, Log, Reviewer, Sandbox, Server, VAULT, grant, sample};

const SESSIONS: u32 = 10;
const DELEGATIONS: u32 = 20;
/// A prompt, a reply, and a brief and a result for each delegation. Those have two copies each.
const MESSAGES: u32 = SESSIONS * (2 + 2 * DELEGATIONS);

fn main() {
    let count = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(300);
    let messages = f64::from(count * MESSAGES);
    let centre = Sandbox::governed(&grant("alice", "list open", "*"), &sample::claude());
    let (server, local) = (Server::secure(&centre), Sandbox::new());
    let hosts: Vec<_> = (0..count)
        .map(|nth| {
            let host = centre.host(&format!("host-{nth}"), &server.url);
            let logs: Vec<_> = (nth * SESSIONS..(nth + 1) * SESSIONS).flat_map(session).collect();
            local.put(&logs);
            host.ingest(&logs);
            host
        })
        .collect();

    let started = Instant::now();
    assert_eq!(local.row("ingest")["messages"], count * MESSAGES);
    let local_rate = messages / started.elapsed().as_secs_f64();

    let (alice, mut rounds) = (server.enrol("alice"), 0..100);
    let idle = opens(&alice, || rounds.next().is_some());
    let started = Instant::now();
    let mut pushes: Vec<_> = hosts.iter().map(push).collect();
    let busy = opens(&alice, || {
        pushes.retain_mut(|push| {
            push.try_wait().unwrap().inspect(|end| assert!(end.success())).is_none()
        });
        !pushes.is_empty()
    });
    let rate = messages / started.elapsed().as_secs_f64();
    assert_eq!(server.stop(), Some(0));
    assert_eq!(
        centre.row("verify")["sealed"],
        local.sealed_rows() + Sandbox::with(&sample::claude()).sealed_rows()
    );

    let bytes = centre.path("vault/vault.db").metadata().unwrap().len() as f64 / messages;
    println!("{count} hosts, {messages} messages, {bytes:.0} bytes of database each");
    println!("local ingest  {local_rate:6.0} messages a second");
    println!(
        "pushed        {rate:6.0} messages a second ({:.0}% of local)",
        100.0 * rate / local_rate
    );
    for (name, percent) in [("median", 50), ("95th percentile", 95)] {
        let [idle, busy] = [&idle, &busy].map(|times| times[times.len() * percent / 100]);
        println!(
            "open, {name}: {idle:.1?} idle, {busy:.1?} meanwhile ({:.1} times)",
            busy.div_duration_f64(idle)
        );
    }
}

fn session(hour: u32) -> Vec<Log> {
    let mut root = Codex::root(hour);
    root.prompt("Find out why the nightly export is late, and fix it.");
    let mut logs: Vec<_> = (0..DELEGATIONS)
        .map(|nth| {
            let brief = format!(
                "Read module {nth} of job {hour}, and list each query that it runs twice. "
            )
            .repeat(8);
            let result =
                format!("Module {nth} of job {hour} repeats one query, in its retry loop. ")
                    .repeat(8);
            let mut child = root.spawn(&format!("reader{nth}"), &brief);
            child
                .turn()
                .receive("NEW_TASK", &root, &brief)
                .shell("make test", 0, "ok")
                .reply(&result);
            root.receive("FINAL_ANSWER", &child, &result);
            child.log()
        })
        .collect();
    logs.push(root.reply("The export is on time again.").log());
    logs
}

fn push(host: &Sandbox) -> Child {
    host.program("/usr/bin/nice")
        .args(["-n", "19", VAULT, "push"])
        .stdout(Stdio::null())
        .spawn()
        .unwrap()
}

/// How long each open took, shortest first.
fn opens(reviewer: &Reviewer, mut again: impl FnMut() -> bool) -> Vec<Duration> {
    let (task, mut times) = (&sample::claude()[1].id, Vec::new());
    loop {
        let started = Instant::now();
        reviewer.reads(task);
        times.push(started.elapsed());
        if !again() {
            times.sort();
            return times;
        }
        sleep(Duration::from_millis(100));
    }
}
