//! The CRDs, from the types that the API reads.

use std::collections::BTreeMap;

use kube::api::ApiResource;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;
use vitals_common::definition::{
    API_VERSION, AddonSpec, ClusterSpec, HealthRuleSpec, Kind, SilenceSpec,
};

use super::{GROUP, status::Status};

/// The API server would drop a misspelt field without a word. With this, the hub sees it and says so.
const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// One for each kind of definition.
pub fn custom_resource_definitions() -> Vec<Value> {
    Kind::ALL.into_iter().map(definition_of).collect()
}

pub(super) fn api_resource(kind: Kind) -> ApiResource {
    ApiResource {
        group: GROUP.into(),
        version: "v1".into(),
        api_version: API_VERSION.into(),
        kind: kind.as_str().into(),
        plural: format!("{}s", kind.as_str().to_lowercase()),
    }
}

fn definition_of(kind: Kind) -> Value {
    let column = |name, kind, path| json!({"name": name, "type": kind, "jsonPath": path});
    let (spec, mut columns) = match kind {
        Kind::Addon => (
            schema_of::<AddonSpec>(),
            vec![
                column("Healthy", "string", ".status.summary"),
                column("Worst", "string", ".status.health"),
                column("Counted", "date", ".status.countedAt"),
            ],
        ),
        Kind::Silence => (
            schema_of::<SilenceSpec>(),
            vec![
                column("Until", "string", ".spec.until"),
                column("Schedule", "string", ".spec.schedule"),
            ],
        ),
        Kind::Cluster => (schema_of::<ClusterSpec>(), Vec::new()),
        Kind::HealthRule => (
            schema_of::<HealthRuleSpec>(),
            vec![column("For", "string", ".spec.kind")],
        ),
    };
    columns.extend([
        column("Accepted", "string", ".status.conditions[0].status"),
        column("Error", "string", ".status.conditions[0].message"),
    ]);
    let ApiResource {
        version,
        kind,
        plural,
        ..
    } = api_resource(kind);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural, "categories": ["vitals"]},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    KEEP_UNKNOWN: true,
                    "properties": {"spec": spec, "status": schema_of::<Status>()},
                }},
            }],
        },
    })
}

fn schema_of<T: ToSchema>() -> Value {
    let mut named = Vec::new();
    T::schemas(&mut named);
    let named = named
        .into_iter()
        .map(|(name, schema)| (format!("#/components/schemas/{name}"), json!(schema)));
    Value::Object(structural(&json!(T::schema()), &named.collect()))
}

/// Kubernetes' subset of OpenAPI has no references and no null type.
fn structural(schema: &Value, named: &BTreeMap<String, Value>) -> Map<String, Value> {
    let referenced = schema["$ref"]
        .as_str()
        .and_then(|reference| named.get(reference));
    let optional = schema["oneOf"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|one| one["type"] != "null");
    let mut result = referenced
        .or(optional)
        .map(|inner| structural(inner, named))
        .unwrap_or_default();
    for (key, value) in schema.as_object().into_iter().flatten() {
        let (key, value) = match (key.as_str(), value) {
            ("type", Value::Array(types)) => {
                ("type", json!(types.iter().find(|name| *name != "null")))
            }
            (key @ ("type" | "description" | "enum" | "required" | "format"), _) => {
                (key, value.clone())
            }
            ("items", _) => ("items", structural(value, named).into()),
            ("properties", Value::Object(fields)) => {
                let fields = fields
                    .iter()
                    .map(|(name, field)| (name, structural(field, named)));
                ("properties", fields.collect())
            }
            ("additionalProperties", Value::Bool(false)) => (KEEP_UNKNOWN, true.into()),
            ("additionalProperties", Value::Object(_)) => {
                let mut values = structural(value, named);
                // A blank label would be dropped too, and its selector would match more.
                values.insert("nullable".into(), true.into());
                ("additionalProperties", values.into())
            }
            _ => continue,
        };
        result.insert(key.into(), value);
    }
    // Of an object that may hold anything, the API server would keep nothing.
    let has_fields =
        result.contains_key("properties") || result.contains_key("additionalProperties");
    if schema["type"] == "object" && !has_fields {
        result.insert(KEEP_UNKNOWN.into(), true.into());
    }
    result
}
