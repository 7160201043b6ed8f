//! Applying, showing and trying out the policy.

use std::collections::BTreeMap;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::{Error, Result};
use crate::gate::Intent;
use crate::ledger::EntryKind;
use crate::model::{Act, Actor, Id, Rule, Time};
use crate::policy::{Ability, Settings};
use crate::redact::Clear;

/// Signs a policy and puts it in force.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApplyPolicy {
    /// The policy.
    pub text: String,
    /// The version that the operator compared it with.
    pub replaces: u32,
}

/// A policy that is or was in force.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct ShowPolicy {
    /// An earlier version [default: the one in force]
    #[arg(id = "policy_version", value_name = "VERSION")]
    pub version: Option<u32>,
}

/// One version of the policy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PolicyVersion {
    /// Its number; 0 is the built-in one.
    pub version: u32,
    /// When it was applied.
    pub applied: Time,
    /// As the operator wrote it.
    pub text: String,
}

/// What the policy lets someone do to a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestPolicy {
    /// The person.
    pub person: Actor,
    /// The task.
    pub task: String,
}

/// What [`TestPolicy`] yields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    /// The person.
    pub person: Actor,
    /// Whether the operator has added them. If not, no grant applies.
    pub enrolled: bool,
    /// The task.
    pub task: Id,
    /// Its project.
    pub project: Clear,
    /// The policy in force.
    pub policy_version: u32,
    /// Whether they may open it, given the approvals that its settings ask for.
    pub allowed: bool,
    /// The rule that decides that.
    pub rule: Rule,
    /// The rule that decides each ability.
    pub rules: BTreeMap<Ability, Rule>,
    /// The project's settings, less its terms.
    pub settings: Settings,
}

impl Operation for ApplyPolicy {
    const NAME: &'static str = "apply-policy";
    type Item = PolicyVersion;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(Intent::to(Act::ApplyPolicy))
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, PolicyVersion>) -> Result<()> {
        let version = session.gate()?.apply_policy(
            session.vault,
            &session.caller,
            &self.text,
            self.replaces,
        )?;
        emit(PolicyVersion { version, applied: Time::now(), text: self.text.clone() })
    }
}

impl Operation for ShowPolicy {
    const NAME: &'static str = "policy";
    type Item = PolicyVersion;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, PolicyVersion>) -> Result<()> {
        session.require_oversight()?;
        let current = &session.authority()?.charter;
        let version = self.version.unwrap_or(current.policy_version);
        let mut found = None;
        session.vault.store().each_entry(EntryKind::Charter, 0, |entry| {
            let charter = current.edition(&entry)?;
            found = (charter.policy_version == version).then_some(PolicyVersion {
                version,
                applied: entry.leaf.at,
                text: charter.policy,
            });
            Ok(found.is_none())
        })?;
        emit(found.ok_or_else(|| {
            Error::failed(format!("there is no policy version {version}"))
                .hint(format!("they run from 0 to {}", current.policy_version))
        })?)
    }
}

impl Operation for TestPolicy {
    const NAME: &'static str = "test-policy";
    type Item = Ruling;

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Ruling>) -> Result<()> {
        if self.person != *session.caller.actor() {
            session.require_oversight()?;
        }
        let (authority, task) = (session.authority()?, session.find(&self.task, Ability::List)?);
        let decide = |ability| authority.decide(&self.person, ability, task.project.as_str());
        emit(Ruling {
            person: self.person.clone(),
            enrolled: !matches!(&self.person, Actor::Reviewer(name) if !authority.charter.people.contains_key(name)),
            task: task.id,
            policy_version: authority.charter.policy_version,
            allowed: decide(Ability::Open).allows(),
            rule: decide(Ability::Open),
            rules: Ability::value_variants()
                .iter()
                .map(|&ability| (ability, decide(ability)))
                .collect(),
            settings: Settings {
                redact: Vec::new(),
                ..authority.policy.settings(task.project.as_str())
            },
            project: task.project.clone(),
        })
    }
}
