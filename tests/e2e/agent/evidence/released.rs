//! An agent or a role from before evidence keeps its verdicts, and says what it cannot see.

use anyhow::Result;
use serde_json::json;
use vitals_common::verdict::{Health, Verdict};
use vitals_lab::{Behaviour, Spoke, Vitals};

use super::{IMPATIENT, warnings};
use crate::{
    agent::site::{CLUSTER, Site},
    vitals,
};

/// Defines the addons `web` and `service`, with a Service that selects nothing.
async fn behind_ready_pods(site: &Site, image: &str) -> Result<()> {
    site.spoke.deploy("web", image, 1).await?;
    site.service("nothing").await?;
    site.healthy("web", IMPATIENT, &["deploy/web"]).await?;
    site.healthy("service", IMPATIENT, &["svc/nothing"])
        .await
        .map(drop)
}

async fn warned(site: &Site, addon: &str, words: &str) -> Result<Verdict> {
    site.verdict(addon, |v| {
        v.health == Health::Healthy
            && warnings(v) == ["EvidenceMissing"]
            && v.warnings[0].message.contains(words)
    })
    .await
}

#[tokio::test]
async fn a_released_agent_keeps_its_verdicts_until_it_is_upgraded() -> Result<()> {
    let released = Vitals::released().await?;
    let (spoke, hub) = (
        Spoke::shared().await?,
        vitals().hub().grace("60s").start().await?,
    );
    let token = hub.join_token(CLUSTER, &[]).await?;
    let agent = released.agent(&token, spoke.kubeconfig())?;
    let site = Site { spoke, hub, agent };
    behind_ready_pods(&site, "app:restarting").await?;
    warned(&site, "web", "too old to report restarts").await?;
    warned(&site, "service", "too old to report endpoints: upgrade it").await?;
    site.spoke.steer("web", Behaviour::Crash);
    site.reason("web", Health::Degraded, "CrashLoopBackOff")
        .await?;
    site.spoke.unsteer("web");
    site.health("web", Health::Healthy).await?;

    let mut status = released.command(&["status", "web", "--cluster", CLUSTER]);
    status.env("VITALS_CONFIG", site.hub.config());
    assert!(
        vitals_lab::run(status)
            .await?
            .success()?
            .contains("Healthy")
    );

    let _upgraded = vitals().agent_after(&site.agent, &token, site.spoke.kubeconfig())?;
    assert_eq!(
        warnings(&site.degraded("web", "Restarting", "").await?),
        [""; 0]
    );
    site.degraded("service", "NoEndpoints", "").await.map(drop)
}

#[tokio::test]
async fn the_released_role_keeps_its_verdicts_until_more_is_granted() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let rule = |group: &str, resources: &str| json!({"apiGroups": [group], "resources": resources.split(' ').collect::<Vec<_>>(), "verbs": ["get", "list", "watch"]});
    let mut rules = vec![
        rule("", "namespaces nodes persistentvolumeclaims pods services"),
        rule("apps", "daemonsets deployments replicasets statefulsets"),
    ];
    let site = Site::on(
        &spoke,
        &spoke.service_account("agent", json!(rules)).await?,
        "12s",
    )
    .await?;
    behind_ready_pods(&site, "app:1").await?;
    warned(&site, "web", "may not list events in namespace").await?;
    warned(
        &site,
        "service",
        "may not list endpointslices.discovery.k8s.io",
    )
    .await?;

    // The Lease stays forbidden, of which nothing is said.
    rules.extend([
        rule("", "events"),
        rule("discovery.k8s.io", "endpointslices"),
    ]);
    spoke.service_account("agent", json!(rules)).await?;
    site.verdict("web", |v| {
        v.health == Health::Healthy && v.warnings.is_empty()
    })
    .await?;
    site.degraded("service", "NoEndpoints", "").await.map(drop)
}

#[tokio::test]
async fn a_released_hub_takes_what_a_new_agent_sends_and_its_data_opens_in_a_new_hub() -> Result<()>
{
    let (spoke, hub) = (
        Spoke::shared().await?,
        Vitals::released().await?.hub().grace("60s").start().await?,
    );
    let agent = vitals().agent(&hub.join_token(CLUSTER, &[]).await?, spoke.kubeconfig())?;
    let site = Site { spoke, hub, agent };
    behind_ready_pods(&site, "app:1").await?;
    site.spoke.steer("web", Behaviour::Crash);
    let before = site
        .reason("web", Health::Degraded, "CrashLoopBackOff")
        .await?;

    site.hub.process.terminate().await?;
    let hub = vitals()
        .hub()
        .grace("60s")
        .data_dir(&site.hub.data_dir)
        .start()
        .await?;
    let address = hub.agent_address().to_string();
    site.agent.process.restart_with(|command| {
        command.args(["--hub", &address]);
    })?;
    let site = Site { hub, ..site };
    site.degraded("service", "NoEndpoints", "").await?;
    assert_eq!(
        site.degraded("web", "CrashLoopBackOff", "").await?.since,
        before.since
    );
    Ok(())
}
