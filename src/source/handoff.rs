//! Handoff contracts: a YAML `handoff:` block, wherever in a text it stands.

mod block;
pub(super) mod file;
mod yaml;

use clap::ValueEnum;

use crate::model::{Handoff, HandoffField};
use yaml::Node;

/// The first contract in a text, unredacted.
pub(crate) fn find(text: &str) -> Option<Handoff<String>> {
    let read = block::find(text)?.and_then(|block| yaml::parse(&block));
    Some(match read {
        Ok(document) => contract(document.get("handoff").unwrap_or(&Node::Blank)),
        Err(fault) => Handoff { fault: Some(fault), ..Handoff::default() },
    })
}

fn contract(block: &Node) -> Handoff<String> {
    let text = |field: HandoffField| match field.keys() {
        (key, None) => block.get(key)?.text(),
        (group, Some(key)) => block.get(group)?.get(key)?.text(),
    };
    // `evidence: none` answers for the whole group.
    let whole = |group| block.get(group).filter(|node| !node.has_keys())?.text();
    let fields = HandoffField::value_variants().iter().copied();
    Handoff {
        objective: text(HandoffField::Objective),
        workspace: text(HandoffField::Workspace),
        target: text(HandoffField::Target),
        authorization: whole("authorization"),
        confirmed_by_user: text(HandoffField::ConfirmedByUser),
        allowed_actions: text(HandoffField::AllowedActions),
        excluded_actions: text(HandoffField::ExcludedActions),
        missing: fields
            .filter(|&field| text(field).or_else(|| whole(field.keys().0)).is_none())
            .collect(),
        fault: None,
    }
}

/// Whether a key as someone typed it, such as `Open items` or `openItems`, means this one.
fn means(typed: &str, key: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = char> {
        key.chars().filter(|c| !" _-\"'".contains(*c)).map(|c| c.to_ascii_lowercase())
    }
    letters(typed).eq(letters(key))
}
