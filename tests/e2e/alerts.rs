//! Alerts, from simulated agents to a real Alertmanager and to webhooks.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use jiff::Timestamp;
use serde_json::{Value, json};
use vitals_lab::{
    Alertmanager, Hub, HubBuilder, Postgres, Webhook, eventually,
    simulated::{Simulated, State},
};

use crate::vitals;

fn alerting_hub(alertmanager: &Alertmanager, webhook: &Webhook) -> HubBuilder {
    vitals().hub().grace("10m").args(&[
        "--alert-after=2s",
        "--external-url=https://vitals.example.com/fleet",
        &format!("--alertmanager-url={}", alertmanager.url),
        &format!("--webhook-url={}", webhook.url),
    ])
}

/// Waits until `/metrics` has each of these series, given without `vitals_`. Gives them all.
async fn await_metrics(hub: &Hub, series: &[&str]) -> Result<String> {
    let has_all = |text: &String| {
        series
            .iter()
            .all(|one| text.contains(&format!("\nvitals_{one}.0\n")))
    };
    eventually(&format!("{series:?}"), || hub.text("/metrics"), has_all).await
}

async fn await_delivery(hub: &Hub, firing: usize) -> Result<String> {
    let series = [
        &format!("alerts_firing {firing}"),
        r#"alerts_waiting{receiver="alertmanager 1"} 0"#,
        r#"alerts_waiting{receiver="webhook 1"} 0"#,
    ];
    await_metrics(hub, &series).await
}

fn statuses(alerts: &[Value]) -> Vec<&Value> {
    alerts.iter().map(|alert| &alert["status"]).collect()
}

#[tokio::test]
async fn one_cause_on_400_clusters_is_one_alert_though_two_hubs_take_turns() -> Result<()> {
    const CLUSTERS: usize = 400;
    let (alertmanager, webhook) = (
        Alertmanager::start().await?,
        Webhook::start(StatusCode::OK).await?,
    );
    let database = Postgres::shared().await?.database().await?;
    let start = || {
        alerting_hub(&alertmanager, &webhook)
            .database(&database)
            .start()
    };
    let mut hubs = [start().await?, start().await?];
    let fleet = Simulated::join(&[&hubs[0], &hubs[1]], CLUSTERS).await?;
    let set = async |workload, state| {
        for cluster in 0..CLUSTERS {
            fleet.set(cluster, workload, state).await;
        }
    };
    set("web-0", State::Crashing).await;
    let mut addon: Value = serde_json::from_str(&Simulated::addon("web", 1))?;
    addon["spec"]["owner"] = json!("shop");
    addon["spec"]["runbook"] = json!("https://wiki.example.com/web");
    hubs[0].apply(&addon.to_string()).await?;

    let on_all = |alerts: &Vec<Value>| {
        alerts
            .iter()
            .any(|alert| alert["annotations"]["count"] == "400")
    };
    let firing = eventually("an alert on all", || alertmanager.firing(), on_all).await?;
    assert_eq!(firing.len(), 1, "{firing:?}");
    let labels = json!({
        "alertname": "VitalsAddonFailing", "severity": "critical", "addon": "web", "owner": "shop",
        "health": "Degraded", "reason": "CrashLoopBackOff", "subject": "registry.example/web-0:1.0",
    });
    assert_eq!(firing[0]["labels"], labels);
    assert_eq!(
        firing[0]["annotations"]["runbook_url"],
        "https://wiki.example.com/web"
    );
    assert_eq!(
        firing[0]["generatorURL"],
        "https://vitals.example.com/fleet/#/addons/web"
    );

    await_delivery(&hubs[0], 1).await?;
    hubs.sort_by_key(|hub| hub.process.log().contains("Firing"));
    let [survivor, on_duty] = hubs;
    on_duty.process.kill()?;
    set("web-0", State::Healthy).await;
    await_delivery(&survivor, 0).await?;
    eventually("its end", || alertmanager.firing(), Vec::is_empty).await?;
    let taken = webhook.taken();
    assert_eq!(statuses(&taken), ["firing", "resolved"], "{taken:?}");
    assert_eq!(taken[0]["id"], taken[1]["id"]);
    assert_eq!(
        [
            &taken[0]["owner"],
            &taken[0]["reason"],
            &taken[1]["resolution"]
        ],
        ["shop", "CrashLoopBackOff", "recovered"]
    );

    // With the fleet at hand: 1,200 failures are no 1,200 series.
    for (addon, workload) in [("web", "web-0"), ("dns", "dns-0"), ("csi", "csi-0")] {
        set(workload, State::Crashing).await;
        survivor.apply(&Simulated::addon(addon, 1)).await?;
    }
    let metrics = await_metrics(&survivor, &["unhealthy_omitted 200"]).await?;
    assert_eq!(metrics.matches("\nvitals_unhealthy{").count(), 1000);
    let by_both = metrics
        .lines()
        .filter(|line| line.contains("addon=") && line.contains("cluster="));
    assert_eq!(by_both.count(), 1000);
    Ok(())
}

