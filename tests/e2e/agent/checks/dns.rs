//! A CoreDNS that is ready and does not resolve, as each of Vitals' readers sees it.

use anyhow::Result;
use axum::http::StatusCode;
use serde_json::{Value, json};
use vitals_common::{
    api::Explanation,
    verdict::{Health, Status},
};
use vitals_lab::{Behaviour, CoreDns, DnsAnswer, Spoke, Webhook, browser::Browser, eventually};

use super::{LOOPBACK, attach, quick, servers::Server};
use crate::{
    agent::site::{CLUSTER, Site, define, ladder},
    vitals,
};

const NAME: &str = "kubernetes.default.svc.cluster.local";

#[tokio::test]
async fn coredns_stays_ready_while_it_fails_in_each_way() -> Result<()> {
    let (dns, web) = (CoreDns::start().await?, Server::ready().await?);
    let (server, port) = (dns.address(), web.address.port());
    let resolver = format!("--check-resolver={server}");
    let site = Site::with_flags(&[LOOPBACK, "--allow-checks=*.svc", &resolver]).await?;
    let checks = [
        (
            "named",
            json!({"dns": {"name": NAME, "server": server}, "timeout": "2s"}),
        ),
        (
            "searched",
            json!({"dns": {"name": "kubernetes.default.svc"}, "timeout": "2s"}),
        ),
        (
            "web",
            json!({"http": {"url": format!("http://web.shop.svc:{port}/")}, "timeout": "2s"}),
        ),
        ("ready", json!({"http": {"url": dns.ready_url()}})),
    ];
    site.checks("dns", &checks).await?;
    site.reason("dns", Health::Healthy, "Passed").await?;

    for (answer, word) in [
        (DnsAnswer::ServFail, "SERVFAIL"),
        (DnsAnswer::NxDomain, "NXDOMAIN"),
        (DnsAnswer::Silence, "no answer"),
    ] {
        dns.answer(answer).await?;
        let seen = |name| format!("{word} from {server} for {name}");
        let outcomes = [
            ("named", "CheckFailed", &*seen(NAME)),
            ("searched", "CheckFailed", &seen("kubernetes.default.svc")),
            ("web", "CheckFailed", &seen("web.shop.svc")),
            ("ready", "Passed", ""),
        ];
        let verdict = site.outcomes("dns", &outcomes).await?;
        assert_eq!(
            (verdict.health, ladder(&verdict)[0]),
            (Health::Degraded, Status::False)
        );
    }
    dns.answer(DnsAnswer::Resolves).await?;
    site.health("dns", Health::Healthy).await.map(drop)
}

#[tokio::test]
async fn one_failure_on_two_clusters_is_one_cause_wherever_people_look() -> Result<()> {
    let (spoke, webhook) = (
        Spoke::shared().await?,
        Webhook::start(StatusCode::OK).await?,
    );
    let alerting = [
        "--alert-after=2s",
        &format!("--webhook-url={}", webhook.url),
    ];
    let hub = vitals().hub().grace("60s").args(&alerting).start().await?;
    let servers = [CoreDns::start().await?, CoreDns::start().await?];
    let join = async |cluster, dns: &CoreDns| {
        let resolver = format!("--check-resolver={}", dns.address());
        let flags = ["--allow-checks=*.svc.cluster.local", &resolver];
        attach(&hub, cluster, spoke.kubeconfig(), &flags).await
    };
    let (agent, _other) = (
        join(CLUSTER, &servers[0]).await?,
        join("core", &servers[1]).await?,
    );
    let site = Site { spoke, hub, agent };
    let hub = &site.hub;
    site.spoke.deploy("coredns", "coredns:1", 1).await?;
    let probe = json!({"resource": "deploy", "namespace": site.spoke.namespace, "name": "coredns"});
    let check = quick("resolves", json!({"dns": {"name": NAME}}));
    define(hub, "dns", json!({"probes": [probe], "checks": [check]})).await?;
    hub.cli(&["wait", "dns", "--min-clusters=2", "--timeout=2m"])
        .await?
        .success()?;

    for dns in &servers {
        dns.answer(DnsAnswer::ServFail).await?;
    }
    let explain = || async { hub.cli(&["explain", "dns", "-o", "json"]).await?.json() };
    let is_one = |it: &Explanation| matches!(&it.causes[..], [cause] if cause.count == 2);
    let explained = eventually("one cause", explain, is_one).await?;
    assert_eq!(
        explained.causes[0].summary,
        "2 clusters: CheckFailed of Check resolves"
    );

    let seen = format!("SERVFAIL from {} for {NAME}", servers[0].address());
    for command in [
        &["status", "dns", "--cluster", CLUSTER][..],
        &["history", "dns", "--cluster", CLUSTER],
        &["wait", "dns", "--fail-fast=1s"],
    ] {
        let output = hub.cli(command).await?;
        let printed = format!("{}{}", output.stdout, output.stderr);
        assert!(printed.contains("CheckFailed"), "{command:?}: {printed}");
        assert!(printed.contains("SERVFAIL from"), "{command:?}: {printed}");
    }
    let tells =
        |alert: &Value| alert["status"] == "firing" && alert.to_string().contains("SERVFAIL from");
    eventually(
        "an alert",
        || async { Ok(webhook.taken()) },
        |all| all.iter().any(tells),
    )
    .await?;
    let browser = Browser::start().await?;
    browser
        .open(&hub.url(&format!("/#token={}", hub.admin.token)))
        .await?;
    browser.sees(".cell", "CheckFailed").await?;
    browser
        .open(&hub.url(&format!("/#/clusters/{CLUSTER}?addon=dns")))
        .await?;
    browser.sees(".resource .message", &seen).await?;

    site.spoke.steer("coredns", Behaviour::Crash);
    let verdict = site
        .reason("dns", Health::Degraded, "CrashLoopBackOff")
        .await?;
    assert_eq!(verdict.conditions[0].reason, "CrashLoopBackOff");
    let series = "vitals_check_failing_clusters{addon=\"dns\",check=\"resolves\"} 2";
    eventually(
        series,
        || hub.text("/metrics"),
        |text| text.contains(series),
    )
    .await?;

    site.spoke.unsteer("coredns");
    for dns in &servers {
        dns.answer(DnsAnswer::Resolves).await?;
    }
    hub.cli(&["wait", "dns", "--timeout=2m"]).await?.success()?;
    assert!(!hub.text("/metrics").await?.contains(series));
    Ok(())
}
