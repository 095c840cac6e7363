//! A Prometheus that stays ready with a configuration that it could not load.

use std::{fs, process::Command};

use anyhow::Result;
use serde_json::json;
use vitals_common::verdict::Health;
use vitals_lab::{Port, Process, scratch, tool};

use super::LOOPBACK;
use crate::agent::site::Site;

#[tokio::test]
async fn a_failed_reload_shows_while_prometheus_stays_ready() -> Result<()> {
    let (directory, port) = (scratch("prometheus")?, Port::reserve()?);
    let config = directory.join("prometheus.yml");
    fs::write(&config, "global: {}")?;
    let mut command = Command::new(tool("prometheus")?);
    let listen = format!("--web.listen-address={port}");
    command
        .current_dir(directory)
        .args([&listen, "--web.enable-lifecycle"]);
    let _prometheus = Process::spawn("prometheus", command)?;

    let site = Site::with_flags(&[LOOPBACK]).await?;
    let url = format!("http://{port}/metrics");
    let metric =
        |series, expect| json!({"metric": {"url": url, "series": series, "expect": expect}});
    let requests = "prometheus_http_requests_total";
    let checks = [
        (
            "ready",
            json!({"http": {"url": format!("http://{port}/-/ready"), "contains": "Ready"}}),
        ),
        (
            "reloaded",
            metric("prometheus_config_last_reload_successful", "value == 1"),
        ),
        (
            "read",
            metric(requests, "labels.handler != '/metrics' || rate > 0"),
        ),
    ];
    site.checks("prometheus", &checks).await?;
    let wrong = [
        ("absent", metric("prometheus_config", "value == 1")),
        (
            "idle",
            metric(requests, "labels.handler != '/-/ready' || rate == 0"),
        ),
    ];
    site.checks("wrong", &wrong).await?;
    site.health("prometheus", Health::Healthy).await?;
    let outcomes = [
        (
            "absent",
            "CheckFailed",
            "has no series named prometheus_config",
        ),
        ("idle", "CheckFailed", "at a rate of"),
    ];
    site.outcomes("wrong", &outcomes).await?;

    let reload = async |text| {
        fs::write(&config, text)?;
        let request = site.hub.http.post(format!("http://{port}/-/reload"));
        anyhow::Ok(request.send().await?.status().is_success())
    };
    assert!(!reload("global: [").await?);
    let seen = format!("reload_successful at {url} was 0, and `value == 1` was expected");
    let outcomes = [("reloaded", "CheckFailed", &*seen), ("ready", "Passed", "")];
    site.outcomes("prometheus", &outcomes).await?;
    assert!(reload("global: {}").await?);
    site.health("prometheus", Health::Healthy).await.map(drop)
}
