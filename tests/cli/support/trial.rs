//! Every command that writes, ready to be run again and again from one state under some fault.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use super::sample::{self, BRIEF, SECRET, TOOL_OUTPUT};
use super::{Log, Run, Sandbox, Server, VAULT, contains, files_below, having, json};

/// A command, and the state that it starts from.
pub struct Trial<'a> {
    pub name: &'static str,
    pub sandbox: &'a Sandbox,
    line: String,
    /// Whether it has done its work. Panics if it has left something in between.
    is_done: &'a dyn Fn() -> bool,
    /// Makes a new start, where a server remembers the last one.
    renew: Option<&'a dyn Fn()>,
    start: Vec<(PathBuf, Vec<u8>)>,
    is_untouched_checked: Cell<bool>,
}

/// Hands over each trial, or those that `FAULT_COMMANDS` lists with commas between.
pub fn each_trial(each: impl Fn(&Trial<'_>)) {
    let chosen = std::env::var("FAULT_COMMANDS").ok();
    let each = |trial: Trial<'_>| {
        if chosen.as_ref().is_none_or(|names| names.split(',').any(|name| name == trial.name)) {
            each(&trial);
        }
        trial.put_back();
    };
    let logs = sample::all();
    recording(&each, &logs);
    let sandbox = Sandbox::governed("[projects.billing]\nretain = '1d'", &logs);
    governing(&each, &sandbox);
    reading(&each, &sandbox, &logs);
    removing(&each, &sandbox, &logs);
    keys(&each, &sandbox);
    pushing(&each, &logs);
}

fn recording(each: &dyn Fn(Trial<'_>), logs: &[Log]) {
    let home = &Sandbox::bare();
    each(Trial::new("init", home, "init", &|| home.path("vault/vault.db").exists()));
    home.ok("init --identity key");
    home.put(logs);
    let rows = Sandbox::with(logs).sealed_rows();
    let is_whole = || home.sealed_rows() == rows && home.rows("list").len() == logs.len();
    each(Trial::new("ingest", home, "ingest", &is_whole));

    let has_brief = || home.ok("list --json").contains("Audit the invoices");
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": "s1", "cwd": "/srv/shop",
        "tool_name": "Agent", "tool_use_id": "toolu_1", "tool_input": {"prompt": BRIEF},
    });
    home.write("input", event.to_string());
    each(Trial::new("hook", home, "hook claude", &|| home.sealed_rows() == 1));
    let line = json!({
        "vault": "message", "service": "bot", "task": "t1", "at": "2027-01-02T10:00:00Z",
        "id": "1", "kind": "prompt", "from": "user", "text": BRIEF,
    });
    home.write("input", line.to_string());
    each(Trial::new("ingest -", home, "ingest -", &has_brief));

    home.write(".claude/settings.json", r#"{"theme": "dark"}"#);
    let is_connected = || {
        let settings: super::Value =
            serde_json::from_slice(&home.read(".claude/settings.json")).unwrap();
        assert_eq!(settings["theme"], "dark");
        settings["hooks"].is_object()
    };
    each(Trial::new("connect", home, "connect claude", &is_connected));
    home.ok("connect claude --yes");
    each(Trial::new("disconnect", home, "disconnect", &|| !is_connected()));
}

