//! Signing in to the console, and the requests that it refuses.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use crate::support::*;

fn vault(access: &str) -> (Sandbox, String) {
    let (policy, logs) = (grant("alice bob", "list open trail export", "*"), sample::claude());
    (Sandbox::governed(&format!("[access]\n{access}\n{policy}"), &logs), logs[1].id.clone())
}

#[test]
fn every_answer_has_the_strict_headers_and_nothing_inline() {
    let (sandbox, task) = vault("");
    let server = Server::start(&sandbox);
    let mut alice = Browser::enrolled(&server, "alice");
    let names = format!(
        "sign-in enrol . tasks tasks/{task} tasks/none trees/{task} findings requests trail exports nowhere"
    );
    let mut pages: Vec<_> =
        names.split(' ').map(|name| alice.get(name.trim_matches('.'))).collect();
    assert!(pages.iter().all(|page| !page.body.contains(sample::SECRET)));
    pages.push(alice.submit(&format!("tasks/{task}"), "reason=test"));
    assert!(pages.last().unwrap().body.contains(sample::BRIEF));
    assert_eq!(pages.last().unwrap().headers("refresh"), ["901; url=/console/"]);
    for page in pages {
        let policy = page.headers("content-security-policy")[0];
        assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"));
        assert!(policy.contains("frame-ancestors 'none'") && policy.contains("form-action 'self'"));
        assert_eq!(page.headers("cache-control"), ["no-store"]);
        assert_eq!(page.headers("content-type"), ["text/html; charset=utf-8"]);
        for inline in ["<script", "<style", " style=", "http://", "https://"] {
            assert!(!page.body.contains(inline), "{inline} in {}", page.body);
        }
    }
    let by_address = alice.read(&format!("tasks/{task}?reason=test"));
    assert!(!by_address.contains(sample::SECRET));
    assert_eq!(sandbox.rows("trail --action open").len(), 1);
}

#[test]
fn a_passphrase_gives_a_cookie_that_signing_out_or_removal_ends() {
    let (sandbox, _) = vault("");
    let server = Server::start(&sandbox);
    let mut earlier = Browser::enrolled(&server, "alice");
    let mut alice = Browser::new(&server);
    assert_eq!(
        alice.get("trail?actor=x").headers("location"),
        ["/console/sign-in?next=%2Fconsole%2Ftrail%3Factor%3Dx"]
    );
    let wrong = alice.send("POST /console/sign-in", "name=typed-passphrase&passphrase=guess");
    assert!(
        wrong.status == 403 && !wrong.body.contains("typed-passphrase") && alice.cookies.is_empty()
    );
    assert_has(&sandbox.last_event(), json!({"action": "sign-in", "outcome": "denied"}));

    for (next, wanted) in [("//evil.example/", "/console/"), ("/console/trail", "/console/trail")] {
        let form = format!("name=Alice&passphrase=what+only+alice+knows&next={next}");
        let page = alice.send("POST /console/sign-in", &form);
        assert_eq!(page.headers("location"), [wanted]);
        let cookies = page.headers("set-cookie");
        assert!(cookies[0].ends_with("; Path=/console; HttpOnly; SameSite=Strict"), "{cookies:?}");
    }
    let (_, token) = alice.cookies.iter().find(|(name, _)| name.contains("session")).unwrap();
    assert_eq!(server.http("POST /v1/list", Some(token), "").0, 403);

    let kept = alice.cookies.clone();
    assert_eq!(alice.submit("sign-out", "").status, 303);
    assert_has(&sandbox.last_event(), json!({"actor": "alice", "action": "sign-out"}));
    alice.cookies = kept;
    assert_eq!(alice.get("tasks").status, 303);
    earlier.read("tasks");
    sandbox.ok("reviewer remove alice --identity key --yes");
    assert_eq!(earlier.get("tasks").status, 303);
}

#[test]
fn someone_idle_is_signed_out() {
    let (sandbox, _) = vault("idle_after = \"50ms\"");
    let server = Server::start(&sandbox);
    let mut alice = Browser::enrolled(&server, "alice");
    sleep(Duration::from_millis(60));
    assert_eq!(alice.get("").headers("location"), ["/console/sign-in?why=ended"]);
}

