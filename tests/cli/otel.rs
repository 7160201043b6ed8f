//! OpenTelemetry traces, from files and over OTLP/HTTP.

use std::io::Write;

use flate2::write::GzEncoder;

use crate::support::*;

const LEAD: u8 = 1;
const HELPER: u8 = 5;
const JSON: &str = "Content-Type: application/json\r\n";

fn id(number: u8) -> String {
    format!("abcdef{number:010x}")
}

/// A span that runs between two microseconds of one millisecond. Parent 0 is none.
fn span(number: u8, parent: u8, [start, end]: [u64; 2], attributes: Value) -> Value {
    let attributes = attributes.as_object().unwrap().iter().map(|(key, value)| {
        let kind = if value.is_u64() { "intValue" } else { "stringValue" };
        json!({"key": format!("gen_ai.{key}"), "value": {kind: text(value)}})
    });
    let nanos = |micros: u64| (1_780_000_000_000_000_000 + micros * 1000).to_string();
    json!({
        "traceId": "7a".repeat(16),
        "spanId": id(number),
        "parentSpanId": if parent == 0 { String::new() } else { id(parent) },
        "startTimeUnixNano": nanos(start),
        "endTimeUnixNano": nanos(end),
        "attributes": attributes.collect::<Vec<_>>(),
    })
}

fn agent(name: &str) -> Value {
    json!({"operation.name": "invoke_agent", "agent.name": name})
}

fn tool(name: &str) -> Value {
    json!({"operation.name": "execute_tool", "tool.name": name})
}

fn handoff(to: &str) -> Value {
    json!({"operation.name": "agent_handoff", "handoff.to_agent": to})
}

/// A model call that follows an instruction, or else a tool's result, and answers or calls a tool.
fn chat(told: Option<&str>, answer: Option<&str>) -> Value {
    let part = |text: Option<&str>, otherwise: &str| {
        text.map_or(json!([{"type": otherwise}]), |text| json!([{"type": "text", "content": text}]))
    };
    json!({
        "operation.name": "chat",
        "request.model": "small",
        "usage.input_tokens": 10,
        "usage.output_tokens": 1,
        "input.messages": [
            {"role": "user", "parts": part(Some("An earlier question."), "")},
            {"role": "assistant", "parts": part(Some("An earlier answer."), "")},
            {"role": "user", "parts": part(told, "tool_call_response")},
        ],
        "output.messages": [{"role": "assistant", "parts": part(answer, "tool_call")}],
    })
}

/// Within a web request, a lead asks a helper through a tool, and then hands off to a closer.
fn trace() -> Vec<Value> {
    let mut helper = agent("helper");
    helper["usage.input_tokens"] = 30.into();
    vec![
        span(2, LEAD, [11, 12], chat(Some("Mend the gate for ann@example.org."), None)),
        span(6, HELPER, [22, 23], chat(Some("Find a hinge."), None)),
        span(7, HELPER, [24, 25], tool("search")),
        span(15, HELPER, [24, 25], tool("measure")),
        span(8, HELPER, [26, 27], chat(None, Some("A nail?"))),
        span(9, HELPER, [28, 29], chat(Some("Try again."), Some("Aisle four."))),
        span(HELPER, 4, [21, 30], helper),
        span(4, 3, [20, 31], json!({})),
        span(3, LEAD, [19, 32], tool("ask_helper")),
        span(10, LEAD, [33, 34], handoff("closer")),
        span(LEAD, 13, [10, 35], agent("lead")),
        span(12, 11, [41, 42], chat(None, Some("Mended."))),
        span(11, 13, [40, 43], agent("closer")),
        span(13, 14, [1, 50], json!({"operation.name": "invoke_agent"})),
        span(14, 0, [0, 51], json!({})),
    ]
}

fn batch_from(service: &str, spans: &[Value]) -> Value {
    let resource =
        json!({"attributes": [{"key": "service.name", "value": {"stringValue": service}}]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})
}

fn batch(spans: &[Value]) -> Value {
    batch_from("garden", spans)
}

