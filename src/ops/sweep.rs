//! Removing the plain source logs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Emit, Operation, Session};
use crate::error::Result;
use crate::gate::Intent;
use crate::ingest;
use crate::model::{Act, Time};
use crate::policy::Ability;
use crate::sweep::{Stale, survey};

/// Removes source logs that are equal to their sealed copies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sweep {
    /// The files that the operator was shown. One that has changed since stays.
    pub shown: Vec<Stale>,
}

impl Sweep {
    /// The logs that were last written before a time, in these places or else the clients' own.
    /// `tree` is any task of the only tree to look at.
    pub fn preview(
        session: &Session<'_>,
        paths: Vec<PathBuf>,
        before: Time,
        tree: Option<&str>,
    ) -> Result<Self> {
        session.vault.catch_up()?;
        let roots = if paths.is_empty() { ingest::default_folders() } else { paths };
        let only = tree.map(|task| session.find(task, Ability::List)).transpose()?;
        let only = only.map(|task| task.root);
        Ok(Self { shown: session.judging(None, |judge| survey(&judge, &roots, before, only))? })
    }
}

impl Operation for Sweep {
    const NAME: &'static str = "sweep";
    type Item = Stale;

    fn intent(&self) -> Option<Intent<'_>> {
        Some(Intent::to(Act::Sweep))
    }

    fn run(&self, session: &Session<'_>, emit: Emit<'_, Stale>) -> Result<()> {
        let mut files = self.shown.clone();
        let swept = session.gate()?.sweep(session.vault, &session.caller, &mut files);
        swept.and(files.into_iter().try_for_each(emit))
    }
}
