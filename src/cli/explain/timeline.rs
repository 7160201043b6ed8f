//! Which instruction was in force at each tool call?

use super::Page;
use crate::cli::output::{clip, counted};
use crate::cli::show::marks;
use crate::error::Result;
use crate::model::Action;
use crate::ops::Step;
use crate::wording::{Fold, place, tally};

const STEP: &str = "     ";
const DETAIL: &str = "               ";

impl Page<'_> {
    pub(super) fn timeline(&mut self) -> Result<()> {
        self.asides("  ", self.of.call_notes())?;
        let routine = self.of.routine();
        for (number, stretch, notes) in self.of.stretches() {
            if let Some(told) = &stretch.instruction {
                self.headline(&format!("  #{number} "), self.of.task.id, told)?;
                self.summary(STEP, told)?;
                self.asides(STEP, notes)?;
            } else {
                self.out.line("  Instruction unknown")?;
            }
            for part in self.fold(&stretch.steps, &routine) {
                match part {
                    Fold::Shown(step) => self.step(step),
                    Fold::Skipped(steps) => self.skipped(STEP, tally(steps)),
                }?;
            }
        }
        self.asides("  ", self.of.edits_note())
    }

    fn step(&mut self, step: &Step) -> Result<()> {
        let task = self.of.task.id;
        match step {
            Step::Action(action) => self.action(action),
            Step::Change(change) => {
                let line =
                    format!("{STEP}{}  {} becomes", self.of.clock(change.at), change.setting);
                self.marked(&line, change.value.as_str())
            }
            Step::Message(told) => {
                self.headline(STEP, task, told)?;
                // Its answers are under the next heading.
                if told.is_answer_of(task) { Ok(()) } else { self.text(DETAIL, told) }
            }
        }
    }

    fn action(&mut self, action: &Action) -> Result<()> {
        let (at, by) = (self.of.clock(action.at), place(action.by));
        self.marked(&format!("{STEP}{at}  {}, {by}", action.tool), &marks(action.mark()))?;
        if !self.of.has_details() {
            return Ok(());
        }
        let detail = self.of.detail(action);
        match detail.and_then(|detail| Some((detail.arguments.as_deref()?, detail.cut))) {
            Some((arguments, cut)) => self.arguments(arguments, cut),
            None => self.aside(DETAIL, "(arguments unknown)"),
        }?;
        let mut changed = detail.iter().flat_map(|detail| &detail.changed_files);
        changed.try_for_each(|path| self.marked(&format!("{DETAIL}changed"), path))
    }

    fn arguments(&mut self, arguments: &str, cut: bool) -> Result<()> {
        const MOST_LINES: usize = 6;
        const MOST_COLUMNS: usize = 240;

        let (lines, columns) =
            if self.all { (usize::MAX, usize::MAX) } else { (MOST_LINES, MOST_COLUMNS) };
        for line in arguments.lines().take(lines) {
            self.excerpt(DETAIL, &clip(line, columns))?;
        }
        match arguments.lines().count().saturating_sub(lines) {
            0 if cut => self.aside(DETAIL, "… `vault open --transcript` has the rest"),
            0 => Ok(()),
            more => self.skipped(DETAIL, counted(more as u64, "more line")),
        }
    }
}
