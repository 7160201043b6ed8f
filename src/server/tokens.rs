//! Who is signed in. Tokens live only in memory, so a restart signs everyone out.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use zeroize::Zeroizing;

use crate::gate::Caller;
use crate::model::Digest;
use crate::sync;

/// Past this, a person's oldest token ends.
const MOST_EACH: usize = 64;

/// By each token's digest, so that looking one up leaks nothing of it through time.
#[derive(Default)]
pub(super) struct Tokens(Mutex<HashMap<Digest, Lease>>);

struct Lease {
    holder: Caller,
    expires: Instant,
    last_used: Instant,
    idle_after: Duration,
}

impl Tokens {
    /// A token that ends when it has lasted this long, or has gone unused for `idle_after`.
    pub fn issue(
        &self,
        holder: Caller,
        lasts: Duration,
        idle_after: Duration,
    ) -> Zeroizing<String> {
        let (token, now) = (Zeroizing::new(Digest::random().to_string()), Instant::now());
        let mut tokens = sync::lock(&self.0);
        tokens.retain(|_, lease| lease.is_live(now));
        let own = || tokens.iter().filter(|(_, lease)| lease.holder.actor() == holder.actor());
        if let Some((&oldest, _)) =
            own().min_by_key(|(_, lease)| lease.expires).filter(|_| own().count() >= MOST_EACH)
        {
            tokens.remove(&oldest);
        }
        tokens.insert(
            digest(&token),
            Lease { holder, expires: now + lasts, last_used: now, idle_after },
        );
        token
    }

    pub fn holder(&self, token: &str) -> Option<Caller> {
        let (mut tokens, now) = (sync::lock(&self.0), Instant::now());
        let lease = tokens.get_mut(&digest(token)).filter(|lease| lease.is_live(now))?;
        lease.last_used = now;
        Some(lease.holder.clone())
    }

    pub fn revoke(&self, token: &str) {
        sync::lock(&self.0).remove(&digest(token));
    }
}

impl Lease {
    fn is_live(&self, now: Instant) -> bool {
        now < self.expires && now < self.last_used + self.idle_after
    }
}

fn digest(token: &str) -> Digest {
    Digest::of(&[token.as_bytes()])
}
