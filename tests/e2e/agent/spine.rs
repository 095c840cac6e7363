//! Probe fields go down, feedback comes up, and the hub judges it.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::{
    api::{Connection, Page, ProbeFieldView},
    verdict::{Health, Status},
};
use vitals_lab::{Behaviour, Hub, Port, Process, Spoke, eventually, scratch, workload};

use super::{
    site::{CLUSTER, Site, apply, define, ladder, names},
    vitals,
};

#[tokio::test]
async fn a_deployment_is_available_while_it_serves_or_is_not_wanted() -> Result<()> {
    let site = Site::start().await?;
    let spoke = &site.spoke;
    let healthy = site.healthy_deployment("web", 3).await?;
    assert_eq!(ladder(&healthy), [Status::True; 3]);
    assert_eq!(healthy.resources[0].feedback["ReadyReplicas"], 3);

    spoke.steer("web", Behaviour::NeverReady);
    let down = site
        .verdict("web", |v| ladder(v)[0] == Status::False)
        .await?;
    assert!(down.conditions[0].message.contains("0 of 3"), "{down:?}");
    assert_eq!(down.resources[0].feedback["ReadyReplicas"], 0);
    let object = spoke
        .get(&spoke.path("apps/v1", "deployments", "web"))
        .await?;
    assert_eq!(object["status"].get("readyReplicas"), None);

    spoke.unsteer("web");
    site.verdict("web", |v| ladder(v) == [Status::True; 3])
        .await?;

    spoke.scale("web", 0).await?;
    site.verdict("web", |v| {
        v.resources[0].feedback["Replicas"] == 0 && ladder(v) == [Status::True; 3]
    })
    .await?;

    // A Deployment that is paused from the start gets no ReplicaSet.
    let mut idle = workload("Deployment", "idle", "app:1", 3);
    idle["spec"]["paused"] = json!(true);
    spoke.put_workload(&idle).await?;
    site.hub.apply(&spoke.addon("idle")).await?;
    let idle = site.health("idle", Health::Suspended).await?;
    assert_eq!(idle.resources[0].feedback["Replicas"], 0);
    assert_eq!(ladder(&idle), [Status::False; 3]);
    Ok(())
}

#[tokio::test]
async fn labels_decide_a_clusters_probe_fields() -> Result<()> {
    async fn probed(hub: &Hub, cluster: &str) -> Result<Vec<String>> {
        let path = format!("/api/v1/clusters/{cluster}/probes");
        let fields: Page<ProbeFieldView> = hub.get(&path).await?;
        Ok(fields.items.into_iter().map(|field| field.name).collect())
    }
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().start().await?;
    let _prod = hub
        .attach("a", &[("env", "prod")], spoke.kubeconfig())
        .await?;
    let test = hub
        .attach("b", &[("env", "test")], spoke.kubeconfig())
        .await?;
    let prod_only = json!({"matchLabels": {"env": "prod"}});
    let probe = |name: &str| json!({"group": "apps", "kind": "Deployment", "namespace": spoke.namespace, "name": name});
    let mut cache = probe("cache");
    cache["clusters"] = prod_only.clone();
    define(&hub, "shop", json!({"probes": [probe("web"), cache]})).await?;
    define(
        &hub,
        "audit",
        json!({"clusters": prod_only, "probes": [probe("audit")]}),
    )
    .await?;
    for name in ["web", "cache", "audit"] {
        spoke.deploy(name, "app:1", 0).await?;
    }

    assert_eq!(probed(&hub, "a").await?.len(), 3);
    assert_eq!(probed(&hub, "b").await?, ["web"]);
    hub.await_verdict("shop", "a", |v| names(v) == ["cache", "web"])
        .await?;
    let shop = hub.await_health("shop", "b", Health::Healthy).await?;
    assert_eq!(names(&shop), ["web"]);
    assert!(hub.verdict("audit", "b").await.is_err());

    let relabelled = json!({"name": "b", "labels": {"env": "prod"}});
    apply(&hub, "Cluster", relabelled, json!({})).await?;
    assert_eq!(probed(&hub, "b").await?, probed(&hub, "a").await?);
    hub.await_health("audit", "b", Health::Healthy).await?;
    hub.await_verdict("shop", "b", |v| names(v) == ["cache", "web"])
        .await?;
    assert!(test.process.is_running());
    Ok(())
}

