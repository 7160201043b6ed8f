//! From each party's copies to messages.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::copies::{self, Distinct};
use super::pairing::{self, Mark, Queue};
use super::{CopyName, Dossier, Dossiers, Forks, Tree};
use crate::ledger::Entry;
use crate::model::{
    Agreement, Fact, Id, Kind, Message, MessageCopy, Party, Peer, Side, Source, State,
};

/// A copy whose ends have been worked out.
struct Half<'a> {
    entry: &'a Entry,
    copy: Cow<'a, MessageCopy>,
    from: Option<Party>,
    to: Option<Party>,
    refused: bool,
    answered: bool,
    inferred: bool,
    conflict: bool,
    /// The sender's log shows it going to someone whose log keeps receipts.
    is_logged: bool,
}

/// The sender's half and the recipient's.
type Whole<'a> = (Option<&'a Half<'a>>, Option<&'a Half<'a>>);

pub(super) fn merge(
    dossiers: &Dossiers<'_>,
    forks: &Forks,
    tree: &Tree,
    mut compare: impl FnMut([CopyName; 2]) -> Option<bool>,
    mut known: HashMap<(Id, Id), bool>,
) -> Vec<(Id, Message)> {
    let mut halves: Vec<_> =
        dossiers.iter().flat_map(|(&task, dossier)| address(task, dossier, forks, tree)).collect();
    halves.sort_unstable_by_key(|half| {
        (half.copy.position, half.copy.key, half.copy.task, half.entry.index)
    });
    reassign(&mut halves);

    let mut wholes = Vec::<Whole<'_>>::new();
    let mut channels = BTreeMap::<_, [Vec<&Half<'_>>; 2]>::new();
    for half in &halves {
        let sent = half.copy.side.is_sender();
        match half.from.and_then(Party::task).zip(half.to.and_then(Party::task)) {
            Some(ends) if !half.refused => {
                let class =
                    if half.copy.kind == Kind::Followup { Kind::Message } else { half.copy.kind };
                channels.entry((ends, class)).or_default()[usize::from(!sent)].push(half);
            }
            _ => wholes.push(if sent { (Some(half), None) } else { (None, Some(half)) }),
        }
    }
    for ((_, class), [sent, received]) in channels {
        join(class, sent, received, &mut wholes);
    }
    wholes.sort_by_key(|(sent, received)| {
        sent.or(*received).map(|first| (first.copy.position, first.copy.key))
    });

    // Forks may share a pair, so every comparison is made before any is used.
    for (sent, received) in wholes.iter().filter_map(|(sent, received)| sent.zip(*received)) {
        let keys = (sent.copy.key, received.copy.key);
        if !known.contains_key(&keys) && evident(sent, received).is_none() {
            let names =
                [sent, received].map(|half| CopyName { task: half.copy.task, key: half.copy.key });
            known.extend(compare(names).map(|same| (keys, same)));
        }
    }

    let mut messages = Vec::with_capacity(wholes.len());
    for (sent, received) in wholes {
        let Some(first) = sent.or(received) else { continue };
        let mut message = describe(first, sent, received, dossiers);
        if let Some((sent, received)) = sent.zip(received) {
            message.copies = match known.get(&(sent.copy.key, received.copy.key)) {
                Some(true) => Agreement::Same,
                Some(false) => Agreement::Different,
                None => evident(sent, received).unwrap_or(Agreement::NotCompared),
            };
        }
        messages.push((first.copy.task, message));
    }
    messages
}

/// How two copies compare, unless reading their logs side by side could tell more.
fn evident(sent: &Half<'_>, received: &Half<'_>) -> Option<Agreement> {
    let (sent, received) = (&sent.copy, &received.copy);
    let [erased, ciphertext] = [State::Erased, State::ProviderEncrypted]
        .map(|state| [sent, received].iter().filter(|copy| copy.state == state).count());
    if sent.length.and(received.length).is_none() {
        Some(Agreement::Single)
    } else if erased > 0 || ciphertext == 1 {
        Some(Agreement::NotCompared)
    } else if sent.length != received.length {
        Some(Agreement::Different)
    } else {
        // No file holds a hook's copy, so only an open can compare it.
        (sent.side == Side::Announced).then_some(Agreement::NotCompared)
    }
}

/// Works out both ends of each of a task's own copies.
fn address<'a>(task: Id, dossier: &Dossier<'a>, forks: &Forks, tree: &Tree) -> Vec<Half<'a>> {
    let (mut routes, mut refusals, mut void) = (HashMap::new(), HashSet::new(), HashSet::new());
    for fact in dossier.facts() {
        match fact {
            Fact::Routed { call, to, answered } => drop(routes.insert(call, (to, answered))),
            Fact::Refused(call) => drop(refusals.insert(call)),
            Fact::Narration(copy) | Fact::Echo(copy) => drop(void.insert(copy)),
            _ => {}
        }
    }
    let mut own = dossier.copies.clone();
    own.retain(|(_, copy)| {
        !void.contains(&copy.coordinate) && !forks.is_inherited(task, copy.coordinate)
    });
    // To a Codex thread or an A2A task that another agent started, that agent looks like the user.
    let source = dossier.best().first().map(|(sighting, _)| sighting.source);
    let caller = tree.parent(task).filter(|_| matches!(source, Some(Source::Codex | Source::A2a)));
    let first_prompt = own
        .iter()
        .filter(|(_, copy)| copy.kind == Kind::Prompt)
        .min_by_key(|(_, copy)| copy.position)
        .map(|(_, copy)| copy.coordinate);

    let halves = copies::distinct(own).into_iter().map(
        |Distinct { entry, mut copy, conflict, is_logged }| {
            if entry.lost_its_text() && copy.state != State::Absent {
                let copy = copy.to_mut();
                (copy.state, copy.hash, copy.credential) = (State::Erased, None, false);
            }
            if let Some(caller) = caller.filter(|_| copy.peer == Peer::User) {
                let copy = copy.to_mut();
                copy.peer = Peer::Task(caller);
                match copy.kind {
                    Kind::Prompt => {
                        copy.kind = if Some(copy.coordinate) == first_prompt {
                            Kind::Spawn
                        } else {
                            Kind::Followup
                        }
                    }
                    _ if copy.side == Side::Sent => copy.side = Side::Posted,
                    _ => {}
                }
            }
            let route = routes.get(&copy.coordinate);
            // A child proves that its spawn went through, even if the call then ended in an error.
            let reached = tree.spawned_by(task, copy.coordinate).or(route.map(|&(to, _)| to));
            let refused = reached.is_none() && refusals.contains(&copy.coordinate);
            let spawning = copy.kind == Kind::Spawn && copy.side.is_sender();
            let (peer, inferred) = match (reached, copy.peer) {
                _ if refused => (None, false),
                (Some(peer), _) | (None, Peer::Task(peer)) => (Some(Party::Task(peer)), false),
                (None, Peer::User) => (Some(Party::User), false),
                (None, Peer::Parent) => (tree.parent(task).map(Party::Task), false),
                (None, Peer::Named(name)) => match tree.bearer(task, name, copy.at, spawning) {
                    Some((peer, guessed)) => (Some(Party::Task(peer)), guessed),
                    None => (None, false),
                },
                (None, Peer::Unknown) => (None, false),
            };
            let this = Some(Party::Task(task));
            let (from, to) = if copy.side.is_sender() { (this, peer) } else { (peer, this) };
            let answered = route.is_some_and(|&(_, answered)| answered);
            Half {
                is_logged: is_logged && copy.side != Side::Posted,
                entry,
                copy,
                from,
                to,
                refused,
                answered,
                inferred,
                conflict,
            }
        },
    );
    halves.collect()
}

