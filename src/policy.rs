//! `policy.toml`, and what it means for a project. Nothing here does I/O.

mod file;
mod grants;
mod project;
mod roles;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use globset::GlobSet;
use serde::{Deserialize, Serialize};

use crate::model::{CheckRule, serde_as_text, vocabulary};
pub use grants::Ability;
use grants::Grant;
pub use project::{Project, UNASSIGNED};
use roles::Role;

/// A policy that has been checked. The default one seals everything and grants nothing.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    defaults: Overrides,
    /// In the order of the file.
    sections: Vec<Section>,
    grants: Vec<Grant>,
    roles: Vec<Role>,
    access: Access,
}

/// The `[access]` table.
#[derive(Clone, Debug)]
pub struct Access {
    /// Whom a reviewer should ask when no server is running.
    pub contact: Option<String>,
    /// How long a one-time code works.
    pub code_lasts: Duration,
    /// How long a sign-in does.
    pub token_lasts: Duration,
    /// How long one to the console does while no page is asked for.
    pub idle_after: Duration,
    /// How long a request waits, and how long each approval of it then stands.
    pub approval_lasts: Duration,
    /// How long a recording host may go unheard before it counts as silent.
    pub host_silence: Duration,
}

impl Default for Access {
    fn default() -> Self {
        let (hour, day) = (Duration::from_hours(1), Duration::from_hours(24));
        Self {
            contact: None,
            code_lasts: day,
            token_lasts: hour,
            idle_after: hour / 4,
            approval_lasts: day,
            host_silence: 4 * day,
        }
    }
}

/// What applies to one project.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// Whether messages get a clear summary.
    pub summary: SummaryMode,
    /// What is sealed.
    pub content: ContentMode,
    /// Words that are masked on top of what the redactor finds.
    pub redact: Vec<String>,
    /// How many other people must approve an open.
    pub approvals: u32,
    /// How long content is kept.
    pub retain: Retention,
    /// How long it must be kept before anyone may erase it.
    pub retain_at_least: Option<Retention>,
    /// What a hook or a proxy does with a delegation that it cannot record.
    pub on_failure: Response,
    /// What a hook does with one that only the model's provider could read.
    pub unreadable: Response,
    /// The rules that `check` does not apply.
    pub checks_off: BTreeSet<CheckRule>,
}

vocabulary! {
    /// Whether messages get a clear summary, laxest first.
    SummaryMode {
        /// Their opening, redacted.
        Redacted = "redacted",
        /// None.
        None = "none",
    }
}

vocabulary! {
    /// What is sealed, laxest first.
    ContentMode {
        /// Everything, byte for byte.
        Sealed = "sealed",
        /// Everything but secrets.
        Masked = "masked",
        /// Nothing.
        None = "none",
    }
}

vocabulary! {
    /// What a hook or a proxy does with a delegation, laxest first.
    Response {
        /// Lets it run.
        Continue = "continue",
        /// Stops it.
        Block = "block",
    }
}

/// How long content is kept, shortest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Retention {
    /// For this long.
    For(Duration),
    /// Until someone erases it.
    Forever,
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DAY: u64 = 24 * 60 * 60;

        match self {
            Self::For(span) if span.as_secs() % DAY == 0 => write!(f, "{}d", span.as_secs() / DAY),
            Self::For(span) => humantime::format_duration(*span).fmt(f),
            Self::Forever => f.write_str("forever"),
        }
    }
}

impl FromStr for Retention {
    type Err = humantime::DurationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "forever" {
            Ok(Self::Forever)
        } else {
            humantime::parse_duration(text).map(Self::For)
        }
    }
}

serde_as_text!(Retention);

/// A `[projects.NAME]` table.
#[derive(Clone, Debug)]
struct Section {
    name: String,
    pattern: GlobSet,
    paths: GlobSet,
    overrides: Overrides,
}

/// The settings that one table gives.
#[derive(Clone, Debug, Default)]
struct Overrides {
    summary: Option<SummaryMode>,
    content: Option<ContentMode>,
    redact: Vec<String>,
    approvals: Option<u32>,
    retain: Option<Retention>,
    retain_at_least: Option<Retention>,
    on_failure: Option<Response>,
    unreadable: Option<Response>,
    checks_off: Option<BTreeSet<CheckRule>>,
}

