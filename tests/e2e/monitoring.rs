//! `/metrics`, the Prometheus rules and the dashboard, on a real Prometheus.

use std::{fs, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use vitals_common::{api::TokenView, verdict::Health};
use vitals_lab::{Hub, Port, Process, Spoke, eventually, run, scratch, tool};

use crate::vitals;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");
const RULES: &str = include_str!("../../deploy/charts/vitals-hub/files/alerts.yaml");
const DASHBOARD: &str = include_str!("../../deploy/monitoring/dashboard.json");

struct Prometheus {
    http: reqwest::Client,
    port: Port,
    _process: Process,
}

impl Prometheus {
    /// Scrapes `hub` with a viewer's token.
    async fn start(hub: &Hub) -> Result<Self> {
        let viewer = json!({"name": "prometheus", "role": "viewer"});
        let viewer: TokenView = hub.post("/api/v1/tokens", &viewer).await?;
        let config = json!({"scrape_configs": [{
            "job_name": "vitals",
            "scrape_interval": "2s",
            "authorization": {"credentials": viewer.token},
            "static_configs": [{"targets": [hub.api_address()]}],
        }]});
        let (directory, port) = (scratch("prometheus")?, Port::reserve()?);
        fs::write(directory.join("prometheus.yml"), config.to_string())?;
        let mut command = Command::new(tool("prometheus")?);
        command.current_dir(directory).args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            &format!("--web.listen-address={port}"),
        ]);
        Ok(Self {
            http: hub.http.clone(),
            port,
            _process: Process::spawn("prometheus", command)?,
        })
    }

    /// Waits until `query` gives data, and gives its series.
    async fn data(&self, query: &str) -> Result<Vec<Value>> {
        let ask = || async {
            let request = self.http.get(format!("http://{}/api/v1/query", self.port));
            let answer: Value = request
                .query(&[("query", query)])
                .send()
                .await?
                .json()
                .await?;
            ensure!(answer["status"] == "success", "{answer}");
            Ok(answer["data"]["result"]
                .as_array()
                .cloned()
                .unwrap_or_default())
        };
        eventually(query, ask, |series| !series.is_empty()).await
    }
}

#[tokio::test]
async fn the_rules_pass_their_tests() -> Result<()> {
    let mut promtool = Command::new(tool("promtool")?);
    promtool.args([
        "test",
        "rules",
        &format!("{DEPLOY}/monitoring/alerts.test.yaml"),
    ]);
    assert!(run(promtool).await?.success()?.contains("SUCCESS"));
    Ok(())
}

#[tokio::test]
async fn all_that_the_dashboard_and_the_rules_ask_for_has_data() -> Result<()> {
    const OWNER: &str = "a \"team\"} 1\n\\";
    let (spoke, deaf) = (Spoke::shared().await?, Port::reserve()?);
    let webhook = format!("--webhook-url=http://{deaf}");
    let hub = vitals()
        .hub()
        .args(&[&webhook, "--alert-after=1s"])
        .start()
        .await?;
    let prometheus = Prometheus::start(&hub).await?;
    spoke.deploy("web", "web:crash", 1).await?;
    spoke.deploy("idle", "idle:1", 0).await?;
    hub.apply(&spoke.addon("idle")).await?;
    let mut addon: Value = serde_json::from_str(&spoke.addon("web"))?;
    addon["spec"]["owner"] = json!(OWNER);
    let planned =
        json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster", "metadata": {"name": "planned"}});
    hub.apply(&json!({"items": [addon, planned]}).to_string())
        .await?;
    let _agent = hub.attach("edge", &[], spoke.kubeconfig()).await?;
    hub.await_health("web", "edge", Health::Degraded).await?;

    for query in [
        r#"vitals_addon_clusters{addon="web", health="Degraded"} == 1"#,
        r#"vitals_addon_clusters{addon="web", health="Unknown"} == 1"#,
        r#"vitals_addon_clusters{addon="web", health="Healthy"} == 0"#,
        r#"vitals_unhealthy{addon="web", cluster="edge", reason="CrashLoopBackOff"}"#,
        r#"vitals_cluster_connection{cluster="planned", state="NeverConnected"}"#,
        r#"vitals_cluster_certificate_expiry_timestamp_seconds{cluster="edge"} > time()"#,
        r#"vitals_hub_alert_failures_total{receiver="webhook 1"} > 0"#,
        r#"vitals_addon_warning_clusters{addon="idle"} == 1"#,
        "vitals_hub_store_up == 1",
        "vitals_hub_resident_memory_bytes > 1e6 < 1e10",
    ] {
        assert_eq!(prometheus.data(query).await?.len(), 1, "{query}");
    }
    assert_eq!(
        prometheus.data(r#"vitals_addon_info{addon="web"}"#).await?[0]["metric"]["owner"],
        OWNER
    );

    let dashboard: Value = serde_json::from_str(DASHBOARD)?;
    for panel in dashboard["panels"].as_array().context("no panels")? {
        for target in panel["targets"].as_array().context("no targets")? {
            let query = target["expr"].as_str().context("no query")?;
            prometheus
                .data(
                    &query
                        .replace("$addon", ".*")
                        .replace("$__rate_interval", "5m"),
                )
                .await?;
        }
    }
    let words = RULES.split(|c: char| !c.is_alphanumeric() && c != '_');
    // Its series needs a dead controller manager, and is tested with one.
    let stopped = "vitals_cluster_controllers_stopped";
    for metric in words.filter(|word| word.starts_with("vitals_") && *word != stopped) {
        prometheus.data(metric).await?;
    }
    Ok(())
}
