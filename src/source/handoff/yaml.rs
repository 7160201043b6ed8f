//! YAML in which every value is text, read within limits.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::means;
use crate::model::HandoffFault;

const MOST_DEPTH: usize = 16;
/// Roughly the memory that a document may take, with every alias spelt out.
const MOST_WEIGHT: usize = 1 << 20;

#[derive(Clone)]
pub(super) enum Node {
    Blank,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    /// The value under a key, in a mapping or in a list of them.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(members) => {
                members.iter().find(|(typed, _)| means(typed, key)).map(|(_, value)| value)
            }
            Self::List(items) => items.iter().find_map(|item| item.get(key)),
            Self::Blank | Self::Text(_) => None,
        }
    }

    pub fn has_keys(&self) -> bool {
        match self {
            Self::Map(members) => !members.is_empty(),
            Self::List(items) => items.iter().any(Self::has_keys),
            Self::Blank | Self::Text(_) => false,
        }
    }

    /// All that it says, if anything. Keys stay beside their values: they tell the redactor which
    /// are secret.
    pub fn text(&self) -> Option<String> {
        let parts: Vec<_> = match self {
            Self::Blank => return None,
            Self::Text(text) => return Some(text.clone()),
            Self::List(items) => items.iter().map(Self::text).collect(),
            Self::Map(members) => (members.iter())
                .map(|(key, value)| Some(format!("{key}: {}", value.text()?)))
                .collect(),
        };
        if parts.is_empty() {
            return Some("none".into());
        }
        parts.into_iter().flatten().reduce(|all, part| all + "; " + &part)
    }

    fn depth(&self) -> usize {
        let below = match self {
            Self::Blank | Self::Text(_) => None,
            Self::List(items) => items.iter().map(Self::depth).max(),
            Self::Map(members) => members.iter().map(|(_, value)| value.depth()).max(),
        };
        below.map_or(0, |depth| depth + 1)
    }
}

pub(super) fn parse(document: &str) -> Result<Node, HandoffFault> {
    let mut reader =
        Reader { events: Parser::new_from_str(document), anchors: HashMap::new(), weight: 0 };
    let root = reader.node(0)?.ok_or(HandoffFault::Invalid)?;
    reader.events.try_for_each(|event| event.map(drop)).map_err(|_| HandoffFault::Invalid)?;
    Ok(root)
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    /// Each anchor's node and weight.
    anchors: HashMap<usize, (Node, usize)>,
    weight: usize,
}

impl Reader<'_> {
    /// The next node, or `None` at the end of the collection that is being read.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, HandoffFault> {
        let before = self.weight;
        let (event, _) = self.events.next().and_then(Result::ok).ok_or(HandoffFault::Invalid)?;
        let (node, anchor) = match event {
            Event::StreamStart | Event::DocumentStart(_) => return self.node(depth),
            Event::Scalar(text, style, anchor, _) => {
                self.charge(text.len(), depth)?;
                let is_null =
                    style == ScalarStyle::Plain && matches!(&*text, "~" | "null" | "Null" | "NULL");
                let text = text.trim();
                (
                    if is_null || text.is_empty() { Node::Blank } else { Node::Text(text.into()) },
                    anchor,
                )
            }
            Event::SequenceStart(anchor, _) => (Node::List(self.items(depth)?), anchor),
            Event::MappingStart(anchor, _) => (mapping(self.items(depth)?)?, anchor),
            Event::Alias(anchor) => {
                let (node, weight) =
                    self.anchors.get(&anchor).ok_or(HandoffFault::Invalid)?.clone();
                self.charge(weight, depth + node.depth())?;
                (node, 0)
            }
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), self.weight - before));
        }
        Ok(Some(node))
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, HandoffFault> {
        self.charge(0, depth)?;
        std::iter::from_fn(|| self.node(depth + 1).transpose()).collect()
    }

    fn charge(&mut self, bytes: usize, depth: usize) -> Result<(), HandoffFault> {
        self.weight += size_of::<Node>() + bytes;
        let fits = self.weight <= MOST_WEIGHT && depth <= MOST_DEPTH;
        fits.then_some(()).ok_or(HandoffFault::TooLarge)
    }
}

/// Pairs keys with values. A repeated key is refused, as readers would differ on which one holds.
fn mapping(nodes: Vec<Node>) -> Result<Node, HandoffFault> {
    let (mut nodes, mut members, mut keys) = (nodes.into_iter(), Vec::new(), HashSet::new());
    while let Some((key, value)) = nodes.next().zip(nodes.next()) {
        let key = key.text().unwrap_or_default();
        if !keys.insert(key.to_lowercase()) {
            return Err(HandoffFault::Invalid);
        }
        members.push((key, value));
    }
    Ok(Node::Map(members))
}
