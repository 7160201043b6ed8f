//! Codex rollouts: one file for each thread, sub-agents included.

mod calls;
mod delegation;
pub(super) mod hook;
mod record;
mod rollout;
mod tools;

use std::path::{Path, PathBuf};

use super::json::Json;
use super::{
    Format, Log, Observations, Place, Recognition, TaskName, client_home, enclosing, is_uuid,
    log_name,
};
use crate::model::{FileRole, Source};
pub(super) use rollout::Class;
use rollout::{Rollout, Thread};

const FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];

pub(super) struct Codex;

impl Format for Codex {
    fn folders(&self, home: Option<&Path>) -> Vec<PathBuf> {
        let home = client_home("CODEX_HOME", home, ".codex");
        home.iter().flat_map(|home| FOLDERS.map(|folder| home.join(folder))).collect()
    }

    fn recognise(&self, record: &str, path: &Path) -> Recognition {
        let record = Json::parse(record);
        let [kind, payload, id] = record.fields(["type", "payload", "id"]);
        let name = log_name(path, &FOLDERS);
        let [own_id, cwd, git, base, source, parent, fork] = payload.or(record).fields([
            "id",
            "cwd",
            "git",
            "history_base",
            "source",
            "parent_thread_id",
            "forked_from_id",
        ]);
        let id = match kind.word() {
            "session_meta" => own_id.word(),
            // The first line is damaged, but the file's name still says whose it is.
            "response_item" | "event_msg" | "turn_context" if payload.exists() => {
                id_in_name(&name).unwrap_or_default()
            }
            // The earliest versions wrote their records unwrapped.
            "" if id_in_name(&name) == Some(id.word()) => id.word(),
            _ => return Recognition::Foreign,
        };
        if id.is_empty() {
            return Recognition::Foreign;
        }
        let task = thread(id);

        let continues = base.exists() && !fork.exists();
        Recognition::Log(Box::new(Log {
            file: task.id.child(if continues { base.raw() } else { "" }),
            role: if continues { FileRole::Continuation } else { FileRole::Transcript },
            name,
            place: Place {
                service: None,
                folder: cwd.text().map(Into::into),
                remote: git.get("repository_url").text().map(Into::into),
            },
            parser: Some(Box::new(Rollout::new(Thread::new(task.clone(), source, parent, fork)))),
            session: None,
            observed: Observations::default(),
            task,
        }))
    }

    fn neighbourhood(&self, log: &Path) -> Vec<PathBuf> {
        match enclosing(log, &FOLDERS).and_then(Path::parent) {
            Some(home) => FOLDERS.map(|folder| home.join(folder)).into(),
            None => log.parent().map(Path::to_owned).into_iter().collect(),
        }
    }
}

pub(super) fn thread(id: &str) -> TaskName {
    TaskName::new(Source::Codex, id)
}

fn id_in_name(name: &str) -> Option<&str> {
    let stem = name.strip_suffix(".jsonl").filter(|stem| stem.contains("rollout-"))?;
    stem.get(stem.len().checked_sub(36)?..).filter(|id| is_uuid(id))
}
