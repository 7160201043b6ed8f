//! Did it go wrong in the instruction, in delivery or in the task? The page sets out what was
//! sent, received and returned; judging it is the reviewer's job.

use super::Page;
use crate::cli::difference::show_difference;
use crate::cli::output::counted;
use crate::error::Result;
use crate::ops::{Delivery, Stretch};
use crate::wording::{Contrast, Fold, ROUND};

impl Page<'_> {
    pub(super) fn deliveries(&mut self) -> Result<()> {
        self.fields(self.of.assessment())?;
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
        let rounds = self.of.numbered();
        if !rounds.is_empty() {
            self.out.line("")?;
            self.round("", ROUND.map(String::from))?;
        }
        let ordinary = |(_, stretch, told): &(_, &Stretch, &Delivery)| {
            stretch.messages().chain([*told]).all(|told| told.message.remarks().is_empty())
        };
        for part in self.fold(&rounds, ordinary) {
            match part {
                Fold::Shown(&(number, ..)) => {
                    self.round(&format!("#{number}"), self.of.round(&rounds, number))
                }
                Fold::Skipped(more) => {
                    self.out.row(&[&"  …", &format_args!("{} more", more.len()), &"", &"", &""])
                }
            }?;
        }
        Ok(())
    }

    fn round(&mut self, name: &str, [sent, received, calls, returned]: [String; 4]) -> Result<()> {
        self.out.row(&[&format_args!("  {name}"), &sent, &received, &calls, &returned])
    }

    fn answers(&mut self) -> Result<()> {
        let task = self.of.task.id;
        let answers: Vec<_> = self.of.messages().filter(|told| told.is_answer_of(task)).collect();
        if !answers.is_empty() {
            self.out.line("")?;
        }
        for part in self.fold(&answers, |told| self.of.wording(told).is_none()) {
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
        match self.of.contrast(told) {
            Contrast::Texts { sent, received } => {
                self.aside("  ", "- as sent, + as received")?;
                show_difference(self.out, "  ", sent, received)
            }
            Contrast::SentSummary(sent) => {
                self.excerpt("  sent     ", sent)?;
                self.summary("  received ", told)
            }
            Contrast::Note(note) => self.aside("  ", note),
            Contrast::Nothing => self.summary("  ", told),
        }
    }
}
