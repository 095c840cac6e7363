//! The permissions that an agent needs for an addon.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::kinds::Kinds;
use crate::{definition::Probe, manifest::Manifest, plan};

/// The agent's ClusterRole takes in the rules of every ClusterRole with this label.
pub const AGGREGATION_LABEL: &str = "vitals.dev/aggregate-to-agent";

/// A read-only ClusterRole for `probes`. CRDs among `manifests` give their kinds' plurals.
pub fn cluster_role(addon: &str, probes: &[Probe], manifests: &[Manifest]) -> Value {
    let kinds = Kinds::of(manifests);
    let mut needed = BTreeMap::<&str, BTreeSet<String>>::new();
    let identifiers: Vec<_> = probes.iter().flat_map(plan::identifiers).collect();
    for id in &identifiers {
        let group = id.group.as_str();
        let resource = match id.kind.is_empty() {
            true => kinds.resource(group, &id.resource),
            false => kinds.plural(group, &id.kind),
        };
        let evidence: &[_] = match (group, resource.as_str()) {
            ("", "secrets") => continue,
            ("apps", "deployments") => &[("", "pods"), ("apps", "replicasets")],
            (
                "apps" | "apps.kruise.io",
                "daemonsets" | "statefulsets" | "clonesets" | "replicasets",
            )
            | ("batch", "jobs") => &[("", "pods")],
            _ => &[],
        };
        for (group, resource) in evidence.iter().copied().chain([(group, resource.as_str())]) {
            needed.entry(group).or_default().insert(resource.into());
        }
    }
    let rules = needed.iter().map(|(group, resources)| {
        json!({"apiGroups": [group], "resources": resources, "verbs": ["get", "list", "watch"]})
    });
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": format!("vitals-addon-{addon}"), "labels": {AGGREGATION_LABEL: "true"}},
        "rules": rules.collect::<Vec<_>>(),
    })
}
