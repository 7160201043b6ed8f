//! Runs every command that the README and `docs/` show. A page that takes more than a home with a
//! vault in it has a function here, which sets the scene and says who types what.

mod claims;
mod markdown;
mod reader;

use std::fs::File;
use std::net::TcpListener;
use std::time::SystemTime;

use crate::seaweed::Seaweed;
use crate::support::*;
use markdown::Page;
use reader::Reader;

/// Where `vault` keeps its folder unless it is told otherwise.
const DEFAULT_FOLDER: &str = ".local/share/audit-vault";
const REAL_CLIENTS: &str = "tests/clients/run does it, with the real client";
const INSTALL_CHECK: &str = ".ci/install does it, without optimising";

#[test]
#[ignore = "needs bash, curl, jq, dot and weed"]
fn every_command_in_the_docs_runs() {
    let passes = |page: &Page| std::panic::catch_unwind(|| follow(page)).is_ok();
    let failed = Page::all().into_iter().filter(|page| !passes(page)).map(|page| page.name);
    assert_eq!(failed.collect::<Vec<_>>(), [""; 0]);
}

fn follow(page: &Page) {
    let reader = &mut Reader::of(page);
    match page.name.trim_start_matches("docs/") {
        _ if page.commands().is_empty() => {}
        "README.md" => readme(reader, page),
        "a2a.md" => a2a(reader),
        "access.md" => access(reader),
        "api.md" => api(reader),
        "backups.md" => backups(reader),
        "checks.md" => checks(reader, page),
        "connecting.md" => connecting(reader),
        "exports.md" => exports(reader),
        "hosts.md" => hosts(reader),
        "install.md" => install(reader),
        "keys.md" => keys(reader),
        "opentelemetry.md" => drop(reader.start(&operator(), "record otlp")),
        "orchestrators.md" => orchestrators(reader, page),
        "recording.md" => recording(reader),
        "recovery.md" => reader.skip_all("`recover` runs the page as one script"),
        "redaction.md" => redaction(reader),
        "runbooks.md" => runbooks(reader),
        "speed.md" => reader.skip_all("benchmarks take a release build, and minutes"),
        "storage.md" => storage(reader),
        _ => reader.finish(&operator()),
    }
}

/// A home with the demo's logs, a project called `shop`, and no vault.
fn newcomer() -> Sandbox {
    let mut home = Sandbox::bare();
    home.set("AUDIT_VAULT_DIR", home.path(DEFAULT_FOLDER).to_str().unwrap());
    home.put(&sample::demo());
    home.put(&sample::codex());
    home.write("policy.toml", grant("alice", "list open", "*") + &grant("bob", "approve", "*"));
    home
}

/// The same with all of it recorded, and the key at hand.
fn operator() -> Sandbox {
    let mut home = newcomer();
    home.set("AUDIT_VAULT_IDENTITY", "key");
    home.ok("init --recovery-key recovery.txt");
    home.ok("ingest");
    home.ok("checkpoint --out latest.note");
    home
}

/// Writes `cert.pem` and `key.pem`, for loopback.
fn certify(home: &Sandbox) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    home.write("cert.pem", made.cert.pem());
    home.write("key.pem", made.signing_key.serialize_pem());
}

fn code_in(printed: &str) -> &str {
    between(printed, "--code ", "\n")
}

fn readme(reader: &mut Reader, page: &Page) {
    let mut home = newcomer();
    home.write("passphrase", "four unrelated little words");
    home.set("AUDIT_VAULT_PASSPHRASE_FILE", "passphrase");
    reader.skip("cargo install", INSTALL_CHECK);
    reader.skip("cargo test", ".ci/run does it");
    assert!(reader.run(&home, "vault tree").contains(page.block("text")));
    reader.finish(&home);
}

fn install(reader: &mut Reader) {
    let home = newcomer();
    home.write(".cargo/bin/vault", "");
    reader.skip("cargo install", INSTALL_CHECK);
    reader.finish(&home);
}

fn a2a(reader: &mut Reader) {
    let agent = TcpListener::bind("127.0.0.1:0").unwrap();
    reader.swap("http://127.0.0.1:9001", format!("http://{}", agent.local_addr().unwrap()));
    reader.start(&operator(), "record a2a");
}

fn access(reader: &mut Reader) {
    let home = operator();
    let invitation = reader.run(&home, "reviewer add");
    reader.swap("CODE", code_in(&invitation));
    let server = reader.start(&home, "vault serve");
    let (mut alice, bob) = (Sandbox::bare(), server.enrol("bob"));
    alice.write("passphrase", "what only alice knows");
    alice.set("AUDIT_VAULT_PASSPHRASE_FILE", "passphrase");
    reader.swap("http://127.0.0.1:7447", &server.url);
    assert!(reader.run(&alice, "vault open").contains("Refunds"));

    let other = operator();
    certify(&other);
    reader.swap("/run/audit-vault/socket", other.path("socket").display());
    reader.start(&other, "--listen unix:");
    reader.swap("0.0.0.0:7447", "127.0.0.1:0");
    reader.start(&other, "--tls-cert");

    home.apply([&b"[defaults]\napprovals = 1\n"[..], &home.read("policy.toml")].concat());
    let refusal = reader.expect(3, &alice, "vault open").stderr;
    reader.swap("approve 57", format!("approve {}", between(&refusal, "request ", " awaits")));
    reader.run(&bob, "vault approve");
    assert!(reader.run(&alice, "vault open").contains("Refunds"));

    let database = format!("{DEFAULT_FOLDER}/vault.db");
    other.ok("verify");
    let older = other.read(&database);
    other.invite("dan");
    other.write(&database, older);
    other.run("open 9f8c --reason test").exits(3);
    reader.finish(&other);
}

