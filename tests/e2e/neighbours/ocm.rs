//! Verdicts as conditions of Open Cluster Management's ManagedClusterAddOns.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::ocm::CONDITION_TYPE;
use vitals_lab::{Behaviour, HubBuilder, Postgres, Spoke, eventually};

use super::install;
use crate::{
    agent::site::{apply, crd, define},
    vitals,
};

const GROUP: &str = "addon.open-cluster-management.io";

/// The spoke's namespace is also the name of the cluster.
struct Ocm(Spoke);

impl Ocm {
    /// A cluster of its own, since a hub removes the condition from addons that it does not know.
    async fn start() -> Result<Self> {
        let spoke = Spoke::private().await?;
        let text = json!({"type": "string"});
        let condition = json!({
            "type": "object",
            "required": ["type", "status", "lastTransitionTime", "message", "reason"],
            "properties": {
                "type": text, "message": text,
                "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
                "lastTransitionTime": {"type": "string", "format": "date-time"},
                "reason": {"type": "string", "pattern": "^[A-Za-z][^ .-]*$"},
            },
        });
        let conditions =
            json!({"type": "array", "items": condition, "x-kubernetes-list-type": "atomic"});
        let mut crd = crd(GROUP, "ManagedClusterAddOn", &[("v1alpha1", true)]);
        let version = &mut crd["spec"]["versions"][0];
        version["subresources"] = json!({"status": {}});
        version["schema"]["openAPIV3Schema"]["properties"] =
            json!({"status": {"type": "object", "properties": {"conditions": conditions}}});
        install(&spoke, &crd).await?;
        Ok(Self(spoke))
    }

    /// With just the role that the manual names.
    async fn hub(&self) -> Result<HubBuilder> {
        let rules = json!([
            {"apiGroups": [GROUP], "resources": ["managedclusteraddons"], "verbs": ["get", "list", "watch"]},
            {"apiGroups": [GROUP], "resources": ["managedclusteraddons/status"], "verbs": ["patch"]},
        ]);
        let kubeconfig = self.0.service_account("hub", rules).await?;
        let arguments = [
            "--publish",
            "ocm",
            "--kubeconfig",
            kubeconfig.to_str().unwrap(),
        ];
        Ok(vitals().hub().args(&arguments))
    }

    fn path(&self, addon: &str) -> String {
        (self.0).path(&format!("{GROUP}/v1alpha1"), "managedclusteraddons", addon)
    }

    async fn create(&self, addon: &str) -> Result<()> {
        let object =
            json!({"apiVersion": format!("{GROUP}/v1alpha1"), "kind": "ManagedClusterAddOn"});
        self.0.put(&self.path(addon), &object).await.map(drop)
    }

