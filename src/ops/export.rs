//! Exporting.

use std::io::{self, BufWriter, Write};

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session, check_period, check_reason};
use crate::error::{Error, Result};
use crate::export::{Job, Selection, Written};
use crate::gate::Intent;
use crate::ledger::TrailEntry;
use crate::model::{Act, Bytes, Exported, Format, Period, Verdict};
use crate::policy::Ability;
use crate::seal::Outsider;

/// Clear data and the trail, in one of several forms; in a bundle, content too.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Export {
    /// The form to write
    #[arg(long, ignore_case = true)]
    pub format: Format,
    /// Only this project
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// Only this task and its descendants
    #[arg(long, value_name = "ID")]
    pub tree: Option<String>,
    /// Only what happened in this period.
    #[command(flatten)]
    #[serde(flatten)]
    pub period: Period,
    /// With ocsf: only entries after this index, the last `metadata.sequence` that you have
    #[arg(long, value_name = "INDEX")]
    pub after: Option<u64>,
    /// With bundle: add the content, resealed to this age or SSH public key, or the one in this file
    #[arg(long, value_name = "RECIPIENT")]
    pub to: Option<String>,
    /// Why; goes into the trail, and is needed with --to
    #[arg(long)]
    pub reason: Option<String>,
    /// The trail entry of an OCSF export that this one carries on, and so is not logged again.
    #[arg(skip)]
    pub continues: Option<u64>,
}

/// What [`Export`] yields: its bytes, and then its end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ExportPart {
    /// The next bytes.
    Bytes(Bytes),
    /// It is whole.
    End {
        /// Its entry in the trail.
        entry: u64,
        /// The last entry that it accounts for.
        through: u64,
    },
}

impl Operation for Export {
    const NAME: &'static str = "export";
    type Item = ExportPart;

    fn intent(&self) -> Option<Intent<'_>> {
        self.to.is_some().then(|| self.asked())
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, ExportPart>) -> Result<()> {
        let outsider = self.check()?;
        let scope = self.scope(session)?;
        let (vault, granted) = (session.vault, |project: &_| session.may(Ability::Export, project));
        vault.catch_up()?;
        let size = vault.store().size()?;
        if let Some(after) = self.after.filter(|after| *after >= size) {
            return Err(Error::failed(format!("there is no entry {after}: the ledger has {size}"))
                .hint("check --after; if you did get that entry, this is another vault or it was rolled back"));
        }
        let selection = Selection::new(vault.store(), scope.clone(), &granted)?;

        let resealing = outsider.as_ref().map(|outsider| {
            let mut tasks = Vec::new();
            selection.each_task(|task| {
                tasks.push(task);
                Ok(())
            })?;
            session.gate()?.reseal(vault, &session.caller, self.asked(), &scope, tasks, outsider)
        });
        let resealing = resealing.transpose()?;
        let entry = match (&resealing, self.continued(session, &scope)) {
            (Some(resealing), _) => resealing.index(),
            (None, Some(entry)) => entry,
            (None, None) => session.log_export(self.asked(), &scope)?,
        };

        let job = Job {
            vault,
            selection: &selection,
            by: session.caller.actor(),
            entry,
            after: self.after,
            content: resealing.as_ref(),
        };
        let mut parts = Parts { emit, fault: None };
        let written = job.write(&mut BufWriter::with_capacity(48 << 10, &mut parts));
        let Written { through, fault } = written.map_err(|error| {
            let error = parts.fault.take().unwrap_or(error);
            resealing.map_or(error.clone(), |resealing| resealing.fail(error))
        })?;
        (parts.emit)(ExportPart::End { entry, through })?;
        fault.map_or(Ok(()), Err)
    }
}

impl Export {
    /// Fails if the options do not go together, and reads the recipient.
    pub fn check(&self) -> Result<Option<Outsider>> {
        let needs = |given: bool, option: &str, format: Format| {
            if given && self.format != format {
                Err(Error::usage(format!("{option} goes only with --format {format}")))
            } else {
                Ok(())
            }
        };
        needs(self.after.is_some() || self.continues.is_some(), "--after", Format::Ocsf)?;
        needs(self.to.is_some(), "--to", Format::Bundle)?;
        check_period(self.period)?;
        let outsider = self.to.as_deref().map(Outsider::new).transpose()?;
        if outsider.is_some() {
            check_reason(self.reason.as_deref().unwrap_or_default())?;
        }
        Ok(outsider)
    }

    fn asked(&self) -> Intent<'_> {
        Intent { reason: self.reason.as_deref(), ..Intent::to(Act::Export) }
    }

    fn scope(&self, session: &Session<'_>) -> Result<Exported> {
        session.require_somewhere(Ability::Export, self.asked())?;
        let project = self
            .project
            .as_deref()
            .map(|name| session.find_project(name, Ability::Export, self.asked()))
            .transpose()?;
        let tree = self
            .tree
            .as_deref()
            .map(|id| session.find(id, Ability::Export))
            .transpose()?
            .map(|task| task.id);
        Ok(Exported {
            format: self.format,
            project,
            tree,
            period: self.period,
            restricted: !session.may_everywhere(Ability::Export),
        })
    }

    /// The entry that this carries on, if it really was the same person's export of the same.
    fn continued(&self, session: &Session<'_>, scope: &Exported) -> Option<u64> {
        let index =
            self.continues.filter(|index| self.after.is_some_and(|after| after >= *index))?;
        let event = TrailEntry::new(session.vault.store().entry(index).ok()?)?.event;
        let same = event.outcome == Verdict::Allowed
            && event.actor == *session.caller.actor()
            && event.export.as_ref() == Some(scope);
        same.then_some(index)
    }
}

/// Emits what is written, and keeps the real error if that fails.
struct Parts<'a> {
    emit: Emit<'a, ExportPart>,
    fault: Option<Error>,
}

impl Write for Parts<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.fault.is_none() {
            self.fault = (self.emit)(ExportPart::Bytes(Bytes(bytes.to_vec()))).err();
        }
        self.fault.clone().map_or(Ok(bytes.len()), |error| Err(io::Error::other(error)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
