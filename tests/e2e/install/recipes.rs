//! The ways in `deploy/inventories` to put an agent on every cluster, with the tool's part played by hand.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use vitals_common::api::Connection;
use vitals_lab::{Hub, Spoke, eventually, run, scratch, tool};

use super::pods;
use crate::{
    agent::site::{crd, crd_path, put_custom},
    vitals,
};

fn recipe(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "deploy/inventories", name]
        .iter()
        .collect()
}

fn script(name: &str, token: &str) -> Result<Command> {
    let [helm, kubectl] = [tool("helm")?, tool("kubectl")?];
    let directories = [helm.parent(), kubectl.parent()].into_iter().flatten();
    let path = std::env::join_paths(directories.chain(["/usr/bin", "/bin"].map(AsRef::as_ref)))?;
    let mut command = Command::new(recipe(name));
    command
        .env_clear()
        .env("PATH", path)
        .env("HOME", scratch("home")?);
    command.args(["--set", &format!("join.token={token}")]);
    Ok(command)
}

/// A recipe's YAML, with the token in it and `variable` standing for `cluster`.
fn filled(name: &str, token: &str, variable: &str, cluster: &str) -> Result<Value> {
    let text = fs::read_to_string(recipe(name))?.replace("JOIN_TOKEN", token);
    Ok(serde_saphyr::from_str(&text.replace(variable, cluster))?)
}

/// Runs the agent that is installed in this namespace until it has joined, and waits for its removal.
async fn joins(
    spoke: &Spoke,
    hub: &Hub,
    cluster: &str,
    removal: impl Future<Output = Result<String>>,
) -> Result<()> {
    let pod = pods(spoke, "vitals-agent", 1, |_| true).await?.remove(0);
    let agent = spoke.run_pod(&vitals(), &pod, &scratch("claims")?).await?;
    hub.await_connection(cluster, Connection::Connected).await?;
    agent.process.kill()?;
    removal.await?;
    // The chart keeps it, and the next recipe stands for another cluster.
    (spoke.kubectl(&[
        "delete",
        "secret",
        "--ignore-not-found",
        "vitals-agent-identity",
    ]))
    .await?;
    pods(spoke, "vitals-agent", 0, |_| true).await?;
    // The controller that aggregates roles may have written this one again just after it was deleted.
    let role = [
        "delete",
        "clusterrole",
        "--ignore-not-found",
        "vitals-agent",
    ];
    spoke.kubectl(&role).await.map(drop)
}

#[tokio::test]
async fn each_inventorys_recipe_installs_an_agent_that_joins_under_its_clusters_name() -> Result<()>
{
    let management = Spoke::private().await?;
    let (spoke, hub) = (
        management.in_namespace("vitals").await?,
        vitals().hub().start().await?,
    );
    let token = hub
        .cli(&["join-token", "*", "--uses", "4"])
        .await?
        .success()?;
    let token = token.trim();
    let uninstall = || async {
        let mut helm = Command::new(tool("helm")?);
        helm.env_clear()
            .env("HOME", scratch("home")?)
            .env("KUBECONFIG", spoke.kubeconfig());
        helm.args(["uninstall", "vitals-agent", "--namespace", "vitals"]);
        run(helm).await?.success()
    };

    let proxy = filled(
        "cluster-api.yaml",
        token,
        "{{ .Cluster.metadata.name }}",
        "capi-1",
    )?;
    let text = |field: &str| proxy["spec"][field].as_str().context("no such field");
    let values: Value = serde_saphyr::from_str(text("valuesTemplate")?)?;
    (spoke.helm(
        &["install", text("releaseName")?],
        text("chartName")?,
        &values,
    ))
    .await?;
    joins(&spoke, &hub, "capi-1", uninstall()).await?;

    let helm = &filled("fleet.yaml", token, "${ .ClusterName }", "fleet-1")?["helm"];
    let release = helm["releaseName"].as_str().context("no release")?;
    (spoke.helm(&["install", release], "vitals-agent", &helm["values"])).await?;
    joins(&spoke, &hub, "fleet-1", uninstall()).await?;

    // The kubeconfig's one context is `lab`, so the other profile cannot be reached.
    let mut profiles = crd(
        "multicluster.x-k8s.io",
        "ClusterProfile",
        &[("v1alpha1", true)],
    );
    profiles["metadata"]["annotations"] = json!({"api-approved.kubernetes.io": "unapproved"});
    management.put(&crd_path(&profiles), &profiles).await?;
    for name in ["far", "lab"] {
        put_custom(&management, &profiles, name, json!({})).await?;
    }
    let install = || async {
        let mut each = script("cluster-profile", token)?;
        each.env("KUBECONFIG", management.kubeconfig());
        run(each).await
    };
    let output = eventually("the profiles", install, |it| it.stdout.contains("deployed")).await?;
    assert!(
        output.code == Some(1) && output.stderr.ends_with("not installed on: far\n"),
        "{output:?}"
    );
    joins(&spoke, &hub, "lab", uninstall()).await?;

    let printed = run(script("ocm", token)?).await?.success()?;
    let addon: Vec<Value> =
        serde_saphyr::from_multiple(&printed.replace("{{CLUSTER_NAME}}", "ocm-1"))?;
    let work = &addon[1]["spec"]["agentSpec"];
    let manifests = work["workload"]["manifests"]
        .as_array()
        .context("no manifests")?;
    for config in work["manifestConfigs"].as_array().context("no configs")? {
        let name = &config["resourceIdentifier"]["name"];
        assert!(
            manifests.iter().any(|one| one["metadata"]["name"] == *name),
            "{name}"
        );
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests});
    spoke.apply(&list.to_string()).await?;
    joins(
        &spoke,
        &hub,
        "ocm-1",
        spoke.kubectl(&["delete", "deployment", "vitals-agent"]),
    )
    .await
}
