//! Restarts, Events, nodes and too few pods.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::verdict::{Health, Status};
use vitals_lab::{Behaviour, Spoke, eventually, workload};

use super::{IMPATIENT, PATIENT, from_now, warnings};
use crate::agent::{
    causes::same_as_offline,
    site::{Site, define, ladder},
};

/// The one pod of `app`, once its status `holds`.
async fn pod_of(spoke: &Spoke, app: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    let path = format!("{}?labelSelector=app%3D{app}", spoke.path("v1", "pods", ""));
    let is_it = |list: &Value| {
        list["items"][1].is_null() && holds(&list["items"][0]["status"]["containerStatuses"][0])
    };
    Ok(eventually("a pod", || spoke.get(&path), is_it).await?["items"][0].take())
}

async fn tell(spoke: &Spoke, pod: &Value, reason: &str, message: &str) -> Result<()> {
    let metadata = &pod["metadata"];
    let about = json!({"kind": "Pod", "namespace": spoke.namespace, "name": metadata["name"], "uid": metadata["uid"]});
    let event = json!({
        "metadata": {"generateName": "pod-"}, "involvedObject": about,
        "type": "Warning", "reason": reason, "message": message, "lastTimestamp": from_now(0),
    });
    spoke
        .post(&spoke.path("v1", "events", ""), &event)
        .await
        .map(drop)
}

#[tokio::test]
async fn a_pod_that_is_up_between_crashes_fails_the_gate_until_it_has_lasted() -> Result<()> {
    let site = Site::start().await?;
    let spoke = &site.spoke;
    spoke.deploy("web", "app:1", 1).await?;
    site.healthy("web", PATIENT, &["deploy/web"]).await?;
    let pod = pod_of(spoke, "web", |status| status["ready"] == true).await?;
    let name = pod["metadata"]["name"].as_str().unwrap_or_default();
    site.healthy("pod", PATIENT, &[&format!("pods/{name}")])
        .await?;
    let crashed = async |seconds_ago: i64| {
        let mut status = pod["status"]["containerStatuses"][0].clone();
        let time = from_now(-seconds_ago);
        status["restartCount"] = json!(10);
        status["state"] = json!({"running": {"startedAt": time}});
        status["lastState"] = json!({"terminated": {"exitCode": 2, "startedAt": from_now(-seconds_ago - 300), "finishedAt": time}});
        let path = spoke.path("v1", "pods", &format!("{name}/status"));
        spoke
            .patch(&path, &json!({"status": {"containerStatuses": [status]}}))
            .await
    };

    let mark = site.mark("web").await?;
    crashed(30 * 86_400).await?;
    site.stayed_quiet("web", mark).await?;

    crashed(0).await?;
    for addon in ["web", "pod"] {
        let verdict = site
            .degraded(
                addon,
                "Restarting",
                "restarted 10 times, and last exited with code 2",
            )
            .await?;
        assert_eq!(
            ladder(&verdict),
            [Status::True, Status::False, Status::False]
        );
    }
    same_as_offline(&site, "web", &["deployments,replicasets,pods"]).await?;
    let waited = site.hub.cli(&["wait", "web", "--timeout", "3s"]).await?;
    assert_eq!(waited.code, Some(1), "{waited:?}");

    // Twice five minutes, and one more, have nearly passed. Nothing is sent when they have.
    crashed(660 - 4).await?;
    site.reason("web", Health::Healthy, "Settled").await?;
    site.reason("pod", Health::Healthy, "Ready").await.map(drop)
}

#[tokio::test]
async fn events_name_what_keeps_a_pod_unready_and_a_rollout_with_them_is_quiet() -> Result<()> {
    let site = Site::start().await?;
    let spoke = &site.spoke;
    for (name, behaviour, event, reason) in [
        ("mount", Behaviour::Creating, "FailedMount", "FailedMount"),
        (
            "attach",
            Behaviour::Creating,
            "FailedAttachVolume",
            "FailedAttachVolume",
        ),
        (
            "sandbox",
            Behaviour::Creating,
            "FailedCreatePodSandBox",
            "FailedCreatePodSandBox",
        ),
        ("probe", Behaviour::NeverReady, "Unhealthy", "ProbeFailing"),
    ] {
        spoke.deploy(name, "app:1", 1).await?;
        site.healthy(name, IMPATIENT, &[&format!("deploy/{name}")])
            .await?;
        spoke.steer(name, behaviour);
        let pod = pod_of(spoke, name, |status| status["ready"] == false).await?;
        tell(spoke, &pod, event, "what the kubelet saw").await?;
        site.degraded(name, reason, "what the kubelet saw").await?;
        spoke.unsteer(name);
        site.health(name, Health::Healthy).await?;
    }

    spoke
        .put_workload(&workload("StatefulSet", "rolling", "app:1", 1))
        .await?;
    site.healthy("rolling", PATIENT, &["sts/rolling"]).await?;
    let mark = site.mark("rolling").await?;
    spoke.steer_image("app:2", Behaviour::NeverReady);
    spoke
        .put_workload(&workload("StatefulSet", "rolling", "app:2", 1))
        .await?;
    let pod = pod_of(spoke, "rolling", |status| status["image"] == "app:2").await?;
    tell(
        spoke,
        &pod,
        "Unhealthy",
        "Readiness probe failed: connection refused",
    )
    .await?;
    site.reason("rolling", Health::Progressing, "ProbeFailing")
        .await?;
    spoke.steer_image("app:2", Behaviour::Ok);
    site.stayed_quiet("rolling", mark).await.map(drop)
}

