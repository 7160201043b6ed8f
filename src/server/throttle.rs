//! Slowing down guesses.
//!
//! After a few failures, the attempts in a lane are spaced out; no name is ever locked. Strangers
//! share a lane for each name and for each address. A machine on which the person has signed in
//! before has a lane to itself, so that a stranger who fills the others costs them nothing.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::gate::Origin;
use crate::model::Id;
use crate::sync;

const FORGET_AFTER: Duration = Duration::from_secs(15 * 60);
const LONGEST_WAIT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Name(Id),
    Origin(Origin),
    Device(Id),
}

#[derive(Default)]
pub(super) struct Throttle(Mutex<HashMap<Lane, Queue>>);

struct Queue {
    failures: u32,
    last_failure: Instant,
    /// The time given to the latest attempt.
    last_turn: Instant,
}

impl Lane {
    /// The lanes of an attempt. `device` must be one that is known for this name.
    pub fn of(name: &str, origin: Origin, device: Option<&str>) -> Vec<Self> {
        let origin = match origin {
            // One IPv6 host has a whole /64 to choose from.
            Origin::Address(IpAddr::V6(address)) => {
                Origin::Address(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into())
            }
            other => other,
        };
        match device {
            Some(device) => vec![Self::Device(Id::of("device", device))],
            None => vec![
                Self::Name(Id::of("name", name.trim().to_ascii_lowercase())),
                Self::Origin(origin),
            ],
        }
    }

    fn spacing(self, failures: u32) -> Duration {
        // Many people may share an address.
        let free = if matches!(self, Self::Origin(_)) { 10 } else { 3 };
        Duration::from_millis(match failures.checked_sub(free) {
            None => 0,
            Some(0) => 250,
            Some(1) => 500,
            Some(2..100) => 1000,
            Some(_) => 5000,
        })
    }
}

impl Throttle {
    /// Books a turn, and says how long until it comes; `None` if the queue is too long to join.
    pub fn book(&self, lanes: &[Lane], now: Instant) -> Option<Duration> {
        let mut queues = sync::lock(&self.0);
        queues.retain(|_, queue| now < queue.last_failure + FORGET_AFTER);
        let turns = lanes.iter().filter_map(|lane| {
            queues.get(lane).map(|queue| queue.last_turn + lane.spacing(queue.failures))
        });
        let turn = turns.fold(now, Instant::max);
        if turn > now + LONGEST_WAIT {
            // Guesses at other names, from an address that many share, must not shut this one out.
            let is_suspect = lanes
                .iter()
                .any(|lane| !matches!(lane, Lane::Origin(_)) && queues.contains_key(lane));
            return (!is_suspect).then_some(LONGEST_WAIT);
        }
        for lane in lanes {
            queues.entry(*lane).and_modify(|queue| queue.last_turn = turn);
        }
        Some(turn - now)
    }

    pub fn fail(&self, lanes: &[Lane], now: Instant) {
        let mut queues = sync::lock(&self.0);
        for lane in lanes {
            let queue = queues.entry(*lane).or_insert(Queue {
                failures: 0,
                last_failure: now,
                last_turn: now,
            });
            (queue.failures, queue.last_failure) = (queue.failures.saturating_add(1), now);
        }
    }

    /// One person's success says nothing for the others at their address.
    pub fn succeed(&self, lanes: &[Lane]) {
        let mut queues = sync::lock(&self.0);
        for lane in lanes.iter().filter(|lane| !matches!(lane, Lane::Origin(_))) {
            queues.remove(lane);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(last: u8) -> Origin {
        Origin::Address([127, 0, 0, last].into())
    }

    #[test]
    fn guesses_are_spaced_by_name_and_by_address_but_never_hold_up_a_known_device() {
        let (throttle, now) = (Throttle::default(), Instant::now());
        for guess in 0..12 {
            throttle.fail(&Lane::of("alice", from(guess + 10), None), now);
            throttle.fail(&Lane::of(&format!("name{guess}"), from(2), None), now);
        }
        let wait = |name, origin, device| throttle.book(&Lane::of(name, origin, device), now);
        assert_eq!(wait("Alice", from(3), None), Some(Duration::from_secs(1)));
        assert_eq!(wait("alice", from(4), None), Some(Duration::from_secs(2)));
        assert_eq!(wait("bob", from(2), None), Some(Duration::from_secs(1)));
        assert_eq!(wait("bob", from(5), None), Some(Duration::ZERO));
        assert_eq!((0..30).filter(|_| wait("alice", from(6), None).is_some()).count(), 18);
        assert!((0..30).all(|_| wait("bob", from(2), None).is_some()));
        assert_eq!(wait("alice", from(2), Some("her laptop")), Some(Duration::ZERO));
        assert_eq!(
            throttle.book(&Lane::of("alice", from(2), None), now + FORGET_AFTER),
            Some(Duration::ZERO)
        );
    }
}
