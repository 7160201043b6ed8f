//! What all the formats share, and JSON Lines, CSV and the report.

use std::collections::HashMap;

use crate::support::*;

const FORMATS: [&str; 5] = ["jsonl", "csv", "ocsf", "html", "bundle"];

/// Which of the sample's four tasks an export has a message of, each by its number.
#[track_caller]
fn tasks_in(exporter: &Sandbox, options: &str) -> String {
    let export = exporter.run(&format!("export --format {options}")).exits(0).stdout;
    for sealed in [sample::SECRET, sample::TOOL_OUTPUT, Codex::CIPHERTEXT] {
        assert!(!contains(&export, sealed), "{options} holds {sealed}");
    }
    let marks = ["Fix the checkout", "/root/tester", "Check the invoices", "Audit the invoices"];
    (0..4).filter(|&task| contains(&export, marks[task])).map(|task| task.to_string()).collect()
}

fn table(sandbox: &Sandbox) -> Vec<HashMap<String, String>> {
    let text = sandbox.ok("export --format csv");
    let body = text.strip_prefix('\u{feff}').expect("a byte-order mark");
    csv::Reader::from_reader(body.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn every_format_obeys_every_filter_holds_nothing_sealed_and_is_logged() {
    let logs = sample::all();
    let sandbox = Sandbox::with(&logs);
    for format in FORMATS {
        for (filter, wanted) in [
            ("", "0123"),
            ("--project shop", "01"),
            (&format!("--tree {}", logs[2].id), "23"),
            (&format!("--tree {}", logs[3].id), "3"),
            ("--until '2026-03-01 12:00'", "01"),
            ("--since '2026-03-01 12:00'", "23"),
            ("--project shop --since '2026-03-01 12:00'", ""),
        ] {
            let (options, before) = (format!("{format} {filter}"), sandbox.rows("trail").len());
            assert_eq!(tasks_in(&sandbox, &options), wanted, "{options}");
            let [event] = &sandbox.rows("trail")[before..] else {
                panic!("{options}: not one entry")
            };
            assert_has(event, json!({"action": "export", "outcome": "allowed"}));
            assert_eq!(event["export"]["format"], format);
        }
    }
}

#[test]
fn dates_are_read_as_people_type_them_and_never_guessed_at() {
    let sandbox = Sandbox::with(&sample::all());
    for (period, wanted) in [
        ("--since 2026-03-01 --until 2026-03-01", "0123"),
        ("--until 2026/2/28", ""),
        ("--since 2026.03.02", ""),
        ("--since 2026-03-01T21:00:00+09:00", "23"),
        ("--since 1h", ""),
        ("--since 36500d", "0123"),
    ] {
        assert_eq!(tasks_in(&sandbox, &format!("jsonl {period}")), wanted, "{period}");
    }
    let header = &sandbox.export("jsonl --until 2026-03-01")[0];
    assert_has(header, json!({"type": "export", "time_zone": "UTC"}));
    assert_eq!(header["scope"]["until"], "2026-03-01T23:59:59.999Z");

    let before = sandbox.rows("trail").len();
    for options in [
        "csv --since 01/02/03",
        "csv --since 03/01/2026",
        "csv --until 2026-02-30",
        "csv --since 30",
        "csv --since 2026-03-02 --until 2026-03-01",
        "csv --after 1",
        "csv --follow",
        "ocsf --follow --out file",
        "csv --to key --reason test",
        "pdf",
    ] {
        sandbox.fails(2, &format!("export --format {options}"));
    }
    assert_eq!(sandbox.rows("trail").len(), before);
}

#[test]
fn a_file_is_written_whole_or_not_at_all() {
    let sandbox = Sandbox::governed(&grant("alice", "export", "*"), &sample::all());
    // Through a server, so that the disk that fills is not the vault's.
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    alice.write("out/old", "earlier");
    for format in FORMATS {
        for file in ["old", "new"] {
            alice
                .run_on_full_disk(1, &format!("export --format {format} --out out/{file}"))
                .exits(1);
        }
        assert_eq!(files_below(&alice.path("out")), [alice.path("out/old")], "{format}");
        assert_eq!(alice.read("out/old"), b"earlier");
        let saved = alice.row(&format!("export --format {format} --out whole"));
        assert_has(
            &saved,
            json!({"bytes": alice.read("whole").len(), "entry": sandbox.last_event()["index"]}),
        );
    }
}

#[test]
fn a_reviewer_exports_only_the_projects_of_their_export_grant() {
    let logs = sample::all();
    let policy = grant("alice", "export", "shop") + &grant("alice bob", "list open trail", "*");
    let sandbox = Sandbox::governed(&policy, &logs);
    let server = Server::start(&sandbox);
    let [alice, bob] = ["alice", "bob"].map(|name| server.enrol(name));
    bob.ok(&format!("open {} --reason 'About billing'", logs[2].id));
    for format in FORMATS {
        assert_eq!(tasks_in(&alice, format), "01", "{format}");
        let export = format!("export --format {format}");
        assert!(!contains(alice.run(&export).exits(0).stdout, "billing"), "{format}");
        bob.fails(3, &export);
        assert_has(
            &sandbox.last_event(),
            json!({"actor": "bob", "action": "export", "outcome": "denied"}),
        );
    }
    for filter in ["--project billing", "--project unknown", &format!("--tree {}", logs[2].id)] {
        alice.fails(3, &format!("export --format jsonl {filter}"));
    }
}

#[test]
fn json_lines_and_csv_have_the_same_rows_and_each_message_once() {
    let sandbox = Sandbox::with(&sample::all());
    sandbox.ingest(&[Codex::root(20).prompt("修复结账, \"결제\" 수정").log()]);
    let (lines, rows) = (sandbox.export("jsonl"), table(&sandbox));
    assert_eq!(column(&having(&lines, "type", "task"), "id"), column(&sandbox.rows("list"), "id"));
    assert_eq!(having(&lines, "type", "message").len(), 9);
    assert_eq!(rows.len(), lines.len() + 1, "the second export is one more entry of the trail");
    for (line, row) in lines.iter().zip(&rows) {
        assert_eq!(line["type"], row["type"]);
    }
    assert!(rows.iter().any(|row| row["summary"] == "修复结账, \"결제\" 수정"));
}

#[test]
fn hostile_summaries_names_and_reasons_stay_text() {
    let hostile = [
        "=cmd|x",
        "+cmd",
        "-cmd",
        "@cmd",
        "＝cmd",
        "\t=cmd",
        "a;=cmd",
        "a\",=cmd",
        "a\r\n=cmd",
        "<script>alert(1)</script>",
        "\"><img src=x>",
        "a\x1b[2Jb\x07",
        "a\u{9b}2J\u{202e}b\u{2028}c",
    ];
    let sandbox = Sandbox::new();
    for (hour, words) in (0..).zip(hostile) {
        let mut root = Codex::root_with(hour, json!({"cwd": format!("/srv/{words}")}));
        let mut child = root.prompt(words).spawn(words, words);
        child.turn().receive("NEW_TASK", &root, words).call("c", words, json!({})).output("c", "");
        sandbox.ingest(&[root.log(), child.log()]);
        sandbox.ok(&format!("export --format csv '--reason={words}'"));
    }

    let bundle = sandbox.bundle("");
    let files =
        bundle.0.iter().map(|(name, bytes)| (&**name, String::from_utf8(bytes.clone()).unwrap()));
    let plain =
        FORMATS[..4].iter().map(|&name| (name, sandbox.ok(&format!("export --format {name}"))));
    for (name, export) in plain.chain(files) {
        let acts = |c: char| c.is_control() && c != '\n' || "\u{202e}\u{2028}".contains(c);
        assert_eq!(export.replace("\r\n", "\n").chars().find(|&c| acts(c)), None, "{name}");
        if name.ends_with("html") {
            assert!(!export.contains("<script") && !export.contains("<img"), "{name}");
            assert!(export.contains("&#60;script&#62;alert"), "{name}");
        }
    }
    for (format, field) in [("jsonl", "summary"), ("jsonl", "reason"), ("ocsf", "message")] {
        assert!(!having(&sandbox.export(format), field, hostile[9]).is_empty(), "{format} {field}");
    }

    let rows = table(&sandbox);
    for part in rows.iter().flat_map(HashMap::values).flat_map(|cell| cell.split(';')) {
        assert!(
            !part.trim_start().starts_with(['=', '+', '-', '@', '＝']) && !part.contains('\n'),
            "{part}"
        );
    }
    for (kind, field) in
        [("message", "summary"), ("trail", "summary"), ("task", "project"), ("action", "what")]
    {
        assert!(rows.iter().any(|row| row["type"] == kind && row[field] == "'=cmd|x"), "{kind}");
    }
}

#[test]
fn the_report_counts_what_is_there_and_what_is_missing() {
    let [root, child, session, _unseen] = sample::all();
    let torn = child.holding([&*child.bytes, b"not a record\n"].concat());
    let sandbox = Sandbox::new();
    sandbox.put(&[root.clone(), torn, session]);
    sandbox.run("ingest");
    sandbox.open(&root.id);
    let report = sandbox.ok("export --format html");
    for figure in [
        "<b>4</b>tasks",
        "<b>2</b>delegations",
        "<b>8</b>messages",
        "<b>87.5%</b>readable",
        "operator (1)",
        "<b>Verified.</b>",
        "<svg",
    ] {
        assert!(report.contains(figure), "{figure}");
    }
    for (item, count) in [
        ("Readable", 7),
        ("Provider-encrypted", 1),
        ("Withheld", 0),
        ("Unlinked tasks", 1),
        ("Unparsed lines", 1),
    ] {
        assert!(report.contains(&format!(r#">{item}</td><td class="number">{count}<"#)), "{item}");
    }
    assert!(["src=", "url(", "href=\"http", "<link"].iter().all(|fetch| !report.contains(fetch)));
}

#[test]
fn a_message_with_no_time_is_counted_and_not_charted() {
    let log = Claude::session(1).user("Go.").log();
    let untimed = String::from_utf8(log.bytes.clone()).unwrap().replace("timestamp", "when");
    let sandbox = Sandbox::with(&[log.holding(untimed)]);
    let report = sandbox.ok("export --format html");
    assert!(report.contains("<b>1</b>messages") && !report.contains("1970-01-01"));
}

#[test]
fn a_broken_vault_gets_a_report_that_says_so_and_no_bundle() {
    let sandbox = Sandbox::with(&sample::all());
    sandbox.sql().execute("UPDATE sealed SET value = x'00'", []).unwrap();
    sandbox.run("export --format html --out report").exits(4);
    for report in [sandbox.read("report"), sandbox.run("export --format html").exits(4).stdout] {
        assert!(contains(&report, "Verification failed") && !contains(&report, "Verified."));
    }
    sandbox.fails(4, "export --format bundle --out bundle.tar");
    assert!(!sandbox.path("bundle.tar").exists());
}

#[test]
fn a_trail_entry_that_names_an_ungranted_task_is_not_exported() {
    let logs = sample::all();
    let sandbox = Sandbox::governed(&grant("alice", "export", "shop"), &logs);
    let recipient = sandbox.keygen("auditor");
    sandbox.bundle(&format!("--to {recipient} --identity key --reason Everything"));
    let hidden = text(&sandbox.show(&logs[2].id)["id"]);
    assert!(sandbox.ok("export --format jsonl --project shop").contains(&hidden));
    let server = Server::start(&sandbox);
    let alice = server.enrol("alice");
    for format in FORMATS {
        let export = alice.run(&format!("export --format {format}")).exits(0).stdout;
        assert!(!contains(&export, &hidden), "{format}");
    }
}

#[test]
fn a_period_finds_a_brief_sent_before_its_task_started() {
    let logs = sample::codex();
    let sandbox = Sandbox::with(&logs);
    let brief = &sandbox.show(&logs[1].id)["messages"][0];
    let until = text(&brief["at"]);
    for filter in ["", &format!("--tree {}", logs[1].id)] {
        let lines = sandbox.export(&format!("jsonl --until {until} {filter}"));
        assert_eq!(having(&lines, "id", brief["id"].clone()).len(), 1, "{filter}");
        assert_eq!(having(&lines, "type", "task").len(), 1, "{filter}");
    }
}
