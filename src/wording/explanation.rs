//! The answers to the five questions.

mod cost;
mod delivery;
mod timeline;

use super::{Field, gist, joined, or_unknown, over_time, raised};
use crate::gate::Wording;
use crate::model::{Id, Party, Setting, State, Time};
use crate::ops::{Delivery, Explanation, Link, Origin, Stretch};
pub(crate) use cost::FIGURES;
pub(crate) use delivery::{Contrast, ROUND};

pub(crate) const QUESTIONS: [&str; 5] = [
    "Why does this task exist?",
    "What was it asked, and allowed, to do?",
    "Which instruction was in force at each tool call?",
    "Did it go wrong in the instruction, in delivery or in the task?",
    "What did it cost, and in what order did things happen?",
];

pub(crate) const NO_INSTRUCTION: &str =
    "What it was asked is unknown: no log shows an instruction reaching it.";

impl Explanation {
    /// Its project, source, client and day.
    pub(crate) fn facts(&self) -> String {
        let task = &self.task;
        let client = joined(task.profile.client.iter().chain(&task.profile.client_version), " ");
        let day = (task.started != Time::default())
            .then(|| format!("{}, times in UTC", task.started.date()));
        let facts = [Some(task.project.to_string()), Some(task.source.to_string()), client, day];
        joined(facts.iter().flatten(), " · ").unwrap_or_default()
    }

    pub(crate) fn party(&self, party: Option<Party>) -> String {
        match party {
            None => "an unknown party".to_owned(),
            Some(Party::User) => "the user".to_owned(),
            Some(Party::Task(id)) => match self.names.get(&id) {
                Some(name) => format!("{} {name}", id.short()),
                None => "a task that you cannot list".to_owned(),
            },
        }
    }

    /// The time of day, and the date too unless all of the task was on that day.
    pub(crate) fn clock(&self, at: Time) -> String {
        if at == Time::default() {
            "--:--:--".to_owned()
        } else if [self.task.started, self.task.ended].map(Time::date) == [at.date(); 2] {
            at.clock()
        } else {
            at.brief()
        }
    }

    /// A message's kind and other end, as `task` saw it.
    pub(crate) fn headline(&self, task: Id, told: &Delivery) -> String {
        let message = &told.message;
        let (way, peer) =
            if told.is_to(task) { ("from", message.from) } else { ("to", message.to) };
        if message.refused {
            return message.kind.to_string();
        }
        format!("{} {way} {}", message.kind, self.party(peer))
    }

    /// A message's text, if it was opened.
    pub(crate) fn wording(&self, told: &Delivery) -> Option<&Wording> {
        self.evidence.as_ref()?.texts.get(&told.message.id)
    }

    /// Why an open leaves this message as a summary, if it does.
    pub(crate) fn left_sealed(&self, told: &Delivery) -> Option<&'static str> {
        let unopened = told.message.state == State::Readable && self.wording(told).is_none();
        (unopened && self.evidence.is_some())
            .then_some("(a summary: this request did not open the text)")
    }

    /// The instructions with their numbers, which are the same under every heading.
    pub(crate) fn numbered(&self) -> Vec<(usize, &Stretch, &Delivery)> {
        let told = self.timeline.iter().filter_map(|it| Some((it, it.instruction.as_ref()?)));
        (1..).zip(told).map(|(number, (stretch, told))| (number, stretch, told)).collect()
    }

    /// What else there is to say of how one task of the chain began.
    pub(crate) fn link_notes(&self, Link { task, instructions }: &Link) -> Vec<String> {
        let forks = task.forked_from.iter().map(|source| {
            let source = self.names.get(source).map(|_| self.party(Some(Party::Task(*source))));
            let source = source.as_deref().unwrap_or("another conversation");
            format!("It began with the history of {source}.")
        });
        let untold = instructions.is_empty().then(|| "What it had been told is unknown.".into());
        forks.chain(untold).collect()
    }

    /// What it was allowed to do.
    pub(crate) fn allowances(&self) -> Vec<Field> {
        let profile = &self.task.profile;
        let setting = |setting| Some(or_unknown(over_time(&self.permissions, setting)));
        known([
            ("Role", profile.role.as_ref().map(ToString::to_string)),
            ("Requested", setting(Setting::Requested)),
            ("Sandbox in force", setting(Setting::Sandbox)),
            ("Approval in force", setting(Setting::Approval)),
            ("Tools on offer", Some(or_unknown(joined(&profile.tools, ", ")))),
            ("Tools barred", joined(&profile.barred_tools, ", ")),
            ("Folder", Some(or_unknown(profile.folder.as_ref()))),
            ("Model", Some(or_unknown(profile.model.as_ref()))),
        ])
    }
}

impl Origin {
    pub(crate) fn note(&self) -> Option<&'static str> {
        self.cut.then_some("The chain starts in a task that you cannot list.")
    }
}

impl Link {
    pub(crate) fn marks(&self) -> Vec<&'static str> {
        raised([
            (self.task.parent_inferred, "link inferred"),
            (self.task.internal, "the client's own helper"),
            (self.task.placeholder, "log not seen"),
        ])
    }
}

impl Delivery {
    /// Its summary, or else why it has none.
    pub(crate) fn summary(&self) -> Result<&str, &str> {
        match (&self.message.summary, self.message.state) {
            (Some(summary), _) => Ok(summary.as_str()),
            (None, State::Readable) => Err("(no summary)"),
            (None, state) => Err(gist(None, state)),
        }
    }
}

fn known<const N: usize>(fields: [(&'static str, Option<String>); N]) -> Vec<Field> {
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
