//! The flags by which whoever runs an agent decides what checks may touch.

use std::net::SocketAddr;

use clap::builder::BoolishValueParser;
use vitals_agent::CheckSettings;
use vitals_common::checks::AllowList;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Args {
    /// Let checks touch these host patterns and address ranges, such as '*.svc,*.svc.cluster.local' [default: none]
    #[arg(long, env = "VITALS_ALLOW_CHECKS", value_name = "LIST")]
    allow_checks: Vec<AllowList>,
    /// Let admission checks create objects, always as dry runs
    #[arg(long, env = "VITALS_ALLOW_DRY_RUNS", value_parser = BoolishValueParser::new())]
    allow_dry_runs: bool,
    /// Resolve the names in checks with this server [default: those of /etc/resolv.conf]
    #[arg(long, env = "VITALS_CHECK_RESOLVER", value_name = "IP:PORT")]
    check_resolver: Option<SocketAddr>,
}

impl Args {
    pub fn settings(&self) -> CheckSettings {
        CheckSettings {
            allow: self.allow_checks.iter().cloned().collect(),
            allow_dry_runs: self.allow_dry_runs,
            resolver: self.check_resolver,
        }
    }
}