    async fn condition(&self, addon: &str, r#type: &str) -> Result<Value> {
        let all = conditions(&self.0.get(&self.path(addon)).await?);
        Ok((all.into_iter().find(|one| one["type"] == r#type)).unwrap_or_default())
    }

    #[track_caller]
    fn await_ours(
        &self,
        addon: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> impl Future<Output = Result<Value>> {
        eventually(
            "our condition",
            move || self.condition(addon, CONDITION_TYPE),
            holds,
        )
    }

    /// Adds a condition as OCM's own controllers do. Returns whether no other write came between.
    async fn add_condition(&self, addon: &str, r#type: &str) -> Result<bool> {
        let object = self.0.get(&self.path(addon)).await?;
        let mut all = conditions(&object);
        all.push(
            json!({"type": r#type, "status": "True", "reason": "Raced", "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z"}),
        );
        let version = &object["metadata"]["resourceVersion"];
        let patch =
            json!({"metadata": {"resourceVersion": version}, "status": {"conditions": all}});
        let path = format!("{}/status", self.path(addon));
        Ok(self.0.patch(&path, &patch).await.is_ok())
    }

    /// The requests to patch a status that the API server has answered with `code`.
    async fn patches(&self, code: u16) -> Result<u64> {
        let metrics = self.0.kubectl(&["get", "--raw", "/metrics"]).await?;
        let start = format!("apiserver_request_total{{code=\"{code}\"");
        let is_patch = |line: &&str| {
            line.starts_with(&start)
                && line.contains(GROUP)
                && line.contains("subresource=\"status\"")
        };
        let counts = metrics.lines().filter(is_patch);
        Ok(counts
            .filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok())
            .sum())
    }
}

fn conditions(addon: &Value) -> Vec<Value> {
    (addon["status"]["conditions"].as_array().cloned()).unwrap_or_default()
}

#[tokio::test]
async fn a_verdict_is_published_when_it_changes_and_withdrawn_when_the_hub_stops() -> Result<()> {
    let ocm = Ocm::start().await?;
    let (spoke, hub) = (&ocm.0, ocm.hub().await?.grace("10m").start().await?);
    for addon in ["web", "elsewhere", "not-ours"] {
        ocm.create(addon).await?;
    }
    assert!(ocm.add_condition("web", "Available").await?);
    let available = ocm.condition("web", "Available").await?;
    spoke.deploy("web", "web:1", 1).await?;
    hub.apply(&spoke.addon("web")).await?;
    let agent = hub
        .attach(&spoke.namespace, &[], spoke.kubeconfig())
        .await?;
    ocm.await_ours("web", |ours| ours["status"] == "True")
        .await?;
    let shown = spoke
        .kubectl(&["get", "managedclusteraddon", "-o", "yaml"])
        .await?;
    assert!(shown.contains("type: vitals.dev/Healthy"), "{shown}");

    // Passes go by, and write only what has changed.
    let before = ocm.patches(200).await?;
    let spec = json!({"clusters": {"matchLabels": {"no": "match"}}, "probes": [{"name": "x"}]});
    define(&hub, "elsewhere", spec).await?;
    let ours = ocm.await_ours("elsewhere", Value::is_object).await?;
    assert_eq!(
        [&ours["status"], &ours["reason"]],
        ["Unknown", "NotApplicable"]
    );
    hub.delete("/api/v1/addons/elsewhere").await?;
    ocm.await_ours("elsewhere", Value::is_null).await?;
    eventually("two writes", || ocm.patches(200), |now| *now == before + 2).await?;

    spoke.steer("web", Behaviour::Crash);
    let ours = ocm
        .await_ours("web", |ours| ours["reason"] == "CrashLoopBackOff")
        .await?;
    assert_eq!(ours["status"], "False");
    let is_published = || async {
        let verdict = hub.verdict("web", &spoke.namespace).await?;
        Ok(ocm.condition("web", CONDITION_TYPE).await?["message"] == verdict.message)
    };
    eventually("the verdict's message", is_published, |is| *is).await?;
    spoke.steer("web", Behaviour::Ok);
    ocm.await_ours("web", |ours| ours["status"] == "True")
        .await?;

    // The verdict stands for the grace period, but is stale.
    agent.process.kill()?;
    ocm.await_ours("web", |ours| ours["status"] == "Unknown")
        .await?;
    agent.process.restart()?;
    ocm.await_ours("web", |ours| ours["status"] == "True")
        .await?;

    hub.process.terminate().await?.success()?;
    let ours = ocm.condition("web", CONDITION_TYPE).await?;
    assert_eq!(
        [&ours["status"], &ours["reason"]],
        ["Unknown", "HubStopped"]
    );
    assert_eq!(ocm.condition("web", "Available").await?, available);
    assert_eq!(
        ocm.condition("not-ours", CONDITION_TYPE).await?,
        Value::Null
    );
    Ok(())
}

#[tokio::test]
async fn a_writer_that_races_the_hub_loses_no_condition() -> Result<()> {
    let ocm = Ocm::start().await?;
    let hub = ocm.hub().await?.start().await?;
    ocm.create("web").await?;
    apply(&hub, "Cluster", json!({"name": ocm.0.namespace}), json!({})).await?;

    let (mut added, mut lost_races) = (0, 0);
    let mut rounds = 0;
    // Until the hub has both won races and lost them.
    while rounds < 4 || lost_races == 0 || ocm.patches(409).await? <= lost_races {
        rounds += 1;
        assert!(rounds < 100, "the two never met");
        let applies = rounds % 2 == 0;
        let operator = if applies { "DoesNotExist" } else { "Exists" };
        let clusters = json!({"matchExpressions": [{"key": "none", "operator": operator}]});
        define(
            &hub,
            "web",
            json!({"clusters": clusters, "probes": [{"name": "x"}]}),
        )
        .await?;
        let reason = if applies {
            "NeverReported"
        } else {
            "NotApplicable"
        };
        let mut published = Box::pin(ocm.await_ours("web", |ours| ours["reason"] == reason));
        while futures::poll!(&mut published)?.is_pending() {
            match ocm.add_condition("web", &format!("Other{added}")).await? {
                true => added += 1,
                false => lost_races += 1,
            }
        }
    }
    let all = conditions(&ocm.0.get(&ocm.path("web")).await?);
    let others = all.iter().filter(|one| one["type"] != CONDITION_TYPE);
    let types: Vec<_> = others.map(|one| one["type"].clone()).collect();
    assert_eq!(
        types,
        Vec::from_iter((0..added).map(|n| json!(format!("Other{n}"))))
    );
    assert_eq!(all.len(), added + 1);
    Ok(())
}

#[tokio::test]
async fn one_hub_publishes_at_a_bounded_rate_and_only_the_last_withdraws() -> Result<()> {
    const ADDONS: usize = 160;
    let ocm = Ocm::start().await?;
    let url = Postgres::shared().await?.database().await?;
    let first = ocm.hub().await?.database(&url).start().await?;
    first.process.await_log("publishing verdicts").await?;
    let second = ocm.hub().await?.database(&url).start().await?;
    let names: Vec<_> = (0..ADDONS).map(|n| format!("addon-{n}")).collect();
    for name in &names {
        ocm.create(name).await?;
    }
    let definitions: Vec<_> = names.iter().map(|name| ocm.0.addon(name)).collect();
    second.apply(&definitions.join("\n---\n")).await?;
    apply(
        &second,
        "Cluster",
        json!({"name": ocm.0.namespace}),
        json!({}),
    )
    .await?;
    let ours = || async {
        let list = ocm.0.get(&ocm.path("")).await?;
        let all = list["items"].as_array().unwrap().iter();
        Ok(all.flat_map(conditions).collect::<Vec<_>>())
    };
    let written = eventually("every condition", ours, |all| all.len() == ADDONS).await?;
    // Four passes, which begin a second apart.
    let seconds = written.iter().map(|one| one["lastTransitionTime"].as_str());
    assert!(seconds.collect::<std::collections::BTreeSet<_>>().len() >= 3);
    assert!(!second.process.log().contains("publishing verdicts"));

    first.process.terminate().await?.success()?;
    second.process.await_log("publishing verdicts").await?;
    assert_eq!(ours().await?, written);
    assert_eq!(
        (ocm.patches(200).await?, ocm.patches(409).await?),
        (ADDONS as u64, 0)
    );

    second.process.terminate().await?.success()?;
    assert!(
        ours()
            .await?
            .iter()
            .all(|one| one["reason"] == "HubStopped")
    );
    Ok(())
}
