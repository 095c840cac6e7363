//! The log of verdicts and its checkpoints.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::{
    api::Gate,
    verdict::{
        Health::{Degraded, Healthy},
        Verdict,
    },
    well_known::GENERATION,
};
use vitals_lab::{
    Hub, Postgres, eventually,
    simulated::{Simulated, State, report},
};

use super::{Engine, Scripted, on_both_engines, web};
use crate::vitals;

on_both_engines!(
    a_hub_that_stops_loses_no_value,
    a_cluster_that_is_made_anew_has_nothing_of_the_old_one,
);

async fn a_hub_that_stops_loses_no_value(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    raise_generation(&hub, &agent, 2..=300).await?;
    let query = json!({"for": "Deployed", "expect": {GENERATION: "300"}});
    let gate: Gate = hub.post("/api/v1/addons/web/gate", &query).await?;
    assert!(gate.clusters[0].passes);

    assert_eq!(hub.process.terminate().await?.code, Some(0));
    hub.restart().await?;
    let verdict = hub.verdict("web", "a").await?;
    assert_eq!((generation(&verdict), verdict.stale), (Some(300), true));
    Ok(())
}

async fn a_cluster_that_is_made_anew_has_nothing_of_the_old_one(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    hub.await_health("web", "a", Healthy).await?;
    hub.delete("/api/v1/clusters/a").await?;
    let cluster =
        json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster", "metadata": {"name": "a"}});
    hub.apply(&cluster.to_string()).await?;
    hub.restart().await?;
    let verdict = hub.verdict("web", "a").await?;
    assert_eq!(
        (&*verdict.reason, verdict.resources.len()),
        ("NeverReported", 0)
    );
    Ok(())
}

#[tokio::test]
async fn checkpoints_replace_the_log_for_a_hub_that_starts_or_has_fallen_behind() -> Result<()> {
    let url = Postgres::shared().await?.database().await?;
    let start = || vitals().hub().database(&url).grace("10m").start();
    let (busy, behind) = (start().await?, start().await?);
    let quiet = Scripted::join(&busy, "quiet").await?;
    let agent = Scripted::join(&busy, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    behind.await_health("web", "a", Healthy).await?;

    behind.process.freeze()?;
    quiet.snapshot(web(State::Crashing)).await?;
    let crashing = busy.await_health("web", "quiet", Degraded).await?;
    for generation in 2..200 {
        raise_generation(&busy, &agent, generation..=generation).await?;
    }
    let checkpoints = || Postgres::sql(&url, "SELECT count(*) FROM checkpoints");
    eventually("checkpoints", checkpoints, |count| count.trim() == "2").await?;
    let rows = || Postgres::sql(&url, "SELECT count(*) FROM log");
    let are_few = |count: &String| count.trim().parse().is_ok_and(|rows: u32| rows < 150);
    eventually("a shorter log", rows, are_few).await?;
    raise_generation(&busy, &agent, 200..=200).await?;

    behind.process.thaw()?;
    for hub in [&behind, &start().await?] {
        let verdict = hub.await_verdict("web", "a", |v| generation(v) == Some(200));
        assert_eq!(verdict.await?, busy.verdict("web", "a").await?);
        assert_eq!(hub.verdict("web", "quiet").await?, crashing);
    }
    behind
        .process
        .await_log("reading the whole fleet anew")
        .await?;
    Ok(())
}

#[tokio::test]
async fn a_database_that_lost_commits_is_noticed_though_its_numbers_move_on() -> Result<()> {
    let url = Postgres::shared().await?.database().await?;
    let hub = vitals().hub().database(&url).grace("10m").start().await?;
    let agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    hub.await_health("web", "a", Healthy).await?;
    Postgres::sql(&url, "CREATE TABLE replica AS SELECT * FROM commit_head").await?;
    agent.change(web(State::Crashing)).await?;
    hub.await_health("web", "a", Degraded).await?;

    // As after a failover to a replica that was behind, on which another hub has written since.
    let fail_over = "UPDATE commit_head SET seq = seq + 100, body = (SELECT body FROM replica); \
        DELETE FROM log WHERE seq > (SELECT seq FROM replica); \
        DELETE FROM history WHERE id > (SELECT (body::json ->> 'last_event')::bigint FROM replica)";
    Postgres::sql(&url, fail_over).await?;
    hub.await_verdict("web", "a", |verdict| verdict.stale)
        .await?;
    let agent = Scripted::open(&hub, agent.member).await?;
    agent.snapshot(web(State::Crashing)).await?;
    let is_current = |verdict: &Verdict| verdict.health == Degraded && !verdict.stale;
    hub.await_verdict("web", "a", is_current).await?;
    Ok(())
}

#[tokio::test]
async fn the_log_of_a_sqlite_hub_is_compacted_and_its_backup_is_whole() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    hub.apply(&Simulated::addon("web", 1)).await?;
    let agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    for generation in 2..=200 {
        raise_generation(&hub, &agent, generation..=generation).await?;
    }
    let compacted = |backup: &String| backup.lines().count() < 150;
    let backup = eventually("compaction", || hub.text("/api/v1/backup"), compacted).await?;
    let last: Value = serde_json::from_str(backup.lines().last().unwrap())?;
    assert!(last["end"]["rows"].is_u64());
    hub.restart().await?;
    assert_eq!(generation(&hub.verdict("web", "a").await?), Some(200));
    Ok(())
}

/// Sends changes that alter no verdict, and waits for the last to show.
async fn raise_generation(
    hub: &Hub,
    agent: &Scripted,
    generations: std::ops::RangeInclusive<i64>,
) -> Result<()> {
    let last = *generations.end();
    for generation in generations {
        let changed = report(0, "web", "web-0", State::Healthy, generation);
        agent.change(vec![changed]).await?;
    }
    // Without a pause between tries, since a test sends hundreds.
    while generation(&hub.verdict("web", "a").await?) != Some(last) {}
    Ok(())
}

fn generation(verdict: &Verdict) -> Option<i64> {
    verdict
        .resources
        .first()?
        .feedback
        .get(GENERATION)?
        .as_i64()
}
