//! Claude Code transcripts: one file for each session and, from version 2, for each sub-agent.

mod calls;
mod delegation;
mod framing;
pub(super) mod hook;
mod record;
mod side;
mod transcript;

use std::path::{Path, PathBuf};

use super::json::Json;
use super::{
    Format, Identified, Log, Observations, Place, Recognition, TaskName, client_home, enclosing,
    is_uuid, log_name,
};
use crate::model::{FileRole, Source};
use transcript::Transcript;

const FOLDER: &str = "projects";

pub(super) struct Claude;

impl Format for Claude {
    fn folders(&self, home: Option<&Path>) -> Vec<PathBuf> {
        let home = client_home("CLAUDE_CONFIG_DIR", home, ".claude");
        home.map(|home| home.join(FOLDER)).into_iter().collect()
    }

    fn recognise(&self, record: &str, path: &Path) -> Recognition {
        let [kind, session, uuid, agent, sidechain, cwd] = Json::parse(record).fields([
            "type",
            "sessionId",
            "uuid",
            "agentId",
            "isSidechain",
            "cwd",
        ]);
        if session.word().is_empty() || !uuid.exists() || !kind.exists() {
            let known =
                transcript::BOOKKEEPING.contains(&kind.word()) || kind.exists() && session.exists();
            return if known { Recognition::Preamble } else { Recognition::Foreign };
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let stem = stem.trim_end_matches(".jsonl");
        let is_agent = !agent.word().is_empty() && sidechain.raw() != "false";
        // A fork may open with lines that still carry the id of the session that it copies.
        let renamed = !is_agent && is_uuid(stem) && is_uuid(session.word());
        let session = TaskName::new(Source::Claude, if renamed { stem } else { session.word() });
        let task = if is_agent { self::agent(&session, agent.word()) } else { session.clone() };
        let folder = cwd.text().map(String::from);
        Recognition::Log(Box::new(Log {
            file: task.id.child(""),
            role: FileRole::Transcript,
            name: log_name(path, &[FOLDER]),
            place: Place { folder: folder.clone(), ..Place::default() },
            parser: Some(Box::new(Transcript::new(session.clone(), task.clone(), folder))),
            session: Some(session),
            observed: Observations::default(),
            task,
        }))
    }

    fn side_file(&self, path: &Path) -> Option<Identified> {
        side::identify(path)
    }

    fn companions(&self, log: &Path) -> Vec<PathBuf> {
        side::companions(log)
    }

    fn neighbourhood(&self, log: &Path) -> Vec<PathBuf> {
        let session = enclosing(log, &["subagents"]).and_then(Path::parent);
        session.unwrap_or(log).parent().map(Path::to_owned).into_iter().collect()
    }
}

/// An agent's id is unique only within its session.
fn agent(session: &TaskName, id: &str) -> TaskName {
    TaskName { id: session.id.child(id), source: Source::Claude, native: id.to_owned() }
}
