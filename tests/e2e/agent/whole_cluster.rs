//! What would disturb the tests that share a cluster. These steps take turns on one of their own.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::{
    api::Connection,
    verdict::{Health, Status},
};
use vitals_lab::{Behaviour, Spoke, workload};

use super::{
    site::{CLUSTER, Site, crd, crd_path, ladder, put_custom},
    staleness::{GRACE, goes_stale_then_unknown_and_recovers},
    vitals,
};

#[tokio::test]
async fn nodes_kinds_and_the_api_server_come_and_go() -> Result<()> {
    let spoke = Spoke::private().await?;
    let site = a_rebuilt_cluster_needs_replace_and_keeps_its_history(&spoke).await?;
    a_daemon_set_is_available_once_observed_and_stays_so_as_a_node_joins(&site).await?;
    open_kruise_kinds_are_workloads(&site).await?;
    a_broken_aggregated_api_spoils_only_its_own_group(&site).await?;
    drop(site);

    let site = Site::on(&spoke, spoke.kubeconfig(), GRACE).await?;
    let api_server = &spoke.plane.api_server;
    goes_stale_then_unknown_and_recovers(&site, || api_server.freeze(), || api_server.thaw())
        .await?;

    // A watch that breaks with its API server is staleness too, and no fault of one probe.
    api_server.kill()?;
    let stale = site.hub.await_verdict("web", CLUSTER, |v| v.stale).await?;
    assert_eq!(stale.health, Health::Healthy);
    spoke.plane.restart_api_server().await?;
    spoke
        .delete(&spoke.path("apps/v1", "deployments", "web"))
        .await?;
    site.reason("web", Health::Missing, "NotFound")
        .await
        .map(drop)
}

async fn a_rebuilt_cluster_needs_replace_and_keeps_its_history(rebuilt: &Spoke) -> Result<Site> {
    let old = Site::start().await?;
    old.healthy_deployment("before", 0).await?;
    let (hub, kubeconfig) = (&old.hub, rebuilt.kubeconfig());
    let plain = vitals().agent(&hub.join_token(CLUSTER, &[]).await?, kubeconfig)?;
    let refused = plain.process.wait().await?;
    assert_eq!(refused.code, Some(3));
    assert!(refused.stderr.contains("--replace"), "{}", refused.stderr);

    let token = hub
        .cli(&["join-token", CLUSTER, "--replace"])
        .await?
        .success()?;
    let agent = vitals().agent(&token, kubeconfig)?;
    assert_eq!(old.agent.process.wait().await?.code, Some(3));
    hub.await_connection(CLUSTER, Connection::Connected).await?;
    let mut site = Site {
        spoke: rebuilt.clone(),
        hub: old.hub,
        agent,
    };
    site.health("before", Health::Missing).await?;
    assert!(
        site.healths_since("before", 0)
            .await?
            .contains(&Health::Healthy)
    );

    // So too for an identity that outlives its cluster: here it moves to the old one, and back.
    for (spoke, health) in [(&old.spoke, Health::Healthy), (rebuilt, Health::Missing)] {
        let denied = vitals().agent_after(&site.agent, "", spoke.kubeconfig())?;
        denied.process.await_log("--replace").await?;
        let token = site.hub.cli(&["join-token", CLUSTER, "--replace"]).await?;
        site.agent = vitals().agent_after(&denied, &token.success()?, spoke.kubeconfig())?;
        site.health("before", health).await?;
    }
    Ok(site)
}

async fn a_daemon_set_is_available_once_observed_and_stays_so_as_a_node_joins(
    site: &Site,
) -> Result<()> {
    let spoke = &site.spoke;
    spoke.plane.controllers[0].freeze()?;
    spoke
        .put_workload(&workload("DaemonSet", "logs", "app:1", 0))
        .await?;
    site.hub.apply(&spoke.addon("logs")).await?;
    let unseen = site.health("logs", Health::Progressing).await?;
    assert_eq!(unseen.resources[0].feedback["DesiredNumberScheduled"], 0);
    assert_eq!(ladder(&unseen)[0], Status::False);
    spoke.plane.controllers[0].thaw()?;
    let settled = site.health("logs", Health::Healthy).await?;
    assert_eq!(settled.resources[0].feedback["NumberReady"], 2);
    assert_eq!(ladder(&settled)[0], Status::True);

    // The pods that run are held as they are, and the new node's is slow to start.
    let pods = spoke
        .kubectl(&["get", "pods", "-lapp=logs", "-oname"])
        .await?;
    for pod in pods.lines() {
        spoke.steer(pod.trim_start_matches("pod/"), Behaviour::Ok);
    }
    spoke.steer("logs", Behaviour::NeverReady);
    spoke.add_node("node-3").await?;
    let joining = site
        .verdict("logs", |v| {
            v.resources[0].feedback["DesiredNumberScheduled"] == 3
        })
        .await?;
    assert_eq!(joining.resources[0].feedback["NumberReady"], 2);
    assert_eq!(
        (joining.health, ladder(&joining)[0]),
        (Health::Progressing, Status::True)
    );
    spoke.unsteer("logs");
    site.health("logs", Health::Healthy).await.map(drop)
}

