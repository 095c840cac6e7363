//! Slack, PagerDuty, owners' own receivers, and what each is told.

use std::{fs, time::Duration};

use anyhow::Result;
use axum::http::StatusCode;
use serde_json::{Value, json};
use vitals_common::api::Connection;
use vitals_lab::{
    Alertmanager, Webhook, eventually, scratch,
    simulated::{Simulated, State},
};

use super::{addon, alerting, assert_has, await_firing, await_notices, printed, set};
use crate::hub::{Engine, Scripted, web};

async fn await_bodies(receiver: &Webhook, count: usize) -> Result<Vec<Value>> {
    eventually(
        "requests",
        || async { Ok(receiver.bodies()) },
        |all| all.len() >= count,
    )
    .await
}

#[tokio::test]
async fn people_are_paged_by_owner_and_at_the_pace_that_receivers_ask_for() -> Result<()> {
    let start = || Webhook::start(StatusCode::OK);
    let (slack, shop_slack, pagerduty) = (start().await?, start().await?, start().await?);
    let file = scratch("receivers")?.join("slack");
    fs::write(
        &file,
        format!("{}\r\nweb shop={}\r\n", slack.url, shop_slack.url),
    )?;
    let hub = (Engine::Sqlite.hub().await?)
        .env("VITALS_PAGERDUTY_KEY", "secretkey")
        .args(&["--slack-url-file", &file.display().to_string()])
        .args(&[
            "--pagerduty-url",
            &pagerduty.url,
            "--external-url=https://vitals.example.com",
        ]);
    let (hub, webhook) = alerting(hub).await?;
    let fleet = Simulated::join(&[&hub], 1).await?;
    let owned = json!({"owner": "web shop", "runbook": "<!channel> see the wiki"});
    hub.apply(&(addon("web", owned) + &addon("dns", json!({"severity": "info"}))))
        .await?;
    fleet.await_healthy(&hub).await?;

    let throttled = [&shop_slack, &pagerduty, &webhook];
    throttled.iter().for_each(|receiver| receiver.throttle(3));
    for (state, told) in [(State::Crashing, 1), (State::Healthy, 2)] {
        set(&fleet, 0..1, "web", state).await;
        await_bodies(&shop_slack, told).await?;
    }
    await_notices(&webhook, |notices| notices.len() == 2).await?;
    let events = await_bodies(&pagerduty, 2).await?;
    for requests in throttled.map(Webhook::requests) {
        assert!(requests[1].at - requests[0].at >= Duration::from_secs(3));
    }
    let messages = shop_slack.requests();
    assert!(messages[2].at - messages[1].at >= Duration::from_secs(1));
    assert_has(
        messages[1].body["text"].as_str().unwrap(),
        &[
            "[Firing, critical] web is Degraded on sim-00000",
            "&lt;!channel&gt;",
            "https://vitals.example.com/#/addons/web",
        ],
    );
    assert_has(
        messages[2].body["text"].as_str().unwrap(),
        &["[Ended, recovered]"],
    );
    let (began, payload) = (&events[0], &events[0]["payload"]);
    assert_eq!(
        [
            &began["event_action"],
            &payload["source"],
            &payload["severity"]
        ],
        ["trigger", "web", "critical"]
    );
    let end = json!({"routing_key": "secretkey", "event_action": "resolve", "dedup_key": began["dedup_key"]});
    assert_eq!(events[1], end);

    set(&fleet, 0..1, "dns", State::Crashing).await;
    assert_has(
        &await_bodies(&slack, 1).await?[0].to_string(),
        &["[Firing, info] dns"],
    );
    assert_eq!((slack.requests().len(), shop_slack.bodies().len()), (1, 2));

    slack.answer(StatusCode::NOT_FOUND);
    let trial = hub.cli(&["alert", "test"]).await?;
    assert_eq!(trial.code, Some(1));
    let rows: Vec<_> = trial
        .stdout
        .lines()
        .map(|row| Vec::from_iter(row.split_whitespace()).join(" "))
        .collect();
    assert_eq!(
        rows[1..],
        [
            "webhook 1 - delivered 200 OK ok",
            "slack 1 - failed 404 Not Found no_service",
            "slack 2 web shop delivered 200 OK ok",
            "pagerduty 1 - delivered 200 OK ok",
        ]
    );
    assert!(!(hub.process.log() + &hub.text("/metrics").await?).contains("secret"));
    Ok(())
}

