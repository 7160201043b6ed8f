//! The web console: a file for each page, which reads its fields, runs [`ops`](crate::ops) and fills
//! a template. There is no script. Cookies and headers are the [`server`](crate::server)'s job.

pub mod door;
pub mod exports;
mod fields;
pub mod findings;
mod kept;
pub mod overview;
mod reply;
pub mod requests;
pub mod task;
pub mod tasks;
pub mod trail;
pub mod tree;

use std::borrow::Borrow;
use std::sync::Arc;

use indicatif::HumanCount;

use crate::error::Result;
use crate::ops::{OpenRequest, Operation, Outlook, Requests, Session, Survey, Verify};
use crate::policy::Ability;
use crate::text;
use crate::verify::Verified;
pub use fields::Fields;
use kept::{Finished, Kept};
pub use reply::{Reply, failure, problem};

pub const HOME: &str = "/console/";
pub const STYLE: &str =
    concat!(include_str!("../templates/style.css"), include_str!("../templates/console/style.css"));
pub const ICON: &str = include_str!("../templates/console/icon.svg");

/// Each section's address below [`HOME`], its title, and the grant without which it is empty.
const SECTIONS: [(&str, &str, Option<Ability>); 6] = [
    ("", "Overview", None),
    ("tasks", "Tasks", Some(Ability::List)),
    ("findings", "Findings", Some(Ability::List)),
    ("requests", "Requests", None),
    ("trail", "Trail", Some(Ability::Trail)),
    ("exports", "Exports", Some(Ability::Export)),
];

/// What outlives a request: results that take a pass over the whole vault.
#[derive(Default)]
pub struct Console {
    surveys: Kept<Outlook, Survey>,
    verification: Kept<(), Vec<Verified>>,
}

/// Runs work in a new session of the same person, on whichever thread calls it.
pub type Backstage =
    Arc<dyn Fn(&mut dyn FnMut(&Session<'_>) -> Result<()>) -> Result<()> + Send + Sync>;

/// One request of someone who is signed in.
pub struct Visit<'a> {
    session: &'a Session<'a>,
    fields: &'a Fields,
    /// Goes into every form that changes or reveals something.
    form_key: String,
    /// Every page counts those that await the visitor.
    requests: Vec<OpenRequest>,
    console: &'a Console,
    backstage: Backstage,
}

impl<'a> Visit<'a> {
    pub fn new(
        session: &'a Session<'a>,
        fields: &'a Fields,
        form_key: String,
        console: &'a Console,
        backstage: Backstage,
    ) -> Result<Self> {
        let requests = Requests {}.gather(session)?;
        Ok(Self { session, fields, form_key, requests, console, backstage })
    }

    fn sections(&self) -> Vec<(&'static str, &'static str)> {
        let useful = SECTIONS.into_iter().filter(|(.., needs)| needs.is_none_or(|it| self.may(it)));
        useful.map(|(address, title, _)| (address, title)).collect()
    }

    fn may(&self, ability: Ability) -> bool {
        self.session.may_somewhere(ability)
    }

    fn awaiting(&self) -> Vec<&OpenRequest> {
        self.requests.iter().filter(|request| request.awaits(self.session)).collect()
    }

    /// The latest totals of what the visitor may list, unless the first are still being counted.
    fn survey(&self) -> Result<Option<Arc<Finished<Survey>>>> {
        let work = self.later(Survey::take);
        Ok(self.console.surveys.latest(self.session.outlook()?, self.session.edition()?, work))
    }

    /// The latest run of `verify`, for a visitor who may run it.
    fn verification(&self) -> Result<Option<Arc<Finished<Vec<Verified>>>>> {
        // It runs whenever the vault has changed, which is too often to download every transcript.
        let work =
            self.later(|session| Verify { skip_bucket: true, ..Verify::default() }.gather(session));
        Ok(self.console.verification.latest((), self.session.edition()?, work))
    }

    fn later<T: Default>(
        &self,
        work: fn(&Session<'_>) -> Result<T>,
    ) -> impl FnOnce() -> Result<T> + Send + use<T> {
        let backstage = Arc::clone(&self.backstage);
        move || {
            let mut result = T::default();
            backstage(&mut |session| work(session).map(|done| result = done)).map(|()| result)
        }
    }
}

/// A count with its thousands marked. Templates pass some numbers by reference.
fn figure(count: impl Borrow<u64>) -> HumanCount {
    HumanCount(*count.borrow())
}

/// A count with its noun.
fn counted(count: impl Borrow<u64>, noun: &str) -> String {
    text::counted(*count.borrow(), noun)
}
