//! Hubs with alerts switched on, their store, and what they have spent together.

use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use futures::future::try_join_all;

use super::{
    load::{ADDONS, WORKLOADS, addon_name},
    measure::{cpu, resident_kib},
};
use crate::{Hub, Postgres, Vitals, Webhook, simulated::Simulated};

/// Far shorter than the default, so that a false alert has every chance to fire.
pub const ALERT_AFTER: Duration = Duration::from_secs(10);

pub struct Rig<'a> {
    /// One on SQLite, or two on PostgreSQL.
    pub hubs: Vec<Hub>,
    pub postgres: Option<&'a Postgres>,
    pub webhook: Webhook,
}

impl<'a> Rig<'a> {
    pub async fn start(
        vitals: &Vitals,
        postgres: Option<&'a Postgres>,
        arguments: &[&str],
    ) -> Result<Self> {
        let webhook = Webhook::start(StatusCode::OK).await?;
        let after = humantime::format_duration(ALERT_AFTER).to_string();
        let alerting = ["--webhook-url", &webhook.url, "--alert-after", &after];
        let hub = || vitals.hub().args(&alerting).args(arguments);
        let hubs = match postgres {
            None => vec![hub().start().await?],
            Some(postgres) => {
                let url = postgres.database().await?;
                let start = || hub().database(&url).start();
                vec![start().await?, start().await?]
            }
        };
        let addons: Vec<_> = (0..ADDONS)
            .map(|addon| Simulated::addon(&addon_name(addon), WORKLOADS))
            .collect();
        hubs[0].apply(&addons.join("\n---\n")).await?;
        Ok(Self {
            hubs,
            postgres,
            webhook,
        })
    }

    /// The hub that is asked, and that is never lost for good.
    pub fn hub(&self) -> &Hub {
        &self.hubs[0]
    }

    pub async fn enrol(&self, clusters: usize) -> Result<Simulated> {
        let fleet = Simulated::join(&self.hubs.iter().collect::<Vec<_>>(), clusters).await?;
        fleet.await_healthy(self.hub()).await?;
        Ok(fleet)
    }

    pub fn resident_kib(&self) -> Result<f64> {
        self.hubs.iter().map(|hub| resident_kib(&hub.process)).sum()
    }

    pub fn hub_cpu(&self) -> Result<Duration> {
        self.hubs.iter().map(|hub| cpu(hub.process.id())).sum()
    }

    pub fn database_cpu(&self) -> Result<Duration> {
        self.postgres
            .map_or(Ok(Duration::ZERO), |postgres| cpu(postgres.process.id()))
    }

    pub async fn stored_changes(&self) -> Result<f64> {
        let each = self
            .hubs
            .iter()
            .map(|hub| hub.metric("vitals_hub_changes_total"));
        Ok(try_join_all(each).await?.iter().sum())
    }
}
