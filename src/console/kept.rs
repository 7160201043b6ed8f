//! Results that take too long to work out for each page. They are made on a thread of their own
//! when a page wants them, and the page says how old they are.

use std::collections::HashMap;
use std::hash::Hash;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::model::Time;
use crate::sync;

/// Work that takes less than this is done again at every change, and waited for.
const QUICK: Duration = Duration::from_millis(250);
/// The longest that a page waits.
const PATIENCE: Duration = Duration::from_secs(1);
/// Slow work rests this many times as long as it ran.
const REST: u32 = 10;
/// Time alone changes some results, and tampering need not make the vault grow.
const STALE_AFTER: Duration = Duration::from_mins(5);
const FORGET_AFTER: Duration = Duration::from_hours(24 * 7);

pub(super) struct Kept<K, T>(Arc<Shelf<K, T>>);

struct Shelf<K, T> {
    slots: Mutex<HashMap<K, Slot<T>>>,
    filled: Condvar,
    /// One piece of work runs at a time.
    turn: Mutex<()>,
}

struct Slot<T> {
    latest: Option<Arc<Finished<T>>>,
    working: bool,
}

pub(super) struct Finished<T> {
    pub result: Result<T>,
    /// When the work began.
    pub at: Time,
    edition: u64,
    took: Duration,
    ended: Instant,
}

impl<K: Clone + Eq + Hash + Send + 'static, T: Send + Sync + 'static> Kept<K, T> {
    /// The latest result, if there is one yet. Starts `work` if that is out of date.
    pub fn latest(
        &self,
        key: K,
        edition: u64,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Option<Arc<Finished<T>>> {
        let mut slots = sync::lock(&self.0.slots);
        slots.retain(|_, slot| slot.latest.iter().all(|done| done.ended.elapsed() < FORGET_AFTER));
        let slot = slots.entry(key.clone()).or_insert(Slot { latest: None, working: false });
        let starts = !slot.working && slot.latest.as_ref().is_none_or(|done| done.is_due(edition));
        if starts {
            slot.working = true;
            let (shelf, key) = (Arc::clone(&self.0), key.clone());
            thread::spawn(move || shelf.fill(key, edition, work));
        }
        if slot.latest.as_ref().map_or(starts, |done| done.took < QUICK) {
            let is_working =
                |slots: &mut HashMap<K, Slot<T>>| slots.get(&key).is_some_and(|slot| slot.working);
            slots = self.0.filled.wait_timeout_while(slots, PATIENCE, is_working).ok()?.0;
        }
        slots.get(&key)?.latest.clone()
    }
}

impl<K: Eq + Hash, T> Shelf<K, T> {
    fn fill(&self, key: K, edition: u64, work: impl FnOnce() -> Result<T>) {
        let _turn = sync::lock(&self.turn);
        let (at, began) = (Time::now(), Instant::now());
        let result = catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(Error::failed("the server failed while it worked this out")));
        let done = Finished { result, at, edition, took: began.elapsed(), ended: Instant::now() };
        sync::lock(&self.slots).insert(key, Slot { latest: Some(Arc::new(done)), working: false });
        self.filled.notify_all();
    }
}

impl<T> Finished<T> {
    fn is_due(&self, edition: u64) -> bool {
        let age = self.ended.elapsed();
        (edition != self.edition || age > STALE_AFTER || self.result.is_err())
            && (self.took < QUICK || age > self.took * REST)
    }
}

impl<K, T> Default for Kept<K, T> {
    fn default() -> Self {
        Self(Arc::new(Shelf {
            slots: Mutex::default(),
            filled: Condvar::new(),
            turn: Mutex::new(()),
        }))
    }
}
