//! Statuses that lie deep, and rules that read the time, through a hub and agents of both ages.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use vitals_common::verdict::Health;
use vitals_lab::{Spoke, Vitals};

use super::site::{CLUSTER, Site, apply, crd, crd_path, put_custom};
use crate::vitals;

async fn probe_widgets(site: &Site) -> Result<(String, Value)> {
    let group = format!("{}.example.com", site.spoke.namespace);
    let widgets = crd(&group, "Widget", &[("v1", true)]);
    site.spoke.put(&crd_path(&widgets), &widgets).await?;
    let probe = json!({"group": group, "kind": "Widget", "name": "w"});
    site.probe("widget", probe).await?;
    Ok((group, widgets))
}

#[tokio::test]
async fn a_released_agent_tells_of_items_and_a_large_status_stays_readable() -> Result<()> {
    let (spoke, hub) = (
        Spoke::shared().await?,
        vitals().hub().grace("60s").start().await?,
    );
    let token = hub.join_token(CLUSTER, &[]).await?;
    let agent = Vitals::released()
        .await?
        .agent(&token, spoke.kubeconfig())?;
    let site = Site { spoke, hub, agent };
    let (_, widgets) = probe_widgets(&site).await?;
    let put = |status: Value| put_custom(&site.spoke, &widgets, "w", json!({"status": status}));

    let refusal = json!({"type": "Accepted", "status": "False", "reason": "Invalid"});
    put(json!({"bindings": [{"name": "main", "conditions": [refusal]}]})).await?;
    let verdict = site.reason("widget", Health::Degraded, "Invalid").await?;
    assert!(
        verdict.message.contains("status.bindings[main]"),
        "{}",
        verdict.message
    );

    let state = |index| if index == 2999 { "Failed" } else { "Ready" };
    let items =
        (0..3000).map(|index| json!({"name": format!("item-{index}"), "state": state(index)}));
    put(json!({"phase": "Running", "items": items.collect::<Vec<_>>()})).await?;
    site.reason("widget", Health::Healthy, "Running").await?;

    let _upgraded = vitals().agent_after(&site.agent, &token, site.spoke.kubeconfig())?;
    let verdict = site.reason("widget", Health::Degraded, "Failed").await?;
    assert!(verdict.message.contains("item-2999"), "{}", verdict.message);
    Ok(())
}

#[tokio::test]
async fn a_pasted_rule_for_a_whole_group_turns_with_time_alone() -> Result<()> {
    let site = Site::start().await?;
    let (group, widgets) = probe_widgets(&site).await?;
    let ran = Timestamp::now();
    put_custom(&site.spoke, &widgets, "w", json!({"status": {"ran": ran}})).await?;
    site.reason("widget", Health::Unknown, "UnrecognisedStatus")
        .await?;

    let allow = |age: String| {
        let failed = format!("now - timestamp(status.ran) > duration('{age}')");
        let entry = json!({"apiVersion": format!("{group}/v1"), "failed": failed, "current": "has(status.ran)"});
        apply(&site.hub, "HealthRule", json!({"name": "widgets"}), entry)
    };
    allow("1h".into()).await?;
    site.reason("widget", Health::Healthy, "Current").await?;
    let age = Timestamp::now().duration_since(ran).as_secs() + 3;
    allow(format!("{age}s")).await?;
    site.reason("widget", Health::Degraded, "Failed").await?;
    Ok(())
}