async fn open_kruise_kinds_are_workloads(site: &Site) -> Result<()> {
    let spoke = &site.spoke;
    site.hub.apply(&spoke.addon("kruise")).await?;
    site.health("kruise", Health::Missing).await?;
    let status = json!({
        "observedGeneration": 99,
        "replicas": 1, "readyReplicas": 1, "availableReplicas": 1, "updatedReplicas": 1, "updatedReadyReplicas": 1,
        "desiredNumberScheduled": 1, "numberReady": 1, "numberAvailable": 1, "updatedNumberScheduled": 1,
    });
    let mut clone_set = String::new();
    for kind in ["DaemonSet", "StatefulSet", "CloneSet"] {
        let definition = crd("apps.kruise.io", kind, &[("v1alpha1", true)]);
        spoke.put(&crd_path(&definition), &definition).await?;
        let mut object = workload(kind, "kruise", "app:1", 1);
        object["status"] = status.clone();
        clone_set = put_custom(spoke, &definition, "kruise", object).await?;
    }
    site.verdict("kruise", |v| {
        v.health == Health::Healthy && v.resources.len() == 3
    })
    .await?;

    let annotate = async |value: Value| {
        let patch =
            json!({"metadata": {"annotations": {"rollouts.kruise.io/in-progressing": value}}});
        spoke.patch(&clone_set, &patch).await
    };
    let owner = annotate(json!(r#"{"rolloutName": "canary"}"#)).await?;
    let labels = json!({"app": "kruise", "apps.kruise.io/rollout-id": "r-17", "apps.kruise.io/rollout-batch-id": "2"});
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": "CloneSet", "name": "kruise", "uid": owner["metadata"]["uid"], "controller": true});
    let pod = json!({
        "metadata": {"name": "kruise-1", "labels": labels, "ownerReferences": [reference]},
        "spec": owner["spec"]["template"]["spec"],
    });
    spoke.post(&spoke.path("v1", "pods", ""), &pod).await?;
    let rolling = site
        .verdict("kruise", |v| v.message.contains("r-17"))
        .await?;
    assert_eq!(
        (rolling.health, &*rolling.reason),
        (Health::Progressing, "RolloutInProgress")
    );
    assert!(rolling.message.contains("canary"), "{rolling:?}");
    annotate(Value::Null).await?;
    site.health("kruise", Health::Healthy).await.map(drop)
}

async fn a_broken_aggregated_api_spoils_only_its_own_group(site: &Site) -> Result<()> {
    let path = "/apis/apiregistration.k8s.io/v1/apiservices/v1.metrics.example.com";
    let service = json!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "spec": {
            "group": "metrics.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": "lab", "name": "absent"}, "insecureSkipTLSVerify": true,
        },
    });
    site.spoke.put(path, &service).await?;
    let group = "metrics.example.com";
    vitals_lab::eventually(
        "the group to be listed",
        || site.spoke.get("/apis/metrics.example.com"),
        |_| true,
    )
    .await?;
    site.probe(
        "metrics",
        json!({"group": group, "kind": "Gauge", "name": "g"}),
    )
    .await?;
    site.reason("metrics", Health::Unknown, "Unreachable")
        .await?;
    site.healthy_deployment("beside", 1).await?;
    site.refresh("beside").await?;
    assert!(
        !site
            .healths_since("metrics", 0)
            .await?
            .contains(&Health::Missing)
    );

    site.spoke.delete(path).await?;
    site.reason("metrics", Health::Missing, "KindNotServed")
        .await
        .map(drop)
}
