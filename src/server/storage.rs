//! What a server does for the vault's bucket, if it has one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{App, Complaints};
use crate::error::Result;
use crate::storage::{self, Shipper};
use crate::vault::Vault;

const SHIP_EVERY: Duration = Duration::from_secs(1);
const ANCHOR_EVERY: Duration = Duration::from_mins(10);

#[derive(Default)]
struct Chores {
    shipper: Shipper,
    anchored: Option<Instant>,
}

pub(super) async fn tend_regularly(app: Arc<App>) {
    let (mut chores, mut complaints) = (Chores::default(), Complaints::default());
    loop {
        let round = app.work(move |app, vault| Ok((chores.step(app, vault), chores))).await;
        let (done, kept) = round.unwrap_or_else(|error| (Err(error), Chores::default()));
        let is_busy = matches!(done, Ok(true));
        complaints.hear(done.map(drop));
        chores = kept;
        if !is_busy {
            tokio::time::sleep(SHIP_EVERY).await;
        }
    }
}

impl Chores {
    /// Returns whether there may be more to do at once. Neither chore's failure stops the other.
    fn step(&mut self, app: &App, vault: &Vault) -> Result<bool> {
        let is_busy = app.gate.ship(vault, &mut self.shipper);
        if self.anchored.is_none_or(|last| last.elapsed() > ANCHOR_EVERY)
            && storage::anchor(vault)?.is_some()
        {
            // From the top again, for what an interrupted rotation or move left in the database.
            *self = Self { shipper: Shipper::default(), anchored: Some(Instant::now()) };
        }
        is_busy
    }
}
