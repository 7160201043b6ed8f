//! A2A traffic, from files and through the proxy.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use crate::support::*;

const KEY: &str = "AKIAIOSFODNN7EXAMPLE";

fn message(id: &str, role: &str, text: &str) -> Value {
    json!({ "messageId": id, "role": role, "parts": [{ "text": text }] })
}

fn call(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

/// The first message of a task, which may have more fields.
fn ask(id: u32, text: &str, more: Value) -> Value {
    let mut message = message(&format!("ask-{id}"), "ROLE_USER", text);
    message.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    call(id, "SendMessage", json!({ "message": message }))
}

fn reply(id: u32, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}

/// A task that has the request in its history.
fn task(request: &Value, name: &str, state: &str) -> Value {
    let task = json!({
        "id": name,
        "contextId": format!("about-{name}"),
        "status": { "state": state, "timestamp": "2027-03-01T10:00:00Z" },
        "history": [request["params"]["message"]],
    });
    json!({ "jsonrpc": "2.0", "id": request["id"], "result": { "task": task } })
}

fn chunk(id: u32, task: &str, text: &str) -> Value {
    let artifact = json!({ "artifactId": "a", "parts": [{ "kind": "text", "text": text }] });
    reply(
        id,
        json!({ "kind": "artifact-update", "taskId": task, "artifact": artifact, "append": true }),
    )
}

fn done(id: u32, task: &str) -> Value {
    let status = json!({ "state": "completed", "timestamp": "2027-03-01T10:00:05Z" });
    reply(id, json!({ "kind": "status-update", "taskId": task, "status": status }))
}

pub fn ingest(sandbox: &Sandbox, records: &[Value]) {
    sandbox.write(
        "a2a.jsonl",
        records.iter().map(|record| format!("{record}\r\n")).collect::<String>(),
    );
    sandbox.ok("ingest a2a.jsonl");
}

pub fn delegation() -> Vec<Value> {
    let plan = ask(1, "Plan it.", json!({}));
    let dig = ask(2, "Dig.", json!({ "referenceTaskIds": ["planner"] }));
    vec![
        plan.clone(),
        task(&plan, "planner", "TASK_STATE_WORKING"),
        dig.clone(),
        task(&dig, "digger", "submitted"),
        chunk(2, "digger", &format!("Found {}", &KEY[..12])),
        chunk(2, "digger", &KEY[12..]),
        done(2, "digger"),
        done(1, "planner"),
    ]
}

#[test]
fn a_file_gives_one_tree_wherever_it_was_cut_while_it_grew() {
    let records = delegation();
    for cut in 1..=records.len() {
        let sandbox = Sandbox::new();
        ingest(&sandbox, &records[..cut]);
        ingest(&sandbox, &records);
        let wanted = ["prompt: Plan it.", "spawn: Dig.", &format!("result: Found {KEY}")];
        assert_eq!(sandbox.dialogue("planner"), wanted, "cut at {cut}");
        assert_eq!(sandbox.rows("list").len(), 2, "cut at {cut}");
        let wanted = json!({ "parent_inferred": true, "outcome": "completed" });
        assert_has(&sandbox.show("digger"), wanted);
        assert!(!sandbox.leaks(&KEY[..12]) && !contains(sandbox.transcript("planner"), "Dig."));
        sandbox.ok("verify");
    }
}

#[test]
fn a_reference_to_an_ended_task_or_within_a_context_is_no_delegation() {
    for (state, context) in [("completed", Value::Null), ("working", json!("about-first"))] {
        let (sandbox, first) = (Sandbox::new(), ask(1, "Draft.", json!({})));
        let second =
            ask(2, "Redo.", json!({ "referenceTaskIds": ["first"], "contextId": context }));
        let answers = [task(&first, "first", state), task(&second, "second", "completed")];
        ingest(&sandbox, &[first, answers[0].clone(), second, answers[1].clone()]);
        assert_has(&sandbox.show("second"), json!({ "parent": null }));
    }
}

#[test]
fn a_client_that_uses_its_ids_again_loses_nothing() {
    let sandbox = Sandbox::new();
    for (name, text) in [("first", "Go east."), ("second", "Go west.")] {
        let request = ask(1, text, json!({}));
        ingest(&sandbox, &[request.clone(), task(&request, name, "completed")]);
    }
    assert_eq!(sandbox.dialogue("first"), ["prompt: Go east."]);
    assert_eq!(sandbox.dialogue("second"), ["prompt: Go west."]);
}

#[test]
fn each_listed_task_keeps_only_its_own_content() {
    let sandbox = Sandbox::new();
    let tasks = [("first", "Go east."), ("second", "Go west.")].map(|(name, text)| {
        task(&ask(1, text, json!({})), name, "working")["result"]["task"].take()
    });
    ingest(&sandbox, &[call(9, "ListTasks", json!({})), reply(9, json!({ "tasks": tasks }))]);
    let transcript = sandbox.transcript("second");
    assert!(contains(&transcript, "Go west.") && !contains(&transcript, "Go east."));
}

#[test]
fn cards_and_answers_without_a_task_are_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("Agent-Card.json", format!("\u{feff}{:#}\r\n", card()));
    sandbox.ok("ingest Agent-Card.json");
    assert!(contains(sandbox.transcript("agent-clerk"), "clerk.example"));

    let pong = json!({ "message_id": "m", "role": "agent", "parts": [{ "data": { "up": true } }] });
    let refusal = json!({ "jsonrpc": "2.0", "id": 2, "error": { "message": "No such version" } });
    ingest(
        &sandbox,
        &[ask(1, "Up?", json!({})), ask(2, "Go.", json!({})), reply(1, pong), refusal],
    );
    assert_eq!(sandbox.dialogue("ask-1"), ["prompt: Up?", r#"result: {"up":true}"#]);
    assert_has(&sandbox.show("ask-2"), json!({ "outcome": "failed", "error": "No such version" }));
}

#[test]
fn other_json_rpc_is_not_taken_for_a2a() {
    let sandbox = Sandbox::new();
    sandbox.write("mcp.jsonl", call(1, "tasks/get", json!({ "taskId": "7" })).to_string());
    assert!(sandbox.run("ingest mcp.jsonl").exits(5).stderr.contains("not a log"));
}

#[test]
fn each_state_and_each_revision_is_shown_in_its_place() {
    let (sandbox, first) = (Sandbox::new(), ask(1, "Draft.", json!({})));
    let second = ask(2, "Finish it.", json!({ "taskId": "essay" }));
    let turn = |id, state, second, text| {
        let status = json!({ "state": state, "timestamp": format!("2027-03-01T10:00:0{second}Z") });
        let artifact = json!({ "artifactId": "a", "parts": [{ "text": text }] });
        reply(id, json!({ "id": "essay", "status": status, "artifacts": [artifact] }))
    };
    let records = [
        first,
        turn(1, KEY, 1, ""),
        turn(1, "working", 2, ""),
        turn(1, "TASK_STATE_INPUT_REQUIRED", 2, "A draft."),
        second,
        turn(2, "completed", 3, "The last word."),
    ];
    ingest(&sandbox, &records);
    let states = column(items(&sandbox.show("essay")["history"]), "value");
    assert_eq!(states, ["unknown", "working", "input-required", "completed"]);
    let page = sandbox.ok("explain essay");
    let timeline = page.split_once("at each tool call?").unwrap().1;
    let places = [
        "#1",
        "becomes working",
        "02  result",
        "becomes input-required",
        "#2",
        "becomes completed",
    ];
    assert!(places.map(|text| timeline.find(text).expect(&page)).is_sorted(), "{page}");
    assert!(!page.contains("conflicting") && !page.contains("Instruction unknown"), "{page}");
    assert_eq!(sandbox.dialogue("essay").last().unwrap(), "result: The last word.");
}

#[test]
fn a_lone_card_names_the_agent_of_the_file_beside_it() {
    let records = [ask(1, "Up?", json!({})), reply(1, message("m", "agent", "Yes."))];
    for (other, project) in [("clerk", "clerk"), ("porter", "unassigned")] {
        let (sandbox, mut second) = (Sandbox::new(), card());
        second["name"] = other.into();
        sandbox.write("agent.json", card().to_string());
        sandbox.write("other-card.json", second.to_string());
        ingest(&sandbox, &records);
        assert_has(&sandbox.show("ask-1"), json!({ "project": project }));
        let listed = sandbox.ok("list");
        assert!(listed.contains("unknown") && !listed.contains("1970-"), "{listed}");
    }
}

/// The same traffic as the proxy seals it, where a request is filed under a stand-in.
fn enveloped(records: &[Value]) -> Vec<Value> {
    let wrap = |body: &Value| {
        let direction = if body["method"].is_null() { "response" } else { "request" };
        json!({ "a2a": direction, "at": "2027-03-01T10:00:00Z", "agent": "clerk", "exchange": body["id"], "body": body })
    };
    records.iter().map(wrap).collect()
}

#[test]
fn a_retry_is_one_message_unless_its_text_differs() {
    for (text, wanted) in [("Go.", 1), ("Stop.", 2)] {
        let (sandbox, first) = (Sandbox::new(), ask(1, "Go.", json!({})));
        let again = ask(2, text, json!({ "messageId": "ask-1" }));
        let answers = [&first, &again].map(|request| task(request, "errand", "working"));
        ingest(&sandbox, &enveloped(&[first, answers[0].clone(), again, answers[1].clone()]));
        assert_eq!(sandbox.dialogue("errand").len(), wanted, "{text}");
        assert_eq!(sandbox.rows("list").len(), 1);
    }
}

#[test]
fn a_narrow_grant_reaches_what_was_filed_under_a_stand_in() {
    let sandbox = Sandbox::governed(&grant("alice", "list open export trail", "clerk"), &[]);
    ingest(&sandbox, &enveloped(&delegation()));
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    assert!(alice.ok("explain digger --reason 'About digging'").contains("Dig."));
    assert!(alice.ok("trail").contains("About digging"));
    assert!(contains(alice.run("export --format jsonl").exits(0).stdout, "About digging"));
}

#[test]
fn a_stand_in_keeps_its_own_project() {
    let sandbox = Sandbox::governed(&grant("alice", "list open export", "clerk"), &[]);
    let records = enveloped(&delegation()[..2]);
    sandbox.write("early.jsonl", records[0].to_string());
    sandbox.ok("ingest early.jsonl --project hidden");
    ingest(&sandbox, &records);
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    for line in ["open planner", "open planner --transcript", "explain planner"] {
        let run = alice.run(&format!("{line} --reason test --json")).exits(3);
        assert!(!contains(run.stdout, "Plan it."), "{line}");
    }
    for line in ["list", "show planner", "explain planner", "export --format jsonl"] {
        assert!(!contains(alice.run(line).exits(0).stdout, "Plan it."), "{line}");
    }
    let bundle = alice.run("export --format bundle").exits(0).stdout;
    assert!(!contains(bundle, "hidden"));
}

/// An agent that serves its card, and leaves every other request to the test.
struct Agent {
    url: String,
    calls: Receiver<(String, TcpStream)>,
}

impl Agent {
    fn start(card: Value) -> Self {
        let (listener, (sender, calls)) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let url = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            listener.incoming().for_each(|stream| Self::serve(stream.unwrap(), &card, &sender));
        });
        Self { url, calls }
    }

    fn serve(mut stream: TcpStream, card: &Value, calls: &Sender<(String, TcpStream)>) {
        let mut reader = BufReader::new(&stream);
        let head = read_until(&mut reader, "\r\n\r\n");
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = String::new();
        reader.take(length.map_or(0, |n| n.parse().unwrap())).read_to_string(&mut body).unwrap();
        if head.starts_with("GET") {
            write!(stream, "HTTP/1.0 200 OK\r\nETag: \"1\"\r\n\r\n{card:#}").unwrap();
        } else {
            calls.send((head + &body, stream)).unwrap();
        }
    }

    fn proxy<'a>(&self, sandbox: &'a Sandbox, options: &str) -> Server<'a> {
        let line = format!("record a2a --listen 127.0.0.1:0 --upstream {} {options}", self.url);
        Server::listening(sandbox, &line)
    }

    /// Answers the next call, and returns it.
    fn answer(&self, body: &Value) -> String {
        let (call, mut stream) = self.calls.recv().unwrap();
        write!(stream, "HTTP/1.0 200 OK\r\n\r\n{body:#}").unwrap();
        call
    }

    fn stream(&self) -> TcpStream {
        let (_, mut stream) = self.calls.recv().unwrap();
        write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n").unwrap();
        stream
    }
}

