//! What can be asked of a vault. Each operation is written once, here; a front only reads its
//! arguments and prints its items.

mod list;
mod open;
mod show;
mod trail;
mod tree;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::gate::{Caller, Gate, Intent};
use crate::lookup;
use crate::model::Task;
use crate::vault::Vault;
pub use list::{List, StateFilter};
pub use open::{Open, OpenFiles, check_reason};
pub use show::{Show, TaskDetail};
pub use trail::{Trail, TrailEntry};
pub use tree::{Branch, Tree};

/// Where an operation's items go, one at a time.
pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> Result<()>;

/// A request that yields a stream of items.
pub trait Operation: Serialize + DeserializeOwned {
    /// What it yields.
    type Item: Serialize + DeserializeOwned;

    /// What it asks of the gate, if it cannot be done without the key.
    fn intent(&self) -> Option<Intent<'_>> {
        None
    }

    /// Carries it out.
    fn run(&self, session: &Session<'_>, emit: Emit<'_, Self::Item>) -> Result<()>;
}

/// One caller's access to one vault.
pub struct Session<'a> {
    /// The vault.
    pub vault: &'a Vault,
    /// The gate, if the keyring has been unlocked.
    pub gate: Option<&'a Gate>,
    /// Who is asking.
    pub caller: Caller,
}

impl Session<'_> {
    fn gate(&self) -> Result<&Gate> {
        self.gate.ok_or_else(|| Error::refused("the keyring is locked"))
    }

    fn find(&self, typed: &str) -> Result<Task> {
        lookup::find(self.vault.store(), typed, |_| true)?.ok_or_else(|| {
            Error::failed("there is no such task").hint("`vault list` shows the ids")
        })
    }
}
