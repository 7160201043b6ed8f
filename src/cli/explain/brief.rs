//! What was it asked, and allowed, to do?

use super::{Fold, Page, or_unknown};
use crate::cli::output::counted;
use crate::cli::show::{joined, over_time, print_terms};
use crate::error::Result;
use crate::model::Setting;
use crate::ops::Delivery;

impl Page<'_> {
    pub(super) fn brief(&mut self) -> Result<()> {
        let instructions = self.numbered();
        if instructions.is_empty() {
            self.aside(
                "  ",
                "What it was asked is unknown: no log shows an instruction reaching it.",
            )?;
        }
        // This is the only place for an opened instruction's text.
        let plain =
            |told: &Delivery| self.wording(told).is_none() && told.message.handoff.is_none();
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
        self.permissions()
    }

    fn permissions(&mut self) -> Result<()> {
        let profile = &self.of.task.profile;
        let [requested, sandbox, approval] =
            [Setting::Requested, Setting::Sandbox, Setting::Approval]
                .map(|setting| or_unknown(over_time(&self.of.permissions, setting)));
        self.out.field("  Role", profile.role.as_ref())?;
        self.out.field("  Requested", Some(requested))?;
        self.out.field("  Sandbox in force", Some(sandbox))?;
        self.out.field("  Approval in force", Some(approval))?;
        self.out.field("  Tools on offer", Some(or_unknown(joined(&profile.tools, ", "))))?;
        self.out.field("  Tools barred", joined(&profile.barred_tools, ", "))?;
        self.out.field("  Folder", Some(or_unknown(profile.folder.as_ref())))?;
        self.out.field("  Model", Some(or_unknown(profile.model.as_ref())))
    }
}
