//! The server as a process and as an HTTP endpoint.

use std::net::TcpListener;
use std::sync::Barrier;
use std::thread;

use crate::support::*;

fn shop(more: &str) -> (Sandbox, String) {
    let logs = sample::codex();
    (Sandbox::governed(&(grant("alice", "open", "*") + more), &logs), logs[0].id.clone())
}

#[test]
fn beside_an_ingest_the_opens_answered_are_the_opens_in_the_trail() {
    let names: Vec<_> = (0..32).map(|number| format!("reviewer{number}")).collect();
    let (sandbox, id) = shop(&grant(&names.join(" "), "open", "shop"));
    let server = Server::start(&sandbox);
    let reviewers: Vec<_> = names.iter().map(|name| server.enrol(name)).collect();
    sandbox.put(&sample::bulky(8, 60));
    let (start, ingested) = (Barrier::new(32), std::sync::OnceLock::new());
    let answered: Vec<_> = thread::scope(|scope| {
        let review = |reviewer: &Reviewer| {
            start.wait();
            let mut count = 0;
            while count < 3 || ingested.get().is_none() {
                assert!(reviewer.reads(&id).contains("Fix the checkout."));
                count += 1;
            }
            count
        };
        let threads: Vec<_> =
            reviewers.iter().map(|one| scope.spawn(move || review(one))).collect();
        ingested.get_or_init(|| sandbox.run("ingest"));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    ingested.into_inner().unwrap().exits(0);
    let trail = sandbox.rows("trail --action open");
    assert!(trail.iter().all(|entry| entry["outcome"] == "allowed"));
    let logged = |name: &String| trail.iter().filter(|entry| entry["actor"] == **name).count();
    assert_eq!(names.iter().map(logged).collect::<Vec<_>>(), answered);
    sandbox.ok("verify");
}

#[test]
fn statuses_and_the_failure_line() {
    let (sandbox, id) = shop("");
    let server = Server::start(&sandbox);
    let token = server.enrol("alice").token();
    let open = |reason: &str| json!({"task": id, "reason": reason}).to_string();
    for (request, token, body, status, kind) in [
        ("POST /v1/open", None, open("test"), 403, "refused"),
        ("POST /v1/open", Some("forged"), open("test"), 403, "refused"),
        ("POST /v1/open", Some(&*token), open(""), 400, "usage"),
        ("POST /v1/open", Some(&token), open(&"long ".repeat(14_000)), 413, "usage"),
        ("POST /v1/open", Some(&token), "{".into(), 400, "usage"),
        ("POST /v1/list", Some(&token), r#"{"projcet": "shop"}"#.into(), 400, "usage"),
        ("POST /v1/login", Some(&token), String::new(), 400, "usage"),
        ("POST /v1/add-reviewer", Some(&token), String::new(), 404, "usage"),
        ("GET /v1/open", Some(&token), String::new(), 405, "usage"),
    ] {
        let (found, answer) = server.http(request, token, &body);
        let line: Value = serde_json::from_str(&answer).unwrap();
        assert_eq!(
            (found, &*text(&line["failure"]["kind"])),
            (status, kind),
            "{request}: {answer}"
        );
    }
    assert!(sandbox.rows("trail --action open --outcome allowed").is_empty());
    assert_eq!(server.http("POST /v1/open", Some(&token), &open("test")).0, 200);
    assert_eq!(server.http("GET /v1/health", None, ""), (200, "{\"status\":\"ok\"}\n".into()));
}

#[test]
fn a_unix_socket_names_the_account_and_sigterm_is_a_clean_stop() {
    let (sandbox, id) = shop("");
    let server = Server::on_socket(&sandbox);
    let alice = server.enrol("alice");
    alice.reads(&id);
    let account = format!("uid:{}", rustix::process::getuid().as_raw());
    assert_eq!(sandbox.last_event()["origin"], account);
    assert_eq!(server.stop(), Some(0));
    assert_has(&sandbox.last_event(), json!({"actor": "operator", "action": "stop"}));
    assert!(!sandbox.path("socket").exists());
    assert_eq!(sandbox.row("verify")["unanchored"], 0);

    let _server = Server::on_socket(&sandbox);
    assert!(alice.is_refused(&id).contains("not signed in"));
}

#[test]
fn with_no_server_a_reviewer_is_told_whom_to_ask() {
    let (sandbox, id) = shop("[access]\ncontact = 'the night desk'\n");
    let server = Server::on_socket(&sandbox);
    let (alice, url) = (server.enrol("alice"), server.url.clone());
    server.stop();
    assert!(alice.is_refused(&id).contains("ask the night desk"));
    for server in [String::new(), format!("--server '{url}'")] {
        let complaint = sandbox.fails(3, &format!("open {id} --as alice --reason test {server}"));
        assert!(complaint.contains("ask the night desk"));
    }
    let trail = sandbox.rows("trail --actor alice --outcome denied");
    assert_eq!(column(&trail, "cause"), ["no server was running, so the name is unproven"; 2]);
}

#[test]
fn tls_needs_a_certificate_that_the_client_trusts() {
    let (sandbox, id) = shop("");
    let certify = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let own = certify();
    sandbox.write("cert.pem", own.cert.pem());
    sandbox.write("key.pem", own.signing_key.serialize_pem());
    let server =
        Server::start_with(&sandbox, "--listen 127.0.0.1:0 --tls-cert cert.pem --tls-key key.pem");
    assert!(server.url.starts_with("https://"));
    let (alice, code) = (server.visitor("alice"), sandbox.invite("alice"));
    alice.write("ca.pem", own.cert.pem());
    alice.write("other.pem", certify().cert.pem());
    let login = format!("login --code {code} --passphrase-file passphrase");
    for trust in ["", "--ca-file other.pem"] {
        assert!(alice.fails(1, &format!("{login} {trust}")).contains("no secure connection"));
    }
    alice.ok(&format!("{login} --ca-file ca.pem"));
    assert!(alice.reads(&format!("{id} --ca-file ca.pem")).contains("checkout"));
}

#[test]
fn plain_http_is_for_loopback_only() {
    // Were either guard to fail, it would meet only this listener of the test's own.
    let (sandbox, ours) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = format!("0.0.0.0:{}", ours.local_addr().unwrap().port());
    let complaint = sandbox.fails(2, &format!("serve --identity key --listen {address}"));
    assert!(complaint.contains("needs TLS"));
    for url in [format!("http://{address}"), address] {
        assert!(sandbox.fails(2, &format!("list --server {url}")).contains("needs https://"));
    }
    ours.set_nonblocking(true).unwrap();
    assert!(ours.accept().is_err());
}

#[test]
fn a_mistyped_port_is_not_taken_for_the_default() {
    // With no token to give up, `logout` connects to nothing.
    let sandbox = Sandbox::bare();
    for url in ["http://127.0.0.1:74470", "https://127.0.0.1:74a7", "https://[::1]:"] {
        assert!(sandbox.fails(2, &format!("logout --server {url}")).contains("PORT"), "{url}");
    }
    sandbox.ok("logout --server https://[::1]");
}
