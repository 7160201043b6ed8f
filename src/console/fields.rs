//! What a form sent, in the query or in the body.

use std::fmt::Display;

use clap::ValueEnum;
use zeroize::Zeroizing;

use crate::error::{Error, Result};
use crate::model::Period;

/// A blank field is one that was left out.
#[derive(Clone, Default)]
pub struct Fields(Vec<(String, Zeroizing<String>)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(encoded).filter(|(_, value)| !value.trim().is_empty());
        Self(pairs.map(|(name, value)| (name.into(), value.trim().to_owned().into())).collect())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.retain(|(other, _)| other != name);
        self.0.extend((!value.is_empty()).then(|| (name.to_owned(), value.to_owned().into())));
    }

    pub fn text(&self, name: &str) -> &str {
        self.0.iter().find(|(found, _)| found == name).map_or("", |(_, value)| value)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        !self.text(name).is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn optional(&self, name: &str) -> Option<String> {
        self.has(name).then(|| self.text(name).to_owned())
    }

    pub(super) fn read<T, E: Display>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let read = self.has(name).then(|| parse(self.text(name))).transpose();
        read.map_err(|fault| Error::usage(format!("“{name}” cannot be read")).hint(fault))
    }

    pub(super) fn word<T: ValueEnum>(&self, name: &str) -> Result<Option<T>> {
        self.read(name, |word| T::from_str(word, true).map_err(|_| "choose one from the list"))
    }

    pub(super) fn period(&self) -> Result<Period> {
        let since = self.read("since", Period::parse_start)?;
        Ok(Period { since, until: self.read("until", Period::parse_end)? })
    }

    /// A query with the same fields but for one, which an empty `value` removes.
    pub(super) fn with(&self, name: &str, value: impl Display) -> String {
        let mut changed = self.clone();
        changed.set(name, &value.to_string());
        let pairs = changed.0.iter().filter(|(name, _)| name != "id");
        let mut query = form_urlencoded::Serializer::new(String::new());
        format!(
            "?{}",
            query.extend_pairs(pairs.map(|(name, value)| (name, value.as_str()))).finish()
        )
    }
}

/// Every word of a vocabulary, for a list to choose from.
pub(super) fn words<T: ValueEnum + Display>() -> Vec<String> {
    T::value_variants().iter().map(ToString::to_string).collect()
}

/// Each of them with what it means.
pub(super) fn glossary<T: ValueEnum + 'static>() -> impl Iterator<Item = (T, String)> {
    T::value_variants()
        .iter()
        .filter_map(|word| Some((word.clone(), word.to_possible_value()?.get_help()?.to_string())))
}
