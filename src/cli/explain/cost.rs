//! What did it cost, and in what order did things happen?

use super::Page;
use crate::cli::show::marks;
use crate::error::Result;
use crate::wording::{FIGURES, Fold};

impl Page<'_> {
    pub(super) fn cost(&mut self) -> Result<()> {
        /// Deeper tasks are indented no further.
        const MOST_LEVELS: usize = 12;

        let cost = &self.of.cost;
        self.share("Task", FIGURES.map(String::from), "Outcome")?;
        for part in self.fold(&cost.tasks, |share| cost.is_ordinary(share)) {
            match part {
                Fold::Shown(share) => {
                    let indent = "  ".repeat(share.depth.min(MOST_LEVELS));
                    let mark = marks(share.marks());
                    let name = format!("{indent}{} {} {mark}", share.id.short(), share.name);
                    let figures = self.of.figures(share.span, share.tokens);
                    self.share(name.trim_end(), figures, share.outcome.as_str())?;
                }
                Fold::Skipped(more) => {
                    self.share(&format!("… {} more (--all)", more.len()), Default::default(), "")?
                }
            }
        }
        if cost.tasks.len() > 1 {
            let figures = self.of.figures(cost.span, cost.tokens);
            self.share(&format!("All {}", cost.tasks.len()), figures, "")?;
        }
        self.asides("  ", cost.notes())
    }

    fn share(&mut self, name: &str, figures: [String; 5], outcome: &str) -> Result<()> {
        let [started, took, input, cached, output] = &figures;
        self.out.row(&[&format_args!("  {name}"), started, took, input, cached, output, &outcome])
    }
}
