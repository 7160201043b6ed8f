//! What a client tells its hooks.

use std::path::PathBuf;

use super::json::Json;
use super::{Observations, Place, TaskName, claude, codex};
use crate::model::{Client, Time};

/// One event, as far as it bears on recording.
pub(crate) struct HookEvent {
    pub moment: Moment,
    /// The task that the event is about.
    pub task: TaskName,
    /// The working folder, for when no log gives one.
    pub place: Place,
    /// The logs that the event names, whether or not they exist, and the folders of their relatives.
    pub logs: Vec<PathBuf>,
    /// The message that is about to be sent, or the reply that was just given.
    pub observed: Observations,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    SessionStart,
    /// An agent is about to instruct another.
    Delegation,
    /// An agent has ended its turn.
    Stop,
    SessionEnd,
}

/// The fields that both clients give.
pub(super) struct Fields<'a> {
    pub session: &'a str,
    pub agent: &'a str,
    pub agent_type: Json<'a>,
    pub turn: &'a str,
    pub tool: &'a str,
    pub call: &'a str,
    pub input: Json<'a>,
    pub reply: Option<String>,
    pub mode: &'a str,
}

impl HookEvent {
    /// Reads an event. `None` is one that has nothing to do with recording.
    pub fn parse(client: Client, json: &str) -> Result<Option<Self>, &'static str> {
        let event = Json::parse(json.trim_start_matches('\u{feff}'));
        let [
            name,
            session,
            agent,
            agent_type,
            turn,
            prompt,
            tool,
            call,
            input,
            reply,
            cwd,
            log,
            agent_log,
        ] = event.fields([
            "hook_event_name",
            "session_id",
            "agent_id",
            "agent_type",
            "turn_id",
            "prompt_id",
            "tool_name",
            "tool_use_id",
            "tool_input",
            "last_assistant_message",
            "cwd",
            "transcript_path",
            "agent_transcript_path",
        ]);
        let fields = Fields {
            session: session.word(),
            agent: agent.word(),
            agent_type,
            turn: turn.or(prompt).word(),
            tool: tool.word(),
            call: call.word(),
            mode: event.get("permission_mode").word(),
            input,
            reply: reply.text().filter(|text| !text.trim().is_empty()).map(Into::into),
        };
        let delegates = match client {
            Client::Codex => codex::hook::delegates(fields.tool),
            Client::Claude => claude::hook::delegates(fields.tool),
        };
        let moment = match name.word() {
            "" => return Err("standard input is not a hook event"),
            "SessionStart" => Moment::SessionStart,
            "PreToolUse" if delegates => Moment::Delegation,
            "Stop" | "StopFailure" | "SubagentStop" => Moment::Stop,
            "SessionEnd" => Moment::SessionEnd,
            _ => return Ok(None),
        };

        let mut observed = Observations::default();
        observed.tick(&Time::now().to_string());
        let mut logs: Vec<_> = [agent_log, log]
            .into_iter()
            .filter_map(Json::text)
            .map(|path| PathBuf::from(&*path))
            .collect();
        // An API error is reported where a reply would be.
        let fields =
            Fields { reply: fields.reply.filter(|_| name.word() != "StopFailure"), ..fields };
        let task = match client {
            Client::Codex => codex::hook::observe(moment, fields, &mut observed),
            Client::Claude => claude::hook::observe(moment, fields, &mut logs, &mut observed),
        };
        let place = Place { folder: cwd.text().map(Into::into), ..Place::default() };
        Ok(Some(Self { moment, task, place, logs, observed }))
    }
}
