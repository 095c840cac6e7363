//! `label`, `diff`, `--prune -l` and `delete`, which follow kubectl.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_lab::{Hub, Output, simulated::Simulated};

use crate::{assert_has, vitals};

pub fn definition(kind: &str, name: &str, labels: Value, mut spec: Value) -> String {
    if kind == "Addon" {
        let simulated: Value = serde_json::from_str(&Simulated::addon(name, 1)).unwrap();
        spec["probes"] = simulated["spec"]["probes"].clone();
    }
    let metadata = json!({"name": name, "labels": labels});
    let whole =
        json!({"apiVersion": "vitals.dev/v1", "kind": kind, "metadata": metadata, "spec": spec});
    format!("---\n{whole}\n")
}

/// The words of `command` are parted by spaces.
pub async fn run(hub: &Hub, command: &str, input: &str) -> Result<Output> {
    hub.cli_with_input(&Vec::from_iter(command.split(' ')), input)
        .await
}

#[track_caller]
pub fn assert_fails(output: Output, code: i32, why: &str) {
    assert!(
        output.code == Some(code) && output.stderr.contains(why),
        "{output:?}"
    );
}

pub async fn names(hub: &Hub, collection: &str) -> Result<String> {
    let page: Value = hub.get(&format!("/api/v1/{collection}")).await?;
    let items = page["items"].as_array().into_iter().flatten();
    Ok(Vec::from_iter(items.filter_map(|item| item["metadata"]["name"].as_str())).join(" "))
}

async fn three_clusters() -> Result<Hub> {
    let hub = vitals().hub().start().await?;
    let cluster = |(name, env)| {
        definition(
            "Cluster",
            name,
            json!({"env": env, "region": "eu"}),
            json!({}),
        )
    };
    hub.apply(
        &[("a", "prod"), ("b", "test"), ("c", "test")]
            .map(cluster)
            .concat(),
    )
    .await?;
    Ok(hub)
}

#[tokio::test]
async fn label_changes_one_label_and_diff_shows_what_apply_would_drop() -> Result<()> {
    let hub = three_clusters().await?;
    let labels = async |name| anyhow::Ok(json!(hub.cluster(name).await?.metadata.labels));
    assert_eq!(
        hub.printed("label cluster A wave=1 region-").await?,
        "cluster/a updated"
    );
    assert_eq!(
        labels("a").await?,
        json!({"env": "prod", "wave": "1", "vitals.dev/cluster": "a"})
    );
    assert_fails(
        run(&hub, "label clusters b a wave=2", "").await?,
        3,
        "a has wave=1 already",
    );
    assert_fails(
        run(&hub, "label clusters b x wave=2", "").await?,
        2,
        "no Cluster x",
    );
    assert_fails(
        run(&hub, "label clusters wave=2", "").await?,
        2,
        "either names or a selector",
    );
    assert_fails(
        run(&hub, "label cluster a wave=/", "").await?,
        2,
        "not a label value",
    );
    hub.printed("label clusters -l env=test wave=2 --dry-run")
        .await?;
    assert_eq!(names(&hub, "clusters?selector=wave").await?, "a");
    hub.printed("label clusters -l env wave=2 --overwrite")
        .await?;
    assert_eq!(names(&hub, "clusters?selector=wave%3D2").await?, "a b c");

    let fewer = definition("Cluster", "b", json!({"wave": "3"}), json!({}));
    let diff = run(&hub, "diff -f -", &fewer).await?;
    assert_eq!(diff.code, Some(1));
    assert_has(
        &diff.stdout,
        &[
            "--- stored cluster/b\n",
            "\n-    env: test\n",
            "\n+    wave: \"3\"\n",
            "\n   name: b\n",
        ],
    );
    let dry = run(&hub, "apply -f - --dry-run", &fewer).await?;
    assert_eq!(dry.stdout, "cluster/b updated (dry run)\n");
    assert_has(
        &dry.stderr,
        &[
            "cluster/b: label env=test removed",
            "label wave changed from 2 to 3",
        ],
    );
    assert_eq!(labels("b").await?["env"], "test");
    assert_has(
        &run(&hub, "apply -f -", &fewer).await?.stderr,
        &["label region=eu removed"],
    );
    assert_eq!(run(&hub, "diff -f -", &fewer).await?.success()?, "");
    Ok(())
}

#[tokio::test]
async fn delete_takes_all_or_none_and_prune_keeps_to_its_selector() -> Result<()> {
    let hub = three_clusters().await?;
    assert_fails(
        run(&hub, "delete clusters a x b y", "").await?,
        2,
        "there is no Cluster x or y",
    );
    assert_fails(
        run(&hub, "delete clusters -l ", "").await?,
        2,
        "it is empty",
    );
    let dry = hub.printed("delete clusters -l env=test --dry-run").await?;
    assert_eq!(
        dry,
        "cluster/b deleted (dry run)\ncluster/c deleted (dry run)"
    );
    assert_eq!(names(&hub, "clusters").await?, "a b c");
    hub.printed("delete clusters -l env=test").await?;
    assert_eq!(names(&hub, "clusters").await?, "a");

    let addon = |(name, team)| definition("Addon", name, json!({"team": team}), json!({}));
    hub.apply(
        &[("cni", "net"), ("dns", "net"), ("csi", "disk")]
            .map(addon)
            .concat(),
    )
    .await?;
    let file = [("cni", "net"), ("nfs", "disk")].map(addon).concat();
    assert_fails(
        run(&hub, "apply -f - --prune -l team=nte", &file).await?,
        2,
        "none of the definitions",
    );
    assert_has(
        &run(&hub, "diff -f - --prune -l team=net", &file)
            .await?
            .stdout,
        &["addon/dns", "-kind: Addon"],
    );
    let pruned = run(&hub, "apply -f - --prune -l team=net", &file)
        .await?
        .success()?;
    assert_eq!(pruned, "addon/cni unchanged\naddon/dns deleted\n");
    assert_eq!(names(&hub, "addons").await?, "cni csi");

    hub.join_token("d", &[("env", "test")]).await?;
    let id = hub.get::<Value>("/api/v1/join-tokens").await?["items"][0]["id"].take();
    let id = id.as_str().unwrap_or_default();
    assert_fails(
        run(&hub, &format!("delete join-tokens {id} x"), "").await?,
        2,
        "no join token x",
    );
    assert_eq!(
        hub.printed("delete join-tokens -l env=test").await?,
        format!("join-token/{id} revoked")
    );
    Ok(())
}
