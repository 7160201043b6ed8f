//! Transcripts in a real S3 server.

use std::cell::RefCell;
use std::fs;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use crate::recover;
use crate::seaweed::{KEY_ID, SECRET, Seaweed};
use crate::support::*;

const ERASE: &str = "erase --reason test --identity key --yes";
const MOVE_BACK: &str = "storage move local --identity key";

/// The objects that the rows name.
fn named(sandbox: &Sandbox) -> Vec<String> {
    let database = sandbox.sql();
    let mut names = database.prepare("SELECT object FROM sealed WHERE object NOT NULL ORDER BY 1");
    names.as_mut().unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn standing(sandbox: &Sandbox) -> Value {
    sandbox.row("status")["storage"].take()
}

#[track_caller]
fn assert_whole(sandbox: &Sandbox, logs: &[Log]) {
    sandbox.ok("verify --deep --identity key");
    logs.iter().for_each(|log| assert!(sandbox.transcript(&log.id) == log.bytes, "{}", log.id));
}

#[test]
#[ignore = "needs weed, curl, sqlite3, age 1.3 and zstd"]
fn a_vault_moves_to_a_bucket_works_there_and_moves_back() {
    let (store, mut logs) = (Seaweed::start(), sample::all().to_vec());
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(9 << 20).collect();
    logs.push(Codex::root(30).prompt("Read it.").log());
    let filler = format!("{}\n", json!({ "type": "noise", "payload": noise }));
    logs[4].bytes.extend(filler.bytes());
    let mut sandbox = Sandbox::with(&logs[1..]);
    let size = |sandbox: &Sandbox| sandbox.path("vault/vault.db").metadata().unwrap().len();
    let before = size(&sandbox);
    let folder = store.adopt(&mut sandbox, "");
    assert!(size(&sandbox) < before - (6 << 20));
    assert_has(&sandbox.last_event(), json!({ "action": "move-storage", "actor": "operator" }));

    sandbox.ingest(&logs);
    assert_has(&standing(&sandbox), json!({ "waiting": 0, "objects": named(&sandbox).len() }));
    assert_eq!(store.versions(&folder), named(&sandbox));
    assert_whole(&sandbox, &logs);
    assert_same(&sandbox.contents(), &Sandbox::with(&logs).contents(), "in a bucket");
    let to = sandbox.keygen("auditor");
    let bundle = sandbox.bundle(&format!("--to {to} --reason test --identity key"));
    assert_eq!(sandbox.row("verify")["sealed"], bundle.content().len());
    assert!(sandbox.ok("export --format html").contains("were not fetched"));
    sandbox.ok("sweep --older-than 0s --identity key --yes");
    assert!(!sandbox.path(&logs[4].path).exists());

    for name in named(&sandbox) {
        sandbox.write(format!("objects/{name}"), store.s3("GET", &format!("{folder}{name}"), &[]));
    }
    recover(&sandbox, "key", &logs[4].id);
    assert!(sandbox.read("transcript.jsonl") == logs[4].bytes);

    // The same server under another address, with TLS.
    sandbox.ok(&store.move_in().replace(&store.wire.url, &store.secure.url));
    store.s3("PUT", "other", &[]);
    let complaint = sandbox.fails(1, "storage move s3://other --identity key");
    assert!(complaint.contains("storage move local"), "{complaint}");
    assert_eq!(sandbox.row(MOVE_BACK)["chunks"], 7);
    assert_eq!(store.versions(&folder), [""; 0]);
    store.connect(false);
    assert_whole(&sandbox, &logs);
    assert!(!sandbox.leaks(SECRET) && !sandbox.leaks(KEY_ID));
}

#[test]
#[ignore = "needs weed and curl"]
fn a_move_to_another_prefix_names_the_folders_to_copy_and_to_delete() {
    let (store, logs) = (Seaweed::start(), sample::codex());
    let mut sandbox = Sandbox::with(&logs);
    let old = store.adopt(&mut sandbox, "");
    let new = old.replace("vaults/", "vaults/new/");
    let move_on = "storage move s3://audit/vaults/new --identity key";
    assert!(sandbox.fails(1, move_on).contains(&format!("copy s3://{old} to s3://{new},")));
    for name in named(&sandbox) {
        sandbox.write("object", store.s3("GET", &format!("{old}{name}"), &[]));
        store.s3("PUT", &format!("{new}{name}"), &["-T", sandbox.path("object").to_str().unwrap()]);
    }
    let said = sandbox.run(move_on).exits(0).stderr;
    assert!(said.contains(&format!("the objects in s3://{old} at")), "{said}");
    assert_whole(&sandbox, &logs);
    sandbox.ok(&format!("{ERASE} {}", logs[0].id));
    assert_eq!([&old, &new].map(|folder| store.versions(folder).len()), [2, 0]);
}

#[test]
#[ignore = "needs weed and curl"]
fn erasure_and_rotation_leave_no_old_version_and_no_orphan() {
    let (store, logs) = (Seaweed::start(), sample::all());
    store.s3("PUT", "unversioned", &[]);
    for bucket in ["audit", "unversioned"] {
        let mut sandbox = Sandbox::with(&logs);
        store.admit(&mut sandbox);
        sandbox.ok(&store.move_in().replace("audit", bucket));
        let folder = text(&standing(&sandbox)["objects_in"]).replace("s3://", "");
        let task = text(&sandbox.show(&logs[0].id)["id"]);
        for name in named(&sandbox) {
            let path = format!("{folder}{name}");
            sandbox.write("object", store.s3("GET", &path, &[]));
            store.s3("DELETE", &path, &[]);
            store.s3("PUT", &path, &["-T", sandbox.path("object").to_str().unwrap()]);
        }
        // More than one page of the store's list.
        store.s3("PUT", &format!("{folder}{task}/[1-1010].age"), &["--data-binary", "orphan"]);

        assert!(sandbox.ok(&format!("{ERASE} {task}")).contains("2 objects"));
        let mut left = store.versions(&folder);
        left.dedup();
        assert_eq!((left.len(), &left), (2, &named(&sandbox)));

        sandbox.ok("key rotate --identity key --yes");
        assert_eq!(store.versions(&folder), named(&sandbox));
        assert!(named(&sandbox).iter().all(|name| !left.contains(name)));
        assert_has(&standing(&sandbox), json!({ "objects": 2, "purge_unfinished": false }));
        assert_whole(&sandbox, &logs[2..]);
    }
}

#[test]
#[ignore = "needs weed and curl"]
fn an_outage_blocks_no_recording_and_an_erasure_is_finished_later() {
    let (store, logs) = (Seaweed::start(), sample::all());
    let mut sandbox = Sandbox::with(&logs[..2]);
    let folder = store.adopt(&mut sandbox, "");
    store.connect(false);
    sandbox.put(&logs);
    assert!(sandbox.run("ingest").exits(0).stderr.contains("vault storage flush"));
    assert!(sandbox.ok("status").contains("the bucket lacks 2 chunks"));
    assert_eq!(sandbox.transcript(&logs[2].id), logs[2].bytes);
    assert!(!sandbox.open(&logs[0].id).is_empty());
    sandbox.fails(1, &format!("open {} --transcript --reason test --identity key", logs[0].id));
    assert_eq!(sandbox.last_event()["outcome"], "failed");
    assert!(sandbox.fails(1, "verify").contains("only the database"));
    sandbox.fails(1, "backup backup.tar --identity key");
    assert!(!sandbox.path("backup.tar").exists());
    let complaint = sandbox.run(&format!("{ERASE} {}", logs[0].id)).exits(1).stderr;
    assert!(complaint.contains("remains in the bucket"), "{complaint}");
    assert_eq!(standing(&sandbox)["purge_unfinished"], true);

    store.connect(true);
    assert_eq!(sandbox.row("storage flush")["chunks"], 2);
    assert_eq!(store.versions(&folder).len(), 4);
    sandbox.ok("prune --identity key");
    assert_eq!(store.versions(&folder), named(&sandbox));
    assert_has(&standing(&sandbox), json!({ "objects": 2, "purge_unfinished": false }));
}

#[test]
#[ignore = "needs weed and curl"]
fn verify_finds_a_changed_object_and_claims_only_what_it_fetched() {
    let (store, logs) = (Seaweed::start(), sample::codex());
    let mut sandbox = Sandbox::with(&logs);
    let folder = store.adopt(&mut sandbox, "");
    assert_has(&sandbox.row("verify")["bucket"], json!({ "objects": 2, "checked": true }));
    sandbox.sql().execute("UPDATE sealed SET object = object || 'x'", []).unwrap();
    sandbox.fails(4, "verify");
    sandbox.sql().execute("UPDATE sealed SET object = rtrim(object, 'x')", []).unwrap();

    let task = text(&sandbox.show(&logs[0].id)["id"]);
    let name = named(&sandbox).into_iter().find(|name| name.starts_with(&task)).unwrap();
    for (method, options) in [("PUT", &["--data-binary", "junk"][..]), ("DELETE", &[])] {
        store.s3(method, &format!("{folder}{name}"), options);
        assert!(sandbox.fails(4, "verify").contains("the object of entry"));
        sandbox.fails(4, &format!("open {task} --transcript --reason test --identity key"));
    }
    assert_eq!(sandbox.row("verify --skip-bucket")["bucket"]["checked"], false);
    sandbox.write("s3.env", "");
    assert!(sandbox.ok("verify").contains("NOT CHECKED: 2 objects"));
    assert_eq!(sandbox.row("verify")["bucket"]["checked"], false);

    store.admit(&mut sandbox);
    sandbox.fails(4, MOVE_BACK);
    assert_eq!(named(&sandbox), [name]);
    sandbox.ok(&format!("{ERASE} {task}"));
    sandbox.ok(MOVE_BACK);
    assert_eq!(store.versions(&folder), [""; 0]);
}

#[test]
#[ignore = "needs weed and curl"]
fn a_backup_needs_no_bucket_and_its_restored_vault_spares_the_originals_objects() {
    let (store, logs) = (Seaweed::start(), sample::all());
    let (mut original, mut drill) = (Sandbox::with(&logs), Sandbox::bare());
    let folder = store.adopt(&mut original, "");
    original.ok("backup backup.tar --identity key");
    assert!(!contains(original.read("backup.tar"), SECRET));
    ["key", "backup.tar"].iter().for_each(|name| drill.write(name, original.read(name)));
    assert!(drill.ok("restore backup.tar --identity key").contains(&folder));
    assert_whole(&drill, &logs);

    assert_ne!(store.adopt(&mut drill, "--checkpoints s3://audit/drill"), folder);
    drill.ok(&format!("{ERASE} {}", logs[0].id));
    drill.ok("key rotate --identity key --yes");
    assert_whole(&original, &logs);
}

#[test]
#[ignore = "needs weed and curl"]
fn object_lock_anchors_checkpoints_and_is_reported_where_it_stops_an_erasure() {
    let (store, logs) = (Seaweed::start(), sample::all());
    let rule = "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule>
        <DefaultRetention><Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention>
        </Rule></ObjectLockConfiguration>";
    let lock =
        |bucket| store.s3("PUT", &format!("{bucket}?object-lock="), &["--data-binary", rule]);
    store.s3("PUT", "anchors", &["-H", "x-amz-bucket-object-lock-enabled: true"]);
    lock("anchors");
    let mut sandbox = Sandbox::with(&logs[..2]);
    store.admit(&mut sandbox);
    let complaint = sandbox.fails(1, &store.move_in().replace("audit", "anchors"));
    assert!(complaint.contains("nothing could be erased there"), "{complaint}");
    assert_eq!(standing(&sandbox), Value::Null);

    let folder = store.adopt(&mut sandbox, "--checkpoints s3://anchors/vaults");
    sandbox.sql().execute("VACUUM INTO ?", [sandbox.path("old.db").to_str()]).unwrap();
    sandbox.ingest(&logs);
    let run = sandbox.run("checkpoint").exits(0);
    let copy = run.stderr.trim().strip_prefix("Copied to s3://").unwrap();
    assert_eq!(store.s3("GET", copy, &[]), run.stdout);
    sandbox.ok("checkpoint");
    assert_eq!(store.versions(copy).len(), 1);
    assert_eq!(sandbox.row("verify")["unanchored"], 0);

    // Whoever rolls the vault back can hide the checkpoint and add a longer one, but remove none.
    let head = String::from_utf8(store.s3("GET", copy, &["-i"])).unwrap().to_lowercase();
    let version = head.lines().find_map(|line| line.strip_prefix("x-amz-version-id: ")).unwrap();
    let refusal = store.curl("DELETE", &format!("{copy}?versionId={version}"), &[]).stderr;
    assert!(refusal.contains("403"), "{refusal}");
    store.s3("DELETE", copy, &[]);
    fs::rename(sandbox.path("old.db"), sandbox.path("vault/vault.db")).unwrap();
    assert!(sandbox.fails(4, "verify").contains("rolled back"));
    sandbox.ingest(&sample::bulky(4, 3));
    sandbox.ok("checkpoint");
    assert!(sandbox.fails(4, "verify").contains(copy));
    sandbox.ok("accept --reason test --identity key --yes");
    sandbox.ok("verify");

    lock("audit");
    let locked = Codex::root(30).prompt("Keep this.").log();
    sandbox.ingest(std::slice::from_ref(&locked));
    let complaint = sandbox.run(&format!("{ERASE} {}", locked.id)).exits(1).stderr;
    assert!(complaint.contains("remains in the bucket") && complaint.contains("Object Lock"));
    assert!(sandbox.ok("status").contains("may still hold objects"));
    let task = text(&sandbox.show(&locked.id)["id"]);
    assert_eq!(store.versions(&format!("{folder}{task}/")).len(), 1);
}

#[test]
#[ignore = "needs weed and curl"]
fn a_move_or_a_rotation_that_is_cut_off_loses_nothing_and_is_finished_by_another() {
    let (store, logs, mut random) =
        (Seaweed::start(), sample::bulky(40, 3), fastrand::Rng::with_seed(9));
    let mut sandbox = Sandbox::with(&logs);
    store.admit(&mut sandbox);
    for command in [&store.move_in(), "key rotate --identity key --yes", MOVE_BACK] {
        for requests in [2, 6, 9, 20, 45] {
            let (until, mut command) = (store.requests() + requests, sandbox.command(command));
            let mut process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            while store.requests() < until && process.try_wait().unwrap().is_none() {
                sleep(Duration::from_micros(random.u64(..2000)));
            }
            let _ = (process.kill(), process.wait());
            sandbox.ok("verify");
        }
        sandbox.ok(command);
        let mut objects = store.versions("audit/vaults/");
        objects.retain(|name| name.contains("/transcripts-"));
        objects.dedup();
        assert_eq!(objects.len(), if command == MOVE_BACK { 0 } else { logs.len() }, "{command}");
        assert_whole(&sandbox, &logs[..3]);
    }
}

#[test]
#[ignore = "needs weed and curl"]
fn nothing_is_lost_or_doubled_when_the_store_is_killed_too() {
    let (store, mut centre) = (RefCell::new(Seaweed::start()), Sandbox::new());
    let folder = store.borrow().adopt(&mut centre, "");
    let mut cuts = fastrand::Rng::with_seed(11);
    store.borrow().wire.cut(move || {
        [20_000, 1_000].map(|most| if cuts.u8(..3) == 0 { cuts.usize(..most) } else { usize::MAX })
    });
    let havoc = |random: &mut fastrand::Rng| {
        store.borrow_mut().revive();
        // The centre ships once a second.
        sleep(Duration::from_millis(random.u64(..1500)));
        if random.bool() {
            store.borrow_mut().kill();
        }
    };
    storm(&centre, havoc, || {
        store.borrow().wire.cut(|| [usize::MAX; 2]);
        store.borrow_mut().revive();
    });

    let server = Server::secure(&centre);
    for _ in (0..600).take_while(|_| standing(&centre)["waiting"] != 0) {
        sleep(Duration::from_millis(100));
    }
    let host = centre.host("late", &server.url);
    assert!(!host.leaks("s3://"));
    assert_eq!(server.stop(), Some(0));
    let mut objects = store.borrow().versions(&folder);
    objects.dedup();
    assert_eq!((objects.len(), objects), (24, named(&centre)));
    let verified = centre.row("verify");
    assert_has(&verified["bucket"], json!({ "objects": 24, "checked": true }));
    let anchors = store.borrow().versions(&folder.replace("transcripts-2", "checkpoints"));
    assert!(anchors.last().unwrap().ends_with(&text(&verified["root"])));
}
