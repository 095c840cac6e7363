//! Clusters from the inventories of other systems.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::{
    api::{ClusterView, Connection, Page},
    verdict::Health,
};
use vitals_lab::{Hub, Postgres, Proxy, Spoke, eventually};

use super::install;
use crate::{
    agent::site::{apply, crd, crd_path},
    vitals,
};

struct Inventory {
    spoke: Spoke,
    flag: &'static str,
    crd: Value,
}

impl Inventory {
    async fn install(spoke: &Spoke, flag: &'static str) -> Result<Self> {
        let crd = match flag {
            "cluster-profile" => crd(
                "multicluster.x-k8s.io",
                "ClusterProfile",
                &[("v1alpha1", true)],
            ),
            "cluster-api" => crd(
                "cluster.x-k8s.io",
                "Cluster",
                &[("v1beta1", true), ("v1beta2", true)],
            ),
            "fleet" => crd("fleet.cattle.io", "Cluster", &[("v1alpha1", true)]),
            _ => crd(
                "cluster.open-cluster-management.io",
                "ManagedCluster",
                &[("v1", true)],
            ),
        };
        let mut inventory = Self {
            spoke: spoke.clone(),
            flag,
            crd,
        };
        if flag == "ocm" {
            inventory.crd["spec"]["scope"] = "Cluster".into();
        }
        if flag == "cluster-profile" {
            let approval = json!({"api-approved.kubernetes.io": "unapproved, a test's copy"});
            inventory.crd["metadata"]["annotations"] = approval;
        }
        install(spoke, &inventory.crd).await?;
        Ok(inventory)
    }

    fn spec(&self, pointer: &str) -> &str {
        self.crd["spec"].pointer(pointer).unwrap().as_str().unwrap()
    }

    fn api_version(&self) -> String {
        format!("{}/{}", self.spec("/group"), self.spec("/versions/0/name"))
    }

    fn path(&self, name: &str) -> String {
        let (version, plural) = (self.api_version(), self.spec("/names/plural"));
        match self.spec("/scope") {
            "Cluster" => format!("/apis/{version}/{plural}/{name}"),
            _ => self.spoke.path(&version, plural, name),
        }
    }

    async fn put(&self, name: &str, labels: Value) -> Result<()> {
        let object = json!({"apiVersion": self.api_version(), "kind": self.spec("/names/kind"),
            "metadata": {"labels": labels}});
        self.spoke.put(&self.path(name), &object).await.map(drop)
    }

    /// A role with just what the manual says that a hub needs.
    async fn reader(&self, verbs: &[&str]) -> Result<String> {
        let rule = json!({"apiGroups": [self.spec("/group")], "resources": [self.spec("/names/plural")], "verbs": verbs});
        let kubeconfig = self.spoke.service_account(self.flag, json!([rule])).await?;
        Ok(kubeconfig.display().to_string())
    }

    fn flags_for_its_namespace<'a>(&'a self, kubeconfig: &'a str) -> [&'a str; 6] {
        [
            "--inventory",
            self.flag,
            "--inventory-namespace",
            &self.spoke.namespace,
            "--kubeconfig",
            kubeconfig,
        ]
    }
}

const READ: &[&str] = &["get", "list", "watch"];

/// Each cluster as `NAME KEY=VALUE…`, with a `*` if it comes from an inventory.
async fn clusters(hub: &Hub) -> Result<Vec<String>> {
    let page: Page<ClusterView> = hub.get("/api/v1/clusters").await?;
    let line = |cluster: &ClusterView| {
        let labels = cluster.metadata.labels.iter();
        let labels = labels.filter(|(key, _)| *key != "vitals.dev/cluster");
        let labels: String = labels
            .map(|(key, value)| format!(" {key}={value}"))
            .collect();
        let mark = if cluster.status.origin.is_some() {
            "*"
        } else {
            ""
        };
        format!("{}{mark}{labels}", cluster.metadata.name)
    };
    Ok(page.items.iter().map(line).collect())
}

#[track_caller]
fn await_clusters(hub: &Hub, expected: &[&str]) -> impl Future<Output = Result<Vec<String>>> {
    eventually("the clusters", || clusters(hub), move |all| all == expected)
}

/// Returns once the hub has failed at the inventory three more times, which takes longer than a removal.
async fn await_failures(hub: &Hub) -> Result<()> {
    let failures = || hub.metric("vitals_hub_management_failures_total");
    let before = failures().await?;
    eventually("failures", failures, |now| *now >= before + 3.0).await?;
    Ok(())
}

