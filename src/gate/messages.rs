//! Opening messages.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::access::Wanted;
use super::hearing::Hearing;
use super::permit::{Claim, Permit, Records};
use super::unseal::Unsealed;
use super::{Caller, Gate, Intent};
use crate::error::{Error, Result};
use crate::ledger::{Draft, Entry, Record};
use crate::lookup;
use crate::model::{
    Agreement, Comparison, Extent, Id, Message, MessageCopy, Peer, Salt, State, Task,
};
use crate::vault::Vault;

/// A message with its text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opened {
    /// What is known of it in the clear.
    #[serde(flatten)]
    pub message: Message,
    /// What was hashed ahead of the text.
    pub salt: Option<Salt>,
    /// The recipient's copy, or else the sender's; `None` unless it is readable.
    pub text: Option<String>,
    /// The sender's copy, where it really differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_text: Option<String>,
    /// The provider's token, which `hash` then covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ciphertext: Option<String>,
}

/// One decrypted copy.
struct Text {
    copy: MessageCopy,
    salt: Salt,
    text: String,
}

impl Gate {
    /// Hands over the messages of a task, or with `tree` of its descendants too. One that fails
    /// its checks is left out, and is the error once the others have been handed over.
    pub fn open_messages(
        &self,
        vault: &Vault,
        caller: &Caller,
        intent: Intent<'_>,
        tree: bool,
        emit: &mut dyn FnMut(Opened) -> Result<()>,
    ) -> Result<()> {
        let extent = Extent { tree, ..Extent::default() };
        let (mut hearing, task) =
            self.hear(vault, caller, intent)?.find(intent.task.unwrap_or_default(), extent)?;
        let named = Some(task.id);
        let Gathered { messages, wanted, left_out } = match gather(&hearing, task, extent) {
            Ok(gathered) => gathered,
            Err(error) => return Err(hearing.deny("its entries cannot be read", error)),
        };
        hearing.leave_out(&left_out)?;
        let (permit, minute) = hearing.clear(named, wanted)?;
        match self.open_each(vault, &permit, messages, emit)? {
            Some(error) => Err(self.fail(vault, minute, &permit, error)),
            None if left_out.is_empty() => Ok(()),
            None => Err(Error::refused("some messages were left out: their text belongs to tasks that this request does not cover")
                .hint("open those tasks themselves, or ask for a wider grant")),
        }
    }

    /// Hands over each message that passes its checks, and returns the first fault.
    pub(super) fn open_each(
        &self,
        vault: &Vault,
        permit: &Permit,
        messages: Vec<Message>,
        emit: &mut dyn FnMut(Opened) -> Result<()>,
    ) -> Result<Option<Error>> {
        let (mut fault, mut comparisons) = (None, Vec::new());
        for message in messages {
            match self.open_message(vault, permit, message, &mut comparisons) {
                Ok(opened) => emit(opened)?,
                Err(error) => drop(fault.get_or_insert(error)),
            }
        }
        if !comparisons.is_empty() {
            let mut writer = vault.write()?;
            comparisons
                .into_iter()
                .try_for_each(|record| writer.append(Draft::new(record)).map(drop))?;
            writer.index([], &mut Default::default(), |_| None)?;
            writer.commit()?;
        }
        Ok(fault)
    }

    fn open_message(
        &self,
        vault: &Vault,
        permit: &Permit,
        mut message: Message,
        comparisons: &mut Vec<Record>,
    ) -> Result<Opened> {
        let read = |index: Option<u64>| -> Result<Option<Text>> {
            let permitted = index.map(|index| permit.take(vault, index)).transpose()?.flatten();
            permitted.map(|permitted| Text::new(self.unseal(permitted)?)).transpose()
        };
        let (shown, other) = (read(Some(message.entry))?, read(message.other_entry)?);
        let Some(shown) = shown else {
            if message.state == State::Readable {
                return Err(Error::unverified(format!(
                    "message {} has no sealed text",
                    message.id
                )));
            }
            return Ok(Opened {
                message,
                salt: None,
                text: None,
                sent_text: None,
                ciphertext: None,
            });
        };
        // The index could have been edited; the entry was proved to be in the ledger.
        (message.state, message.hash) = (shown.copy.state, shown.copy.hash);

        let mut sent_text = None;
        if let Some(sent) = other.filter(|other| other.copy.state == shown.copy.state) {
            let same = sent.text.trim() == shown.text.trim();
            if message.copies == Agreement::NotCompared {
                message.copies = if same { Agreement::Same } else { Agreement::Different };
                let pairs =
                    vec![Comparison { sent: sent.copy.key, received: shown.copy.key, same }];
                comparisons.push(Record::Comparisons { task: shown.copy.task, pairs });
            }
            sent_text = Some(sent.text).filter(|_| !same && message.state == State::Readable);
        }
        let (text, ciphertext) = match message.state {
            State::Readable => (Some(shown.text), None),
            _ => (None, Some(shown.text)),
        };
        Ok(Opened { message, salt: Some(shown.salt), text, sent_text, ciphertext })
    }
}

