//! Two small trees that between them have most of what a log can hold.

use super::{Claude, Codex, Log, json};

/// The password in the Claude Code brief.
pub const SECRET: &str = "maple-Rivet-7305";
pub const BRIEF: &str = "Audit the invoices. The database password is maple-Rivet-7305.";
/// Only in a tool's output, and so only in a transcript.
pub const TOOL_OUTPUT: &str = "seventeen quokkas reconciled";

/// A root in project `shop` at 09:00, and its child `/root/tester`, whose brief is encrypted.
pub fn codex() -> [Log; 2] {
    let mut root = Codex::root(9);
    let mut child = root.prompt("Fix the checkout.").spawn("tester", Codex::CIPHERTEXT);
    child.turn().receive("NEW_TASK", &root, Codex::CIPHERTEXT);
    child.shell("make test", 0, TOOL_OUTPUT).tokens(40, 40).reply("Tests pass: 通过 ✓");
    root.receive("FINAL_ANSWER", &child, "Tests pass: 通过 ✓");
    root.tokens(70, 70).reply("The checkout works.");
    [root.log(), child.log()]
}

/// A session in project `billing` at 14:00, and its `reviewer`, whose brief holds [`SECRET`].
pub fn claude() -> [Log; 2] {
    let mut root = Claude::session(14);
    let mut child = root.agent("a5e1f00d5e1f00d01");
    root.user("Check the invoices.").spawn("toolu_1", BRIEF);
    child.user(BRIEF).call("toolu_2", "Bash", json!({"command": "make audit"}));
    child.result("toolu_2", TOOL_OUTPUT, json!({})).reply("Two invoices are wrong.");
    root.report("toolu_1", &child, "Two invoices are wrong.").reply("I found two mistakes.");
    [root.log(), child.log()]
}

/// The Codex root and child, then the Claude Code root and child.
pub fn all() -> [Log; 4] {
    let ([a, b], [c, d]) = (codex(), claude());
    [a, b, c, d]
}

/// Sessions whose tool output hardly compresses, so that recording them takes time and space.
pub fn bulky(sessions: u32, calls: u32) -> Vec<Log> {
    let mut random = fastrand::Rng::with_seed(1);
    let session = |hour| {
        let mut root = Codex::root(hour);
        root.prompt("Dump the tables.");
        for _ in 0..calls {
            let noise: String = (0..16_000).map(|_| random.alphanumeric()).collect();
            root.shell("make dump", 0, &noise);
        }
        root.reply("Dumped.").log()
    };
    (0..sessions).map(session).collect()
}

/// Texts that would break out of a diagram's label, or be read as markup within it.
pub const HOSTILE_LABELS: [&str; 6] = [
    r#"a"]; evil -> x [label="\"#,
    r#"a"] --> evil["\N \l"#,
    "<b>x</b> &amp; #35; `*y*`",
    "%%{init}%% $$x$$ fa:fa-car",
    "turn direction TB now",
    "两 | {a} end; click",
];

/// A root with a child for each of [`HOSTILE_LABELS`], which is its brief.
pub fn hostile_tree() -> Vec<Log> {
    let mut root = Codex::root(9);
    root.prompt("Go\u{1b}[2J\u{202e}.");
    let brief = |(nth, label)| {
        let mut child = root.spawn(&format!("child{nth}"), label);
        child.turn().receive("NEW_TASK", &root, label).reply("Done.").log()
    };
    let children: Vec<_> = HOSTILE_LABELS.into_iter().enumerate().map(brief).collect();
    [vec![root.log()], children].concat()
}

/// The logs of `vault demo`, whose ids the docs use, where their clients would keep them.
pub fn demo() -> [Log; 5] {
    const SESSION: &str = "5d0c7a52-1b7e-4c1d-9f43-6a2e8b90c311";

    let project = ".claude/projects/-home-dev-storefront";
    let agent = |id| (id, format!("{project}/{SESSION}/subagents/agent-{id}.jsonl"));
    let thread = |id| (id, format!(".codex/sessions/2026/12/14/rollout-{id}.jsonl"));
    let places = [
        ("claude-session", (SESSION, format!("{project}/{SESSION}.jsonl"))),
        ("claude-lead", agent("a1c4e9d27b05f3a68")),
        ("claude-tester", agent("a7f20b6c93d14e855")),
        ("codex-root", thread("01a27400-1000-7a00-8a00-3c5e7d9f1b20")),
        ("codex-child", thread("01a27400-3000-7b00-9b00-84d2f6a0c7e1")),
    ];
    places.map(|(name, (id, path))| {
        let file = format!("{}/src/cli/demo/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
        Log::new(id, path).holding(std::fs::read(file).unwrap())
    })
}
