//! What the fuzzer in `fuzz/` calls. A target panics if its input breaks a promise.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use crate::charter::Authority;
use crate::fleet::{Code, Parcel};
use crate::gate::{self, Gate, Intent, RecoveryKey};
use crate::ingest::{self, Drafter};
use crate::ledger::{Entry, Proof, PublicKey};
use crate::model::{Act, Client, Id};
use crate::ops::{self, Operation, Session};
use crate::policy::Policy;
use crate::redact::{Clear, Redactor, holds_credential};
use crate::seal::Sealer;
use crate::source::{
    self, CallReader, Calls, HookEvent, Identified, Line, Lines, Observations, Place, split_records,
};
use crate::verify::verify;
use crate::{ErrorKind, Vault, backup, export, link};

/// Parts one file of an input from the next, so that a parent and its child can meet.
const NEXT_FILE: u8 = 0x1e;

/// Runs the target of this name.
pub fn run(target: &str, input: &[u8]) {
    let text = || String::from_utf8_lossy(input);
    match target {
        "codex" | "claude" | "a2a" | "otlp-json" | "otlp-protobuf" | "custom" => {
            logs("log.jsonl", input);
        }
        "plugin" => logs("task-1.json", input),
        "handoff" => logs("handoff.md", input),
        "hook" => hook(&text()),
        "policy" => policy(&text()),
        "redactor" => redactor(&text()),
        "batch" => batch(input),
        "evidence" => evidence(input),
        "vault" => whole_vault(input),
        _ => panic!("there is no target called {target}"),
    }
}

/// An empty vault, made once.
struct Scratch {
    folder: PathBuf,
    key: RecoveryKey,
    authority: Authority,
}

static SCRATCH: LazyLock<Scratch> = LazyLock::new(|| {
    let (folder, key) = (tempfile::tempdir().expect("a folder").keep(), RecoveryKey::generate());
    let locks = || Ok(vec![("key", key.lock())]);
    let vault = gate::create(&folder.join("empty"), &folder.join("keyring"), locks);
    let authority = vault.and_then(|vault| Authority::new(vault.charter()?)).expect("a vault");
    Scratch { folder, key, authority }
});

impl Scratch {
    fn file(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.folder.join(name);
        fs::write(&path, bytes).expect("room");
        path
    }

    fn folder(&self, name: &str) -> PathBuf {
        let path = self.folder.join(name);
        let _ = fs::remove_dir_all(&path);
        crate::os::create_folders(&path).expect("room");
        path
    }

    fn copy(&self, from: &str, to: &str) -> PathBuf {
        let copy = self.folder(to);
        for file in fs::read_dir(self.folder.join(from)).expect("a folder").flatten() {
            fs::copy(file.path(), copy.join(file.file_name())).expect("room");
        }
        copy
    }
}

fn logs(name: &str, input: &[u8]) {
    let files = input.split(|byte| *byte == NEXT_FILE);
    draft_and_link(files.flat_map(|bytes| observe(&SCRATCH.file(name, bytes), bytes)));
}

/// What a file says, by the task that says it.
fn observe(path: &Path, bytes: &[u8]) -> Vec<(Id, Observations)> {
    let (mut reader, mut calls) = (CallReader::default(), Calls::of(&[]));
    reader.push("log.jsonl", bytes, &mut calls);
    let captures = match source::identify(path) {
        Ok(Identified::Log(mut log)) => {
            if let Some(parser) = &mut log.parser {
                each_line(bytes, |line| line.parse(parser.as_mut(), &mut log.observed));
                assert!(parser.save().is_none_or(|saved| parser.restore(&saved)));
            }
            return vec![(log.task.id, log.observed)];
        }
        Ok(Identified::Stream(mut splitter)) => {
            let mut captures = Vec::new();
            each_line(bytes, |line| {
                if let Line::Whole(line) = line {
                    split_records(line, |record| drop(splitter.record(record, &mut captures)));
                }
            });
            splitter.finish(&mut captures);
            captures
        }
        Ok(Identified::Captures(captures) | Identified::Damaged(captures, _)) => captures,
        _ => Vec::new(),
    };
    captures.into_iter().map(|capture| (capture.task.id, capture.observed)).collect()
}

fn each_line(bytes: &[u8], mut each: impl FnMut(Line<'_>)) {
    let mut lines = Lines::default();
    lines.push(bytes, &mut each);
    lines.finish(true, each);
}

/// Whatever was observed must be stored in a form that can be read back, and must link.
fn draft_and_link(observed: impl Iterator<Item = (Id, Observations)>) {
    static POLICY: LazyLock<Policy> =
        LazyLock::new(|| Policy::parse("defaults.content = 'none'").expect("a policy"));
    static SEALER: LazyLock<Sealer> =
        LazyLock::new(|| Sealer::new(&SCRATCH.authority.charter).expect("a key"));

    let (project, mut drafts) = (POLICY.project(POLICY.name("shop")), Vec::new());
    for (witness, observed) in observed {
        let mut drafter = Drafter::new(&SEALER, &project, witness, 0, Default::default());
        drafter.draft(observed, true, 1, &mut drafts).expect("drafts");
    }
    let stored = drafts.into_iter().zip(0..).map(|(draft, index)| Entry {
        index,
        leaf: read_back(&draft.leaf),
        detail: draft.detail.map(|json| serde_json::from_str(&json).expect("its own detail")),
    });
    read_back(&link::link(&stored.collect::<Vec<_>>(), |_| None).tasks);
}

fn read_back<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).expect("JSON")).expect("its own JSON")
}