/// The part of a request that the caller's grants cover.
pub(super) struct Gathered {
    /// In order.
    pub messages: Vec<Message>,
    pub wanted: Wanted,
    /// Tasks that hold text which was asked for and is not covered.
    pub left_out: BTreeSet<Id>,
}

pub(super) fn gather(hearing: &Hearing<'_>, top: Task, extent: Extent) -> Result<Gathered> {
    let store = hearing.store();
    // Parent links say only what is asked for. Each task is granted by its own project.
    let (tasks, barred): (Vec<_>, Vec<_>) = lookup::reach(store, top, extent.tree)?
        .into_iter()
        .partition(|task| hearing.rule(&task.project).allows());
    let mut left_out: BTreeSet<_> = barred.iter().map(|task| task.id).collect();
    let inside: BTreeSet<_> = tasks.iter().flat_map(Task::filed_under).collect();
    let approvals = tasks.iter().map(|task| hearing.approvals(&task.project)).max().unwrap_or(0);
    let covers = |copy: &MessageCopy| {
        let is_theirs = match copy.peer {
            _ if inside.contains(&copy.task) => true,
            // To a thread that another agent started, that agent may look like the user.
            Peer::User => {
                let parent = store.task(copy.task).ok().flatten().and_then(|task| task.parent);
                parent.is_some_and(|parent| inside.contains(&parent))
            }
            Peer::Task(peer) => inside.contains(&peer),
            Peer::Parent | Peer::Named(_) | Peer::Unknown => true,
        };
        is_theirs
            && hearing.rule(&copy.project).allows()
            && hearing.approvals(&copy.project) <= approvals
    };

    let mut ordered = BTreeMap::new();
    for task in &tasks {
        ordered.extend(
            store
                .messages(task.id)?
                .into_iter()
                .map(|message| ((message.position, message.id), message)),
        );
    }
    let (mut messages, mut claims) = (Vec::new(), BTreeMap::new());
    for mut message in ordered.into_values() {
        let (mut covered, mut uncovered) = (Vec::new(), None);
        for index in [Some(message.entry), message.other_entry].into_iter().flatten() {
            let Entry { leaf, detail, .. } = store.entry(index)?;
            match leaf.record {
                Record::Message(copy) if copy.hash.is_some() && covers(&copy) => {
                    claims.insert(index, Claim { task: copy.task, project: copy.project });
                    let words = detail.map(|detail| (detail.summary, detail.handoff));
                    covered.push((index, words.unwrap_or_default()));
                }
                Record::Message(copy) if copy.hash.is_some() => uncovered = Some(copy.task),
                _ => {}
            }
        }
        match (covered.pop(), uncovered) {
            (None, Some(task)) => {
                left_out.insert(task);
                continue;
            }
            // Only this party's copy may be shown.
            (Some((index, words)), Some(_)) => {
                (message.entry, message.other_entry) = (index, None);
                (message.summary, message.handoff) = words;
            }
            (_, None) => {}
        }
        messages.push(message);
    }
    Ok(Gathered {
        messages,
        wanted: Wanted { extent, tasks, records: Records::Entries(claims) },
        left_out,
    })
}

impl Text {
    fn new(Unsealed { entry, label, content }: Unsealed) -> Result<Self> {
        match (entry.leaf.record, String::from_utf8(content)) {
            (Record::Message(copy), Ok(text)) => Ok(Self { copy, salt: label.salt, text }),
            _ => Err(Error::unverified(format!("entry {} does not hold a message", entry.index))),
        }
    }
}