#[tokio::test]
async fn lost_nodes_are_the_cause_and_a_daemon_set_does_not_hide_them() -> Result<()> {
    let spoke = Spoke::private().await?;
    let site = Site::on(&spoke, spoke.kubeconfig(), "60s").await?;
    let mut pinned = workload("Deployment", "pinned", "app:1", 1);
    pinned["spec"]["template"]["spec"]["nodeName"] = json!("node-1");
    spoke.put_workload(&pinned).await?;
    spoke
        .put_workload(&workload("DaemonSet", "everywhere", "app:1", 0))
        .await?;
    site.healthy("pinned", IMPATIENT, &["deploy/pinned"])
        .await?;
    site.healthy("everywhere", IMPATIENT, &["ds/everywhere"])
        .await?;
    // What the node controller does, which the lab leaves out.
    let set = async |node: &str, ready: &str, taint: Option<&str>| {
        let conditions = json!([{"type": "Ready", "status": ready}]);
        spoke
            .patch(
                &format!("/api/v1/nodes/{node}/status"),
                &json!({"status": {"conditions": conditions}}),
            )
            .await?;
        let taints = Vec::from_iter(taint.map(|key| json!({"key": key, "effect": "NoSchedule"})));
        spoke
            .patch(
                &format!("/api/v1/nodes/{node}"),
                &json!({"spec": {"taints": taints}}),
            )
            .await?;
        // A taint alone does not wake the DaemonSet's controller. A pod that turns unready would.
        let touched = json!({"metadata": {"annotations": {node: format!("{ready} {taint:?}")}}});
        spoke
            .patch(&spoke.path("apps/v1", "daemonsets", "everywhere"), &touched)
            .await
    };
    let counts = |nodes: u32| {
        site.verdict("everywhere", move |v| {
            v.health == Health::Healthy
                && v.resources[0].feedback["DesiredNumberScheduled"] == nodes
        })
    };

    set("node-1", "True", Some("reserved")).await?;
    assert_eq!(warnings(&counts(1).await?), [""; 0]);

    let unreachable = Some("node.kubernetes.io/unreachable");
    set("node-1", "Unknown", unreachable).await?;
    spoke.steer("pinned", Behaviour::NeverReady);
    site.degraded("pinned", "NodeNotReady", "node node-1")
        .await?;
    site.verdict("everywhere", |v| {
        v.health == Health::Healthy && warnings(v) == ["NodeNotReady"]
    })
    .await?;
    set("node-2", "Unknown", unreachable).await?;
    site.degraded("everywhere", "NodeNotReady", "no pod of it is left")
        .await?;

    spoke.unsteer("pinned");
    for node in ["node-1", "node-2"] {
        set(node, "True", None).await?;
    }
    assert_eq!(warnings(&counts(2).await?), [""; 0]);
    site.health("pinned", Health::Healthy).await.map(drop)
}

#[tokio::test]
async fn what_is_scaled_to_zero_warns_and_fails_only_with_a_minimum() -> Result<()> {
    let site = Site::start().await?;
    let spoke = &site.spoke;
    spoke.deploy("dns", "app:1", 2).await?;
    site.service("dns").await?;
    site.healthy("optional", PATIENT, &["deploy/dns", "svc/dns"])
        .await?;
    site.healthy("service-alone", IMPATIENT, &["svc/dns"])
        .await?;
    let probe =
        json!({"resource": "deploy", "namespace": spoke.namespace, "name": "dns", "minReady": 1});
    define(&site.hub, "essential", json!({"probes": [probe]})).await?;
    site.health("essential", Health::Healthy).await?;

    let mark = site.mark("optional").await?;
    spoke.scale("dns", 0).await?;
    let below = site
        .degraded("essential", "BelowMinimum", "it wants 0 pods")
        .await?;
    assert_eq!(ladder(&below), [Status::False; 3]);
    site.degraded("service-alone", "NoEndpoints", "port 443")
        .await?;
    assert_eq!(
        warnings(&site.stayed_quiet("optional", mark).await?),
        ["ScaledToZero"]
    );

    spoke.steer("dns", Behaviour::NeverReady);
    spoke.scale("dns", 1).await?;
    site.reason("essential", Health::Progressing, "BelowMinimum")
        .await?;
    spoke.unsteer("dns");
    site.health("essential", Health::Healthy).await?;
    assert_eq!(
        warnings(&site.stayed_quiet("optional", mark).await?),
        [""; 0]
    );
    Ok(())
}
