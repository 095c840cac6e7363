//! The charts, installed by Helm under the `restricted` level, and the binary run as their pods say.

#[cfg(target_os = "linux")]
mod dual_stack;
mod network;
mod recipes;
mod roles;
mod values;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::ListParams};
use serde_json::{Value, json};
use vitals_common::{api::ClientConfig, verdict::Health};
use vitals_lab::{
    Behaviour, Contained, Output, Postgres, Proxy, Spoke, Webhook, eventually, run_with_input,
    scratch,
};

use crate::vitals;

/// A namespace in which the API server refuses any pod that is not `restricted`.
async fn restricted(spoke: Spoke) -> Result<Spoke> {
    let labels =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    spoke
        .patch(&format!("/api/v1/namespaces/{}", spoke.namespace), &labels)
        .await?;
    let lax = json!({"metadata": {"name": "lax"}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
    let refusal = spoke.post(&spoke.path("v1", "pods", ""), &lax).await.err();
    ensure!(
        format!("{refusal:?}").contains("violates PodSecurity"),
        "{refusal:?}"
    );
    Ok(spoke)
}

/// The pods that the API server admitted for a chart, once `holds` is true of `count` of them.
async fn pods(
    spoke: &Spoke,
    chart: &str,
    count: usize,
    holds: impl Fn(&Pod) -> bool,
) -> Result<Vec<Pod>> {
    let api = Api::<Pod>::default_namespaced(spoke.client.clone());
    let selector = ListParams::default().labels(&format!("app.kubernetes.io/name={chart}"));
    let list = || async { Ok(api.list(&selector).await?.items) };
    eventually("the chart's pods", list, |pods| {
        pods.len() == count && pods.iter().all(&holds)
    })
    .await
}

/// The objects that a chart makes of these values, for the release `main`.
async fn render(spoke: &Spoke, chart: &str, values: &Value) -> Result<Vec<Value>> {
    let rendered = spoke.helm(&["template", "main"], chart, values).await;
    let rendered = rendered.with_context(|| format!("{chart} with {values}"))?;
    Ok(serde_saphyr::from_multiple(&rendered)?)
}

/// The pod in what a chart renders.
async fn template(spoke: &Spoke, chart: &str, values: &Value) -> Result<Value> {
    let mut objects = render(spoke, chart, values).await?.into_iter();
    let deployment = objects.find(|object| object["kind"] == "Deployment");
    Ok(deployment.context("no Deployment")?["spec"]["template"].take())
}

fn arguments(pod: &Value) -> Vec<&str> {
    let arguments = pod["spec"]["containers"][0]["args"].as_array();
    let arguments = arguments.into_iter().flatten();
    arguments.filter_map(Value::as_str).collect()
}

async fn put_secret(spoke: &Spoke, name: &str, data: Value) -> Result<()> {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": data});
    let path = spoke.path("v1", "secrets", name);
    spoke.put(&path, &secret).await.map(drop)
}

/// Waits for the pod's readiness probe, and gives a client's configuration: the chart's, by way of a forwarded port.
async fn connect(spoke: &Spoke, hub: &Contained, release: &str) -> Result<PathBuf> {
    let secret = spoke.secret(&format!("{release}-vitals-hub-admin")).await?;
    let mut config: ClientConfig = serde_saphyr::from_str(&secret["admin.yaml"])?;
    config.server = config
        .server
        .replace("localhost:7480", &hub.ports["api"].to_string());
    let authorities =
        reqwest::Certificate::from_pem_bundle(config.ca.as_deref().unwrap_or_default().as_bytes())?;
    let http = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only(authorities)
        .build()?;
    let ready = || async {
        Ok(http
            .get(format!("{}/readyz", config.server))
            .send()
            .await?
            .error_for_status()?)
    };
    hub.process.await_ready(ready).await?;
    let path = scratch("client")?.join("admin.yaml");
    fs::write(&path, serde_json::to_string(&config)?)?;
    Ok(path)
}

async fn cli(config: &Path, arguments: &[&str], input: &str) -> Result<Output> {
    let mut command = vitals().command(arguments);
    command.env("VITALS_CONFIG", config);
    run_with_input(command, input).await
}

async fn await_reason(config: &Path, addon: &str, health: Health, reason: &str) -> Result<()> {
    let arguments = ["status", addon, "--cluster", "edge", "-o", "json"];
    let fetch = || async { cli(config, &arguments, "").await?.json::<Value>() };
    let holds = |verdict: &Value| {
        verdict["health"] == json!(health)
            && verdict["stale"] == false
            && (reason.is_empty() || verdict["reason"] == reason)
    };
    eventually("a verdict", fetch, holds).await.map(drop)
}

#[tokio::test]
async fn the_charts_install_and_upgrade_with_roles_that_are_enough() -> Result<()> {
    let apps = Spoke::private().await?;
    let spoke = restricted(apps.in_namespace("vitals").await?).await?;
    let (claims, balancer) = (scratch("claims")?, Proxy::start(&[])?);
    let receiver = Webhook::start(reqwest::StatusCode::OK).await?;
    let hub_values = json!({
        "advertise": balancer.address(),
        "alerts": {"webhookUrls": [receiver.url], "slackUrls": [format!("shop={}", receiver.url)], "groupLost": 5},
        "gitops": {"enabled": true},
        "api": {"kubernetesAuth": true},
    });
    spoke
        .helm(&["install", "main"], "vitals-hub", &hub_values)
        .await?;
    let hub_pod = pods(&spoke, "vitals-hub", 1, |_| true).await?.remove(0);
    let hub = spoke.run_pod(&vitals(), &hub_pod, &claims).await?;
    balancer.retarget(&[hub.ports["agents"].address()]);
    let config = connect(&spoke, &hub, "main").await?;
    assert!(!json!(hub_pod).to_string().contains(&receiver.url));
    let trials = cli(&config, &["alert", "test"], "").await?.success()?;
    assert_eq!(trials.matches("delivered").count(), 2, "{trials}");

    let token = cli(&config, &["join-token", "edge"], "").await?.success()?;
    spoke
        .helm(
            &["install", "vitals-agent"],
            "vitals-agent",
            &json!({"join": {"token": token}}),
        )
        .await?;
    let agent_pod = pods(&spoke, "vitals-agent", 1, |_| true).await?.remove(0);
    assert_eq!(
        agent_pod
            .spec
            .as_ref()
            .and_then(|spec| spec.volumes.as_ref()),
        None
    );
    let agent = spoke.run_pod(&vitals(), &agent_pod, &claims).await?;
    let (http, probe) = (
        reqwest::Client::builder().no_proxy().build()?,
        &agent.ports["health"],
    );
    let ready = || async {
        Ok(http
            .get(format!("http://{probe}/readyz"))
            .send()
            .await?
            .error_for_status()?)
    };
    agent.process.await_ready(ready).await?;

    // The hub's role reads custom resources and writes their status; the agent's reads workloads and pods.
    apps.deploy("web", "web:1", 2).await?;
    spoke.apply(&apps.addon("web")).await?;
    await_reason(&config, "web", Health::Healthy, "").await?;
    apps.steer("web", Behaviour::Crash);
    await_reason(&config, "web", Health::Degraded, "CrashLoopBackOff").await?;
    let status = || spoke.get("/apis/vitals.dev/v1/addons/web");
    eventually("a status", status, |addon| {
        addon["status"]["conditions"][0]["status"] == "True"
    })
    .await?;

    the_agents_role_is_narrow_and_grows_by_aggregation(&apps, &spoke, &config).await?;
    roles::an_agent_may_read_what_flux_and_argo_cd_deploy_by(&spoke).await?;
    the_charts_viewer_role_admits_a_kubernetes_token(&apps, &config).await?;

    // An upgrade keeps the admin token, the API's certificate and the agent's identity, and needs no join token.
    let kept = || async {
        let names = [
            "main-vitals-hub-admin",
            "main-vitals-hub-tls",
            "vitals-agent-identity",
        ];
        futures::future::try_join_all(names.map(|name| spoke.secret(name))).await
    };
    drop((agent, hub));
    let before = kept().await?;
    assert!(before.iter().all(|data| !data.is_empty()));
    spoke
        .helm(&["upgrade", "main"], "vitals-hub", &hub_values)
        .await?;
    spoke
        .helm(
            &["upgrade", "vitals-agent"],
            "vitals-agent",
            &json!({"join": {"token": ""}}),
        )
        .await?;
    assert!(before == kept().await?, "an upgrade changed a Secret");
    assert!(spoke.secret("vitals-agent-join").await.is_err());

    let hub = spoke.run_pod(&vitals(), &hub_pod, &claims).await?;
    balancer.retarget(&[hub.ports["agents"].address()]);
    let config = connect(&spoke, &hub, "main").await?;
    let new_pod = pods(&spoke, "vitals-agent", 1, |pod| {
        pod.metadata.uid != agent_pod.metadata.uid
    })
    .await?;
    let _agent = spoke.run_pod(&vitals(), &new_pod[0], &claims).await?;
    apps.unsteer("web");
    await_reason(&config, "web", Health::Healthy, "").await
}

async fn the_agents_role_is_narrow_and_grows_by_aggregation(
    apps: &Spoke,
    spoke: &Spoke,
    config: &Path,
) -> Result<()> {
    for (verb, group, resource, name) in [
        ("list", "", "secrets", ""),
        ("create", "", "secrets", ""),
        ("get", "", "secrets", "main-vitals-hub-admin"),
        ("patch", "apps", "deployments", "vitals-agent"),
    ] {
        let review = json!({"spec": {
            "user": "system:serviceaccount:vitals:vitals-agent",
            "resourceAttributes": {"namespace": "vitals", "verb": verb, "group": group, "resource": resource, "name": name},
        }});
        let answer = spoke
            .post(
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                &review,
            )
            .await?;
        assert_eq!(answer["status"]["allowed"], false, "{verb} {resource}");
    }

    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": apps.namespace}});
    apps.put(&apps.path("v1", "configmaps", "settings"), &manifest)
        .await?;
    let addon = json!({
        "apiVersion": "vitals.dev/v1", "kind": "Addon", "metadata": {"name": "settings"},
        "spec": {"probes": [{"resource": "configmaps", "namespace": apps.namespace, "name": "settings"}]},
    });
    cli(config, &["apply", "-f", "-"], &addon.to_string())
        .await?
        .success()?;
    await_reason(config, "settings", Health::Unknown, "Forbidden").await?;
    let derive = ["derive", "--rbac", "--name", "settings", "-f", "-"];
    let role = vitals().run_with_input(&derive, addon.to_string()).await?;
    spoke.apply(&role.success()?).await?;
    await_reason(config, "settings", Health::Healthy, "").await
}

async fn the_charts_viewer_role_admits_a_kubernetes_token(
    apps: &Spoke,
    admin: &Path,
) -> Result<()> {
    apps.service_account("oncall", json!([])).await?;
    let bind = [
        "create",
        "clusterrolebinding",
        "oncall",
        "--clusterrole=main-vitals-hub-viewer",
        "--serviceaccount=lab:oncall",
    ];
    apps.kubectl(&bind).await?;
    let mut config: ClientConfig = serde_json::from_slice(&fs::read(admin)?)?;
    config.token = apps.token_of("oncall").await?;
    let viewer = admin.with_file_name("viewer.yaml");
    fs::write(&viewer, serde_json::to_string(&config)?)?;
    eventually(
        "a viewer to read",
        || cli(&viewer, &["get", "addons"], ""),
        |output| output.code == Some(0),
    )
    .await?;
    assert_eq!(
        cli(&viewer, &["delete", "addon", "settings"], "")
            .await?
            .code,
        Some(3)
    );
    Ok(())
}

#[tokio::test]
async fn the_hubs_chart_runs_several_replicas_on_postgresql() -> Result<()> {
    let spoke = restricted(Spoke::shared().await?).await?;
    let url = Postgres::shared().await?.database().await?;
    put_secret(&spoke, "database", json!({"url": url})).await?;
    let values = json!({"replicas": 2, "database": {"existingSecret": "database"}, "api": {"behindProxy": true}});
    spoke
        .helm(&["install", "pair"], "vitals-hub", &values)
        .await?;

    let (claims, mut hubs) = (scratch("claims")?, Vec::new());
    for pod in pods(&spoke, "vitals-hub", 2, |_| true).await? {
        let hub = spoke.run_pod(&vitals(), &pod, &claims).await?;
        hubs.push((connect(&spoke, &hub, "pair").await?, hub));
    }
    cli(&hubs[0].0, &["apply", "-f", "-"], &spoke.addon("web"))
        .await?
        .success()?;
    cli(&hubs[1].0, &["get", "addon", "web"], "")
        .await?
        .success()?;
    assert_eq!(fs::read_dir(claims)?.count(), 0, "it needs no volume");
    Ok(())
}
