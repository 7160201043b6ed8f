//! Recording a message that a hook was shown, before any log has it.

use super::drafting::{Drafter, Known};
use super::plan::fixed_project;
use crate::charter::Charter;
use crate::error::Result;
use crate::ledger::Record;
use crate::model::Id;
use crate::policy::{Policy, Project};
use crate::seal::Sealer;
use crate::source::{self, HookEvent, Identified, Observations};
use crate::store::Growth;
use crate::vault::Vault;

/// The project of a hook event's task: the one that ingesting its log gave it, or would.
pub(crate) fn project_of(vault: Option<&Vault>, policy: &Policy, event: &HookEvent) -> Project {
    let fixed = vault.and_then(|vault| fixed_project(vault.store(), event.task.id).ok()?);
    policy.project(fixed.unwrap_or_else(|| {
        let logs =
            event.logs.iter().filter(|path| path.is_file()).filter_map(
                |path| match source::identify(path) {
                    Ok(Identified::Log(log)) if log.task == event.task => Some(log.place),
                    _ => None,
                },
            );
        let place = logs.chain([event.place.clone()]).next().unwrap_or_default();
        policy.assign(&place)
    }))
}

/// Seals what was observed, and returns once it is durable. It does not wait for a running ingest.
pub(crate) fn announce(
    vault: &Vault,
    charter: &Charter,
    project: &Project,
    witness: Id,
    observed: Observations,
) -> Result<()> {
    // The key is read under the write lock, so that no rotation can retire it meanwhile.
    let mut writer = vault.write()?;
    let (sealer, mut drafts) = (Sealer::new(&vault.charter()?)?, Vec::new());
    Drafter::new(&sealer, project, witness, charter.policy_version, Known::new()).draft(
        observed,
        true,
        1,
        &mut drafts,
    )?;
    for draft in &drafts {
        if matches!(&draft.leaf.record, Record::Message(copy) if vault.store().holds(copy)?) {
            return Ok(());
        }
    }
    drafts.into_iter().try_for_each(|draft| writer.append(draft).map(drop))?;
    writer.index([], &mut Growth::default(), |_| None)?;
    writer.commit().map(drop)
}
