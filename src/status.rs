//! Is it working?

use std::path::Path;
use std::time::Duration;

use clap::ValueEnum;
use serde::Serialize;

use crate::charter::Authority;
use crate::connect::{self, Connection, Problem};
use crate::error::Result;
use crate::gate::{RecoveryKey, lock_names};
use crate::model::{self, Name, Source, State, Time};
use crate::roster::{self, Host};
use crate::storage::Standing;
use crate::store::TaskOrder;
use crate::text::counted;
use crate::vault::Vault;
use crate::{gaps, hook, host, ingest};

/// How far back delegations are counted.
pub const RECENT: Duration = Duration::from_hours(30 * 24);
/// How long before Claude Code deletes a log that is worth saying.
const WARNING_DAYS: u64 = 7;

/// The state of recording on this machine.
#[derive(Debug, Default, Serialize)]
pub struct Status {
    /// Each client.
    pub clients: Vec<Client>,
    /// When an ingest last finished.
    pub last_ingest: Option<Time>,
    /// Logs in the clients' folders with something that the vault lacks.
    pub unrecorded_logs: u64,
    /// How many of those Claude Code will soon delete.
    pub near_deletion: u64,
    /// Sub-agents started recently.
    pub delegations: u64,
    /// How many of their briefs a reviewer can read.
    pub readable: u64,
    /// How many only the provider can.
    pub provider_encrypted: u64,
    /// Records, in all that was sealed, of a type that the parser did not know.
    pub unknown_records: u64,
    /// Lines that were not whole records.
    pub unparsed_lines: u64,
    /// Spans that are sealed and belong to no task: their traces show no agent, model or tool.
    pub taskless_records: u64,
    /// Entries since the operator last countersigned.
    pub unanchored: u64,
    /// The ways to unlock the keyring, if its folder is to hand.
    pub unlocked_by: Option<Vec<String>>,
    /// Whether one of them is a recovery key.
    pub recovery_key: Option<bool>,
    /// How many reviewers the operator has added.
    pub reviewers: u64,
    /// An erasure was interrupted before the file was rebuilt.
    pub erasure_unfinished: bool,
    /// A rotation of the key has begun and not ended.
    pub rotation_unfinished: bool,
    /// How things stand with the bucket, if the vault has one.
    pub storage: Option<Standing>,
    /// The recording hosts that have gone unheard for too long.
    pub silent_hosts: Vec<Host>,
    /// How pushing stands, if this is a recording host.
    pub spool: Option<Spool>,
    /// What is wrong, each with its next command.
    pub problems: Vec<Problem>,
}

/// What a recording host has yet to send.
#[derive(Debug, Serialize)]
pub struct Spool {
    /// The centre's address.
    pub centre: String,
    /// What this host is called there.
    pub name: Name,
    /// Entries that the centre has not acknowledged.
    pub waiting: u64,
    /// When it last answered.
    pub last_push: Option<Time>,
}

/// One client.
#[derive(Debug, Serialize)]
pub struct Client {
    /// Which.
    pub client: model::Client,
    /// What its settings say.
    #[serde(flatten)]
    pub connection: Connection,
    /// When its hook last ran.
    pub last_fired: Option<Time>,
    /// Its hook has run, and no later session has gone by without it.
    pub firing: bool,
}

/// Looks at the clients, their logs, the vault and the keyring's folder. Changes nothing.
pub fn status(vault: &Vault, keyring: &Path) -> Result<Status> {
    /// A log is written for a while after the hook that preceded it, and a turn can be long.
    const LAG: Duration = Duration::from_hours(6);

    let (store, charter, now) = (vault.store(), vault.charter()?, Time::now());
    // Outside the snapshot, which the bookmarks of a running ingest would be ahead of.
    let unrecorded = ingest::unrecorded(vault)?;
    let _snapshot = store.snapshot()?;
    let (head, _) = vault.signed_head(&charter)?;
    let unanchored =
        head.size.saturating_sub(store.countersigned(&charter)?.map_or(0, |signed| signed.size));
    let (unknown_records, unparsed_lines) = store.unread_totals()?;
    let unlocked_by = lock_names(keyring).ok();
    let mut status = Status {
        last_ingest: ingest::last_finished(vault),
        unknown_records,
        unparsed_lines,
        taskless_records: store.taskless_records(0)?,
        unanchored,
        spool: vault.centre().map(|centre| Spool {
            centre: centre.url.clone(),
            name: centre.name.clone(),
            waiting: unanchored,
            last_push: host::last_pushed(vault),
        }),
        recovery_key: unlocked_by
            .as_ref()
            .map(|names| names.iter().any(|name| name == RecoveryKey::NAME)),
        unlocked_by,
        erasure_unfinished: store.needs_scrubbing()?,
        rotation_unfinished: charter.rotating && !charter.is_mandate(),
        storage: Standing::of(vault, &charter)?,
        reviewers: charter.people.len() as u64,
        silent_hosts: roster::silent(store, &Authority::new(charter)?)?,
        ..Status::default()
    };
    store.each_task(TaskOrder::default(), |task| {
        let is_recent = task.started >= now.minus(RECENT);
        if is_recent && task.parent.is_some() && !task.internal {
            status.delegations += 1;
            status.readable += u64::from(task.state == Some(State::Readable));
            status.provider_encrypted += u64::from(task.state == Some(State::ProviderEncrypted));
        }
        Ok(is_recent)
    })?;

    let doomed = now.minus(
        Duration::from_hours(24).saturating_mul(
            u32::try_from(connect::claude_keeps_days().saturating_sub(WARNING_DAYS))
                .unwrap_or(u32::MAX),
        ),
    );
    status.unrecorded_logs = unrecorded.len() as u64;
    status.near_deletion = unrecorded
        .iter()
        .filter(|&&(source, changed)| source == Source::Claude && changed <= doomed)
        .count() as u64;
    for &client in model::Client::value_variants() {
        let last_fired = hook::last_fired(vault.folder(), client);
        let missed = |fired: Time| {
            unrecorded
                .iter()
                .any(|&(source, changed)| source == client.into() && changed > fired.plus(LAG))
        };
        let connection = connect::inspect(client, vault.folder());
        status.clients.push(Client {
            client,
            firing: connection.connected && last_fired.is_some_and(|fired| !missed(fired)),
            connection,
            last_fired,
        });
    }
    status.problems = status.find_problems(gaps::count(vault.folder()) as u64);
    Ok(status)
}

