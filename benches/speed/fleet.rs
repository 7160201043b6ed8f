//! Hosts push at once to one centre over TLS, while a reviewer opens a task again and again.
//! The hosts run on this machine too, at the lowest priority.

use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::logs::Author;
use crate::support::{Reviewer, Sandbox, Server, VAULT, grant, sample};
use crate::timing::{header, megabytes, percentile, timed};

const SESSIONS: u32 = 10;
const DELEGATIONS: u32 = 20;
/// A prompt, a reply, and a brief and a result for each delegation. Those have two copies each.
const MESSAGES: u32 = SESSIONS * (2 + 2 * DELEGATIONS);

pub fn run(hosts: Option<&str>) {
    let count = hosts.map_or(300, |count| count.parse().unwrap());
    let (messages, policy) = (f64::from(count * MESSAGES), grant("alice", "list open", "*"));
    let [centre, local] = [(); 2].map(|()| Sandbox::governed(&policy, &sample::claude()));
    let (server, mut author) = (Server::secure(&centre), Author::new());
    let prepare = |nth| {
        let host = centre.host(&format!("host-{nth}"), &server.url);
        let hours = (0..SESSIONS).map(|session| 24 + nth * SESSIONS + session);
        let logs: Vec<_> =
            hours.flat_map(|hour| author.delegations(hour, DELEGATIONS, 100)).collect();
        local.put(&logs);
        host.ingest(&logs);
        host
    };
    let hosts: Vec<_> = (0..count).map(prepare).collect();
    let ingest = timed(|| assert_eq!(local.row("ingest")["messages"], count * MESSAGES));

    let (alice, mut rounds) = (server.enrol("alice"), 0..100);
    let mut idle = opens(&alice, || rounds.next().is_some());
    let (started, mut pushes) = (Instant::now(), hosts.iter().map(push).collect::<Vec<_>>());
    let mut busy = opens(&alice, || {
        pushes.retain_mut(|push| {
            push.try_wait().unwrap().inspect(|end| assert!(end.success())).is_none()
        });
        !pushes.is_empty()
    });
    let [pushed, ingested] = [started.elapsed(), ingest].map(|time| messages / time.as_secs_f64());
    assert_eq!(server.stop(), Some(0));
    assert_eq!(centre.row("verify")["sealed"], local.sealed_rows());

    let each = 1e3 * megabytes(&centre.path("vault")) / messages;
    println!("{count} hosts, {messages} messages, {each:.1} kB of database each\n");
    header("Measure | One machine, or idle | Pushed | Ratio");
    println!("| Messages a second | {ingested:.0} | {pushed:.0} | {:.2} |", pushed / ingested);
    for (name, percent) in [("median", 50), ("95th percentile", 95)] {
        let [idle, busy] = [&mut idle, &mut busy].map(|times| percentile(times, percent));
        println!(
            "| `open`, {name} | {idle:.1?} | {busy:.1?} | {:.1} |",
            busy.div_duration_f64(idle)
        );
    }
}

fn push(host: &Sandbox) -> Child {
    host.program("/usr/bin/nice")
        .args(["-n", "19", VAULT, "push"])
        .stdout(Stdio::null())
        .spawn()
        .unwrap()
}

/// How long each open took.
fn opens(reviewer: &Reviewer, mut again: impl FnMut() -> bool) -> Vec<Duration> {
    let (task, mut times) = (&sample::claude()[1].id, Vec::new());
    loop {
        times.push(timed(|| drop(reviewer.reads(task))));
        if !again() {
            return times;
        }
        sleep(Duration::from_millis(100));
    }
}