#[tokio::test]
async fn probes_match_by_name_pattern_and_selector_and_may_be_optional() -> Result<()> {
    let site = Site::start().await?;
    let (spoke, namespace) = (&site.spoke, &site.spoke.namespace);
    for name in ["web", "a-hook", "b-hook", "a-hooks"] {
        spoke.deploy(name, "app:1", 0).await?;
    }
    let probe = |name: &str, optional: bool| json!({"resource": "Deploy", "namespace": namespace, "name": name, "optional": optional});
    for (addon, optional) in [("required", false), ("optional", true)] {
        let probes = [probe("web", false), probe("absent", optional)];
        define(&site.hub, addon, json!({"probes": probes})).await?;
    }
    site.probe("hooks", probe("*-hook", false)).await?;
    let missing = site.reason("required", Health::Missing, "NotFound").await?;
    let message = format!("Deployment {namespace}/absent: not found");
    assert_eq!(missing.message, message);
    assert_eq!(
        names(&site.health("optional", Health::Healthy).await?),
        ["web"]
    );
    site.verdict("hooks", |v| names(v) == ["a-hook", "b-hook"])
        .await?;
    spoke
        .delete(&spoke.path("apps/v1", "deployments", "a-hook"))
        .await?;
    site.verdict("hooks", |v| names(v) == ["b-hook"]).await?;

    // Present and broken is not fine.
    spoke.deploy("absent", "app:crash", 1).await?;
    site.health("optional", Health::Degraded).await?;

    let elsewhere = spoke.in_namespace(&format!("{namespace}-b")).await?;
    let labelled = |kind: &str, name: &str, image: &str| {
        let mut object = workload(kind, name, image, 1);
        object["metadata"]["labels"]["release"] = json!(namespace);
        object
    };
    spoke
        .put_workload(&labelled("Deployment", "api", "app:1"))
        .await?;
    spoke
        .put_workload(&labelled("DaemonSet", "logs", "app:1"))
        .await?;
    elsewhere
        .put_workload(&labelled("StatefulSet", "db", "app:never-ready"))
        .await?;
    let selector = json!({"selector": {"matchLabels": {"release": namespace}}});
    define(&site.hub, "release", json!({"probes": [selector]})).await?;
    let updating = site.verdict("release", |v| {
        let healthy = v.resources.iter().filter(|r| r.health == Health::Healthy);
        v.resources.len() == 3 && healthy.count() == 2
    });
    let deployed = &updating.await?.conditions[2];
    assert_eq!(deployed.reason, "WorkloadsUpdating");
    assert_eq!(deployed.message, "workloads are updating: db");
    elsewhere.steer("db", Behaviour::Ok);
    site.health("release", Health::Healthy).await?;
    Ok(())
}

#[tokio::test]
async fn a_forbidden_probe_names_the_permission_and_recovers_when_it_is_granted() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let role = |verbs: Value| {
        json!([
            {"apiGroups": [""], "resources": ["namespaces"], "resourceNames": ["kube-system"], "verbs": ["get"]},
            {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": verbs},
        ])
    };
    let kubeconfig = spoke.service_account("agent", role(json!(["get"]))).await?;
    let site = Site::on(&spoke, &kubeconfig, "30s").await?;
    spoke.deploy("web", "app:1", 1).await?;
    site.probe("web", json!({"resource": "deployments", "name": "web"}))
        .await?;
    for (verb, granted) in [
        ("list", json!(["list"])),
        ("watch", json!(["list", "watch"])),
    ] {
        let permission = format!("{verb} deployments.apps in namespace {}", spoke.namespace);
        let refused = site
            .verdict("web", |v| v.message.contains(&permission))
            .await?;
        assert_eq!(
            (refused.health, &*refused.reason),
            (Health::Unknown, "Forbidden")
        );
        spoke.service_account("agent", role(granted)).await?;
    }
    site.health("web", Health::Healthy).await?;

    // With no right to pods, a workload that is not settled says that it cannot tell why.
    spoke.steer("web", Behaviour::Crash);
    let blind = site
        .verdict("web", |v| v.message.contains("list pods"))
        .await?;
    assert_ne!(blind.health, Health::Healthy);
    Ok(())
}

#[tokio::test]
async fn a_killed_hub_keeps_what_it_acknowledged_and_sees_what_it_missed() -> Result<()> {
    let site = Site::start().await?;
    let (spoke, hub) = (&site.spoke, &site.hub);
    site.healthy_deployment("gone", 1).await?;
    site.healthy_deployment("stays", 1).await?;
    let mark = site.mark("stays").await?;
    let token = hub.join_token("late", &[]).await?;
    hub.apply(&spoke.addon("last")).await?;
    hub.process.kill()?;

    spoke
        .delete(&spoke.path("apps/v1", "deployments", "gone"))
        .await?;
    let _late = vitals().agent(&token, spoke.kubeconfig())?;
    hub.restart().await?;
    site.reason("gone", Health::Missing, "NotFound").await?;
    site.health("last", Health::Missing).await?;
    site.health("stays", Health::Healthy).await?;
    assert_eq!(site.healths_since("stays", mark).await?, []);
    hub.await_connection("late", Connection::Connected).await?;
    assert_eq!(site.agent.process.log().matches("joined").count(), 1);
    Ok(())
}

#[tokio::test]
async fn an_agent_with_no_cluster_says_why_and_is_alive_but_not_ready() -> Result<()> {
    let hub = vitals().hub().start().await?;
    let (token, port) = (hub.join_token(CLUSTER, &[]).await?, Port::reserve()?);
    let state = scratch("agent-state")?;
    let start = |kubeconfig: &std::path::Path| {
        let mut command = vitals().command(&["agent", "--log-format", "json"]);
        command
            .env("VITALS_JOIN", &token)
            .env("VITALS_STATE_DIR", &state)
            .env("VITALS_KUBECONFIG", kubeconfig)
            .env("VITALS_HEALTH_LISTEN", port.to_string());
        Process::spawn("agent", command)
    };
    let status = async |path: &str| {
        let response = hub.http.get(format!("http://{port}{path}")).send().await?;
        Ok(response.status().as_u16())
    };
    let agent = start(&state.join("no-such-file"))?;
    eventually(
        "the cause",
        || hub.cluster(CLUSTER),
        |view| view.status.message.contains("no-such-file"),
    )
    .await?;
    assert_eq!(
        (status("/healthz").await?, status("/readyz").await?),
        (200, 503)
    );
    let ended = agent.terminate().await?;
    assert_eq!(ended.code, Some(0));
    for line in ended.stderr.lines() {
        assert!(serde_json::from_str::<Value>(line)?["level"].is_string());
    }

    let _agent = start(Spoke::shared().await?.kubeconfig())?;
    eventually("readiness", || status("/readyz"), |code| *code == 200).await?;
    hub.await_connection(CLUSTER, Connection::Connected).await?;
    Ok(())
}
