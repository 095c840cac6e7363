//! Two hubs on one PostgreSQL.

use anyhow::Result;
use vitals_common::{
    api::{Connection, Fleet},
    verdict::Health::{Degraded, Healthy, Unknown},
};
use vitals_lab::{
    Hub, Postgres, Proxy, Spoke, eventually,
    simulated::{Simulated, State},
};

use super::{healths, transitions};
use crate::vitals;

const FIRST: &str = "sim-00000";

async fn two_hubs(url: &str, grace: &str) -> Result<(Hub, Hub)> {
    let start = || vitals().hub().database(url).grace(grace).start();
    // At once, as replicas start: both migrate, and both want to make the CA.
    let hubs = tokio::try_join!(start(), start())?;
    hubs.0.apply(&Simulated::addon("web", 1)).await?;
    Ok(hubs)
}

#[tokio::test]
async fn either_hub_answers_and_a_real_agent_moves_when_one_is_killed() -> Result<()> {
    let spoke = Spoke::shared().await?;
    spoke.deploy("web", "web:ok", 1).await?;
    let url = Postgres::shared().await?.database().await?;
    let balancer = Proxy::start(&[])?;
    let start = || {
        vitals()
            .hub()
            .database(&url)
            .grace("60s")
            .advertise(balancer.address())
            .start()
    };
    let (one, other) = (start().await?, start().await?);
    balancer.retarget(&[one.agent_address()]);
    other.apply(&spoke.addon("web")).await?;
    let _agent = other.attach("edge", &[], spoke.kubeconfig()).await?;
    other
        .cli(&["wait", "web", "--for", "Deployed", "--timeout", "2m"])
        .await?
        .success()?;
    assert_eq!(
        one.verdict("web", "edge").await?,
        other.verdict("web", "edge").await?
    );
    let before = transitions(&other, "edge").await?;

    balancer.retarget(&[other.agent_address()]);
    one.process.kill()?;
    other
        .cli(&["wait", "web", "--for", "Deployed", "--timeout", "2m"])
        .await?
        .success()?;
    assert_eq!(transitions(&other, "edge").await?, before);
    spoke.set_image("web", "web:crash").await?;
    other.await_health("web", "edge", Degraded).await?;
    Ok(())
}

#[tokio::test]
async fn the_clusters_of_a_frozen_or_dead_hub_turn_unknown() -> Result<()> {
    let (one, other) = two_hubs(&Postgres::shared().await?.database().await?, "4s").await?;
    let fleet = Simulated::join(&[&one], 3).await?;
    fleet.await_healthy(&other).await?;

    one.process.freeze()?;
    let lost = other.await_health("web", FIRST, Unknown).await?;
    assert_eq!(
        (lost.stale, lost.last_known.map(|known| known.health)),
        (true, Some(Healthy))
    );
    eventually(
        "history",
        || healths(&other, FIRST),
        |all| all.last() == Some(&Some(Unknown)),
    )
    .await?;
    one.process.thaw()?;
    fleet.await_healthy(&other).await?;

    one.process.kill()?;
    eventually(
        "all lost",
        || other.get::<Fleet>("/api/v1/fleet"),
        |fleet| fleet.counts.unknown == 3,
    )
    .await?;
    Ok(())
}

#[tokio::test]
async fn a_hub_that_wakes_cannot_overwrite_newer_state() -> Result<()> {
    let (one, other) = two_hubs(&Postgres::shared().await?.database().await?, "10m").await?;
    let old = super::Scripted::join(&one, "a").await?;
    old.snapshot(super::web(State::Healthy)).await?;
    other.await_health("web", "a", Healthy).await?;

    one.process.freeze()?;
    old.snapshot(super::web(State::Healthy)).await?;
    let super::Scripted {
        member,
        stream: mut old,
        ..
    } = old;
    let new = super::Scripted::open(&other, member).await?;
    new.snapshot(super::web(State::Crashing)).await?;
    other.await_health("web", "a", Degraded).await?;
    one.process.thaw()?;
    old.ending().await?;

    for hub in [&one, &other] {
        hub.await_health("web", "a", Degraded).await?;
        assert_eq!(healths(hub, "a").await?, [Some(Healthy), Some(Degraded)]);
    }
    Ok(())
}

