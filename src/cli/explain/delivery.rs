//! Did it go wrong in the instruction, in delivery or in the task? The page sets out what was
//! sent, received and returned; judging it is the reviewer's job.

use std::collections::BTreeMap;

use super::{Fold, Page, UNKNOWN};
use crate::cli::difference::show_difference;
use crate::cli::output::counted;
use crate::cli::show::joined;
use crate::error::Result;
use crate::model::{ActionOutcome, Agreement, Party, State};
use crate::ops::{Delivery, Stretch};

impl Page<'_> {
    pub(super) fn deliveries(&mut self) -> Result<()> {
        self.findings()?;
        self.side_by_side()?;
        self.answers()?;
        for told in self.of.messages().filter(|told| !told.message.remarks().is_empty()) {
            self.out.line("")?;
            self.headline("  ", self.of.task.id, told)?;
            self.difference(told)?;
        }
        Ok(())
    }

    fn side_by_side(&mut self) -> Result<()> {
        let (rounds, task) = (self.numbered(), self.of.task.id);
        if !rounds.is_empty() {
            self.out.line("")?;
            self.out.row(&[&"  ", &"Sent", &"Received", &"Calls", &"Returned"])?;
        }
        let ordinary = |(_, stretch, told): &(_, &Stretch, &Delivery)| {
            stretch.messages().chain([*told]).all(|told| told.message.remarks().is_empty())
        };
        for part in self.fold(&rounds, ordinary) {
            let &(number, stretch, told) = match part {
                Fold::Shown(round) => round,
                Fold::Skipped(more) => {
                    self.out.row(&[&"  …", &format_args!("{} more", more.len()), &"", &"", &""])?;
                    continue;
                }
            };
            let unanswered = match rounds.get(number) {
                Some((next, stretch, _)) if stretch.adds => format!("see #{next}"),
                _ => "nothing recorded".to_owned(),
            };
            let sent = match told.sent_at {
                Some(at) => self.clock(at),
                None if told.message.from == Some(Party::User) => "by the user".to_owned(),
                None => UNKNOWN.to_owned(),
            };
            let answers = stretch.messages().filter(|told| told.is_answer_of(task));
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
            let calls = self.calls(std::slice::from_ref(stretch));
            self.out.row(&[&format_args!("  #{number}"), &sent, &received, &calls, &returned])?;
        }
        Ok(())
    }

    fn answers(&mut self) -> Result<()> {
        let task = self.of.task.id;
        let answers: Vec<_> = self.of.messages().filter(|told| told.is_answer_of(task)).collect();
        if !answers.is_empty() {
            self.out.line("")?;
        }
        for part in self.fold(&answers, |told| self.wording(told).is_none()) {
            match part {
                Fold::Shown(told) => {
                    self.headline("  ", task, told)?;
                    self.text("  ", told)?;
                }
                Fold::Skipped(more) => {
                    self.skipped("  ", counted(more.len() as u64, "more result"))?
                }
            }
        }
        Ok(())
    }

    fn difference(&mut self, told: &Delivery) -> Result<()> {
        let opened = self.wording(told).and_then(|it| Some((it.sent_text.as_ref()?, &it.text)));
        if let Some((sent, received)) = opened {
            self.aside("  ", "- as sent, + as received")?;
            return show_difference(self.out, "  ", sent.trim(), received.trim());
        }
        match told.sent_summary.as_ref().filter(|_| told.received_at.is_some()) {
            Some(sent) if Some(sent) == told.message.summary.as_ref() => {
                self.aside("  ", "The summaries are alike: the difference is in the sealed text.")
            }
            Some(sent) => {
                self.excerpt("  sent     ", sent.as_str())?;
                self.summary("  received ", told)
            }
            None => self.summary("  ", told),
        }
    }

    /// What the evidence shows of each of the three places.
    fn findings(&mut self) -> Result<()> {
        let (task, told) = (&self.of.task, self.numbered());
        let unreadable = told.iter().filter(|(.., told)| told.message.state != State::Readable);
        let instruction = match (told.len(), unreadable.count()) {
            (0, _) => UNKNOWN.to_owned(),
            (all, 0) => format!("{all} on record, readable"),
            (all, some) => format!("{all} on record; the text of {some} is unknown"),
        };
        let mut fates = BTreeMap::<_, u64>::new();
        let ends = |told: &&Delivery| [told.message.from, told.message.to];
        for told in self.of.messages().filter(|told| !ends(told).contains(&Some(Party::User))) {
            *fates.entry(fate(told)).or_default() += 1;
        }
        let fates = joined(fates.iter().map(|(fate, count)| format!("{count} {fate}")), ", ");
        let work = format!("outcome {}; calls: {}", task.outcome, self.calls(&self.of.timeline));
        self.out.field("  Instructions", Some(instruction))?;
        self.out.field("  Delivery", fates.or(Some("no messages between agents".to_owned())))?;
        self.out.field("  The task", Some(work))?;
        self.out.field("  Last error", task.profile.error.as_ref())
    }

    fn calls(&self, stretches: &[Stretch]) -> String {
        if !self.of.calls_known {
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
