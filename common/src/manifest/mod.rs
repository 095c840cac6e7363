//! Kubernetes objects in files, as `check` and `derive` take them.

pub mod component;

use serde_json::Value;

use crate::{
    extract::read::{items, str_of},
    input::{self, Content, Document, InputError},
    verdict::ResourceId,
    workload,
};

/// Kinds that the code asks for by name, beside the workloads. Any letter case is taken for them.
const NAMED_KINDS: &str = "APIService Addon Certificate ConfigMap CronJob CustomResourceDefinition \
    EndpointSlice Event Job Lease ManifestWork ManifestWorkReplicaSet MutatingWebhookConfiguration \
    Node Pod ReplicaSet Secret Service ValidatingWebhookConfiguration";
pub(crate) const NOT_AN_OBJECT: &str =
    "it is absent or malformed, so this is not a Kubernetes object";

#[derive(Debug)]
pub struct Manifest {
    pub id: ResourceId,
    pub document: Document,
}

/// Every object in `text`. It may hold none.
pub fn parse(file: &str, text: &str) -> Result<Vec<Manifest>, InputError> {
    let documents = input::documents(file, text, Content::Manifests)?;
    let manifests = documents.into_iter().map(|mut document| {
        let id = identify(&document.value).map_err(|field| document.error(field, NOT_AN_OBJECT))?;
        document.value["kind"] = id.kind.as_str().into();
        Ok(Manifest { id, document })
    });
    manifests.collect()
}

/// Fails with the field that is lacking.
pub(crate) fn identify(object: &Value) -> Result<ResourceId, &'static str> {
    let required = |field| {
        let word = object[field].as_str().map(str::trim);
        word.filter(|word| !word.is_empty()).ok_or(field)
    };
    let (api_version, kind) = (required("apiVersion")?, required("kind")?);
    if !kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err("kind");
    }
    let group = api_version.split_once('/').map_or("", |(group, _)| group);

    let mut known = workload::KINDS
        .iter()
        .map(|known| known.kind)
        .chain(NAMED_KINDS.split_whitespace());
    let name = |field: &str| match &object["metadata"][field] {
        Value::Number(digits) => digits.to_string(),
        other => str_of(other).into(),
    };
    Ok(ResourceId {
        group: group.to_ascii_lowercase(),
        kind: known
            .find(|known| known.eq_ignore_ascii_case(kind))
            .unwrap_or(kind)
            .into(),
        namespace: name("namespace"),
        name: name("name"),
    })
}

/// The group and kind that `object` defines, if it is a CRD.
pub(crate) fn defined_kind<'a>(id: &ResourceId, object: &'a Value) -> Option<(&'a str, &'a str)> {
    let spec = &object["spec"];
    (id.group == "apiextensions.k8s.io" && id.kind == "CustomResourceDefinition")
        .then(|| (str_of(&spec["group"]), str_of(&spec["names"]["kind"])))
}

/// Whether a CRD gives its kind a status. A schema that allows any field does not say.
pub(crate) fn defines_status(crd: &Value) -> Option<bool> {
    let answers = items(&crd["spec"]["versions"]).iter().map(|version| {
        let schema = &version["schema"]["openAPIV3Schema"];
        let declared = version["subresources"]["status"].is_object()
            || schema["properties"]["status"].is_object();
        let closed = schema.is_object() && schema["x-kubernetes-preserve-unknown-fields"] != true;
        (declared || closed).then_some(declared)
    });
    answers.max().flatten()
}