#[tokio::test]
async fn a_lost_cluster_is_one_alert_that_outlasts_outages_of_the_hub_and_its_receivers()
-> Result<()> {
    const GRACE: Duration = Duration::from_secs(4);
    let alertmanager = Alertmanager::start().await?;
    let webhook = Webhook::start(StatusCode::SERVICE_UNAVAILABLE).await?;
    let picky = Webhook::start(StatusCode::BAD_REQUEST).await?;
    let hub = alerting_hub(&alertmanager, &webhook)
        .args(&["--webhook-url", &picky.url])
        .start()
        .await?;
    let fleet = Simulated::join(&[&hub], 1).await?;
    let addons: Vec<_> = (0..25)
        .map(|n| Simulated::addon(&format!("addon-{n}"), 1))
        .collect();
    hub.apply(&addons.join("\n---\n")).await?;
    fleet.await_healthy(&hub).await?;
    await_delivery(&hub, 0).await?;
    let cluster = json!({
        "apiVersion": "vitals.dev/v1", "kind": "Cluster", "spec": {"grace": "4s"},
        "metadata": {"name": Simulated::name(0), "labels": {"owner": "sites"}},
    });
    hub.apply(&cluster.to_string()).await?;

    // The cluster goes while the hub is down for longer than the grace, which it then gives anew.
    hub.process.kill()?;
    drop(fleet);
    alertmanager.process.kill()?;
    let back_at = Timestamp::now() + GRACE;
    eventually(
        "the grace to pass",
        || async { Ok(Timestamp::now()) },
        |&now| now > back_at,
    )
    .await?;
    hub.restart().await?;
    let undelivered = [
        r#"alerts_waiting{receiver="alertmanager 1"} 1"#,
        r#"alerts_waiting{receiver="webhook 1"} 1"#,
        r#"alerts_waiting{receiver="webhook 2"} 0"#,
        "hub_alerts_dropped_total 1",
    ];
    await_metrics(&hub, &undelivered).await?;

    hub.process.kill()?;
    webhook.answer(StatusCode::OK);
    alertmanager.process.restart()?;
    hub.restart().await?;
    await_delivery(&hub, 1).await?;
    let taken = webhook.taken();
    assert_eq!(statuses(&taken), ["firing"], "{taken:?}");
    assert_eq!(
        taken[0]["summary"],
        "Cluster sim-00000 is lost, which leaves 25 addons unseen"
    );
    let began: Timestamp = taken[0]["startsAt"].as_str().context("no start")?.parse()?;
    assert!(
        began > back_at + GRACE,
        "{began} is within the grace from {back_at}"
    );

    // Alertmanager keeps no alert over a restart, so it has to be told again.
    alertmanager.process.restart()?;
    let firing = eventually(
        "a renewal",
        || alertmanager.firing(),
        |alerts| !alerts.is_empty(),
    )
    .await?;
    let labels = json!({
        "alertname": "VitalsClusterLost", "severity": "critical", "cluster": "sim-00000",
        "owner": "sites", "health": "Unknown", "reason": "ClusterUnreachable",
    });
    assert_eq!(
        firing
            .iter()
            .map(|alert| &alert["labels"])
            .collect::<Vec<_>>(),
        [&labels]
    );

    hub.delete("/api/v1/clusters/sim-00000").await?;
    let metrics = await_delivery(&hub, 0).await?;
    eventually("its end", || alertmanager.firing(), Vec::is_empty).await?;
    let taken = webhook.taken();
    assert_eq!(statuses(&taken), ["firing", "resolved"], "{taken:?}");
    assert_eq!(taken[1]["resolution"], "removed");
    assert!(!(hub.process.log() + &metrics).contains("/secret"));
    Ok(())
}

#[tokio::test]
async fn a_receiver_must_be_a_web_url() -> Result<()> {
    let flags = [
        "hub",
        "--data-dir=/nonexistent",
        "--alertmanager-url=alertmanager:9093",
    ];
    let output = vitals().run(&flags).await?;
    assert_eq!(output.code, Some(2));
    assert!(output.stderr.contains("begins with http://"), "{output:?}");
    Ok(())
}