fn governing(each: &dyn Fn(Trial<'_>), home: &Sandbox) {
    home.write("policy.toml", "[defaults]\napprovals = 2");
    home.invite("bob");
    home.host_code("runner");
    home.ok("hold add shop --reason Suit --identity key");
    for (name, line, listing, word, is_wanted) in [
        ("policy apply", "policy apply policy.toml", "policy show", "approvals = 2", true),
        ("reviewer add", "reviewer add alice", "reviewer list", "alice", true),
        ("reviewer remove", "reviewer remove bob", "reviewer list", "bob", false),
        ("hold add", "hold add billing --reason Audit", "hold list", "Audit", true),
        ("hold release", "hold release shop --reason Over", "hold list", "Suit", false),
        ("host add", "host add laptop", "host list", "laptop", true),
        ("host remove", "host remove runner", "host list", "invited", false),
    ] {
        each(Trial::new(name, home, line, &|| home.ok(listing).contains(word) == is_wanted));
    }
    home.ok("hold release shop --reason Over --identity key");
}

fn reading(each: &dyn Fn(Trial<'_>), home: &Sandbox, logs: &[Log]) {
    let is_logged = |action: &str| !having(&home.rows("trail"), "action", action).is_empty();
    let (child, out) = (&logs[3], home.path("out"));
    let is_out = || {
        let files = if out.exists() { files_below(&out) } else { Vec::new() };
        assert!(files.is_empty() || is_logged("open"), "plain text with no entry");
        let copy = fs::read(out.join(child.path.trim_start_matches(".claude/")));
        copy.is_ok_and(|copy| copy == child.bytes || panic!("half a transcript"))
            && files.len() == 1
    };
    let line = format!("open {} --transcript --out out --reason test", child.id);
    each(Trial::new("open", home, &line, &is_out));

    let check = format!("verify --bundle bundle.tar --signer {}", home.signer());
    let is_exported = || {
        home.path("bundle.tar").exists() && {
            home.ok(&check);
            is_logged("export")
        }
    };
    each(Trial::new("export", home, "export --format bundle --out bundle.tar", &is_exported));

    let is_backed_up = || {
        home.path("backup.tar").exists() && {
            home.ok("restore backup.tar --vault copy --identity key --yes");
            true
        }
    };
    each(Trial::new("backup", home, "backup backup.tar", &is_backed_up));

    home.ok("backup earlier.tar --identity key");
    let bare = &Sandbox::bare();
    ["key", "earlier.tar"].iter().for_each(|name| bare.write(name, home.read(name)));
    let is_restored =
        || bare.path("vault/vault.db").exists() && bare.sealed_rows() == home.sealed_rows();
    each(Trial::new("restore", bare, "restore earlier.tar", &is_restored));
}

fn removing(each: &dyn Fn(Trial<'_>), home: &Sandbox, logs: &[Log]) {
    let is_erased = || {
        let mut states = super::column(&home.open(&format!("{} --tree", logs[2].id)), "state");
        states.dedup();
        assert!(states == ["readable"] || states == ["erased"], "{states:?}");
        states == ["erased"] && !home.leaks("Audit the invoices")
    };
    each(Trial::new("prune", home, "prune", &is_erased));
    each(Trial::new("erase", home, &format!("erase {} --reason test", logs[2].id), &is_erased));
    let is_swept = || logs.iter().all(|log| !home.path(&log.path).exists());
    each(Trial::new("sweep", home, "sweep --older-than 30d", &is_swept));
}

fn keys(each: &dyn Fn(Trial<'_>), home: &Sandbox) {
    let is_a_way = |name: &str| {
        let is_listed = home.ok("key list").contains(name);
        let check = home.run(&format!("key check --identity {name}"));
        assert_eq!(check.code == Some(0), is_listed, "{}", check.stderr);
        is_listed
    };
    home.ok("key add spare --recovery spare --identity key");
    let add = format!("key add guest --recipient {}", home.keygen("guest"));
    each(Trial::new("key add", home, &add, &|| is_a_way("guest")));
    each(Trial::new("key remove", home, "key remove spare", &|| !is_a_way("spare")));
    let is_rotated = || {
        let keyring = home.decrypt("spare", &home.read("vault/keyring/spare.age")).unwrap();
        let sql = "SELECT min(generation) FROM sealed";
        is_a_way("spare")
            && home.sql().query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap() > 0
            && String::from_utf8(keyring).unwrap().matches("AGE-SECRET-KEY").count() == 1
    };
    each(Trial::new("key rotate", home, "key rotate", &is_rotated));

    // Each use of a passphrase takes scrypt a second, so this one runs only when it is named.
    if std::env::var("FAULT_COMMANDS").is_ok_and(|names| names.contains("key passwd")) {
        ["old", "new"].iter().for_each(|age| home.write(age, format!("the {age} passphrase")));
        home.ok("key add --new-passphrase-file old --identity key");
        let is_changed = || {
            home.run("key check --passphrase-file new").code == Some(0)
                || home.ok("key check --passphrase-file old").is_empty()
        };
        each(Trial::new("key passwd", home, "key passwd --new-passphrase-file new", &is_changed));
    }
}

fn pushing(each: &dyn Fn(Trial<'_>), logs: &[Log]) {
    let (centre, host) = (Sandbox::new(), &Sandbox::bare());
    let server = Server::start(&centre);
    let join = format!("join {} --code {}", server.url, centre.host_code("runner --reusable"));
    let has_joined = || host.path("vault/vault.db").exists() && !host.ok("push").is_empty();
    each(Trial::new("join", host, &join, &has_joined));

    host.put(logs);
    let (rows, due) = (Sandbox::with(logs).sealed_rows(), Cell::new(0));
    let join_afresh = || {
        let _ = fs::remove_dir_all(host.path("vault"));
        due.set(centre.sealed_rows() + rows);
        host.ok(&join);
        host.ok("ingest");
    };
    let is_pushed = || {
        let (here, there) = (host.sealed_rows(), centre.sealed_rows());
        assert!(there == due.get() || there < due.get() && here == rows, "{here} and {there}");
        here == 0
    };
    each(Trial { renew: Some(&join_afresh), ..Trial::new("push", host, "push", &is_pushed) });
    centre.ok("verify");
}

impl<'a> Trial<'a> {
    fn new(
        name: &'static str,
        sandbox: &'a Sandbox,
        line: &str,
        is_done: &'a dyn Fn() -> bool,
    ) -> Self {
        let (line, start) = (format!("{line} --identity key --yes"), snapshot(sandbox));
        Self {
            name,
            sandbox,
            line,
            is_done,
            renew: None,
            start,
            is_untouched_checked: false.into(),
        }
    }

    /// Goes back to the start.
    pub fn reset(&self) {
        self.renew.map_or_else(|| self.put_back(), |renew| renew());
    }

    /// The command, as the last arguments of `wrapper` if that names a program.
    pub fn command(&self, wrapper: &[&str]) -> Command {
        let words = [wrapper, &[VAULT], &self.line.split(' ').collect::<Vec<_>>()].concat();
        let mut command = self.sandbox.program(words[0]);
        command.args(&words[1..]).env("PATH", "/usr/bin:/bin");
        if let Ok(input) = File::open(self.sandbox.path("input")) {
            command.stdin(input);
        }
        command
    }

    /// Checks what a run left: work that it acknowledged is done, any other can be finished by
    /// running it again, nothing leaked, and the vault verifies.
    pub fn judge(&self, run: &Run, fault: &str) {
        // Shown only if the test fails.
        println!("{}, {fault}: {:?} {}", self.name, run.code, run.stderr);
        assert!(matches!(run.code, None | Some(0 | 1 | 2 | 3 | 5)), "a crash or a false alarm");
        let now = snapshot(self.sandbox);
        let is_untouched = run.code != Some(0) && self.renew.is_none() && now == self.start;
        if is_untouched && self.is_untouched_checked.replace(true) {
            return;
        }
        for file in now.iter().filter(|file| !self.start.contains(file)) {
            let is_plain = [SECRET, TOOL_OUTPUT, "AGE-SECRET-KEY"].map(|it| contains(&file.1, it));
            let is_asked_for = file.0.starts_with(self.sandbox.path("out"));
            assert!(is_asked_for || is_plain == [false; 3], "{:?} leaks", file.0);
        }
        if !(self.is_done)() {
            assert_ne!(run.code, Some(0), "it acknowledged what it did not do");
            self.finish();
            assert!((self.is_done)(), "a second run did not finish it");
        }
        let is_host = !self.sandbox.path("vault/keyring").exists();
        self.sandbox.ok(if is_host { "verify" } else { "verify --deep --identity key" });
    }

    fn finish(&self) {
        let again = Run::of(&mut self.command(&[]));
        if again.stderr.contains("that did not finish") {
            fs::remove_dir_all(self.sandbox.path("vault")).unwrap();
            Run::of(&mut self.command(&[])).exits(0);
        } else if again.stderr.contains("push again") {
            // The first run's batch landed in the middle of the second.
            Run::of(&mut self.command(&[])).exits(0);
        } else {
            again.exits(0);
        }
    }

    /// Files come back old enough to be swept.
    fn put_back(&self) {
        for file in fs::read_dir(self.sandbox.path("")).unwrap().map(|file| file.unwrap().path()) {
            fs::remove_file(&file).or_else(|_| fs::remove_dir_all(&file)).unwrap();
        }
        for (path, bytes) in &self.start {
            self.sandbox.write(path, bytes);
            File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
    }
}

fn snapshot(sandbox: &Sandbox) -> Vec<(PathBuf, Vec<u8>)> {
    let files = files_below(&sandbox.path("")).into_iter();
    files.filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
}
