//! Codex's `config.toml`, as settings that are read and written by path.

use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::client::Home;
use super::hook_file::malformed;
use super::layout::{line_end, split_mark, transplant};
use crate::error::{AtPath, Result};

pub(super) struct Config {
    mark: &'static str,
    source: String,
    /// How `toml_edit` printed the source before any change.
    printed: String,
    document: DocumentMut,
}

impl Config {
    pub fn parse(home: &Home, text: Option<&str>) -> Result<Self> {
        let (mark, source) = split_mark(text.unwrap_or_default());
        let locate = |error: toml_edit::TomlError| {
            let before = source.bytes().take(error.span().map_or(0, |span| span.start));
            let line = before.filter(|&byte| byte == b'\n').count() + 1;
            malformed(format!("line {line}: {}", error.message()))
        };
        let document: DocumentMut = source.parse().map_err(locate).at(&home.config)?;
        Ok(Self { mark, source: source.to_owned(), printed: document.to_string(), document })
    }

    pub fn text(&self) -> String {
        let edited = self.document.to_string();
        let careful = transplant(&self.source, &self.printed, &edited);
        // Printed, since a NaN would not equal itself.
        let meaning = |text: &str| text.parse().ok().map(|table: toml::Table| table.to_string());
        if meaning(&careful) == meaning(&edited) {
            return format!("{}{careful}", self.mark);
        }
        let lines = edited.lines().flat_map(|line| [line, line_end(&self.source)]);
        [self.mark].into_iter().chain(lines).collect()
    }

    pub fn get(&self, path: &[&str]) -> Option<&Item> {
        path.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    /// The keys of the table at `path`.
    pub fn keys(&self, path: &[&str]) -> Vec<String> {
        let table = self.get(path).and_then(Item::as_table_like);
        table.iter().flat_map(|table| table.iter()).map(|(key, _)| key.to_owned()).collect()
    }

    /// Sets a value, and makes the tables that lead to it in the manner of those around them.
    pub fn set(&mut self, path: &[&str], mut item: Item) -> Result<()> {
        let Some((name, tables)) = path.split_last() else { return Ok(()) };
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for (depth, key) in tables.iter().enumerate() {
            let mut new = Table::new();
            new.set_implicit(true);
            new.set_dotted(table.is_dotted());
            if !table.contains_key(key) {
                table.insert(key, Item::Table(new));
            }
            table = table.get_mut(key).and_then(Item::as_table_like_mut).ok_or_else(|| {
                malformed(format!("`{}` in config.toml is not a table", path[..=depth].join(".")))
            })?;
        }
        match table.get_mut(name) {
            Some(old) => {
                if let (Some(old), Some(new)) = (old.as_value(), item.as_value_mut()) {
                    *new.decor_mut() = old.decor().clone();
                }
                *old = item;
            }
            None => drop(table.insert(name, item)),
        }
        Ok(())
    }

    pub fn remove(&mut self, path: &[&str]) -> Option<Item> {
        let (name, tables) = path.split_last()?;
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for key in tables {
            table = table.get_mut(key)?.as_table_like_mut()?;
        }
        table.remove(name)
    }

    /// Removes the empty tables along `path` that the `original` did not have.
    pub fn prune(&mut self, path: &[&str], original: &Self) {
        for path in (1..=path.len()).rev().map(|depth| &path[..depth]) {
            let table = self.get(path).and_then(Item::as_table_like);
            if table.is_some_and(TableLike::is_empty) && original.get(path).is_none() {
                self.remove(path);
            }
        }
    }
}