fn card() -> Value {
    json!({ "name": "clerk", "capabilities": {}, "url": "https://clerk.example/rpc" })
}

fn send(proxy: &Server<'_>, request: &str, body: impl ToString) -> BufReader<TcpStream> {
    let (host, body) = (proxy.url.strip_prefix("http://").unwrap(), body.to_string());
    let mut stream = TcpStream::connect(host).unwrap();
    let head =
        format!("Host: {host}\r\nAuthorization: Bearer hush\r\nContent-Length: {}", body.len());
    // The proxy may refuse before it has read all of it.
    let _ = stream.write_all(format!("{request} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes());
    BufReader::new(stream)
}

fn read_until(reader: &mut impl BufRead, end: &str) -> String {
    let mut text = String::new();
    while !text.ends_with(end) {
        assert_ne!(reader.read_line(&mut text).unwrap(), 0, "it ended after {text:?}");
    }
    text
}

/// A response's head and its JSON.
fn response(mut reader: impl BufRead) -> (String, Value) {
    let head = read_until(&mut reader, "\r\n\r\n");
    (head, serde_json::Deserializer::from_reader(reader).into_iter().next().unwrap().unwrap())
}

#[test]
fn the_proxy_seals_each_thing_before_it_passes() {
    let (sandbox, agent, records) = (Sandbox::new(), Agent::start(card()), delegation());
    let proxy = agent.proxy(&sandbox, "--project shed");
    let mut client = send(&proxy, "POST /rpc", &records[2]);
    let mut events = agent.stream();
    assert_eq!(sandbox.dialogue("ask-2"), ["spawn: Dig."]);
    read_until(&mut client, "\r\n\r\n");
    for event in &records[3..7] {
        write!(events, ": ping\r\n\r\ndata: {event}\r\n\r\n").unwrap();
        read_until(&mut client, &format!("data: {event}\n\n"));
        assert!(contains(sandbox.transcript("digger"), event.to_string()));
    }
    assert_eq!(sandbox.dialogue("digger"), ["spawn: Dig.".into(), format!("result: Found {KEY}")]);
    assert_has(&sandbox.show("digger"), json!({ "agent": "clerk", "project": "shed" }));

    let other = Sandbox::new();
    other.write("copy.jsonl", sandbox.transcript("digger"));
    other.ok("ingest copy.jsonl");
    assert_eq!(other.dialogue("digger"), sandbox.dialogue("digger"));
}

#[test]
fn the_chunks_of_an_artifact_are_not_each_linked() {
    let (sandbox, agent, records) = (Sandbox::new(), Agent::start(card()), delegation());
    let proxy = agent.proxy(&sandbox, "");
    let mut client = send(&proxy, "POST /rpc", &records[0]);
    let mut events = agent.stream();
    for event in vec![chunk(1, "planner", "la"); 30].iter().chain(records.last()) {
        write!(events, "data: {event}\n\n").unwrap();
        read_until(&mut client, "}\n\n");
    }
    assert_eq!(sandbox.dialogue("planner")[1], format!("result: {}", "la".repeat(30)));
    let sql = "SELECT count(*) FROM ledger WHERE kind = 'sighting'";
    assert_eq!(sandbox.sql().query_row(sql, [], |row| row.get(0)), Ok(4));
    sandbox.ok("verify");
}

#[test]
fn credentials_reach_the_agent_and_not_the_vault() {
    let (sandbox, agent) = (Sandbox::new(), Agent::start(card()));
    let (proxy, mut request) = (agent.proxy(&sandbox, ""), ask(1, "Go.", json!({})));
    request["params"]["configuration"] = json!({ "push_notification_config": {
        "url": "https://me:hush@hooks.example/in?key=hush",
        "token": "hush",
        "authentication": { "credentials": "hush" },
    } });
    let client = send(&proxy, "POST /rpc?key=hush", &request);
    let received = agent.answer(&task(&request, "errand", "completed"));
    assert_eq!(received.matches("hush").count(), 6);
    assert_eq!(response(client).1["result"]["task"]["id"], "errand");
    let transcript = sandbox.transcript("errand");
    assert!(contains(&transcript, "https://hooks.example/in") && !contains(&transcript, "hush"));
}

#[test]
fn no_card_shows_a_way_past_the_proxy() {
    let interfaces = |field: &str| {
        json!(["GRPC", "JSONRPC", "HTTP+JSON"].map(
            |kind| json!({ "url": format!("https://clerk.example/{}", kind.len()), field: kind })
        ))
    };
    let mut card = card();
    card["preferredTransport"] = json!("GRPC");
    card["additionalInterfaces"] = interfaces("transport");
    card["supportedInterfaces"] = interfaces("protocolBinding");
    card["signatures"] = json!([{ "signature": "x" }]);
    let (sandbox, agent) = (Sandbox::new(), Agent::start(card.clone()));
    let proxy = agent.proxy(&sandbox, "");
    let url = format!("{}/7", proxy.url);
    let wanted = json!({
        "name": "clerk",
        "capabilities": {},
        "url": url,
        "preferredTransport": "JSONRPC",
        "additionalInterfaces": [{ "url": url, "transport": "JSONRPC" }],
        "supportedInterfaces": [{ "url": url, "protocolBinding": "JSONRPC" }],
    });
    for path in ["/.well-known/agent-card.json", "/.well-known/agent.json"] {
        let (head, served) = response(send(&proxy, &format!("GET {path}"), ""));
        assert_eq!((&served, head.contains("etag")), (&wanted, false));
    }
    let client = send(&proxy, "POST /7", call(1, "GetExtendedAgentCard", json!({})));
    agent.answer(&reply(1, card));
    assert_eq!(response(client).1["result"], wanted);
    assert!(contains(sandbox.transcript("agent-clerk"), "https://clerk.example/4"));
}

#[test]
fn what_the_proxy_cannot_read_does_not_pass() {
    let (sandbox, agent) = (Sandbox::new(), Agent::start(card()));
    let (proxy, request) = (agent.proxy(&sandbox, ""), ask(1, "Go.", json!({})));
    for (line, body, status) in [
        ("GET /v1/tasks/7", String::new(), "400"),
        ("POST /v1/message:send", request["params"].to_string(), "400"),
        ("POST /rpc", json!([request]).to_string(), "400"),
        ("POST /rpc", json!({ "id": [1], "method": "GetTask" }).to_string(), "400"),
        ("POST /rpc", " ".repeat((16 << 20) + 1), "413"),
    ] {
        assert_eq!(response(send(&proxy, line, body)).0.split(' ').nth(1), Some(status), "{line}");
    }
    assert_eq!(proxy.http("POST /rpc", None, &request.to_string()).0, 421);
    let long_head = format!("Host: localhost\r\nCookie: {}\r\n", "x".repeat(16 << 10));
    assert_eq!(proxy.send("POST /rpc", &long_head, request.to_string().as_bytes()).0, 431);
    assert!(agent.calls.try_recv().is_err());

    let client = send(&proxy, "POST /rpc", &request);
    let (_, mut answer) = agent.calls.recv().unwrap();
    let _ = write!(answer, "HTTP/1.0 200 OK\r\n\r\n{}", " ".repeat((16 << 20) + 1));
    let (head, refusal) = response(client);
    assert!(head.contains(" 502 ") && refusal.to_string().contains("over 16 MiB"), "{refusal}");
    assert_eq!(sandbox.dialogue("ask-1"), ["prompt: Go."]);

    let client = send(&proxy, "POST /rpc", call(2, "GetExtendedAgentCard", json!({})));
    agent.answer(&reply(2, json!({ "name": "x".repeat(1 << 20) })));
    assert!(response(client).1.to_string().contains("card is over 1 MiB"));

    let mut client = send(&proxy, "POST /rpc", &request);
    let _ = agent.stream().write_all(&vec![b'x'; (16 << 20) + 1]);
    assert!(read_until(&mut client, "}\n\n").contains("over 16 MiB"));
}

#[test]
fn policy_decides_what_happens_when_the_vault_is_broken() {
    for (on_failure, outcome) in [("block", "denied"), ("continue", "failed")] {
        let (sandbox, agent) = (Sandbox::new(), Agent::start(card()));
        sandbox.apply(format!("[projects.clerk]\non_failure = \"{on_failure}\"\n"));
        let (proxy, records) = (agent.proxy(&sandbox, ""), delegation());
        let mut running = send(&proxy, "POST /rpc", &records[0]);
        let mut events = agent.stream();
        sandbox.while_broken(|| {
            write!(events, "data: {}\n\n", records[1]).unwrap();
            let event = read_until(&mut running, "}\n\n");
            assert_eq!(event.contains("planner"), on_failure == "continue", "{event}");
            let client = send(&proxy, "POST /rpc", &records[2]);
            if on_failure == "continue" {
                agent.answer(&records[3]);
            }
            let (_, answer) = response(client);
            assert_eq!(answer["error"]["code"] == -32603, on_failure == "block", "{answer}");
        });
        assert!(agent.calls.try_recv().is_err());

        let client = send(&proxy, "POST /rpc", &records[2]);
        agent.answer(&records[3]);
        assert_eq!(response(client).1, records[3]);
        let gaps = having(&sandbox.rows("trail"), "action", "gap");
        assert_eq!(column(&gaps, "outcome"), vec![outcome; 2 + usize::from(outcome == "failed")]);
    }
}

#[test]
fn one_proxy_reaches_another_over_tls_if_it_trusts_it() {
    let (sandbox, agent, records) = (Sandbox::new(), Agent::start(card()), delegation());
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    sandbox.write("cert.pem", own.cert.pem());
    let remote = Sandbox::new();
    remote.write("cert.pem", own.cert.pem());
    remote.write("key.pem", own.signing_key.serialize_pem());
    let inner = agent.proxy(&remote, "--tls-cert cert.pem --tls-key key.pem");
    let outer = |options: &str| {
        let line = format!("record a2a --listen 127.0.0.1:0 --upstream {} {options}", inner.url);
        Server::listening(&sandbox, &line)
    };
    let (wary, trusting) = (outer(""), outer("--ca-file cert.pem"));
    let (_, refusal) = response(send(&wary, "GET /.well-known/agent.json", ""));
    assert!(text(&refusal["error"]["message"]).contains("no secure connection"));
    let client = send(&trusting, "POST /rpc", &records[0]);
    agent.answer(&records[1]);
    assert_eq!(response(client).1, records[1]);
    assert_eq!(sandbox.dialogue("planner"), ["prompt: Plan it."]);
}

#[test]
fn the_proxy_refuses_to_start_with_a_password_in_its_upstream() {
    let complaint = Sandbox::new().fails(2, "record a2a --upstream http://me:hush@127.0.0.1:1");
    assert!(complaint.contains("credentials") && !complaint.contains("hush"));
}