/// Fills in the ends that one log leaves open, where the other party's has a copy of equal length.
fn reassign(halves: &mut [Half<'_>]) {
    let is_instruction = |half: &Half<'_>| matches!(half.copy.kind, Kind::Message | Kind::Followup);
    let sendings = || halves.iter().filter(|half| half.copy.side.is_sender() && !half.refused);
    let mut senders = HashMap::<_, Vec<_>>::new();
    for half in sendings().filter(|half| is_instruction(half)) {
        senders.entry((half.to, half.copy.length)).or_default().push(half.from);
    }
    let claimed: HashSet<_> =
        sendings().filter(|half| half.copy.kind == Kind::Spawn).map(|half| half.to).collect();

    let mut unclaimed = HashMap::<_, Vec<_>>::new();
    for half in halves.iter_mut().rev().filter(|half| !half.copy.side.is_sender()) {
        if half.copy.kind == Kind::Spawn && !claimed.contains(&half.to) {
            unclaimed
                .entry((half.from, half.copy.length))
                .or_default()
                .push((half.to, half.copy.at));
        } else if is_instruction(half) && half.copy.peer == Peer::Parent {
            // Such a receipt does not say who wrote it; the parent is only the likeliest.
            let others = senders.get(&(half.to, half.copy.length));
            if let Some(others) = others.filter(|others| !others.contains(&half.from)) {
                (half.from, half.inferred) = (others[0], true);
            }
        }
    }
    // A spawn whose result was not logged, and a child that nothing else accounts for.
    for half in halves
        .iter_mut()
        .filter(|half| half.copy.kind == Kind::Spawn && half.to.is_none() && !half.refused)
    {
        let children = unclaimed.get_mut(&(half.from, half.copy.length));
        if let Some((child, _)) =
            children.and_then(|children| children.pop_if(|(_, at)| *at >= half.copy.at))
        {
            (half.to, half.inferred) = (child, true);
        }
    }
}

/// Pairs the copies of one channel.
fn join<'a>(
    class: Kind,
    sent: Vec<&'a Half<'a>>,
    mut received: Vec<&'a Half<'a>>,
    wholes: &mut Vec<Whole<'a>>,
) {
    let marks = |halves: &[&Half<'_>]| -> Vec<_> {
        halves.iter().map(|half| Mark { length: half.copy.length, at: half.copy.at }).collect()
    };
    // A status report may tell again an answer that was given only once.
    let mut unreported = HashMap::<_, i64>::new();
    sent.iter().for_each(|half| *unreported.entry(half.copy.length).or_default() += 1);
    received.retain(|half| {
        let Some(left) = unreported.get_mut(&half.copy.length) else { return true };
        *left -= 1;
        *left >= 0 || half.copy.side != Side::Reported
    });

    let queue = if class == Kind::Result { Queue::Latest } else { Queue::Mailbox };
    let found = pairing::pair(&marks(&sent), &marks(&received), queue);
    let mut sent: Vec<_> = sent.into_iter().map(Some).collect();
    for (receipt, sending) in received.into_iter().zip(found) {
        wholes.push((sending.and_then(|index| sent[index].take()), Some(receipt)));
    }
    wholes.extend(sent.into_iter().flatten().map(|half| (Some(half), None)));
}

