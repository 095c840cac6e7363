//! Addons that follow what Flux and Argo CD list as deployed.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::verdict::{Health, Verdict};
use vitals_lab::{Behaviour, Spoke};

use super::site::{Site, crd, crd_path, define, put_custom};

pub const KUSTOMIZATION: (&str, &str) = ("kustomize.toolkit.fluxcd.io", "Kustomization");
pub const HELM_RELEASE: (&str, &str) = ("helm.toolkit.fluxcd.io", "HelmRelease");
pub const APPLICATION: (&str, &str) = ("argoproj.io", "Application");

/// Creates or changes an owner that calls itself well, and lists `GROUP/KIND/NAME` of this namespace.
pub async fn put_owner(
    spoke: &Spoke,
    (group, kind): (&str, &str),
    name: &str,
    parts: Option<&[&str]>,
) -> Result<String> {
    let namespace = &spoke.namespace;
    let entry = |part: &&str| {
        let [part_group, kind, name] = part.split('/').collect::<Vec<_>>()[..] else {
            panic!("{part}");
        };
        match group == APPLICATION.0 {
            true => {
                json!({"group": part_group, "version": "v1", "kind": kind, "namespace": namespace, "name": name})
            }
            false => json!({"id": format!("{namespace}_{name}_{part_group}_{kind}"), "v": "v1"}),
        }
    };
    let list = parts.map(|parts| parts.iter().map(entry).collect::<Vec<_>>());
    let object = match group == APPLICATION.0 {
        true => json!({"spec": {"destination": {"name": "in-cluster"}}, "status": {
            "health": {"status": "Healthy"}, "sync": {"status": "Synced"}, "resources": list}}),
        false => json!({"status": {"conditions": [{"type": "Ready", "status": "True"}],
            "inventory": list.map(|entries| json!({"entries": entries}))}}),
    };
    let crd = crd(group, kind, &[("v1", true)]);
    spoke.put(&crd_path(&crd), &crd).await?;
    put_custom(spoke, &crd, name, object).await
}

async fn follow(
    site: &Site,
    (group, kind): (&str, &str),
    name: &str,
    tolerance: &str,
) -> Result<()> {
    let probe = json!({"group": group, "kind": kind, "namespace": site.spoke.namespace, "name": name, "parts": true});
    define(
        &site.hub,
        name,
        json!({"probes": [probe], "tolerance": tolerance}),
    )
    .await
}

async fn put_service(spoke: &Spoke, name: &str, app: &str) -> Result<()> {
    let service = json!({"apiVersion": "v1", "kind": "Service",
        "spec": {"clusterIP": "None", "selector": {"app": app}, "ports": [{"port": 80}]}});
    let path = spoke.path("v1", "services", name);
    spoke.put(&path, &service).await.map(drop)
}

/// Whether it has this health, and exactly these resources, as `KIND/NAME`.
fn is(health: Health, resources: &[&str]) -> impl Fn(&Verdict) -> bool {
    move |verdict| {
        let ids = verdict.resources.iter().map(|resource| &resource.id);
        let mut found: Vec<_> = ids.map(|id| format!("{}/{}", id.kind, id.name)).collect();
        found.sort();
        verdict.health == health && found == resources
    }
}

#[tokio::test]
async fn each_kind_of_owner_covers_what_it_lists_as_that_changes() -> Result<()> {
    let site = Site::start().await?;
    let spoke = &site.spoke;
    for owner in [KUSTOMIZATION, HELM_RELEASE, APPLICATION] {
        let name = &owner.1.to_lowercase();
        let (old, new) = (format!("{name}-old"), format!("{name}-new"));
        let [old_part, new_part] = [&old, &new].map(|name| format!("apps/Deployment/{name}"));
        let expected = |deployment: &str| {
            let mut both = [
                format!("Deployment/{deployment}"),
                format!("{}/{name}", owner.1),
            ];
            both.sort();
            both
        };
        spoke.deploy(&old, "app:1", 1).await?;
        put_owner(spoke, owner, name, None).await?;
        follow(&site, owner, name, "1h").await?;
        site.reason(name, Health::Unknown, "PartsUnknown").await?;

        put_owner(
            spoke,
            owner,
            name,
            Some(&[&old_part, "/Secret/token", "/ConfigMap/a"]),
        )
        .await?;
        let [a, b] = expected(&old);
        site.verdict(name, is(Health::Healthy, &[&a, &b])).await?;

        // A new version of the chart has another workload, and its owner still calls itself well.
        spoke.steer(&new, Behaviour::Crash);
        spoke.deploy(&new, "app:2", 1).await?;
        put_owner(spoke, owner, name, Some(&[&new_part])).await?;
        let [a, b] = expected(&new);
        site.verdict(name, is(Health::Degraded, &[&a, &b])).await?;
        spoke.steer(&new, Behaviour::Ok);
        site.verdict(name, is(Health::Healthy, &[&a, &b])).await?;

        put_owner(spoke, owner, name, Some(&[])).await?;
        let itself = format!("{}/{name}", owner.1);
        site.verdict(name, is(Health::Healthy, &[&itself])).await?;
    }
    Ok(())
}

