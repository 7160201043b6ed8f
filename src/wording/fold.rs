//! Shortening long lists.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::joined;
use crate::ops::Step;
use crate::text::counted;

/// Part of a long list.
pub(crate) enum Fold<'a, T> {
    Shown(&'a T),
    Skipped(&'a [T]),
}

/// Leaves out the middle of each long run of ordinary items.
pub(crate) fn fold<T>(items: &[T], ordinary: impl Fn(&T) -> bool) -> Vec<Fold<'_, T>> {
    const LONGEST_RUN: usize = 8;
    const KEPT: usize = 2;

    let mut parts = Vec::new();
    for run in items.chunk_by(|one, next| ordinary(one) && ordinary(next)) {
        if run.len() <= LONGEST_RUN {
            parts.extend(run.iter().map(Fold::Shown));
            continue;
        }
        let tail = run.len() - KEPT;
        parts.extend(run[..KEPT].iter().map(Fold::Shown));
        parts.push(Fold::Skipped(&run[KEPT..tail]));
        parts.extend(run[tail..].iter().map(Fold::Shown));
    }
    parts
}

/// How often each tool was called, the commonest first.
pub(crate) fn tally(steps: &[Step]) -> String {
    let mut counts = BTreeMap::<_, u64>::new();
    for step in steps {
        if let Step::Action(action) = step {
            *counts.entry(&action.tool).or_default() += 1;
        }
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let tools = joined(counts.iter().map(|(tool, count)| format!("{count} {tool}")), ", ");
    format!("{}: {}", counted(steps.len() as u64, "more call"), tools.unwrap_or_default())
}
