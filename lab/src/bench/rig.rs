//! Hubs with alerts switched on, their store, and what they have spent together.

use std::{
    ops::Sub,
    time::{Duration, Instant},
};

use anyhow::Result;
use axum::http::StatusCode;

use super::measure::{cpu, own_cpu, resident_kib};
use crate::{Hub, Postgres, Vitals, Webhook, simulated::Simulated};

pub const ADDONS: usize = 20;
pub const WORKLOADS: usize = 3;
/// Far shorter than the default, so that a false alert has every chance to fire.
pub const ALERT_AFTER: Duration = Duration::from_secs(10);

pub struct Rig<'a> {
    /// One on SQLite, or two on PostgreSQL.
    pub hubs: Vec<Hub>,
    pub postgres: Option<&'a Postgres>,
    pub webhook: Webhook,
}

#[derive(Clone, Copy)]
pub struct Cpu {
    hubs: Duration,
    /// SQLite's is part of the hub's.
    postgres: Duration,
    /// Of this process: the agents, the reader of events and the webhook.
    load: Duration,
}

pub fn addon_name(addon: usize) -> String {
    format!("addon-{addon:02}")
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

    pub fn resident_kib(&self) -> Result<f64> {
        self.running().map(|hub| resident_kib(&hub.process)).sum()
    }

    pub fn cpu(&self) -> Result<Cpu> {
        let postgres = self.postgres.map(|postgres| cpu(postgres.process.id()));
        Ok(Cpu {
            hubs: self
                .running()
                .map(|hub| cpu(hub.process.id()))
                .sum::<Result<_>>()?,
            postgres: postgres.transpose()?.unwrap_or_default(),
            load: own_cpu()?,
        })
    }

    /// How many cores the hubs and their database use over the time to come.
    pub async fn cores_over(&self, time: Duration) -> Result<f64> {
        let (before, began) = (self.cpu(), Instant::now());
        tokio::time::sleep(time).await;
        let spent = self.cpu()? - before?;
        Ok((spent.hubs + spent.postgres).div_duration_f64(began.elapsed()))
    }

    fn running(&self) -> impl Iterator<Item = &Hub> {
        self.hubs.iter().filter(|hub| hub.process.is_running())
    }
}

impl Cpu {
    /// What the hubs and their database spent on each of `count`.
    pub fn each(self, count: usize) -> String {
        let all = millis_each(self.hubs + self.postgres, count);
        match self.postgres.is_zero() {
            true => all,
            false => format!(
                "{all} ({} in PostgreSQL)",
                millis_each(self.postgres, count)
            ),
        }
    }

    pub fn load_each(self, count: usize) -> String {
        millis_each(self.load, count)
    }
}

impl Sub for Cpu {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            hubs: self.hubs.saturating_sub(earlier.hubs),
            postgres: self.postgres.saturating_sub(earlier.postgres),
            load: self.load.saturating_sub(earlier.load),
        }
    }
}

fn millis_each(time: Duration, count: usize) -> String {
    format!("{:.3} ms", time.as_secs_f64() * 1e3 / count as f64)
}
