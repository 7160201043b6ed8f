//! A charter with its policy parsed, ready to answer questions.

use super::{Charter, Credential, Request};
use crate::error::Result;
use crate::model::{Actor, Name, Rule, Salt, Time};
use crate::policy::{Ability, Policy};
use crate::redact::{Clear, Redactor};

/// The charter in force.
#[derive(Clone, Debug)]
pub struct Authority {
    /// The document.
    pub charter: Charter,
    /// Its policy.
    pub policy: Policy,
    /// Masks every project's terms.
    pub redactor: Redactor,
}

impl Authority {
    /// Parses a charter's policy.
    pub fn new(charter: Charter) -> Result<Self> {
        let policy = charter.policy()?;
        Ok(Self { redactor: policy.redactor(), policy, charter })
    }

    /// The rule that decides whether someone may do something in a project. A grant means nothing
    /// to a name that is not enrolled.
    pub fn decide(&self, actor: &Actor, ability: Ability, project: &str) -> Rule {
        match actor {
            Actor::Reviewer(name) if !self.charter.people.contains_key(name) => Rule::DenyByDefault,
            _ => self.policy.decide(actor, ability, project),
        }
    }

    /// How many approvals someone needs for a project's content. The operator needs none: they
    /// could use stock `age`, and a hurdle here would only drive them to it.
    pub fn approvals(&self, actor: &Actor, project: &Clear) -> u32 {
        if *actor == Actor::Operator { 0 } else { self.policy.settings(project.as_str()).approvals }
    }

    /// Whether a person's passphrase is still the one with this salt.
    pub fn is_current(&self, name: &Name, salt: Salt) -> bool {
        let credential = self.charter.people.get(name).map(|person| person.credential);
        matches!(credential, Some(Credential::Passphrase(hash)) if hash.salt == salt)
    }

    /// The rule that decides whether someone may answer a request, their own apart.
    pub fn decide_answer(&self, actor: &Actor, request: &Request) -> Rule {
        let rules = request
            .projects
            .iter()
            .map(|project| self.decide(actor, Ability::Approve, project.as_str()));
        rules
            .reduce(|all, rule| if rule.allows() { all } else { rule })
            .unwrap_or(Rule::DenyByDefault)
    }

    /// How many approvals a request needs under today's policy.
    pub fn needed(&self, request: &Request) -> u32 {
        let needed =
            request.projects.iter().map(|project| self.policy.settings(project.as_str()).approvals);
        if request.break_glass { 1 } else { needed.max().unwrap_or(0) }
    }

    /// The approvals of a request that have not expired, from people who could still give them.
    pub fn approvers<'a>(
        &'a self,
        request: &'a Request,
        now: Time,
    ) -> impl Iterator<Item = &'a Actor> {
        let valid = request.approvals.iter().filter(move |(approver, expires)| {
            request.denied_by.is_none()
                && now < **expires
                && self.decide_answer(approver, request).allows()
        });
        valid.map(|(approver, _)| approver)
    }
}
