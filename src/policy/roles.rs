//! The tools that each kind of agent is meant to use.

use globset::GlobSet;

use super::Policy;

/// A `[roles.NAME]` table.
#[derive(Clone, Debug)]
pub(super) struct Role {
    pub pattern: GlobSet,
    pub tools: GlobSet,
}

impl Policy {
    /// Whether every table that matches a role lists a tool. A role with no table may use any.
    pub fn role_allows(&self, role: &str, tool: &str) -> bool {
        let mut tables = self.roles.iter().filter(|table| table.pattern.is_match(role));
        tables.all(|table| table.tools.is_match(tool))
    }
}
