//! The commands that people wait for, on a vault of ten thousand messages and on one of a million.

use std::cell::Cell;
use std::fs;

use crate::logs::Author;
use crate::support::{Sandbox, Server, grant, json, sample};
use crate::timing::{header, percentile, timed};

const TURNS: u32 = 50;

pub fn run(messages: Option<&str>) {
    let large = messages.map_or(1_000_000, |count| count.parse().unwrap());
    let (before, after) = (measure(10_000), measure(large));
    header(&format!("Median of 21 | 10000 messages | {large} messages | Ratio"));
    for ((name, before), (_, after)) in before.into_iter().zip(after) {
        println!("| {name} | {before:.1} ms | {after:.1} ms | {:.2} |", after / before);
    }
}

fn measure(messages: u32) -> Vec<(String, f64)> {
    let (home, mut author) = (Sandbox::new(), Author::new());
    home.apply(grant("alice", "list open", "*"));
    (0..messages / (2 * TURNS))
        .for_each(|hour| home.put(&[author.session(24 + hour, TURNS, 0).log()]));
    let logs = sample::claude();
    home.ingest(&logs);
    fs::remove_dir_all(home.path(".claude")).unwrap();

    let mut rows = Vec::new();
    let mut time = |name: &str, act: &dyn Fn()| {
        let median = percentile(&mut [(); 21].map(|()| timed(act)), 50);
        rows.push((name.to_owned(), median.as_secs_f64() * 1e3));
    };
    let shared =
        ["list --limit 50", "show ID", "tree ID", "explain ID", "check ID", "open ID --reason R"];
    let local = ["trail --task ID", "prove ID", "checkpoint", "status"];
    for line in shared.iter().chain(&local) {
        // `check` exits 6 on these logs.
        let typed = line.replace("ID", &logs[0].id) + " --identity key";
        time(&format!("`{line}`"), &|| assert!(matches!(home.run(&typed).code, Some(0 | 6))));
    }
    let calls = Cell::new(0);
    time("the hook before a delegation", &|| {
        calls.update(|calls| calls + 1);
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": "live", "cwd": "/srv/shop", "tool_name": "Agent",
            "tool_use_id": format!("toolu_{}", calls.get()), "tool_input": { "prompt": "Check the invoices." },
        });
        home.hook(event).exits(0);
    });
    let (session, turns) =
        (std::cell::RefCell::new((author.session(0, 0, 0), author)), Cell::new(0));
    time("the hook after a turn", &|| {
        let (session, author) = &mut *session.borrow_mut();
        author.turn(session, turns.replace(turns.get() + 1), 2);
        let log = session.log();
        let event = json!({ "hook_event_name": "Stop", "session_id": log.id, "transcript_path": home.path(&log.path) });
        home.put(&[log]);
        home.hook(event).exits(0);
    });

    let server = Server::start(&home);
    let alice = server.enrol("alice");
    for line in shared {
        let typed = line.replace("ID", &logs[0].id);
        time(&format!("`{line}`, through a server"), &|| {
            assert!(matches!(alice.run(&typed).code, Some(0 | 6)))
        });
    }
    rows
}
