//! From sightings to tasks.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Dossier, Dossiers, Forks, Tree, facts};
use crate::model::{
    Agreement, Basis, Change, Fact, Id, Kind, Message, Outcome, Party, Profile, Setting, State,
    Task, Tokens,
};

pub(super) fn describe(
    dossiers: &Dossiers<'_>,
    forks: &Forks,
    tree: &Tree,
    messages: &[(Id, Message)],
) -> Vec<Task> {
    // A task that only a fork's copied lines or a refused call name never existed.
    let mut real: BTreeSet<_> = messages.iter().flat_map(|(_, message)| message.tasks()).collect();
    for (&task, dossier) in dossiers {
        real.extend(tree.parent(task).into_iter().flat_map(|parent| [task, parent]));
        let worked = dossier.facts().any(|fact| matches!(fact, Fact::Call(_)));
        real.extend((worked || !dossier.own.is_empty()).then_some(task));
    }
    let described =
        real.into_iter().filter_map(|id| Some((id, task(id, dossiers.get(&id)?, forks, tree)?)));
    let mut tasks: BTreeMap<_, _> = described.collect();

    for (_, message) in messages {
        for id in message.tasks() {
            let Some(task) = tasks.get_mut(&id) else { continue };
            let received = message.to == Some(Party::Task(id));
            task.message_count += 1;
            task.provider_encrypted += u64::from(message.state == State::ProviderEncrypted);
            task.refused += u64::from(message.refused);
            task.undelivered +=
                u64::from(!received && !message.refused && message.delivered == Some(false));
            task.changed += u64::from(received && message.copies == Agreement::Different);
            if received && message.kind != Kind::Result && task.state.is_none() {
                task.state = Some(message.state);
                // A stand-in may be in another project, which the task's readers may not list.
                let mut copies = dossiers.get(&id).into_iter().flat_map(|own| &own.copies);
                let is_foreign = copies.any(|(entry, copy)| {
                    entry.index == message.entry && copy.project != task.project
                });
                task.summary = message.summary.clone().filter(|_| !is_foreign);
            }
        }
    }
    tasks.into_values().collect()
}

fn task(id: Id, dossier: &Dossier<'_>, forks: &Forks, tree: &Tree) -> Option<Task> {
    let &(first, _) = dossier.best().first()?;
    let (started, ended) = dossier.span();
    let changes = dossier.own.iter().flat_map(|(_, changes)| *changes);
    let claimed = tree.basis(id) > Some(Basis::Session);
    let internal = dossier
        .facts()
        .any(|fact| fact == Fact::Internal || fact == Fact::InternalUnlessClaimed && !claimed);
    Some(Task {
        id,
        native_id: first.native_id.clone(),
        aliases: changes
            .filter(|change| change.setting == Setting::Alias)
            .map(|change| change.value.clone())
            .collect(),
        parent: tree.parent(id),
        parent_inferred: tree.basis(id) == Some(Basis::Inferred),
        root: tree.root(id),
        forked_from: forks.sources(id).collect(),
        parts: BTreeSet::new(),
        delegating_calls: BTreeSet::new(),
        project: first.project.clone(),
        source: first.source,
        host: dossier.host.cloned(),
        internal,
        placeholder: dossier.own.is_empty(),
        erased: dossier.erased,
        policy_version: first.policy_version,
        profile: profile(dossier),
        started,
        ended,
        tokens: tokens(id, dossier, forks),
        outcome: outcome(dossier),
        summary: None,
        state: None,
        message_count: 0,
        provider_encrypted: 0,
        refused: 0,
        undelivered: 0,
        changed: 0,
    })
}

fn profile(dossier: &Dossier<'_>) -> Profile {
    let mut profile = Profile::default();
    for sightings in [&dossier.hearsay, &dossier.own] {
        let mut changes: Vec<_> = sightings.iter().flat_map(|(_, changes)| *changes).collect();
        changes.sort_by_key(|change| change.at);
        changes.into_iter().for_each(|change| apply(&mut profile, change));
    }
    profile
}

fn apply(profile: &mut Profile, Change { setting, value, .. }: &Change) {
    let field = match setting {
        Setting::Alias | Setting::State => return,
        Setting::Tool => return profile.tools.extend([value.clone()]),
        Setting::BarredTool => return profile.barred_tools.extend([value.clone()]),
        Setting::Agent => &mut profile.agent,
        Setting::Role => &mut profile.role,
        Setting::Client => &mut profile.client,
        Setting::ClientVersion => &mut profile.client_version,
        Setting::Model => &mut profile.model,
        Setting::Provider => &mut profile.provider,
        Setting::Sandbox => &mut profile.sandbox,
        Setting::Approval => &mut profile.approval,
        Setting::Requested => &mut profile.requested,
        Setting::Folder => &mut profile.folder,
        Setting::Branch => &mut profile.branch,
        Setting::Commit => &mut profile.commit,
        Setting::Error => &mut profile.error,
    };
    *field = Some(value.clone());
}

fn tokens(task: Id, dossier: &Dossier<'_>, forks: &Forks) -> Tokens {
    let mut uses = HashMap::<Id, Tokens>::new();
    for fact in dossier.facts() {
        if let Fact::Usage(of, tokens) = fact
            && !forks.is_inherited(task, of)
        {
            let most = uses.entry(of).or_default();
            *most = tokens.max(*most);
        }
    }
    let mut total = Tokens::default();
    uses.into_values().for_each(|tokens| total += tokens);
    total
}

fn outcome(dossier: &Dossier<'_>) -> Outcome {
    let [own, hearsay] = [&dossier.own, &dossier.hearsay].map(|sightings| {
        let outcomes = facts(sightings).filter_map(|fact| match fact {
            Fact::Outcome(at, outcome) => Some((at, outcome)),
            _ => None,
        });
        outcomes.max_by_key(|&(at, _)| at)
    });
    let settled = own.filter(|&(_, outcome)| outcome != Outcome::Unfinished);
    settled.or(own.max(hearsay)).map_or(Outcome::Unknown, |(_, outcome)| outcome)
}
