//! One page for one cause, and none swallowed.

use anyhow::Result;
use serde_json::json;
use vitals_common::{
    api::{AlertState, Fleet, FleetExplanation, FleetHistory, Notice, Page},
    verdict::Health::{Degraded, Healthy},
};
use vitals_lab::{
    eventually,
    simulated::{Simulated, State},
};

use super::{addon, alerting, assert_has, await_firing, await_notices, printed, set};
use crate::hub::{Engine, on_both_engines};

on_both_engines!(a_root_that_is_seen_late_is_one_page_and_one_incident);

async fn a_root_that_is_seen_late_is_one_page_and_one_incident(engine: Engine) -> Result<()> {
    let (hub, webhook) = alerting(engine.hub().await?).await?;
    let fleet = Simulated::join(&[&hub], 32).await?;
    let victims: Vec<_> = (0..15).map(|number| format!("app{number}")).collect();
    let mut addons = addon(
        "network",
        json!({"owner": "net", "runbook": "https://wiki.example.com/net"}),
    );
    addons.extend(
        victims
            .iter()
            .map(|name| addon(name, json!({"dependsOn": ["Network"]}))),
    );
    hub.apply(&addons).await?;
    fleet.await_healthy(&hub).await?;
    printed(&hub, "silence app3 --for 1h --comment known --name noisy").await?;

    let first = Simulated::name(0);
    for victim in &victims {
        set(&fleet, 0..30, victim, State::Crashing).await;
    }
    hub.await_health("app0", &first, Degraded).await?;
    set(&fleet, 0..30, "network", State::Crashing).await;
    let is_whole = |root: &Notice| root.blocks.iter().map(|one| one.count).sum::<usize>() == 450;
    await_firing(&hub, |alerts| alerts.iter().any(is_whole)).await?;

    let verdict = hub.verdict("app3", &first).await?;
    assert_eq!(verdict.health, Degraded);
    assert_eq!(
        json!(verdict.muting),
        json!({"blockedBy": ["network"], "silencedBy": ["noisy"]})
    );
    let explained: FleetExplanation = hub.get("/api/v1/explain").await?;
    let root = &explained.items[0];
    assert_eq!(
        (root.addon.as_deref(), root.blocks.len(), root.guess),
        (Some("network"), 15, false)
    );
    assert!(
        explained.items[1..]
            .iter()
            .all(|victim| victim.blocked == 30)
    );
    assert_has(
        &printed(&hub, "status").await?,
        &["network is the root, and blocks 15 addons"],
    );
    let explanation = printed(&hub, &format!("explain --cluster {first}")).await?;
    assert_has(
        &explanation,
        &[
            "network is Degraded on 1 cluster",
            "Owner: net",
            "blocked by network",
        ],
    );
    assert_has(
        &hub.text("/metrics").await?,
        &[
            r#"vitals_addon_blocked_clusters{addon="app0"} 30"#,
            r#"vitals_addon_silenced_clusters{addon="app3"} 30"#,
            r#"vitals_silence_active{silence="noisy"} 1"#,
        ],
    );

    // The incident outlasts the hub, and the silence.
    let path = "/api/v1/history?since=1h";
    let open = hub.get::<FleetHistory>(path).await?.incidents;
    hub.delete("/api/v1/silences/noisy").await?;
    hub.restart().await?;
    for name in victims.iter().map(String::as_str).chain(["network"]) {
        set(&fleet, 0..30, name, State::Healthy).await;
    }
    fleet.await_healthy(&hub).await?;
    let ended = |notices: &Vec<Notice>| notices.iter().any(|n| n.status == AlertState::Resolved);
    let notices = await_notices(&webhook, ended).await?;
    assert!(
        notices.iter().all(|notice| notice.id == notices[0].id),
        "{notices:?}"
    );
    assert_eq!(notices[0].addon.as_deref(), Some("network"));

    let [incident] = &hub.get::<FleetHistory>(path).await?.incidents[..] else {
        panic!("{}", printed(&hub, "history").await?);
    };
    assert_eq!((incident.id, incident.start), (open[0].id, open[0].start));
    assert_eq!(
        (&*incident.root, incident.addons.len(), incident.count),
        ("network", 16, 30)
    );
    assert_eq!(
        incident.alerts.last().map(|last| &last.notice),
        notices.last()
    );
    assert_eq!(
        (
            &*incident.silences[0].name,
            &*incident.silences[0].created_by
        ),
        ("noisy", "admin")
    );
    let of_one: FleetHistory = hub.get(&format!("{path}&cluster={first}")).await?;
    assert_eq!((&of_one.incidents[0], of_one.addons.len()), (incident, 16));
    let untouched: FleetHistory = hub.get(&format!("{path}&cluster=sim-00031")).await?;
    assert_eq!(untouched.incidents, []);
    assert_has(
        &printed(&hub, &format!("history --cluster {first}")).await?,
        &[
            "16 addons on 30 clusters",
            "Root: network\n",
            "fired: network is Degraded",
            "noisy, by admin: known",
        ],
    );
    assert_eq!(hub.get::<Page<Notice>>("/api/v1/alerts").await?.items, []);
    assert_has(
        &printed(&hub, "get alerts --since 1h").await?,
        &["recovered", "it blocks"],
    );
    Ok(())
}

