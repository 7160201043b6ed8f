//! Why does this task exist?

use super::{Page, marks};
use crate::error::Result;
use crate::model::Party;
use crate::ops::Link;

impl Page<'_> {
    pub(super) fn origin(&mut self) -> Result<()> {
        let origin = &self.of.origin;
        if origin.cut {
            self.aside("  ", "The chain starts in a task that you cannot list.")?;
        }
        for (depth, Link { task, instructions }) in origin.chain.iter().enumerate() {
            let is_this = task.id == self.of.task.id;
            let marks = marks([
                (task.parent_inferred, "link inferred"),
                (task.internal, "the client's own helper"),
                (task.placeholder, "log not seen"),
            ]);
            let (arrow, name) =
                (if depth > 0 { "↳" } else { "•" }, self.party(Some(Party::Task(task.id))));
            let this = if is_this { " (this task)" } else { "" };
            self.marked(&format!("  {arrow} {name}{this}"), &marks)?;
            for source in &task.forked_from {
                let source =
                    self.of.names.get(source).map(|_| self.party(Some(Party::Task(*source))));
                let source = source.as_deref().unwrap_or("another conversation");
                self.aside("    ", format_args!("It began with the history of {source}."))?;
            }
            if instructions.is_empty() {
                self.aside("    ", "What it had been told is unknown.")?;
            }
            for told in instructions {
                self.headline("    ", task.id, told)?;
                // The task's own text is under the next heading.
                if is_this { self.summary("    ", told) } else { self.text("    ", told) }?;
            }
        }
        Ok(())
    }
}
