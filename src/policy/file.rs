//! The syntax of `policy.toml`. Whatever is not understood is an error with its line.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::slice;
use std::time::Duration;

use clap::ValueEnum;
use globset::{Glob, GlobBuilder, GlobSet};
use serde::Deserialize;
use toml::Spanned;

use super::{Access, Grant, Overrides, Policy, Retention, Role, Section};
use crate::error::{Error, Result};
use crate::redact::Redactor;

type Word = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    defaults: Table,
    #[serde(default)]
    projects: BTreeMap<Word, Table>,
    #[serde(default)]
    grants: Vec<Spanned<GrantTable>>,
    #[serde(default)]
    access: AccessTable,
    #[serde(default)]
    roles: BTreeMap<Word, RoleTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RoleTable {
    tools: Vec<Word>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GrantTable {
    who: Vec<Word>,
    can: Vec<Word>,
    projects: Vec<Word>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AccessTable {
    contact: Option<String>,
    code_lasts: Option<Word>,
    token_lasts: Option<Word>,
    idle_after: Option<Word>,
    approval_lasts: Option<Word>,
    host_silence: Option<Word>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    paths: Vec<Word>,
    summary: Option<Word>,
    content: Option<Word>,
    redact: Vec<Word>,
    approvals: Option<u32>,
    retain: Option<Word>,
    retain_at_least: Option<Word>,
    on_failure: Option<Word>,
    unreadable: Option<Word>,
    checks_off: Option<Vec<Word>>,
}

impl Policy {
    /// Reads and checks a policy.
    pub fn parse(text: &str) -> Result<Self> {
        let reader = Reader(text);
        let file: File = toml::from_str(text)
            .map_err(|error| reader.fault(error.span().unwrap_or_default(), error.message()))?;
        if let Some(path) = file.defaults.paths.first() {
            return Err(reader.fault(path.span(), "`paths` belongs in a [projects.NAME] table"));
        }
        let mut projects: Vec<_> = file.projects.into_iter().collect();
        projects.sort_by_key(|(name, _)| name.span().start);
        Ok(Self {
            defaults: reader.overrides(&file.defaults)?,
            grants: file.grants.iter().map(|grant| reader.grant(grant)).collect::<Result<_>>()?,
            roles: file
                .roles
                .iter()
                .map(|(name, table)| reader.role(name, table))
                .collect::<Result<_>>()?,
            access: reader.access(file.access)?,
            sections: projects
                .iter()
                .map(|(name, table)| reader.section(name, table))
                .collect::<Result<_>>()?,
        })
    }
}

struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn section(&self, name: &Word, table: &Table) -> Result<Section> {
        let is_plain = Redactor::default().identifier(name.get_ref()).as_str() == name.get_ref();
        if !table.paths.is_empty() && !is_plain {
            return Err(self
                .fault(name.span(), format!("`paths` gives tasks this table's name, and `{name}` cannot be one"))
                .hint("use letters, digits, dots and dashes; give a pattern's settings in a table of their own"));
        }

        Ok(Section {
            name: name.get_ref().clone(),
            pattern: self.globs(slice::from_ref(name))?,
            paths: self.paths(&table.paths)?,
            overrides: self.overrides(table)?,
        })
    }

    fn grant(&self, table: &Spanned<GrantTable>) -> Result<Grant> {
        let GrantTable { who, can, projects } = table.get_ref();
        let name = |word: &Word| {
            word.get_ref()
                .parse()
                .map_err(|why| self.fault(word.span(), format!("`{word}`: {why}")))
        };
        Ok(Grant {
            line: self.line(table.span()),
            who: who.iter().map(name).collect::<Result<_>>()?,
            can: can.iter().map(|word| self.choice(word)).collect::<Result<_>>()?,
            projects: self.globs(projects)?,
            everywhere: projects
                .iter()
                .any(|pattern| matches!(pattern.get_ref().trim(), "*" | "**")),
        })
    }

    fn role(&self, name: &Word, table: &RoleTable) -> Result<Role> {
        Ok(Role { pattern: self.globs(slice::from_ref(name))?, tools: self.globs(&table.tools)? })
    }

    fn access(&self, table: AccessTable) -> Result<Access> {
        const LONGEST: Duration = Duration::from_hours(366 * 24);

        let lasts = |word: Option<Word>, default| {
            let Some(word) = word else { return Ok(default) };
            let span = humantime::parse_duration(&word.get_ref().trim().to_lowercase()).ok();
            span.filter(|span| !span.is_zero() && *span <= LONGEST).ok_or_else(|| {
                self.fault(word.span(), format!("`{word}` is not a length of time of up to a year"))
                    .hint("write a number and a unit, as in \"30min\", \"8h\" or \"7d\"")
            })
        };
        let usual = Access::default();
        Ok(Access {
            contact: table.contact,
            code_lasts: lasts(table.code_lasts, usual.code_lasts)?,
            token_lasts: lasts(table.token_lasts, usual.token_lasts)?,
            idle_after: lasts(table.idle_after, usual.idle_after)?,
            approval_lasts: lasts(table.approval_lasts, usual.approval_lasts)?,
            host_silence: lasts(table.host_silence, usual.host_silence)?,
        })
    }

    fn overrides(&self, table: &Table) -> Result<Overrides> {
        if let Some(blank) = table.redact.iter().find(|term| term.get_ref().trim().is_empty()) {
            return Err(self.fault(blank.span(), "a term to redact cannot be blank"));
        }
        Ok(Overrides {
            summary: table.summary.as_ref().map(|word| self.choice(word)).transpose()?,
            content: table.content.as_ref().map(|word| self.choice(word)).transpose()?,
            redact: table.redact.iter().map(|term| term.get_ref().trim().to_owned()).collect(),
            approvals: table.approvals,
            on_failure: table.on_failure.as_ref().map(|word| self.choice(word)).transpose()?,
            unreadable: table.unreadable.as_ref().map(|word| self.choice(word)).transpose()?,
            checks_off: (table.checks_off.as_ref())
                .map(|words| words.iter().map(|word| self.choice(word)).collect())
                .transpose()?,
            retain: table.retain.as_ref().map(|word| self.retention(word)).transpose()?,
            retain_at_least: table
                .retain_at_least
                .as_ref()
                .map(|word| self.retention(word))
                .transpose()?,
        })
    }

    fn retention(&self, word: &Word) -> Result<Retention> {
        let text = word.get_ref().trim().to_lowercase();
        // In "6m" a reader sees months and a parser minutes, and the mistake would erase things.
        let is_ambiguous = text.split(|it: char| !it.is_alphabetic()).any(|unit| unit == "m");
        let retention = text
            .parse()
            .ok()
            .filter(|kept| !is_ambiguous && *kept != Retention::For(Duration::ZERO));
        retention.ok_or_else(|| {
            self.fault(word.span(), format!("`{word}` is not a clear length of time")).hint(
                "write \"forever\", or a number and a unit, as in \"400d\", \"6months\" or \"7y\"",
            )
        })
    }

    fn choice<T: ValueEnum + Display>(&self, word: &Word) -> Result<T> {
        T::from_str(word.get_ref().trim(), true).map_err(|_| {
            let known: Vec<_> =
                T::value_variants().iter().map(|choice| format!("`{choice}`")).collect();
            self.fault(
                word.span(),
                format!("unknown value `{word}`, expected one of {}", known.join(", ")),
            )
        })
    }

    /// A pattern that does not start at the top may start anywhere.
    fn paths(&self, words: &[Word]) -> Result<GlobSet> {
        if let Some(home) =
            words.iter().find(|word| word.get_ref().trim().starts_with(['~', '$', '%']))
        {
            return Err(self
                .fault(
                    home.span(),
                    "logs come from many people, so a pattern cannot name a home folder",
                )
                .hint("start it with **/"));
        }
        let anywhere =
            words.iter().filter(|word| !word.get_ref().trim().starts_with(['/', '*', '\\']));
        let anywhere = anywhere.map(|word| {
            Word::new(word.span(), format!("**/{}", word.get_ref().trim().trim_start_matches("./")))
        });
        self.globs(&words.iter().cloned().chain(anywhere).collect::<Vec<_>>())
    }

    fn globs(&self, words: &[Word]) -> Result<GlobSet> {
        let globs = words.iter().map(|word| self.glob(word)).collect::<Result<Vec<_>>>()?;
        GlobSet::new(globs)
            .map_err(|error| self.fault(words.first().map(Word::span).unwrap_or_default(), error))
    }

    fn line(&self, span: Range<usize>) -> u32 {
        self.0.bytes().take(span.start).map(|byte| u32::from(byte == b'\n')).sum::<u32>() + 1
    }

    fn glob(&self, word: &Word) -> Result<Glob> {
        let pattern = word.get_ref().trim().replace('\\', "/");
        GlobBuilder::new(&pattern)
            .case_insensitive(true)
            .build()
            .map_err(|error| self.fault(word.span(), error))
    }

    /// An error with its line and, if it lists the words that were expected, the likeliest of them.
    fn fault(&self, span: Range<usize>, message: impl Display) -> Error {
        let line = self.line(span);
        let message =
            message.to_string().replace("expected u32", "expected a whole number, without quotes");
        let mut quoted = message.split('`').skip(1).step_by(2);
        let written =
            quoted.next().filter(|_| message.starts_with("unknown")).map(str::to_lowercase);
        let likely = written.and_then(|written| {
            let scored = quoted.map(|known| (strsim::jaro_winkler(&written, known), known));
            scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0))
        });
        let hint = likely.map_or("policy.example.toml shows every setting".into(), |(_, word)| {
            format!("did you mean `{word}`?")
        });
        Error::failed(format!("line {line}: {}", message.trim_end())).hint(hint)
    }
}
