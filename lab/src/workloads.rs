//! Shorthand for the workloads that most tests need.

use anyhow::Result;
use serde_json::{Value, json};

use crate::Spoke;

/// A Deployment, StatefulSet or DaemonSet, labelled `app: NAME`, with one container called `app`.
pub fn workload(kind: &str, name: &str, image: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    let mut object = json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "app", "image": image}]},
            },
        },
    });
    if kind != "DaemonSet" {
        object["spec"]["replicas"] = json!(replicas);
    }
    object
}

impl Spoke {
    /// Creates or changes what [`workload`] describes.
    pub async fn put_workload(&self, object: &Value) -> Result<()> {
        let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let path = self.path("apps/v1", &format!("{kind}s"), name);
        self.put(&path, object).await.map(drop)
    }

    /// Creates or changes a Deployment.
    pub async fn deploy(&self, name: &str, image: &str, replicas: u32) -> Result<()> {
        self.put_workload(&workload("Deployment", name, image, replicas))
            .await
    }

    /// Starts a rollout of a Deployment.
    pub async fn set_image(&self, deployment: &str, image: &str) -> Result<()> {
        let path = self.path("apps/v1", "deployments", deployment);
        let patch = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}]);
        self.request("PATCH", &path, "application/json-patch+json", Some(&patch))
            .await
            .map(drop)
    }

    pub async fn scale(&self, deployment: &str, replicas: u32) -> Result<()> {
        let path = self.path("apps/v1", "deployments", deployment);
        let patch = json!({"spec": {"replicas": replicas}});
        self.patch(&path, &patch).await.map(drop)
    }

    /// The definition of an Addon that is the workload labelled `app: NAME` in this namespace.
    pub fn addon(&self, name: &str) -> String {
        json!({
            "apiVersion": "vitals.dev/v1",
            "kind": "Addon",
            "metadata": {"name": name},
            "spec": {"probes": [{"namespace": self.namespace, "selector": {"matchLabels": {"app": name}}}]},
        })
        .to_string()
    }
}
