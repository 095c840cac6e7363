//! A hub on SQLite that hears more values than it writes at once.

use std::cell::Cell;

use anyhow::Result;
use serde_json::json;
use vitals_common::{
    api::Gate,
    verdict::{Health, Verdict},
    well_known::GENERATION,
};
use vitals_lab::{
    Hub, eventually,
    simulated::{Simulated, State},
};

use super::Engine;

const CLUSTERS: usize = 64;

#[tokio::test]
async fn the_first_reader_of_a_verdict_sees_its_latest_values() -> Result<()> {
    let busy = Busy::start().await?;
    for cluster in 0..CLUSTERS {
        assert_eq!(generation(&busy.verdict(cluster).await?), busy.generation);
    }
    assert_eq!(deferred_bytes(&busy.hub).await?, 0.0);
    Ok(())
}

#[tokio::test]
async fn a_gate_goes_by_the_latest_values() -> Result<()> {
    let busy = Busy::start().await?;
    let query = json!({"for": "Deployed", "expect": {GENERATION: busy.generation.to_string()}});
    let gate: Gate = busy.hub.post("/api/v1/addons/web/gate", &query).await?;
    let passing = gate.clusters.iter().filter(|cluster| cluster.passes);
    assert_eq!(passing.count(), CLUSTERS);
    Ok(())
}

#[tokio::test]
async fn older_values_never_replace_a_verdict() -> Result<()> {
    let busy = Busy::start().await?;
    set_all(&busy.fleet, "web-0", State::Crashing).await;
    await_degraded(&busy.hub, "web").await?;
    for cluster in 0..CLUSTERS {
        let verdict = busy.verdict(cluster).await?;
        assert_eq!(verdict.resources[0].health, Health::Degraded);
        assert_eq!(generation(&verdict), busy.generation + 1);
    }
    Ok(())
}

#[tokio::test]
async fn values_that_a_killed_hub_had_not_written_come_again() -> Result<()> {
    let busy = Busy::start().await?;
    busy.hub.restart().await?;
    for cluster in 0..CLUSTERS {
        let fresh = |verdict: &Verdict| !verdict.stale;
        let verdict = eventually("a fresh verdict", || busy.verdict(cluster), fresh).await?;
        assert_eq!(generation(&verdict), busy.generation);
    }
    Ok(())
}

/// A hub that has heard every cluster raise `web` to `generation`, and has deferred some of it.
struct Busy {
    hub: Hub,
    fleet: Simulated,
    generation: i64,
}

impl Busy {
    async fn start() -> Result<Self> {
        let hub = Engine::Sqlite.hub().await?.start().await?;
        for addon in ["web", "marker"] {
            hub.apply(&Simulated::addon(addon, 1)).await?;
        }
        let fleet = Simulated::join(&[&hub], CLUSTERS).await?;
        fleet.await_healthy(&hub).await?;
        let generation = Cell::new(1);
        let raise = async || {
            for _ in 0..4 {
                set_all(&fleet, "web-0", State::Healthy).await;
                generation.update(|last| last + 1);
                tokio::task::yield_now().await;
            }
            deferred_bytes(&hub).await
        };
        eventually("values to be deferred", &raise, |bytes| *bytes > 0.0).await?;
        // A stream keeps its order, so this shows that all before it was heard.
        set_all(&fleet, "marker-0", State::Crashing).await;
        await_degraded(&hub, "marker").await?;
        Ok(Self {
            hub,
            fleet,
            generation: generation.get(),
        })
    }

    async fn verdict(&self, cluster: usize) -> Result<Verdict> {
        self.hub.verdict("web", &Simulated::name(cluster)).await
    }
}

async fn set_all(fleet: &Simulated, workload: &str, state: State) {
    for cluster in 0..CLUSTERS {
        fleet.set(cluster, workload, state).await;
    }
}

/// Reads counts alone, which writes nothing that is deferred.
async fn await_degraded(hub: &Hub, addon: &str) -> Result<()> {
    let path = format!("/api/v1/addons/{addon}");
    let all = |view: &serde_json::Value| view["status"]["counts"]["Degraded"] == CLUSTERS;
    eventually("every cluster", || hub.get(&path), all).await?;
    Ok(())
}

async fn deferred_bytes(hub: &Hub) -> Result<f64> {
    hub.metric("vitals_hub_deferred_bytes").await
}

fn generation(verdict: &Verdict) -> i64 {
    verdict.resources[0].feedback[GENERATION].as_i64().unwrap()
}
