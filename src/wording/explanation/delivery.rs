//! What was sent, received and returned. Judging it is the reviewer's job.

use std::collections::BTreeMap;

use super::known;
use crate::model::{ActionOutcome, Agreement, Party, State};
use crate::ops::{Delivery, Explanation, Stretch};
use crate::wording::{Field, UNKNOWN, joined};

/// The headings of [`Explanation::round`].
pub(crate) const ROUND: [&str; 4] = ["Sent", "Received", "Calls", "Returned"];

/// The most that can be shown of how a message's two copies differ.
pub(crate) enum Contrast<'a> {
    Texts {
        sent: &'a str,
        received: &'a str,
    },
    /// The summary of the sender's copy, to set beside the recipient's.
    SentSummary(&'a str),
    Note(&'static str),
    Nothing,
}

impl Explanation {
    /// What the evidence shows of the instruction, of delivery and of the task.
    pub(crate) fn assessment(&self) -> Vec<Field> {
        let (task, told) = (&self.task, self.numbered());
        let unreadable = told.iter().filter(|(.., told)| told.message.state != State::Readable);
        let instruction = match (told.len(), unreadable.count()) {
            (0, _) => UNKNOWN.to_owned(),
            (all, 0) => format!("{all} on record, readable"),
            (all, some) => format!("{all} on record; the text of {some} is unknown"),
        };
        let mut fates = BTreeMap::<_, u64>::new();
        let ends = |told: &&Delivery| [told.message.from, told.message.to];
        for told in self.messages().filter(|told| !ends(told).contains(&Some(Party::User))) {
            *fates.entry(fate(told)).or_default() += 1;
        }
        let fates = joined(fates.iter().map(|(fate, count)| format!("{count} {fate}")), ", ");
        let work = format!("outcome {}; calls: {}", task.outcome, self.calls(&self.timeline));
        known([
            ("Instructions", Some(instruction)),
            ("Delivery", fates.or(Some("no messages between agents".to_owned()))),
            ("The task", Some(work)),
            ("Last error", task.profile.error.as_ref().map(ToString::to_string)),
        ])
    }

    /// What came of the instruction with this number, among all that are [`Self::numbered`].
    pub(crate) fn round(&self, all: &[(usize, &Stretch, &Delivery)], number: usize) -> [String; 4] {
        let (_, stretch, told) = all[number - 1];
        let unanswered = match all.get(number) {
            Some((next, stretch, _)) if stretch.adds => format!("see #{next}"),
            _ => "nothing recorded".to_owned(),
        };
        let sent = match told.sent_at {
            Some(at) => self.clock(at),
            None if told.message.from == Some(Party::User) => "by the user".to_owned(),
            None => UNKNOWN.to_owned(),
        };
        let answers = stretch.messages().filter(|told| told.is_answer_of(self.task.id));
        let returned = answers.last().map_or(unanswered, |answer| {
            let at = self.clock(answer.message.at);
            match answer.message.to {
                Some(Party::User) => format!("{at}, to the user"),
                _ => format!("{at}, {}", fate(answer)),
            }
        });
        let received = match told.received_at {
            Some(at) if told.message.from == Some(Party::User) => self.clock(at),
            Some(at) => format!("{}, {}", self.clock(at), fate(told)),
            None => UNKNOWN.to_owned(),
        };
        [sent, received, self.calls(std::slice::from_ref(stretch)), returned]
    }

    pub(crate) fn contrast<'a>(&'a self, told: &'a Delivery) -> Contrast<'a> {
        let opened = self.wording(told).and_then(|it| Some((it.sent_text.as_ref()?, &it.text)));
        if let Some((sent, received)) = opened {
            return Contrast::Texts { sent: sent.trim(), received: received.trim() };
        }
        match told.sent_summary.as_ref().filter(|_| told.received_at.is_some()) {
            Some(sent) if Some(sent) == told.message.summary.as_ref() => {
                Contrast::Note("The summaries are alike: the difference is in the sealed text.")
            }
            Some(sent) => Contrast::SentSummary(sent.as_str()),
            None => Contrast::Nothing,
        }
    }

    fn calls(&self, stretches: &[Stretch]) -> String {
        if !self.calls_known {
            return UNKNOWN.to_owned();
        }
        let actions = || stretches.iter().flat_map(Stretch::actions);
        let stopped =
            [ActionOutcome::Failed, ActionOutcome::Denied].into_iter().filter_map(|how| {
                let count = actions().filter(|action| action.outcome == how).count();
                (count > 0).then(|| format!("{count} {how}"))
            });
        let all = actions().count();
        joined(stopped, ", ").map_or(all.to_string(), |stopped| format!("{all} ({stopped})"))
    }
}

/// What became of a message on its way.
fn fate(Delivery { message, .. }: &Delivery) -> &'static str {
    match (message.delivered, message.copies) {
        _ if message.refused => "refused",
        (Some(false), _) => "not delivered",
        (None, _) => "arrival unknown",
        (_, Agreement::Same) => "unchanged",
        (_, Agreement::Different) => "changed",
        (_, Agreement::NotCompared) => "not compared",
        (_, Agreement::Single) => "with no copy to compare",
    }
}
