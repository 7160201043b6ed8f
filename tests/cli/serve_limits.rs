//! Requests past the server's limits in `docs/limits.md`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

/// Connects, and sends the start of a request.
fn begin(server: &Server<'_>, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.strip_prefix("http://").unwrap()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

/// All that the server says before it hangs up.
fn answer(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_head_or_a_body_that_is_too_long_is_refused() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox);
    let padded =
        |kib: usize| server.send("GET /health", &format!("X: {}\r\n", "x".repeat(kib << 10)), b"");
    assert_eq!([15, 16, 20, 100].map(|kib| padded(kib).0), [200, 431, 431, 431]);

    let form = Browser::new(&server).send("POST /console/sign-in", &"x".repeat((64 << 10) + 1));
    assert!(form.status == 413 && form.body.contains("at most 64 KiB"), "{}", form.body);
    let typed = format!("open any --reason {}", "x".repeat(100_000));
    assert!(server.visitor("alice").fails(2, &typed).contains("at most 64 KiB"));
}

#[test]
fn a_request_that_never_ends_is_hung_up_on() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox);
    let body = |route| {
        let host = "Host: localhost\r\nOrigin: http://localhost";
        format!("POST {route} HTTP/1.1\r\n{host}\r\nContent-Length: 9\r\n\r\n{{")
    };
    let requests = ["", "GET /health HTTP/1.1\r\n", &body("/v1/list"), &body("/console/sign-in")];
    let [silent, head, api, form] = requests.map(|request| begin(&server, request)).map(answer);
    assert_eq!([silent, head], ["", ""]);
    for late in [api, form] {
        assert!(late.starts_with("HTTP/1.1 408") && late.contains("too slowly"), "{late}");
    }
}

#[test]
fn one_connection_too_many_waits_for_a_place() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox);
    let mut idle: Vec<_> = (0..512).map(|_| begin(&server, "")).collect();
    let extra = begin(&server, "GET /health HTTP/1.0\r\n\r\n");
    extra.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    assert!(extra.peek(&mut [0]).is_err());
    extra.set_read_timeout(None).unwrap();
    idle.remove(0);
    assert!(answer(extra).starts_with("HTTP/1.0 200"));
}

#[test]
fn one_token_too_many_ends_the_oldest() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox);
    let oldest = server.enrol("alice").token();
    let proof = BASE64_STANDARD.encode("alice:what only alice knows");
    let login = || server.send("POST /v1/login", &format!("Authorization: Basic {proof}\r\n"), b"");
    let ask = || server.http("POST /v1/checkpoint", Some(&oldest), "").0;
    assert!((1..64).all(|_| login().0 == 200));
    assert_eq!([ask(), login().0, ask()], [200, 200, 403]);
}

#[test]
fn one_break_glass_open_too_many_is_refused() {
    let logs = sample::codex();
    let sandbox = Sandbox::governed(&grant("alice", "break-glass", "*"), &logs);
    let server = Server::start(&sandbox);
    let token = server.enrol("alice").token();
    let request = json!({"task": logs[0].id, "reason": "Outage", "break_glass": true}).to_string();
    let open = || server.http("POST /v1/open", Some(&token), &request);
    assert!((0..100).all(|_| open().0 == 200));
    let (status, answer) = open();
    assert!(status == 403 && answer.contains("100 requests open"), "{answer}");
}

#[test]
fn nothing_can_be_made_to_last_over_366_days() {
    let sandbox = Sandbox::new();
    for setting in ["code_lasts", "token_lasts", "approval_lasts"] {
        sandbox.write("policy.toml", format!("[access]\n{setting} = '367d'"));
        assert!(sandbox.fails(1, "policy apply policy.toml --identity key").contains("line 2"));
    }
}
