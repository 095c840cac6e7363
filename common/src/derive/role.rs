//! The permissions that an agent needs for an addon.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::kinds::Kinds;
use crate::{definition::Probe, manifest::Manifest, plan};

/// The agent's ClusterRole takes in the rules of every ClusterRole with this label.
pub const AGGREGATION_LABEL: &str = "vitals.dev/aggregate-to-agent";

const VERBS: [&str; 3] = ["get", "list", "watch"];

/// A group and a plural.
type Resource = (&'static str, &'static str);

const PODS: Resource = ("", "pods");
const EVENTS: Resource = ("", "events");
const NODES: Resource = ("", "nodes");
const ENDPOINT_SLICES: Resource = ("discovery.k8s.io", "endpointslices");

/// A read-only ClusterRole for `probes`. CRDs among `manifests` give their kinds' plurals.
pub fn cluster_role(addon: &str, probes: &[Probe], manifests: &[Manifest]) -> Value {
    let kinds = Kinds::of(manifests);
    let mut needed = BTreeMap::<&str, BTreeSet<String>>::new();
    let identifiers: Vec<_> = probes.iter().flat_map(plan::identifiers).collect();
    let mut runs_pods = false;
    for id in &identifiers {
        let group = id.group.as_str();
        let resource = match id.kind.is_empty() {
            true => kinds.resource(group, &id.resource),
            false => kinds.plural(group, &id.kind),
        };
        if (group, resource.as_str()) == ("", "secrets") {
            continue;
        }
        let evidence = evidence(group, &resource);
        runs_pods |= evidence.contains(&PODS);
        for (group, resource) in evidence.iter().copied().chain([(group, resource.as_str())]) {
            needed.entry(group).or_default().insert(resource.into());
        }
    }
    let rules = (needed.iter()).map(
        |(group, resources)| json!({"apiGroups": [group], "resources": resources, "verbs": VERBS}),
    );
    // It tells whether the controllers that write workloads' statuses are running.
    let controllers = runs_pods.then(|| {
        json!({
            "apiGroups": ["coordination.k8s.io"], "resources": ["leases"],
            "resourceNames": ["kube-controller-manager"], "verbs": VERBS,
        })
    });
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": format!("vitals-addon-{addon}"), "labels": {AGGREGATION_LABEL: "true"}},
        "rules": rules.chain(controllers).collect::<Vec<_>>(),
    })
}

/// What an agent reads beside a probed resource.
fn evidence(group: &str, resource: &str) -> &'static [Resource] {
    match (group, resource) {
        ("apps", "deployments") => &[PODS, EVENTS, NODES, ("apps", "replicasets")],
        (
            "apps" | "apps.kruise.io",
            "daemonsets" | "statefulsets" | "clonesets" | "replicasets",
        )
        | ("batch", "jobs")
        | ("", "pods") => &[PODS, EVENTS, NODES],
        ("", "services") => &[ENDPOINT_SLICES],
        (
            "admissionregistration.k8s.io",
            "mutatingwebhookconfigurations" | "validatingwebhookconfigurations",
        )
        | ("apiextensions.k8s.io", "customresourcedefinitions") => {
            &[("", "services"), ENDPOINT_SLICES]
        }
        _ => &[],
    }
}
