//! The images that pods really run, on a real API server.

use anyhow::Result;
use serde_json::json;
use vitals_common::{
    api::{Explanation, FleetHistory, History, Page, VersionView},
    verdict::Health,
};
use vitals_lab::{Hub, Spoke, eventually, workload};

use crate::{assert_has, housekeeping::names, vitals};

/// Waits for images with their health, such as `web:1 Healthy, db:1 Healthy`.
async fn await_versions(hub: &Hub, expected: &str) -> Result<()> {
    let read = || async {
        let page: Page<VersionView> = hub.get("/api/v1/versions?addon=shop").await?;
        let tell = |row: &VersionView| format!("{} {}", row.image, row.counts.worst().unwrap());
        Ok(Vec::from_iter(page.items.iter().map(tell)).join(", "))
    };
    eventually(expected, read, |found| found == expected)
        .await
        .map(drop)
}

#[tokio::test]
async fn versions_are_those_of_the_pods_and_a_failure_names_its_upgrade() -> Result<()> {
    let (spoke, hub) = (
        Spoke::shared().await?,
        vitals().hub().grace("10m").start().await?,
    );
    let _agent = hub
        .attach("one", &[("region", "eu")], spoke.kubeconfig())
        .await?;
    spoke.deploy("web", "web:2.0", 3).await?;
    let mut database = workload("StatefulSet", "db", "db:1", 1);
    database["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    spoke.put_workload(&database).await?;
    let spec = json!({"probes": [{"namespace": spoke.namespace, "name": "*"}]});
    let addon = json!({"apiVersion": "vitals.dev/v1", "kind": "Addon", "metadata": {"name": "shop"}, "spec": spec});
    spoke.kubectl(&["rollout", "status", "deploy/web"]).await?;
    spoke
        .kubectl(&["wait", "--for=jsonpath={.status.readyReplicas}=1", "sts/db"])
        .await?;
    hub.apply(&addon.to_string()).await?;
    await_versions(&hub, "db:1 Healthy, web:2.0 Healthy").await?;

    // Neither makes a pod of the new image.
    spoke.kubectl(&["rollout", "pause", "deploy/web"]).await?;
    spoke.set_image("web", "web:2.2-crash").await?;
    spoke.kubectl(&["set", "image", "sts/db", "*=db:2"]).await?;
    let has_new_template = |verdict: &vitals_common::verdict::Verdict| {
        verdict.health == Health::Suspended
            && verdict
                .resources
                .iter()
                .any(|one| one.feedback["Images"] == json!(["db:2"]))
    };
    hub.await_verdict("shop", "one", has_new_template).await?;
    await_versions(&hub, "db:1 Healthy, web:2.0 Suspended").await?;

    let mut events = hub.events(None).await?;
    spoke.kubectl(&["rollout", "resume", "deploy/web"]).await?;
    await_versions(
        &hub,
        "db:1 Healthy, web:2.0 Degraded, web:2.2-crash Degraded",
    )
    .await?;
    let change = events.image_change().await?;
    assert_eq!(
        (change.from.as_deref(), &*change.to),
        (Some("web:2.0"), "web:2.2-crash")
    );
    assert_has(
        &hub.printed("explain shop").await?,
        &["it began with the upgrade from web:2.0 to web:2.2-crash"],
    );
    let explanation: Explanation = hub.get("/api/v1/addons/shop/explain").await?;
    assert_eq!(
        (
            &*explanation.versions[0].image,
            explanation.versions[0].counts.healthy
        ),
        ("db:1", 1)
    );
    let table = hub.printed("versions shop --by region").await?;
    assert_has(&table, &["REGION", "web:2.2-crash  eu      1 Degraded"]);

    spoke.set_image("web", "web:2.0").await?;
    hub.await_health("shop", "one", Health::Healthy).await?;
    await_versions(&hub, "db:1 Healthy, web:2.0 Healthy").await?;
    let history: History = hub.get("/api/v1/addons/shop/history").await?;
    let changes: Vec<_> = history
        .image_changes
        .iter()
        .map(|change| &*change.to)
        .collect();
    assert_eq!(changes, ["web:2.2-crash", "web:2.0"]);
    assert_eq!(history.transitions[0].images, ["db:1", "web:2.0"]);
    assert_eq!(history.incidents[0].images, ["web:2.0", "web:2.2-crash"]);
    assert!(
        (1..)
            .zip(&history.transitions)
            .all(|(id, row)| row.id == id),
        "ids have no holes"
    );
    let fleet: FleetHistory = hub.get("/api/v1/history").await?;
    assert_eq!(
        fleet.incidents[0].addons[0].images,
        ["web:2.0", "web:2.2-crash"]
    );
    assert_has(&hub.printed("history shop").await?, &["IMAGE CHANGE"]);
    // A reader that resumes gets the changes that it missed.
    assert_eq!(hub.events(Some(1)).await?.image_change().await?, change);

    let status = hub.cluster("one").await?.status;
    let minor = Vec::from_iter(status.kubernetes_version.split('.').take(2)).join(".");
    for (selector, found) in [
        (format!("kubernetes-version={minor}"), "one"),
        (format!("kubernetes-version={minor}9"), ""),
        (
            format!("agent-version={}", env!("CARGO_PKG_VERSION")),
            "one",
        ),
        (format!("agent-version!={}", env!("CARGO_PKG_VERSION")), ""),
    ] {
        assert_eq!(
            names(&hub, &format!("clusters?selector=vitals.dev/{selector}")).await?,
            found,
            "{selector}"
        );
    }
    let info = format!(
        r#"vitals_cluster_info{{cluster="one",kubernetes_version="{}",agent_version="{}"}}"#,
        status.kubernetes_version, status.agent_version
    );
    assert_has(&hub.text("/metrics").await?, &[&info]);
    let own = vitals().run(&["version"]).await?.success()?;
    assert_eq!(
        hub.printed("version").await? + "\n",
        own.clone() + &own.replace("Client", "Hub")
    );
    Ok(())
}
