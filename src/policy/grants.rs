//! Who may do what to which project. Whatever no grant allows is denied.

use globset::GlobSet;

use super::Policy;
use crate::model::{Actor, Name, Rule, vocabulary};

vocabulary! {
    /// What a grant can allow. None implies another.
    Ability {
        /// See tasks and their clear data.
        List = "list",
        /// Have content decrypted.
        Open = "open",
        /// Answer other people's requests.
        Approve = "approve",
        /// Open at once, and answer for it afterwards.
        BreakGlass = "break-glass",
        /// Read the trail.
        Trail = "trail",
        /// Export clear data.
        Export = "export",
    }
}

/// A `[[grants]]` table.
#[derive(Clone, Debug)]
pub(super) struct Grant {
    pub line: u32,
    pub who: Vec<Name>,
    pub can: Vec<Ability>,
    pub projects: GlobSet,
    /// One of its patterns matches every project that there could ever be.
    pub everywhere: bool,
}

impl Policy {
    /// The rule that decides whether someone may do something in a project.
    pub fn decide(&self, actor: &Actor, ability: Ability, project: &str) -> Rule {
        self.first_grant(actor, ability, |grant| grant.projects.is_match(project))
    }

    /// The rule that decides whether someone may do something in at least some projects.
    pub fn decide_anywhere(&self, actor: &Actor, ability: Ability) -> Rule {
        self.first_grant(actor, ability, |_| true)
    }

    /// The rule that decides whether someone may do something to the vault as a whole.
    pub fn decide_everywhere(&self, actor: &Actor, ability: Ability) -> Rule {
        self.first_grant(actor, ability, |grant| grant.everywhere)
    }

    /// Everyone whom a grant names.
    pub fn grantees(&self) -> impl Iterator<Item = &Name> {
        self.grants.iter().flat_map(|grant| &grant.who)
    }

    fn first_grant(
        &self,
        actor: &Actor,
        ability: Ability,
        covers: impl Fn(&Grant) -> bool,
    ) -> Rule {
        let name = match actor {
            Actor::Operator => return Rule::Operator,
            Actor::Recorder | Actor::Anonymous => return Rule::DenyByDefault,
            Actor::Reviewer(name) => name,
        };
        let grant = self.grants.iter().find(|grant| {
            grant.who.contains(name) && grant.can.contains(&ability) && covers(grant)
        });
        grant.map_or(Rule::DenyByDefault, |grant| Rule::Grant(grant.line))
    }
}