async fn follows(spoke: &Spoke, flag: &'static str) -> Result<()> {
    let inventory = Inventory::install(spoke, flag).await?;
    let addon_label = "feature.open-cluster-management.io/addon-dns";
    (inventory.put("eu", json!({"env": "prod", addon_label: "available"}))).await?;
    let arguments = [
        "--inventory",
        flag,
        "--kubeconfig",
        &inventory.reader(READ).await?,
    ];
    let hub = vitals().hub().args(&arguments).start().await?;
    apply(&hub, "Cluster", json!({"name": "by-hand"}), json!({})).await?;
    await_clusters(&hub, &["by-hand", "eu* env=prod"]).await?;

    hub.apply(&spoke.addon("web")).await?;
    assert_eq!(hub.verdict("web", "eu").await?.health, Health::Unknown);
    assert_eq!(hub.cluster("eu").await?.status.health, Health::Unknown);

    inventory.put("us", json!({})).await?;
    inventory.put("eu", json!({"env": "test"})).await?;
    await_clusters(&hub, &["by-hand", "eu* env=test", "us*"]).await?;

    // One that a finalizer holds is on its way out too.
    let finalizer = json!({"metadata": {"finalizers": ["example.com/slow"]}});
    spoke.patch(&inventory.path("us"), &finalizer).await?;
    spoke.delete(&inventory.path("us")).await?;
    await_clusters(&hub, &["by-hand", "eu* env=test"]).await?;
    spoke.delete(&inventory.path("eu")).await?;
    await_clusters(&hub, &["by-hand"]).await.map(drop)
}

#[tokio::test]
async fn each_inventorys_clusters_appear_are_relabelled_and_go() -> Result<()> {
    let spoke = Spoke::private().await?;
    let all = ["cluster-profile", "ocm", "cluster-api", "fleet"];
    futures::future::try_join_all(all.map(|flag| follows(&spoke, flag))).await?;
    Ok(())
}

#[tokio::test]
async fn an_inventory_that_fails_or_comes_back_empty_removes_nothing() -> Result<()> {
    let spoke = Spoke::private().await?;
    let inventory = Inventory::install(&spoke, "fleet").await?;
    inventory.put("eu", json!({"env": "prod"})).await?;
    inventory.put("us", json!({})).await?;
    let proxy = Proxy::start(&[spoke.plane.address()])?;
    let kubeconfig = spoke.kubeconfig_through(proxy.address())?;
    let arguments = [
        "--inventory",
        "Fleet",
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
    ];
    let hub = vitals().hub().args(&arguments).start().await?;
    let both = ["eu* env=prod", "us*"];
    await_clusters(&hub, &both).await?;
    let _agent = hub
        .attach("eu", &[("from", "token")], spoke.kubeconfig())
        .await?;

    proxy.cut();
    await_failures(&hub).await?;
    assert_eq!(clusters(&hub).await?, both);
    proxy.restore();
    inventory.put("us", json!({"is": "back"})).await?;
    let both = ["eu* env=prod", "us* is=back"];
    await_clusters(&hub, &both).await?;

    // The API server deletes each object of a CRD that is deleted, as if somebody had meant to.
    spoke.delete(&crd_path(&inventory.crd)).await?;
    await_failures(&hub).await?;
    assert_eq!(clusters(&hub).await?, both);

    // It is restored one object at a time.
    install(&spoke, &inventory.crd).await?;
    await_clusters(&hub, &["eu env=prod", "us is=back"]).await?;
    inventory.put("us", json!({})).await?;
    await_clusters(&hub, &["eu env=prod", "us*"]).await?;
    spoke.delete(&inventory.path("us")).await?;
    await_clusters(&hub, &["eu env=prod"]).await?;
    inventory.put("eu", json!({})).await?;
    await_clusters(&hub, &["eu*"]).await?;
    assert_eq!(
        hub.cluster("eu").await?.status.connection,
        Connection::Connected
    );
    Ok(())
}

