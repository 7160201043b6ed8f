//! `GET /metrics`, in Prometheus's text format. It asks for no sign-in, so it has only totals: no
//! name of a host, project or person, and no recorded text.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use clap::ValueEnum;
use tokio::sync::Mutex;

use super::App;
use crate::error::Result;
use crate::roster::{self, Standing};
use crate::vault::Vault;

/// Counting hosts takes a signature check for each, which a stranger must not be able to repeat.
const KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Metrics {
    pub batches: Counter,
    pub records: Counter,
    pub bytes: Counter,
    pub refused: Counter,
    pub failed: Counter,
    gauges: Mutex<Option<(Instant, String)>>,
}

#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }
}

pub(super) async fn scrape(State(app): State<Arc<App>>) -> Result<Response> {
    let mut kept = app.metrics.gauges.lock().await;
    let (_, text) = match kept.take().filter(|(at, _)| at.elapsed() < KEPT_FOR) {
        Some(fresh) => kept.insert(fresh),
        None => kept.insert((Instant::now(), app.work(gauges).await?)),
    };
    let (mut text, Metrics { batches, records, bytes, refused, failed, .. }) =
        (text.clone(), &app.metrics);
    for (name, help, Counter(count)) in [
        ("push_batches_total", "Batches of records that were stored.", batches),
        ("push_records_total", "Records in them.", records),
        ("push_bytes_total", "Their size.", bytes),
        ("push_refused_total", "Pushes that were refused.", refused),
        ("push_failed_total", "Pushes that the vault could not store.", failed),
    ] {
        family(&mut text, name, "counter", help, [(String::new(), count.load(Ordering::Relaxed))]);
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}

fn gauges(app: &App, vault: &Vault) -> Result<String> {
    let (store, authority) = (vault.store(), app.gate.authority(vault)?);
    let (size, hosts) = (store.size()?, roster::hosts(store, &authority)?);
    let anchored = store.countersigned(&authority.charter)?.map_or(0, |signed| signed.size);
    let mut text = String::new();
    for (name, help, value) in [
        ("ledger_entries", "Entries in the ledger.", size),
        (
            "unanchored_entries",
            "Entries that the operator has not countersigned.",
            size.saturating_sub(anchored),
        ),
        ("database_bytes", "The size of vault.db.", store.bytes()?),
        ("policy_version", "The policy in force.", authority.charter.policy_version.into()),
        (
            "break_glass_unreviewed",
            "Break-glass opens that nobody has signed off.",
            authority.charter.flagged().len() as u64,
        ),
    ] {
        family(&mut text, name, "gauge", help, [(String::new(), value)]);
    }
    let counts = Standing::value_variants().iter().map(|status| {
        let count = hosts.iter().filter(|host| host.status == *status).count();
        (format!(r#"{{status="{status}"}}"#), count as u64)
    });
    family(&mut text, "hosts", "gauge", "Recording hosts and tokens.", counts);
    Ok(text)
}

fn family(
    text: &mut String,
    name: &str,
    kind: &str,
    help: &str,
    samples: impl IntoIterator<Item = (String, u64)>,
) {
    let _ = writeln!(text, "# HELP audit_vault_{name} {help}\n# TYPE audit_vault_{name} {kind}");
    for (labels, value) in samples {
        let _ = writeln!(text, "audit_vault_{name}{labels} {value}");
    }
}
