//! Servers that hang, trickle, never end or redirect.

use std::fs;

use anyhow::{Context, Result};
use serde_json::json;
use vitals_common::verdict::Health;
use vitals_lab::{Behaviour, Port, eventually};

use super::{
    LOOPBACK,
    servers::{Manner, PRIVATE, Server},
};
use crate::agent::site::{CLUSTER, Site};

fn heap_kib(site: &Site) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", site.agent.process.id()))?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"));
    Ok(line
        .context("no RssAnon")?
        .trim_matches([' ', '\t', 'k', 'B'])
        .parse()?)
}

#[tokio::test]
async fn no_server_holds_up_other_work_or_gets_its_text_to_the_hub() -> Result<()> {
    let (site, closed) = (Site::with_flags(&[LOOPBACK]).await?, Port::reserve()?);
    site.healthy_deployment("web", 1).await?;
    let (good, elsewhere) = (Server::ready().await?, Server::ready().await?);
    let hangs = Server::start(Manner::Hangs).await?;
    let trickles = Server::start(Manner::Trickles).await?;
    let endless = Server::start(Manner::NeverEnds).await?;
    let moved = format!("302 {PRIVATE}\r\nLocation: {}{PRIVATE}", elsewhere.url());
    let redirects = Server::start(Manner::Answers(moved)).await?;
    let before = heap_kib(&site)?;

    let stuck = |path| json!({"http": {"url": format!("{}{path}", hangs.url())}, "timeout": "1m"});
    let names: Vec<_> = (0..40).map(|n| format!("stuck-{n}")).collect();
    let stuck: Vec<_> = names.iter().map(|name| (&**name, stuck(name))).collect();
    site.checks("stuck", &stuck).await?;
    let ready = |server: &Server| json!({"url": server.url(), "contains": "ready"});
    let metric = json!({"url": endless.url(), "series": "up", "expect": "value == 1"});
    let table = [
        ("good", json!({"http": ready(&good)}), "Passed", ""),
        (
            "lacks",
            json!({"http": {"url": good.url(), "contains": "steady"}}),
            "CheckFailed",
            "lacks `steady`",
        ),
        (
            "closed",
            json!({"tcp": {"address": closed.address()}}),
            "CheckFailed",
            "connection refused",
        ),
        (
            "hangs",
            json!({"http": ready(&hangs), "timeout": "1s"}),
            "CheckFailed",
            "no answer from",
        ),
        (
            "hangs-tls",
            json!({"tls": {"address": hangs.address}, "timeout": "1s"}),
            "CheckFailed",
            "no TLS handshake",
        ),
        (
            "hangs-grpc",
            json!({"grpc": {"address": hangs.address}, "timeout": "1s"}),
            "CheckFailed",
            "no answer from",
        ),
        (
            "trickles",
            json!({"http": ready(&trickles), "timeout": "1s"}),
            "CheckFailed",
            "did not end within 1s",
        ),
        (
            "endless",
            json!({"http": ready(&endless), "timeout": "1m"}),
            "CheckFailed",
            "past the 1 MiB",
        ),
        (
            "endless-metric",
            json!({"metric": metric, "timeout": "1m"}),
            "CheckFailed",
            "past the 32 MiB",
        ),
        (
            "redirects",
            json!({"http": ready(&redirects)}),
            "CheckFailed",
            "a check follows no redirect",
        ),
        (
            "moved",
            json!({"http": {"url": redirects.url(), "status": [302]}}),
            "Passed",
            "",
        ),
    ];
    site.checks(
        "unruly",
        &table.clone().map(|(name, check, ..)| (name, check)),
    )
    .await?;
    let verdict = site
        .outcomes(
            "unruly",
            &table.map(|(name, _, reason, words)| (name, reason, words)),
        )
        .await?;
    assert!(!json!(verdict).to_string().contains(PRIVATE));
    assert_eq!(elsewhere.connections(), 0);

    // A gate needs heartbeats, a refresh and probes, and all come while 40 checks still hang.
    eventually(
        "each to hang",
        || async { Ok(hangs.connections()) },
        |now| *now >= 40,
    )
    .await?;
    site.refresh("web").await?;
    site.spoke.steer("web", Behaviour::Crash);
    site.health("web", Health::Degraded).await?;
    assert_eq!(site.hub.verdict("stuck", CLUSTER).await?.reason, "Pending");
    // It has been sent 64 MiB at least, on lines that never end.
    assert!(heap_kib(&site)? < before + (16 << 10));
    Ok(())
}
