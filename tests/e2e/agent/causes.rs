//! Faults on real controllers: the cause is named, and is what `vitals check` makes of the same objects.

use anyhow::Result;
use serde_json::json;
use vitals_common::verdict::{Health, Status, Verdict};
use vitals_lab::{Behaviour, eventually, workload};

use super::{
    site::{CLUSTER, Site, define, ladder},
    vitals,
};

/// Waits until the live verdict is that of `vitals check` on what `kubectl get` prints.
pub async fn same_as_offline(site: &Site, addon: &str, get: &[&str]) -> Result<()> {
    let timeless = |mut verdict: Verdict| {
        (verdict.addon, verdict.cluster, verdict.since) = Default::default();
        for resource in &mut verdict.resources {
            resource.since = None;
        }
        verdict
    };
    let both = || async {
        let objects = site
            .spoke
            .kubectl(&[&["get", "-ojson"], get].concat())
            .await?;
        let check = ["check", "-f", "-", "-o", "json"];
        let offline = vitals().run_with_input(&check, objects).await?.json()?;
        Ok([site.hub.verdict(addon, CLUSTER).await?, offline].map(timeless))
    };
    let equal = |[live, offline]: &[Verdict; 2]| live == offline;
    eventually("equal verdicts", both, equal).await.map(drop)
}

async fn expect(site: &Site, name: &str, health: Health, reason: &str) -> Result<Verdict> {
    site.reason(name, health, reason).await?;
    let selector = format!("-lapp={name}");
    same_as_offline(site, name, &["deployments,replicasets,pods", &selector]).await?;
    site.reason(name, health, reason).await
}

#[tokio::test]
async fn a_crash_a_missing_image_and_a_quota_are_named() -> Result<()> {
    let site = Site::start().await?;
    let spoke = &site.spoke;
    for name in ["crash", "missing"] {
        spoke.deploy(name, &format!("app:{name}"), 2).await?;
        site.hub.apply(&spoke.addon(name)).await?;
    }
    let crash = expect(&site, "crash", Health::Degraded, "CrashLoopBackOff").await?;
    let pod = crash.resources[0].pod.clone().unwrap_or_default();
    assert!(
        pod.name.starts_with("crash-") && pod.node.starts_with("node-"),
        "{pod:?}"
    );
    assert_eq!(
        (&*pod.container, &*pod.image, pod.exit_code),
        ("app", "app:crash", Some(1))
    );
    let missing = expect(&site, "missing", Health::Degraded, "ImagePullBackOff").await?;
    assert!(missing.message.contains("app:missing"), "{missing:?}");

    // The workload's counts stay as they are, so only the pods can tell.
    spoke.steer("crash", Behaviour::Oom);
    expect(&site, "crash", Health::Degraded, "OOMKilled").await?;

    let quota =
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "spec": {"hard": {"pods": "0"}}});
    let path = spoke.path("v1", "resourcequotas", "none");
    spoke.put(&path, &quota).await?;
    eventually(
        "a quota in force",
        || spoke.get(&path),
        |quota| quota["status"]["used"].is_object(),
    )
    .await?;
    spoke.deploy("quota", "app:1", 3).await?;
    site.hub.apply(&spoke.addon("quota")).await?;
    let refused = expect(&site, "quota", Health::Degraded, "FailedCreate").await?;
    assert!(refused.message.contains("exceeded quota"), "{refused:?}");
    assert_eq!(ladder(&refused), [Status::False; 3]);
    Ok(())
}

#[tokio::test]
async fn a_bad_upgrade_still_serves_and_a_rollback_mends_it() -> Result<()> {
    let site = Site::start().await?;
    let healthy = site.healthy_deployment("api", 3).await?;
    site.spoke.set_image("api", "app:2-crash").await?;
    let broken = expect(&site, "api", Health::Degraded, "CrashLoopBackOff").await?;
    assert_eq!(
        ladder(&broken),
        [Status::True, Status::False, Status::False]
    );
    assert!(broken.message.contains("0 of 3 updated pods"), "{broken:?}");

    // A new agent must have the pods' evidence before it says anything.
    let mark = site.mark("api").await?;
    site.agent.process.restart()?;
    site.refresh("api").await?;
    assert_eq!(site.healths_since("api", mark).await?, []);

    site.spoke
        .kubectl(&["rollout", "undo", "deployment/api"])
        .await?;
    let mended = expect(&site, "api", Health::Healthy, &healthy.reason).await?;
    assert_eq!(mended.resources[0].feedback["Images"], json!(["app:1"]));
    Ok(())
}

#[tokio::test]
async fn each_of_many_broken_workloads_gets_its_own_cause() -> Result<()> {
    let site = Site::start().await?;
    let faults = [
        ("crash", "CrashLoopBackOff"),
        ("missing", "ImagePullBackOff"),
    ];
    site.probe("all", json!({"resource": "deployments", "name": "*"}))
        .await?;
    for n in 0..8 {
        let image = format!("app:{}", faults[n % 2].0);
        site.spoke.deploy(&format!("w{n}"), &image, 1).await?;
    }
    site.verdict("all", |verdict| {
        let reasons = verdict.resources.iter().map(|resource| &resource.reason);
        reasons.eq((0..8).map(|n| faults[n % 2].1))
    })
    .await?;
    Ok(())
}

#[tokio::test]
async fn clocks_run_out_and_a_hub_restart_resets_neither() -> Result<()> {
    let site = Site::start().await?;
    let spoke = &site.spoke;
    spoke
        .put_workload(&workload("StatefulSet", "stuck", "app:never-ready", 2))
        .await?;
    let mut unplaced = workload("Deployment", "unplaced", "app:1", 1);
    unplaced["spec"]["template"]["spec"]["nodeSelector"] = json!({"no": "such-node"});
    spoke.put_workload(&unplaced).await?;
    let limit = async |span: &str| {
        for (name, field) in [("stuck", "progressDeadline"), ("unplaced", "tolerance")] {
            let probe =
                json!({"namespace": spoke.namespace, "selector": {"matchLabels": {"app": name}}});
            define(&site.hub, name, json!({field: span, "probes": [probe]})).await?;
        }
        anyhow::Ok(())
    };
    limit("5m").await?;
    // Until its controller has counted the pod, a workload has progress left to make.
    for name in ["stuck", "unplaced"] {
        site.verdict(name, |v| {
            v.health == Health::Progressing && v.resources[0].feedback["UpdatedReplicas"] == 1
        })
        .await?;
    }
    site.reason("unplaced", Health::Progressing, "Unschedulable")
        .await?;

    limit("3s").await?;
    let stuck = site.reason("stuck", Health::Degraded, "Stalled").await?;
    let unplaced = site
        .reason("unplaced", Health::Degraded, "Unschedulable")
        .await?;

    // A clock that began again would read Progressing for a while, and history would show it.
    let marks = [site.mark("stuck").await?, site.mark("unplaced").await?];
    site.hub.restart().await?;
    site.healthy_deployment("proof-of-a-new-snapshot", 0)
        .await?;
    for (before, mark) in [stuck, unplaced].into_iter().zip(marks) {
        let after = site.health(&before.addon, Health::Degraded).await?;
        let healths = site.healths_since(&before.addon, mark).await?;
        assert_eq!(
            (healths, after.since),
            (vec![], before.since),
            "{before:?}\n{after:?}"
        );
    }
    Ok(())
}
