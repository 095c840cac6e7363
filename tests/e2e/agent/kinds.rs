//! Custom kinds: they come and go, declare their status, and are judged by rules.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::verdict::Health;

use super::{
    causes::same_as_offline,
    site::{Site, apply, crd, crd_path, put_custom},
};

fn ready(status: &str) -> Value {
    json!({"spec": {}, "status": {"conditions": [{"type": "Ready", "status": status, "reason": "Told"}]}})
}

fn group_of(site: &Site) -> String {
    format!("{}.example.com", site.spoke.namespace)
}

#[tokio::test]
async fn a_crd_is_followed_as_it_comes_changes_version_and_goes() -> Result<()> {
    let site = Site::start().await?;
    let (spoke, group) = (&site.spoke, group_of(&site));
    site.probe(
        "widget",
        json!({"group": group, "kind": "widget", "name": "w"}),
    )
    .await?;
    site.reason("widget", Health::Missing, "KindNotServed")
        .await?;

    // The group's preferred version will not have Widgets.
    let other = crd(&group, "Gadget", &[("v2", true)]);
    spoke.put(&crd_path(&other), &other).await?;
    let alpha = crd(&group, "Widget", &[("v1alpha1", true)]);
    spoke.put(&crd_path(&alpha), &alpha).await?;
    site.reason("widget", Health::Missing, "NotFound").await?;
    put_custom(spoke, &alpha, "w", json!({"spec": {}})).await?;
    site.reason("widget", Health::Progressing, "NoStatus")
        .await?;
    put_custom(spoke, &alpha, "w", ready("True")).await?;
    site.health("widget", Health::Healthy).await?;
    same_as_offline(&site, "widget", &[&format!("widgets.{group}")]).await?;

    let mark = site.mark("widget").await?;
    let stable = crd(&group, "Widget", &[("v1", true), ("v1alpha1", false)]);
    spoke.put(&crd_path(&stable), &stable).await?;
    put_custom(spoke, &stable, "w", ready("False")).await?;
    site.health("widget", Health::Degraded).await?;
    let healths = site.healths_since("widget", mark).await?;
    assert!(!healths.contains(&Health::Missing), "{healths:?}");

    spoke.delete(&crd_path(&stable)).await?;
    site.reason("widget", Health::Missing, "KindNotServed")
        .await?;

    let cluster_scoped = json!({"resource": "ns", "name": spoke.namespace});
    site.probe("namespace", cluster_scoped).await?;
    let id = &site.health("namespace", Health::Healthy).await?.resources[0].id;
    assert_eq!((&*id.kind, &*id.namespace), ("Namespace", ""));
    Ok(())
}

#[tokio::test]
async fn a_status_check_on_the_crd_is_followed_and_a_health_rule_overrides_it() -> Result<()> {
    let site = Site::start().await?;
    let (spoke, group) = (&site.spoke, group_of(&site));
    let databases = crd(&group, "Database", &[("v1", true)]);
    let declare = async |check: String| {
        let mut annotated = databases.clone();
        annotated["metadata"]["annotations"] = json!({"airshipit.org/status-check": check});
        spoke.put(&crd_path(&annotated), &annotated).await
    };
    let when_blue = |status: &str| {
        json!([{"status": status, "condition": "@.status.colour==\"blue\""}]).to_string()
    };
    declare(when_blue("Stable")).await?;
    let object =
        json!({"spec": {"size": 3}, "status": {"colour": "blue", "ports": [{"n": 1}, {"n": 2}]}});
    let path = put_custom(spoke, &databases, "db", object).await?;
    let feedback = json!([
        {"name": "Size", "jsonPath": ".spec.size"},
        {"name": "Ports", "jsonPath": "{.status.ports[*].n}"},
        {"name": "Absent", "jsonPath": ".status.nothing"},
    ]);
    let probe =
        json!({"group": group, "resource": "databases", "name": "db", "feedback": feedback});
    site.probe("db", probe).await?;
    let stable = site.reason("db", Health::Healthy, "Stable").await?;
    let values = ["Size", "Ports", "Absent"].map(|name| stable.resources[0].feedback.get(name));
    assert_eq!(
        values,
        [Some(&json!(3)), Some(&json!([1, 2])), Some(&Value::Null)]
    );
    spoke.patch(&path, &json!({"spec": {"size": 4}})).await?;
    site.verdict("db", |v| v.resources[0].feedback["Size"] == 4)
        .await?;

    declare(when_blue("Failed")).await?;
    site.reason("db", Health::Degraded, "Failed").await?;
    declare("[{".into()).await?;
    site.reason("db", Health::Unknown, "InvalidStatusCheck")
        .await?;

    for (when, health) in [
        ("spec.size == 4", Health::Healthy),
        ("size(status.ports) < 3", Health::Degraded),
    ] {
        let cases = json!([{"when": when, "health": health, "reason": "ByRule"}]);
        let rule = json!({"group": group, "kind": "Database", "cases": cases});
        apply(&site.hub, "HealthRule", json!({"name": "databases"}), rule).await?;
        site.reason("db", health, "ByRule").await?;
    }
    site.hub.delete("/api/v1/rules/databases").await?;
    site.reason("db", Health::Unknown, "InvalidStatusCheck")
        .await?;
    Ok(())
}

#[tokio::test]
async fn an_object_that_cannot_be_read_is_unknown_alone() -> Result<()> {
    let site = Site::start().await?;
    let (spoke, group) = (&site.spoke, group_of(&site));
    let things = crd(&group, "Thing", &[("v1", true)]);
    spoke.put(&crd_path(&things), &things).await?;
    put_custom(spoke, &things, "plain", ready("True")).await?;
    let deep = format!("{}1{}", "[".repeat(200), "]".repeat(200));
    spoke
        .apply(&format!(
            r#"{{"apiVersion": "{group}/v1", "kind": "Thing", "metadata": {{"name": "deep"}}, "spec": {{"a": {deep}}}}}"#
        ))
        .await?;
    site.probe(
        "things",
        json!({"group": group, "resource": "things", "name": "*"}),
    )
    .await?;
    site.verdict("things", |verdict| {
        let healths = verdict.resources.iter().map(|resource| resource.health);
        healths.eq([Health::Unknown, Health::Healthy])
    })
    .await?;
    Ok(())
}
