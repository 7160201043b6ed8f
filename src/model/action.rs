//! Tool calls. Their arguments and output stay in the sealed transcript.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Id, Position, Time};
use crate::redact::Clear;

/// One tool call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    /// The call's coordinate.
    pub call: Id,
    /// The tool's name.
    pub tool: Clear,
    /// When it was called.
    pub at: Time,
    /// Where it stands among the messages of its log.
    #[serde(skip)]
    pub position: Position,
    /// How it went.
    pub outcome: ActionOutcome,
    /// Who carried it out.
    pub by: Executor,
}

/// What the sealed transcript shows of a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallDetail {
    /// What the tool was given, as the log has it.
    pub arguments: Option<String>,
    /// The arguments were longer, and this is their start.
    pub cut: bool,
    /// The files that it changed, if it is an edit. What a command changed is not logged.
    pub changed_files: BTreeSet<String>,
}

/// Part of an [`Action`]: a call and its result may be recorded in different runs.
#[derive(Clone, Debug)]
pub struct ActionNote<Text = Clear> {
    /// The call's coordinate.
    pub call: Id,
    /// The record's time.
    pub at: Time,
    /// Its log's clock, and how many messages came before it.
    pub position: Position,
    /// The tool's name, if this record gives it.
    pub tool: Option<Text>,
    /// How it went, as far as this record shows.
    pub outcome: ActionOutcome,
    /// Who carried it out, if this record shows that.
    pub by: Option<Executor>,
}

impl<Text> ActionNote<Text> {
    /// Adds what a later record says of the same call.
    pub fn absorb(&mut self, later: Self) {
        self.tool = self.tool.take().or(later.tool);
        self.outcome = self.outcome.max(later.outcome);
        self.by = self.by.max(later.by);
    }
}

/// Calls outnumber all else in the clear, so each is stored as a short list.
impl Serialize for ActionNote {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { call, at, position: Position(clock, count), tool, outcome, by } = self;
        let lag = clock.millis() - at.millis();
        (call, at.millis(), lag, count, tool, outcome, by).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ActionNote {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (call, at, lag, count, tool, outcome, by) = Deserialize::deserialize(input)?;
        let position = Position(Time::from_millis(i64::saturating_add(at, lag)), count);
        Ok(Self { call, at: Time::from_millis(at), position, tool, outcome, by })
    }
}

vocabulary! {
    /// How a tool call went. Where records disagree, the later one here wins.
    ActionOutcome {
        /// The log has no result.
        Unknown = "unknown",
        /// It ran.
        Ok = "ok",
        /// It ran and failed.
        Failed = "failed",
        /// A person, a rule or a hook stopped it.
        Denied = "denied",
    }
}

vocabulary! {
    /// Who carried out a tool call. Where records disagree, the later one here wins.
    Executor {
        /// The client, with the user's own rights.
        Host = "host",
        /// The model's command, inside the client's sandbox.
        Sandbox = "sandbox",
        /// The model's provider.
        Provider = "provider",
        /// An MCP server, which no sandbox binds.
        Mcp = "mcp",
    }
}
