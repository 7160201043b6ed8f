//! Tests of the `vault` binary, run as a user would run it. Each has a scratch home of its own.

#![cfg(unix)]

mod init;
mod support;
