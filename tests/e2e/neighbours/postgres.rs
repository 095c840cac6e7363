//! PostgreSQL as it is run in production: with a standby, and behind PgBouncer.

use anyhow::Result;
use serde_json::json;
use vitals_common::verdict::Health;
use vitals_lab::{Behaviour, Hub, Postgres, Proxy, Spoke, eventually};

use crate::{agent::site::apply, vitals};

async fn sees_an_outage(hub: &Hub) -> Result<()> {
    let spoke = Spoke::shared().await?;
    spoke.deploy("web", "web:1", 1).await?;
    hub.apply(&spoke.addon("web")).await?;
    let _agent = hub.attach("edge", &[], spoke.kubeconfig()).await?;
    hub.await_health("web", "edge", Health::Healthy).await?;
    spoke.steer("web", Behaviour::Crash);
    hub.await_health("web", "edge", Health::Degraded).await?;
    hub.text("/api/v1/addons/web/history").await.map(drop)
}

#[tokio::test]
async fn a_hub_leaves_the_node_that_a_failover_made_read_only() -> Result<()> {
    let primary = Postgres::start().await?;
    let url = primary.database().await?;
    let standby = primary.standby().await?;
    let service = Proxy::start(&[primary.address()])?;
    let at = |address: std::net::SocketAddr| {
        url.replace(&primary.address().to_string(), &address.to_string())
    };
    let hub = vitals()
        .hub()
        .database(&at(service.address()))
        .start()
        .await?;
    apply(&hub, "Cluster", json!({"name": "before"}), json!({})).await?;

    // The hub's connections stay open, as they do when a name or a Service moves.
    Postgres::sql(&url, "ALTER SYSTEM SET default_transaction_read_only = on").await?;
    Postgres::sql(&url, "SELECT pg_reload_conf()").await?;
    let behind = "SELECT pg_current_wal_lsn() - replay_lsn FROM pg_stat_replication";
    eventually(
        "the standby",
        || Postgres::sql(&url, behind),
        |bytes| bytes.trim() == "0",
    )
    .await?;
    let promoted = at(standby.address());
    Postgres::sql(&promoted, "SELECT pg_promote()").await?;
    service.retarget(&[standby.address()]);

    let write = || apply(&hub, "Cluster", json!({"name": "after"}), json!({}));
    eventually("a write", write, |()| true).await?;
    let names = Postgres::sql(&promoted, "SELECT name FROM clusters ORDER BY name").await?;
    assert_eq!(names, "after\nbefore\n");
    sees_an_outage(&hub).await
}

#[tokio::test]
async fn a_hub_works_through_pgbouncer() -> Result<()> {
    let postgres = Postgres::shared().await?;
    let (_bouncer, url) = postgres.bouncer(&postgres.database().await?).await?;
    sees_an_outage(&vitals().hub().database(&url).start().await?).await
}
