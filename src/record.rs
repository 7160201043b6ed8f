//! Recording delegations as they happen, from a program or from the network. It needs no secret.

mod reporter;

pub use reporter::Reporter;
