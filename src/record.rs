//! Recording delegations as they happen, from a program or from the network. It needs no secret.

pub mod a2a;
mod listen;
mod otlp;
mod reporter;

pub use otlp::receive_otlp;
pub use reporter::Reporter;
