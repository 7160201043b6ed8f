//! Tests of the `vault` binary, run as a user would run it. Each has a scratch home of its own.

#![cfg(unix)]

mod a2a;
mod access;
mod approvals;
mod backup;
mod bad_input;
mod browse;
mod bundles;
mod check;
mod claude;
mod codex;
mod connect;
mod console;
mod console_guards;
mod demo;
mod erasure;
mod explain;
mod exports;
mod faults;
mod fleet;
mod handoff;
mod help;
mod hook;
mod hostile_hosts;
mod ids;
mod ingest;
mod init;
mod keys;
mod limits;
mod ocsf;
mod open;
mod orchestrator;
mod otel;
mod plugin;
mod policy;
mod promises;
mod proofs;
mod redact;
mod rotation;
mod serve;
mod serve_limits;
mod storage;
mod support;
mod sweep;
mod tampering;
