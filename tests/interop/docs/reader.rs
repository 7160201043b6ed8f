//! Someone who types in the commands of one page, in order, each in a scratch home.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::{env, thread};

use super::markdown::{Page, Shown};
use crate::support::*;

/// All that is on the `PATH` beside `vault`, so that no page can reach this machine's own agents.
const PROGRAMS: [&str; 5] = ["curl", "dot", "jq", "mkdir", "mv"];
const LISTENERS: [&str; 3] = ["vault serve", "vault console", "vault record"];

/// There is no terminal, so `--yes` answers the questions. Variables last from one line to the next.
const PRELUDE: &str = r#"set -aeo pipefail
vault() { command vault --yes "$@"; }
[[ ! -f ~/.variables ]] || . ~/.variables
"#;

/// Fails the test if it is dropped with commands that it has neither run nor been told to skip.
pub struct Reader {
    page: String,
    left: VecDeque<Shown>,
    swaps: Vec<(String, String)>,
}

impl Reader {
    pub fn of(page: &Page) -> Self {
        Self { page: page.name.clone(), left: page.commands().into(), swaps: Vec::new() }
    }

    /// Types something else for a placeholder, another host or a system path, from now on.
    pub fn swap(&mut self, shown: &str, typed: impl ToString) {
        let is_shown = self.left.iter().any(|next| next.command.contains(shown));
        assert!(is_shown, "{}: no command that is left has `{shown}`", self.page);
        self.swaps.retain(|(earlier, _)| earlier != shown);
        self.swaps.push((shown.to_owned(), typed.to_string()));
    }

    /// Runs the commands up to and including the next that has `words`. Returns what that printed.
    #[track_caller]
    pub fn run(&mut self, home: &Sandbox, words: &str) -> String {
        self.expect(0, home, words).text()
    }

    /// The same, where the last is meant to exit with `code`.
    #[track_caller]
    pub fn expect(&mut self, code: i32, home: &Sandbox, words: &str) -> Run {
        let shown = self.reach(home, words);
        self.enter(home, &shown, code)
    }

    /// The same, where the last is a server. It gets a free loopback port, unless a swap places it.
    #[track_caller]
    pub fn start<'a>(&mut self, home: &'a Sandbox, words: &str) -> Server<'a> {
        let line = self.reach(home, words).command;
        let listen = if line.contains("--listen") { "" } else { "--listen 127.0.0.1:0" };
        let line = self.typed(line.split(" #").next().unwrap());
        let mut command = shell(home, &format!("exec {line} {listen} --json"));
        let (mut process, mut ready) =
            (command.stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut ready).unwrap();
        let ready: Value = serde_json::from_str(&ready).expect(&line);
        Server::adopt(home, process, text(&ready["url"]))
    }

    /// The same, where the last goes on until it is stopped. Returns its first line.
    #[track_caller]
    pub fn glimpse(&mut self, home: &Sandbox, words: &str) -> String {
        let line = self.reach(home, words).command;
        let mut command = shell(home, &format!("exec {}", self.typed(&line)));
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let first = BufReader::new(process.stdout.as_mut().unwrap()).lines().next();
        process.kill().and_then(|()| process.wait()).unwrap();
        first.expect(&line).unwrap()
    }

    /// Runs all that is left.
    #[track_caller]
    pub fn finish(&mut self, home: &Sandbox) {
        while let Some(shown) = self.left.pop_front() {
            self.enter(home, &shown, 0);
        }
    }

    /// Leaves out each command that has `words`.
    #[track_caller]
    pub fn skip(&mut self, words: &str, because: &str) {
        let before = self.left.len();
        self.left.retain(|shown| !shown.command.contains(words));
        assert!(self.left.len() < before, "{}: no command has `{words}`", self.page);
        println!("{}: `{words}` is not run here: {because}", self.page);
    }

    /// Leaves out all that is left.
    pub fn skip_all(&mut self, because: &str) {
        self.left.clear();
        println!("{} is not run here: {because}", self.page);
    }

    #[track_caller]
    fn reach(&mut self, home: &Sandbox, words: &str) -> Shown {
        while let Some(shown) = self.left.pop_front() {
            if shown.command.contains(words) {
                return shown;
            }
            self.enter(home, &shown, 0);
        }
        panic!("{}: no command that is left has `{words}`", self.page);
    }

    #[track_caller]
    fn enter(&self, home: &Sandbox, shown: &Shown, code: i32) -> Run {
        let Shown { command, output } = shown;
        let listens = LISTENERS.iter().any(|listener| command.contains(listener));
        assert!(!listens, "{}: `{command}` listens, so it needs Reader::start", self.page);
        let script = format!("{}\nexport -p >~/.variables", self.typed(command));
        let run = Run::of(&mut shell(home, &script)).exits(code);
        assert!(output.is_empty() || run.text() == *output, "`{command}` gave:\n{}", run.text());
        run
    }

    /// The command with its swaps made. Nothing else in it may point out of the scratch home.
    #[track_caller]
    fn typed(&self, command: &str) -> String {
        let unswapped = self
            .swaps
            .iter()
            .fold(command.to_owned(), |rest, (shown, _)| rest.replace(shown, "swapped"));
        if let Some(place) = place_outside(&unswapped) {
            panic!("{}: `{command}` names `{place}`, so it needs Reader::swap", self.page);
        }
        self.swaps
            .iter()
            .fold(command.to_owned(), |line, (shown, typed)| line.replace(shown, typed))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if let Some(Shown { command, .. }) = self.left.front().filter(|_| !thread::panicking()) {
            panic!("{}: `{command}` was neither run nor skipped with a reason", self.page);
        }
    }
}

/// The first word that is an address, or a path that may leave the home.
fn place_outside(command: &str) -> Option<&str> {
    command.split([' ', '=', '\'', '"', '<', '>', '(', ')']).find(|word| {
        let has_port = word.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let is_others_home = word.starts_with('~') && !word.starts_with("~/");
        let climbs = word.split('/').any(|part| part == "..");
        word.starts_with('/') || word.contains(":/") || has_port || is_others_home || climbs
    })
}

fn shell(home: &Sandbox, script: &str) -> Command {
    let (bin, path) = (home.path(".bin"), env::var_os("PATH").unwrap());
    let find = |name| env::split_paths(&path).map(|at| at.join(name)).find(|file| file.is_file());
    if std::fs::create_dir(&bin).is_ok() {
        symlink(VAULT, bin.join("vault")).unwrap();
        PROGRAMS.iter().for_each(|name| symlink(find(name).expect(name), bin.join(name)).unwrap());
    }
    let mut command = home.program(find(&"bash").unwrap().to_str().unwrap());
    command.env("PATH", bin).env_remove("AUDIT_VAULT_DIR");
    command.args(["-c", &format!("{PRELUDE}{script}")]);
    command
}

#[test]
fn hosts_and_system_paths_are_noticed() {
    for place in ["/etc/x", "unix:/run/x", "0.0.0.0:7447", "https://example.org", "../x", "~root"] {
        for command in [format!("vault x {place}"), format!("export X='{place}'")] {
            assert_eq!(place_outside(&command), Some(place));
        }
    }
    assert_eq!(place_outside("vault open 9f8c --out ~/.codex --reason 'INC-42: why?'"), None);
}

#[test]
#[should_panic = "`vault status` was neither run nor skipped"]
fn a_command_that_is_left_out_fails() {
    Reader::of(&Page {
        name: "new.md".into(),
        text: "1. Run:\n\n   ```sh\n   vault status\n   ```\n".into(),
    });
}
