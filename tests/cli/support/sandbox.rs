//! A scratch home, in which commands run with an empty environment and no terminal.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use age::secrecy::ExposeSecret;
use rusqlite::Connection;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Bundle, Log, Value, text};

pub const VAULT: &str = env!("CARGO_BIN_EXE_vault");

/// Commands run in the home folder, so their paths are relative to it. The vault is in `vault`,
/// and the operator's identity in `key`.
pub struct Sandbox {
    home: TempDir,
    variables: Vec<(&'static str, String)>,
}

impl Sandbox {
    /// A home with an identity, and no vault yet.
    pub fn bare() -> Self {
        let sandbox = Self { home: TempDir::new().unwrap(), variables: Vec::new() };
        sandbox.keygen("key");
        sandbox
    }

    /// A home with an empty vault.
    pub fn new() -> Self {
        let sandbox = Self::bare();
        sandbox.ok("init --identity key");
        sandbox
    }

    /// A home with these logs, all ingested.
    pub fn with(logs: &[Log]) -> Self {
        let sandbox = Self::new();
        sandbox.ingest(logs);
        sandbox
    }

    /// A home with this policy in force, and then these logs ingested.
    pub fn governed(policy: &str, logs: &[Log]) -> Self {
        let sandbox = Self::new();
        sandbox.apply(policy);
        sandbox.ingest(logs);
        sandbox
    }

    /// Sets a variable for every later command.
    pub fn set(&mut self, variable: &'static str, value: &str) {
        self.variables.push((variable, value.to_owned()));
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Writes logs where their clients would.
    pub fn put(&self, logs: &[Log]) {
        logs.iter().for_each(|log| self.write(&log.path, &log.bytes));
    }

    /// Writes a new age identity, and returns its recipient.
    pub fn keygen(&self, name: &str) -> String {
        let identity = age::pq::Identity::generate();
        self.write(name, identity.to_string().expose_secret());
        identity.to_public().to_string()
    }

    /// Any program, confined to this home.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.home.path()).env("TMPDIR", self.home.path());
        command.env("AUDIT_VAULT_DIR", self.path("vault")).envs(self.variables.iter().cloned());
        command.current_dir(self.home.path()).stdin(Stdio::null());
        command
    }

    /// `vault`, with arguments that are split at spaces except between single quotes.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(VAULT);
        for (index, part) in line.split('\'').enumerate() {
            match index % 2 {
                0 => command.args(part.split_whitespace()),
                _ => command.arg(part),
            };
        }
        command
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    /// Runs a command that must succeed, and returns its output.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.run(line).exits(0).text()
    }

    /// Runs a command that must exit with `code` and print nothing, and returns its complaint.
    #[track_caller]
    pub fn fails(&self, code: i32, line: &str) -> String {
        let run = self.run(line).exits(code);
        assert_eq!(run.text(), "", "`{line}` failed, and yet printed");
        run.stderr
    }

    /// Runs a command with `--json`.
    #[track_caller]
    pub fn rows(&self, line: &str) -> Vec<Value> {
        self.run(&format!("{line} --json")).exits(0).rows()
    }