#[tokio::test]
async fn a_cycle_is_refused_within_a_file_and_across_two() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let [a, b] = [("a", "b"), ("b", "a")].map(|(name, on)| addon(name, json!({"dependsOn": [on]})));
    let apply = ["apply", "-f", "-"];
    let both = hub.cli_with_input(&apply, &format!("{a}{b}")).await?;
    assert_eq!(both.code, Some(2));
    assert_has(&both.stderr, &["<stdin>:2", "a -> b -> a"]);
    hub.apply(&a).await?;
    assert_has(
        &hub.cli_with_input(&apply, &b).await?.stderr,
        &["a -> b -> a"],
    );
    assert!(hub.text("/api/v1/addons/b").await.is_err());
    Ok(())
}

#[tokio::test]
async fn with_nothing_declared_what_failed_first_is_a_guess_at_the_root() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let fleet = Simulated::join(&[&hub], 4).await?;
    hub.apply(&(addon("api", json!({})) + &addon("zoo", json!({}))))
        .await?;
    fleet.await_healthy(&hub).await?;
    for (name, clusters) in [("zoo", 2), ("api", 3)] {
        set(&fleet, 0..clusters, name, State::Crashing).await;
        let counted = |fleet: &Fleet| fleet.counts.degraded as usize == clusters;
        let path = format!("/api/v1/fleet?addon={name}");
        eventually("failures", || hub.get(&path), counted).await?;
    }
    let explanation = printed(&hub, "explain").await?;
    assert_has(
        &explanation,
        &[
            "Healthy\n\nzoo is Degraded",
            "is a guess",
            "may follow from zoo",
        ],
    );
    assert_has(&printed(&hub, "status").await?, &["`vitals explain zoo`"]);
    Ok(())
}

#[tokio::test]
async fn an_alert_that_spreads_is_told_again_and_one_that_is_split_has_its_label() -> Result<()> {
    let (hub, webhook) = alerting(Engine::Sqlite.hub().await?.args(&["--alert-by=region"])).await?;
    let fleet = Simulated::join(&[&hub], 16).await?;
    hub.apply(&addon("web", json!({"severity": "Warning"})))
        .await?;
    fleet.await_healthy(&hub).await?;
    set(&fleet, 0..1, "web", State::Crashing).await;
    let first = await_notices(&webhook, |notices| notices.len() == 1)
        .await?
        .remove(0);
    assert_eq!(
        json!([first.labels, first.severity]),
        json!([{"region": "eu"}, "warning"])
    );

    set(&fleet, 0..16, "web", State::Crashing).await;
    await_firing(&hub, |alerts| {
        alerts.len() == 4 && alerts.iter().all(|one| one.count == 4)
    })
    .await?;
    let is_update = |notice: &Notice| notice.id == first.id && notice.update == Some(1);
    await_notices(&webhook, |notices| notices.iter().any(is_update))
        .await
        .map(drop)
}

#[tokio::test]
async fn an_addon_that_is_healthy_while_its_alert_fires_does_not_read_as_well() -> Result<()> {
    let start = |after| async move {
        Engine::Sqlite
            .hub()
            .await
            .map(|hub| hub.env("VITALS_ALERT_AFTER", after))
    };
    let hub = start("1s").await?.start().await?;
    let fleet = Simulated::join(&[&hub], 1).await?;
    hub.apply(&addon("web", json!({}))).await?;
    set(&fleet, 0..1, "web", State::Crashing).await;
    await_firing(&hub, |alerts| alerts.len() == 1).await?;
    // From here on, a recovery must last for longer than the test does.
    hub.process
        .restart_with(|command| _ = command.env("VITALS_ALERT_AFTER", "1h"))?;
    hub.await_ready().await?;
    set(&fleet, 0..1, "web", State::Healthy).await;
    hub.await_health("web", "sim-00000", Healthy).await?;
    for command in [
        "status",
        "status web",
        "status --cluster sim-00000",
        "explain",
        "explain web",
    ] {
        assert_has(
            &printed(&hub, command).await?,
            &["Still firing", "web is Degraded on sim-00000"],
        );
    }
    Ok(())
}
