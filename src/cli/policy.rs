//! `vault policy`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::context::Context;
use super::difference::print_difference;
use super::erase::print_trees;
use super::output::{Output, counted, note};
use crate::error::{AtPath, Error, Result};
use crate::model::Actor;
use crate::ops::{ApplyPolicy, Prune, Ruling, Session, ShowPolicy, TestPolicy};
use crate::{policy, text};

#[derive(clap::Subcommand)]
pub(super) enum Policy {
    /// Show what would change, ask, then sign the policy and put it in force
    Apply {
        /// The policy; policy.example.toml shows every setting
        file: PathBuf,
    },
    /// Print the policy in force, or an earlier one
    Show(ShowPolicy),
    /// Say which rule decides what the person in --as may do to a task
    Test {
        /// The task
        #[arg(value_name = "ID")]
        task: String,
    },
}

impl Policy {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Apply { file } => apply(&context.local()?, &file),
            Self::Show(show) => {
                let printed = context.print(&show, |out, policy| {
                    note(match policy.version {
                        0 => "Version 0, built in: everything is sealed and kept, and the operator alone may open.".to_owned(),
                        version => format!("Version {version}, applied {} UTC.", policy.applied.brief()),
                    });
                    out.raw(text::escape(&policy.text, &['\n', '\t']).as_bytes())
                });
                printed.map(drop)
            }
            Self::Test { task } => {
                let person = context.person.as_deref().ok_or_else(|| {
                    Error::usage("whose access is to be tested?").hint("give --as NAME")
                })?;
                let person = person.parse().map_err(|why| Error::usage(format!("--as: {why}")))?;
                context
                    .print(&TestPolicy { person, task }, |out, ruling| print_ruling(out, &ruling))
                    .map(drop)
            }
        }
    }
}

fn apply(context: &Context, file: &Path) -> Result<()> {
    let charter = context.open_vault()?.charter()?;
    let text: String = text::read(file)?.lines().flat_map(|line| [line, "\n"]).collect();
    let policy = policy::Policy::parse(&text).at(file)?;
    if text.trim().is_empty() {
        return Err(Error::failed("it is empty").hint(
            "to remove every grant and restriction, apply a file that holds only [defaults]",
        ))
        .at(file);
    }
    let replaces = charter.policy_version;
    if text == charter.policy {
        let unchanged = json!({ "version": replaces, "unchanged": true });
        return Output::one(context.json, &unchanged, |out| {
            out.line(format_args!("That policy is already in force, as version {replaces}."))
        });
    }
    if context.shows_plans() {
        print_difference(context.json, &charter.policy, &text)?;
    }
    for name in
        policy.grantees().filter(|name| !charter.people.contains_key(name)).collect::<BTreeSet<_>>()
    {
        note(format_args!(
            "{name} has a grant and is not a reviewer yet; `vault reviewer add {name}` adds them."
        ));
    }
    announce_losses(context, &policy)?;
    context.confirm("Sign this policy and put it in force?")?;
    let applied = context.print(&ApplyPolicy { text, replaces }, |out, applied| {
        out.line(format_args!("Policy version {} is in force. What is already recorded keeps its project, content and summaries.", applied.version))
    });
    applied.map(drop)
}

/// Says what pruning would erase under a policy that it would not under the one in force.
fn announce_losses(context: &Context, policy: &policy::Policy) -> Result<()> {
    let vault = context.open_vault()?;
    let session = Session::local(&vault, None);
    let due: BTreeSet<_> = Prune::of(&Prune::preview(&session, None)?).shown.into_iter().collect();
    let mut trees = Prune::preview(&session, Some(policy))?;
    trees.retain(|tree| tree.obstacle.is_none() && !due.contains(&tree.root));
    if trees.is_empty() {
        return Ok(());
    }
    if !context.json {
        Output::with(|out| print_trees(out, &trees))?;
    }
    note(format_args!(
        "Under this policy, `vault prune` or a running `vault serve` will erase {} with {} that the one in force keeps.",
        counted(trees.len() as u64, "tree"),
        counted(trees.iter().map(|tree| tree.tasks).sum(), "task"),
    ));
    Ok(())
}

fn print_ruling(out: &mut Output, ruling: &Ruling) -> Result<()> {
    let Ruling { person, project, settings, policy_version, .. } = ruling;
    out.heading(format_args!(
        "{person}, on task {} of project {project}, under policy version {policy_version}",
        ruling.task.short()
    ))?;
    for (ability, rule) in &ruling.rules {
        out.row(&[ability, &if rule.allows() { "allowed" } else { "denied" }, rule])?;
    }
    if !ruling.enrolled {
        out.line(format_args!("{person} is not a reviewer, so no grant applies; `vault reviewer add {person}` adds them."))?;
    }
    let approvals = if *person == Actor::Operator { 0 } else { settings.approvals };
    out.line(format_args!(
        "Approvals needed to open: {approvals}. Content: {}. Summary: {}. Kept: {}.",
        settings.content, settings.summary, settings.retain
    ))
}
