//! What the proxy and the receiver do alike.

use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::timeout;

use crate::address::{Listen, ServerUrl};
use crate::error::Result;
use crate::os;
use crate::server::TlsFiles;
use crate::server::listener::Listener;

/// Why a body could not be had whole.
pub(super) enum BodyFault {
    TooLarge,
    CutShort,
    TooSlow,
}

/// Serves until an interrupt or a request to terminate. `ready` is told the address.
pub(super) fn serve(
    listen: &Listen,
    tls: Option<&TlsFiles>,
    router: Router,
    ready: impl FnOnce(&ServerUrl) -> Result<()>,
) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(async {
        let (listener, stop) = (Listener::bind(listen, tls).await?, os::stop_signal()?);
        ready(listener.url())?;
        listener.serve(router, stop).await;
        Ok(())
    });
    // A vault that hangs must not keep the process alive.
    runtime.shutdown_timeout(Duration::from_secs(5));
    served
}

pub(super) async fn collect(
    body: Body,
    most_bytes: usize,
    patience: Duration,
) -> Result<Bytes, BodyFault> {
    match timeout(patience, Limited::new(body, most_bytes).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(BodyFault::TooLarge),
        Ok(Err(_)) => Err(BodyFault::CutShort),
        Err(_) => Err(BodyFault::TooSlow),
    }
}
