//! `vault sweep`, and putting back what it removed.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use crate::support::*;

const SWEEP: &str = "sweep --older-than 30d --identity key --yes";

fn age(sandbox: &Sandbox, logs: &[Log]) {
    let then = SystemTime::now() - Duration::from_secs(31 * 86_400);
    logs.iter().for_each(|log| {
        File::open(sandbox.path(&log.path)).unwrap().set_modified(then).unwrap();
    });
}

fn aged(logs: &[Log]) -> Sandbox {
    let sandbox = Sandbox::with(logs);
    age(&sandbox, logs);
    sandbox
}

fn left(sandbox: &Sandbox, logs: &[Log]) -> Vec<bool> {
    logs.iter().map(|log| sandbox.path(&log.path).symlink_metadata().is_ok()).collect()
}

/// Why a sweep kept a file.
#[track_caller]
fn kept(rows: &[Value], log: &Log) -> String {
    text(&rows.iter().find(|row| text(&row["path"]).ends_with(&log.path)).unwrap()["kept"])
}

fn put_back(sandbox: &Sandbox, root: &Log) -> Run {
    let home = root.path.split('/').next().unwrap();
    let options = "--tree --transcript --reason test --identity key";
    sandbox.run(&format!("open {} --out {home} {options}", root.id))
}

fn session_with_side_file() -> [Log; 3] {
    let mut root = Claude::session(15);
    let mut child = root.agent("a1");
    root.user("Count.").spawn("toolu_1", "Count wombats.");
    child.user("Count wombats.").reply("Nine.");
    [root.log(), child.log(), child.side_file(".meta.json", json!({"agentType": "counter"}))]
}

fn sessions<const N: usize>() -> [Log; N] {
    std::array::from_fn(|hour| Codex::root(hour as u32).prompt("Count wombats.").log())
}

#[test]
fn old_logs_go_with_consent_and_come_back_byte_for_byte() {
    let logs = [&sample::all()[..], &session_with_side_file()].concat();
    let sandbox = Sandbox::with(&logs);
    assert_eq!(sandbox.rows(SWEEP), [] as [Value; 0]);
    age(&sandbox, &logs);
    let (before, trail) = (sandbox.contents(), sandbox.rows("trail").len());
    assert_eq!(sandbox.rows("sweep --older-than 30d --dry-run").len(), 7);
    assert_eq!(sandbox.rows(&format!("{SWEEP} --dry-run --tree {}", logs[5].id)).len(), 3);
    sandbox.run("sweep --older-than 30d --identity key").exits(2);
    assert_eq!(sandbox.rows("trail").len(), trail);
    sandbox.run("sweep --older-than 30d --yes").exits(3);
    sandbox.fails(2, "sweep --identity key --yes");
    sandbox.fails(2, "sweep --older-than 6m --identity key --yes");
    assert_eq!(left(&sandbox, &logs), [true; 7]);

    assert!(sandbox.ok(SWEEP).contains("Removed 7 files"));
    assert_eq!(left(&sandbox, &logs), [false; 7]);
    let entries = sandbox.rows("trail --action sweep --outcome allowed");
    assert_eq!(items(&entries[0]["tasks"]).len(), 6);
    assert_has(
        &entries[1],
        json!({"follows": entries[0]["index"], "cause": "removed 7 of 7 files"}),
    );

    // What is already there and equal is no obstacle.
    for root in [0, 2, 4, 4] {
        put_back(&sandbox, &logs[root]).exits(0);
    }
    logs.iter().for_each(|log| assert_eq!(sandbox.read(&log.path), log.bytes, "{}", log.path));
    assert_eq!(sandbox.row("ingest")["bytes"], 0);
    assert_same(&sandbox.contents(), &before, "put back");
    sandbox.write(&logs[0].path, "Something else.");
    put_back(&sandbox, &logs[0]).exits(1);
    assert_eq!(sandbox.read(&logs[0].path), b"Something else.");
}