#[tokio::test]
async fn parts_are_chosen_as_derive_chooses_and_may_list_parts_of_their_own() -> Result<()> {
    let site = Site::start().await?;
    let spoke = &site.spoke;
    spoke.deploy("web", "web:1", 1).await?;
    put_service(spoke, "web", "web").await?;
    put_service(spoke, "of-other-pods", "etcd").await?;
    let parts = [
        "apps/Deployment/web",
        "/Service/web",
        "/Service/of-other-pods",
        "batch/Job/cleaned-up",
    ];
    put_owner(spoke, HELM_RELEASE, "chart", Some(&parts)).await?;
    let chart = ["helm.toolkit.fluxcd.io/HelmRelease/chart"];
    put_owner(spoke, KUSTOMIZATION, "shop", Some(&chart)).await?;
    follow(&site, KUSTOMIZATION, "shop", "1h").await?;
    let all = [
        "Deployment/web",
        "HelmRelease/chart",
        "Kustomization/shop",
        "Service/web",
    ];
    site.verdict("shop", is(Health::Healthy, &all)).await?;
    site.refresh("shop").await?;

    // Neither a new probe set nor a part that comes and goes disturbs the rest.
    let mark = site.mark("shop").await?;
    site.healthy_deployment("other", 1).await?;
    let more = [&parts[..], &["apps/Deployment/other"]].concat();
    put_owner(spoke, HELM_RELEASE, "chart", Some(&more)).await?;
    site.verdict("shop", |shop| shop.resources.len() == 5)
        .await?;
    put_owner(spoke, HELM_RELEASE, "chart", Some(&parts)).await?;
    site.verdict("shop", is(Health::Healthy, &all)).await?;
    assert_eq!(site.healths_since("shop", mark).await?, []);

    // A part that is deleted may be on its way out of the list, but not for long.
    spoke.delete(&spoke.path("v1", "services", "web")).await?;
    site.reason("shop", Health::Progressing, "NotFound").await?;
    follow(&site, KUSTOMIZATION, "shop", "1s").await?;
    site.reason("shop", Health::Missing, "NotFound").await?;
    Ok(())
}

#[tokio::test]
async fn a_service_whose_selector_misses_its_workload_is_an_outage() -> Result<()> {
    let site = Site::start().await?;
    let spoke = &site.spoke;
    spoke.deploy("web", "web:1", 1).await?;
    put_service(spoke, "web", "typo").await?;
    put_service(spoke, "front", "web").await?;
    let parts = ["apps/Deployment/web", "/Service/web", "/Service/front"];
    put_owner(spoke, HELM_RELEASE, "chart", Some(&parts)).await?;
    follow(&site, HELM_RELEASE, "chart", "1s").await?;
    let all = [
        "Deployment/web",
        "HelmRelease/chart",
        "Service/front",
        "Service/web",
    ];
    site.verdict("chart", is(Health::Degraded, &all)).await?;
    put_service(spoke, "web", "web").await?;
    site.verdict("chart", is(Health::Healthy, &all)).await?;

    // Nothing but its past ties this one to the workload.
    put_service(spoke, "front", "typo").await?;
    site.verdict("chart", is(Health::Degraded, &all)).await?;
    Ok(())
}

#[tokio::test]
async fn a_part_that_the_agent_may_not_read_is_unknown_and_any_other_is_judged_by_its_rule()
-> Result<()> {
    let spoke = Spoke::shared().await?;
    let group = format!("{}.example.com", spoke.namespace);
    let databases = crd(&group, "Database", &[("v1", true)]);
    spoke.put(&crd_path(&databases), &databases).await?;
    put_custom(
        &spoke,
        &databases,
        "main",
        json!({"spec": {"mood": "sour"}}),
    )
    .await?;
    let part = format!("{group}/Database/main");
    put_owner(
        &spoke,
        APPLICATION,
        "shop",
        Some(&[&part, "/Secret/password"]),
    )
    .await?;
    let role = |groups: Value| json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
    let known = ["", "apiextensions.k8s.io", "argoproj.io"];
    let kubeconfig = spoke.service_account("agent", role(json!(known))).await?;
    let site = Site::on(&spoke, &kubeconfig, "60s").await?;
    follow(&site, APPLICATION, "shop", "1s").await?;
    let verdict = site.reason("shop", Health::Unknown, "Forbidden").await?;
    assert!(verdict.message.contains("databases"), "{verdict:?}");

    let rule = json!({"group": group, "kind": "Database",
        "cases": [{"when": "spec.mood == 'sour'", "health": "Degraded", "reason": "Sour"}]});
    super::site::apply(&site.hub, "HealthRule", json!({"name": "db"}), rule).await?;
    spoke.service_account("agent", role(json!(["*"]))).await?;
    let verdict = site.reason("shop", Health::Degraded, "Sour").await?;
    assert!(is(Health::Degraded, &["Application/shop", "Database/main"])(&verdict));
    Ok(())
}

#[tokio::test]
async fn only_an_owner_has_parts() -> Result<()> {
    let hub = crate::vitals().hub().start().await?;
    let spec = json!({"probes": [{"kind": "Deployment", "name": "web", "parts": true}]});
    let refusal = define(&hub, "web", spec).await.unwrap_err().to_string();
    assert!(
        refusal.contains("only these kinds list their parts"),
        "{refusal}"
    );
    Ok(())
}
