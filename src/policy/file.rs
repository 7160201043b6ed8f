//! The syntax of `policy.toml`. Whatever is not understood is an error with its line.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;

use clap::ValueEnum;
use globset::{Glob, GlobBuilder, GlobSetBuilder};
use serde::Deserialize;
use toml::Spanned;

use super::{Overrides, Policy, Retention, Section};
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
        let mut paths = GlobSetBuilder::new();
        for path in &table.paths {
            paths.add(self.glob(path)?);
        }
        Ok(Section {
            name: name.get_ref().clone(),
            pattern: self.glob(name)?.compile_matcher(),
            paths: paths.build().map_err(|error| self.fault(name.span(), error))?,
            overrides: self.overrides(table)?,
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
            retain: table.retain.as_ref().map(|word| self.retention(word)).transpose()?,
        })
    }

    fn retention(&self, word: &Word) -> Result<Retention> {
        let text = word.get_ref().trim().to_lowercase();
        if text == "forever" {
            return Ok(Retention::Forever);
        }
        // In "6m" a reader sees months and a parser minutes, and the mistake would erase things.
        let span = humantime::parse_duration(&text)
            .ok()
            .filter(|span| !text.ends_with('m') && !span.is_zero());
        span.map(Retention::For).ok_or_else(|| {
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

    fn glob(&self, word: &Word) -> Result<Glob> {
        let pattern = word.get_ref().trim().replace('\\', "/");
        GlobBuilder::new(&pattern)
            .case_insensitive(true)
            .build()
            .map_err(|error| self.fault(word.span(), error))
    }

    /// An error with its line and, if it lists the words that were expected, the likeliest of them.
    fn fault(&self, span: Range<usize>, message: impl Display) -> Error {
        let line = self.0.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
        let message = message.to_string();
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