impl Policy {
    /// The settings for a project. A matching table overrides the defaults; among several that
    /// match, the strictest value wins.
    pub fn settings(&self, project: &str) -> Settings {
        let matching = self.sections_for(project).map(|section| &section.overrides);
        let own = matching.fold(Overrides::default(), Overrides::tightened);
        let mut chosen = Overrides {
            summary: own.summary.or(self.defaults.summary),
            content: own.content.or(self.defaults.content),
            redact: [&self.defaults.redact[..], &own.redact].concat(),
            approvals: own.approvals.or(self.defaults.approvals),
            retain: own.retain.or(self.defaults.retain),
            retain_at_least: own.retain_at_least.or(self.defaults.retain_at_least),
            on_failure: own.on_failure.or(self.defaults.on_failure),
            unreadable: own.unreadable.or(self.defaults.unreadable),
            checks_off: own.checks_off.or_else(|| self.defaults.checks_off.clone()),
        };
        if project == UNASSIGNED {
            // It could be any project's work. Retention is the exception, since erasing is final.
            let everyone =
                self.sections.iter().map(|section| &section.overrides).chain([&self.defaults]);
            // Nor does one project's waiver of a rule reach it.
            let (retain, checks_off) = (chosen.retain, chosen.checks_off.clone());
            chosen = Overrides {
                retain,
                retain_at_least: chosen.retain_at_least,
                checks_off,
                ..everyone.fold(chosen, Overrides::tightened)
            };
        }
        chosen.redact.sort();
        chosen.redact.dedup();
        Settings {
            summary: chosen.summary.unwrap_or(SummaryMode::Redacted),
            content: chosen.content.unwrap_or(ContentMode::Sealed),
            redact: chosen.redact,
            approvals: chosen.approvals.unwrap_or(0),
            retain: chosen.retain.unwrap_or(Retention::Forever),
            retain_at_least: chosen.retain_at_least,
            on_failure: chosen.on_failure.unwrap_or(Response::Block),
            unreadable: chosen.unreadable.unwrap_or(Response::Continue),
            checks_off: chosen.checks_off.unwrap_or_default(),
        }
    }

    /// Whether a failure to record stops a delegation in any project.
    pub fn blocks_anywhere(&self) -> bool {
        let chosen = self.sections.iter().filter_map(|section| section.overrides.on_failure);
        chosen.fold(self.defaults.on_failure.unwrap_or(Response::Block), Response::max)
            == Response::Block
    }

    /// Whether no project's data is ever due to be pruned.
    pub fn keeps_everything(&self) -> bool {
        let mut tables =
            self.sections.iter().map(|section| &section.overrides).chain([&self.defaults]);
        tables.all(|table| table.retain.is_none_or(|kept| kept == Retention::Forever))
    }

    /// How long codes, tokens and approvals last, and whom to ask.
    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Masks every term that any project redacts, for text that belongs to no one project.
    pub fn redactor(&self) -> crate::redact::Redactor {
        crate::redact::Redactor::with_terms(&self.settings(UNASSIGNED).redact)
    }

    fn sections_for(&self, project: &str) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(move |section| section.pattern.is_match(project))
    }
}

impl Overrides {
    fn tightened(mut self, other: &Self) -> Self {
        self.summary = self.summary.max(other.summary);
        self.content = self.content.max(other.content);
        self.redact.extend_from_slice(&other.redact);
        self.approvals = self.approvals.max(other.approvals);
        self.on_failure = self.on_failure.max(other.on_failure);
        self.unreadable = self.unreadable.max(other.unreadable);
        self.checks_off =
            self.checks_off.into_iter().chain(other.checks_off.clone()).reduce(|a, b| &a & &b);
        self.retain = self.retain.into_iter().chain(other.retain).min();
        self.retain_at_least = self.retain_at_least.max(other.retain_at_least);
        self
    }
}
