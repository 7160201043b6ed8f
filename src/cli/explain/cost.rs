//! What did it cost, and in what order did things happen?

use std::time::Duration;

use indicatif::HumanCount;

use super::{Fold, Page, marks, or_unknown};
use crate::cli::output::counted;
use crate::error::Result;
use crate::model::{Outcome, Time, Tokens};
use crate::ops::Share;

impl Page<'_> {
    pub(super) fn cost(&mut self) -> Result<()> {
        /// Deeper tasks are indented no further.
        const MOST_LEVELS: usize = 12;
        const MOST_ROWS: usize = 30;

        let cost = &self.of.cost;
        self.out.row(&[
            &"  Task",
            &"Started",
            &"Took",
            &"Tokens in",
            &"Cached",
            &"Out",
            &"Outcome",
        ])?;
        let ordinary = |share: &Share| {
            share.outcome == Outcome::Completed
                && (share.placeholder || cost.tasks.len() > MOST_ROWS)
        };
        for part in self.fold(&cost.tasks, ordinary) {
            match part {
                Fold::Shown(share) => {
                    let indent = "  ".repeat(share.depth.min(MOST_LEVELS));
                    let mark = marks([
                        (share.inferred, "link inferred"),
                        (share.placeholder, "log not seen"),
                    ]);
                    let name = format!("{indent}{} {} {mark}", share.id.short(), share.name);
                    self.share(name.trim_end(), share.span, share.tokens, share.outcome.as_str())?;
                }
                Fold::Skipped(more) => {
                    let more = format!("  … {} more (--all)", more.len());
                    self.out.row(&[&more, &"", &"", &"", &"", &"", &""])?;
                }
            }
        }
        if cost.tasks.len() > 1 {
            self.share(&format!("All {}", cost.tasks.len()), cost.span, cost.tokens, "")?;
        }
        let uncounted = cost.tasks.iter().filter(|share| share.tokens.is_none()).count();
        if uncounted > 0 && cost.tokens.is_some() {
            let tasks = counted(uncounted as u64, "task");
            self.aside("  ", format_args!("The sum leaves out {tasks} whose tokens are unknown."))?;
        }
        if cost.cut {
            self.aside("  ", "Descendants that you cannot list are left out.")?;
        }
        Ok(())
    }

    fn share(
        &mut self,
        name: &str,
        span: Option<(Time, Time)>,
        tokens: Option<Tokens>,
        outcome: &str,
    ) -> Result<()> {
        let [input, cached, output] = match tokens {
            Some(Tokens { input, cached, output }) => [input, cached, output].map(Some),
            None => [None; 3],
        }
        .map(|count| or_unknown(count.map(HumanCount)));
        let started = or_unknown(span.map(|(start, _)| self.clock(start)));
        let took = or_unknown(span.map(took));
        self.out.row(&[
            &format_args!("  {name}"),
            &started,
            &took,
            &input,
            &cached,
            &output,
            &outcome,
        ])
    }
}

fn took((start, end): (Time, Time)) -> String {
    match Duration::from_millis(end.millis().abs_diff(start.millis())) {
        short if short.as_secs() < 60 => format!("{:.1}s", short.as_secs_f64()),
        long => humantime::format_duration(Duration::from_secs(long.as_secs())).to_string(),
    }
}
