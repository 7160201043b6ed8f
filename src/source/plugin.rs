//! The job files of the Codex plugin for Claude Code. A job is one turn of a Codex thread, so the
//! thread is the task, and the job's messages get the coordinates that its rollout gives them.

use std::fs;
use std::path::{Path, PathBuf};

use super::codex::{Class, thread};
use super::json::Json;
use super::{
    Format, Identified, LINE_LIMIT, Log, Observations, Place, Recognition, Said, TaskName,
    client_home, name_below,
};
use crate::model::{Basis, Fact, FileRole, Kind, Outcome, Peer, Setting, Side, Source};

pub(super) struct Plugin;

impl Format for Plugin {
    fn folders(&self, home: Option<&Path>) -> Vec<PathBuf> {
        folders(home)
    }

    fn recognise(&self, _record: &str, _path: &Path) -> Recognition {
        Recognition::Foreign
    }

    fn side_file(&self, path: &Path) -> Option<Identified> {
        let (name, record) = (path.file_name()?.to_str()?, path.with_extension("json"));
        let is_record = record == path;
        let is_job = ["task-", "review-"].iter().any(|prefix| name.starts_with(prefix))
            && (is_record || name.ends_with(".log"));
        if !is_job
            || path.is_symlink()
            || !record.metadata().is_ok_and(|file| file.is_file() && file.len() < LINE_LIMIT as u64)
        {
            return None;
        }
        let text = String::from_utf8_lossy(&fs::read(&record).ok()?).into_owned();
        let job = Json::parse(&text);
        let [id, class, folder, thread_id, status] =
            job.fields(["id", "jobClass", "workspaceRoot", "threadId", "status"]);
        // The plugin rewrites a record in place, and names the thread only once Codex has started.
        if !job.exists()
            || class.exists()
                && !thread_id.exists()
                && matches!(status.word(), "queued" | "running")
        {
            return Some(Identified::Empty);
        }
        let task = thread(thread_id.or(id).word());
        (class.exists() && id.exists()).then(|| {
            Identified::Log(Box::new(Log {
                file: task.id.child(name),
                role: FileRole::Side,
                name: name_below(path, &["state"]),
                place: Place { folder: folder.text().map(Into::into), ..Place::default() },
                session: None,
                parser: None,
                observed: if is_record { observe(job, &task) } else { Observations::default() },
                task,
            }))
        })
    }
}

/// The plugin's state folders. Their names depend on how it was installed.
pub(super) fn folders(home: Option<&Path>) -> Vec<PathBuf> {
    let data = client_home("CLAUDE_CONFIG_DIR", home, ".claude")
        .and_then(|home| fs::read_dir(home.join("plugins/data")).ok());
    let installed = data
        .into_iter()
        .flatten()
        .flatten()
        .filter(|plugin| plugin.file_name().as_encoded_bytes().starts_with(b"codex"));
    let folders =
        installed.map(|plugin| plugin.path()).chain(client_home("CLAUDE_PLUGIN_DATA", None, ""));
    folders.map(|folder| folder.join("state")).collect()
}

/// The thread that a command's output says the plugin started. A background launch names only its
/// job, which stands in for the thread until the job's record includes it.
pub(super) fn started_thread(output: Json<'_>) -> Option<TaskName> {
    if let Some(launch) = output.raw().strip_prefix("\"Codex ") {
        let (_title, rest) = launch.split_once(' ')?;
        let (job, _) = rest.strip_prefix("started in the background as ")?.split_once(". ")?;
        let is_plain = job.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        return (job.starts_with("task-") && is_plain).then(|| thread(job));
    }
    let output = Some(output).filter(|output| output.raw().starts_with("\"[codex] "))?.text()?;
    let id = output
        .lines()
        .find_map(|line| line.strip_prefix("[codex] Thread ready (")?.strip_suffix(")."))?;
    super::is_uuid(id).then(|| thread(id))
}

fn observe(job: Json<'_>, task: &TaskName) -> Observations {
    let [
        id,
        kind,
        session,
        turn,
        write,
        status,
        request,
        result,
        error,
        rendered,
        created,
        completed,
        cancelled,
        folder,
    ] = job.fields([
        "id",
        "kind",
        "sessionId",
        "turnId",
        "write",
        "status",
        "request",
        "result",
        "errorMessage",
        "rendered",
        "createdAt",
        "completedAt",
        "cancelledAt",
        "workspaceRoot",
    ]);
    let (mut out, turn) = (Observations::default(), task.id.child(turn.or(id).word()));
    out.tick(created.word());
    if session.exists() {
        let session = TaskName::new(Source::Claude, session.word());
        out.mention(&session);
        out.own(task).fact(Fact::Parent { task: session.id, basis: Basis::Session, call: None });
    }
    let mut own = out.own(task);
    own.fact(Fact::Includes(thread(id.word()).id));
    own.set(Setting::Alias, id.text());
    own.set(Setting::Role, kind.text());
    own.set(Setting::Folder, folder.text());
    own.set(
        Setting::Requested,
        Some(if write.is_true() { "workspace-write" } else { "read-only" }),
    );
    // Only a background job keeps its prompt. A summary, cut short, must not pass for it.
    let text = request.get("prompt").text().map(Into::into);
    own.message(Said {
        coordinate: Class::Input.coordinate(turn, 1),
        side: Side::Received,
        kind: Kind::Prompt,
        peer: Peer::User,
        text,
    });

    out.tick(completed.or(cancelled).word());
    let mut own = out.own(task);
    own.outcome(match status.word() {
        "completed" => Outcome::Completed,
        "failed" => Outcome::Failed,
        "cancelled" => Outcome::Interrupted,
        _ => Outcome::Unfinished,
    });
    own.set(Setting::Error, error.or(rendered).text().filter(|_| status.word() == "failed"));
    let [output, review] = result.fields(["rawOutput", "codex"]);
    if let Some(text) = output.or(review.get("stdout")).text().filter(|text| !text.is_empty()) {
        own.message(Said {
            coordinate: Class::Reply.coordinate(turn, 1),
            side: Side::Sent,
            kind: Kind::Result,
            peer: Peer::User,
            text: Some(text.into()),
        });
    }
    out
}
