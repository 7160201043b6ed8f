//! Answering someone else's request.

use super::{Caller, Gate, Intent};
use crate::error::{Error, Result};
use crate::model::{Act, Time};
use crate::vault::Vault;

impl Gate {
    /// Approves a request if the intent is [`Act::Approve`], and else turns it down. Approving a
    /// break-glass open signs it off; turning it down leaves it flagged.
    pub fn answer(
        &self,
        vault: &Vault,
        caller: &Caller,
        intent: Intent<'_>,
        id: u64,
    ) -> Result<()> {
        let mut hearing = self.hear(vault, caller, intent)?;
        let (authority, now) = (hearing.authority.clone(), Time::now());
        let hidden = Error::refused("there is no such request, or you may not answer it")
            .hint("`vault requests` lists those that you may");
        let Some(request) =
            authority.charter.requests.get(&id).filter(|request| request.is_live(now))
        else {
            return Err(hearing.deny("the request is unknown or has expired", hidden));
        };
        let (rule, approves) =
            (authority.decide_answer(&caller.actor, request), intent.action == Act::Approve);
        let event = &mut hearing.minute.event;
        (event.task, event.extent, event.follows) =
            (request.scope.task, request.scope.extent, Some(id));
        (event.subject, event.break_glass) = (Some(request.by.clone()), request.break_glass);
        if request.by == caller.actor {
            let error = Error::refused("nobody may answer their own request")
                .hint("ask someone else who may approve");
            return Err(hearing.deny("it is their own request", error));
        }
        if !rule.allows() {
            return Err(hearing.forbid("no grant to approve", hidden));
        }
        if let Some(denier) = request.denied_by.as_ref().filter(|_| !request.break_glass) {
            let error = Error::refused(format!("{denier} has turned that request down"))
                .hint("its author can ask again");
            return Err(hearing.deny("the request was turned down", error));
        }
        hearing.minute.event.rule = Some(rule);

        let mut answered = request.clone();
        if approves {
            answered
                .approvals
                .insert(caller.actor.clone(), now.plus(authority.policy.access().approval_lasts));
        } else {
            answered.denied_by = Some(caller.actor.clone());
        }
        hearing.amend(|charter, _| {
            charter.requests.remove(&id);
            charter
                .requests
                .extend((!(approves && answered.break_glass)).then_some((id, answered)));
        })?;
        hearing.grant()
    }
}
