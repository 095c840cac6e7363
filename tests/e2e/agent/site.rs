//! A hub with one cluster, which is what most tests of live verdicts need.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::{
    api::History,
    verdict::{Health, Status, Verdict},
};
use vitals_lab::{Agent, Hub, Spoke, eventually};

use super::vitals;

pub const CLUSTER: &str = "edge";

pub struct Site {
    pub spoke: Spoke,
    pub hub: Hub,
    pub agent: Agent,
}

impl Site {
    /// With a grace so long that a loaded machine writes no history of its own.
    pub async fn start() -> Result<Self> {
        let spoke = Spoke::shared().await?;
        Self::on(&spoke, spoke.kubeconfig(), "60s").await
    }

    pub async fn on(spoke: &Spoke, kubeconfig: &Path, grace: &str) -> Result<Self> {
        let hub = vitals().hub().grace(grace).start().await?;
        let agent = hub.attach(CLUSTER, &[], kubeconfig).await?;
        let spoke = spoke.clone();
        Ok(Self { spoke, hub, agent })
    }

    /// Defines an addon by one probe, which is in this namespace unless it says otherwise.
    pub async fn probe(&self, addon: &str, mut probe: Value) -> Result<()> {
        if probe.get("namespace").is_none() {
            probe["namespace"] = json!(self.spoke.namespace);
        }
        define(&self.hub, addon, json!({"probes": [probe]})).await
    }

    /// Creates a Deployment and an addon of it, and waits until that is Healthy.
    pub async fn healthy_deployment(&self, name: &str, replicas: u32) -> Result<Verdict> {
        self.spoke.deploy(name, "app:1", replicas).await?;
        let probe = json!({"group": "apps", "resource": "deployments", "name": name});
        self.probe(name, probe).await?;
        self.health(name, Health::Healthy).await
    }

    #[track_caller]
    pub fn health(&self, addon: &str, health: Health) -> impl Future<Output = Result<Verdict>> {
        self.verdict(addon, move |verdict| verdict.health == health)
    }

    #[track_caller]
    pub fn reason(
        &self,
        addon: &str,
        health: Health,
        reason: &str,
    ) -> impl Future<Output = Result<Verdict>> {
        self.verdict(addon, move |v| v.health == health && v.reason == reason)
    }

    /// Waits for a verdict that is not stale.
    #[track_caller]
    pub fn verdict(
        &self,
        addon: &str,
        holds: impl Fn(&Verdict) -> bool,
    ) -> impl Future<Output = Result<Verdict>> {
        (self.hub).await_verdict(addon, CLUSTER, move |v| !v.stale && holds(v))
    }

    /// The id of the addon's latest transition.
    pub async fn mark(&self, addon: &str) -> Result<i64> {
        let transitions = self.history(addon).await?.transitions;
        Ok(transitions.last().map_or(0, |latest| latest.id))
    }

    /// Each health that the addon has had since a [`Self::mark`].
    pub async fn healths_since(&self, addon: &str, mark: i64) -> Result<Vec<Health>> {
        let transitions = self.history(addon).await?.transitions.into_iter();
        let later = transitions.filter(|transition| transition.id > mark);
        Ok(later.filter_map(|transition| transition.health).collect())
    }

    async fn history(&self, addon: &str) -> Result<History> {
        let route = format!("/api/v1/addons/{addon}/history?cluster={CLUSTER}");
        self.hub.get(&route).await
    }

    /// Returns once the agent has read its cluster anew, and the addon is Available.
    pub async fn refresh(&self, addon: &str) -> Result<()> {
        let waited = ["wait", addon, "--for", "Available", "--timeout", "2m"];
        self.hub.cli(&waited).await?.success().map(drop)
    }
}

pub async fn define(hub: &Hub, addon: &str, spec: Value) -> Result<()> {
    apply(hub, "Addon", json!({"name": addon}), spec).await
}

pub async fn apply(hub: &Hub, kind: &str, metadata: Value, spec: Value) -> Result<()> {
    let definition =
        json!({"apiVersion": "vitals.dev/v1", "kind": kind, "metadata": metadata, "spec": spec});
    hub.apply(&definition.to_string()).await.map(drop)
}

/// Available, Ready and Deployed.
pub fn ladder(verdict: &Verdict) -> Vec<Status> {
    verdict.conditions.iter().map(|c| c.status).collect()
}

pub fn names(verdict: &Verdict) -> Vec<&str> {
    let resources = verdict.resources.iter();
    resources.map(|resource| &*resource.id.name).collect()
}

/// A namespaced CRD whose objects may hold anything, `status` included. Each of `versions` is a
/// name and whether it is served, and the first is stored.
pub fn crd(group: &str, kind: &str, versions: &[(&str, bool)]) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let versions = versions.iter().enumerate().map(|(index, (name, served))| {
        json!({"name": name, "served": served, "storage": index == 0, "schema": {"openAPIV3Schema": schema}})
    });
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": versions.collect::<Vec<_>>(),
        },
    })
}

pub fn crd_path(crd: &Value) -> String {
    let name = crd["metadata"]["name"].as_str().unwrap_or_default();
    format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")
}

/// Creates or changes an object of a CRD's stored version, once the kind is served.
pub async fn put_custom(
    spoke: &Spoke,
    crd: &Value,
    name: &str,
    mut object: Value,
) -> Result<String> {
    let text = |pointer| {
        crd.pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    };
    let version = format!("{}/{}", text("/spec/group"), text("/spec/versions/0/name"));
    let path = spoke.path(&version, text("/spec/names/plural"), name);
    object["apiVersion"] = json!(version);
    object["kind"] = json!(text("/spec/names/kind"));
    eventually(
        "the kind to be served",
        || spoke.put(&path, &object),
        |_| true,
    )
    .await?;
    Ok(path)
}