    /// Runs a command that reports one line of JSON.
    #[track_caller]
    pub fn row(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).exits(0).row()
    }

    /// Writes logs, ingests the default folders, and returns the counts.
    #[track_caller]
    pub fn ingest(&self, logs: &[Log]) -> Value {
        self.put(logs);
        self.row("ingest")
    }

    /// Puts a policy in force.
    #[track_caller]
    pub fn apply(&self, policy: impl AsRef<[u8]>) -> Value {
        self.write("policy.toml", policy);
        self.row("policy apply policy.toml --identity key --yes")
    }

    /// Adds a reviewer, and returns their one-time code.
    #[track_caller]
    pub fn invite(&self, name: &str) -> String {
        text(&self.row(&format!("reviewer add {name} --identity key"))["code"])
    }

    pub fn hook(&self, event: impl ToString) -> Run {
        self.write("event", event.to_string());
        Run::of(self.command("hook claude").stdin(fs::File::open(self.path("event")).unwrap()))
    }

    /// Runs `act` while the database is missing.
    pub fn while_broken<T>(&self, act: impl FnOnce() -> T) -> T {
        let (database, aside) = (self.path("vault/vault.db"), self.path("aside"));
        fs::rename(&database, &aside).unwrap();
        let result = act();
        fs::rename(&aside, &database).unwrap();
        result
    }

    /// The latest entry of the trail.
    #[track_caller]
    pub fn last_event(&self) -> Value {
        self.rows("trail").pop().unwrap()
    }

    #[track_caller]
    pub fn show(&self, id: &str) -> Value {
        self.row(&format!("show {id}"))
    }

    /// Opens a task as the operator; options may follow the id.
    #[track_caller]
    pub fn open(&self, id: &str) -> Vec<Value> {
        self.rows(&format!("open {id} --identity key --reason test"))
    }

    /// The messages of a task's tree, each as `kind: text`, or `kind: state` if it has no text.
    #[track_caller]
    pub fn dialogue(&self, id: &str) -> Vec<String> {
        let line = |message: &Value| {
            let field = if message["text"].is_null() { "state" } else { "text" };
            format!("{}: {}", text(&message["kind"]), text(&message[field]))
        };
        self.open(&format!("{id} --tree")).iter().map(line).collect()
    }

    #[track_caller]
    pub fn transcript(&self, id: &str) -> Vec<u8> {
        self.run(&format!("open {id} --transcript --identity key --reason test")).exits(0).stdout
    }

    /// The lines of an export that is JSON Lines, from its format and any options.
    #[track_caller]
    pub fn export(&self, format: &str) -> Vec<Value> {
        self.run(&format!("export --format {format}")).exits(0).rows()
    }

    /// Exports a bundle to `bundle.tar`, and unpacks it.
    #[track_caller]
    pub fn bundle(&self, options: &str) -> Bundle {
        self.ok(&format!("export --format bundle --out bundle.tar {options}"));
        Bundle::unpack(&self.read("bundle.tar"))
    }

    /// The key that checks checkpoints, proofs and bundles.
    #[track_caller]
    pub fn signer(&self) -> String {
        self.ok("checkpoint --signer").trim().to_owned()
    }

    /// Decrypts an age file with the identity in this file.
    pub fn decrypt(&self, identity: &str, file: &[u8]) -> Result<Vec<u8>, age::DecryptError> {
        let identities = age::IdentityFile::from_buffer(&*self.read(identity)).unwrap();
        let (identities, mut plaintext) = (identities.into_identities().unwrap(), Vec::new());
        let mut reader =
            age::Decryptor::new(file)?.decrypt(identities.iter().map(|id| &**id as _))?;
        reader.read_to_end(&mut plaintext)?;
        Ok(plaintext)
    }

    /// All that the vault says of its tasks, less what depends on chance or on ledger order.
    pub fn contents(&self) -> Vec<Value> {
        let describe = |listed: &Value| {
            let id = text(&listed["id"]);
            let mut task = self.show(&id);
            let mut messages = self.open(&id);
            for message in &mut messages {
                let fields = message.as_object_mut().unwrap();
                fields.retain(|field, _| {
                    !matches!(&**field, "hash" | "salt" | "entry" | "other_entry")
                });
            }
            task["messages"] = messages.into();
            for file in task["files"].as_array_mut().unwrap() {
                file["entries"].take();
            }
            task
        };
        self.rows("list").iter().map(describe).collect()
    }

    /// Runs a command as if the disk were full once any file has this many blocks of 512 bytes.
    pub fn run_on_full_disk(&self, blocks: u64, line: &str) -> Run {
        let script = format!(r#"trap '' XFSZ; ulimit -f {blocks}; exec "$0" {line}"#);
        Run::of(self.program("/bin/sh").args(["-c", &script, VAULT]))
    }

    /// The database, as anyone who can write to the disk has it.
    pub fn sql(&self) -> Connection {
        Connection::open(self.path("vault/vault.db")).unwrap()
    }

    /// Whether any file of the vault's folder holds these bytes.
    pub fn leaks(&self, needle: impl AsRef<[u8]>) -> bool {
        let files = files_below(&self.path("vault"));
        files.iter().any(|file| contains(fs::read(file).unwrap(), &needle))
    }
}

/// A command that has ended.
pub struct Run {
    command: String,
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self::ended(command, output)
    }

    /// Has no `code` unless it ended by itself in that time.
    pub fn killed_after(command: &mut Command, delay: Duration) -> Self {
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        if delay < Duration::MAX {
            std::thread::sleep(delay);
            process.kill().unwrap();
        }
        Self::ended(command, process.wait_with_output().unwrap())
    }

    fn ended(command: &Command, output: Output) -> Self {
        Self {
            command: format!("{:?}", command.get_args().collect::<Vec<_>>()),
            code: output.status.code(),
            stdout: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.command, self.stderr);
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8(self.stdout.clone()).unwrap()
    }

    pub fn rows(&self) -> Vec<Value> {
        self.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn row(&self) -> Value {
        let [row] = self.rows().try_into().expect("one line of JSON");
        row
    }
}

pub fn contains(haystack: impl AsRef<[u8]>, needle: impl AsRef<[u8]>) -> bool {
    memchr::memmem::find(haystack.as_ref(), needle.as_ref()).is_some()
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}
