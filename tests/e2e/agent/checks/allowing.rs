//! The spoke decides what its agent may touch.

use anyhow::Result;
use serde_json::json;
use vitals_common::verdict::Health;
use vitals_lab::{CoreDns, Spoke, Vitals};

use super::{attach, quick, servers::Server};
use crate::{
    agent::{
        site::{CLUSTER, Site, define},
        spy::Spy,
    },
    vitals,
};

#[tokio::test]
async fn an_agent_makes_no_request_until_its_flags_allow_it() -> Result<()> {
    let (spoke, hub) = (
        Spoke::shared().await?,
        vitals().hub().grace("60s").start().await?,
    );
    let (dns, web, spy) = (
        CoreDns::start().await?,
        Server::ready().await?,
        Spy::on(&spoke).await?,
    );
    let resolver = format!("--check-resolver={}", dns.address());
    let agent = attach(&hub, CLUSTER, &spy.kubeconfig, &[&resolver]).await?;
    let site = Site { spoke, hub, agent };
    let named = format!("web.shop.svc:{}", web.address.port());
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "canary"}});
    let checks = [
        ("dns", json!({"dns": {"name": "web.shop.svc"}})),
        (
            "server",
            json!({"dns": {"name": "web.shop.svc", "server": dns.address()}}),
        ),
        ("http", json!({"http": {"url": web.url()}})),
        ("tcp", json!({"tcp": {"address": named}})),
        ("grpc", json!({"grpc": {"address": web.address}})),
        (
            "tls",
            json!({"tls": {"address": web.address, "caFrom": {"kind": "APIService", "name": "v1.apps"}}}),
        ),
        (
            "metric",
            json!({"metric": {"url": web.url(), "series": "up", "expect": "value == 1"}}),
        ),
        (
            "admission",
            json!({"admission": {"object": object, "expect": "Admitted"}}),
        ),
    ];
    site.checks("all", &checks).await?;
    let refused = checks.each_ref().map(|(name, _)| match *name {
        "admission" => (*name, "CheckNotAllowed", "--allow-dry-runs"),
        "dns" | "tcp" => (*name, "CheckNotAllowed", "--allow-checks web.shop.svc"),
        _ => (*name, "CheckNotAllowed", "--allow-checks 127.0.0.1"),
    });
    assert_eq!(
        site.outcomes("all", &refused).await?.health,
        Health::Unknown
    );
    assert_eq!((dns.queries().len(), web.connections()), (0, 0));
    assert_eq!(spy.requests("dryRun") + spy.requests("/apis/"), 0);

    site.agent.process.restart_with(|command| {
        command.arg("--allow-checks=*.svc");
    })?;
    let outcomes = [
        ("dns", "Passed", ""),
        ("tcp", "CheckNotAllowed", "127.0.0.1 is a loopback address"),
        ("http", "CheckNotAllowed", "may not touch 127.0.0.1"),
    ];
    site.outcomes("all", &outcomes).await?;
    assert_eq!(web.connections(), 0);
    Ok(())
}

#[tokio::test]
async fn a_released_agent_is_too_old_for_checks_and_keeps_its_probes() -> Result<()> {
    let released = Vitals::released().await?;
    let (spoke, hub) = (
        Spoke::shared().await?,
        vitals().hub().grace("60s").start().await?,
    );
    let agent = released.agent(&hub.join_token(CLUSTER, &[]).await?, spoke.kubeconfig())?;
    let (site, web) = (Site { spoke, hub, agent }, Server::ready().await?);
    site.healthy_deployment("web", 1).await?;
    let probe = json!({"resource": "deploy", "namespace": site.spoke.namespace, "name": "web"});
    let check = quick("serves", json!({"http": {"url": web.url()}}));
    define(
        &site.hub,
        "checked",
        json!({"probes": [probe], "checks": [check]}),
    )
    .await?;
    let verdict = site
        .outcomes("checked", &[("serves", "AgentTooOld", "upgrade it")])
        .await?;
    assert_eq!(
        (verdict.health, &*verdict.reason),
        (Health::Unknown, "AgentTooOld")
    );
    assert!(
        verdict
            .resources
            .iter()
            .any(|it| it.health == Health::Healthy)
    );
    site.refresh("web").await
}
