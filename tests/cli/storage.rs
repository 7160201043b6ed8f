//! What object storage refuses, and where it never connects. `tests/interop` has a real store.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::*;

/// A server that gives every request one answer, and keeps the requests' heads.
struct Parrot {
    url: String,
    heard: Arc<Mutex<String>>,
}

impl Parrot {
    fn saying(status_and_headers: &str, body: &str) -> Self {
        let (listener, length) = (TcpListener::bind("127.0.0.1:0").unwrap(), body.len());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answer =
            format!("HTTP/1.1 {status_and_headers}\r\nContent-Length: {length}\r\n\r\n{body}");
        let heard = Arc::<Mutex<String>>::default();
        let parrot = Self { url, heard: Arc::clone(&heard) };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                for line in BufReader::new(&stream).lines().map_while(Result::ok) {
                    heard.lock().unwrap().push_str(&line);
                    if line.is_empty() {
                        let _ = (&stream).write_all(answer.as_bytes());
                    }
                }
            }
        });
        parrot
    }

    fn heard(&self) -> String {
        self.heard.lock().unwrap().clone()
    }

    fn move_in(&self) -> String {
        format!("storage move s3://audit --identity key --endpoint {}", self.url)
    }
}

fn with_credentials() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("AUDIT_VAULT_S3_ACCESS_KEY_ID", "ours");
    sandbox.set("AUDIT_VAULT_S3_SECRET_ACCESS_KEY", "hush-hush");
    sandbox
}

#[test]
fn ambient_credentials_are_not_used_and_without_ours_nothing_is_sent() {
    let (mut sandbox, store) = (Sandbox::new(), Parrot::saying("200 OK", ""));
    sandbox.set("AWS_ACCESS_KEY_ID", "ambient");
    sandbox.set("AWS_SECRET_ACCESS_KEY", "ambient");
    sandbox.write(".aws/credentials", "[default]\naws_access_key_id=a\naws_secret_access_key=b");
    assert!(sandbox.fails(1, &store.move_in()).contains("AUDIT_VAULT_S3_ACCESS_KEY_ID"));

    sandbox.set("AUDIT_VAULT_S3_FILE", "s3.env");
    sandbox.fails(1, &store.move_in());
    for settings in ["AUDIT_VAULT_S3_ACCESS_KEY_ID=half", "aws_secret_access_key = hush-hush"] {
        sandbox.write("s3.env", settings);
        assert!(!sandbox.fails(2, &store.move_in()).contains("hush-hush"));
    }
    sandbox.write("s3.env", "AUDIT_VAULT_S3_ACCESS_KEY_ID=\u{201c}ours\u{201d}");
    assert!(sandbox.fails(2, &store.move_in()).contains("outside ASCII"));
    assert_eq!(store.heard(), "");
}

#[test]
fn no_redirect_is_followed_and_no_proxy_is_used() {
    let (mut sandbox, elsewhere) = (with_credentials(), Parrot::saying("200 OK", ""));
    let store = Parrot::saying(&format!("307 Moved\r\nLocation: {}", elsewhere.url), "");
    for name in ["http_proxy", "HTTP_PROXY", "AWS_ENDPOINT_URL"] {
        sandbox.set(name, &elsewhere.url);
    }
    sandbox.fails(1, &store.move_in());
    assert!(store.heard().contains("Credential=ours/"));
    assert_eq!(elsewhere.heard(), "");
}

#[test]
fn a_store_that_refuses_changes_nothing_and_only_its_error_code_is_repeated() {
    let refusal = "<Error><Code>SignatureDoesNotMatch</Code><Token>hush-hush</Token></Error>";
    let (sandbox, store) = (with_credentials(), Parrot::saying("403 Forbidden", refusal));
    let complaint = sandbox.fails(1, &store.move_in());
    assert!(complaint.contains("SignatureDoesNotMatch") && !complaint.contains("hush-hush"));
    assert_eq!(sandbox.row("status")["storage"], Value::Null);
}

#[test]
fn a_place_that_is_malformed_or_unsafe_is_refused() {
    // With no vault and no credentials, a check that failed still could not connect.
    let home = Sandbox::bare();
    for (arguments, wanted) in [
        ("s3://audit --endpoint http://store.invalid", "only for loopback"),
        ("s3://audit --endpoint https://name:secret@store.invalid", "https://HOST"),
        ("s3://audit --endpoint unix:socket", "https://HOST"),
        ("s3://audit --region a/b", "eu-west-1"),
        ("s3://audit/../other", "letters, digits"),
        ("s3://audit//a", "letters, digits"),
        ("s3://", "letters, digits"),
        ("audit", "s3://BUCKET/PREFIX"),
    ] {
        assert!(
            home.fails(2, &format!("storage move {arguments}")).contains(wanted),
            "{arguments}"
        );
    }
    let sandbox = Sandbox::new();
    assert!(sandbox.fails(2, "storage move s3://audit --identity key").contains("--endpoint"));
    sandbox.fails(2, "storage move local --region eu-west-1 --identity key");
    sandbox.fails(1, "storage flush");
}

#[test]
fn a_row_cannot_claim_a_bucket_that_the_charter_does_not_name() {
    let logs = sample::codex();
    let sandbox = Sandbox::with(&logs);
    let claim =
        "UPDATE sealed SET value = NULL, object = task || '/' || (leaf ->> '$.sealed') || '.age'
                 FROM ledger WHERE ledger.idx = sealed.idx AND kind = 'chunk'";
    sandbox.sql().execute(claim, []).unwrap();
    assert!(sandbox.fails(4, "verify").contains("the vault has none"));
    sandbox.fails(4, &format!("open {} --transcript --reason test --identity key", logs[0].id));
}
