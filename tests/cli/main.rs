//! Tests of the `vault` binary, run as a user would run it. Each has a scratch home of its own.

#![cfg(unix)]

mod bad_input;
mod browse;
mod claude;
mod codex;
mod demo;
mod ingest;
mod init;
mod open;
mod promises;
mod support;
