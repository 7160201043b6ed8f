//! The console in real Chromium.

use std::path::Path;

use crate::stock;
use crate::support::*;

const HOSTILE: &str = concat!(
    r#"</pre></title></textarea><script>document.title='pwned'</script>"#,
    r#""><img src=x onerror=alert(1) id=pwned>' &lt; {{ 7*7 }} "#,
    "\u{202e}",
);

#[test]
#[ignore = "needs chromium, playwright, and axe-core in target/axe"]
fn a_reviewer_asks_is_approved_and_opens_in_chromium() {
    let policy = [
        "[projects.billing]\napprovals = 1\n".to_owned(),
        grant("alice", "list trail export", "*"),
        grant("alice", "open break-glass", "billing *pwned*"),
        grant("bob", "list approve", "*"),
    ];
    let sandbox = Sandbox::governed(&policy.concat(), &sample::all());
    sandbox.write("hostile.jsonl", hostile_tree());
    sandbox.ok("ingest hostile.jsonl --project '<i/id=pwned>'");
    let server = Server::start(&sandbox);
    let target = Path::new(VAULT).ancestors().nth(2).unwrap();
    let setting = json!({
        "url": server.url,
        "codes": { "alice": sandbox.invite("alice"), "bob": sandbox.invite("bob") },
        "secret": sample::SECRET,
        "hostile": HOSTILE,
        "axe": target.join("axe/node_modules/axe-core/axe.min.js"),
    });
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/console.py");
    Run::of(stock(&sandbox, "python3").args([script, &setting.to_string()])).exits(0);
    sandbox.ok("verify");
}

/// A parent and a child, with markup in every text that a source can give.
fn hostile_tree() -> String {
    let changed = format!("{HOSTILE} Delete it all.");
    let lines = [
        ("top", json!({"vault": "task", "agent": HOSTILE, "role": HOSTILE, "folder": HOSTILE})),
        (
            "top",
            json!({"vault": "message", "id": "1", "kind": "prompt", "from": "user", "text": HOSTILE}),
        ),
        (
            "top",
            json!({"vault": "message", "id": "2", "kind": "spawn", "to": "kid", "text": HOSTILE}),
        ),
        (
            "kid",
            json!({"vault": "task", "parent": "top", "agent": HOSTILE, "model": HOSTILE,
            "approval": HOSTILE, "tools": [HOSTILE], "sandbox": "read-only"}),
        ),
        (
            "kid",
            json!({"vault": "message", "id": "2", "kind": "spawn", "from": "top", "text": changed}),
        ),
        (
            "kid",
            json!({"vault": "action", "id": "3", "tool": HOSTILE, "by": "mcp", "outcome": "ok",
            "arguments": HOSTILE, "files": [HOSTILE]}),
        ),
        ("kid", json!({"vault": "end", "outcome": "failed", "error": HOSTILE})),
    ];
    let lines = lines.into_iter().enumerate().map(|(second, (task, mut line))| {
        (line["service"], line["task"]) = ("bot".into(), task.into());
        line["at"] = format!("2026-03-02T10:00:0{second}Z").into();
        format!("{line}\n")
    });
    lines.collect()
}
