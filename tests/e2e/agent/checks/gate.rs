//! When checks run, and what is sent of their runs.

use std::time::Instant;

use anyhow::Result;
use serde_json::json;
use vitals_common::{
    api::{Gate, RefreshAsked},
    verdict::Health,
};
use vitals_lab::{Port, eventually};

use super::{
    LOOPBACK,
    servers::{Manner, Server},
};
use crate::agent::site::Site;

async fn runs(server: &Server, more: usize) -> Result<usize> {
    let wanted = server.connections() + more;
    eventually(
        "more runs",
        || async { Ok(server.connections()) },
        |now| *now >= wanted,
    )
    .await
}

#[tokio::test]
async fn a_gate_passes_only_on_a_new_run_that_passed() -> Result<()> {
    let (site, port) = (Site::with_flags(&[LOOPBACK]).await?, Port::reserve()?);
    let server = Server::at(port.address(), Manner::Hangs).await?;
    let check =
        json!({"tcp": {"address": server.address}, "every": "24h", "failureThreshold": 100});
    site.checks("db", &[("listens", check)]).await?;
    site.healthy_deployment("web", 1).await?;
    site.health("db", Health::Healthy).await?;
    let before = runs(&server, 0).await?;
    site.refresh("db").await?;
    eventually(
        "a new run",
        || async { Ok(server.connections()) },
        |now| *now > before,
    )
    .await?;

    server.stop().await;
    let asked: RefreshAsked = site
        .hub
        .post("/api/v1/addons/db/refresh", &json!({}))
        .await?;
    let query = json!({"for": "Available", "refresh": asked.refresh});
    let gate = || site.hub.post::<Gate>("/api/v1/addons/db/gate", &query);
    let answered = eventually("the answer", gate, |gate| gate.clusters[0].fresh).await?;
    let held = &answered.clusters[0];
    assert_eq!((held.passes, held.health), (false, Health::Healthy));
    assert_eq!(
        held.why,
        "its check listens has not passed since the refresh"
    );
    site.refresh("web").await?;

    let _server = Server::at(port.address(), Manner::Hangs).await?;
    eventually("the gate", gate, |gate| gate.clusters[0].passes)
        .await
        .map(drop)
}

#[tokio::test]
async fn only_a_change_is_sent_and_an_outcome_outlasts_the_stream() -> Result<()> {
    let site = Site::with_flags(&[LOOPBACK]).await?;
    let good = Server::ready().await?;
    let bad = Server::start(Manner::Answers("503 Busy".into())).await?;
    let get = |server: &Server| json!({"http": {"url": server.url()}});
    site.checks("good", &[("serves", get(&good))]).await?;
    site.checks("bad", &[("serves", get(&bad))]).await?;
    site.health("good", Health::Healthy).await?;
    site.outcomes("bad", &[("serves", "CheckFailed", "HTTP 503")])
        .await?;
    let marks = (site.mark("good").await?, site.mark("bad").await?);

    let messages = || site.hub.metric("vitals_hub_messages_total");
    let (began, before) = (Instant::now(), messages().await?);
    tokio::try_join!(runs(&good, 4), runs(&bad, 3))?;
    let sent = messages().await? - before;
    let heartbeats = 1.0 + began.elapsed().as_secs_f64() / 7.5;
    assert!(before > 0.0 && sent <= heartbeats, "{sent}");

    site.hub.restart().await?;
    site.refresh("good").await?;
    assert_eq!(site.healths_since("good", marks.0).await?, []);
    assert_eq!(site.healths_since("bad", marks.1).await?, []);

    let (began, before) = (Instant::now(), good.connections());
    for _ in 0..20 {
        let route = "/api/v1/addons/good/refresh";
        site.hub.post::<RefreshAsked>(route, &json!({})).await?;
    }
    site.refresh("good").await?;
    let most = 2.0 + began.elapsed().as_secs_f64() / 0.9;
    assert!((good.connections() - before) as f64 <= most);
    Ok(())
}
