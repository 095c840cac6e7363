//! An incident is the same for every range, and time that was not observed is not counted.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;
use vitals_common::{
    api::{Connection, Explanation, FleetHistory, History, Resolution},
    verdict::Health::{Degraded, Healthy, Missing, Unknown},
};
use vitals_lab::{Hub, eventually, simulated::State};
use vitals_proto::v1::{Outcome, ProbeReport};

use super::{assert_has, printed};
use crate::hub::{Engine, Scripted, on_both_engines, web};

on_both_engines!(
    an_incident_keeps_its_start_through_new_causes_and_silence,
    time_in_which_a_cluster_was_stale_is_unobserved,
);

async fn history(hub: &Hub, since: &str) -> Result<History> {
    hub.get(&format!("/api/v1/addons/web/history?since={since}"))
        .await
}

async fn set_grace(hub: &Hub, grace: &str) -> Result<()> {
    let cluster = json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster", "metadata": {"name": "a"}, "spec": {"grace": grace}});
    hub.apply(&cluster.to_string()).await.map(drop)
}

async fn an_incident_keeps_its_start_through_new_causes_and_silence(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let agent = Scripted::join(&hub, "a").await?;
    let absent = ProbeReport {
        outcome: Outcome::Synced.into(),
        ..ProbeReport::default()
    };
    agent.snapshot(vec![absent]).await?;
    let start = hub.await_health("web", "a", Missing).await?.since.unwrap();
    agent.change(web(State::Crashing)).await?;
    let degraded = hub.await_health("web", "a", Degraded).await?.since.unwrap();
    // The range is so short that every row lies before it.
    let assert_open_since = async |start: Timestamp| {
        let latest = eventually(
            "an empty range",
            || history(&hub, "1ms"),
            |h| h.transitions.is_empty(),
        );
        for history in [latest.await?, history(&hub, "7d").await?] {
            let found = history
                .incidents
                .iter()
                .map(|one| (one.start, one.end, one.health));
            assert_eq!(Vec::from_iter(found), [(start, None, Degraded)]);
        }
        let fleet: FleetHistory = hub.get("/api/v1/history?since=1ms").await?;
        assert_eq!(
            Vec::from_iter(fleet.incidents.iter().map(|one| one.start)),
            [start]
        );
        anyhow::Ok(())
    };
    assert_open_since(start).await?;

    let Scripted { member, stream, .. } = agent;
    drop(stream);
    set_grace(&hub, "1s").await?;
    let is_lost = |history: &History| history.transitions.last().unwrap().health == Some(Unknown);
    eventually("the loss", || history(&hub, "7d"), is_lost).await?;
    assert_open_since(start).await?;
    assert_eq!(history(&hub, "1ms").await?.availability.share, None);

    set_grace(&hub, "10m").await?;
    let agent = Scripted::open(&hub, member).await?;
    agent.snapshot(web(State::Crashing)).await?;
    hub.await_health("web", "a", Degraded).await?;
    assert_open_since(start).await?;
    let explained: Explanation = hub.get("/api/v1/addons/web/explain").await?;
    assert_eq!(explained.causes[0].since, degraded);

    hub.delete("/api/v1/clusters/a").await?;
    hub.delete("/api/v1/addons/web").await?;
    assert_eq!(
        history(&hub, "7d").await?.incidents[0].resolution,
        Some(Resolution::Removed)
    );
    for command in ["history", "history web", "history --cluster a"] {
        assert_has(
            &printed(&hub, command).await?,
            &[", until removed", "CrashLoopBackOff"],
        );
    }
    assert_eq!(hub.cli(&["history", "--cluster", "b"]).await?.code, Some(2));
    Ok(())
}

async fn time_in_which_a_cluster_was_stale_is_unobserved(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    hub.await_health("web", "a", Healthy).await?;
    let Scripted { member, stream, .. } = agent;
    drop(stream);
    hub.await_connection("a", Connection::Stale).await?;
    let before = history(&hub, "1h").await?.availability;
    let has_waited = |history: &History| history.availability.unobserved_seconds > 1.0;
    let during = eventually("time to pass", || history(&hub, "1h"), has_waited).await?;
    assert_eq!(
        during.availability.available_seconds,
        before.available_seconds
    );

    let agent = Scripted::open(&hub, member).await?;
    agent.snapshot(web(State::Healthy)).await?;
    hub.await_connection("a", Connection::Connected).await?;
    let after = history(&hub, "1h").await?;
    assert!(after.availability.unobserved_seconds >= during.availability.unobserved_seconds);
    assert_eq!(after.transitions.len(), 1);
    Ok(())
}
