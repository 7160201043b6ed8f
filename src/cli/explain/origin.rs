//! Why does this task exist?

use super::Page;
use crate::cli::show::marks;
use crate::error::Result;
use crate::model::Party;
use crate::ops::Link;

impl Page<'_> {
    pub(super) fn origin(&mut self) -> Result<()> {
        let origin = &self.of.origin;
        self.asides("  ", origin.note())?;
        for (depth, link @ Link { task, instructions }) in origin.chain.iter().enumerate() {
            let is_this = task.id == self.of.task.id;
            let (arrow, name) =
                (if depth > 0 { "↳" } else { "•" }, self.of.party(Some(Party::Task(task.id))));
            let this = if is_this { " (this task)" } else { "" };
            self.marked(&format!("  {arrow} {name}{this}"), &marks(link.marks()))?;
            self.asides("    ", self.of.link_notes(link))?;
            for told in instructions {
                self.headline("    ", task.id, told)?;
                // The task's own text is under the next heading.
                if is_this { self.summary("    ", told) } else { self.text("    ", told) }?;
            }
        }
        Ok(())
    }
}
