//! Opening messages.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::keyring::Unsealed;
use super::{Caller, Gate, Intent};
use crate::error::{Error, Result};
use crate::ledger::{Draft, Record};
use crate::lookup;
use crate::model::{Agreement, Comparison, Message, MessageCopy, Salt, State};
use crate::store::{Claim, Permit, Store};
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
        let store = vault.store();
        let (mut hearing, task) =
            self.hear(vault, caller, intent)?.find(intent.task.unwrap_or_default())?;
        let tasks = if tree { lookup::subtree(store, task)? } else { vec![task] };
        let tasks: Vec<_> = tasks.iter().map(|task| task.id).collect();
        let (messages, claims) = match gather(store, &tasks) {
            Ok(found) => found,
            Err(error) => return Err(hearing.deny("its entries cannot be read", error)),
        };
        hearing.minute.event.tasks = tasks;
        let (mut permit, minute) = hearing.allow(claims)?;

        let (mut fault, mut comparisons) = (None, Vec::new());
        for message in messages {
            match self.open_message(store, &mut permit, message, &mut comparisons) {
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
        fault.map_or(Ok(()), |error| Err(self.fail(vault, minute, &permit, error)))
    }

    fn open_message(
        &self,
        store: &Store,
        permit: &mut Permit,
        mut message: Message,
        comparisons: &mut Vec<Record>,
    ) -> Result<Opened> {
        let mut read = |index: Option<u64>| -> Result<Option<Text>> {
            let permitted = index.map(|index| permit.take(store, index)).transpose()?.flatten();
            permitted.map(|permitted| Text::new(self.keyring.unseal(permitted)?)).transpose()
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

/// The messages of some tasks in order, and whose content each of their sealed copies is.
fn gather(
    store: &Store,
    tasks: &[crate::model::Id],
) -> Result<(Vec<Message>, BTreeMap<u64, Claim>)> {
    let mut messages = BTreeMap::new();
    for &task in tasks {
        messages.extend(
            store
                .messages(task)?
                .into_iter()
                .map(|message| ((message.position, message.id), message)),
        );
    }
    let mut claims = BTreeMap::new();
    for index in
        messages.values().flat_map(|message| [Some(message.entry), message.other_entry]).flatten()
    {
        if let Record::Message(MessageCopy { task, project, hash: Some(_), .. }) =
            store.entry(index)?.leaf.record
        {
            claims.insert(index, Claim { task, project });
        }
    }
    Ok((messages.into_values().collect(), claims))
}

impl Text {
    fn new(Unsealed { entry, label, content }: Unsealed) -> Result<Self> {
        match (entry.leaf.record, String::from_utf8(content)) {
            (Record::Message(copy), Ok(text)) => Ok(Self { copy, salt: label.salt, text }),
            _ => Err(Error::unverified(format!("entry {} does not hold a message", entry.index))),
        }
    }
}
