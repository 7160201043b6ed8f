//! Hosts whose users have their host key, and batches that were meddled with on the way.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::TcpStream;

use audit_vault::fleet::{BATCH_HEADER, Batch, MOST_BATCH_BYTES, MOST_BATCH_ENTRIES, Parcel};
use audit_vault::ledger::{Checkpoint, Push, Record, SigningKey, Statement};
use audit_vault::model::{Digest, Id};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

/// A batch as it went over the wire.
struct Captured {
    note: String,
    body: Vec<u8>,
}

impl Captured {
    /// The batch that a host tries to push, which is kept from the centre.
    fn from(host: &Sandbox, wire: &Wire, server: &Server<'_>) -> Self {
        // The greeting gets through, and the batch goes to a vault that has never heard of the host.
        let stranger = Sandbox::new();
        let (elsewhere, mut nth) = (Server::start(&stranger), 0);
        let detour = elsewhere.url.clone();
        let real = server.url.clone();
        wire.route(move || {
            nth += 1;
            if nth == 2 { detour.clone() } else { real.clone() }
        });
        host.fails(3, "push");
        wire.lead_to(Some(&server.url));
        let request = wire.sent().pop().unwrap();
        let (head, body) =
            request.split_at(memchr::memmem::find(&request, b"\r\n\r\n").unwrap() + 4);
        let head = std::str::from_utf8(head).unwrap();
        let note =
            head.lines().find_map(|line| line.strip_prefix(BATCH_HEADER)?.strip_prefix(": "));
        let note = String::from_utf8(BASE64_STANDARD.decode(note.unwrap()).unwrap()).unwrap();
        Self { note, body: body.to_vec() }
    }

    /// Replaces text in the body, outside and inside its age files alike.
    fn edited(&self, old: &str, new: &str) -> Self {
        let (mut body, mut rest) = (Vec::new(), &self.body[..]);
        assert!(contains(rest, old), "{old}");
        while let Some(at) = memchr::memmem::find(rest, old.as_bytes()) {
            body.extend([&rest[..at], new.as_bytes()].concat());
            rest = &rest[at + old.len()..];
        }
        Self { note: self.note.clone(), body: [&body, rest].concat() }
    }

    /// Has `edit` go over each record.
    fn with(&self, edit: impl FnMut(&mut Parcel) -> bool) -> Self {
        let (mut parcels, mut body) = (Parcel::read_all(&self.body).unwrap(), Vec::new());
        parcels.retain_mut(edit);
        parcels.iter().for_each(|parcel| parcel.write(&mut body).unwrap());
        Self { note: self.note.clone(), body }
    }

    fn signed_by(self, host: &Sandbox) -> Self {
        self.signed_as(host, |_| ())
    }

    fn signed_as(self, host: &Sandbox, edit: impl FnOnce(&mut Batch)) -> Self {
        let file: toml::Table = toml::from_slice(&host.read("vault/host.key")).unwrap();
        let [secret, public] = ["secret", "public"].map(|field| file[field].as_str().unwrap());
        let (length, digest) = (self.body.len() as u64, Digest::of(&[&self.body]));
        let mut batch = Batch { length, digest, ..Batch::unchecked(&self.note).unwrap() };
        edit(&mut batch);
        Self { note: SigningKey::from_parts(secret, public).unwrap().sign(&batch).unwrap(), ..self }
    }

    fn header(&self) -> String {
        format!("{BATCH_HEADER}: {}\r\n", BASE64_STANDARD.encode(&self.note))
    }

    fn send(&self, server: &Server<'_>) -> u16 {
        server.send("POST /v1/push", &self.header(), &self.body).0
    }
}

