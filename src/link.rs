//! From what each log said to tasks and messages.
//!
//! [`link`] is a pure function of a set of entries. That is what makes ingest order-free, and what
//! lets `verify` check the index by making it again.

mod copies;
mod forks;
mod messages;
mod pairing;
mod parts;
mod tasks;
mod traces;
mod tree;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::ledger::{Entry, Record};
use crate::model::{
    Action, ActionNote, Change, Comparison, Executor, Fact, Id, Message, MessageCopy, Name,
    Sighting, Task, Time,
};
use forks::Forks;
use parts::Parts;
use traces::Traces;
use tree::Tree;

/// What a set of related tasks' entries add up to.
#[derive(Debug)]
pub struct Linked {
    /// The tasks, by id.
    pub tasks: Vec<Task>,
    /// The messages, in order, each with the task whose log gave it its id.
    pub messages: Vec<(Id, Message)>,
    /// The comparisons that no entry held, and that were made while linking.
    pub compared: Vec<Comparison>,
}

/// Says which copy is meant, and whose log holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CopyName {
    /// The task whose log holds it.
    pub task: Id,
    /// Its key.
    pub key: Id,
}

/// Links the entries of a set of tasks that name no task outside the set. Each task's entries must
/// be in ledger order. `compare` is asked whether a sender's and a recipient's copy have the same
/// text, where no entry says.
pub fn link(entries: &[Entry], compare: impl FnMut([CopyName; 2]) -> Option<bool>) -> Linked {
    let parts = Parts::find(entries);
    let mut whole = parts.fold(entries).map_or(Cow::Borrowed(entries), Cow::Owned);
    let traces = Traces::find(&whole);
    if let Some(traces) = &traces {
        traces.settle(whole.to_mut());
    }
    let (mut linked, mut parts) = (link_whole(&whole, compare), parts.by_task(entries));
    for task in &mut linked.tasks {
        task.parts = parts.remove(&task.id).unwrap_or_default();
    }
    if let Some(traces) = traces {
        traces.complete(&mut linked.tasks, entries, &mut parts);
    }
    linked
}

fn link_whole(entries: &[Entry], mut compare: impl FnMut([CopyName; 2]) -> Option<bool>) -> Linked {
    let mut dossiers = Dossiers::new();
    let mut comparisons = HashMap::new();
    for entry in entries {
        match &entry.leaf.record {
            Record::Sighting(sighting) => {
                let changes = entry.detail.as_ref().map_or(&[][..], |detail| &detail.changes);
                let dossier = dossiers.entry(sighting.task).or_default();
                dossier.erased |= entry.lost_its_text();
                dossier.host = dossier.host.or(entry.leaf.host.as_ref());
                let list = if sighting.own { &mut dossier.own } else { &mut dossier.hearsay };
                list.push((sighting, changes));
            }
            Record::Message(copy) => {
                dossiers.entry(copy.task).or_default().copies.push((entry, copy))
            }
            Record::Comparisons { pairs, .. } => {
                comparisons
                    .extend(pairs.iter().map(|pair| ((pair.sent, pair.received), pair.same)));
            }
            _ => {}
        }
    }
    for dossier in dossiers.values_mut() {
        // Which of several logs was read first must not decide between them.
        dossier
            .hearsay
            .sort_by_key(|(sighting, _)| (sighting.witness != sighting.task, sighting.witness));
    }
    let forks = Forks::find(&dossiers);
    let tree = Tree::grow(&dossiers, &forks);
    let mut compared = Vec::new();
    let messages = messages::merge(
        &dossiers,
        &forks,
        &tree,
        |pair| {
            let [sent, received] = pair.map(|copy| copy.key);
            let same = compare(pair)?;
            compared.push(Comparison { sent, received, same });
            Some(same)
        },
        comparisons,
    );
    let tasks = tasks::describe(&dossiers, &forks, &tree, &messages);
    Linked { tasks, messages, compared }
}

/// A task's tool calls in order, less those that it only repeats from the tasks it was forked from.
pub fn actions(own: Vec<ActionNote>, inherited: impl IntoIterator<Item = Id>) -> Vec<Action> {
    let inherited: BTreeSet<_> = inherited.into_iter().collect();
    let mut places = HashMap::new();
    let mut calls = Vec::<ActionNote>::new();
    for note in own.into_iter().filter(|note| !inherited.contains(&note.call)) {
        let place = *places.entry(note.call).or_insert(calls.len());
        match calls.get_mut(place) {
            Some(call) => call.absorb(note),
            None => calls.push(note),
        }
    }
    let whole =
        calls.into_iter().filter_map(|ActionNote { call, tool, at, position, outcome, by }| {
            Some(Action {
                call,
                tool: tool?,
                at,
                position,
                outcome,
                by: by.unwrap_or(Executor::Host),
            })
        });
    whole.collect()
}

type Dossiers<'a> = BTreeMap<Id, Dossier<'a>>;

/// Everything on record about one task.
#[derive(Default)]
struct Dossier<'a> {
    own: Vec<(&'a Sighting, &'a [Change])>,
    hearsay: Vec<(&'a Sighting, &'a [Change])>,
    copies: Vec<(&'a Entry, &'a MessageCopy)>,
    erased: bool,
    host: Option<&'a Name>,
}

impl<'a> Dossier<'a> {
    fn facts(&self) -> impl Iterator<Item = Fact> {
        facts(&self.own).chain(facts(&self.hearsay))
    }

    /// Its own word if there is any, else other logs'.
    fn best(&self) -> &[(&'a Sighting, &'a [Change])] {
        if self.own.is_empty() { &self.hearsay } else { &self.own }
    }

    fn span(&self) -> (Time, Time) {
        let spans = self.best().iter().filter_map(|(sighting, _)| sighting.span);
        spans.reduce(|all, span| (all.0.min(span.0), all.1.max(span.1))).unwrap_or_default()
    }
}

fn facts(sightings: &[(&Sighting, &[Change])]) -> impl Iterator<Item = Fact> {
    sightings.iter().flat_map(|(sighting, _)| sighting.facts.iter().copied())
}
