//! What can be asked of a vault. Each operation is written once, here; a front only reads its
//! arguments and prints its items.

mod backup;
mod check;
mod explain;
mod export;
mod hosts;
mod integrity;
mod list;
mod open;
mod page;
mod people;
mod policy;
mod proofs;
mod requests;
mod retention;
mod session;
mod show;
mod survey;
mod sweep;
mod trail;
mod tree;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::gate::Intent;
use crate::model::Period;
pub use backup::{Backup, Restore, Restored};
pub use check::Check;
pub use explain::{Cost, Delivery, Explain, Explanation, Link, Origin, Share, Step, Stretch};
pub use export::{Export, ExportPart};
pub use hosts::{AddHost, ListHosts, RemoveHost};
pub use integrity::{Accept, Verify};
pub use list::{List, StateFilter};
pub use open::{Open, OpenFiles};
pub(crate) use page::Page;
pub use people::{AddReviewer, Enrolment, ListReviewers, RemoveReviewer, Reviewer};
pub use policy::{ApplyPolicy, PolicyVersion, Ruling, ShowPolicy, TestPolicy};
pub use proofs::{Prove, SignedCheckpoint, TakeCheckpoint};
pub use requests::{Answer, OpenRequest, RequestStatus, Requests};
pub use retention::{AddHold, Erase, Hold, ListHolds, Preview, Prune, ReleaseHold};
pub(crate) use session::Outlook;
pub use session::Session;
pub use show::{Show, TaskDetail};
pub(crate) use survey::Survey;
pub use sweep::Sweep;
pub use trail::Trail;
pub use tree::{Branch, Tree};

/// Where an operation's items go, one at a time.
pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> Result<()>;

/// A request that yields a stream of items.
pub trait Operation: Serialize + DeserializeOwned {
    /// Its name in the HTTP API, if it is served there.
    const NAME: &'static str;
    /// What it yields.
    type Item: Serialize + DeserializeOwned;

    /// What it asks of the gate, if it cannot be done without the key.
    fn intent(&self) -> Option<Intent<'_>> {
        None
    }

    /// Carries it out, and gathers its items.
    fn gather(&self, session: &Session<'_>) -> Result<Vec<Self::Item>> {
        let mut items = Vec::new();
        self.run(session, &mut |item| {
            items.push(item);
            Ok(())
        })?;
        Ok(items)
    }

    /// Carries it out.
    fn run(&self, session: &Session<'_>, emit: Emit<'_, Self::Item>) -> Result<()>;
}

/// Fails unless a reason says something.
pub fn check_reason(reason: &str) -> Result<()> {
    if reason.contains(char::is_alphanumeric) {
        return Ok(());
    }
    Err(Error::usage("every request needs a reason")
        .hint("say why with --reason; it goes into the trail"))
}

/// Fails if a period ends before it starts. Nothing falls in it, which would pass for an answer.
fn check_period(period: Period) -> Result<()> {
    if period.since.zip(period.until).is_none_or(|(since, until)| since <= until) {
        return Ok(());
    }
    Err(Error::usage(format!("the period ends before it starts: {period}"))
        .hint("swap the two times"))
}
