//! Input past the limits in `docs/limits.md`, with memory capped.

use crate::support::*;

/// Runs a shell command, in which `$0` is `vault`, in 1.5 GB of address space.
fn capped(sandbox: &Sandbox, script: &str) -> Run {
    let mut shell = sandbox.program("/bin/sh");
    // Each thread's own heap would take address space that it never uses.
    shell.env("MALLOC_ARENA_MAX", "1");
    Run::of(shell.args(["-c", &format!("ulimit -v 1500000; {script}"), VAULT]))
}

#[test]
fn endless_input_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.ok("backup backup.tar --identity key");
    for (line, complaint) in [
        ("restore backup.tar --identity key --vault new --trail /dev/zero", "over 64 MiB"),
        ("hook claude < /dev/zero", "over 256 MiB"),
        ("redact < /dev/zero", "over 256 MiB"),
        ("redact --json < /dev/zero", "not a JSON string"),
        ("policy apply /dev/zero --identity key", "larger than 512 KiB"),
        ("key check --identity /dev/zero", "larger than 512 KiB"),
        ("verify --checkpoint /dev/zero", "larger than 512 KiB"),
    ] {
        let run = capped(&sandbox, &format!(r#""$0" {line}"#)).exits(1);
        assert!(run.stderr.contains(complaint), "{line}: {}", run.stderr);
    }
    assert!(sandbox.ok("status").contains("recording failed for 1 delegation"));
}

#[test]
fn an_archive_that_would_fill_memory_or_the_disk_is_no_backup() {
    let member = |name: &str, kind, size| {
        let mut header = tar::Header::new_gnu();
        header.set_path(name).unwrap();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        header.as_bytes().to_vec()
    };
    let (sandbox, file) = (Sandbox::bare(), tar::EntryType::Regular);
    for (start, complaint) in [
        (member("name", tar::EntryType::GNULongName, 4 << 30), "has no place in one"),
        (member("manifest.note", file, 4 << 30), "over 4 MiB"),
        ((0..=1000).flat_map(|nth| member(&nth.to_string(), file, 0)).collect(), "over 1000 files"),
    ] {
        sandbox.write("start", start);
        let script = r#"/bin/cat start /dev/zero | "$0" restore /dev/stdin --identity key"#;
        let run = capped(&sandbox, script).exits(4);
        assert!(run.stderr.contains(complaint), "{}", run.stderr);
        assert!(files_below(&sandbox.path("vault")).is_empty());
    }
}

#[test]
fn a_compression_bomb_is_cut_off_and_what_came_before_is_kept() {
    let log = Codex::root(9).prompt("Go.").log().bytes;
    let record =
        json!({"vault": "task", "service": "bot", "task": "t", "at": "2027-01-02T10:00:00Z"});
    for (start, filling, complaint) in [
        (log, "x", "unpacks to over 1000 times"),
        (format!("{record}\n").into(), "x\n", "lines in a row are no records"),
        (Vec::new(), "\n", "not a log"),
    ] {
        let (sandbox, pack) = (Sandbox::new(), |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap());
        let filling = pack(filling.repeat(8 << 20).as_bytes());
        sandbox.write("bomb.jsonl.zst", [pack(&start), filling.repeat(100)].concat());
        let run = capped(&sandbox, r#""$0" ingest bomb.jsonl.zst"#).exits(5);
        assert!(run.stderr.contains(complaint), "{}", run.stderr);
        assert_eq!(sandbox.rows("list").is_empty(), start.is_empty());
        sandbox.ok("verify");
    }
}

#[test]
fn a_large_a2a_data_part_is_not_decoded_whole() {
    let (sandbox, rows) = (Sandbox::new(), r#"{"":0},"#.repeat(500_000));
    let data = format!(r#"{{"rows": [{rows} null, {{"z": 1, "a": 2}}], "a\"": "\u0041"}}"#);
    let message = format!(r#"{{"messageId":"m","role":"user","parts":[{{"data":{data}}}]}}"#);
    let call = format!(r#""id":1,"method":"SendMessage","params":{{"message":{message}}}"#);
    sandbox.write("a2a.jsonl", format!("{{\"jsonrpc\":\"2.0\",{call}}}\n"));
    capped(&sandbox, r#"ulimit -d 250000; "$0" ingest a2a.jsonl"#).exits(0);
    let wanted = format!(r#"prompt: {{"a\"":"A","rows":[{rows}null,{{"a":2,"z":1}}]}}"#);
    assert!(sandbox.dialogue("m") == [wanted]);
}

#[test]
fn a_list_takes_no_memory_for_its_items_or_else_is_not_parsed() {
    let (sandbox, mut session) = (Sandbox::new(), Claude::session(1));
    session.user("Go.").line(json!({"type": "system", "toolLimits": {"tools": ["ITEMS", "Read"]}}));
    session.line(json!({"type": "user", "message": {"content": ["BLOCKS", {}]}})).reply("Done.");
    let log = String::from_utf8(session.log().bytes).unwrap();
    let log = log.replace(r#""ITEMS","#, &"0,".repeat(2_000_000));
    let log = session.log().holding(log.replace(r#""BLOCKS","#, &"{},".repeat(20_000_000)));
    sandbox.put(std::slice::from_ref(&log));

    let report = capped(&sandbox, r#""$0" ingest --json"#).exits(0).stdout;
    assert_has(
        &serde_json::from_slice(&report).unwrap(),
        json!({"messages": 2, "unknown_records": 1}),
    );
    assert_has(&sandbox.show(&log.id), json!({"tools": ["Read"]}));
}

#[test]
fn a_pattern_that_is_too_deep_to_compile_is_refused() {
    let (sandbox, deep) = (Sandbox::new(), "{a,".repeat(300) + &"}".repeat(300));
    for table in ["projects", "roles"] {
        let tools = if table == "roles" { "tools = ['Read']" } else { "" };
        sandbox.write("policy.toml", format!("[{table}.'{deep}']\n{tools}"));
        assert!(sandbox.fails(1, "policy apply policy.toml --identity key").contains("line 1"));
    }
}

#[test]
fn files_and_codes_work_as_editors_save_them() {
    let centre = Sandbox::with(&sample::codex());
    let server = Server::start(&centre);
    let (key, signer) = (String::from_utf8(centre.read("key")).unwrap(), centre.signer());
    let files = [
        (format!("# created: today\n{key}\n"), "key check --identity".to_owned()),
        ("[defaults]\napprovals = 1\n".into(), "policy apply --identity key --yes".into()),
        (centre.ok("checkpoint"), "verify --checkpoint".into()),
        (centre.ok("prove --entry 1"), format!("verify --signer {signer} --proof")),
        ("handoff:\n  objective: Mend it\n".into(), "ingest".into()),
    ];
    for (text, line) in files {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [wide, windows.into_bytes(), text.replace('\n', "\r").into_bytes()] {
            centre.write("saved.txt", bytes);
            centre.ok(&format!("{line} saved.txt"));
        }
    }
    let code = centre.host_code("runner --reusable");
    for typed in [format!("\u{feff}{code}\r\n"), format!("`{code}`.")] {
        Sandbox::bare().ok(&format!("join {} --code '{typed}'", server.url));
    }
}
