//! Messages: the copy that each party's log holds, and the one message that they add up to.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Digest, Handoff, Id, Time, is_default};
use crate::redact::Clear;

/// One message, however many copies of it were found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// The key of the sender's copy, or else of the recipient's.
    pub id: Id,
    /// What it does.
    pub kind: Kind,
    /// The sender, if known.
    pub from: Option<Party>,
    /// The recipient, if there was one.
    pub to: Option<Party>,
    /// When it was sent, or else received.
    pub at: Time,
    /// Where it stands among other messages.
    pub position: Position,
    /// Whether it arrived; `None` if the logs cannot show that.
    pub delivered: Option<bool>,
    /// The client refused to send it.
    pub refused: bool,
    /// Whether there is text to open.
    pub state: State,
    /// SHA-256 over the sealed salt and the text.
    pub hash: Option<Digest>,
    /// Its opening, redacted.
    pub summary: Option<Clear>,
    /// The contract that it holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub handoff: Option<Box<Handoff>>,
    /// How the two parties' copies compare.
    pub copies: Agreement,
    /// One of its ends is a guess.
    pub inferred: bool,
    /// The log has another message, with other text, at the same coordinates.
    pub conflict: bool,
    /// It holds a credential of a known form.
    pub credential: bool,
    /// The ledger entry of the copy that `state`, `hash`, `summary` and `handoff` describe.
    pub entry: u64,
    /// The ledger entry of the other party's copy.
    pub other_entry: Option<u64>,
}

impl Message {
    /// Whatever was not ordinary about its delivery.
    pub fn remarks(&self) -> Vec<&'static str> {
        let remarks = [
            (self.refused, "refused"),
            (!self.refused && self.delivered == Some(false), "not delivered"),
            (self.copies == Agreement::Different, "changed in delivery"),
            (self.copies == Agreement::NotCompared, "copies not compared"),
            (self.inferred, "inferred"),
            (self.conflict, "conflicting records"),
        ];
        remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect()
    }

    /// The tasks at its ends.
    pub fn tasks(&self) -> impl Iterator<Item = Id> + use<> {
        let to = self.to.filter(|_| self.to != self.from);
        [self.from, to].into_iter().flatten().filter_map(Party::task)
    }
}

/// One party's record of a message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageCopy {
    /// The task whose log holds it.
    pub task: Id,
    /// That task's project.
    pub project: Clear,
    /// Where the source puts it: a call, a turn or a record.
    pub coordinate: Id,
    /// Tells apart different texts at one coordinate.
    pub key: Id,
    /// Whether the task sent or received it.
    pub side: Side,
    /// What it does, as far as this party's log shows.
    pub kind: Kind,
    /// The other party.
    pub peer: Peer,
    /// The record's time.
    pub at: Time,
    /// The record's place in its log.
    pub position: Position,
    /// Whether there is text to open.
    pub state: State,
    /// Bytes of text, less the white space around it. Pairs copies without a digest of them.
    pub length: Option<u64>,
    /// SHA-256 over the sealed salt and the text.
    pub hash: Option<Digest>,
    /// It holds a credential of a known form.
    #[serde(default, skip_serializing_if = "is_default")]
    pub credential: bool,
    /// It is from a side file, and gives way to the same copy in the task's own log.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aside: bool,
}

/// Whether two copies were found to have the same text.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Comparison {
    /// The key of the sender's copy.
    pub sent: Id,
    /// The key of the recipient's copy.
    pub received: Id,
    /// They differ at most in the white space around them.
    pub same: bool,
}

/// A place in a log: the latest time that the log has shown so far, then a count. Timestamps tie
/// and run backwards; positions do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position(pub Time, pub u64);

/// The other party, as well as one log can name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Peer<Name = Id> {
    /// The person.
    User,
    /// A task that the log gives the id of.
    Task(Id),
    /// Whichever task turns out to be the parent.
    Parent,
    /// Whichever task of the same tree has this name.
    Named(Name),
    /// Not said, or not yet.
    Unknown,
}

/// One end of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Party {
    /// The person.
    User,
    /// An agent.
    Task(Id),
}

impl Party {
    /// The agent's task.
    pub fn task(self) -> Option<Id> {
        match self {
            Self::User => None,
            Self::Task(id) => Some(id),
        }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => f.pad("user"),
            Self::Task(id) => id.fmt(f),
        }
    }
}

impl FromStr for Party {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "user" { Ok(Self::User) } else { text.parse().map(Self::Task) }
    }
}

super::serde_as_text!(Party);

vocabulary! {
    /// What a message does. Where two copies disagree, the later one here says more.
    Kind {
        /// A person instructs an agent.
        Prompt = "prompt",
        /// An agent tells a running one something.
        Message = "message",
        /// An agent gives an idle one more work.
        Followup = "followup",
        /// An agent starts another.
        Spawn = "spawn",
        /// An agent ends its turn with an answer.
        Result = "result",
    }
}

vocabulary! {
    /// Which end of a message a copy is from.
    Side {
        /// The sender's.
        Sent = "sent",
        /// The sender's, where the recipient's log is known to keep no copy.
        Posted = "posted",
        /// The sender's, as a hook was shown it. The sender's log may come to hold it too.
        Announced = "announced",
        /// The recipient's.
        Received = "received",
        /// The recipient's, in a status report that the client may repeat.
        Reported = "reported",
    }
}

impl Side {
    /// Whether the copy is the sender's.
    pub fn is_sender(self) -> bool {
        matches!(self, Self::Sent | Self::Posted | Self::Announced)
    }
}

vocabulary! {
    /// Whether a message has text to open, from most to least.
    State {
        /// Sealed, and a reviewer can read it
        Readable = "readable",
        /// Sealed as found, but only the model's provider can read it
        ProviderEncrypted = "provider-encrypted",
        /// Erased by the operator
        Erased = "erased",
        /// Policy says not to store it
        Withheld = "withheld",
        /// The source has no text
        Absent = "absent",
    }
}

vocabulary! {
    /// How the sender's copy compares with the recipient's.
    Agreement {
        /// Only one party's text was recorded.
        Single = "single",
        /// Both were recorded, but never read side by side.
        NotCompared = "not-compared",
        /// They are the same.
        Same = "same",
        /// The message changed on its way.
        Different = "different",
    }
}
