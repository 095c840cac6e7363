//! Removes what may hold secrets, before any path or filter sees the object.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::read::{self, items};
use crate::Millis;

/// Where [`redact`] leaves the digest of a pod template that it is about to change.
const TEMPLATE_DIGEST: &str = "vitals.dev/template-digest";
/// Where [`redact`] leaves the one thing that is needed of `managedFields`.
const WRITTEN_AT: &str = "vitals.dev/written-at";

/// Annotations in which deployment tools keep a copy of the whole object.
const COPIES: [&str; 4] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "banzaicloud.com/last-applied",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
];

/// Strips a ConfigMap's data, containers' `env`, the last-applied annotation and `managedFields`.
pub fn redact(object: &mut Value) {
    // Two revisions of a workload may differ in `env` alone, and must still be told apart.
    let compared = object["spec"]["template"].is_object();
    let digest = compared.then(|| template_digest(object));
    let is_timed = matches!(object["kind"].as_str(), Some("Lease" | "CronJob"));
    let written = is_timed.then(|| written_at(object)).flatten();
    strip(object, false);
    if let Some(fields) = object.as_object_mut() {
        fields.extend(digest.map(|digest| (TEMPLATE_DIGEST.into(), digest.into())));
        fields.extend(written.map(|time| (WRITTEN_AT.into(), time.into())));
    }
}

/// When anything but its status was last changed, by the API server's clock.
pub(super) fn written_at(object: &Value) -> Option<Millis> {
    let writers = items(&object["metadata"]["managedFields"]).iter();
    let writers = writers.filter(|writer| writer["subresource"] != "status");
    let latest = writers
        .filter_map(|writer| read::time(&writer["time"]))
        .max();
    latest.or(object[WRITTEN_AT].as_i64())
}

/// It goes to every depth, since custom resources embed pod templates and whole manifests.
fn strip(value: &mut Value, is_container: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| strip(item, is_container)),
        Value::Object(fields) => {
            let kind = fields.get("kind").and_then(Value::as_str);
            let holds_data = matches!(kind, Some("ConfigMap" | "Secret"));
            let is_container = is_container || fields.contains_key("image");
            fields.retain(|key, _| match key.as_str() {
                "data" | "binaryData" | "stringData" => !holds_data,
                "env" => !is_container,
                key => key != "managedFields" && !COPIES.contains(&key),
            });
            for (key, value) in fields {
                // A label or annotation named `env` is not an environment.
                if key != "labels" && key != "matchLabels" {
                    strip(value, key.ends_with("ontainers") || key == "container");
                }
            }
        }
        _ => {}
    }
}

/// Equal for pod templates that are equal, the `pod-template-hash` label aside.
pub(super) fn template_digest(object: &Value) -> u64 {
    let kept = object[TEMPLATE_DIGEST].as_u64();
    kept.unwrap_or_else(|| digest(&object["spec"]["template"]))
}

/// Absent, `null` and empty all come to 0, as they mean the same to Kubernetes.
fn digest(value: &Value) -> u64 {
    fn hash(value: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        hasher.finish()
    }
    match value {
        Value::Null => 0,
        Value::Array(items) => (items.iter()).fold(0, |sum, item| hash((sum, digest(item)))),
        Value::Object(fields) => (fields.iter())
            .filter(|(key, _)| *key != "pod-template-hash")
            .map(|(key, value)| (key, digest(value)))
            .filter(|(_, digest)| *digest != 0)
            .map(hash)
            .fold(0, u64::wrapping_add),
        scalar => hash(scalar),
    }
}
