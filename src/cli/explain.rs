//! `vault explain`: one page, with a heading for each of the five questions.

mod brief;
mod cost;
mod delivery;
mod origin;
mod timeline;

use std::fmt::Display;

use console::{Style, measure_text_width};

use super::context::Context;
use super::output::{Output, clip, columns_after};
use super::show::marks;
use crate::error::Result;
use crate::model::Id;
use crate::ops::{self, Delivery, Explanation};
use crate::wording::{self, Field, Fold, QUESTIONS};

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

impl Page<'_> {
    fn print(&mut self) -> Result<()> {
        let task = &self.of.task;
        self.out.heading(format_args!("{} {}", task.id, task.name()))?;
        self.aside("", self.of.facts())?;
        let answers = [Self::origin, Self::brief, Self::timeline, Self::deliveries, Self::cost];
        for (question, answer) in QUESTIONS.into_iter().zip(answers) {
            self.out.line("")?;
            self.out.heading(question)?;
            answer(self)?;
        }
        if self.of.evidence.is_none() {
            self.out.line("")?;
            self.aside(
                "",
                "Texts are redacted summaries. --reason opens them, and each call's arguments.",
            )?;
        }
        Ok(())
    }

    fn fields(&mut self, fields: Vec<Field>) -> Result<()> {
        let mut fields = fields.into_iter();
        fields.try_for_each(|(name, value)| self.out.field(&format!("  {name}"), Some(value)))
    }

    fn asides(&mut self, indent: &str, notes: impl IntoIterator<Item: Display>) -> Result<()> {
        notes.into_iter().try_for_each(|note| self.aside(indent, note))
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
        let (at, headline) = (self.of.clock(told.seen_by(task)), self.of.headline(task, told));
        self.marked(&format!("{lead}{at}  {headline}"), &marks(told.message.remarks()))
    }

    /// Prints a message's text if it was opened, and else its summary.
    fn text(&mut self, indent: &str, told: &Delivery) -> Result<()> {
        match self.of.wording(told) {
            Some(wording) => self.out.quote_at(indent, &wording.text),
            None => self.summary(indent, told),
        }?;
        self.asides(indent, self.of.left_sealed(told))
    }

    fn summary(&mut self, indent: &str, told: &Delivery) -> Result<()> {
        match told.summary() {
            Ok(summary) => self.excerpt(indent, summary),
            Err(why_not) => self.aside(indent, why_not),
        }
    }

    /// Quotes as much of a line as fits.
    fn excerpt(&mut self, indent: &str, line: &str) -> Result<()> {
        let room =
            if self.all { usize::MAX } else { columns_after(measure_text_width(indent) + 2) };
        self.out.quote_at(indent, &clip(line, room))
    }

    fn fold<'b, T>(&self, items: &'b [T], ordinary: impl Fn(&T) -> bool) -> Vec<Fold<'b, T>> {
        wording::fold(items, |item| !self.all && ordinary(item))
    }

    fn skipped(&mut self, indent: &str, what: impl Display) -> Result<()> {
        self.aside(indent, format_args!("… {what} (--all shows them)"))
    }
}
