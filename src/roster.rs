//! The recording hosts of a centre, and when each was last heard from. This only reads.

use serde::{Deserialize, Serialize};

use crate::charter::{Admission, Authority, Pass};
use crate::error::Result;
use crate::model::{Name, Time, vocabulary};
use crate::store::Store;

/// A recording host, or a token for short-lived ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host {
    /// Its name.
    pub name: Name,
    /// How things stand with it.
    pub status: Standing,
    /// The token that it joined with.
    pub token: Option<Name>,
    /// When its code or token stops working.
    pub expires: Option<Time>,
    /// When it joined or last pushed, to within an hour if it had nothing to send.
    pub last_heard: Option<Time>,
    /// The oldest generation of key that it may still send a value sealed to.
    pub generation: u32,
}

vocabulary! {
    /// How things stand with a [`Host`].
    Standing {
        /// It has a code, and has not used it.
        Invited = "invited",
        /// It is a token that hosts can join with.
        Token = "token",
        /// It has joined.
        Active = "active",
        /// It has gone unheard for longer than policy's `host_silence`.
        Silent = "silent",
        /// Its code or token has run out.
        Expired = "expired",
        /// The operator removed it.
        Removed = "removed",
    }
}

impl Standing {
    /// Whether its batches are taken.
    pub fn may_push(self) -> bool {
        matches!(self, Self::Active | Self::Silent)
    }
}

/// Every host and token by name, less the short-lived hosts whose time is up.
pub(crate) fn hosts(store: &Store, authority: &Authority) -> Result<Vec<Host>> {
    let (charter, mut hosts) = (&authority.charter, Vec::new());
    let overdue = Time::now().minus(authority.policy.access().host_silence);
    store.each_admission(|entry| {
        // There may be very many of these, so their signatures are not checked.
        if Admission::claimed(&entry).is_some_and(|host| host.token.is_some() && host.has_expired())
        {
            return Ok(());
        }
        let admission = Admission::open(&entry, &charter.operator)?;
        let last = store.last_push(&admission)?;
        let heard = last.as_ref().map_or(entry.leaf.at, |(_, at)| *at);
        let status = match admission.pass {
            _ if charter.has_removed(&admission) => Standing::Removed,
            _ if admission.has_expired() => Standing::Expired,
            Pass::Code(_) => Standing::Invited,
            Pass::Token(_) => Standing::Token,
            Pass::Key(_) if admission.token.is_none() && heard < overdue => Standing::Silent,
            Pass::Key(_) => Standing::Active,
        };
        hosts.push(Host {
            status,
            last_heard: matches!(admission.pass, Pass::Key(_)).then_some(heard),
            generation: last.map_or(admission.generation, |(push, _)| push.generation),
            name: admission.name,
            token: admission.token,
            expires: admission.expires,
        });
        Ok(())
    })?;
    hosts.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(hosts)
}

/// The hosts that have fallen silent.
pub(crate) fn silent(store: &Store, authority: &Authority) -> Result<Vec<Host>> {
    let mut hosts = hosts(store, authority)?;
    hosts.retain(|host| host.status == Standing::Silent);
    Ok(hosts)
}
