//! The ready definitions, and the checks that `discover` adds, against the real programs.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use vitals_common::verdict::Health;
use vitals_lab::{CoreDns, DnsAnswer, Port, Process, Spoke, scratch, tool, workload};

use crate::vitals;

const CLUSTER: &str = "edge";

struct Prometheus {
    port: Port,
    config: PathBuf,
    process: Process,
}

impl Prometheus {
    async fn start() -> Result<Self> {
        let (directory, port) = (scratch("prometheus")?, Port::reserve()?);
        let config = directory.join("prometheus.yml");
        fs::write(&config, "{}")?;
        let mut command = Command::new(tool("prometheus")?);
        command.current_dir(directory);
        command.args([
            "--web.enable-lifecycle",
            &format!("--web.listen-address={port}"),
        ]);
        let process = Process::spawn("prometheus", command)?;
        process.await_log("Server is ready").await?;
        Ok(Self {
            port,
            config,
            process,
        })
    }

    /// Whatever it makes of `config`, it stays ready.
    async fn reload(&self, config: &str, http: &reqwest::Client) -> Result<()> {
        fs::write(&self.config, config)?;
        let url = |path| format!("http://{}/-/{path}", self.port);
        http.post(url("reload")).send().await?;
        http.get(url("ready")).send().await?.error_for_status()?;
        assert!(self.process.is_running());
        Ok(())
    }
}

/// The workloads and the Service by which the two programs are found.
async fn install(spoke: &Spoke, port: u16) -> Result<()> {
    let mut dns = workload("Deployment", "coredns", "coredns/coredns:1.12.1", 1);
    dns["spec"]["template"]["metadata"]["labels"]["k8s-app"] = "kube-dns".into();
    spoke.put_workload(&dns).await?;
    let mut server = workload("StatefulSet", "prometheus-main", "prom/prometheus:v3", 1);
    server["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] =
        json!({"httpGet": {"path": "/-/ready", "port": port}});
    spoke.put_workload(&server).await?;
    let spec = json!({"clusterIP": "None", "selector": {"app": "prometheus-main"}, "ports": [{"port": port}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "spec": spec});
    let path = spoke.path("v1", "services", "prometheus-operated");
    spoke.put(&path, &service).await.map(drop)
}

#[tokio::test]
async fn core_dns_and_prometheus_fail_their_checks_while_they_stay_ready() -> Result<()> {
    let (spoke, hub) = (Spoke::shared().await?, vitals().hub().start().await?);
    let (dns, prometheus) = (CoreDns::start().await?, Prometheus::start().await?);
    let (namespace, port) = (spoke.namespace.as_str(), prometheus.port.number());
    install(&spoke, port).await?;

    let kubeconfig = spoke.kubeconfig().to_string_lossy();
    let discover = [
        "discover",
        "--checks",
        "--kubeconfig",
        &kubeconfig,
        "-n",
        namespace,
    ];
    let found = vitals().run(&discover).await?;
    let (_, allowed) = found
        .stderr
        .split_once("--allow-checks '")
        .context("no flag")?;
    let (allowed, _) = allowed.split_once('\'').context("no list")?;
    let token = hub.join_token(CLUSTER, &[]).await?;
    let _agent = vitals().agent_with(&token, spoke.kubeconfig(), |command| {
        command.arg(format!("--allow-checks={allowed},127.0.0.1"));
        command.arg(format!("--check-resolver={}", dns.address()));
        command.env("LOCALDOMAIN", "cluster.local");
    })?;
    hub.apply(&found.success()?).await?;
    for ready in [
        include_str!("../../deploy/addons/coredns.yaml").replace("kube-system", namespace),
        include_str!("../../deploy/addons/prometheus.yaml")
            .replace("monitoring", namespace)
            .replace("9090", &port.to_string()),
    ] {
        hub.apply(&ready).await?;
    }

    // A gate has every check run at once.
    let becomes = async |ready: &str, health: Health, words: &str| {
        for addon in [ready, namespace] {
            hub.cli(&["wait", addon, "--timeout=1s"]).await?;
            let verdict = hub.await_health(addon, CLUSTER, health).await?;
            assert!(verdict.message.contains(words), "{verdict:?}");
        }
        anyhow::Ok(())
    };
    becomes("prometheus", Health::Healthy, "").await?;
    prometheus.reload("scrape_config: []", &hub.http).await?;
    becomes(
        "prometheus",
        Health::Degraded,
        "prometheus_config_last_reload_successful",
    )
    .await?;
    prometheus.reload("{}", &hub.http).await?;
    becomes("prometheus", Health::Healthy, "").await?;

    becomes("coredns", Health::Healthy, "").await?;
    dns.answer(DnsAnswer::ServFail).await?;
    hub.http
        .get(dns.ready_url())
        .send()
        .await?
        .error_for_status()?;
    becomes("coredns", Health::Degraded, "SERVFAIL").await?;
    dns.answer(DnsAnswer::Resolves).await?;
    becomes("coredns", Health::Healthy, "").await
}

#[tokio::test]
async fn the_chart_takes_the_values_that_derive_prints() -> Result<()> {
    let mut manifests = vec![
        workload(
            "Deployment",
            "webhook",
            "jetstack/cert-manager-webhook:v1",
            1,
        ),
        workload("Deployment", "policy", "kyverno/kyverno:v1", 1),
    ];
    manifests.push(json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "certs"},
        "webhooks": [{"clientConfig": {"service": {"namespace": "certs", "name": "webhook"}}}],
    }));
    let derive = ["derive", "--checks", "--name", "certs", "-n", "certs"];
    let derived = vitals()
        .run_with_input(&derive, json!(manifests).to_string())
        .await?;
    for words in ["--allow-checks '*.svc' --allow-dry-runs", "hint: Kyverno"] {
        assert!(derived.stderr.contains(words), "{derived:?}");
    }
    let values = (derived.stderr.lines())
        .skip_while(|line| line.trim() != "checks:")
        .take_while(|line| line.starts_with(' '));
    let values: Value = serde_saphyr::from_str(&values.collect::<Vec<_>>().join("\n"))?;
    let spoke = Spoke::shared().await?;
    let chart = spoke.helm(&["template"], "vitals-agent", &values).await?;
    for words in [
        "--allow-checks=*.svc",
        "--allow-dry-runs",
        r#"{apiGroups: ["cert-manager.io"], resources: ["issuers"], verbs: [create]}"#,
        r#"{apiGroups: ["kyverno.io"], resources: ["policies"], verbs: [create]}"#,
    ] {
        assert!(chart.contains(words), "{words}: {chart}");
    }
    Ok(())
}