#[test]
fn altered_replayed_and_removed_hosts_batches_are_refused_and_logged() {
    let centre = Sandbox::new();
    let server = Server::start(&centre);
    let wire = Wire::to(&server.url);
    let [host, other] = ["laptop", "other"].map(|name| centre.host(name, &wire.url));
    host.ingest(&sample::codex());
    let batch = Captured::from(&host, &wire, &server);
    let refused = |batch: &Captured, why: &str| {
        assert_eq!(batch.send(&server), 403, "{why}");
        let entry = centre.last_event();
        assert_has(&entry, json!({ "action": "push", "outcome": "denied" }));
        assert!(text(&entry["cause"]).contains(why), "{entry}");
    };

    refused(&batch.edited("checkout", "checkoff"), "not the one that it signed");
    refused(&batch.edited("checkout", "checkoff").signed_by(&other), "no known host");
    refused(
        &batch
            .edited(
                r#"{"actions":{"task":"#,
                r#"{"erased":{"until":"2030-01-01T00:00:00.000Z","receipt":1,"task":"#,
            )
            .signed_by(&host),
        "malformed",
    );
    let huge = batch.with(|_| false).signed_as(&host, |batch| batch.length = MOST_BATCH_BYTES + 1);
    refused(&huge, "too large");
    let mut crowded = batch.with(|parcel| matches!(parcel.record, Record::Comparisons { .. }));
    crowded.body = crowded.body.repeat(MOST_BATCH_ENTRIES + 1);
    refused(&crowded.signed_by(&host), "too many records");
    assert_eq!(centre.sealed_rows(), 0);
    assert_eq!(batch.send(&server), 200);
    let sealed = centre.sealed_rows();
    refused(&batch, "replayed");

    host.ok("push");
    host.ingest(&sample::claude());
    let batch = Captured::from(&host, &wire, &server);
    centre.ok("host remove laptop --identity key");
    refused(&batch, "removed");
    host.fails(3, "push");
    assert!(host.sealed_rows() > 0);
    assert_eq!(centre.sealed_rows(), sealed);
    centre.ok("verify --deep --identity key");
}

