//! Which instruction was in force at each tool call?

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Fold, Page};
use crate::cli::output::{clip, counted};
use crate::cli::show::joined;
use crate::error::Result;
use crate::gate::Unread;
use crate::model::{Action, ActionOutcome, CallDetail, Executor};
use crate::ops::{Step, Stretch};

/// A timeline with no more steps than this is not folded.
const SHORT: usize = 60;
const STEP: &str = "     ";
const DETAIL: &str = "               ";

impl<'a> Page<'a> {
    pub(super) fn timeline(&mut self) -> Result<()> {
        let timeline = &self.of.timeline;
        if !self.of.calls_known {
            self.aside("  ", "Its calls are unknown: no log of its own work was seen.")?;
        } else if timeline.iter().all(|stretch| stretch.actions().next().is_none()) {
            self.aside("  ", "Its log shows no tool calls, other than to send messages.")?;
        }
        if let Some(unread) = self.of.evidence.as_ref().and_then(|evidence| evidence.unread) {
            self.aside(
                "  ",
                format_args!("Arguments and changed files are unknown: {}.", why(unread)),
            )?;
        }
        let is_long = timeline.iter().map(|stretch| stretch.steps.len()).sum::<usize>() > SHORT;
        let (mut number, mut turn) = (0, 1);
        for stretch in timeline {
            number += usize::from(stretch.instruction.is_some());
            if !stretch.adds {
                turn = number;
            }
            self.opening(stretch, number, turn)?;
            for part in self.fold(&stretch.steps, |step| is_long && self.is_routine(step)) {
                match part {
                    Fold::Shown(step) => self.step(step),
                    Fold::Skipped(steps) => self.skipped(STEP, tally(steps)),
                }?;
            }
        }
        if self.of.evidence.as_ref().is_some_and(|evidence| !evidence.calls.is_empty()) {
            self.aside(
                "  ",
                "Changed files are those of edits. What a command changed is unknown.",
            )?;
        }
        Ok(())
    }

    fn opening(&mut self, stretch: &Stretch, number: usize, turn: usize) -> Result<()> {
        let Some(told) = &stretch.instruction else {
            return self.out.line("  Instruction unknown");
        };
        self.headline(&format!("  #{number} "), self.of.task.id, told)?;
        self.summary(STEP, told)?;
        if stretch.adds {
            self.aside(STEP, format_args!("It adds to #{turn}."))?;
        }
        if told.received_at.is_none() && stretch.actions().next().is_some() {
            self.aside(STEP, "When it arrived is unknown, so it stands where it was sent.")?;
        }
        if stretch.tied {
            self.aside(STEP, "Calls that bear the same time may have come before it.")?;
        }
        Ok(())
    }

    fn is_routine(&self, step: &Step) -> bool {
        matches!(step, Step::Action(action) if action.outcome <= ActionOutcome::Ok
            && self.detail(action).is_none_or(|detail| detail.changed_files.is_empty()))
    }

    fn detail(&self, action: &Action) -> Option<&'a CallDetail> {
        self.of.evidence.as_ref()?.calls.get(&action.call)
    }

    fn step(&mut self, step: &Step) -> Result<()> {
        let task = self.of.task.id;
        match step {
            Step::Action(action) => self.action(action),
            Step::Change(change) => {
                let line = format!("{STEP}{}  {} becomes", self.clock(change.at), change.setting);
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
        let by = match action.by {
            Executor::Host => "on the host",
            Executor::Sandbox => "in the sandbox",
            Executor::Provider => "at the provider",
            Executor::Mcp => "by an MCP server",
        };
        let mark = match action.outcome {
            ActionOutcome::Ok => "",
            ActionOutcome::Unknown => "[outcome unknown]",
            ActionOutcome::Failed => "[failed]",
            ActionOutcome::Denied => "[denied]",
        };
        self.marked(&format!("{STEP}{}  {}, {by}", self.clock(action.at), action.tool), mark)?;
        if self.of.evidence.as_ref().is_none_or(|evidence| evidence.unread.is_some()) {
            return Ok(());
        }
        let detail = self.detail(action);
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

fn why(unread: Unread) -> &'static str {
    match unread {
        Unread::Absent => "the vault holds no transcript of it",
        Unread::Withheld => "policy withheld its transcript",
        Unread::NotGranted => "its transcript quotes a task that you may not open",
        Unread::Damaged => "its transcript failed its checks",
    }
}

/// How often each tool was called, the commonest first.
fn tally(steps: &[Step]) -> String {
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