fn recorded(spans: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("traces.jsonl", batch(spans).to_string());
    sandbox.ok("ingest traces.jsonl");
    sandbox
}

/// Less how the transcripts were cut up, which follows the batches.
fn contents(sandbox: &Sandbox) -> Vec<Value> {
    let mut tasks = sandbox.contents();
    tasks.iter_mut().for_each(|task| drop(task["files"].take()));
    tasks
}

/// One request in protobuf: the span of an agent named `solo`.
fn protobuf() -> Vec<u8> {
    let field = |tag: u8, bytes: &[u8]| [&[tag << 3 | 2, bytes.len() as u8], bytes].concat();
    let pair = |key: &str, value: &str| {
        [field(1, key.as_bytes()), field(2, &field(1, value.as_bytes()))].concat()
    };
    let span = [
        field(1, &[0x7a; 16]),
        field(2, &hex::decode(id(LEAD)).unwrap()),
        field(9, &pair("gen_ai.operation.name", "invoke_agent")),
        field(9, &pair("gen_ai.agent.name", "solo")),
    ];
    let resource = field(1, &field(1, &pair("service.name", "g")));
    field(1, &[resource, field(2, &field(2, &span.concat()))].concat())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

#[test]
fn a_trace_becomes_a_tree_of_its_agents() {
    let sandbox = recorded(&trace());
    assert_eq!(sandbox.rows("list").len(), 3);
    let [lead, helper, closer] = [LEAD, HELPER, 11].map(|number| sandbox.show(&id(number)));
    assert_has(
        &lead,
        json!({"parent": null, "project": "garden", "source": "otel", "actions": []}),
    );
    assert_has(&helper, json!({"parent": lead["id"], "agent": "helper", "model": "small"}));
    assert_has(&helper["tokens"], json!({"input": 30, "output": 3}));
    assert_eq!(items(&helper["actions"]).len(), 2);
    assert_has(&closer, json!({"parent": lead["id"], "parent_inferred": false}));
    assert_eq!(
        sandbox.dialogue(&id(LEAD)),
        [
            "prompt: Mend the gate for ann@example.org.",
            "spawn: Find a hinge.",
            "result: Aisle four.",
            "spawn: absent",
            "result: Mended."
        ]
    );
    assert_has(&closer["messages"][1], json!({"to": "user"}));
    assert!(!sandbox.leaks("ann@example.org"));

    sandbox.ok(&format!(
        "open {} --tree --transcript --out copy --identity key --reason test",
        id(LEAD)
    ));
    let again = Sandbox::new();
    again.ok(&format!("ingest '{}'", sandbox.path("copy").display()));
    assert_same(&contents(&again), &contents(&sandbox), "from the sealed spans");
    sandbox.ok("verify");
}

#[test]
fn batches_in_any_order_give_the_same_tasks() {
    let wanted = contents(&recorded(&trace()));
    for seed in 0..6 {
        let (mut random, mut spans) = (fastrand::Rng::with_seed(seed), trace());
        spans.extend_from_within(..random.usize(..4));
        random.shuffle(&mut spans);
        let sandbox = Sandbox::new();
        for (number, spans) in spans.chunks(random.usize(1..6)).enumerate() {
            sandbox.write(format!("{number}.json"), batch(spans).to_string());
            sandbox.ok(&format!("ingest {number}.json"));
        }
        assert_same(&contents(&sandbox), &wanted, &format!("seed {seed}"));
        sandbox.ok("verify");
    }
}

#[test]
fn a_conversation_that_is_handed_back_is_a_chain() {
    let sandbox = recorded(&[
        span(1, 9, [1, 4], agent("front")),
        span(2, 1, [2, 3], handoff("back")),
        span(3, 9, [5, 8], agent("back")),
        span(4, 3, [6, 7], handoff("front")),
        span(5, 9, [9, 10], agent("front")),
        span(9, 0, [0, 11], json!({})),
    ]);
    let [first, second, third] = [1, 3, 5].map(|number| sandbox.show(&id(number)));
    assert_eq!([&second["parent"], &third["parent"]], [&first["id"], &second["id"]]);
    assert_eq!(
        column(&sandbox.open(&format!("{} --tree", id(1))), "kind"),
        ["prompt", "spawn", "spawn", "result"]
    );
}

#[test]
fn an_agent_that_failed_gave_no_result() {
    let mut failed = span(LEAD, 0, [0, 9], agent("lead"));
    failed["status"] = json!({"code": 2, "message": "No account for ann@example.org"});
    let sandbox = recorded(&[span(2, LEAD, [1, 2], chat(Some("Go."), Some("Gone."))), failed]);
    assert_has(&sandbox.show(&id(LEAD)), json!({"outcome": "failed"}));
    assert_eq!(sandbox.dialogue(&id(LEAD)), ["prompt: Go."]);
    assert!(!sandbox.leaks("ann@example.org"));
}

#[test]
fn an_agent_whose_span_never_came_is_a_placeholder_with_its_work() {
    let sandbox = recorded(&trace()[..9]);
    let lead = sandbox.show(&id(LEAD));
    assert_has(&lead, json!({"placeholder": true, "children": [sandbox.show(&id(HELPER))["id"]]}));
    assert_eq!(sandbox.dialogue(&id(LEAD))[0], "prompt: Mend the gate for ann@example.org.");
}

#[test]
fn spans_of_no_agent_are_counted_and_make_no_task() {
    let sandbox = Sandbox::new();
    let spans = [(1, 0), (2, 1), (4, 3)].map(|(id, parent)| span(id, parent, [0, 1], json!({})));
    sandbox.write("web.json", batch(&spans).to_string());
    assert!(sandbox.ok("ingest web.json").contains("3 spans of no task"));
    assert_eq!(sandbox.rows("list").len(), 0);
    assert_has(&sandbox.run("status --json").row(), json!({"taskless_records": 3}));
    sandbox.ok("verify");

    sandbox.write(
        "model.json",
        batch(&[span(5, 2, [0, 1], chat(Some("Hi."), Some("Ho.")))]).to_string(),
    );
    sandbox.ok("ingest model.json");
    assert_eq!(sandbox.dialogue(&id(1)), ["prompt: Hi.", "result: Ho."]);

    sandbox.apply("[defaults]\nretain = '1d'");
    sandbox.ok("prune --identity key --yes");
    assert_eq!(sandbox.row("verify")["sealed"], 0);
}

#[test]
fn every_layout_of_a_file_gives_the_same_span() {
    let mut solo = span(LEAD, 0, [0, 1], agent("solo"));
    solo["spanId"] = id(LEAD).to_uppercase().into();
    let indented = format!("\u{feff}{:#}\n", batch(&[solo.clone()])).replace('\n', "\r\n");
    let framed = [&(protobuf().len() as u32).to_be_bytes()[..], &protobuf()].concat().repeat(2);
    for bytes in [indented.into_bytes(), protobuf(), framed] {
        let sandbox = Sandbox::new();
        sandbox.write("export", bytes);
        sandbox.ok("ingest export");
        assert_has(&sandbox.row("list"), json!({"native_id": id(LEAD), "agent": "solo"}));
        let sealed: Value = serde_json::from_slice(&sandbox.transcript(&id(LEAD))).unwrap();
        assert!(sealed.to_string().contains("solo"));
        sandbox.write("lines", batch(&[solo.clone()]).to_string());
        assert_has(&sandbox.row("ingest lines"), json!({"bytes": 0, "repeated_records": 1}));
    }
}

#[test]
fn messages_may_be_structures_in_place_of_strings() {
    let string = |key: &str, text: &str| json!({"key": key, "value": {"stringValue": text}});
    let one_map =
        |pairs: [Value; 2]| json!({"arrayValue": {"values": [{"kvlistValue": {"values": pairs}}]}});
    let parts = one_map([string("type", "text"), string("content", "\"두\"\nlines")]);
    let messages = one_map([string("role", "user"), json!({"key": "parts", "value": parts})]);
    let mut lead = span(LEAD, 0, [0, 1], agent("lead"));
    let attributes = lead["attributes"].as_array_mut().unwrap();
    attributes.push(json!({"key": "gen_ai.input.messages", "value": messages}));
    assert_eq!(recorded(&[lead]).dialogue(&id(LEAD))[0], "prompt: \"두\"\nlines");
}

#[test]
fn a_damaged_file_is_reported_and_its_good_spans_are_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.pb", &protobuf()[..60]);
    assert!(sandbox.run("ingest cut.pb").exits(5).stderr.contains("not a whole OTLP"));
    let spans = [span(LEAD, 0, [0, 1], agent("lead")), json!({"spanId": "nonsense"})];
    sandbox.write("odd.json", format!("{:#}", batch(&spans)));
    assert!(sandbox.run("ingest odd.json").exits(5).stderr.contains("1 span had no valid"));
    assert_has(&sandbox.row("list"), json!({"agent": "lead"}));
}