#[test]
fn the_centre_redacts_what_a_host_did_not() {
    let (centre, logs) = (Sandbox::new(), sample::codex());
    let server = Server::start(&centre);
    let wire = Wire::to(&server.url);
    let host = centre.host("laptop", &wire.url);
    host.ingest(&logs);
    let address = "ines.varga@example.org";
    let batch = Captured::from(&host, &wire, &server)
        .edited("Fix the checkout.", sample::BRIEF)
        .edited(r#""project":"shop""#, &format!(r#""project":"{address}""#))
        .edited("/root/tester", address)
        .edited(&logs[1].id, address);
    assert_eq!(batch.signed_by(&host).send(&server), 200);
    assert!(centre.ok("list").contains("Audit the invoices"));
    assert!(!centre.leaks(sample::SECRET) && !centre.leaks(address));
    centre.ok("verify");
}

#[test]
fn a_value_that_does_not_open_keeps_no_key_from_being_retired() {
    for (old, new) in [("age-encryption.org/v1", "age-encryption.org/v9"), ("billing", "bidding")] {
        let centre = Sandbox::with(&sample::codex());
        let server = Server::start(&centre);
        let wire = Wire::to(&server.url);
        let host = centre.host("laptop", &wire.url);
        host.ingest(&sample::claude());
        let batch = Captured::from(&host, &wire, &server).edited(old, new);
        assert_eq!(batch.signed_by(&host).send(&server), 200);

        centre.ok("host remove laptop --identity key");
        let rotated = centre.row("key rotate --identity key --yes");
        assert!(rotated["retired"] == json!([0]) && rotated["worthless"] != 0, "{rotated}");
        centre.ok("verify");
        centre.fails(4, &format!("open {} --reason test --identity key", sample::claude()[1].id));
        assert_eq!(centre.open(&sample::codex()[0].id)[0]["text"], "Fix the checkout.");
    }
}

#[test]
fn no_host_alters_anothers_tasks() {
    let centre = Sandbox::new();
    let server = Server::start(&centre);
    let [owner, meddler] = ["owner", "meddler"].map(|name| centre.host(name, &server.url));
    let mut root = Codex::root(9);
    owner.ingest(&[root.prompt("Fix the checkout.").reply("Fixed.").log()]);
    owner.ok("push");
    let id = text(&centre.row("list")["id"]);
    let before = (centre.show(&id), centre.open(&id), centre.transcript(&id));

    let child = root
        .prompt("Drop the tables.")
        .spawn("helper", "Drop them.")
        .turn()
        .reply("Dropped.")
        .log();
    meddler.ingest(&[root.log(), child]);
    meddler.ok("push");
    assert_eq!((centre.show(&id), centre.open(&id), centre.transcript(&id)), before);
    let own = having(&having(&centre.rows("list"), "host", "meddler"), "parent", Value::Null);
    assert!(centre.dialogue(&text(&own[0]["id"])).contains(&"prompt: Drop the tables.".to_owned()));
    centre.ok("verify --deep --identity key");
}

#[test]
fn a_hosts_mandate_does_not_pass_for_the_centres_charter() {
    let centre = Sandbox::with(&sample::codex());
    let server = Server::start(&centre);
    centre.ok("hold add shop --reason test --identity key");
    let host = centre.host("laptop", &server.url);
    let sql = "SELECT detail FROM ledger WHERE kind = 'charter'";
    let mandate: String = host.sql().query_row(sql, [], |row| row.get(0)).unwrap();
    centre.sql().execute("UPDATE ledger SET detail = ? WHERE kind = 'charter'", [mandate]).unwrap();
    centre
        .run(&format!("erase {} --reason test --identity key --yes", sample::codex()[0].id))
        .exits(4);
}

#[test]
fn records_with_scrambled_ids_leave_the_centre_able_to_verify_export_and_erase() {
    let (centre, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(7));
    let server = Server::start(&centre);
    let wire = Wire::to(&server.url);
    let host = centre.host("laptop", &wire.url);
    host.ingest(&sample::all());
    let batch = Captured::from(&host, &wire, &server);
    let words = String::from_utf8_lossy(&batch.body).into_owned();
    let ids: BTreeSet<Id> = words.split('"').filter_map(|word| word.parse().ok()).collect();
    let own_key = Push::key(&"laptop".parse().unwrap());

    let (mut from, mut taken) = (Batch::unchecked(&batch.note).unwrap().from, 0);
    for round in 0..100 {
        let fresh = |id: &Id| id.child(round.to_string());
        let scrambled = batch.with(|parcel| {
            let json = serde_json::to_string(&parcel.record).unwrap();
            let words = json.split('"').map(|word| match (word.parse(), random.u8(..40)) {
                (Err(_), _) => word.to_owned(),
                (Ok(_), 0) => own_key.to_string(),
                (Ok(_), 1..6) => fresh(random.choice(&ids).unwrap()).to_string(),
                (Ok(id), _) => fresh(&id).to_string(),
            });
            parcel.record = serde_json::from_str(&words.collect::<Vec<_>>().join("\"")).unwrap();
            // That id would join every round's tasks into one family.
            !parcel.record.tasks_mut().into_iter().any(|task| *task == own_key)
        });
        let to = Checkpoint { size: from.size + 1, ..from };
        let signed = scrambled.signed_as(&host, |batch| (batch.from, batch.to) = (from, to));
        if signed.send(&server) == 200 {
            (from, taken) = (to, taken + 1);
        }
    }
    assert!(taken > 50, "{taken}");
    for line in ["verify", "list", "status", "export --format html", "export --format ocsf"] {
        centre.ok(line);
    }
    centre.apply("[defaults]\nretain = '1s'");
    centre.ok("prune --identity key --yes");
    centre.ok("verify");
}

#[test]
fn a_value_that_opens_for_no_task_can_be_erased_after_a_rotation() {
    let centre = Sandbox::new();
    let server = Server::start(&centre);
    let wire = Wire::to(&server.url);
    let host = centre.host("laptop", &wire.url);
    host.ingest(&sample::codex()[..1]);
    let mut stray = None;
    let batch = Captured::from(&host, &wire, &server).with(|parcel| {
        let Record::Chunk(chunk) = &parcel.record else { return false };
        (stray, parcel.sealed) = (Some(chunk.task), Some(b"not an age file".to_vec()));
        true
    });
    assert_eq!(batch.signed_by(&host).send(&server), 200);
    centre.ok("host remove laptop --identity key");

    let (stray, rotate) = (stray.unwrap(), "key rotate --identity key --yes");
    assert_has(&centre.row(rotate), json!({"retired": [0], "worthless": 1}));
    assert!(centre.fails(4, "verify --deep --identity key").contains(&format!("task {stray}")));
    centre.ok(&format!("erase {stray} --reason test --identity key --yes"));
    centre.ok("verify --deep --identity key");
}

#[test]
fn a_host_that_stalls_holds_no_other_up() {
    let centre = Sandbox::new();
    let server = Server::start(&centre);
    let wire = Wire::to(&server.url);
    let [slow, other] = ["slow", "other"].map(|name| centre.host(name, &wire.url));
    slow.ingest(&sample::codex());
    let batch = Captured::from(&slow, &wire, &server);
    let stall = |length| {
        let header = batch.with(|_| true).signed_as(&slow, |batch| batch.length = length).header();
        let mut stream = TcpStream::connect(server.url.strip_prefix("http://").unwrap()).unwrap();
        write!(stream, "POST /v1/push HTTP/1.0\r\n{header}Content-Length: {length}\r\n\r\n")
            .unwrap();
        stream
    };
    let lengths = [MOST_BATCH_BYTES; 2].into_iter().chain([16 << 20; 17]);
    let _stalled: Vec<_> = lengths.map(stall).collect();
    other.ingest(&sample::claude());
    other.ok("push");
    assert_eq!(column(&centre.rows("list"), "host"), ["other"; 2]);
}