#[test]
fn a_file_stays_unless_the_vault_has_every_byte() {
    let [same, grown, edited, packed, erased, held, linked, open, unseen] = sessions();
    let project = |hour, name: &str| {
        Codex::root_with(hour, json!({"cwd": format!("/srv/{name}")})).prompt(sample::BRIEF).log()
    };
    let (masked, withheld) = (project(20, "masked"), project(21, "none"));
    let packed = Log {
        path: format!("{}.zst", packed.path),
        bytes: zstd::encode_all(&*packed.bytes, 1).unwrap(),
        ..packed
    };
    let [session, agent, side] = session_with_side_file();
    let logs = [
        &same, &packed, &session, &grown, &edited, &erased, &held, &linked, &open, &masked,
        &withheld, &agent, &side, &unseen,
    ]
    .map(Log::clone);
    let policy = "[projects.masked]\ncontent = 'masked'\n[projects.none]\ncontent = 'none'";
    let sandbox = Sandbox::governed(policy, &logs[..13]);
    let edit =
        |log: &Log, old, new| log.holding(String::from_utf8_lossy(&log.bytes).replace(old, new));
    sandbox.put(&[
        grown.holding([&*grown.bytes, b"{}\n"].concat()),
        edit(&edited, "wombats", "quokkas"),
        edit(&side, "counter", "checker"),
        unseen.clone(),
    ]);
    sandbox.ok(&format!("erase {} --reason test --identity key --yes", erased.id));
    sandbox.ok(&format!("hold add {} --reason test --identity key", held.id));
    fs::hard_link(sandbox.path(&linked.path), sandbox.path("second-name")).unwrap();
    age(&sandbox, &logs);
    let _writer = File::options().append(true).open(sandbox.path(&open.path)).unwrap();

    let rows = sandbox.rows(SWEEP);
    assert_eq!(left(&sandbox, &logs), [&[false; 3][..], &[true; 11]].concat());
    for (log, why) in [
        (&grown, "vault ingest"),
        (&unseen, "vault ingest"),
        (&edited, "differs"),
        (&erased, "erased"),
        (&held, "hold"),
        (&linked, "hard link"),
        (&open, "has it open"),
        (&masked, "masked"),
        (&withheld, "withheld"),
        (&side, "differs"),
        (&agent, "side files"),
    ] {
        assert!(kept(&rows, log).contains(why), "{why}: {}", kept(&rows, log));
    }
}

#[test]
fn a_tree_that_is_still_in_use_stays_whole() {
    let logs = sample::all();
    let mut original = Codex::root(20);
    let original = original.prompt("Begin.").log();
    let sandbox = Sandbox::with(&[logs[0].clone(), logs[2].clone(), original.clone()]);
    let fork = Codex::root_with(21, json!({"forked_from_id": original.id})).prompt("Go on.").log();
    sandbox.put(&[logs[1].clone(), logs[3].clone(), fork]);
    let old = [logs[0].clone(), logs[2].clone(), original];
    age(&sandbox, &old);
    let rows = sandbox.rows(SWEEP);
    assert!(old.iter().all(|log| kept(&rows, log).contains("written since")), "{rows:?}");
    assert_eq!(left(&sandbox, &old), [true; 3]);
}

#[test]
fn what_changes_after_it_was_shown_stays_and_no_link_is_followed() {
    let logs: [Log; 5] = sessions();
    let sandbox = aged(&logs);
    let swap = |log: &Log, name: &str| {
        fs::rename(sandbox.path(&log.path), sandbox.path(name)).unwrap();
        symlink(sandbox.path(name), sandbox.path(&log.path)).unwrap();
    };
    swap(&logs[0], "linked-before");
    sandbox.fails(2, &format!("{SWEEP} {}", logs[0].path));

    // It lists the files, and then waits for its turn.
    let turn = File::open(sandbox.path("vault/ingest.lock")).unwrap();
    turn.lock().unwrap();
    let mut running = sandbox.command(SWEEP).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(running.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains("FILE"));
    swap(&logs[1], "linked-after");
    sandbox.put(&[logs[2].holding([&*logs[2].bytes, b"{}\n"].concat())]);
    sandbox.write("other", &logs[3].bytes);
    fs::rename(sandbox.path("other"), sandbox.path(&logs[3].path)).unwrap();
    turn.unlock().unwrap();

    assert_eq!(lines.filter(|line| line.contains("changed in the meantime")).count(), 3);
    assert!(running.wait().unwrap().success());
    assert_eq!(left(&sandbox, &logs), [true, true, true, true, false]);
    assert!(sandbox.path("linked-before").exists() && sandbox.path("linked-after").exists());
}

#[test]
fn a_damaged_copy_costs_no_file() {
    let logs: [Log; 1] = sessions();
    let sandbox = aged(&logs);
    sandbox.sql().execute("UPDATE sealed SET value = zeroblob(length(value))", []).unwrap();
    sandbox.run(SWEEP).exits(4);
    assert_eq!(left(&sandbox, &logs), [true]);
    assert_has(&sandbox.last_event(), json!({"action": "sweep", "outcome": "failed"}));
}
