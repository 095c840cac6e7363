//! Leases, the controller manager and CronJobs: faults in which nothing happens.

use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use serde_json::{Value, json};
use vitals_common::verdict::Health;
use vitals_lab::{Behaviour, Proxy, Spoke, Webhook, eventually};

use super::{IMPATIENT, PATIENT, from_now};
use crate::{
    agent::site::{CLUSTER, Site},
    vitals,
};

#[tokio::test]
async fn a_lease_is_timed_by_the_agent_which_sends_no_renewals() -> Result<()> {
    let (spoke, hub) = (
        Spoke::shared().await?,
        vitals().hub().grace("60s").start().await?,
    );
    let proxy = Proxy::start(&[hub.agent_address()])?;
    let token = hub.join_token(CLUSTER, &[]).await?;
    let agent = vitals().agent_with(&token, spoke.kubeconfig(), |command| {
        command.args(["--hub", &proxy.address().to_string()]);
    })?;
    let site = Site { spoke, hub, agent };

    // Its holder's clock is a day behind.
    site.renew("skewed", "a", 300, -86_400).await?;
    site.healthy("skewed", PATIENT, &["leases/skewed"]).await?;
    let (mark, before) = (site.mark("skewed").await?, proxy.bytes_sent());
    for _ in 0..60 {
        site.renew("skewed", "a", 300, -86_400).await?;
    }
    site.refresh("skewed").await?;
    let sent = proxy.bytes_sent() - before;
    assert!(sent < 1_000, "{sent}");

    site.renew("skewed", "", 1, 0).await?;
    site.reason("skewed", Health::Progressing, "LeaseExpired")
        .await?;
    site.renew("skewed", "b", 300, 0).await?;
    assert!(
        site.stayed_quiet("skewed", mark)
            .await?
            .message
            .ends_with("b holds it")
    );

    // This one's is a day ahead, so its last renewal still lies in the future.
    site.renew("leader", "a", 300, 86_400).await?;
    site.healthy("leader", IMPATIENT, &["leases/leader"])
        .await?;
    site.renew("leader", "a", 2, 86_400).await?;
    site.degraded(
        "leader",
        "LeaseExpired",
        "its holder a has not renewed it for 2s",
    )
    .await?;
    let waited = site.hub.cli(&["wait", "leader", "--timeout", "3s"]).await?;
    assert_eq!(waited.code, Some(1), "{waited:?}");
    site.renew("leader", "b", 300, 0).await?;
    site.health("leader", Health::Healthy).await.map(drop)
}

#[tokio::test]
async fn a_dead_controller_manager_is_one_alert_and_a_handover_is_none() -> Result<()> {
    let (spoke, webhook) = (
        Spoke::private().await?,
        Webhook::start(StatusCode::OK).await?,
    );
    let flags = ["--alert-after=1s", "--webhook-url", &webhook.url];
    let hub = vitals().hub().grace("60s").args(&flags).start().await?;
    let agent = hub.attach(CLUSTER, &[], spoke.kubeconfig()).await?;
    let site = Site { spoke, hub, agent };
    let holder = async |other_than: &Value| {
        let path =
            "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager";
        let is_new = |lease: &Value| lease["spec"]["holderIdentity"] != *other_than;
        let mut lease = eventually("a leader", || site.spoke.get(path), is_new).await?;
        anyhow::Ok(lease["spec"]["holderIdentity"].take())
    };
    let first = site.spoke.plane.controller_manager_candidate()?;
    let leader = holder(&Value::Null).await?;
    let second = site.spoke.plane.controller_manager_candidate()?;
    for name in ["dns", "web"] {
        site.healthy_deployment(name, 1).await?;
    }

    let mark = site.mark("web").await?;
    second.await_log("to acquire leader lease").await?;
    first.kill()?;
    holder(&leader).await?;
    site.stayed_quiet("web", mark).await?;

    second.kill()?;
    for name in ["dns", "web"] {
        site.reason(name, Health::Unknown, "ControllersStopped")
            .await?;
    }
    let notices = |count| {
        eventually(
            "notices",
            || async { Ok(webhook.taken()) },
            move |all| all.len() >= count,
        )
    };
    notices(1).await?;
    assert_eq!(
        site.hub
            .metric("vitals_cluster_controllers_stopped")
            .await?,
        1.0
    );

    // An agent that first sees the Lease when it is long dead must not begin with Healthy.
    let mark = site.mark("web").await?;
    site.agent.process.restart()?;
    let waited = site.hub.cli(&["wait", "web", "--timeout", "8s"]).await?;
    assert_eq!(waited.code, Some(1), "{waited:?}");
    assert_eq!(site.healths_since("web", mark).await?, []);

    first.restart()?;
    site.health("web", Health::Healthy).await?;
    let told = notices(2).await?;
    let told: Vec<_> = told
        .iter()
        .map(|notice| json!([notice["name"], notice["status"], notice["clusters"]]))
        .collect();
    assert_eq!(
        told,
        ["firing", "resolved"].map(|status| json!(["VitalsControllersStopped", status, [CLUSTER]]))
    );
    Ok(())
}

#[tokio::test]
async fn a_run_that_never_starts_or_never_ends_is_a_fault_and_one_that_is_not_due_is_none()
-> Result<()> {
    const YEARLY: &str = "0 0 1 1 *";
    let site = Site::start().await?;
    let spoke = &site.spoke;
    let pod =
        json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "backup:1"}]});
    let spec = json!({"schedule": YEARLY, "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    let path = spoke.path("batch/v1", "cronjobs", "backup");
    spoke
        .put(
            &path,
            &json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": spec}),
        )
        .await?;
    site.healthy("backup", IMPATIENT, &["cj/backup"]).await?;
    let change = async |spec: Value| spoke.patch(&path, &json!({"spec": spec})).await;

    let mark = site.mark("backup").await?;
    change(json!({"suspend": true})).await?;
    let long_ago = from_now(-800 * 86_400);
    let status = json!({"status": {"lastScheduleTime": long_ago, "lastSuccessfulTime": long_ago + Duration::from_secs(60)}});
    spoke.patch(&format!("{path}/status"), &status).await?;
    assert_eq!(site.stayed_quiet("backup", mark).await?.reason, "Suspended");

    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "spec": {"hard": {"count/jobs.batch": "0"}}});
    let quota_path = spoke.path("v1", "resourcequotas", "no-jobs");
    spoke.put(&quota_path, &quota).await?;
    eventually(
        "a quota in force",
        || spoke.get(&quota_path),
        |quota| quota["status"]["used"].is_object(),
    )
    .await?;
    change(json!({"suspend": false})).await?;
    site.degraded(
        "backup",
        "MissedSchedule",
        "-01-01T00:00:00Z has not started",
    )
    .await?;

    spoke.steer_image("backup:1", Behaviour::NeverReady);
    spoke.delete(&quota_path).await?;
    site.reason("backup", Health::Healthy, "Running").await?;

    // By this schedule, many runs have come due since the one of New Year's Day began.
    change(json!({"schedule": "* * * * *"})).await?;
    site.degraded("backup", "RunOverdue", "is still going")
        .await?;
    change(json!({"schedule": YEARLY})).await?;
    spoke.steer_image("backup:1", Behaviour::Ok);
    site.reason("backup", Health::Healthy, "Scheduled")
        .await
        .map(drop)
}
