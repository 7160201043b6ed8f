//! An encrypted audit vault for AI-agent delegations.
//!
//! Data flows one way. [`ingest`] reads the clients' logs, [`redact`]s what may stay in the clear,
//! [`seal`]s the rest, and appends both to the [`ledger`]. [`link`] derives tasks and messages from
//! the ledger, and [`verify`] derives them again. The [`gate`] is the only code that decrypts.
//! Every front reaches all this through [`ops`].

#![forbid(unsafe_code)]
#![warn(missing_docs, clippy::unwrap_used)]
#![cfg_attr(test, allow(clippy::unwrap_used))]

pub mod address;
pub mod api;
pub mod backup;
pub mod charter;
mod check;
pub mod cli;
pub mod client;
pub mod connect;
mod console;
pub mod erasure;
mod error;
pub mod export;
pub mod fleet;
#[cfg(fuzzing)]
pub mod fuzzing;
mod gaps;
pub mod gate;
pub mod hook;
pub mod host;
pub mod ingest;
pub mod ledger;
pub mod link;
mod lookup;
pub mod model;
pub mod ops;
mod os;
pub mod policy;
pub mod record;
pub mod redact;
pub mod roster;
pub mod seal;
pub mod server;
mod source;
pub mod status;
pub mod storage;
mod store;
pub mod sweep;
mod sync;
mod text;
mod vault;
pub mod verify;
mod wording;

pub use error::{Error, ErrorKind, Result};
pub use vault::Vault;
