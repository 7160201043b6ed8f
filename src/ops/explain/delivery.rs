//! What each end's log shows of a message.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::ledger::{Entry, Record};
use crate::model::{Agreement, Id, Kind, Message, Party, Position, Time};
use crate::ops::Session;
use crate::policy::Ability;
use crate::redact::Clear;

/// A message, from both its ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    /// The message.
    #[serde(flatten)]
    pub message: Message,
    /// When the sender's log shows it leaving.
    pub sent_at: Option<Time>,
    /// When the recipient's log shows it arriving.
    pub received_at: Option<Time>,
    /// The summary of the sender's copy, where the copies differ.
    pub sent_summary: Option<Clear>,
    /// Where it stands in the log of the task that it was read for.
    #[serde(skip)]
    pub(super) place: Position,
}

impl Delivery {
    /// When it reached or left this task, or else when it was sent.
    pub fn seen_by(&self, task: Id) -> Time {
        self.received_at.filter(|_| self.is_to(task)).unwrap_or(self.message.at)
    }

    /// Whether this task is its recipient.
    pub fn is_to(&self, task: Id) -> bool {
        self.message.to == Some(Party::Task(task))
    }

    /// Whether it is an answer that this task gave.
    pub fn is_answer_of(&self, task: Id) -> bool {
        self.message.kind == Kind::Result && self.message.from == Some(Party::Task(task))
    }
}

/// A task's messages in the order of its own log, which is not always the order of sending.
pub(super) fn all(session: &Session<'_>, task: Id) -> Result<Vec<Delivery>> {
    let messages = session.messages(task)?.into_iter();
    let mut all: Vec<_> =
        messages.map(|message| trace(session, task, message)).collect::<Result<_>>()?;
    all.sort_by_key(|delivery| delivery.place);
    Ok(all)
}

fn trace(session: &Session<'_>, task: Id, message: Message) -> Result<Delivery> {
    let (entries, place) = ([Some(message.entry), message.other_entry], message.position);
    let mut found =
        Delivery { message, sent_at: None, received_at: None, sent_summary: None, place };
    for index in entries.into_iter().flatten() {
        let Entry { leaf, detail, .. } = session.vault.store().entry(index)?;
        match leaf.record {
            Record::Message(copy) if !session.may(Ability::List, &copy.project) => {}
            Record::Message(copy) if copy.side.is_sender() => {
                found.sent_at = Some(found.message.at);
                let differs = found.message.copies == Agreement::Different;
                found.sent_summary = detail.filter(|_| differs).and_then(|detail| detail.summary);
            }
            Record::Message(copy) => {
                found.received_at = Some(copy.at);
                if found.is_to(task) {
                    found.place = copy.position;
                }
            }
            _ => {}
        }
    }
    Ok(found)
}
