//! One party may have left several records of one message: a hook's, a side file's, an event's
//! without the text, and the call itself. Here they become one copy.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use crate::ledger::Entry;
use crate::model::{Id, Kind, MessageCopy, Side};

pub(super) struct Distinct<'a> {
    pub entry: &'a Entry,
    pub copy: Cow<'a, MessageCopy>,
    /// The log has other text at the same coordinate.
    pub conflict: bool,
    /// A log shows it, and not only a hook.
    pub is_logged: bool,
}

pub(super) fn distinct<'a>(mut copies: Vec<(&'a Entry, &'a MessageCopy)>) -> Vec<Distinct<'a>> {
    let disputed = drop_repeats_aside(&mut copies);
    let (announced, logged): (Vec<_>, Vec<_>) =
        copies.into_iter().partition(|(_, copy)| copy.side == Side::Announced);
    let mut texts = HashMap::<Id, u32>::new();
    for (_, copy) in &logged {
        *texts.entry(copy.coordinate).or_default() += u32::from(copy.length.is_some());
    }
    let logged = logged
        .into_iter()
        .filter(|(_, copy)| copy.length.is_some() || texts[&copy.coordinate] == 0);
    let mut distinct: Vec<_> = logged
        .map(|(entry, copy)| Distinct {
            entry,
            copy: Cow::Borrowed(copy),
            conflict: texts[&copy.coordinate] > 1 || disputed.contains(&copy.key),
            is_logged: true,
        })
        .collect();
    if announced.is_empty() {
        return distinct;
    }

    let places: HashMap<_, _> =
        distinct.iter().enumerate().map(|(place, known)| (known.copy.coordinate, place)).collect();
    let claimed: HashSet<_> = announced.iter().map(|(_, copy)| copy.coordinate).collect();
    // Some hooks are not told the coordinate, and then equal length has to do.
    let mut unclaimed = HashMap::<(Kind, Option<u64>), u32>::new();
    for Distinct { copy, .. } in distinct
        .iter()
        .filter(|known| known.copy.side.is_sender() && !claimed.contains(&known.copy.coordinate))
    {
        *unclaimed.entry((copy.kind, copy.length)).or_default() += 1;
    }
    for (entry, copy) in announced {
        match (
            places.get(&copy.coordinate).map(|place| &mut distinct[*place]),
            unclaimed.get_mut(&(copy.kind, copy.length)),
        ) {
            (Some(known), _) if known.copy.length.is_none() => {
                let MessageCopy { peer, at, position, .. } = *known.copy;
                (known.entry, known.copy) =
                    (entry, Cow::Owned(MessageCopy { peer, at, position, ..copy.clone() }));
            }
            (Some(_), _) => {}
            (None, Some(left @ 1..)) => *left -= 1,
            (None, _) => distinct.push(Distinct {
                entry,
                copy: Cow::Borrowed(copy),
                conflict: false,
                is_logged: false,
            }),
        }
    }
    distinct
}

/// Drops a side file's copies of what the log has too. Returns the keys of any that said otherwise.
fn drop_repeats_aside(copies: &mut Vec<(&Entry, &MessageCopy)>) -> HashSet<Id> {
    let mut disputed = HashSet::new();
    if copies.iter().any(|(_, copy)| copy.aside) {
        let own = copies.iter().filter(|(_, copy)| !copy.aside && copy.side != Side::Announced);
        let own: HashMap<_, _> = own.map(|&(entry, copy)| (copy.key, entry)).collect();
        copies.retain(|(entry, copy)| {
            let Some(logged) = own.get(&copy.key).filter(|_| copy.aside) else { return true };
            if logged.summary().zip(entry.summary()).is_some_and(|(a, b)| a.contradicts(b)) {
                disputed.insert(copy.key);
            }
            false
        });
    }
    disputed
}
