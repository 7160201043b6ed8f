//! The HTML report. Its counts cover everything selected; its lists stop at a length that prints.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;

use super::chart::{Activity, Chart};
use super::selection::Item;
use super::{Basis, Job};
use crate::charter::{Authority, Charter};
use crate::error::{Error, Result};
use crate::ledger::{EntryKind, TrailEntry};
use crate::lookup;
use crate::model::{Act, Actor, Agreement, Id, Kind, State, Task, Time, Transcript, Verdict};
use crate::policy::Ability;
use crate::redact::Clear;
use crate::roster::{self, Host};
use crate::verify::Verified;

const MOST_ROWS: usize = 1000;

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    job: &'a Job<'a>,
    basis: &'a Basis,
    verified: &'a Result<Verified>,
    chart: Option<Chart>,
    trees: Vec<Vec<(Task, usize)>>,
    totals: Totals,
    silent_hosts: Vec<Host>,
}

#[derive(Default)]
struct Totals {
    tasks: u64,
    messages: u64,
    delegations: u64,
    actions: u64,
    states: BTreeMap<State, u64>,
    placeholders: u64,
    unlinked: u64,
    undelivered: u64,
    changed: u64,
    unparsed: u64,
    activity: Activity,
    /// The newest trees.
    roots: Vec<Id>,
    projects: BTreeMap<Clear, Project>,
    opens: Listing,
    refusals: Listing,
    break_glass: Listing,
    changes: Listing,
}

#[derive(Default)]
struct Project {
    tasks: u64,
    could_open: BTreeSet<String>,
    could_break_glass: BTreeSet<String>,
    approvals: BTreeSet<u32>,
    opened: BTreeMap<Actor, u64>,
}

/// The latest entries of one kind.
#[derive(Default)]
struct Listing {
    rows: std::collections::VecDeque<TrailEntry>,
    total: u64,
}

pub(super) fn render(job: &Job<'_>, basis: &Basis, verified: &Result<Verified>) -> Result<String> {
    let mut totals = Totals::default();
    job.selection.each_item(&basis.charter.flagged(), |item| totals.add(job, item))?;
    totals.add_grants(job, basis)?;

    let (mut trees, mut room) = (Vec::<Vec<_>>::new(), MOST_ROWS);
    let listed = |task: &Task| job.selection.lists(task.id).unwrap_or(false);
    for &root in &totals.roots {
        lookup::descend(job.vault.store(), root, listed, |task, depth, _| {
            if room > 0 {
                room -= 1;
                trees.extend((depth == 0).then(Vec::new));
                trees.last_mut().into_iter().for_each(|tree| tree.push((task.clone(), depth)));
            }
            Ok(())
        })?;
    }
    let mut silent_hosts = Vec::new();
    if !job.selection.scope.restricted {
        silent_hosts = roster::silent(job.vault.store(), &Authority::new(basis.charter.clone())?)?;
    }
    Report { job, basis, verified, chart: totals.activity.chart(), trees, totals, silent_hosts }
        .render()
        .map_err(Error::failed)
}

impl Totals {
    fn add(&mut self, job: &Job<'_>, item: Item<'_>) -> Result<()> {
        match item {
            Item::Task(task) => {
                self.tasks += 1;
                self.placeholders += u64::from(task.placeholder);
                self.projects.entry(task.project.clone()).or_default().tasks += 1;
                if self.roots.len() < MOST_ROWS && !self.roots.contains(&task.root) {
                    self.roots.push(task.root);
                }
                self.unparsed += unparsed(job, task)?;
            }
            Item::Message(_, message) => {
                self.messages += 1;
                self.delegations += u64::from(message.kind == Kind::Spawn);
                *self.states.entry(message.state).or_default() += 1;
                self.unlinked +=
                    u64::from(!message.refused && (message.from.is_none() || message.to.is_none()));
                self.undelivered += u64::from(message.delivered == Some(false));
                self.changed += u64::from(message.copies == Agreement::Different);
                self.activity.count(message.at, message.state);
            }
            Item::Action(..) => self.actions += 1,
            Item::Trail(entry) => self.add_event(job, entry)?,
        }
        Ok(())
    }

    fn add_event(&mut self, job: &Job<'_>, entry: &TrailEntry) -> Result<()> {
        let event = &entry.event;
        if event.break_glass {
            self.break_glass.push(entry);
        }
        match (event.action, event.outcome) {
            (_, Verdict::Denied | Verdict::Failed) => self.refusals.push(entry),
            (Act::Open | Act::Export | Act::VerifyDeep | Act::Approve | Act::Deny, _) => {
                self.opens.push(entry)
            }
            (Act::Read | Act::SignIn | Act::SignOut, _) => {}
            _ => self.changes.push(entry),
        }
        if (event.action, event.outcome) == (Act::Open, Verdict::Allowed) {
            let tasks = event
                .task
                .iter()
                .chain(&event.tasks)
                .filter_map(|task| job.vault.store().task(*task).transpose());
            for project in
                tasks.map(|task| task.map(|task| task.project)).collect::<Result<BTreeSet<_>>>()?
            {
                if let Some(project) = self.projects.get_mut(&project) {
                    *project.opened.entry(event.actor.clone()).or_default() += 1;
                }
            }
        }
        Ok(())
    }

