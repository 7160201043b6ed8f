//! OCSF 1.8.0: one event for each ledger entry, so that `metadata.sequence` shows any gap.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::rc::Rc;

use serde_json::{Value, json};

use super::{Basis, Job, json_line};
use crate::error::{Error, Result};
use crate::ledger::{Entry, Record, TrailEntry};
use crate::model::{Act, Chunk, Digest, Id, Kind, Message, MessageCopy, Party, Task, Verdict};

/// An OCSF class, and an activity of it.
#[derive(Clone, Copy)]
struct Type(u32, u32);

const LOGON: Type = Type(3002, 1);
const LOGOFF: Type = Type(3002, 2);
const ENTITY_CREATE: Type = Type(3004, 1);
const ENTITY_UPDATE: Type = Type(3004, 3);
const ENTITY_DELETE: Type = Type(3004, 4);
const APP_START: Type = Type(6002, 3);
const APP_STOP: Type = Type(6002, 4);
const API_CREATE: Type = Type(6003, 1);
const API_READ: Type = Type(6003, 2);
const API_UPDATE: Type = Type(6003, 3);
const STORE_READ: Type = Type(6005, 1);
const STORE_WRITE: Type = Type(6005, 5);
const STORE_DELETE: Type = Type(6005, 7);
const STORE_DECRYPT: Type = Type(6005, 10);
const APP_ERROR: Type = Type(6008, 1);
const TRANSLATION_ERROR: Type = Type(6008, 2);

const INFORMATIONAL: u8 = 1;
const LOW: u8 = 2;
const MEDIUM: u8 = 3;
const HIGH: u8 = 4;

/// An event, less what every one has.
struct Mapped {
    kind: Type,
    severity: u8,
    profile: Option<&'static str>,
    root: Option<Id>,
    fields: Value,
    own: Value,
}

/// A task and its messages, by the index of each of their copies.
type Context = Rc<(Task, HashMap<u64, Message>)>;

struct Mapper<'a> {
    job: &'a Job<'a>,
    origin: String,
    contexts: HashMap<Id, Context>,
    weight: usize,
}

/// Returns the last entry that it accounted for.
pub(super) fn write(job: &Job<'_>, basis: &Basis, out: &mut dyn Write) -> Result<u64> {
    let store = job.vault.store();
    // A message's ends are known only once it is in the index, and an event is sent only once.
    let end = store.first_unindexed()?.unwrap_or(basis.head.size);
    let mut mapper =
        Mapper { job, origin: basis.charter.origin(), contexts: HashMap::new(), weight: 0 };
    let start = job.after.map_or(0, |after| after.saturating_add(1));
    store.each_stored(start..end, |entry, _, detail| {
        // Before the filter, which reads the detail too.
        let is_intact = detail.map(|detail| Digest::of(&[detail.as_bytes()])) == entry.leaf.detail
            || detail.is_none() && store.was_erased(&entry)?;
        if !is_intact {
            let fault = format!("entry {}: its clear text was changed or removed", entry.index);
            return Err(Error::unverified(fault));
        }
        if entry.index == job.entry || job.selection.holds(&entry)? {
            json_line(out, &mapper.whole_event(entry, basis)?)?;
        }
        Ok(())
    })?;
    Ok(job.after.unwrap_or(0).max(end - 1))
}