#[test]
fn spans_of_another_service_keep_its_project() {
    let sandbox = Sandbox::new();
    sandbox.apply(grant("alice", "list open", "garden"));
    let ours = batch(&[span(LEAD, 0, [0, 9], agent("lead"))]);
    let mut served = span(2, LEAD, [2, 7], json!({}));
    served["kind"] = 2.into();
    sandbox.write("traces.jsonl", format!("{}\n{ours}\n", batch_from("bank", &[served])));
    sandbox.ok("ingest traces.jsonl");
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    alice.reads(&id(LEAD));
    alice.is_refused(&format!("{} --transcript --out copy", id(LEAD)));
}

#[test]
fn the_receiver_has_sealed_a_batch_when_it_answers() {
    let sandbox = Sandbox::new();
    let receiver = Server::otlp(&sandbox, "--project yard");
    let packed = "Content-Type: Application/JSON; charset=utf-8\r\nContent-Encoding: gzip\r\n";
    let body = gzip(batch(&trace()).to_string().as_bytes());
    assert_eq!(receiver.send("POST /v1/traces", packed, &body), (200, "{}".into()));
    let again =
        receiver.send("POST /v1/traces", "Content-Type: application/x-protobuf\r\n", &protobuf());
    assert_eq!(again, (200, String::new()));
    drop(receiver);
    assert_eq!(column(&sandbox.rows("list"), "project"), ["yard"; 3]);
    sandbox.ok("verify");
}