#[tokio::test]
async fn a_dark_region_is_one_page_for_people_and_for_programs_that_ask() -> Result<()> {
    for (flags, for_programs) in [(&[][..], 6), (&["--group-lost=5"], 1)] {
        let slack = Webhook::start(StatusCode::OK).await?;
        let hub = Engine::Sqlite
            .hub()
            .await?
            .args(flags)
            .args(&["--slack-url", &slack.url]);
        let (hub, webhook) = alerting(hub).await?;
        let cluster = |name: &str, region, grace| {
            let (metadata, spec) = (
                json!({"name": name, "labels": {"region": region}}),
                json!({"grace": grace}),
            );
            format!(
                "---\n{}\n",
                json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster", "metadata": metadata, "spec": spec})
            )
        };
        let names: Vec<_> = (0..8).map(|number| format!("c{number}")).collect();
        let mut agents = Vec::new();
        for name in &names {
            agents.push(Scripted::join(&hub, name).await?);
            agents.last().unwrap().snapshot(web(State::Healthy)).await?;
            hub.await_connection(name, Connection::Connected).await?;
        }
        let define = |grace| {
            let dark = names[2..]
                .iter()
                .map(move |name| cluster(name, "eu", grace));
            dark.collect::<String>()
        };
        hub.apply(&define("10m")).await?;
        agents.truncate(2);
        for name in &names[2..] {
            hub.await_connection(name, Connection::Stale).await?;
        }
        let status = printed(&hub, "status").await?;
        assert_has(
            &status,
            &["8 clusters: 6 stale, 2 Healthy", "all have region=eu"],
        );

        hub.apply(&define("1s")).await?;
        let notices = await_notices(&webhook, |notices| notices.len() == for_programs).await?;
        assert_eq!(notices[0].name == "VitalsClustersLost", for_programs == 1);
        let summary = "6 clusters are lost together: all have region=eu";
        assert_has(&await_bodies(&slack, 1).await?[0].to_string(), &[summary]);
        assert_eq!(
            await_firing(&hub, |alerts| alerts.len() == 1).await?[0].summary,
            summary
        );
        assert_has(
            &printed(&hub, "explain").await?,
            &["6 clusters: ClusterUnreachable; all have region=eu"],
        );
    }
    Ok(())
}

#[tokio::test]
async fn an_alert_ends_in_an_alertmanager_whose_clock_is_behind_the_hubs() -> Result<()> {
    for ahead in ["+0.1", "+30m"] {
        let alertmanager = Alertmanager::start().await?;
        let hub = Engine::Sqlite.hub().await?.clock(ahead).await?;
        let hub = hub.args(&["--alert-after=1s", "--alertmanager-url", &alertmanager.url]);
        let hub = hub.start().await?;
        let agent = Scripted::join(&hub, "a").await?;
        agent.snapshot(web(State::Crashing)).await?;
        eventually("an alert", || alertmanager.firing(), |all| all.len() == 1).await?;
        agent.change(web(State::Healthy)).await?;
        eventually("its end", || alertmanager.firing(), Vec::is_empty).await?;
        assert_has(&printed(&hub, "alert test").await?, &["delivered"]);
        assert_eq!(alertmanager.firing().await?.len(), 0);
    }
    Ok(())
}

#[tokio::test]
async fn a_receiver_that_is_added_is_told_of_what_fires_already() -> Result<()> {
    let hub = Engine::Sqlite
        .hub()
        .await?
        .args(&["--alert-after=1s"])
        .start()
        .await?;
    let agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Crashing)).await?;
    let firing = await_firing(&hub, |alerts| alerts.len() == 1).await?;
    assert_has(
        &hub.cli(&["alert", "test"]).await?.stderr,
        &["has no receiver"],
    );
    let webhook = Webhook::start(StatusCode::OK).await?;
    hub.process
        .restart_with(|command| _ = command.env("VITALS_WEBHOOK_URL", &webhook.url))?;
    assert_eq!(
        await_notices(&webhook, |notices| !notices.is_empty()).await?,
        firing
    );
    Ok(())
}
