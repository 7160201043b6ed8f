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
pub(super) struct Tokens(Mutex<HashMap<Digest, (Caller, Instant)>>);

impl Tokens {
    pub fn issue(&self, caller: Caller, lasts: Duration) -> Zeroizing<String> {
        let (token, now) = (Zeroizing::new(Digest::random().to_string()), Instant::now());
        let mut tokens = sync::lock(&self.0);
        tokens.retain(|_, (_, expires)| now < *expires);
        let own = || tokens.iter().filter(|(_, (holder, _))| holder.actor() == caller.actor());
        if let Some((&oldest, _)) =
            own().min_by_key(|(_, (_, expires))| *expires).filter(|_| own().count() >= MOST_EACH)
        {
            tokens.remove(&oldest);
        }
        tokens.insert(digest(&token), (caller, now + lasts));
        token
    }

    pub fn holder(&self, token: &str) -> Option<Caller> {
        let tokens = sync::lock(&self.0);
        tokens
            .get(&digest(token))
            .filter(|(_, expires)| Instant::now() < *expires)
            .map(|(caller, _)| caller.clone())
    }

    pub fn revoke(&self, token: &str) {
        sync::lock(&self.0).remove(&digest(token));
    }
}

fn digest(token: &str) -> Digest {
    Digest::of(&[token.as_bytes()])
}