#[test]
fn the_receiver_refuses_as_otlp_says() {
    let sandbox = Sandbox::new();
    let receiver = Server::otlp(&sandbox, "");
    let (good, packed) = (batch(&trace()).to_string(), format!("{JSON}Content-Encoding: gzip\r\n"));
    let bomb = gzip(&[b' '; 1 << 20]).repeat(65);
    let cases: [(_, _, &[u8], _); 8] = [
        ("POST /v1/logs", JSON, b"{}", 404),
        ("POST /v1/traces", "Content-Type: text/plain\r\n", good.as_bytes(), 415),
        ("POST /v1/traces", &format!("{JSON}Content-Encoding: br\r\n"), b"{}", 415),
        ("POST /v1/traces", &format!("{JSON}Origin: http://localhost\r\n"), good.as_bytes(), 403),
        ("POST /v1/traces", JSON, b"{\"resourceSpans\": [", 400),
        ("POST /v1/traces", JSON, b"{\"resourceSpans\": 7}", 400),
        ("POST /v1/traces", &packed, good.as_bytes(), 400),
        ("POST /v1/traces", &packed, &bomb, 413),
    ];
    for (request, headers, body, wanted) in cases {
        let (status, answer) = receiver.send(request, headers, body);
        assert_eq!(status, wanted, "{headers}: {answer}");
        assert!(serde_json::from_str::<Value>(&answer).unwrap()["message"].is_string());
    }
    assert_eq!(receiver.send("OPTIONS /v1/traces", "", b"").0, 405);
    let post = |body: &str| receiver.send("POST /v1/traces", JSON, body.as_bytes());
    assert_eq!(sandbox.while_broken(|| post(&good)).0, 503);
    assert_eq!(sandbox.rows("list").len(), 0);

    let (status, answer) = post(&batch(&[trace(), vec![json!({})]].concat()).to_string());
    assert!(status == 200 && answer.contains(r#""rejectedSpans":"1""#), "{answer}");
    assert_eq!(sandbox.rows("list").len(), 3);
    assert_eq!(receiver.stop(), Some(0));
    assert!(sandbox.fails(2, "record otlp --listen 0.0.0.0:0").contains("Collector"));
}

#[test]
fn explain_shows_a_tool_spans_arguments_as_text_or_as_a_structure() {
    let pair = json!({"key": "depth", "value": {"intValue": "-3"}});
    for value in
        [json!({"stringValue": r#"{"depth":-3}"#}), json!({"kvlistValue": {"values": [pair]}})]
    {
        let mut call = span(2, LEAD, [2, 3], tool("dig"));
        let arguments = json!({"key": "gen_ai.tool.call.arguments", "value": value});
        call["attributes"].as_array_mut().unwrap().push(arguments);
        let sandbox = recorded(&[call, span(LEAD, 0, [1, 4], agent("lead"))]);
        let explain = format!("explain {}", id(LEAD));
        assert!(!sandbox.ok(&explain).contains("depth"));
        let page = sandbox.ok(&format!("{explain} --identity key --reason test"));
        assert!(page.contains(r#"{"depth":-3}"#), "{page}");
    }
}

#[test]
fn protobuf_that_would_swell_in_memory_is_refused() {
    let within = |inner: Vec<u8>, tag: &u8| {
        let mut field = vec![tag << 3 | 2];
        prost::encode_length_delimiter(inner.len(), &mut field).unwrap();
        [field, inner].concat()
    };
    let sandbox = Sandbox::new();
    let receiver = Server::otlp(&sandbox, "");
    // Groups, a resource's attributes, a span's links, and an array in an event's attribute.
    for path in [&[1][..], &[1, 1, 1], &[1, 2, 2, 13], &[1, 2, 2, 11, 3, 2, 5, 1]] {
        let (last, outer) = path.split_last().unwrap();
        let body = outer.iter().rfold(within(Vec::new(), last).repeat(500_001), within);
        let (status, answer) =
            receiver.send("POST /v1/traces", "Content-Type: application/x-protobuf\r\n", &body);
        assert!(status == 400 && answer.contains("500000 parts"), "{path:?}: {answer}");
    }
}

#[test]
fn a_batch_past_a_limit_is_refused_whole_and_the_next_is_taken() {
    let sandbox = Sandbox::new();
    let receiver = Server::otlp(&sandbox, "");
    let crowded = batch(&[trace(), vec![json!({}); 100_000]].concat());
    let swelling = batch_from(&"x".repeat(1 << 20), &[trace(), vec![json!({}); 512]].concat());
    for (body, wanted, complaint) in [
        (" ".repeat((64 << 20) + 1), 413, "over 64 MiB"),
        (crowded.to_string(), 400, "over 100000 spans"),
        (swelling.to_string(), 400, "over 512 MiB"),
    ] {
        let (status, answer) = receiver.send("POST /v1/traces", JSON, body.as_bytes());
        assert!(status == wanted && answer.contains(complaint), "{status}: {answer}");
    }
    assert_eq!(sandbox.sealed_rows(), 0);
    let good = batch(&trace()).to_string();
    assert_eq!(receiver.send("POST /v1/traces", JSON, good.as_bytes()).0, 200);
}

#[test]
fn a_file_past_a_limit_is_named_and_is_exit_5() {
    let sandbox = Sandbox::new();
    sandbox.write("crowded", format!("{:#}", batch(&[trace(), vec![json!({}); 100_000]].concat())));
    sandbox.write("long", protobuf());
    let long = std::fs::File::options().write(true).open(sandbox.path("long")).unwrap();
    long.set_len((256 << 20) + 1).unwrap();
    for (file, complaint) in [("long", "over 256 MiB"), ("crowded", "over 100000 spans")] {
        let said = sandbox.run(&format!("ingest {file}")).exits(5).stderr;
        assert!(said.contains(file) && said.contains(complaint), "{said}");
    }
    assert_eq!(sandbox.rows("list").len(), 3);
}