impl Mapper<'_> {
    fn whole_event(&mut self, entry: Entry, basis: &Basis) -> Result<Value> {
        let (index, leaf) = (entry.index, &entry.leaf);
        let first_call = self.job.selection.actions(&entry).map(|note| note.at).min();
        let (time, written) = (first_call.unwrap_or(leaf.activity().0), leaf.at);
        let mut stamp = json!({ "entry": leaf.record.kind() });
        if let Some(host) = &leaf.host {
            stamp["host"] = json!(host);
        }
        if matches!(leaf.record, Record::Event(_) | Record::Indexed {}) {
            stamp["checkpoint"] = json!(self.job.vault.sign_earlier(index + 1, basis.head)?);
        }
        let Mapped { kind: Type(class, activity), severity, profile, root, mut fields, mut own } =
            self.map(entry)?;
        merge(&mut own, stamp);
        let common = json!({
            "class_uid": class, "category_uid": class / 1000, "activity_id": activity,
            "type_uid": class * 100 + activity, "severity_id": severity, "time": time.millis(),
            "metadata": {
                "version": "1.8.0", "product": product(), "uid": format!("{}/{index}", self.origin),
                "sequence": index, "logged_time": written.millis(), "correlation_uid": root,
                "profiles": profile.map(|profile| [profile]),
            },
            "unmapped": { "vault": own },
        });
        merge(&mut fields, common);
        drop_nulls(&mut fields);
        Ok(fields)
    }

    fn map(&mut self, entry: Entry) -> Result<Mapped> {
        let task = entry.leaf.record.task();
        let own = match &entry.leaf.record {
            Record::Event(_) => {
                return Ok(TrailEntry::new(entry)
                    .map_or_else(|| self.write_of(task, json!({})), |entry| self.event(&entry)));
            }
            Record::Message(copy) => match self
                .context(copy.task)?
                .filter(|context| context.1.contains_key(&entry.index))
            {
                Some(context) => {
                    return Ok(self.message(&entry, copy, &context.0, &context.1[&entry.index]));
                }
                // A fork's repetition, or text that turned out to be no reply.
                None => json!({ "project": copy.project, "superseded": true }),
            },
            Record::Chunk(chunk) if chunk.unparsed > 0 => return Ok(unparsed(chunk)),
            Record::Chunk(chunk) => {
                json!({ "project": chunk.project, "bytes": chunk.length, "commitment": chunk.hash })
            }
            Record::Sighting(sighting) => {
                let changes = entry
                    .detail
                    .iter()
                    .flat_map(|detail| &detail.changes)
                    .filter(|change| !change.setting.accumulates());
                let settings: BTreeMap<_, _> =
                    changes.map(|change| (change.setting, &change.value)).collect();
                json!({ "project": sighting.project, "native_id": sighting.native_id, "source": sighting.source, "settings": settings })
            }
            Record::Actions { .. } => {
                let mut calls = BTreeMap::<_, Vec<_>>::new();
                for note in self.job.selection.actions(&entry) {
                    calls
                        .entry((&note.tool, note.outcome, note.by))
                        .or_default()
                        .push(note.at.millis());
                }
                let calls = calls.into_iter().map(|((tool, outcome, by), times)| json!({ "tool": tool, "outcome": outcome, "by": by, "count": times.len(), "times": times }));
                json!({ "actions": calls.collect::<Vec<_>>() })
            }
            Record::Comparisons { pairs, .. } => {
                json!({ "compared": pairs.len(), "different": pairs.iter().filter(|pair| !pair.same).count() })
            }
            Record::Charter { serial } => json!({ "serial": serial }),
            Record::Erased { until, receipt, .. } => json!({ "until": until, "receipt": receipt }),
            Record::Host { name } => json!({ "host": name }),
            Record::Push(push) => json!({ "host": push.host, "records": push.records }),
            Record::Resealed { generation } => json!({ "generation": generation }),
            Record::Indexed {} | Record::Scrubbed {} | Record::Purged { .. } => json!({}),
        };
        Ok(self.write_of(task, own))
    }

    fn write_of(&self, task: Option<Id>, mut own: Value) -> Mapped {
        own["task"] = json!(task);
        let fields = json!({ "actor": { "app_name": "vault" }, "src_endpoint": { "name": self.origin }, "database": self.database() });
        Mapped {
            kind: STORE_WRITE,
            severity: INFORMATIONAL,
            profile: None,
            root: None,
            fields,
            own,
        }
    }

    /// The first copy to be recorded stands for the message; the other party's is a read of it.
    fn message(&self, entry: &Entry, copy: &MessageCopy, task: &Task, message: &Message) -> Mapped {
        let is_first =
            message.other_entry.is_none_or(|other| entry.index == other.min(message.entry));
        let kind = match message.kind {
            _ if !is_first => API_READ,
            Kind::Prompt | Kind::Spawn => API_CREATE,
            Kind::Message | Kind::Followup | Kind::Result => API_UPDATE,
        };
        let profile = &task.profile;
        let model = profile
            .model
            .as_ref()
            .zip(profile.provider.as_ref())
            .map(|(name, provider)| json!({ "name": name, "ai_provider": provider }));
        let actor = match message.from {
            Some(Party::User) => json!({ "user": { "name": "user" }, "app_name": task.source }),
            from => {
                json!({ "session": from.map(|from| json!({ "uid": from })), "app_name": task.source })
            }
        };
        let fields = json!({
            "actor": actor, "api": { "operation": message.kind }, "src_endpoint": { "name": self.origin }, "ai_model": model,
            "resources": message.to.and_then(Party::task).map(|to| [json!({ "uid": to, "type": "task" })]),
            "status_id": match message.delivered { Some(true) => 1, Some(false) => 2, None => 0 },
            "message": entry.detail.as_ref().and_then(|detail| detail.summary.as_ref()),
        });
        let own = json!({
            "task": copy.task, "project": copy.project, "message": message.id, "kind": message.kind, "from": message.from, "to": message.to,
            "side": copy.side, "state": copy.state, "commitment": copy.hash, "copies": message.copies, "credential": copy.credential,
        });
        let severity = if copy.credential { LOW } else { INFORMATIONAL };
        Mapped { kind, severity, profile: Some("ai_operation"), root: Some(task.root), fields, own }
    }

    fn event(&self, entry: &TrailEntry) -> Mapped {
        let event = &entry.event;
        let user = json!({ "name": event.actor });
        let origin = event.origin.as_ref().map_or(self.origin.as_str(), |origin| origin.as_str());
        let endpoint = if origin.parse::<std::net::IpAddr>().is_ok() {
            json!({ "ip": origin })
        } else {
            json!({ "name": origin })
        };
        let entity = |name: String| json!({ "actor": { "user": user }, "entity": { "name": name, "type": event.action } });
        let person = || entity(event.subject.as_ref().unwrap_or(&event.actor).to_string());
        let host = || entity(event.host.as_ref().map_or("host".to_owned(), ToString::to_string));
        let store = || {
            let query =
                event.task.map(|task| json!({ "name": event.action, "query_string": task }));
            json!({ "actor": { "user": user }, "src_endpoint": endpoint, "database": self.database(), "query_info": query })
        };
        let session = || json!({ "user": user, "src_endpoint": endpoint, "service": { "name": self.origin } });
        let (kind, mut fields) = match event.action {
            Act::Open | Act::VerifyDeep | Act::Sweep | Act::CheckKey => (STORE_DECRYPT, store()),
            Act::Read | Act::Export | Act::Backup => (STORE_READ, store()),
            Act::SignIn => (LOGON, session()),
            Act::SignOut => (LOGOFF, session()),
            Act::Init => (ENTITY_CREATE, entity(self.origin.clone())),
            Act::Accept | Act::Restore => (ENTITY_UPDATE, entity(self.origin.clone())),
            Act::MoveStorage => (ENTITY_UPDATE, entity("storage".to_owned())),
            Act::ApplyPolicy => (ENTITY_UPDATE, entity(format!("policy {}", event.policy_version))),
            Act::Approve | Act::Deny => (
                ENTITY_UPDATE,
                entity(event.follows.map_or("request".to_owned(), |id| format!("request {id}"))),
            ),
            Act::AddReviewer => (ENTITY_CREATE, person()),
            Act::Enrol | Act::ChangePassphrase => (ENTITY_UPDATE, person()),
            Act::RemoveReviewer => (ENTITY_DELETE, person()),
            Act::AddHost => (ENTITY_CREATE, host()),
            Act::Join => (ENTITY_UPDATE, host()),
            Act::RemoveHost => (ENTITY_DELETE, host()),
            Act::Push => (STORE_WRITE, store()),
            Act::Hold => (ENTITY_CREATE, entity("hold".to_owned())),
            Act::Release => (ENTITY_DELETE, entity("hold".to_owned())),
            Act::Erase | Act::Prune => (STORE_DELETE, store()),
            Act::Serve => (APP_START, json!({ "app": product() })),
            Act::Stop => (APP_STOP, json!({ "app": product() })),
            Act::AddKey => (ENTITY_CREATE, entity("keyring".to_owned())),
            Act::ChangeKey | Act::RotateKey => (ENTITY_UPDATE, entity("keyring".to_owned())),
            Act::RemoveKey | Act::RetireKey => (ENTITY_DELETE, entity("keyring".to_owned())),
            Act::SourceChanged | Act::Gap => (APP_ERROR, json!({})),
        };
        let is_denied = matches!(event.outcome, Verdict::Denied | Verdict::Pending);
        let decision = json!({
            "action_id": if is_denied { 2 } else { 1 }, "status_id": if event.outcome == Verdict::Allowed { 1 } else { 2 },
            "status_detail": entry.cause, "message": format!("{} {}: {}", event.actor, event.action, event.outcome),
            "policy": { "name": "vault policy", "version": event.policy_version.to_string() },
        });
        merge(&mut fields, decision);
        let mut own = json!(event);
        own["reason"] = json!(entry.reason);
        let severity = match (event.action, event.outcome) {
            (Act::Open | Act::Export, Verdict::Allowed) if event.break_glass => HIGH,
            (Act::Accept | Act::Restore | Act::SourceChanged | Act::Erase | Act::Release, _)
            | (_, Verdict::Failed) => MEDIUM,
            (_, Verdict::Denied) => LOW,
            _ => INFORMATIONAL,
        };
        Mapped { kind, severity, profile: Some("security_control"), root: None, fields, own }
    }

    fn context(&mut self, id: Id) -> Result<Option<Context>> {
        const MOST_MESSAGES_HELD: usize = 20_000;

        if let Some(context) = self.contexts.get(&id) {
            return Ok(Some(Rc::clone(context)));
        }
        let store = self.job.vault.store();
        let Some(task) = store.owner(id)? else { return Ok(None) };
        let mut messages = HashMap::new();
        for message in store.messages(task.id)? {
            messages.extend(message.other_entry.map(|index| (index, message.clone())));
            messages.insert(message.entry, message);
        }
        if self.weight > MOST_MESSAGES_HELD {
            (self.contexts, self.weight) = Default::default();
        }
        self.weight += messages.len() + 2;
        Ok(Some(Rc::clone(self.contexts.entry(id).or_insert(Rc::new((task, messages))))))
    }

    fn database(&self) -> Value {
        json!({ "name": self.origin, "type_id": 1 })
    }
}

fn unparsed(chunk: &Chunk) -> Mapped {
    let fields = json!({ "message": format!("{} of a log could not be parsed, and were sealed anyway", crate::text::counted(chunk.unparsed, "line")) });
    let own = json!({ "task": chunk.task, "project": chunk.project, "bytes": chunk.length, "commitment": chunk.hash, "unparsed": chunk.unparsed });
    Mapped { kind: TRANSLATION_ERROR, severity: LOW, profile: None, root: None, fields, own }
}

fn product() -> Value {
    json!({ "name": "audit-vault" })
}

fn merge(into: &mut Value, more: Value) {
    if let (Value::Object(into), Value::Object(more)) = (into, more) {
        into.extend(more);
    }
}

/// OCSF has no null: what is not known is left out.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(members) = value {
        members.retain(|_, member| !member.is_null());
        members.values_mut().for_each(drop_nulls);
    }
}
