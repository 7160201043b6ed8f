//! The vault's own format, for any program that delegates. `docs/orchestrators.md` defines it.

use std::path::Path;

use super::json::Json;
use super::{Calls, Capture, Format, Observations, Place, Recognition, Said, Splitter, TaskName};
use crate::model::report::{Activity, Agent, Call, Envelope, Report, USER};
use crate::model::{Basis, Fact, Id, Kind, Outcome, Peer, Setting, Side, Source, Tokens};

#[derive(Default)]
pub(crate) struct Custom {
    /// Orders records that have the same time.
    count: u64,
}

impl Format for Custom {
    fn recognise(&self, record: &str, _path: &Path) -> Recognition {
        let [kind, task] = Json::parse(record).fields(["vault", "task"]);
        if kind.word().is_empty() || !task.exists() {
            return Recognition::Foreign;
        }
        Recognition::Stream(Box::new(Self::default()))
    }
}

impl Custom {
    pub const FORMAT: Self = Self { count: 0 };
}

impl Splitter for Custom {
    fn source(&self) -> Source {
        Source::Custom
    }

    fn record(&mut self, record: &str, out: &mut Vec<Capture>) -> Result<(), String> {
        let Report { service, task, at, activity, .. } =
            serde_json::from_str(record).map_err(|error| complaint(&error))?;
        let names = Names(service.trim());
        let (task, mut observed) = (names.task(&task)?, Observations::default());
        let mut place = Place { service: Some(service.clone()), ..Place::default() };
        self.count += 1;
        observed.place(at, self.count);

        let coordinate = match activity {
            Activity::Task(agent) => {
                (place.folder, place.remote) = (agent.folder.clone(), agent.remote.clone());
                describe(&names, &task, *agent, &mut observed)?;
                task.id.child("task")
            }
            Activity::Message(message) => convey(&names, &task, message, &mut observed)?,
            Activity::Action(Call { id, tool, outcome, by, .. }) => {
                let call = call_id(&task, &id);
                observed.own(&task).action(call, Some(&tool), outcome, by);
                call.child(outcome.as_str())
            }
            Activity::Usage { id, input, cached, output } => {
                let response = task.id.child("usage").child(id);
                observed.own(&task).usage(response, Tokens { input, cached, output });
                response.child(format!("{input}/{cached}/{output}"))
            }
            Activity::End { outcome, error } => {
                observed.own(&task).outcome(outcome);
                observed.own(&task).set(Setting::Error, error);
                task.id.child("end").child(outcome.as_str())
            }
        };
        let (bytes, record) = (record.into(), coordinate.child(format!("{at}/{}", record.len())));
        out.push(Capture { task, record, bytes, place, observed });
        Ok(())
    }

    fn calls(&self, record: &str, calls: &mut Calls) {
        if let Ok(Report { service, task, activity: Activity::Action(call), .. }) =
            serde_json::from_str(record)
            && let Ok(task) = Names(service.trim()).task(&task)
        {
            let id = call_id(&task, &call.id);
            calls.given(id, Json::parse(record).get("arguments"));
            // The line that gives the outcome need not repeat them.
            if !call.files.is_empty() {
                calls.changes(id, call.files);
            }
        }
    }
}

fn call_id(task: &TaskName, id: &str) -> Id {
    task.id.child("action").child(id)
}

/// One service's ids, which another service may use too.
struct Names<'a>(&'a str);

impl Names<'_> {
    fn task(&self, native: &str) -> Result<TaskName, String> {
        if self.0.is_empty() {
            return Err("`service` is blank".into());
        }
        if native.trim().is_empty() || native.eq_ignore_ascii_case(USER) {
            return Err(format!("a task's id cannot be blank or `{USER}`"));
        }
        let id = Id::of(Source::Custom.as_str(), self.0).child(native);
        Ok(TaskName { id, source: Source::Custom, native: native.to_owned() })
    }
}

fn describe(
    names: &Names<'_>,
    task: &TaskName,
    agent: Agent,
    out: &mut Observations,
) -> Result<(), String> {
    if let Some(parent) = &agent.parent {
        let parent = names.task(parent)?;
        out.mention(&parent);
        out.own(task).fact(Fact::Parent { task: parent.id, basis: Basis::Stated, call: None });
    }
    let mut own = out.own(task);
    own.outcome(Outcome::Unfinished);
    let settings = [
        (Setting::Client, Some(names.0.to_owned())),
        (Setting::ClientVersion, agent.version),
        (Setting::Agent, agent.agent),
        (Setting::Role, agent.role),
        (Setting::Model, agent.model),
        (Setting::Provider, agent.provider),
        (Setting::Sandbox, agent.sandbox),
        (Setting::Approval, agent.approval),
        (Setting::Requested, agent.requested),
        (Setting::Folder, agent.folder),
    ];
    let tools = agent.tools.into_iter().map(|tool| (Setting::Tool, Some(tool)));
    settings.into_iter().chain(tools).for_each(|(setting, value)| own.set(setting, value));
    Ok(())
}

/// Notes one party's copy of a message, and returns its coordinate.
fn convey(
    names: &Names<'_>,
    task: &TaskName,
    Envelope { id, kind, from, to, text }: Envelope,
    out: &mut Observations,
) -> Result<Id, String> {
    let other = |end: Option<String>| end.filter(|end| *end != task.native);
    // Nobody has to record the receipt, so its absence shows nothing.
    let (side, other) = match (other(from), other(to)) {
        (None, Some(to)) => (Side::Posted, to),
        (Some(from), None) => (Side::Received, from),
        _ => return Err("give `to` if `task` sent the message, or `from` if it received it".into()),
    };
    let other = (!other.eq_ignore_ascii_case(USER)).then(|| names.task(&other)).transpose()?;
    match (kind, side, &other) {
        (Kind::Prompt, Side::Received, None) => {}
        (Kind::Prompt, ..) => return Err(format!("a prompt is `from` the `{USER}`")),
        (Kind::Spawn, _, None) => return Err("a spawn goes from one task to another".into()),
        (Kind::Spawn, _, Some(other)) => {
            let (parent, child) = if side.is_sender() { (task, other) } else { (other, task) };
            out.mention(child).fact(Fact::Parent {
                task: parent.id,
                basis: Basis::Stated,
                call: None,
            });
        }
        (Kind::Result, Side::Posted, _) => out.own(task).outcome(Outcome::Completed),
        _ => {}
    }
    let peer = other.map_or(Peer::User, |other| {
        out.mention(&other);
        Peer::Task(other.id)
    });
    let coordinate = task.id.child("message").child(id);
    out.own(task).message(Said { coordinate, side, kind, peer, text });
    Ok(coordinate)
}

/// What serde says, less its place: that is always the record's end.
fn complaint(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).to_owned()
}