fn hook(text: &str) {
    for client in [Client::Codex, Client::Claude] {
        let events = text.lines().filter_map(|line| HookEvent::parse(client, line).ok()?);
        draft_and_link(events.map(|event| (event.task.id, event.observed)));
    }
}

fn policy(text: &str) {
    let Ok(policy) = Policy::parse(text) else { return };
    let place = Place { folder: text.lines().next().map(Into::into), ..Place::default() };
    policy.project(policy.assign(&place)).redactor.summary(text);
}

fn redactor(text: &str) {
    static REDACTOR: LazyLock<Redactor> =
        LazyLock::new(|| Redactor::with_terms(&["Falcon".into(), "große Sache".into()]));

    let methods: [fn(&Redactor, &str) -> Clear; 5] =
        [Redactor::summary, Redactor::note, Redactor::label, Redactor::path, Redactor::identifier];
    for method in methods {
        let clear = method(&REDACTOR, text);
        assert_eq!(method(&REDACTOR, clear.as_str()), clear);
        assert_eq!(crate::text::escape(clear.as_str(), &[]), clear.as_str());
    }
    let masked = REDACTOR.mask(text);
    assert_eq!(REDACTOR.mask(&masked), masked);
    let is_object = |text| serde_json::from_str::<serde_json::Map<_, _>>(text).is_ok();
    assert!(!is_object(text) || is_object(&masked), "masking broke JSON: {masked}");
    holds_credential(text);
}

/// Nothing that the centre takes from a host may spoil its vault.
fn batch(input: &[u8]) {
    let host = "laptop".parse().expect("a name");
    let Ok(mut parcels) = Parcel::read_all(input) else { return };
    if ingest::vet(&mut parcels, &host, &SCRATCH.authority, Clear::clone).is_err() {
        return;
    }
    let vault = Vault::open(&SCRATCH.copy("empty", "vault")).expect("a vault");
    let mut writer = vault.write().expect("a writer");
    ingest::file(vault.store(), &mut writer, &host, parcels, |id| id).expect("filing");
    writer.commit().expect("a commit");
    read_everything(&Session::local(&vault, None));
    verify(vault.folder(), &[]).expect("a sound vault");
}

/// Bundles, backups, proofs, checkpoints and join codes. `FUZZ_SIGNER` signed the seeds.
fn evidence(input: &[u8]) {
    static SIGNER: LazyLock<PublicKey> = LazyLock::new(|| {
        env::var("FUZZ_SIGNER").ok().and_then(|key| key.parse().ok()).expect("a key")
    });

    let (text, file) = (String::from_utf8_lossy(input), SCRATCH.file("evidence", input));
    drop(export::bundle::check(&file, &SIGNER));
    drop(backup::unpack(&file, &SCRATCH.folder("unpacked")));
    Proof::parse(&text).and_then(|proof| proof.check(&SIGNER));
    SIGNER.open_checkpoint(&SIGNER.name(), &text);
    drop((text.parse::<Code>(), text.parse::<PublicKey>()));
}

/// Any logs, all the way into a vault and out again.
fn whole_vault(input: &[u8]) {
    let (vault, logs) = (SCRATCH.copy("empty", "vault"), SCRATCH.folder("logs"));
    for (nth, bytes) in input.split(|byte| *byte == NEXT_FILE).enumerate() {
        SCRATCH.file(&format!("logs/{nth}.jsonl"), bytes);
    }
    let vault = Vault::open(&vault).expect("a vault");
    let request = ingest::Request { paths: vec![logs], ..Default::default() };
    ingest::ingest(&vault, &request, &()).expect("an ingest");
    let (keyring, lock) = (SCRATCH.copy("keyring", "keys"), Ok(SCRATCH.key.lock()));
    let gate = Gate::unlock(&vault, &keyring, lock, Intent::to(Act::Open)).expect("a gate");
    let session = Session::local(&vault, Some(&gate));
    for task in read_everything(&session) {
        let explain = ops::Explain { task, reason: Some("Fuzzing".into()), break_glass: false };
        // A transcript may quote a task outside the request.
        let explained = explain.gather(&session).err();
        assert!(explained.as_ref().is_none_or(|it| it.kind == ErrorKind::Refused), "{explained:?}");
    }
    verify(vault.folder(), &[]).expect("a sound vault");
}

/// Returns the tasks' ids.
fn read_everything(session: &Session<'_>) -> Vec<String> {
    let tasks = ops::List::default().gather(session).expect("a list");
    let ids: Vec<_> = tasks.iter().map(|task| task.id.to_string()).collect();
    for task in &ids {
        ops::Show { task: task.clone() }.gather(session).expect("a task");
        let explain = ops::Explain { task: task.clone(), reason: None, break_glass: false };
        explain.gather(session).expect("an explanation");
    }
    ops::Check::default().gather(session).expect("findings");
    ids
}
