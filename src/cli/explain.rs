//! `vault explain`: one page, with a heading for each of the five questions.

mod brief;
mod cost;
mod delivery;
mod origin;
mod timeline;

use std::fmt::Display;

use console::{Style, measure_text_width};

use super::context::Context;
use super::list::gist;
use super::output::{Output, clip, columns_after};
use super::show::{joined, remarks};
use crate::error::Result;
use crate::gate::Wording;
use crate::model::{Id, Party, State, Time};
use crate::ops::{self, Delivery, Explanation};

const UNKNOWN: &str = "unknown";

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Explain {
    #[command(flatten)]
    request: ops::Explain,
    /// Fold nothing, however long the page gets
    #[arg(long)]
    all: bool,
}

impl Explain {
    pub fn run(self, context: &Context) -> Result<()> {
        self.request.reason.as_deref().map_or(Ok(()), ops::check_reason)?;
        let print = |out: &mut Output, of| Page { out, of: &of, all: self.all }.print();
        context.print(&self.request, print).map(drop)
    }
}

struct Page<'a> {
    out: &'a mut Output,
    of: &'a Explanation,
    all: bool,
}

/// Part of a long list.
enum Fold<'a, T> {
    Shown(&'a T),
    Skipped(&'a [T]),
}

impl<'a> Page<'a> {
    fn print(&mut self) -> Result<()> {
        let task = &self.of.task;
        self.out.heading(format_args!("{} {}", task.id, task.name()))?;
        let client = joined(task.profile.client.iter().chain(&task.profile.client_version), " ");
        let day = (task.started != Time::default())
            .then(|| format!("{}, times in UTC", task.started.date()));
        let facts = [Some(task.project.to_string()), Some(task.source.to_string()), client, day];
        self.aside("", joined(facts.iter().flatten(), " · ").unwrap_or_default())?;

        self.question("Why does this task exist?")?;
        self.origin()?;
        self.question("What was it asked, and allowed, to do?")?;
        self.brief()?;
        self.question("Which instruction was in force at each tool call?")?;
        self.timeline()?;
        self.question("Did it go wrong in the instruction, in delivery or in the task?")?;
        self.deliveries()?;
        self.question("What did it cost, and in what order did things happen?")?;
        self.cost()?;
        if self.of.evidence.is_none() {
            self.out.line("")?;
            self.aside(
                "",
                "Texts are redacted summaries. --reason opens them, and each call's arguments.",
            )?;
        }
        Ok(())
    }

    fn question(&mut self, question: &str) -> Result<()> {
        self.out.line("")?;
        self.out.heading(question)
    }

    /// Prints a line that is about the page, or about what is not known.
    fn aside(&mut self, indent: &str, text: impl Display) -> Result<()> {
        self.out.styled(&[(Style::new().dim(), &format!("{indent}{text}"))])
    }

    /// Prints a line, and what is out of the ordinary about it.
    fn marked(&mut self, line: &str, marks: &str) -> Result<()> {
        let marks = format!(" {marks}");
        self.out.styled(&[(Style::new(), line), (Style::new().yellow(), marks.trim_end())])
    }

    /// Prints a message's kind and other end after `lead`.
    fn headline(&mut self, lead: &str, task: Id, told: &Delivery) -> Result<()> {
        let message = &told.message;
        let (way, peer) =
            if told.is_to(task) { ("from", message.from) } else { ("to", message.to) };
        let at = self.clock(told.seen_by(task));
        let mut line = format!("{lead}{at}  {}", message.kind);
        if !message.refused {
            line += &format!(" {way} {}", self.party(peer));
        }
        self.marked(&line, &remarks(message))
    }

    /// Prints a message's text if it was opened, and else its summary.
    fn text(&mut self, indent: &str, told: &Delivery) -> Result<()> {
        match self.wording(told) {
            Some(wording) => self.out.quote_at(indent, &wording.text),
            None => self.summary(indent, told),
        }?;
        let unopened = told.message.state == State::Readable && self.wording(told).is_none();
        if unopened && self.of.evidence.is_some() {
            self.aside(indent, "(a summary: this request did not open the text)")?;
        }
        Ok(())
    }

    fn summary(&mut self, indent: &str, Delivery { message, .. }: &Delivery) -> Result<()> {
        match &message.summary {
            Some(summary) => self.excerpt(indent, summary.as_str()),
            None if message.state == State::Readable => self.aside(indent, "(no summary)"),
            None => self.aside(indent, gist(None, message.state)),
        }
    }

    /// Quotes as much of a line as fits.
    fn excerpt(&mut self, indent: &str, line: &str) -> Result<()> {
        let room =
            if self.all { usize::MAX } else { columns_after(measure_text_width(indent) + 2) };
        self.out.quote_at(indent, &clip(line, room))
    }

    fn wording(&self, told: &Delivery) -> Option<&'a Wording> {
        self.of.evidence.as_ref()?.texts.get(&told.message.id)
    }

    fn party(&self, party: Option<Party>) -> String {
        match party {
            None => "an unknown party".to_owned(),
            Some(Party::User) => "the user".to_owned(),
            Some(Party::Task(id)) => match self.of.names.get(&id) {
                Some(name) => format!("{} {name}", id.short()),
                None => "a task that you cannot list".to_owned(),
            },
        }
    }

    /// The time of day, and the date too unless all of the task was on that day.
    fn clock(&self, at: Time) -> String {
        let task = &self.of.task;
        if at == Time::default() {
            "--:--:--".to_owned()
        } else if [task.started, task.ended].map(Time::date) == [at.date(); 2] {
            at.clock()
        } else {
            at.brief()
        }
    }

    /// The instructions with their numbers, which are the same under every heading.
    fn numbered(&self) -> Vec<(usize, &'a ops::Stretch, &'a Delivery)> {
        let told = self.of.timeline.iter().filter_map(|it| Some((it, it.instruction.as_ref()?)));
        (1..).zip(told).map(|(number, (stretch, told))| (number, stretch, told)).collect()
    }

    /// Leaves out the middle of each long run of ordinary items.
    fn fold<'b, T>(&self, items: &'b [T], ordinary: impl Fn(&T) -> bool) -> Vec<Fold<'b, T>> {
        const LONGEST_RUN: usize = 8;
        const KEPT: usize = 2;

        let mut parts = Vec::new();
        for run in items.chunk_by(|one, next| ordinary(one) && ordinary(next)) {
            if self.all || run.len() <= LONGEST_RUN {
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

    fn skipped(&mut self, indent: &str, what: impl Display) -> Result<()> {
        self.aside(indent, format_args!("… {what} (--all shows them)"))
    }
}

/// The remarks that apply, each in brackets.
fn marks<const N: usize>(remarks: [(bool, &str); N]) -> String {
    let raised = remarks.into_iter().filter(|(applies, _)| *applies);
    raised.map(|(_, remark)| format!("[{remark}] ")).collect()
}

fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), |value| value.to_string())
}
