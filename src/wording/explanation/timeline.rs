//! Tool calls, under the instruction that was in force.

use crate::gate::Unread;
use crate::model::{Action, ActionOutcome, CallDetail};
use crate::ops::{Explanation, Step, Stretch};
use crate::wording::raised;

impl Explanation {
    /// What is not known of its calls.
    pub(crate) fn call_notes(&self) -> Vec<String> {
        let made_none = self.timeline.iter().all(|stretch| stretch.actions().next().is_none());
        let calls = match (self.calls_known, made_none) {
            (false, _) => Some("Its calls are unknown: no log of its own work was seen."),
            (true, true) => Some("Its log shows no tool calls, other than to send messages."),
            (true, false) => None,
        };
        let unread = self.evidence.as_ref().and_then(|evidence| evidence.unread);
        let unread = unread
            .map(|unread| format!("Arguments and changed files are unknown: {}.", why(unread)));
        calls.map(str::to_owned).into_iter().chain(unread).collect()
    }

    pub(crate) fn edits_note(&self) -> Option<&'static str> {
        let has_calls = self.evidence.as_ref().is_some_and(|evidence| !evidence.calls.is_empty());
        has_calls.then_some("Changed files are those of edits. What a command changed is unknown.")
    }

    /// Each stretch, with its instruction's number and what is in doubt about its place.
    pub(crate) fn stretches(&self) -> Vec<(usize, &Stretch, Vec<String>)> {
        let (mut number, mut turn) = (0, 1);
        let stretches = self.timeline.iter().map(|stretch| {
            number += usize::from(stretch.instruction.is_some());
            if !stretch.adds {
                turn = number;
            }
            let unplaced = stretch.instruction.iter().any(|told| told.received_at.is_none());
            let notes = raised([
                (stretch.adds, format!("It adds to #{turn}.")),
                (
                    unplaced && stretch.actions().next().is_some(),
                    "When it arrived is unknown, so it stands where it was sent.".to_owned(),
                ),
                (stretch.tied, "Calls that bear the same time may have come before it.".to_owned()),
            ]);
            (number, stretch, notes)
        });
        stretches.collect()
    }

    /// Tells which steps may be folded away. In a short timeline, none may.
    pub(crate) fn routine(&self) -> impl Fn(&Step) -> bool {
        const SHORT: usize = 60;

        let steps: usize = self.timeline.iter().map(|stretch| stretch.steps.len()).sum();
        move |step| {
            steps > SHORT
                && matches!(step, Step::Action(action) if action.outcome <= ActionOutcome::Ok
                    && self.detail(action).is_none_or(|detail| detail.changed_files.is_empty()))
        }
    }

    /// Whether the transcript was opened, so that each call should have its detail.
    pub(crate) fn has_details(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.unread.is_none())
    }

    pub(crate) fn detail(&self, action: &Action) -> Option<&CallDetail> {
        self.evidence.as_ref()?.calls.get(&action.call)
    }
}

impl Action {
    /// What was not ordinary about how it went.
    pub(crate) fn mark(&self) -> Option<&'static str> {
        match self.outcome {
            ActionOutcome::Ok => None,
            ActionOutcome::Unknown => Some("outcome unknown"),
            ActionOutcome::Failed => Some("failed"),
            ActionOutcome::Denied => Some("denied"),
        }
    }
}

fn why(unread: Unread) -> &'static str {
    match unread {
        Unread::Absent => "the vault holds no transcript of it",
        Unread::Withheld => "policy withheld its transcript",
        Unread::NotGranted => "its transcript quotes a task that you may not open",
        Unread::Damaged => "its transcript failed its checks",
    }
}