#[tokio::test]
async fn events_resume_on_the_other_hub_with_no_gap_or_repeat() -> Result<()> {
    const CLUSTERS: usize = 20;
    let (one, other) = two_hubs(&Postgres::shared().await?.database().await?, "60s").await?;
    let mut events = one.events(Some(0)).await?;
    let fleet = Simulated::join(&[&one, &other], CLUSTERS).await?;
    fleet.await_healthy(&one).await?;
    for cluster in 0..CLUSTERS {
        fleet.set(cluster, "web-0", State::Crashing).await;
    }
    let mut seen = Vec::new();
    while seen.len() < 2 * CLUSTERS {
        if seen.len() == CLUSTERS + 3 {
            one.process.kill()?;
            events = other.events(Some(CLUSTERS as i64 + 3)).await?;
        }
        seen.push(events.transition().await?);
    }
    assert!(seen.iter().map(|row| row.id).eq(1..=2 * CLUSTERS as i64));
    let mut broken: Vec<_> = seen[CLUSTERS..]
        .iter()
        .map(|row| (row.cluster.clone(), row.from, row.health))
        .collect();
    broken.sort();
    assert!(broken.into_iter().eq((0..CLUSTERS).map(|index| (
        Simulated::name(index),
        Some(Healthy),
        Some(Degraded)
    ))));
    Ok(())
}

#[tokio::test]
async fn without_its_database_a_hub_says_so_and_then_recovers() -> Result<()> {
    let postgres = Postgres::start().await?;
    let (one, other) = two_hubs(&postgres.database().await?, "20s").await?;
    let fleet = Simulated::join(&[&one, &other], 4).await?;
    fleet.await_healthy(&one).await?;

    postgres.process.kill()?;
    fleet.set(0, "web-0", State::Crashing).await;
    let late = Simulated::addon("late", 1);
    let (write, read, ready) = tokio::join!(
        one.apply(&late),
        other.verdict("web", FIRST),
        one.text("/readyz")
    );
    for error in [write.unwrap_err(), read.unwrap_err(), ready.unwrap_err()] {
        let error = error.to_string();
        assert!(
            error.contains("503") && error.contains("database"),
            "{error}"
        );
    }
    one.text("/healthz").await?;

    postgres.restart().await?;
    for hub in [&one, &other] {
        hub.await_health("web", FIRST, Degraded).await?;
        hub.await_health("web", "sim-00001", Healthy).await?;
    }
    one.apply(&late).await?;
    other.await_health("late", FIRST, Healthy).await?;
    Ok(())
}

#[tokio::test]
async fn a_hub_that_is_behind_says_that_its_verdicts_are_stale() -> Result<()> {
    let url = Postgres::shared().await?.database().await?;
    let hub = vitals().hub().database(&url).grace("8s").start().await?;
    hub.apply(&Simulated::addon("web", 1)).await?;
    let fleet = Simulated::join(&[&hub], 1).await?;
    fleet.await_healthy(&hub).await?;

    // No write fails: one takes longer than the lease of 4 s.
    let slow = "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(8); RETURN NULL; END $$; \
        CREATE TRIGGER slow AFTER INSERT ON history FOR EACH STATEMENT EXECUTE FUNCTION dawdle()";
    Postgres::sql(&url, slow).await?;
    fleet.set(0, "web-0", State::Crashing).await;
    let behind = hub.await_verdict("web", FIRST, |v| v.stale).await?;
    assert_ne!(behind.health, Degraded);
    Postgres::sql(&url, "DROP TRIGGER slow ON history").await?;
    hub.await_health("web", FIRST, Degraded).await.map(drop)
}

#[tokio::test]
async fn a_store_that_reads_but_cannot_write_is_never_green() -> Result<()> {
    let url = Postgres::shared().await?.database().await?;
    let hub = vitals().hub().database(&url).grace("4s").start().await?;
    hub.apply(&Simulated::addon("web", 1)).await?;
    let fleet = Simulated::join(&[&hub], 1).await?;
    fleet.await_healthy(&hub).await?;

    // Only the write that matters fails, so the hub could go on renewing its lease.
    Postgres::sql(
        &url,
        "ALTER TABLE log ADD CONSTRAINT full_disk CHECK (false) NOT VALID",
    )
    .await?;
    fleet.set(0, "web-0", State::Crashing).await;
    hub.await_health("web", FIRST, Unknown).await?;
    Postgres::sql(&url, "ALTER TABLE log DROP CONSTRAINT full_disk").await?;
    hub.await_health("web", FIRST, Degraded).await?;

    Postgres::sql(
        &url,
        "ALTER TABLE commit_head ADD CONSTRAINT full_disk CHECK (false) NOT VALID",
    )
    .await?;
    hub.await_connection(FIRST, Connection::Disconnected)
        .await?;
    let refused = hub
        .cli_with_input(&["apply", "-f", "-"], Simulated::addon("late", 1))
        .await?;
    assert!(
        refused.code == Some(3) && refused.stderr.contains("the database failed"),
        "{refused:?}"
    );
    Postgres::sql(&url, "ALTER TABLE commit_head DROP CONSTRAINT full_disk").await?;
    hub.await_health("web", FIRST, Degraded).await?;
    Ok(())
}
