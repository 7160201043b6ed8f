//! Damaged logs, and runs that are cut short.

use std::slice;
use std::time::Instant;

use crate::support::*;

#[test]
fn damage_loses_no_other_record_and_no_byte() {
    let codex = Codex::root(9).prompt("Go @.").reply("Gone.").log();
    let claude = Claude::session(9).user("Go @.").reply("Gone.").log();
    for log in [codex, claude] {
        let (whole, lines) = (&log.bytes[..], log.lines());
        let (last, head) = lines.split_last().map(|(last, head)| (*last, head.concat())).unwrap();
        let before_last = |damage: &[u8]| [&head, damage, last].concat();
        let replace =
            |old: u8, new: &[u8]| whole.split(|&b| b == old).collect::<Vec<_>>().join(new);
        for (case, bytes, prompt, unparsed) in [
            ("CRLF", replace(b'\n', b"\r\n"), "@", 0),
            ("byte-order mark", [b"\xef\xbb\xbf", whole].concat(), "@", 0),
            ("no final newline", whole.trim_ascii_end().to_vec(), "@", 0),
            ("blank lines", before_last(b"\n \n"), "@", 0),
            ("joined records", [head.trim_ascii_end(), last].concat(), "@", 0),
            ("a fragment and a record", before_last(&last[..30]), "@", 1),
            ("NULs", before_last(&[0; 4096]), "@", 1),
            ("not JSON", before_last(b"Segmentation fault\n"), "@", 1),
            ("not JSON, first", [b"Segmentation fault\n", whole].concat(), "@", 1),
            ("invalid UTF-8", replace(b'@', b"\xff"), "\u{fffd}", 0),
            ("a lone surrogate", replace(b'@', br"\ud83d"), "\u{fffd}", 0),
            ("a line separator", replace(b'@', "\u{2028}".as_bytes()), "\u{2028}", 0),
        ] {
            let (sandbox, case) = (Sandbox::new(), format!("{case} in {}", log.path));
            let counts = sandbox.ingest(&[log.holding(&*bytes)]);
            assert_eq!(counts["unparsed_lines"], unparsed, "{case}");
            let wanted = [&format!("prompt: Go {prompt}."), "result: Gone."];
            assert_eq!(sandbox.dialogue(&log.id), wanted, "{case}");
            assert_eq!(sandbox.transcript(&log.id), bytes, "{case}");
        }
    }
}

#[test]
fn a_torn_line_is_sealed_now_and_parsed_once_it_is_whole() {
    let log = Codex::root(9).prompt("Go.").reply("Gone.").log();
    let (sandbox, torn) = (Sandbox::new(), log.holding(&log.bytes[..log.bytes.len() - 20]));
    let counts = sandbox.ingest(slice::from_ref(&torn));
    assert_has(&counts, json!({"messages": 1, "unfinished_lines": 1, "unparsed_lines": 0}));
    assert_eq!(sandbox.transcript(&log.id), torn.bytes);

    let counts = sandbox.ingest(slice::from_ref(&log));
    assert_has(&counts, json!({"messages": 1, "bytes": 20, "unfinished_lines": 0}));
    assert_eq!(sandbox.dialogue(&log.id), ["prompt: Go.", "result: Gone."]);
    assert_eq!(sandbox.transcript(&log.id), log.bytes);
}

#[test]
fn a_message_of_several_megabytes_comes_back_whole() {
    let prompt = "all work and no play ".repeat(300_000);
    let log = Codex::root(9).prompt(&prompt).reply("Gone.").log();
    let sandbox = Sandbox::with(slice::from_ref(&log));
    let [long, after] = sandbox.open(&log.id).try_into().unwrap();
    assert!(long["text"] == prompt && after["text"] == "Gone.");
    assert!(text(&long["summary"]).len() < 1000);
    assert!(sandbox.transcript(&log.id) == log.bytes);
}

#[test]
fn a_kill_leaves_a_vault_that_verifies_and_the_next_run_completes() {
    let (reference, logs) = (Sandbox::new(), sample::bulky(8, 40));
    reference.put(&logs);
    let started = Instant::now();
    reference.ok("ingest");
    let (duration, wanted) = (started.elapsed(), reference.contents());

    for seed in 0..3 {
        let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
        sandbox.put(&logs);
        for _ in 0..3 {
            Run::killed_after(&mut sandbox.command("ingest"), duration.mul_f64(random.f64()));
            sandbox.ok("verify");
        }
        assert_completes(&sandbox, &logs, &wanted, &format!("seed {seed}"));
    }
}

#[test]
fn a_full_disk_leaves_a_vault_that_verifies_and_the_next_run_completes() {
    let logs = sample::bulky(4, 40);
    let wanted = Sandbox::with(&logs).contents();
    for blocks in [0, 100, 1000, 2500] {
        let sandbox = Sandbox::new();
        sandbox.put(&logs);
        let run = sandbox.run_on_full_disk(blocks, "ingest");
        assert!(matches!(run.code, Some(1 | 5)), "{blocks} blocks: {:?} {}", run.code, run.stderr);
        sandbox.ok("verify");
        assert_completes(&sandbox, &logs, &wanted, &format!("{blocks} blocks"));
    }
}

fn assert_completes(sandbox: &Sandbox, logs: &[Log], wanted: &[Value], case: &str) {
    sandbox.ok("ingest");
    sandbox.ok("verify");
    assert_same(&sandbox.contents(), wanted, case);
    assert!(logs.iter().all(|log| sandbox.transcript(&log.id) == log.bytes), "{case}");
}
