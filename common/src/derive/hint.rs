//! Notices manifests whose workloads an operator makes at run time, so that no probe names them.

use serde_json::Value;

use super::{contents, kinds};
use crate::{
    extract::read::items,
    manifest::{self, Manifest},
    text::{self, is_listed},
    verdict::ResourceId,
};

/// Fields by which a custom resource describes pods.
const POD_FIELDS: &str = "containers image imageName instances nodeSelector nodeSets podTemplate \
    replicas tolerations";
const NAMES_SHOWN: usize = 3;

/// What to tell the user, if the manifests seem to leave workloads to an operator.
pub fn operator_hint(manifests: &[Manifest]) -> Option<String> {
    let objects = contents(manifests);
    let defined: Vec<_> = (objects.iter())
        .filter_map(|(id, object)| manifest::defined_kind(id, object))
        .collect();
    let named = |holds: &dyn Fn(&ResourceId, &Value) -> bool| {
        let found = objects.iter().filter(|(id, object)| holds(id, object));
        let names: Vec<_> = found.map(|(id, _)| id.to_string()).collect();
        let more = match names.len().saturating_sub(NAMES_SHOWN) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let shown = &names[..names.len().min(NAMES_SHOWN)];
        (!names.is_empty()).then(|| text::plain(&shown.join(", "), 300) + &more)
    };
    let for_resources = |names| format!("an operator may make workloads for {names}");
    let sign = named(&|id, object| kinds::is_custom(&id.group) && describes_pods(&object["spec"]))
        .map(for_resources)
        .or_else(|| {
            named(&grants_workloads).map(|names| format!("{names} lets an operator make workloads"))
        })
        .or_else(|| named(&|id, _| defined.contains(&(&id.group, &id.kind))).map(for_resources))?;
    Some(format!(
        "{sign} at run time. They are not in these manifests, so the Addon does not probe them: \
         add a probe with their `selector` or `namespace`, or run `vitals discover` on a cluster that has them"
    ))
}

/// In the spec itself, or in a part of it such as `spec.server`.
fn describes_pods(spec: &Value) -> bool {
    let has_field = |part: &Value| {
        let mut fields = part.as_object().into_iter().flatten();
        fields.any(|(field, _)| is_listed(POD_FIELDS, field))
    };
    let mut parts = spec.as_object().into_iter().flatten();
    has_field(spec) || parts.any(|(_, part)| has_field(part))
}

fn grants_workloads(id: &ResourceId, role: &Value) -> bool {
    let has_any = |list: &Value, words: &str| {
        let mut listed = items(list).iter().filter_map(Value::as_str);
        listed.any(|word| is_listed(words, word))
    };
    // One that is aggregated into `admin` or `edit` is for people.
    let is_aggregated = (role["metadata"]["labels"].as_object().into_iter().flatten())
        .any(|(key, _)| key.starts_with("rbac.authorization.k8s.io/aggregate-to-"));
    id.group == "rbac.authorization.k8s.io"
        && !is_aggregated
        && items(&role["rules"]).iter().any(|rule| {
            has_any(&rule["apiGroups"], "apps")
                && has_any(&rule["resources"], "* daemonsets deployments statefulsets")
                && has_any(&rule["verbs"], "* create")
        })
}
