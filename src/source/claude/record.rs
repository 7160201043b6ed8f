//! The fields of a transcript's lines, skimmed in one pass.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};

use crate::source::json::{Json, from_wtf8, join};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Record<'a> {
    #[serde(rename = "type")]
    pub kind: Json<'a>,
    pub uuid: Json<'a>,
    pub parent_uuid: Json<'a>,
    pub timestamp: Json<'a>,
    pub session_id: Json<'a>,
    pub request_session_id: Json<'a>,
    pub forked_from: Json<'a>,
    pub agent_id: Json<'a>,
    pub is_sidechain: Json<'a>,

    pub version: Json<'a>,
    pub git_branch: Json<'a>,
    pub permission_mode: Json<'a>,
    pub tool_limits: Json<'a>,
    pub attribution_agent: Json<'a>,
    pub shape: Json<'a>,
    pub provider: Json<'a>,

    pub message: Message<'a>,
    pub attachment: Json<'a>,
    pub origin: Json<'a>,
    pub is_meta: Json<'a>,
    pub is_compact_summary: Json<'a>,
    pub is_api_error_message: Json<'a>,

    pub tool_use_result: Json<'a>,
    pub tool_denial_kind: Json<'a>,
    pub sandboxed: Json<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    pub id: Json<'a>,
    pub model: Json<'a>,
    pub stop_reason: Json<'a>,
    pub usage: Json<'a>,
    pub content: Content<'a>,
}

/// A message's content, which is either a string or a list of blocks.
#[derive(Clone, Default)]
pub(super) struct Content<'a> {
    plain: Option<String>,
    pub blocks: Vec<Block<'a>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Block<'a> {
    #[serde(rename = "type")]
    pub kind: Json<'a>,
    pub text: Json<'a>,
    pub id: Json<'a>,
    pub name: Json<'a>,
    pub input: Json<'a>,
    pub tool_use_id: Json<'a>,
    pub content: Json<'a>,
    pub is_error: Json<'a>,
}

impl Content<'_> {
    /// Takes its text, less the blocks that the client added.
    pub fn take_text(&mut self) -> Option<String> {
        let added = |text: &Cow<'_, str>| super::framing::without_additions(text).is_empty();
        let blocks = self.blocks.iter().filter_map(|block| block.text.text());
        self.plain.take().or_else(|| join(blocks.filter(|text| !added(text))).map(Cow::into_owned))
    }

    pub fn has(&self, kind: &str) -> bool {
        self.blocks.iter().any(|block| block.kind.word() == kind)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // Asked for bytes, serde_json takes a list too, and lets lone surrogates through.
        input.deserialize_bytes(StringOrBlocks)
    }
}

struct StringOrBlocks;

impl<'de> Visitor<'de> for StringOrBlocks {
    type Value = Content<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of blocks")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(Content { plain: Some(from_wtf8(bytes)), blocks: Vec::new() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        /// A block can take forty times as much memory as JSON. Past these, the list is an error.
        const MOST_BLOCKS: usize = 100_000;

        let blocks = std::iter::from_fn(|| items.next_element().transpose()).take(MOST_BLOCKS);
        Ok(Content { plain: None, blocks: blocks.collect::<Result<_, _>>()? })
    }
}