#[tokio::test]
async fn a_hub_that_returns_tells_a_deletion_from_a_restore_that_is_under_way() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let inventory = Inventory::install(&spoke, "cluster-api").await?;
    let mut created = Value::Null;
    for name in ["asia", "us", "eu"] {
        inventory.put(name, json!({})).await?;
        created = spoke.get(&inventory.path(name)).await?["metadata"]["creationTimestamp"].take();
    }
    let url = Postgres::shared().await?.database().await?;
    let kubeconfig = inventory.reader(READ).await?;
    let arguments = inventory.flags_for_its_namespace(&kubeconfig);
    let start = || vitals().hub().database(&url).args(&arguments).start();
    let hub = start().await?;
    await_clusters(&hub, &["asia*", "eu*", "us*"]).await?;

    hub.process.terminate().await?;
    spoke.delete(&inventory.path("asia")).await?;
    let hub = start().await?;
    await_clusters(&hub, &["eu*", "us*"]).await?;

    hub.process.terminate().await?;
    spoke.delete(&inventory.path("us")).await?;
    spoke.delete(&inventory.path("eu")).await?;
    inventory.put("eu", json!({})).await?;
    let copy = spoke.get(&inventory.path("eu")).await?;
    assert_ne!(copy["metadata"]["creationTimestamp"], created);
    let hub = start().await?;
    await_clusters(&hub, &["eu*", "us"]).await?;
    inventory.put("us", json!({})).await?;
    await_clusters(&hub, &["eu*", "us*"]).await.map(drop)
}

#[tokio::test]
async fn the_inventory_owns_a_clusters_labels_for_as_long_as_it_is_followed() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let inventory = Inventory::install(&spoke, "cluster-api").await?;
    let elsewhere = Inventory::install(&Spoke::shared().await?, "cluster-api").await?;
    elsewhere.put("theirs", json!({})).await?;
    let url = Postgres::shared().await?.database().await?;
    let hub = || vitals().hub().database(&url).grace("8s");
    let plain = hub().start().await?;
    let _agent = plain
        .attach("eu", &[("old", "label")], spoke.kubeconfig())
        .await?;

    let kubeconfig = inventory.reader(READ).await?;
    let arguments = inventory.flags_for_its_namespace(&kubeconfig);
    let first = hub().args(&arguments).start().await?;
    first.process.await_log("following the inventory").await?;
    let second = hub().args(&arguments).start().await?;
    inventory.put("eu", json!({"env": "prod"})).await?;
    await_clusters(&second, &["eu* env=prod"]).await?;
    assert!(!second.process.log().contains("following the inventory"));

    for refused in [
        &["label", "cluster", "eu", "a=b"][..],
        &["delete", "cluster", "eu"],
    ] {
        let output = second.cli(refused).await?;
        assert!(
            output.stderr.contains("come from Cluster.cluster.x-k8s.io"),
            "{output:?}"
        );
    }
    apply(
        &second,
        "Cluster",
        json!({"name": "eu"}),
        json!({"grace": "5m"}),
    )
    .await?;

    first.process.kill()?;
    inventory.put("eu", json!({"env": "test"})).await?;
    await_clusters(&second, &["eu* env=test"]).await?;
    let eu = second.cluster("eu").await?;
    assert!(eu.spec.grace.is_some() && eu.status.connection == Connection::Connected);

    second.process.terminate().await?;
    plain
        .cli(&["label", "cluster", "eu", "a=b"])
        .await?
        .success()?;
    await_clusters(&plain, &["eu a=b env=test"]).await.map(drop)
}

#[tokio::test]
async fn a_custom_resource_gives_an_inventorys_cluster_its_grace_and_nothing_else() -> Result<()> {
    let spoke = Spoke::private().await?;
    let inventory = Inventory::install(&spoke, "ocm").await?;
    spoke
        .apply(&vitals().run(&["crds"]).await?.success()?)
        .await?;
    inventory.put("eu", json!({"env": "prod"})).await?;
    let kubeconfig = spoke.kubeconfig().to_str().unwrap();
    let arguments = ["--crds", "--inventory", "ocm", "--kubeconfig", kubeconfig];
    let hub = vitals().hub().args(&arguments).start().await?;
    await_clusters(&hub, &["eu* env=prod"]).await?;

    let (path, eu) = ("/apis/vitals.dev/v1/clusters/eu", || hub.cluster("eu"));
    let resource = json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster",
        "metadata": {"labels": {"by": "flux"}}, "spec": {"grace": "5m"}});
    eventually("its CRD", || spoke.put(path, &resource), |_| true).await?;
    let is_accepted = |it: &Value| it["status"]["conditions"][0]["status"] == "True";
    eventually("an answer", || spoke.get(path), is_accepted).await?;
    assert!(eu().await?.spec.grace.is_some());
    assert_eq!(clusters(&hub).await?, ["eu* env=prod"]);
    spoke.delete(path).await?;
    eventually("no grace", eu, |eu| eu.spec.grace.is_none()).await?;

    // Once the inventory lets go, the custom resource still defines it.
    spoke.put(path, &resource).await?;
    eventually("a grace", eu, |eu| eu.spec.grace.is_some()).await?;
    spoke.delete(&inventory.path("eu")).await?;
    await_clusters(&hub, &["eu by=flux"]).await.map(drop)
}
