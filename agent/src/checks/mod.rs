//! Runs checks, as far as the spoke allows.

mod attempt;
mod cluster;
mod dns;
mod grpc;
mod once;
mod page;
mod runner;
mod tls;
mod verifier;

use std::net::SocketAddr;

use vitals_common::checks::AllowList;

pub use self::{
    once::try_checks,
    runner::{Runner, SHORTEST_PAUSE, Seen, Shared, between},
};

/// What the spoke lets checks do. By default, nothing.
#[derive(Clone, Debug, Default)]
pub struct CheckSettings {
    pub allow: AllowList,
    pub allow_dry_runs: bool,
    /// In place of the name servers of `/etc/resolv.conf`.
    pub resolver: Option<SocketAddr>,
}
