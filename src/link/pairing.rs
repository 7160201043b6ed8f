//! Which receipt belongs to which sending. Receipts carry no id of the call, and the clear data
//! holds no digest of the text, so this goes by length, order and time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::model::Time;

/// A receipt may be stamped a little before the record of its sending.
const SKEW: Duration = Duration::from_secs(2);

/// What pairing needs to know of a copy.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub length: Option<u64>,
    pub at: Time,
}

/// Which sendings are missing a receipt when there are too few.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Queue {
    /// Instructions wait in a mailbox, so the last are still waiting.
    Mailbox,
    /// A newer answer takes the place of one that nobody collected.
    Latest,
}

/// For each receipt, the index of its sending. Both lists are of one channel, in log order.
pub(super) fn pair(sent: &[Mark], received: &[Mark], queue: Queue) -> Vec<Option<usize>> {
    let mut by_length = BTreeMap::<u64, [Vec<usize>; 2]>::new();
    for (side, marks) in [sent, received].into_iter().enumerate() {
        for (index, mark) in marks.iter().enumerate() {
            if let Some(length) = mark.length {
                by_length.entry(length).or_default()[side].push(index);
            }
        }
    }
    let mut pairing = Pairing { sent, received, queue, found: vec![None; received.len()] };
    for [sendings, receipts] in by_length.into_values() {
        if sendings.len() == receipts.len() {
            sendings
                .into_iter()
                .zip(receipts)
                .for_each(|(sending, receipt)| pairing.found[receipt] = Some(sending));
        } else {
            pairing.by_time(sendings, receipts);
        }
    }

    // What is left had no text on one side, or changed on its way.
    let mut taken = vec![false; sent.len()];
    pairing.found.iter().flatten().for_each(|&sending| taken[sending] = true);
    let sendings = (0..sent.len()).filter(|&sending| !taken[sending]).collect();
    let receipts =
        (0..received.len()).filter(|&receipt| pairing.found[receipt].is_none()).collect();
    pairing.by_time(sendings, receipts);
    pairing.found
}

struct Pairing<'a> {
    sent: &'a [Mark],
    received: &'a [Mark],
    queue: Queue,
    found: Vec<Option<usize>>,
}

impl Pairing<'_> {
    fn by_time(&mut self, sendings: Vec<usize>, receipts: Vec<usize>) {
        let mut future = VecDeque::from(sendings);
        let mut waiting = VecDeque::new();
        let mut receipts_left = receipts.len();
        for receipt in receipts {
            let at = self.received[receipt].at;
            while let Some(sending) = future.pop_front_if(|sending| self.sent[*sending].at <= at) {
                waiting.push_back(sending);
            }
            if self.queue == Queue::Latest {
                // Pass over old answers, but only as many as the later receipts can spare.
                let spare = (waiting.len() + future.len()).saturating_sub(receipts_left);
                waiting.drain(..spare.min(waiting.len().saturating_sub(1)));
            }
            receipts_left -= 1;
            let early = |sending: &mut usize| self.sent[*sending].at <= at.plus(SKEW);
            self.found[receipt] = waiting.pop_front().or_else(|| future.pop_front_if(early));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Marks from lengths (0 for no text) and seconds.
    fn marks(list: &[(u64, i64)]) -> Vec<Mark> {
        let mark = |&(length, second): &(u64, i64)| Mark {
            length: Some(length).filter(|length| *length > 0),
            at: Time::from_millis(second * 1000),
        };
        list.iter().map(mark).collect()
    }

    #[test]
    fn pairs_by_length_then_by_order_and_time() {
        type List = &'static [(u64, i64)];
        let cases: [(List, List, Queue, &[Option<usize>]); 7] = [
            (&[(5, 1), (9, 2)], &[(9, 3)], Queue::Mailbox, &[Some(1)]),
            (&[(5, 1), (5, 2)], &[(5, 3)], Queue::Mailbox, &[Some(0)]),
            (&[(5, 1), (5, 2)], &[(5, 3)], Queue::Latest, &[Some(1)]),
            (&[(5, 1), (5, 20)], &[(5, 3)], Queue::Latest, &[Some(0)]),
            (&[(0, 1), (0, 2)], &[(4, 3), (7, 4)], Queue::Mailbox, &[Some(0), Some(1)]),
            (&[(5, 1)], &[(8, 2)], Queue::Mailbox, &[Some(0)]),
            (&[(5, 60)], &[(8, 2)], Queue::Mailbox, &[None]),
        ];
        for (sent, received, queue, expected) in cases {
            assert_eq!(
                pair(&marks(sent), &marks(received), queue),
                expected,
                "{sent:?} {received:?}"
            );
        }
    }
}
