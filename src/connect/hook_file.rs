//! The JSON file in which a client lists its hooks. Both clients give it the same shape.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::client::{Client, Home};
use super::hooks::Hook;
use super::layout::split_mark;
use crate::error::{AtPath, Error, Result};

/// The file, with all its white space and comments.
pub(super) struct HookFile {
    client: Client,
    mark: &'static str,
    root: CstRootNode,
}

/// A hook, and its place among those of its event. Codex ties trust to that place.
pub(super) struct Placed {
    pub hook: Hook,
    pub group: usize,
    pub index: usize,
    node: CstNode,
}

impl HookFile {
    pub fn parse(home: &Home, text: Option<&str>) -> Result<Self> {
        let (mark, text) = split_mark(text.unwrap_or_default());
        let text = if text.trim().is_empty() { "{}\n" } else { text };
        let root = CstRootNode::parse(text, &SYNTAX).map_err(malformed).at(&home.hooks)?;
        if root.object_value().is_none() {
            return Err(malformed("it is not a JSON object")).at(&home.hooks);
        }
        Ok(Self { client: home.client, mark, root })
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.mark, self.root)
    }

    /// Whether it holds neither a setting nor a comment.
    pub fn is_empty(&self) -> bool {
        self.root.to_string().chars().all(|c| c.is_whitespace() || matches!(c, '{' | '}'))
    }

    /// A top-level setting, or null.
    pub fn setting(&self, name: &str) -> Value {
        let value = || self.root.object_value()?.get(name)?.to_serde_value();
        value().unwrap_or_default()
    }

    pub fn ours(&self) -> Vec<Placed> {
        self.all().into_iter().filter(|at| at.hook.recorder(self.client).is_some()).collect()
    }

    pub fn theirs(&self) -> Vec<Placed> {
        self.all().into_iter().filter(|at| at.hook.recorder(self.client).is_none()).collect()
    }

    /// Makes `wanted` our only hooks. New ones go last, where they move none of the user's.
    pub fn install(&self, wanted: &[Hook]) -> Result<()> {
        let mut missing = wanted.to_vec();
        for placed in self.ours() {
            match missing.iter().position(|hook| *hook == placed.hook) {
                Some(index) => drop(missing.remove(index)),
                None => placed.remove(),
            }
        }
        for hook in missing {
            let events = self.root.object_value_or_set().object_value_or_create("hooks");
            let events = events.ok_or_else(|| malformed("`hooks` is not an object"))?;
            let groups = events.array_value_or_create(&hook.event);
            let groups = groups
                .ok_or_else(|| malformed(format!("`hooks.{}` is not an array", hook.event)))?;
            groups.append(group(&hook));
        }
        Ok(())
    }

    /// Removes our hooks, and the lists that this empties unless the `original` had them.
    pub fn uninstall(&self, original: &Self) {
        let (ours, Some(events)) = (self.ours(), self.events()) else { return };
        let (had, any) = (original.setting("hooks"), !ours.is_empty());
        for placed in ours {
            let event =
                events.get(&placed.hook.event).filter(|_| had[&placed.hook.event].is_null());
            placed.remove();
            if let Some(event) = event
                && event.array_value().is_some_and(|groups| groups.elements().is_empty())
            {
                event.remove();
            }
        }
        if any
            && had.is_null()
            && events.properties().is_empty()
            && let Some(hooks) = self.root.object_value().and_then(|root| root.get("hooks"))
        {
            hooks.remove();
        }
    }

    fn events(&self) -> Option<CstObject> {
        self.root.object_value()?.object_value("hooks")
    }

    fn all(&self) -> Vec<Placed> {
        let elements = |array: Option<CstArray>| {
            array.map(|array| array.elements()).unwrap_or_default().into_iter().enumerate()
        };
        let mut all = Vec::new();
        for event in self.events().iter().flat_map(CstObject::properties) {
            for (group, node) in elements(event.array_value()) {
                let Some(fields) = node.as_object() else { continue };
                let matcher = fields.get("matcher").and_then(|matcher| matcher.to_serde_value());
                for (index, node) in elements(fields.array_value("hooks")) {
                    let hook = Hook {
                        event: event.decoded_name().unwrap_or_default(),
                        matcher: matcher.as_ref().and_then(Value::as_str).map(str::to_owned),
                        handler: node.to_serde_value().unwrap_or_default(),
                    };
                    all.push(Placed { hook, group, index, node });
                }
            }
        }
        all
    }
}

impl Placed {
    /// Removes the handler, or its whole group if it is alone there.
    fn remove(self) {
        let handlers = self.node.parent().and_then(|parent| parent.as_array());
        let is_alone = handlers.is_some_and(|handlers| handlers.elements().len() == 1);
        let group = self.node.ancestors().find_map(|ancestor| ancestor.as_object());
        match group {
            Some(group) if is_alone => group.remove(),
            _ => self.node.remove(),
        }
    }
}

fn group(hook: &Hook) -> CstInputValue {
    let input = |value: &Value| match value {
        Value::String(text) => text.into(),
        number => CstInputValue::Number(number.to_string()),
    };
    let handler = hook.fields().map(|(name, value)| (name.to_owned(), input(value))).collect();
    let handlers = CstInputValue::Array(vec![CstInputValue::Object(handler)]);
    let matcher = hook.matcher.iter().map(|matcher| ("matcher".to_owned(), matcher.into()));
    CstInputValue::Object(matcher.chain([("hooks".to_owned(), handlers)]).collect())
}

pub(super) fn malformed(cause: impl ToString) -> Error {
    Error::failed(cause.to_string()).hint("correct the file, and run the command again")
}

/// JSON, and the two liberties that editors take with it.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};
