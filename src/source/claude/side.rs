//! The files that Claude Code keeps beside a transcript.

use std::path::{Path, PathBuf};

use super::{FOLDER, agent};
use crate::model::{Basis, Fact, FileRole, Setting, Source};
use crate::source::json::Json;
use crate::source::{
    Identified, Log, Observations, Parser, TaskName, enclosing, is_uuid, name_below, sniff,
};

const META: &str = ".meta.json";

/// A side file whose transcript is missing waits for it, and never passes for a log itself.
pub(super) fn identify(path: &Path) -> Option<Identified> {
    let in_session = |name| {
        let session =
            enclosing(path, &[name]).and_then(|folder| folder.parent()?.file_name()?.to_str());
        session.is_some_and(is_uuid)
    };
    let is_side = in_session("tool-results") || in_session("subagents") && !is_transcript(path);
    claim(path).map(|log| Identified::Log(Box::new(log))).or(is_side.then_some(Identified::Empty))
}

/// Claims a side file for the transcript that it lies beside.
fn claim(path: &Path) -> Option<Log> {
    let name = path.file_name()?.to_str()?;
    let output = enclosing(path, &["tool-results"]);
    // An agent can plant a link here, and would have any file that it names sealed and shown.
    if is_transcript(path) && output.is_none() || path.is_symlink() || path.parent()?.is_symlink() {
        return None;
    }
    let session = output.or(enclosing(path, &["subagents"])).or(enclosing(path, &["workflows"]));
    let session = session.and_then(Path::parent);
    let meta_of = name.strip_suffix(META).filter(|_| output.is_none());
    let owner = match meta_of {
        Some(stem) => path.with_file_name(format!("{stem}.jsonl")),
        None => session?.with_added_extension("jsonl"),
    };
    if !owner.is_file() {
        return None;
    }
    let Ok(Identified::Log(owner)) = sniff(&owner) else { return None };
    let below =
        session.and_then(|session| path.strip_prefix(session).ok()).filter(|_| meta_of.is_none());
    let parser = owner.session.clone().filter(|_| meta_of.is_some());
    let parser = parser.map(|session| Box::new(Meta { session, task: owner.task.clone() }) as _);
    (owner.task.source == Source::Claude).then(|| Log {
        file: owner.task.id.child(below.unwrap_or(Path::new(META)).as_os_str().as_encoded_bytes()),
        role: FileRole::Side,
        name: name_below(path, &[FOLDER]),
        parser,
        ..*owner
    })
}

fn is_transcript(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("agent-") && name.contains(".jsonl")
}

pub(super) fn companions(log: &Path) -> Vec<PathBuf> {
    let base = log.with_extension("");
    let found =
        [base.with_added_extension(&META[1..]), base.join("tool-results"), base.join("workflows")];
    found.into_iter().filter(|path| path.exists()).collect()
}

/// Reads an agent's `.meta.json`, the only place that always names the call which spawned it.
struct Meta {
    session: TaskName,
    task: TaskName,
}

impl Parser for Meta {
    fn record(&mut self, record: &str, out: &mut Observations) -> serde_json::Result<()> {
        let [parent, call, kind, spawned_kind, name, mode] =
            serde_json::from_str::<Json<'_>>(record)?.fields([
                "parentAgentId",
                "toolUseId",
                "agentType",
                "spawnedAgentType",
                "name",
                "permissionMode",
            ]);
        let call = call.exists().then(|| super::transcript::coordinate(call.word()));
        let stated = parent.exists() || call.is_some();
        let parent = if parent.exists() {
            agent(&self.session, parent.word())
        } else {
            self.session.clone()
        };
        let basis = if stated { Basis::Stated } else { Basis::Session };
        out.mention(&parent);
        let mut notes = out.mention(&self.task);
        notes.fact(Fact::Parent { task: parent.id, basis, call });
        notes.set(Setting::Role, spawned_kind.or(kind).text());
        notes.set(Setting::Approval, mode.text());
        notes.name(&name.text().unwrap_or_default());
        Ok(())
    }
}
