//! One tree: who delegated to whom, beside a lane in time for each agent.

mod axis;
mod lane;

use std::collections::{HashMap, HashSet};

use askama::Template;

use super::{Reply, Visit, counted, figure};
use crate::error::{Error, Result};
use crate::model::{Finding, Id, Task, Tokens};
use crate::ops::{Branch, Check, Operation, Show, TaskDetail, Tree};
use crate::wording::{Rail, Rails, asked, joined, took};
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
    /// How many tasks there are, and how many levels below the top.
    size: usize,
    depth: usize,
    /// How many of them are in the levels asked for, on all pages.
    listed: usize,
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
    descendants: usize,
    findings: &'a [&'a Finding],
    lane: Lane,
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let branches = branches(visit)?;
    let top = &branches.first().ok_or_else(|| Error::failed("there is no such task"))?.task;
    let levels = visit.fields.read("levels", str::parse)?.unwrap_or(usize::MAX);
    let listed: Vec<_> = (0..branches.len()).filter(|nth| branches[*nth].depth <= levels).collect();
    let skipped =
        visit.fields.read("skip", str::parse)?.filter(|skip| *skip < listed.len()).unwrap_or(0);
    let findings = findings(visit, &branches)?;
    let mut found = HashMap::<Id, Vec<_>>::new();
    findings.iter().for_each(|finding| found.entry(finding.task).or_default().push(finding));

    let mut details = Vec::new();
    for &nth in listed.iter().skip(skipped).take(MOST_LANES) {
        details.extend(Show { task: branches[nth].task.id.to_string() }.gather(visit.session)?);
    }
    let axis = Axis::through(details.iter().flat_map(lane::moments));
    let places = details.iter().enumerate().map(|(nth, detail)| (detail.task.id, nth)).collect();
    let mut rails = Rails::default();
    let margins =
        listed.iter().map(|&nth| (nth, rails.beside(branches[nth].depth, branches[nth].last)));
    let rows = margins.skip(skipped).zip(&details).map(|((nth, mut rails), detail)| {
        let findings = found.get(&detail.task.id).map_or(&[][..], Vec::as_slice);
        let descendants = descendants(&branches[nth..]);
        rails.drain(..rails.len().saturating_sub(MOST_RAILS));
        Row {
            lane: Lane::new(detail, findings, &axis, &places),
            has_children: descendants > 0 && branches[nth].depth < levels,
            descendants,
            detail,
            rails,
            findings,
        }
    });
    let mut tokens = Tokens::default();
    branches.iter().for_each(|branch| tokens += branch.task.tokens);
    let page = TreePage {
        size: branches.len(),
        depth: branches.iter().map(|branch| branch.depth).max().unwrap_or(0),
        listed: listed.len(),
        findings: &findings,
        rows: rows.collect(),
        visit,
        top,
        skipped,
        tokens,
        axis,
    };
    Ok(Reply::page(&page, None))
}

/// How many of the branches that follow the first lie below it.
fn descendants(branches: &[Branch]) -> usize {
    branches[1..].iter().take_while(|branch| branch.depth > branches[0].depth).count()
}

/// The whole tree, or with `branch` only the task and its descendants.
fn branches(visit: &Visit<'_>) -> Result<Vec<Branch>> {
    let typed = visit.fields.text("id");
    let mut branches = Tree { task: Some(typed.to_owned()) }.gather(visit.session)?;
    let top = visit.session.guess(typed).filter(|_| visit.fields.has("branch"));
    if let Some(start) = top.and_then(|top| branches.iter().position(|it| it.task.id == top.id)) {
        branches.drain(..start);
        let level = branches[0].depth;
        branches.truncate(1 + descendants(&branches));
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
    let members: HashSet<_> = branches.iter().map(|branch| branch.task.id).collect();
    all.retain(|finding| members.contains(&finding.task));
    Ok(all)
}

impl Row<'_> {
    /// The sandbox and the approval mode in force, or else what was asked for.
    fn permissions(&self) -> Option<String> {
        let profile = &self.detail.task.profile;
        let approval = profile.approval.as_ref().map(|mode| format!("approval {mode}"));
        let in_force = profile.sandbox.iter().map(ToString::to_string).chain(approval);
        let requested = profile.requested.as_ref().map(|asked| format!("{asked} requested"));
        joined(in_force, " · ").or(requested)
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
