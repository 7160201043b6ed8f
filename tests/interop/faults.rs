//! Every command that writes, with faults that take another program to cause.

use crate::support::*;

/// Has strace tamper with the first such call of each thread, then the second, and so on.
fn tamper(calls: &[&str], how: &str) {
    let stride = std::env::var("FAULT_STRIDE").map_or(7, |stride| stride.parse().unwrap());
    each_trial(|trial| {
        for call in calls {
            for nth in (1..).step_by(if *call == "pwrite64" { stride } else { 1 }) {
                let (inject, trace) =
                    (format!("--inject={call}:{how}:when={nth}"), format!("--trace={call}"));
                let log = tempfile::NamedTempFile::new().unwrap();
                trial.reset();
                let strace = ["strace", "-f", "-o", log.path().to_str().unwrap(), &trace, &inject];
                let run = Run::of(&mut trial.command(&strace));
                let log = std::fs::read_to_string(log).unwrap();
                assert!(log.contains("+++"), "{}", run.stderr);
                if !log.contains("INJECTED") && !log.contains("SIGKILL") {
                    break;
                }
                trial.judge(&run, &inject);
            }
        }
    });
}

#[test]
#[ignore = "needs strace"]
fn a_kill_between_any_two_steps_loses_nothing() {
    tamper(&["fsync", "/^rename", "/^unlink", "ftruncate"], "signal=KILL");
}

#[test]
#[ignore = "needs strace"]
fn a_write_that_finds_no_room_loses_nothing() {
    tamper(&["write", "pwrite64", "fsync"], "error=ENOSPC");
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_that_was_set_back_spoils_nothing() {
    each_trial(|trial| {
        trial.reset();
        let mut command = trial.command(&["faketime", "-f", "-30d"]);
        let run =
            Run::of(command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("NO_FAKE_STAT", "1"));
        trial.judge(&run.exits(0), "a month ago");
    });
}
