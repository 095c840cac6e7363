//! A cluster that is not heard is stale, then Unknown, and recovers alone.

use anyhow::Result;
use vitals_common::verdict::Health;
use vitals_lab::{Proxy, Spoke};

use super::{
    site::{CLUSTER, Site},
    vitals,
};

/// A silent cluster is stale for three eighths of it, which a test must not miss.
pub const GRACE: &str = "12s";

/// Does `harm` to a site whose addon `web` is Healthy, and later `mend`.
pub async fn goes_stale_then_unknown_and_recovers(
    site: &Site,
    harm: impl FnOnce() -> Result<()>,
    mend: impl FnOnce() -> Result<()>,
) -> Result<()> {
    site.healthy_deployment("web", 1).await?;
    harm()?;
    let stale = site.hub.await_verdict("web", CLUSTER, |v| v.stale).await?;
    assert_eq!(stale.health, Health::Healthy);
    let lost = site
        .hub
        .await_health("web", CLUSTER, Health::Unknown)
        .await?;
    assert_eq!(lost.reason, "ClusterUnreachable");
    assert_eq!(
        lost.last_known.map(|last| last.health),
        Some(Health::Healthy)
    );
    mend()?;
    site.health("web", Health::Healthy).await.map(drop)
}

#[tokio::test]
async fn an_agent_that_is_killed_or_frozen_or_cut_off() -> Result<()> {
    let start = async || {
        let spoke = Spoke::shared().await?;
        Site::on(&spoke, spoke.kubeconfig(), GRACE).await
    };
    let killed = async {
        let site = start().await?;
        let agent = &site.agent.process;
        goes_stale_then_unknown_and_recovers(&site, || agent.kill(), || agent.restart()).await
    };
    let frozen = async {
        let site = start().await?;
        let agent = &site.agent.process;
        goes_stale_then_unknown_and_recovers(&site, || agent.freeze(), || agent.thaw()).await
    };
    // The old connection stays half open, so only the missing acks can tell the agent.
    let cut_off = async {
        let (spoke, hub) = (
            Spoke::shared().await?,
            vitals().hub().grace(GRACE).start().await?,
        );
        let proxy = Proxy::start(&[hub.agent_address()])?;
        let token = hub.join_token(CLUSTER, &[]).await?;
        let agent = vitals().agent_with(&token, spoke.kubeconfig(), |command| {
            command.args(["--hub", &proxy.address().to_string()]);
        })?;
        let site = Site { spoke, hub, agent };
        let harm = || {
            proxy.half_open();
            Ok(())
        };
        let mend = || {
            proxy.restore();
            Ok(())
        };
        goes_stale_then_unknown_and_recovers(&site, harm, mend).await
    };
    tokio::try_join!(killed, frozen, cut_off).map(drop)
}
