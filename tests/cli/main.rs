//! Tests of the `vault` binary, run as a user would run it. Each has a scratch home of its own.

#![cfg(unix)]

mod access;
mod approvals;
mod bad_input;
mod browse;
mod claude;
mod codex;
mod demo;
mod ingest;
mod init;
mod open;
mod policy;
mod promises;
mod redact;
mod serve;
mod support;
mod tampering;
