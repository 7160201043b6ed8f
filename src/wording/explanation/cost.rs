//! Tokens and time.

use indicatif::HumanCount;

use crate::model::{Outcome, Time, Tokens};
use crate::ops::{Cost, Explanation, Share};
use crate::text::counted;
use crate::wording::{or_unknown, raised, took};

/// The headings of [`Explanation::figures`].
pub(crate) const FIGURES: [&str; 5] = ["Started", "Took", "Tokens in", "Cached", "Out"];

impl Explanation {
    pub(crate) fn figures(&self, span: Option<(Time, Time)>, used: Option<Tokens>) -> [String; 5] {
        let count = |part: fn(Tokens) -> u64| or_unknown(used.map(part).map(HumanCount));
        [
            or_unknown(span.map(|(start, _)| self.clock(start))),
            or_unknown(span.map(took)),
            count(|tokens| tokens.input),
            count(|tokens| tokens.cached),
            count(|tokens| tokens.output),
        ]
    }
}

impl Cost {
    /// Whether a task's row may be folded away.
    pub(crate) fn is_ordinary(&self, share: &Share) -> bool {
        const MOST_ROWS: usize = 30;

        share.outcome == Outcome::Completed && (share.placeholder || self.tasks.len() > MOST_ROWS)
    }

    /// What the sum leaves out.
    pub(crate) fn notes(&self) -> Vec<String> {
        let uncounted = self.tasks.iter().filter(|share| share.tokens.is_none()).count();
        let tasks = counted(uncounted as u64, "task");
        raised([
            (
                uncounted > 0 && self.tokens.is_some(),
                format!("The sum leaves out {tasks} whose tokens are unknown."),
            ),
            (self.cut, "Descendants that you cannot list are left out.".to_owned()),
        ])
    }
}

impl Share {
    pub(crate) fn marks(&self) -> Vec<&'static str> {
        raised([(self.inferred, "link inferred"), (self.placeholder, "log not seen")])
    }
}
