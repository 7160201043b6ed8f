//! Totals over all that one caller may list.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Check, Operation, Session};
use crate::error::Result;
use crate::export::chart::Activity;
use crate::model::{CheckRule, Finding, Id, Kind, State, Task};

/// What is in a vault. Taking one reads every task and message.
#[derive(Default)]
pub(crate) struct Survey {
    pub tasks: u64,
    pub messages: u64,
    pub delegations: u64,
    pub readable_delegations: u64,
    pub activity: Activity,
    pub findings: BTreeMap<CheckRule, Tally>,
}

/// What one rule found.
#[derive(Default)]
pub(crate) struct Tally {
    pub count: u64,
    newest: Vec<Finding>,
}

impl Survey {
    /// How many findings of each rule are kept whole.
    pub const MOST_FINDINGS: usize = 100;

    pub fn take(session: &Session<'_>) -> Result<Self> {
        let mut survey = Self::default();
        Check::default().run(session, &mut |finding| {
            survey.findings.entry(finding.rule).or_default().add(finding);
            Ok(())
        })?;
        survey.findings.values_mut().for_each(Tally::trim);
        let _snapshot = session.vault.store().snapshot()?;
        session.each_listed(None, None, |task| survey.add(session, &task).map(|()| true))?;
        Ok(survey)
    }

    /// How many findings there are, of one rule or of all.
    pub fn found(&self, rule: Option<CheckRule>) -> u64 {
        self.tallies(rule).map(|tally| tally.count).sum()
    }

    /// The newest of them.
    pub fn newest(&self, rule: Option<CheckRule>, most: usize) -> Vec<&Finding> {
        let mut newest: Vec<_> = self.tallies(rule).flat_map(|tally| &tally.newest).collect();
        newest.sort_by_key(|finding| Reverse(finding.at));
        newest.truncate(most);
        newest
    }

    fn tallies(&self, only: Option<CheckRule>) -> impl Iterator<Item = &Tally> {
        let all = self.findings.iter();
        all.filter(move |(rule, _)| only.is_none_or(|only| only == **rule)).map(|(_, tally)| tally)
    }

    fn add(&mut self, session: &Session<'_>, task: &Task) -> Result<()> {
        self.tasks += 1;
        let mut listed = BTreeMap::<Id, bool>::new();
        for message in session.messages(task.id)? {
            // A message between two tasks counts under its sender, if the caller sees that one.
            if let Some(sender) = message.tasks().next().filter(|first| *first != task.id) {
                let seen = match listed.get(&sender) {
                    Some(seen) => *seen,
                    None => *listed.entry(sender).or_insert(session.listed(sender)?.is_some()),
                };
                if seen {
                    continue;
                }
            }
            self.messages += 1;
            if message.kind == Kind::Spawn {
                self.delegations += 1;
                self.readable_delegations += u64::from(message.state == State::Readable);
            }
            self.activity.count(message.at, message.state);
        }
        Ok(())
    }
}

impl Tally {
    fn add(&mut self, finding: Finding) {
        self.count += 1;
        self.newest.push(finding);
        if self.newest.len() >= 2 * Survey::MOST_FINDINGS {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.newest.sort_by_key(|finding| Reverse(finding.at));
        self.newest.truncate(Survey::MOST_FINDINGS);
    }
}
