//! One tree: who delegated to whom, beside a lane in time for each agent.

mod axis;
mod lane;

use std::collections::HashMap;

use askama::Template;

use super::{Reply, Visit, counted, figure};
use crate::error::{Error, Result};
use crate::model::{Finding, Id, Task, Tokens};
use crate::ops::{Branch, Check, Operation, Show, TaskDetail, Tree};
use crate::wording::{Rail, Rails, asked, took};
use axis::Axis;
use lane::Lane;

/// A larger tree is paged.
const MOST_LANES: usize = 1000;
/// With more lanes than this, only the lane in hand shows the lines of its messages.
const CROWD: usize = 40;
/// Deeper tasks are indented no further.
const MOST_RAILS: usize = 10;
const MOST_FINDINGS: usize = 100;

#[derive(Template)]
#[template(path = "console/tree.html")]
struct TreePage<'a> {
    visit: &'a Visit<'a>,
    top: &'a Task,
    /// How many tasks there are, on all pages.
    size: usize,
    /// How many come before this page.
    skipped: usize,
    tokens: Tokens,
    findings: &'a [Finding],
    axis: Axis,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    detail: &'a TaskDetail,
    rails: Vec<Rail>,
    has_children: bool,
    findings: &'a [&'a Finding],
    lane: Lane,
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let branches = branches(visit)?;
    let top = &branches.first().ok_or_else(|| Error::failed("there is no such task"))?.task;
    let skipped = visit.fields.read("skip", str::parse)?.unwrap_or(0).min(branches.len() - 1);
    let findings = findings(visit, &branches)?;
    let mut found = HashMap::<Id, Vec<_>>::new();
    findings.iter().for_each(|finding| found.entry(finding.task).or_default().push(finding));

    let mut details = Vec::new();
    for Branch { task, .. } in branches.iter().skip(skipped).take(MOST_LANES) {
        details.extend(Show { task: task.id.to_string() }.gather(visit.session)?);
    }
    let axis = Axis::through(details.iter().flat_map(lane::moments));
    let places = details.iter().enumerate().map(|(nth, detail)| (detail.task.id, nth)).collect();
    let mut rails = Rails::default();
    let margins = branches.iter().enumerate().map(|(nth, branch)| {
        let has_children = branches.get(nth + 1).is_some_and(|next| next.depth > branch.depth);
        (rails.beside(branch.depth, branch.last), has_children)
    });
    let rows = margins.skip(skipped).zip(&details).map(|((mut rails, has_children), detail)| {
        let findings = found.get(&detail.task.id).map_or(&[][..], Vec::as_slice);
        rails.drain(..rails.len().saturating_sub(MOST_RAILS));
        Row {
            lane: Lane::new(detail, findings, &axis, &places),
            detail,
            rails,
            has_children,
            findings,
        }
    });
    let rows = rows.collect();
    let mut tokens = Tokens::default();
    branches.iter().for_each(|branch| tokens += branch.task.tokens);
    let (size, findings) = (branches.len(), &findings);
    Ok(Reply::page(&TreePage { visit, top, size, skipped, tokens, findings, axis, rows }, None))
}

/// The whole tree, or with `branch` only the task and its descendants.
fn branches(visit: &Visit<'_>) -> Result<Vec<Branch>> {
    let typed = visit.fields.text("id");
    let mut branches = Tree { task: Some(typed.to_owned()) }.gather(visit.session)?;
    let top = visit.session.guess(typed).filter(|_| visit.fields.has("branch"));
    if let Some(start) = top.and_then(|top| branches.iter().position(|it| it.task.id == top.id)) {
        branches.drain(..start);
        let level = branches[0].depth;
        let below = branches[1..].iter().take_while(|branch| branch.depth > level).count();
        branches.truncate(1 + below);
        branches.iter_mut().for_each(|branch| branch.depth -= level);
    }
    Ok(branches)
}

/// A tree has more than one top where tasks that the visitor may not list divide it.
fn findings(visit: &Visit<'_>, branches: &[Branch]) -> Result<Vec<Finding>> {
    let mut all = Vec::new();
    for Branch { task, .. } in branches.iter().filter(|branch| branch.depth == 0) {
        let check = Check { task: Some(task.id.to_string()), ..Check::default() };
        let mut found = check.gather(visit.session)?;
        found.retain(|finding| !all.contains(finding));
        all.extend(found);
    }
    all.retain(|finding| branches.iter().any(|branch| branch.task.id == finding.task));
    Ok(all)
}

impl Row<'_> {
    /// The sandbox and the approval mode in force, or else what was asked for.
    fn permissions(&self) -> String {
        let profile = &self.detail.task.profile;
        let in_force =
            crate::wording::joined(profile.sandbox.iter().chain(&profile.approval), " · ");
        let requested = profile.requested.as_ref().map(|asked| format!("{asked} requested"));
        in_force.or(requested).unwrap_or_else(|| "permissions unknown".to_owned())
    }
}

fn class(rail: &Rail) -> &'static str {
    match rail {
        Rail::Blank => "blank",
        Rail::Passing => "passing",
        Rail::Fork => "fork",
        Rail::End => "end",
    }
}