#[test]
fn a_forged_form_does_nothing() {
    let (sandbox, task) = vault("");
    let server = Server::start(&sandbox);
    let [mut alice, mut bob] = ["alice", "bob"].map(|name| Browser::enrolled(&server, name));
    let (own, other, usual) = (alice.key(), bob.key(), alice.headers.clone());
    let entries = sandbox.rows("trail").len();
    for (key, header, value) in [
        ("", "Accept", "*/*"),
        (&other, "Accept", "*/*"),
        (&own, "Origin", ""),
        (&own, "Origin", "null"),
        (&own, "Origin", "https://evil.example"),
        (&own, "Origin", "http://127.0.0.1:1"),
        (&own, "Sec-Fetch-Site", "same-site"),
    ] {
        alice.headers = usual.clone();
        alice.headers.insert(header, value.into());
        for page in [&format!("tasks/{task}"), "exports", "requests/1/approve", "sign-out"] {
            let form = format!("key={key}&reason=test&format=csv");
            let page = alice.send(&format!("POST /console/{page}"), &form);
            assert!(
                page.status == 403 && page.body.contains("Nothing was done"),
                "{header}: {value}"
            );
        }
    }
    let form = "name=alice&passphrase=what+only+alice+knows";
    assert_eq!(alice.send("POST /console/sign-in", form).status, 403);
    alice.headers.insert("Sec-Fetch-Dest", "image".into());
    assert_eq!(alice.get("tasks/none").status, 403);
    assert_eq!(sandbox.rows("trail").len(), entries);
}

#[test]
fn only_our_own_names_are_answered() {
    let (sandbox, _) = vault("");
    let options = "--listen 127.0.0.1:0 --name https://Vault.example:8443/";
    let server = Server::start_with(&sandbox, options);
    let mut alice = Browser::enrolled(&server, "alice");
    for (host, status) in [
        ("localhost:9", 200),
        ("any.localhost:9", 200),
        ("notlocalhost", 421),
        ("[::1]", 200),
        ("vault.example", 200),
        ("", 421),
        ("evil.example", 421),
        ("localhost.evil.example", 421),
        ("evil.example@localhost", 421),
    ] {
        alice.headers.insert("Host", host.into());
        assert_eq!(alice.get("sign-in").status, status, "{host}");
    }
    alice
        .headers
        .extend([("Host", "vault.example".into()), ("Origin", "https://vault.example".into())]);
    let page = alice.send("POST /console/sign-in", "name=alice&passphrase=what+only+alice+knows");
    assert!(page.headers("set-cookie")[0].ends_with("; Secure"));
}

#[test]
fn the_operators_link_works_once() {
    let (sandbox, task) = vault("");
    let mut command = sandbox.command("console --identity key --json");
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keyboard, screen) = (process.stdin.take().unwrap(), process.stdout.take().unwrap());
    let mut lines = BufReader::new(screen).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    let first = next();
    let server = Server::adopt(&sandbox, process, text(&first["url"]));
    let name = text(&first["link"]).split('/').nth(2).unwrap().to_owned();
    let (label, port) = name.split_once(".localhost:").unwrap();
    assert!(label.len() >= 20 && std::net::TcpListener::bind(format!("[::1]:{port}")).is_err());
    writeln!(keyboard).unwrap();
    let [replaced, link] = [first, next()]
        .map(|line| text(&line["link"]).split_once("/console/").unwrap().1.to_owned());

    let mut operator = Browser::new(&server);
    assert_eq!(operator.get(&replaced).status, 403);
    assert_eq!(operator.get(&link).headers("location"), ["/console/"]);
    assert_eq!(Browser::new(&server).get(&link).status, 403);
    assert!(operator.submit(&format!("tasks/{task}"), "reason=test").body.contains(sample::BRIEF));
    assert_has(&sandbox.last_event(), json!({"actor": "operator", "action": "open"}));
    let sign_ins = sandbox.rows("trail --action sign-in");
    assert_eq!(column(&sign_ins, "actor"), ["anonymous", "operator", "anonymous"]);
    assert!(!sandbox.leaks(link.trim_start_matches("enter/")));
    assert_eq!(server.stop(), Some(0));
    assert!(sandbox.fails(2, "console --identity key --listen 0.0.0.0:0").contains("loopback"));
}
