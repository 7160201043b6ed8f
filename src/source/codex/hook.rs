//! Codex's hook events. Their copies get the coordinates that the rollout will give its own.

use super::delegation::{arguments, sends};
use super::rollout::Class;
use super::thread;
use crate::model::{Kind, Peer, Side};
use crate::source::hook::{Fields, Moment};
use crate::source::{Observations, Said, TaskName, is_uuid};

/// A tool's name follows its namespace with no separator.
fn kind(tool: &str) -> Option<Kind> {
    let starts = (0..tool.len()).filter(|_| !tool.starts_with("mcp__"));
    starts.filter_map(|start| tool.get(start..)).find_map(sends)
}

pub(in crate::source) fn delegates(tool: &str) -> bool {
    kind(tool).is_some()
}

/// Returns the event's task.
pub(in crate::source) fn observe(
    moment: Moment,
    event: Fields<'_>,
    out: &mut Observations,
) -> TaskName {
    let session = thread(event.session);
    let task = if event.agent.is_empty() { session.clone() } else { thread(event.agent) };
    let said = match (moment, kind(event.tool)) {
        (Moment::Delegation, Some(kind)) => {
            let (text, address) = arguments(event.input);
            let peer = match address.filter(|_| kind != Kind::Spawn) {
                Some(id) if is_uuid(&id) => {
                    out.mention(&thread(&id));
                    Peer::Task(thread(&id).id)
                }
                Some(path) if path.starts_with('/') => Peer::Named(path.into()),
                _ => Peer::Unknown,
            };
            Some(Said {
                coordinate: task.id.child(event.call),
                side: Side::Announced,
                kind,
                peer,
                text: text.map(Into::into),
            })
        }
        (Moment::Stop, _) => event.reply.map(|text| Said {
            coordinate: Class::Reply.coordinate(task.id.child(event.turn), 1),
            side: Side::Announced,
            kind: Kind::Result,
            peer: if task == session { Peer::User } else { Peer::Parent },
            text: Some(text),
        }),
        _ => None,
    };
    out.announce(&task, &session, said);
    task
}
