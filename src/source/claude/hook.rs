//! Claude Code's hook events.

use std::path::PathBuf;

use super::agent;
use super::delegation::{Call, address};
use super::transcript::coordinate;
use crate::model::{Id, Kind, Peer, Setting, Side, Source};
use crate::source::hook::{Fields, Moment};
use crate::source::{Observations, Said, TaskName, plugin};

pub(in crate::source) fn delegates(tool: &str) -> bool {
    matches!(tool, "Agent" | "Task" | "SendMessage")
}

/// Returns the event's task, and adds the places where their other logs are.
pub(in crate::source) fn observe(
    moment: Moment,
    event: Fields<'_>,
    logs: &mut Vec<PathBuf>,
    out: &mut Observations,
) -> TaskName {
    let session = TaskName::new(Source::Claude, event.session);
    // Compacting a conversation also reports a stop, of an agent with no type and no log.
    let is_compaction = event.agent_type.raw() == r#""""#;
    let task = if event.agent.is_empty() || is_compaction {
        session.clone()
    } else {
        agent(&session, event.agent)
    };
    if let Some(folder) = logs.last().map(|log| log.with_extension("")) {
        let own = folder.join("subagents").join(format!("agent-{}.jsonl", event.agent));
        logs.push(if moment == Moment::Delegation { own } else { folder });
    }
    if moment == Moment::Stop || moment == Moment::SessionEnd {
        logs.extend(plugin::folders(std::env::home_dir().as_deref()));
    }

    let said = match Call::read(event.tool, event.input) {
        Some(Call { kind, text, to, .. }) if moment == Moment::Delegation => {
            // Version 1 gives no call id, so its copy is matched with the log's by length and order.
            let coordinate =
                if event.call.is_empty() { Id::random() } else { coordinate(event.call) };
            let peer = to.map_or(Peer::Unknown, |to| address(&session, &to, out));
            Some(Said { coordinate, side: Side::Announced, kind, peer, text })
        }
        _ => event.reply.filter(|_| moment == Moment::Stop && !is_compaction).map(|text| Said {
            coordinate: task.id.child(format!("reply/{}", event.turn)),
            side: Side::Announced,
            kind: Kind::Result,
            peer: if task == session { Peer::User } else { Peer::Parent },
            text: Some(text),
        }),
    };
    if said.is_some() {
        // No log has an agent's own mode, or a change of the session's in mid-turn.
        out.mention(&task).set(Setting::Approval, Some(event.mode));
    }
    out.announce(&task, &session, said);
    task
}
