//! The reviewer's five questions about one task.

mod cost;
mod delivery;
mod origin;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session, show};
use crate::error::Result;
use crate::gate::{Evidence, Intent};
use crate::ledger::{Entry, EntryKind, Record};
use crate::lookup;
use crate::model::{Act, Change, FileRole, Id, Setting, Source, Task};
use crate::policy::Ability;
use crate::store::Store;
pub use cost::{Cost, Share};
pub use delivery::Delivery;
pub use origin::{Link, Origin};
pub use timeline::{Step, Stretch};

/// Why a task exists, what it was told, what it did, where it went wrong and what it cost.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Explain {
    /// The vault's id for the task, the source's, or the start of either
    #[arg(value_name = "ID")]
    pub task: String,
    /// Also decrypt the texts and each call's arguments; the reason goes into the trail
    #[arg(long)]
    pub reason: Option<String>,
    /// Open at once, without approvals; it stays flagged until someone else signs it off
    #[arg(long, requires = "reason")]
    #[serde(default)]
    pub break_glass: bool,
}

/// What [`Explain`] yields. `None` stands for what the evidence does not show.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    /// The task.
    pub task: Task,
    /// How it came to be.
    pub origin: Origin,
    /// The permissions that were requested for it and those in force, each in order.
    pub permissions: Vec<Change>,
    /// All that it was told and did, cut at each instruction.
    pub timeline: Vec<Stretch>,
    /// Some log of its own would show its calls, so none in the timeline means that it made none.
    pub calls_known: bool,
    /// What it and its descendants used.
    pub cost: Cost,
    /// What to call each task that is mentioned, if the caller may list it.
    pub names: BTreeMap<Id, String>,
    /// What was decrypted, if a reason was given.
    pub evidence: Option<Evidence>,
}

impl Operation for Explain {
    const NAME: &'static str = "explain";
    type Item = Explanation;

    fn intent(&self) -> Option<Intent<'_>> {
        (self.reason.is_some() || self.break_glass).then(|| Intent {
            action: Act::Open,
            task: Some(&self.task),
            reason: self.reason.as_deref(),
            break_glass: self.break_glass,
        })
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Explanation>) -> Result<()> {
        let Some(intent) = self.intent() else {
            return emit(explain(session, session.find(&self.task, Ability::List)?, None)?);
        };
        session.require_reason(intent)?;
        let task = session.find_to_open(intent)?;
        let above = origin::trace(session, &task)?.chain.into_iter();
        let background = above.flat_map(|link| link.instructions).map(|told| told.message);
        let id = task.id.to_string();
        session.gate()?.open_evidence(
            session.vault,
            &session.caller,
            Intent { task: Some(&id), ..intent },
            background.collect(),
            &mut |evidence| {
                // Opening compares copies, and so may have changed what is known in the clear.
                let task = session.vault.store().task(task.id)?.unwrap_or_else(|| task.clone());
                emit(explain(session, task, Some(evidence))?)
            },
        )
    }
}

impl Explanation {
    /// Every message that the task sent or received, in its own order.
    pub fn messages(&self) -> impl Iterator<Item = &Delivery> {
        self.timeline
            .iter()
            .flat_map(|stretch| stretch.instruction.iter().chain(stretch.messages()))
    }
}

fn explain(session: &Session<'_>, task: Task, evidence: Option<Evidence>) -> Result<Explanation> {
    let store = session.vault.store();
    let _snapshot = store.snapshot()?;
    let settings = [Setting::Requested, Setting::Sandbox, Setting::Approval];
    let permissions = show::history(store, &task, &settings)?;
    let states = show::history(store, &task, &[Setting::State])?;
    let (messages, actions) = (delivery::all(session, task.id)?, lookup::actions(store, &task)?);
    let children = store.children(Some(task.id))?.into_iter().collect();
    let mut explanation = Explanation {
        origin: origin::trace(session, &task)?,
        calls_known: !actions.is_empty() || logs_calls(store, &task)?,
        timeline: timeline::merge(task.id, &children, messages, actions, &permissions, states),
        cost: cost::add_up(session, task.id)?,
        names: BTreeMap::new(),
        permissions,
        evidence,
        task,
    };
    explanation.names = names(session, &explanation)?;
    Ok(explanation)
}

/// A job's record tells of a thread, and A2A traffic of an agent, without showing its work.
fn logs_calls(store: &Store, task: &Task) -> Result<bool> {
    let chunks = store.entries_of(task, EntryKind::Chunk)?;
    let is_side = |entry: &Entry| matches!(&entry.leaf.record, Record::Chunk(chunk) if chunk.role == FileRole::Side);
    let only_side_files = !chunks.is_empty() && chunks.iter().all(is_side);
    Ok(!task.placeholder && !only_side_files && task.source != Source::A2a)
}

fn names(session: &Session<'_>, explanation: &Explanation) -> Result<BTreeMap<Id, String>> {
    let chain = &explanation.origin.chain;
    let messages = explanation.messages().chain(chain.iter().flat_map(|link| &link.instructions));
    let mut mentioned: BTreeSet<_> = messages.flat_map(|told| told.message.tasks()).collect();
    mentioned
        .extend(chain.iter().flat_map(|link| link.task.forked_from.iter().chain([&link.task.id])));
    let mut names = BTreeMap::new();
    for id in mentioned {
        names.extend(session.listed(id)?.map(|task| (id, task.name().to_owned())));
    }
    Ok(names)
}
