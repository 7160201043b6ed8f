//! Every command that writes, under kills, a full disk, a read-only folder, a closed pipe and a
//! crowd. `FAULT_KILLS` sets how often each is killed, and `FAULT_SEED` when.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use crate::support::*;

fn setting(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |value| value.parse().unwrap())
}

/// Calls `attempt` with random delays until it has reported enough kills. The delays follow how
/// long the command takes just now.
fn kill_often(name: &str, mut attempt: impl FnMut(Duration) -> bool) {
    let (wanted, mut kills) = (setting("FAULT_KILLS", 3), 0);
    let mut random = fastrand::Rng::with_seed(setting("FAULT_SEED", 1));
    let started = Instant::now();
    attempt(Duration::MAX);
    let mut window = started.elapsed() / 2;
    while kills < wanted {
        let was_killed = attempt(window.mul_f64(random.f64()));
        window = window.mul_f64(if was_killed { 1.03 } else { 0.85 });
        kills += u64::from(was_killed);
    }
    println!("killed {name} {kills} times");
}

#[test]
fn a_kill_loses_nothing_that_was_acknowledged() {
    each_trial(|trial| {
        kill_often(trial.name, |delay| {
            trial.reset();
            let run = Run::killed_after(&mut trial.command(&[]), delay);
            trial.judge(&run, &format!("killed after {delay:?}"));
            run.code.is_none()
        });
    });
}

#[test]
fn a_killed_receiver_has_every_span_that_it_acknowledged() {
    let (sandbox, mut sent, mut acknowledged) = (Sandbox::new(), 0, Vec::new());
    let mut send = |server: &Server<'_>| {
        sent += 1;
        let attributes = ["gen_ai.operation.name", "gen_ai.agent.name"]
            .map(|key| json!({"key": key, "value": {"stringValue": "invoke_agent"}}));
        let span = json!({
            "traceId": format!("{sent:032x}"), "spanId": format!("abcdef{sent:010x}"),
            "startTimeUnixNano": "1780000000000000000", "name": sample::SECRET, "attributes": attributes,
        });
        let body = json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).to_string();
        let headers = "Content-Type: application/json\r\n";
        let page = server.try_exchange("POST /v1/traces", headers, body.as_bytes());
        acknowledged.extend(page.as_ref().filter(|page| page.status == 200).map(|_| sent));
        page.is_some()
    };
    kill_often("record", |delay| {
        let server = Server::otlp(&sandbox, "");
        thread::scope(|scope| {
            let sending = scope.spawn(|| send(&server));
            if delay < Duration::MAX {
                thread::sleep(delay);
                server.kill();
            }
            !sending.join().unwrap()
        })
    });
    let held = column(&sandbox.rows("list"), "native_id").concat();
    assert!(acknowledged.iter().all(|span| held.contains(&format!("abcdef{span:010x}"))));
    assert!(!acknowledged.is_empty() && !sandbox.leaks(sample::SECRET));
    sandbox.ok("verify --deep --identity key");
}