    /// Goes through each edition of the charter that was in force at some time in the period.
    fn add_grants(&mut self, job: &Job<'_>, basis: &Basis) -> Result<()> {
        let mut seen = BTreeSet::new();
        let mut apply = |(since, charter): (Time, Charter), until: Time| -> Result<()> {
            let people: Vec<_> = charter.people.keys().cloned().map(Actor::Reviewer).collect();
            if !job.selection.scope.period.overlaps(since, until)
                || !seen.insert((charter.policy_version, people.clone()))
            {
                return Ok(());
            }
            let authority = Authority::new(charter)?;
            for (name, project) in &mut self.projects {
                let able = |ability| {
                    people
                        .iter()
                        .filter(|person| authority.decide(person, ability, name.as_str()).allows())
                        .map(ToString::to_string)
                        .collect::<Vec<_>>()
                };
                let openers = able(Ability::Open);
                project.approvals.extend(
                    (!openers.is_empty())
                        .then(|| authority.policy.settings(name.as_str()).approvals),
                );
                project.could_open.extend(openers);
                project.could_break_glass.extend(able(Ability::BreakGlass));
            }
            Ok(())
        };
        let mut previous = None;
        job.vault.store().each_entry(EntryKind::Charter, 0, |entry| {
            // One that was tampered with is the verification's to report.
            let Ok(charter) = basis.charter.edition(&entry) else {
                return Ok(true);
            };
            previous
                .replace((entry.leaf.at, charter))
                .map_or(Ok(()), |edition| apply(edition, entry.leaf.at))
                .map(|()| true)
        })?;
        previous.map_or(Ok(()), |edition| apply(edition, basis.at))
    }

    /// A row for each: its name, its count, its share of the messages, and what it means.
    fn coverage(&self) -> Vec<(&'static str, u64, String, &'static str)> {
        let states = [
            ("Readable", State::Readable, "Sealed, and an authorised reviewer can read it."),
            (
                "Provider-encrypted",
                State::ProviderEncrypted,
                "Only the model's provider can read it.",
            ),
            ("Withheld", State::Withheld, "Policy said not to store the text."),
            ("Erased", State::Erased, "The operator erased the text."),
            ("Absent", State::Absent, "The log shows the message and not its text."),
        ];
        let gaps = [
            (
                "Unlinked tasks",
                self.placeholders,
                "Another log names them; theirs was not recorded.",
            ),
            ("Unlinked messages", self.unlinked, "The sender or the recipient is not known."),
            ("Undelivered", self.undelivered, "Refused by the client, or with no receipt."),
            (
                "Changed in delivery",
                self.changed,
                "The recipient's copy differs from the sender's.",
            ),
            ("Unparsed lines", self.unparsed, "Lines of these logs that were not whole records."),
        ];
        let states = states
            .map(|(name, state, meaning)| (name, self.in_state(state), self.share(state), meaning));
        states
            .into_iter()
            .chain(gaps.map(|(name, count, meaning)| (name, count, String::new(), meaning)))
            .collect()
    }

    fn in_state(&self, state: State) -> u64 {
        self.states.get(&state).copied().unwrap_or(0)
    }

    /// Only none of the messages make 0%, and only all of them 100%.
    fn share(&self, state: State) -> String {
        let percent = match self.in_state(state) {
            0 => 0.0,
            count if count == self.messages => 100.0,
            count => (100.0 * count as f64 / self.messages as f64).clamp(0.1, 99.9),
        };
        format!("{percent:.1}%")
    }
}

impl Listing {
    fn push(&mut self, entry: &TrailEntry) {
        self.total += 1;
        self.rows.push_back(entry.clone());
        if self.rows.len() > MOST_ROWS {
            self.rows.pop_front();
        }
    }
}

impl Report<'_> {
    fn tasks_drawn(&self) -> u64 {
        self.trees.iter().map(|tree| tree.len() as u64).sum()
    }
}

/// The unparsed lines in the latest version of each of a task's files.
fn unparsed(job: &Job<'_>, task: &Task) -> Result<u64> {
    let chunks = lookup::chunks(job.vault.store(), task)?;
    let latest: BTreeMap<_, _> =
        Transcript::assemble(chunks.iter().map(|(index, chunk)| (*index, chunk)))
            .into_iter()
            .map(|version| (version.file, version.unparsed))
            .collect();
    Ok(latest.into_values().sum())
}
