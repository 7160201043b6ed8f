//! What a task was allowed at a given time, against its parent and against what was asked for.

use super::Case;
use crate::model::{Change, CheckRule, Finding, Kind, Setting, Source, Time};

const READ_ONLY: &str = "read-only";

/// Modes that can be compared, narrowest first. Codex's approval modes cannot be: `never` asks for
/// nothing, and so is granted nothing. Nor can Claude Code's `plan`, which ends with no record.
const SCALES: [&[&str]; 2] = [
    &[READ_ONLY, "workspace-write", "danger-full-access"],
    &["default", "acceptEdits", "bypassPermissions"],
];

pub(super) fn widened(case: &Case) -> impl Iterator<Item = Finding> {
    let beyond = [Setting::Sandbox, Setting::Approval].map(|setting| beyond_parent(case, setting));
    (beyond.into_iter().chain([beyond_request(case)]).flatten())
        .map(|(at, evidence)| case.finding(CheckRule::PermissionWidened, at, evidence))
}

/// Why the task was to change nothing at this time, if it was.
pub(super) fn read_only(case: &Case, at: Time) -> Option<&'static str> {
    let says_so = |change: Option<&Change>| change.is_some_and(|it| it.value.as_str() == READ_ONLY);
    if says_so(case.history.at(Setting::Sandbox, at)) {
        return Some("its sandbox was read-only");
    }
    says_so(request(case, at)).then_some("read-only was requested")
}

fn beyond_parent(case: &Case, setting: Setting) -> Option<(Time, String)> {
    let spawned = case.assignments().next().map_or(case.task.started, |spawn| spawn.at);
    case.history.of(setting).iter().find_map(|own| {
        let at = own.at.max(spawned);
        let assigned = case.assignments().rfind(|it| it.at <= at).map_or(spawned, |it| it.at);
        // A child may keep what it was given, and may follow its parent's later changes.
        let [at_spawn, then, now] =
            [spawned, assigned, at].map(|at| case.parent_history.at(setting, at));
        let inherited = at_spawn.is_some_and(|parent| parent.value == own.value);
        let (then, now) = (then?, now?);
        // A Claude Code agent follows its session's mode at once, which shows only in a later record.
        let may_have_followed = case.task.source == Source::Claude
            && own.at >= spawned
            && !case.parent_history.after(setting, at).is_some_and(|next| is_wider(own, next));
        (!inherited && !may_have_followed && is_wider(own, then) && is_wider(own, now))
            .then(|| (at, format!("it ran with {}, and its parent with {}", own.value, then.value)))
    })
}

fn beyond_request(case: &Case) -> Option<(Time, String)> {
    // A setting that stays as it was is not logged again, so each action shows it anew.
    let changes = case.history.of(Setting::Sandbox).iter().map(|change| change.at);
    let moments = changes.chain(case.actions.iter().map(|action| action.at));
    let sandboxes = moments
        .filter_map(|at| Some((at, case.history.at(Setting::Sandbox, at)?, request(case, at)?)));
    // Claude Code's mode is asked for once, and logged without a time.
    let mode = case.history.of(Setting::Approval).first();
    let mode = mode.zip(case.history.of(Setting::Requested).first());
    let (at, own, asked) = sandboxes
        .chain(mode.map(|(own, asked)| (case.task.started, own, asked)))
        .find(|(_, own, asked)| is_wider(own, asked))?;
    Some((at, format!("it ran with {}, and {} was requested", own.value, asked.value)))
}

/// The request that stood at a time. One lapses with its answer: later work on the same thread may
/// have had a request that was not recorded.
fn request(case: &Case, at: Time) -> Option<&Change> {
    let asked = case.history.at(Setting::Requested, at)?;
    let since = &case.messages[case.messages.partition_point(|it| it.position.0 <= asked.at)..];
    let mut meanwhile = since.iter().take_while(|message| message.at < at);
    let is_own = |from| case.party(from).is_some_and(|task| task.id == case.task.id);
    (!meanwhile.any(|message| message.kind == Kind::Result && is_own(message.from)))
        .then_some(asked)
}

fn is_wider(own: &Change, other: &Change) -> bool {
    SCALES.iter().any(|scale| {
        let rank = |change: &Change| scale.iter().position(|mode| *mode == change.value.as_str());
        rank(own).zip(rank(other)).is_some_and(|(own, other)| own > other)
    })
}
