//! A span says little until the rest of its trace is known. Once each is folded into its agent, this
//! decides which are tasks, who handed off to whom, and what each agent was told and answered.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::ledger::{Entry, Record};
use crate::model::{Basis, Fact, Id, Kind, MessageCopy, Peer, Position, Sighting, Source, Task};
use crate::redact::Clear;

/// All that is filed under one agent, or under the topmost span seen where there is no agent.
#[derive(Default)]
struct Run {
    /// Its own span, and an agent's, has been seen.
    is_agent: bool,
    /// Its own span has been seen, is no agent's, and has no parent.
    is_outermost: bool,
    made_calls: bool,
    /// Spans below its own have counted tokens.
    calls_counted: bool,
    project: Option<Clear>,
    name: Option<Id>,
    /// The run that its span is in, and the very span.
    within: Option<(Id, Id)>,
    /// In order.
    copies: Vec<MessageCopy>,
}

/// A run's place in the conversation.
#[derive(Clone, Copy)]
struct Role {
    parent: Option<(Id, Basis)>,
    /// It took the conversation over at this handoff.
    handoff: Option<Id>,
    answers: Peer,
}

pub(super) struct Traces {
    runs: BTreeMap<Id, Run>,
    roles: HashMap<Id, Role>,
}

impl Traces {
    /// `None` if the entries, already folded, are of no trace.
    pub fn find(entries: &[Entry]) -> Option<Self> {
        let mut runs = BTreeMap::<Id, Run>::new();
        for sighting in spans(entries) {
            runs.entry(sighting.task).or_default().note(sighting);
        }
        if runs.is_empty() {
            return None;
        }
        for entry in entries {
            if let Record::Message(copy) = &entry.leaf.record
                && let Some(run) = runs.get_mut(&copy.task)
            {
                run.copies.push(copy.clone());
            }
        }
        for run in runs.values_mut() {
            run.copies.sort_by_key(|copy| (copy.position, copy.key));
        }
        let roles = runs.iter().map(|(&id, run)| (id, run.role(&runs))).collect();
        let mut traces = Self { runs, roles };
        traces.follow_handoffs();
        Some(traces)
    }

    /// Makes the entries what they would be had each agent kept a log.
    pub fn settle(&self, entries: &mut Vec<Entry>) {
        let chosen = self.runs.iter().flat_map(|(&id, run)| run.messages(id, self.roles[&id]));
        let chosen: HashMap<_, _> = chosen.map(|copy| (copy.key, copy)).collect();
        entries.retain_mut(|entry| {
            let task = entry.leaf.record.task();
            let Some((task, run)) = task.and_then(|task| self.runs.get_key_value(&task)) else {
                return true;
            };
            match &mut entry.leaf.record {
                Record::Sighting(sighting) => run.settle(sighting, self.roles[task]),
                Record::Message(copy) => match chosen.get(&copy.key) {
                    Some(chosen) => copy.clone_from(chosen),
                    None => return false,
                },
                _ => {}
            }
            true
        });
    }

    /// Adds what only the entries as they were filed can show.
    pub fn complete(
        &self,
        tasks: &mut [Task],
        filed: &[Entry],
        parts: &mut HashMap<Id, BTreeSet<Id>>,
    ) {
        let mut delegations = delegations(filed);
        let mut agents: Vec<_> = tasks.iter_mut().collect();
        agents.sort_by_key(|task| (task.started, task.id));
        let mut adopted = HashSet::new();
        for task in agents {
            let filed_under: Vec<_> = task.filed_under().collect();
            task.delegating_calls =
                filed_under.iter().filter_map(|id| delegations.remove(id)).flatten().collect();
            // The spans that only wrap a trace's agents join the first one's transcript.
            if let Some((outer, _)) = self.runs.get(&task.id).and_then(|run| run.within)
                && let Some(wrapper) = self.runs.get(&outer)
                && wrapper.is_outermost
                && !wrapper.made_calls
                && wrapper.project.as_ref() == Some(&task.project)
                && adopted.insert(outer)
            {
                task.parts.extend(parts.remove(&outer).into_iter().flatten().chain([outer]));
            }
        }
    }

    /// A handoff names its receiver, which is the sender's next sibling of that name.
    fn follow_handoffs(&mut self) {
        let mut siblings = HashMap::<_, BTreeSet<_>>::new();
        let mut handoffs = Vec::new();
        for (&id, run) in &self.runs {
            let Some((_, span)) = run.within else { continue };
            let start =
                run.own(id, Kind::Prompt).map_or_else(Position::default, |own| own.position);
            siblings.entry((span, run.name)).or_default().insert((start, id));
            handoffs.extend(run.copies.iter().filter_map(|copy| match copy.peer {
                Peer::Named(name) => Some((copy.position, id, copy.coordinate, (span, Some(name)))),
                _ => None,
            }));
        }
        handoffs.sort_unstable();
        for (position, sender, handoff, wanted) in handoffs {
            let Some(bearers) = siblings.get_mut(&wanted) else { continue };
            let mut later = bearers.range((position, sender)..).filter(|(_, id)| *id != sender);
            let Some(&next @ (_, receiver)) = later.next() else { continue };
            let basis = if later.next().is_some() { Basis::Inferred } else { Basis::Stated };
            bearers.remove(&next);
            let (parent, answers) = (Some((sender, basis)), self.roles[&sender].answers);
            self.roles.insert(receiver, Role { parent, handoff: Some(handoff), answers });
        }
    }
}

