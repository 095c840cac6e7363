//! The hub: enrolment, agents' sessions, the store, the API, the web page and alerts.
//! `docs/architecture.md` says how its modules fit together.

mod admin;
mod agents;
mod alerts;
mod api;
mod cluster;
mod config;
mod counters;
mod definitions;
mod digest;
mod files;
mod intern;
mod kubernetes;
mod listener;
mod metrics;
mod mirror;
mod oidc;
mod rate;
mod report;
mod run;
mod start;
mod start_error;
mod store;
mod sync;
mod trust;
mod upkeep;
mod writer;

use std::io::BufRead;

pub use crate::{
    alerts::{AlertConfig, Destination, ReceiverConfig},
    config::Config,
    kubernetes::custom_resource_definitions,
    oidc::OidcConfig,
    run::{Crashed, Hub},
    start_error::StartError,
    store::backup::BackupError,
};

/// Fills the empty database of `config` from a backup, and gives the number of rows.
pub async fn restore(config: &Config, backup: impl BufRead) -> Result<u64, BackupError> {
    let url = match &config.database_url {
        Some(url) => url.clone(),
        None => files::make_private_dir(&config.data_dir)
            .and_then(|()| store::sqlite_url(&config.data_dir))?,
    };
    store::Store::restore(&url, backup).await
}
