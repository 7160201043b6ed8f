//! A host's records, held to the centre's own policy. The host may be out of date, or lying.

use std::collections::HashMap;

use super::drafting::clear_setting;
use crate::charter::Authority;
use crate::fleet::Parcel;
use crate::ledger::{Detail, Record};
use crate::model::{Actor, Event, Id, Name, State};
use crate::policy::{ContentMode, Project, SummaryMode, UNASSIGNED};
use crate::redact::Clear;

/// Redacts every clear string again, and drops what policy says not to store. `veil` gives a name
/// to a project whose own is not fit to be in the clear.
pub(crate) fn vet(
    parcels: &mut [Parcel],
    host: &Name,
    Authority { charter, policy, .. }: &Authority,
    veil: impl Fn(&Clear) -> Clear,
) -> Result<(), &'static str> {
    let mut projects = HashMap::<Clear, Project>::new();
    let mut latest = HashMap::<Id, Clear>::new();
    for Parcel { record, .. } in parcels.iter_mut() {
        let Some((task, name)) = record.task().zip(record.project_mut()) else { continue };
        projects.entry(name.clone()).or_insert_with(|| {
            let is_fit = policy.name(name.as_str()) == *name;
            Project {
                name: if is_fit { name.clone() } else { veil(name) },
                ..policy.project(name.clone())
            }
        });
        latest.insert(task, name.clone());
    }
    let strictest = policy.project(policy.name(UNASSIGNED));
    for parcel in parcels {
        let project = match (parcel.record.task(), parcel.record.project_mut()) {
            (_, Some(name)) => {
                let project = &projects[name];
                name.clone_from(&project.name);
                project
            }
            (task, None) => {
                task.and_then(|task| latest.get(&task)).map_or(&strictest, |name| &projects[name])
            }
        };
        let sent = parcel.detail.take().unwrap_or_else(|| Detail::with(|_| ()));
        parcel.detail = vet_text(&parcel.record, sent, project);
        vet_record(parcel, host, project, charter.policy_version)?;
        let live = charter.live_generations();
        if parcel.sealed.is_some() && !live.contains(&parcel.generation) {
            return Err("a record is sealed to a key that this vault has retired or never had");
        }
    }
    Ok(())
}

/// A detail with a fresh salt, and only the fields that such a record has.
fn vet_text(record: &Record, sent: Detail, project: &Project) -> Option<Detail> {
    let (redactor, summarised) =
        (&project.redactor, project.settings.summary == SummaryMode::Redacted);
    let mut detail = Detail::with(|_| ());
    match record {
        Record::Message(_) => {
            detail.summary =
                sent.summary.filter(|_| summarised).map(|text| redactor.summary(text.as_str()));
            let note = |text: Clear| summarised.then(|| redactor.note(text.as_str()));
            detail.handoff = sent.handoff.map(|handoff| Box::new(handoff.map(note)));
        }
        Record::Sighting(_) => {
            detail.changes = sent.changes;
            detail.changes.retain_mut(|change| {
                let value = clear_setting(project, change.setting, change.value.as_str());
                value.map(|value| change.value = value).is_some()
            });
        }
        Record::Actions { .. } => {
            let mut tools = HashMap::new();
            detail.actions = sent.actions;
            for tool in detail.actions.iter_mut().filter_map(|action| action.tool.as_mut()) {
                tool.clone_from(
                    tools.entry(tool.clone()).or_insert_with(|| redactor.label(tool.as_str())),
                );
            }
        }
        Record::Event(_) => detail.cause = sent.cause.map(|cause| redactor.note(cause.as_str())),
        _ => return None,
    }
    Some(detail)
}

fn vet_record(
    parcel: &mut Parcel,
    host: &Name,
    project: &Project,
    policy_version: u32,
) -> Result<(), &'static str> {
    let withheld = project.settings.content == ContentMode::None;
    let hash = match &mut parcel.record {
        Record::Message(copy) => {
            if withheld && copy.state == State::Readable {
                copy.state = State::Withheld;
            }
            copy.hash = copy.hash.filter(|_| !withheld);
            if copy.hash.is_none() && copy.state == State::Readable {
                return Err("a readable message has no hash");
            }
            copy.hash
        }
        Record::Chunk(chunk) => {
            chunk.hash = chunk.hash.filter(|_| !withheld);
            if chunk.offset.checked_add(chunk.length).is_none_or(|end| end >> 50 > 0)
                || (chunk.unknown | chunk.unparsed) >> 32 > 0
            {
                return Err("a chunk is larger than any file");
            }
            chunk.hash
        }
        Record::Sighting(sighting) => {
            sighting.native_id = project.redactor.identifier(sighting.native_id.as_str());
            None
        }
        Record::Event(event) => {
            *event = Event {
                task: event.task,
                happened: event.happened,
                host: Some(host.clone()),
                ..Event::new(Actor::Recorder, event.action, event.outcome, policy_version)
            };
            None
        }
        _ => None,
    };
    parcel.sealed.take_if(|_| hash.is_none());
    if hash.is_some() && parcel.sealed.is_none() {
        Err("a record lacks its content")
    } else {
        Ok(())
    }
}
