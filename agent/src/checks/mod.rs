//! Runs checks, as far as the spoke allows.

use std::net::SocketAddr;

use vitals_common::checks::AllowList;

/// What the spoke lets checks do. By default, nothing.
#[derive(Clone, Debug, Default)]
pub struct CheckSettings {
    pub allow: AllowList,
    pub allow_dry_runs: bool,
    /// In place of the name servers of `/etc/resolv.conf`.
    pub resolver: Option<SocketAddr>,
}
