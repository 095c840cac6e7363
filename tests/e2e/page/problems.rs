//! The page opens on what is wrong, and is no greener than the truth.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::{api::Connection, verdict::Health};
use vitals_lab::simulated::{Simulated, State, report};
use vitals_proto::v1::{Outcome, ProbeReport};

use super::{addon, assert_no_errors, crash, report_once, signed_in};
use crate::vitals;

const ROOTS: &str = ".causes h3";

fn having(label: &str) -> Value {
    json!({"matchExpressions": [{"key": label, "operator": "Exists"}]})
}

#[tokio::test]
async fn every_failing_addon_is_shown_with_its_causes_and_roots_come_first() -> Result<()> {
    let hub = vitals().hub().grace("10m").start().await?;
    let fleet = Simulated::join(&[&hub], 24).await?;
    let simulated = |name: &str, mut more: Value| {
        more["clusters"] = having("region");
        addon(name, more)
    };
    let mesh: Value = serde_json::from_str(&Simulated::addon("mesh", 4))?;
    let mut addons = simulated(
        "network",
        json!({"owner": "net", "runbook": "https://wiki.example.com/net"}),
    );
    addons += &simulated("api", json!({"dependsOn": ["network"]}));
    addons += &simulated("mesh", mesh["spec"].clone());
    addons += &addon("coredns", json!({"clusters": having("zone")}));
    addons.extend((0..7).map(|n| simulated(&format!("app{n}"), json!({}))));
    hub.apply(&addons).await?;
    fleet.await_healthy(&hub).await?;
    crash(&fleet, 15..24, "api").await;
    crash(&fleet, 15..24, "network").await;
    for n in 0..7 {
        crash(&fleet, n..n + 1, &format!("app{n}")).await;
    }
    for n in 0..8 {
        fleet
            .set(7 + n, &format!("mesh-{}", n / 2), State::Crashing)
            .await;
    }
    let absent = ProbeReport {
        outcome: Outcome::Synced.into(),
        ..ProbeReport::default()
    };
    let _stream = report_once(&hub, "bare", &[("zone", "a")], absent).await?;
    let browser = signed_in(&hub).await?;

    for part in [
        "CrashLoopBackOff on 9 clusters",
        "owner net",
        "Runbook",
        "Blocks 1 addon: api (9)",
    ] {
        browser
            .sees(".causes > [data-key=network]:first-child", part)
            .await?;
    }
    browser
        .sees(".lesser [data-key=api]", "blocked by network")
        .await?;
    for n in 0..7 {
        browser
            .sees(
                &format!(".cause[data-key=app{n}]"),
                "CrashLoopBackOff on 1 cluster",
            )
            .await?;
    }
    for n in 0..4 {
        browser
            .sees("[data-key=mesh] .cause-line", &format!("mesh-{n}"))
            .await?;
    }
    browser
        .sees(".cause[data-key=coredns]", "Missingon 1 cluster")
        .await?;
    browser
        .sees(".row[data-key=sim-00015] .fault", "network +1")
        .await?;

    // The causes are those of the listed clusters.
    browser.click(".count[data-key=Missing]").await?;
    browser.sees_only(ROOTS, &["coredns"]).await?;
    browser.back().await?;
    browser.press("[name=search]", "00003").await?;
    browser.sees_only(ROOTS, &["app3"]).await?;

    let overlaps = "performance.getEntriesByType('resource')
        .filter(request => request.name.includes('/v1/explain'))
        .some((request, index, all) => index > 0 && request.startTime < all[index - 1].responseEnd)";
    assert_eq!(browser.eval(overlaps).await?, false);
    assert_no_errors(&browser).await
}

#[tokio::test]
async fn clusters_that_go_silent_are_marked_and_then_named_as_a_cause() -> Result<()> {
    let hub = vitals().hub().grace("10m").start().await?;
    hub.apply(&addon("web", json!({}))).await?;
    let fleet = Simulated::join(&[&hub], 12).await?;
    fleet.await_healthy(&hub).await?;
    let names: Vec<_> = (0..6).map(|n| format!("dark-{n}")).collect();
    for name in &names {
        let crashing = report(0, "web", "web-0", State::Crashing, 1);
        let stream = report_once(&hub, name, &[("zone", "dark")], crashing).await?;
        hub.await_health("web", name, Health::Degraded).await?;
        drop(stream);
        hub.await_connection(name, Connection::Stale).await?;
    }
    let browser = signed_in(&hub).await?;
    browser
        .sees(
            "[data-key=ClusterStale]",
            "on 6 clusters, all with zone=dark",
        )
        .await?;

    browser.open(&hub.url("/#/addons/web")).await?;
    browser.sees(".cause .badge", "Degraded, stale").await?;
    browser
        .sees(".count[data-key=Healthy]:not([data-stale])", "12")
        .await?;
    browser
        .sees(".versions", "6 stale (last Degraded), 12 Healthy")
        .await?;
    browser
        .sees_only(".bar [data-health=Healthy][data-stale]", &[])
        .await?;

    for name in &names {
        let metadata = json!({"name": name, "labels": {"zone": "dark"}});
        let hasty = json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster", "metadata": metadata, "spec": {"grace": "1s"}});
        hub.apply(&hasty.to_string()).await?;
    }
    browser.click(".brand").await?;
    browser
        .sees(
            "[data-key=ClusterUnreachable]",
            "on 6 clusters, all with zone=dark",
        )
        .await?;
    browser
        .sees(".row[aria-rowindex='2'] .fault", "disconnected")
        .await?;
    assert_no_errors(&browser).await
}

#[tokio::test]
async fn an_alert_that_still_fires_shows_though_its_addon_is_healthy() -> Result<()> {
    let hub = vitals()
        .hub()
        .grace("10m")
        .env("VITALS_ALERT_AFTER", "1s")
        .start()
        .await?;
    let fleet = Simulated::join(&[&hub], 1).await?;
    hub.apply(&addon("web", json!({}))).await?;
    crash(&fleet, 0..1, "web").await;
    let browser = signed_in(&hub).await?;
    browser
        .sees("[data-key=alerts] summary", "1 firing alert")
        .await?;

    // From here on, a recovery must last for longer than the test does.
    hub.process
        .restart_with(|command| _ = command.env("VITALS_ALERT_AFTER", "1h"))?;
    fleet.set(0, "web-0", State::Healthy).await;
    browser.sees("h1", "1 alert is still firing").await?;
    for view in ["/#/", "/#/addons/web", "/#/clusters/sim-00000"] {
        browser.open(&hub.url(view)).await?;
        browser
            .sees(".lingering", "web is Degraded on sim-00000")
            .await?;
    }
    assert_no_errors(&browser).await
}