#[test]
fn a_full_disk_is_reported_and_spoils_nothing() {
    each_trial(|trial| {
        for blocks in [0, 100, 300] {
            trial.reset();
            let script = format!(r#"trap '' XFSZ; ulimit -f {blocks}; exec "$0" "$@""#);
            let run = Run::of(&mut trial.command(&["/bin/sh", "-c", &script]));
            trial.judge(&run, &format!("{blocks} blocks"));
        }
    });
}

#[test]
fn a_read_only_home_is_reported_and_spoils_nothing() {
    let is_root = rustix::process::geteuid().is_root();
    let as_anyone = if is_root { &["setpriv", "--bounding-set=-dac_override"][..] } else { &[] };
    each_trial(|trial| {
        let allow = |mode| {
            for entry in walkdir::WalkDir::new(trial.sandbox.path("")) {
                fs::set_permissions(entry.unwrap().path(), Permissions::from_mode(mode)).unwrap();
            }
        };
        trial.reset();
        allow(0o500);
        let run = Run::of(&mut trial.command(as_anyone));
        allow(0o700);
        assert!(run.code != Some(0) && run.stderr.contains("hint:"), "{}", run.stderr);
        trial.judge(&run, "read-only");
    });
}

#[test]
fn a_closed_pipe_stops_no_work() {
    each_trial(|trial| {
        trial.reset();
        let (_, closed) = io::pipe().unwrap();
        let mut command = trial.command(&[]);
        command.stdout(closed.try_clone().unwrap()).stderr(closed);
        trial.judge(&Run::of(&mut command).exits(0), "a closed pipe");
    });
}

#[test]
fn loops_and_special_files_among_the_logs_are_passed_over() {
    let (sandbox, logs) = (Sandbox::new(), sample::all());
    sandbox.put(&logs);
    let session = logs[2].path.trim_end_matches(".jsonl");
    let (beside, jobs) = (format!("{session}/tool-results"), ".claude/projects/jobs");
    for folder in [".codex/sessions", &beside, jobs].map(|folder| sandbox.path(folder)) {
        fs::create_dir_all(&folder).unwrap();
        for (name, target) in
            [("up", ".."), ("self.jsonl", "self.jsonl"), ("zeros.jsonl", "/dev/zero")]
        {
            symlink(target, folder.join(name)).unwrap();
        }
        let pipes = ["pipe.jsonl", "task-1.json", "agent.json", "handoff.md"];
        Run::of(sandbox.program("/usr/bin/mkfifo").current_dir(&folder).args(pipes)).exits(0);
    }
    UnixListener::bind(sandbox.path(".codex/sessions/s.jsonl")).unwrap();

    assert_has(&sandbox.row("ingest"), json!({"tasks": 4, "files_failed": 0}));
    for log in [".codex/sessions/pipe.jsonl", ".codex/sessions/zeros.jsonl"] {
        sandbox.run(&format!("ingest {log}")).exits(5);
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": "s1", "transcript_path": sandbox.path(log),
            "tool_name": "Agent", "tool_use_id": log, "tool_input": {"prompt": "Go."},
        });
        sandbox.hook(event).exits(0);
    }
    sandbox.ok("sweep --older-than 0s --identity key --yes");
    assert!(sandbox.path(".codex/sessions/pipe.jsonl").exists());
    sandbox.ok("verify --deep --identity key");
}

#[test]
fn sixteen_writers_at_once_all_get_their_way() {
    let (sandbox, logs) = (Sandbox::with(&sample::all()), sample::bulky(4, 2));
    sandbox.put(&logs);
    let (kept, doomed) = (&sample::codex()[0].id, &sample::claude()[0].id);
    let mut lines: Vec<_> = logs.iter().map(|log| format!("ingest {}", log.path)).collect();
    for name in ["ann", "bob"] {
        lines.extend([
            format!("reviewer add {name}"),
            format!("host add {name}-laptop"),
            format!("hold add shop --reason {name}"),
            format!("open {kept} --reason {name}"),
        ]);
    }
    let erase = format!("erase {doomed} --reason test");
    lines.extend([&erase, "ingest", "backup b.tar", "export --format csv"].map(String::from));
    let start = |line: &String| {
        let mut command = sandbox.command(&format!("{line} --identity key --yes"));
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    for (line, writer) in lines.iter().zip(lines.iter().map(start).collect::<Vec<_>>()) {
        let ended = writer.wait_with_output().unwrap();
        assert!(ended.status.success(), "{line}: {}", String::from_utf8_lossy(&ended.stderr));
    }
    for listing in ["reviewer list", "host list", "hold list", "trail --action open"] {
        assert_eq!(sandbox.rows(listing).len(), 2, "{listing}");
    }
    assert!(logs.iter().all(|log| sandbox.transcript(&log.id) == log.bytes));
    assert!(!sandbox.leaks("Audit the invoices"));
    sandbox.ok("verify --deep --identity key");
}