fn describe(
    first: &Half<'_>,
    sent: Option<&Half<'_>>,
    received: Option<&Half<'_>>,
    dossiers: &Dossiers<'_>,
) -> Message {
    let halves = || [received, sent].into_iter().flatten();
    let shown = halves().min_by_key(|half| half.copy.state).unwrap_or(first);
    let recipient = first.to.and_then(Party::task).and_then(|task| dossiers.get(&task));
    let recipient_seen = recipient.is_some_and(|dossier| !dossier.own.is_empty());
    // An idle agent's log stands still with a message waiting, but one that ends before an answer
    // was given may only be an older copy.
    let could_show = first.copy.kind != Kind::Result
        || recipient.is_some_and(|dossier| dossier.span().1 > first.copy.at);
    let delivered = match first.to {
        _ if first.refused => Some(false),
        _ if received.is_some() || first.answered => Some(true),
        Some(Party::User) => Some(true),
        Some(_) if recipient_seen && first.copy.kind == Kind::Spawn => Some(true),
        Some(_) if recipient_seen && could_show && first.is_logged => Some(false),
        _ => None,
    };
    Message {
        id: first.copy.key,
        kind: halves().map(|half| half.copy.kind).max().unwrap_or(first.copy.kind),
        from: first.from,
        to: first.to,
        at: first.copy.at,
        position: first.copy.position,
        delivered,
        refused: first.refused,
        state: shown.copy.state,
        hash: shown.copy.hash,
        summary: shown.entry.summary().cloned(),
        handoff: shown.entry.detail.as_ref().and_then(|detail| detail.handoff.clone()),
        copies: Agreement::Single,
        inferred: halves().any(|half| half.inferred),
        conflict: halves().any(|half| half.conflict),
        credential: halves().any(|half| half.copy.credential),
        entry: shown.entry.index,
        other_entry: halves()
            .map(|half| half.entry.index)
            .find(|index| *index != shown.entry.index),
    }
}