impl Status {
    fn find_problems(&self, gaps: u64) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut add = |applies: bool, what: String, next: &str| {
            problems.extend(applies.then(|| Problem { what, next: next.to_owned() }))
        };
        for Client { client, connection, last_fired, firing } in &self.clients {
            let (connect, is_sound) =
                (format!("vault connect {client}"), connection.problems.is_empty());
            connection
                .problems
                .iter()
                .for_each(|problem| add(true, problem.what.clone(), &problem.next));
            add(
                is_sound && connection.installed && !connection.connected,
                format!("{client} is not connected"),
                &connect,
            );
            let is_silent = is_sound && connection.connected && !firing;
            add(
                is_silent && last_fired.is_none(),
                format!("no {client} hook has run yet; start a new session, then look again"),
                "vault status",
            );
            add(
                is_silent && last_fired.is_some(),
                format!("{client} has written logs since its hooks last ran"),
                &connect,
            );
        }
        add(
            self.near_deletion > 0,
            format!(
                "Claude Code will delete {} within {WARNING_DAYS} days",
                counted(self.near_deletion, "unrecorded log")
            ),
            "vault ingest",
        );
        add(
            self.unrecorded_logs > self.near_deletion,
            format!("{} not yet recorded in full", counted(self.unrecorded_logs, "log")),
            "vault ingest",
        );
        add(
            gaps > 0,
            format!(
                "recording failed for {}, which the trail does not show yet",
                counted(gaps, "delegation")
            ),
            "vault ingest",
        );
        let what = "an erasure was interrupted, and traces of it may remain in the file";
        add(self.erasure_unfinished, what.to_owned(), "vault prune");
        let what = "a rotation of the key has begun and not ended";
        add(self.rotation_unfinished, what.to_owned(), "vault key rotate");
        if let Some(Standing { storage, waiting, purge_unfinished, .. }) = &self.storage {
            let what = format!("the bucket lacks {}", counted(*waiting, "chunk"));
            add(*waiting > 0 && !storage.leaving, what, "vault storage flush");
            let what = "a move out of the bucket has begun and not ended";
            add(storage.leaving, what.to_owned(), "vault storage move local");
            let what = "the bucket may still hold objects that were erased or resealed";
            add(*purge_unfinished, what.to_owned(), "vault prune");
        }
        let is_readable = self.clients.iter().any(|client| client.connection.readable.is_some());
        let what = format!(
            "nobody but the provider can read {}",
            counted(self.provider_encrypted, "recent Codex delegation")
        );
        add(
            self.provider_encrypted > 0 && !is_readable,
            what,
            "vault connect codex --readable exec",
        );
        let waiting = self.spool.as_ref().map_or(0, |spool| spool.waiting);
        add(waiting > 0, format!("the centre lacks {}", counted(waiting, "entry")), "vault push");
        add(!self.silent_hosts.is_empty(), self.describe_silence(), "vault host list");
        add(
            self.unanchored > waiting,
            format!(
                "{} not yet countersigned; keep a checkpoint on another machine",
                counted(self.unanchored, "entry")
            ),
            "vault checkpoint",
        );
        add(
            self.recovery_key == Some(false),
            "there is no recovery key, so losing the keyring's lock loses everything".to_owned(),
            "vault key add --recovery FILE",
        );
        problems
    }

    fn describe_silence(&self) -> String {
        const MOST_NAMED: usize = 10;

        let count = self.silent_hosts.len();
        let names: Vec<_> =
            self.silent_hosts.iter().take(MOST_NAMED).map(|host| host.name.as_str()).collect();
        let more = if count > MOST_NAMED { " and more" } else { "" };
        format!("{} fell silent: {}{more}", counted(count as u64, "host"), names.join(", "))
    }
}