fn api(reader: &mut Reader) {
    let home = operator();
    home.ok("policy apply policy.toml --yes");
    let server = Server::start(&home);
    server.enrol("alice");
    reader.swap("http://127.0.0.1:7447", &server.url);
    reader.swap("-u alice", "-u 'alice:what only alice knows'");
    assert!(reader.run(&home, "/v1/open").contains("Refunds are one cent short"));
}

fn backups(reader: &mut Reader) {
    let (home, logs) = (operator(), sample::demo());
    for log in &logs {
        File::open(home.path(&log.path)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    reader.swap("/mnt/backups/", "./");
    reader.skip("codex exec resume", REAL_CLIENTS);
    reader.skip("claude --resume", REAL_CLIENTS);
    reader.run(&home, "vault sweep");
    assert!(logs.iter().all(|log| !home.path(&log.path).exists()));
    reader.finish(&home);
    assert!(logs.iter().all(|log| home.read(&log.path) == log.bytes));
}

fn checks(reader: &mut Reader, page: &Page) {
    let home = operator();
    home.apply(page.block("toml"));
    home.write("handoff.yaml", page.block("yaml"));
    home.ok("ingest handoff.yaml");
    let findings = reader.expect(6, &home, "vault check").text();
    assert!(findings.contains("unreadable-delegation") && !findings.contains("incomplete-handoff"));
    reader.finish(&home);
}

fn connecting(reader: &mut Reader) {
    reader.skip("--readable", REAL_CLIENTS);
    reader.finish(&operator());
}

fn exports(reader: &mut Reader) {
    let home = operator();
    home.write("auditor.pub", home.keygen("auditor"));
    reader.swap("--after 4711", "--after 4");
    assert!(reader.glimpse(&home, "--follow").contains(r#""sequence":5"#));
    reader.finish(&home);
}

fn hosts(reader: &mut Reader) {
    let (mut centre, mut laptop) = (newcomer(), newcomer());
    centre.set("AUDIT_VAULT_IDENTITY", "key");
    certify(&centre);
    laptop.write("ca.pem", centre.read("cert.pem"));
    laptop.set("AUDIT_VAULT_CA_FILE", "ca.pem");
    reader.swap("0.0.0.0:7447", "127.0.0.1:0");
    let server = reader.start(&centre, "vault serve");
    reader.swap("https://vault.example.org:7447", &server.url);
    let invitation = reader.run(&centre, "host add");
    reader.swap("CODE", code_in(&invitation));
    reader.run(&laptop, "vault push");
    assert_eq!(centre.show("9f8c")["host"], "ada-laptop");
    reader.finish(&centre);
}

fn keys(reader: &mut Reader) {
    let home = operator();
    home.keygen("new-key.txt");
    home.write("words", "four unrelated little words");
    home.ok("key add --new-passphrase-file words");
    reader.swap("key passwd", "key passwd --new-passphrase-file words");
    reader.finish(&home);
    home.ok("key check --identity new-key.txt");
}

fn orchestrators(reader: &mut Reader, page: &Page) {
    let home = operator();
    home.write("records.jsonl", page.block("jsonl"));
    home.ok("ingest records.jsonl");
    assert!(home.ok("tree plan-7").contains("auditor"));
    reader.finish(&home);
}

fn storage(reader: &mut Reader) {
    let (mut home, store) = (operator(), Seaweed::start());
    store.admit(&mut home);
    store.s3("PUT", "anchors", &[]);
    reader.swap("/etc/audit-vault/s3.env", "s3.env");
    reader.swap("https://s3.eu-west-1.amazonaws.com", &store.wire.url);
    reader.swap("s3://acme-audit/vaults", "s3://audit/vaults");
    reader.swap("s3://acme-anchors/vaults", "s3://anchors/vaults");
    reader.finish(&home);
    assert!(!store.versions("anchors/vaults/").is_empty());
}

fn recording(reader: &mut Reader) {
    let (home, [old, other]) = (operator(), sample::claude());
    home.write("old-laptop/.codex/log.jsonl", Codex::root(3).prompt("Long ago.").log().bytes);
    home.write("logs/root.jsonl", old.bytes);
    home.write("logs/child.jsonl", other.bytes);
    reader.finish(&home);
    assert_eq!(home.show(&old.id)["project"], "audit");
}

fn redaction(reader: &mut Reader) {
    // Only text to be masked; nothing connects to it.
    reader.swap("ledger:8443", "ledger:8443");
    reader.finish(&newcomer());
}

fn runbooks(reader: &mut Reader) {
    let home = operator();
    home.invite("alice");
    reader.expect(3, &home, "--dry-run");
    reader.expect(3, &home, "vault erase");
    reader.finish(&home);
    assert!(contains(home.read("receipt.json"), "erasure receipt"));
}
