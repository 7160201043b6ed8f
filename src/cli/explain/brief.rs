//! What was it asked, and allowed, to do?

use super::Page;
use crate::cli::output::counted;
use crate::cli::show::print_terms;
use crate::error::Result;
use crate::ops::Delivery;
use crate::wording::{Fold, NO_INSTRUCTION};

impl Page<'_> {
    pub(super) fn brief(&mut self) -> Result<()> {
        let instructions = self.of.numbered();
        if instructions.is_empty() {
            self.aside("  ", NO_INSTRUCTION)?;
        }
        // This is the only place for an opened instruction's text.
        let plain =
            |told: &Delivery| self.of.wording(told).is_none() && told.message.handoff.is_none();
        for part in self.fold(&instructions, |(.., told)| plain(told)) {
            match part {
                Fold::Shown((number, _, told)) => {
                    self.headline(&format!("  #{number} "), self.of.task.id, told)?;
                    self.text("     ", told)?;
                    if let Some(handoff) = &told.message.handoff {
                        self.out.line("     Its handoff contract, in the sender's words:")?;
                        print_terms(self.out, "       ", handoff)?;
                    }
                }
                Fold::Skipped(more) => {
                    self.skipped("  ", counted(more.len() as u64, "more instruction"))?
                }
            }
        }
        self.out.line("")?;
        self.fields(self.of.allowances())
    }
}
