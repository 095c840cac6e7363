//! What the charts let a hub and an agent do to the objects of other tools.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};
use vitals_lab::{Spoke, eventually, scratch};

use super::{arguments, cli, connect, pods, put_secret, template};
use crate::{
    agent::site::{crd, crd_path, put_custom},
    vitals,
};

const READ: [&str; 3] = ["get", "list", "watch"];
const INVENTORIES: [(&str, &str); 4] = [
    ("cluster-profile", "clusterprofiles.multicluster.x-k8s.io"),
    ("ocm", "managedclusters.cluster.open-cluster-management.io"),
    ("cluster-api", "clusters.cluster.x-k8s.io"),
    ("fleet", "clusters.fleet.cattle.io"),
];

/// Waits until `account` has just these verbs on `PLURAL.GROUP[/SUBRESOURCE]`. No `namespace` means all.
async fn await_verbs(
    spoke: &Spoke,
    account: &str,
    resource: &str,
    namespace: &str,
    expected: &[&str],
) -> Result<()> {
    let what = format!("{account} to have {expected:?} on {resource} in {namespace:?}");
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let granted = || async {
        let mut granted = Vec::new();
        for verb in READ
            .into_iter()
            .chain(["create", "update", "patch", "delete"])
        {
            let review = json!({"spec": {
                "user": format!("system:serviceaccount:{}:{account}", spoke.namespace),
                "resourceAttributes": {"namespace": namespace, "verb": verb, "group": group, "resource": resource, "subresource": subresource},
            }});
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            if spoke.post(path, &review).await?["status"]["allowed"] == true {
                granted.push(verb);
            }
        }
        Ok(granted)
    };
    eventually(&what, granted, |granted| granted == expected)
        .await
        .map(drop)
}

#[tokio::test]
async fn a_hub_may_read_only_its_inventory_and_write_only_the_status_of_addons() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = format!("vitals-hub-{}", spoke.namespace);
    let install = async |values: Value, flags: &[&str], has_token: bool| {
        spoke
            .helm(&["upgrade", "--install", &hub], "vitals-hub", &values)
            .await?;
        let pod = template(&spoke, "vitals-hub", &values).await?;
        let given = arguments(&pod);
        assert!(flags.iter().all(|flag| given.contains(flag)), "{given:?}");
        assert_eq!(pod["spec"]["automountServiceAccountToken"], has_token);
        anyhow::Ok(())
    };
    for (kind, _) in INVENTORIES {
        let flag = format!("--inventory={kind}");
        install(json!({"inventory": {"kind": kind}}), &[&flag], true).await?;
        for (other, resource) in INVENTORIES {
            let verbs: &[_] = if other == kind { &READ } else { &[] };
            await_verbs(&spoke, &hub, resource, "", verbs).await?;
        }
    }
    let addons = "managedclusteraddons.addon.open-cluster-management.io";
    let status = format!("{addons}/status");
    await_verbs(&spoke, &hub, &status, "", &[]).await?;

    let (fleet, (kind, clusters)) = (Spoke::shared().await?.namespace, INVENTORIES[3]);
    let mut values = json!({"inventory": {"kind": kind, "namespace": fleet}, "publish": "ocm"});
    let flags = [&format!("--inventory-namespace={fleet}"), "--publish=ocm"];
    install(values.clone(), &flags, true).await?;
    await_verbs(&spoke, &hub, clusters, "", &[]).await?;
    await_verbs(&spoke, &hub, clusters, &fleet, &READ).await?;
    await_verbs(&spoke, &hub, addons, "", &READ).await?;
    await_verbs(&spoke, &hub, &status, "", &["patch"]).await?;

    values["kubeconfigSecret"] = "elsewhere".into();
    install(values, &flags, false).await?;
    await_verbs(&spoke, &hub, clusters, &fleet, &[]).await?;
    await_verbs(&spoke, &hub, &status, "", &[]).await
}

#[tokio::test]
async fn a_hub_follows_and_publishes_by_its_own_role_or_by_a_kubeconfig() -> Result<()> {
    let spoke = Spoke::private().await?;
    let version = [("v1alpha1", true)];
    let clusters = crd("fleet.cattle.io", "Cluster", &version);
    let mut addons = crd(
        "addon.open-cluster-management.io",
        "ManagedClusterAddOn",
        &version,
    );
    addons["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    for crd in [&clusters, &addons] {
        spoke.put(&crd_path(crd), crd).await?;
    }
    let kubeconfig = fs::read_to_string(spoke.kubeconfig())?;
    put_secret(&spoke, "elsewhere", json!({"kubeconfig": kubeconfig})).await?;
    let fleet = spoke.in_namespace("fleet-default").await?;

    for (cluster, secret) in [("first", ""), ("second", "elsewhere")] {
        let values = json!({"inventory": {"kind": "fleet", "namespace": fleet.namespace}, "publish": "ocm", "kubeconfigSecret": secret});
        spoke
            .helm(&["upgrade", "--install", "main"], "vitals-hub", &values)
            .await?;
        let is_new =
            |pod: &_| json!(pod)["spec"]["automountServiceAccountToken"] == secret.is_empty();
        let pod = pods(&spoke, "vitals-hub", 1, is_new).await?.remove(0);
        let hub = spoke.run_pod(&vitals(), &pod, &scratch("claims")?).await?;
        let config = connect(&spoke, &hub, "main").await?;
        cli(&config, &["apply", "-f", "-"], &spoke.addon("web"))
            .await?
            .success()?;

        // The hub publishes only for a cluster that it knows, and it can know this one only from the inventory.
        put_custom(&fleet, &clusters, cluster, json!({})).await?;
        let addon = put_custom(
            &spoke.in_namespace(cluster).await?,
            &addons,
            "web",
            json!({}),
        )
        .await?;
        let is_published =
            |addon: &Value| addon["status"]["conditions"][0]["reason"] == "NeverReported";
        eventually("a condition", || spoke.get(&addon), is_published).await?;
    }
    Ok(())
}

/// For a cluster on which the agent's chart is installed as `vitals-agent`.
pub async fn an_agent_may_read_what_flux_and_argo_cd_deploy_by(spoke: &Spoke) -> Result<()> {
    for resource in [
        "kustomizations.kustomize.toolkit.fluxcd.io",
        "helmreleases.helm.toolkit.fluxcd.io",
        "applications.argoproj.io",
    ] {
        await_verbs(spoke, "vitals-agent", resource, "", &READ).await?;
    }
    Ok(())
}
