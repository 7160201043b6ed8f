//! The fields of a rollout's lines, skimmed in one pass.

use serde::Deserialize;

use crate::source::json::Json;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Record<'a> {
    pub timestamp: Json<'a>,
    #[serde(rename = "type")]
    pub kind: Json<'a>,
    pub payload: Option<Payload<'a>>,
}

/// The union of what events, their items and the model's own items hold.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Payload<'a> {
    #[serde(rename = "type")]
    pub kind: Json<'a>,
    pub item: Option<Box<Payload<'a>>>,
    pub id: Json<'a>,
    pub call_id: Json<'a>,
    pub event_id: Json<'a>,
    pub turn_id: Json<'a>,

    pub role: Json<'a>,
    pub content: Json<'a>,
    pub message: Json<'a>,
    pub last_agent_message: Json<'a>,
    pub error: Json<'a>,
    pub info: Json<'a>,

    pub name: Json<'a>,
    pub namespace: Json<'a>,
    pub arguments: Json<'a>,
    pub input: Json<'a>,
    pub output: Json<'a>,
    pub status: Json<'a>,
    pub success: Json<'a>,
    pub exit_code: Json<'a>,
    pub server: Json<'a>,
    pub tool: Json<'a>,
    pub tools: Json<'a>,
    pub invocation: Json<'a>,
    pub result: Json<'a>,

    pub author: Json<'a>,
    pub encrypted_content: Json<'a>,
    pub trigger_turn: Json<'a>,
    #[serde(rename = "kind")]
    pub activity: Json<'a>,
    pub agent_thread_id: Json<'a>,
    pub agent_path: Json<'a>,
    pub prompt: Json<'a>,
    pub receiver_thread_ids: Json<'a>,
    pub agents_states: Json<'a>,

    pub model: Json<'a>,
    pub approval_policy: Json<'a>,
    pub sandbox_policy: Json<'a>,
}

impl<'a> Payload<'a> {
    /// The call that this is, or is about.
    pub fn call(&self) -> &'a str {
        self.call_id.or(self.event_id).or(self.id).word()
    }
}