impl Run {
    fn note(&mut self, sighting: &Sighting) {
        for fact in &sighting.facts {
            match *fact {
                Fact::Agent => self.is_agent = true,
                Fact::Outermost => {
                    (self.is_outermost, self.project) = (true, Some(sighting.project.clone()));
                }
                Fact::Call(_) => self.made_calls = true,
                Fact::Usage(of, _) => self.calls_counted |= of != sighting.task,
                Fact::Name(name) => self.name = Some(name),
                Fact::Parent { task, call: Some(span), .. } => self.within = Some((task, span)),
                _ => {}
            }
        }
    }

    fn role(&self, runs: &BTreeMap<Id, Self>) -> Role {
        let within = self.within.map(|(run, _)| run);
        let parent = within.filter(|run| !runs.get(run).is_some_and(|run| run.is_outermost));
        let answers = match parent {
            Some(parent) => Peer::Task(parent),
            None if self.is_agent || self.is_outermost => Peer::User,
            None => Peer::Unknown,
        };
        Role { parent: parent.map(|parent| (parent, Basis::Stated)), handoff: None, answers }
    }

    fn settle(&self, sighting: &mut Sighting, role: Role) {
        let this = sighting.task;
        sighting.own &= self.is_agent || self.is_outermost && self.made_calls;
        sighting.facts.retain_mut(|fact| match (&fact, role.parent) {
            (Fact::Parent { .. }, Some((task, basis))) => {
                *fact = Fact::Parent { task, basis, call: role.handoff };
                true
            }
            (Fact::Parent { .. }, None) => false,
            // An agent's own count is the sum of its calls'.
            (Fact::Usage(of, _), _) => *of != this || !(self.is_agent && self.calls_counted),
            _ => true,
        });
    }

    /// Its first instruction, its handoffs and its last answer.
    fn messages(&self, id: Id, role: Role) -> Vec<MessageCopy> {
        let of = |kind| self.copies.iter().filter(move |copy| copy.kind == kind);
        let has_text = |copy: &&MessageCopy| copy.length.is_some();

        let told = of(Kind::Prompt).find(has_text).filter(|_| role.handoff.is_none());
        let instruction = told.or(self.own(id, Kind::Prompt)).map(|copy| match role.parent {
            Some((parent, _)) => {
                MessageCopy { kind: Kind::Spawn, peer: Peer::Task(parent), ..copy.clone() }
            }
            None => MessageCopy { peer: role.answers, ..copy.clone() },
        });

        // An agent that failed has offered no result of its own, and one that handed off gave none.
        let own = self.own(id, Kind::Result);
        let answered = (own.is_some() || !self.is_agent) && of(Kind::Spawn).next().is_none();
        let last = of(Kind::Result).rfind(|copy| own.is_none_or(|own| own.key != copy.key));
        let result = own.filter(has_text).or(last.filter(has_text)).or(own).filter(|_| answered);
        let result = result.map(|copy| MessageCopy { peer: role.answers, ..copy.clone() });

        let handoffs =
            of(Kind::Spawn).map(|copy| MessageCopy { peer: Peer::Unknown, ..copy.clone() });
        instruction.into_iter().chain(handoffs).chain(result).collect()
    }

    /// The copy that its own span offered.
    fn own(&self, id: Id, kind: Kind) -> Option<&MessageCopy> {
        let coordinate = id.child(kind.as_str());
        self.copies.iter().find(|copy| copy.coordinate == coordinate)
    }
}

/// The nearest call above each agent, by the id that it is filed under.
fn delegations(filed: &[Entry]) -> HashMap<Id, Vec<Id>> {
    let (mut parents, mut calls, mut starts) = (HashMap::new(), HashSet::new(), Vec::new());
    for sighting in spans(filed) {
        for fact in &sighting.facts {
            match *fact {
                Fact::Includes(span) => drop(parents.insert(span, sighting.task)),
                Fact::Call(span) => drop(calls.insert(span)),
                Fact::Parent { task, .. } => starts.push(task),
                _ => {}
            }
        }
    }
    let mut delegations = HashMap::<Id, Vec<Id>>::new();
    for mut span in starts {
        while let Some(parent) = parents.remove(&span) {
            if calls.contains(&span) {
                delegations.entry(parent).or_default().push(span);
                break;
            }
            span = parent;
        }
    }
    delegations
}

fn spans(entries: &[Entry]) -> impl Iterator<Item = &Sighting> {
    // Lines of a file that were no spans are kept under an internal task.
    super::parts::sightings(entries).filter(|sighting| {
        sighting.source == Source::Otel && !sighting.facts.contains(&Fact::Internal)
    })
}
