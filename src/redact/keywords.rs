//! A search for a hundred or so fixed words that costs next to nothing to set up.
//!
//! A hook builds its searchers anew on every call, and an automaton takes longer to build than
//! the hook takes to run. This is a filter on the first three bytes, in front of a sorted list.

use std::cmp::Reverse;
use std::ops::Range;

const SLOTS: usize = 1024;

/// Words of two bytes or more, each with a meaning.
pub(super) struct Keywords<T> {
    /// By the slot of a word's first two bytes, a bit for each third byte that may follow.
    filter: [u32; SLOTS],
    /// By slot, where its entries start.
    starts: [u16; SLOTS],
    /// Sorted by slot, and then longest first.
    entries: Vec<(usize, &'static str, T)>,
}

impl<T: Copy> Keywords<T> {
    /// Takes each meaning with its words, which `separator` divides.
    pub(super) fn new(table: &[(T, &'static str)], separator: char) -> Self {
        let mut filter = [0; SLOTS];
        let mut entries = Vec::new();
        for &(meaning, words) in table {
            for word in words.split(separator) {
                let bytes = word.as_bytes();
                filter[slot(bytes)] |= bytes.get(2).map_or(u32::MAX, |&third| bit(third));
                entries.push((slot(bytes), word, meaning));
            }
        }
        entries.sort_unstable_by_key(|&(slot, word, _)| (slot, Reverse(word.len())));
        let mut starts = [0; SLOTS];
        for (index, &(slot, ..)) in (0..).zip(&entries) {
            if entries[usize::from(starts[slot])].0 != slot {
                starts[slot] = index;
            }
        }
        Self { filter, starts, entries }
    }

    /// The first and longest word from `from` on, in any ASCII case, with its own spelling.
    pub(super) fn find(&self, text: &str, from: usize) -> Option<(Range<usize>, &'static str, T)> {
        let bytes = text.as_bytes();
        let mut at = from;
        loop {
            at += self.next_candidate(bytes.get(at..)?)?;
            let (rest, wanted) = (&bytes[at..], slot(&bytes[at..]));
            let first = usize::from(self.starts[wanted]);
            let opens = |word: &str| {
                rest.get(..word.len())
                    .is_some_and(|head| head.eq_ignore_ascii_case(word.as_bytes()))
            };
            let mut candidates =
                self.entries[first..].iter().take_while(|&&(slot, ..)| slot == wanted);
            if let Some(&(_, word, meaning)) = candidates.find(|(_, word, _)| opens(word)) {
                return Some((at..at + word.len(), word, meaning));
            }
            at += 1;
        }
    }

    /// The first place in `bytes` that passes the filter.
    fn next_candidate(&self, bytes: &[u8]) -> Option<usize> {
        const STEP: usize = 8;

        let may_start = |head: &[u8]| self.filter[slot(head)] & bit(head[2]) != 0;
        // A fixed number of places at a time, so that the compiler unrolls the loop.
        let mut at = 0;
        while let Some(block) = bytes[at..].first_chunk::<{ STEP + 2 }>() {
            if let Some(offset) = (0..STEP).find(|&offset| may_start(&block[offset..])) {
                return Some(at + offset);
            }
            at += STEP;
        }
        bytes[at..].windows(3).position(may_start).map(|offset| at + offset)
    }
}

/// The low five bits of a letter are the same in both cases.
fn slot(bytes: &[u8]) -> usize {
    usize::from(bytes[0] & 31) << 5 | usize::from(bytes[1] & 31)
}

fn bit(byte: u8) -> u32 {
    1 << (byte & 31)
}
