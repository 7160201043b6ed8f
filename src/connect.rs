//! Puts our hooks into a client's settings, takes them out again, and says whether they can work.
//!
//! The settings are the user's. A [`Plan`] holds the whole change before any of it is made, so that
//! it can be shown first, and it touches no line that it does not have to.

mod client;
mod codex;
mod config;
mod edit;
mod hook_file;
mod hooks;
mod inspect;
mod layout;
mod managed;
mod plan;
mod readable;
mod receipt;
mod trust;

pub use client::Client;
pub use codex::Codex;
pub use edit::Edit;
pub use hooks::Recorder;
pub use inspect::{Connection, Problem, claude_keeps_days, inspect};
pub use managed::Managed;
pub use plan::Plan;
pub use readable::Route;
