//! `vault serve`: the one unlocked process that decrypts for reviewers.

mod alias;
mod answer;
mod auth;
mod browser;
mod door;
mod hosts;
pub(crate) mod listener;
mod metrics;
mod pages;
mod pipe;
mod routes;
mod storage;
mod throttle;
mod tokens;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::address::{Listen, ServerUrl};
use crate::console::Console;
use crate::error::{Error, Result};
use crate::gate::Gate;
use crate::model::Act;
use crate::ops::{Operation, Prune, Session};
use crate::vault::Vault;
use crate::{os, sync, text};
pub use alias::Alias;
use browser::OwnNames;
pub use door::OperatorLink;
use listener::Listener;
pub use listener::TlsFiles;
use throttle::Throttle;
use tokens::Tokens;

/// How many requests work on the vault at once. More wait their turn.
const MOST_WORKERS: usize = 64;
/// How many Argon2 runs, of 19 MiB each, there are at once.
const MOST_HASHES: usize = 2;

/// A server that has its address, and has not yet been given the key.
pub struct Server {
    runtime: tokio::runtime::Runtime,
    listener: Listener,
    names: OwnNames,
    operator_link: Option<OperatorLink>,
}

/// What every request shares.
struct App {
    gate: Gate,
    folder: PathBuf,
    idle: Mutex<Vec<Vault>>,
    tokens: Tokens,
    throttle: Throttle,
    hashes: Arc<Semaphore>,
    intake: hosts::Intake,
    metrics: metrics::Metrics,
    /// The console's tokens, which the API does not take.
    visitors: Tokens,
    operator_link: OperatorLink,
    names: OwnNames,
    console: Console,
}

impl Server {
    /// Takes the address. Any that another machine could reach needs TLS.
    pub fn bind(listen: &Listen, tls: Option<&TlsFiles>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .max_blocking_threads(MOST_WORKERS)
            .enable_all()
            .build()?;
        let listener = runtime.block_on(Listener::bind(listen, tls))?;
        let certificate = tls.map(TlsFiles::chain).transpose()?.into_iter().flatten().next();
        let names = OwnNames { named: Vec::new(), certificate };
        Ok(Self { runtime, listener, names, operator_link: None })
    }

    /// Has the console answer to these names, besides loopback's and the certificate's.
    #[must_use]
    pub fn answering_to(mut self, names: Vec<String>) -> Self {
        self.names.named = names;
        self
    }

    /// Where it listens.
    pub fn url(&self) -> &ServerUrl {
        self.listener.url()
    }

    /// Lets the operator into the console by this link. Such a server is for looking, so it does
    /// not prune.
    #[must_use]
    pub fn for_operator(self, link: OperatorLink) -> Self {
        Self { operator_link: Some(link), ..self }
    }

    /// Serves until an interrupt or a request to terminate, then finishes the requests in hand.
    /// `ready` is told the address once the start is in the trail.
    pub fn run(
        self,
        vault: Vault,
        mut gate: Gate,
        ready: impl FnOnce(&ServerUrl) -> Result<()>,
    ) -> Result<()> {
        gate.note(&vault, &gate.operator(), Act::Serve)?;
        gate.defer();
        let prunes = self.operator_link.is_none();
        let app = Arc::new(App {
            gate,
            folder: vault.folder().to_owned(),
            idle: Mutex::new(vec![vault]),
            tokens: Tokens::default(),
            throttle: Throttle::default(),
            hashes: Arc::new(Semaphore::new(MOST_HASHES)),
            intake: Default::default(),
            metrics: Default::default(),
            visitors: Tokens::default(),
            operator_link: self.operator_link.unwrap_or_default(),
            names: self.names,
            console: Console::default(),
        });
        let served = self.runtime.block_on(async {
            let stop = os::stop_signal()?;
            ready(self.listener.url())?;
            tokio::spawn(settle_regularly(Arc::clone(&app)));
            tokio::spawn(storage::tend_regularly(Arc::clone(&app)));
            if prunes {
                tokio::spawn(prune_daily(Arc::clone(&app)));
            }
            let router = routes::router(Arc::clone(&app)).merge(pages::router(Arc::clone(&app)));
            self.listener.serve(router, stop).await;
            Ok(())
        });
        self.runtime.shutdown_timeout(Duration::from_secs(5));
        let stopped = app.with_vault(|vault| {
            app.gate.note(vault, &app.gate.operator(), Act::Stop)?;
            app.gate.settle(vault)?;
            Complaints::default().hear(crate::storage::anchor(vault).map(drop));
            Ok(())
        });
        served.and(stopped)
    }
}

impl App {
    /// Lends a connection. One to a file that has since been replaced is dropped, not lent.
    fn with_vault<T>(&self, work: impl FnOnce(&Vault) -> Result<T>) -> Result<T> {
        let mut idle = sync::lock(&self.idle);
        idle.retain(Vault::is_in_place);
        let vault = idle.pop();
        drop(idle);
        let vault = vault.map_or_else(|| Vault::open(&self.folder), Ok)?;
        let done = work(&vault);
        sync::lock(&self.idle).push(vault);
        done
    }

    /// Runs work that blocks, off the threads that serve connections.
    async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Vault) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = Arc::clone(self);
        let done =
            tokio::task::spawn_blocking(move || app.with_vault(|vault| work(&app, vault))).await;
        done.map_err(|_| worker_failed())?
    }
}

fn worker_failed() -> Error {
    Error::failed("the server failed while it worked on the request")
}

/// Prints what goes wrong with a chore, once for as long as it stays the same.
#[derive(Default)]
struct Complaints(Option<String>);

impl Complaints {
    fn hear(&mut self, outcome: Result<()>) {
        let fault = outcome.err().map(|error| error.message);
        if let Some(message) = fault.as_ref().filter(|_| fault != self.0) {
            // `eprintln!` would panic once nobody reads, and so end the chore.
            let _ = writeln!(io::stderr(), "error: {}", text::escape(message, &[]));
        }
        self.0 = fault;
    }
}

async fn settle_regularly(app: Arc<App>) {
    let mut complaints = Complaints::default();
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        complaints.hear(app.work(|app, vault| app.gate.settle(vault)).await);
    }
}

async fn prune_daily(app: Arc<App>) {
    let mut complaints = Complaints::default();
    loop {
        let pruned = app.work(|app, vault| {
            let session = Session::local(vault, Some(&app.gate));
            let prune = Prune::of(&Prune::preview(&session, None)?);
            if prune.shown.is_empty() && !crate::storage::has_traces(vault)? {
                return Ok(());
            }
            prune.run(&session, &mut |_| Ok(()))
        });
        let pruned = pruned.await.map_err(|error| Error::failed(format!("pruning: {error}")));
        let wait = Duration::from_hours(if pruned.is_ok() { 24 } else { 1 });
        complaints.hear(pruned);
        tokio::time::sleep(wait).await;
    }
}
