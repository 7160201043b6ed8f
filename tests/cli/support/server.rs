//! A real `vault serve`, and people who reach the vault only through it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::ops::Deref;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::{Page, Sandbox, Value, json, text};

/// Killed when it is dropped.
pub struct Server<'a> {
    pub(super) sandbox: &'a Sandbox,
    process: Child,
    pub url: String,
}

impl<'a> Server<'a> {
    /// On a free loopback port.
    pub fn start(sandbox: &'a Sandbox) -> Self {
        Self::start_with(sandbox, "--listen 127.0.0.1:0")
    }

    /// On a socket in the sandbox. Unlike a port, that stays ours once the server has stopped.
    pub fn on_socket(sandbox: &'a Sandbox) -> Self {
        Self::start_with(sandbox, &format!("--listen 'unix:{}'", sandbox.path("socket").display()))
    }

    pub fn start_with(sandbox: &'a Sandbox, options: &str) -> Self {
        Self::listening(sandbox, &format!("serve --identity key {options}"))
    }

    /// `vault record otlp`, on a free loopback port.
    pub fn otlp(sandbox: &'a Sandbox, options: &str) -> Self {
        Self::listening(sandbox, &format!("record otlp --listen 127.0.0.1:0 {options}"))
    }

    /// Any command that prints its address and then listens.
    pub fn listening(sandbox: &'a Sandbox, line: &str) -> Self {
        let mut command = sandbox.command(&format!("{line} --json"));
        let process = command.stdout(Stdio::piped()).spawn().unwrap();
        let (mut server, mut line) = (Self { sandbox, process, url: String::new() }, String::new());
        BufReader::new(server.process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let ready: Value = serde_json::from_str(&line).expect("the server did not start");
        server.url = text(&ready["url"]);
        server
    }

    /// One that was started some other way.
    pub fn adopt(sandbox: &'a Sandbox, process: Child, url: String) -> Self {
        Self { sandbox, process, url }
    }

    /// Adds a reviewer, who chooses a passphrase and is then signed in.
    #[track_caller]
    pub fn enrol(&self, name: &str) -> Reviewer {
        let (reviewer, code) = (self.visitor(name), self.sandbox.invite(name));
        reviewer.ok(&format!("login --code {code} --passphrase-file passphrase"));
        reviewer
    }

    /// Someone who goes by this name, on a machine that has never signed in.
    pub fn visitor(&self, name: &str) -> Reviewer {
        let mut home = Sandbox::bare();
        home.set("AUDIT_VAULT_SERVER", &self.url);
        home.set("AUDIT_VAULT_AS", name);
        home.trust(self.sandbox);
        home.write("passphrase", format!("what only {name} knows"));
        home.write("guess", "somebody's best guess");
        Reviewer(home)
    }

    /// Sends one request over loopback, such as `GET /v1/health`. Returns the status and the body.
    pub fn http(&self, request: &str, token: Option<&str>, body: &str) -> (u16, String) {
        let proof = token.map(|token| format!("Authorization: Bearer {token}\r\n"));
        self.send(request, &proof.unwrap_or_default(), body.as_bytes())
    }

    /// The same with any headers, each ending in CRLF.
    pub fn send(&self, request: &str, headers: &str, body: &[u8]) -> (u16, String) {
        let Page { status, body, .. } = self.exchange(request, headers, body);
        (status, body)
    }

    /// The same, and keeps the answer's headers.
    pub fn exchange(&self, request: &str, headers: &str, body: &[u8]) -> Page {
        self.try_exchange(request, headers, body).expect("no answer")
    }

    /// The same, for a server that may be gone.
    pub fn try_exchange(&self, request: &str, headers: &str, body: &[u8]) -> Option<Page> {
        let mut stream = TcpStream::connect(self.url.strip_prefix("http://").unwrap()).ok()?;
        let head = format!("{request} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        let mut answer = Vec::new();
        // A server that refuses a request may answer and hang up before it has read all of it.
        let _ = stream.write_all(&[head.as_bytes(), body].concat());
        let _ = stream.read_to_end(&mut answer);
        let answer = String::from_utf8(answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n")?;
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Some(Page { status, head: head.to_owned(), body: body.to_owned() })
    }

    pub fn kill(&self) {
        kill_process(Pid::from_child(&self.process), Signal::KILL).unwrap();
    }

    /// Sends SIGTERM, and returns the exit code.
    pub fn stop(mut self) -> Option<i32> {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        self.process.wait().unwrap().code()
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A home with no vault, whose commands go to a server. The person's passphrase is in
/// `passphrase`, and a wrong one in `guess`.
pub struct Reviewer(Sandbox);

impl Reviewer {
    /// The text of a task's messages; options may follow the id.
    #[track_caller]
    pub fn reads(&self, id: &str) -> String {
        self.ok(&format!("open {id} --reason test"))
    }

    /// Asks for a task's messages, must get nothing and exit 3, and returns the complaint.
    #[track_caller]
    pub fn is_refused(&self, id: &str) -> String {
        self.fails(3, &format!("open {id} --reason test"))
    }

    /// Asks for a task that needs approval, and returns the id of the request.
    #[track_caller]
    pub fn requests(&self, id: &str) -> String {
        let complaint = self.is_refused(id);
        let (before, _) = complaint.split_once(" awaits ").expect(&complaint);
        before.rsplit(' ').next().unwrap().to_owned()
    }

    /// The token that their latest sign-in left.
    pub fn token(&self) -> String {
        let files = super::files_below(&self.path(""));
        let saved = files.iter().find(|file| file.extension().is_some_and(|end| end == "json"));
        text(&serde_json::from_slice::<Value>(&self.read(saved.unwrap())).unwrap()[0]["token"])
    }
}

impl Deref for Reviewer {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

/// A `[[grants]]` table of four lines, from lists that are split at spaces.
pub fn grant(who: &str, can: &str, projects: &str) -> String {
    let [who, can, projects] =
        [who, can, projects].map(|list| json!(list.split(' ').collect::<Vec<_>>()));
    format!("[[grants]]\nwho = {who}\ncan = {can}\nprojects = {projects}\n")
}
