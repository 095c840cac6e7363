//! What a CustomResourceDefinition adds to discovery.

use std::collections::BTreeMap;

use kube::core::{Request, params::GetParams};
use serde::{Deserialize, de::IgnoredAny};
use vitals_common::extract::{KindFacts, STATUS_CHECK_ANNOTATION};

use super::{Api, ApiError, Fault, Target};

const GROUP: &str = "apiextensions.k8s.io";
const PLURAL: &str = "customresourcedefinitions";

// A CRD's schema can run to megabytes, so all but these fields is skipped.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Crd {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    schema: Validation,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Validation {
    #[serde(rename = "openAPIV3Schema")]
    root: Schema,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Schema {
    properties: BTreeMap<String, IgnoredAny>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    open: bool,
}

/// Only a group with a dot can be defined by CRDs.
pub fn may_define(group: &str) -> bool {
    group.contains('.')
}

/// Tells of each CRD that comes, changes or goes.
pub fn changes() -> Target {
    Target {
        group: GROUP.into(),
        version: "v1".into(),
        plural: PLURAL.into(),
        changes_only: true,
        ..Target::default()
    }
}

/// `subresource` is whether discovery lists `status` under the kind.
pub async fn facts(api: &Api, kind: &Target, subresource: bool) -> Result<KindFacts, Fault> {
    let built_in = KindFacts {
        has_status: Some(subresource),
        status_check: None,
    };
    if !may_define(&kind.group) {
        return Ok(built_in);
    }
    let name = format!("{}.{}", kind.plural, kind.group);
    let crds = Request::new(format!("/apis/{GROUP}/v1/{PLURAL}"));
    let request = match subresource {
        true => crds.get_metadata(&name, &GetParams::default()),
        false => crds.get(&name, &GetParams::default()),
    };
    match api.json::<Crd>(request).await {
        Ok(mut crd) => Ok(KindFacts {
            has_status: subresource.then_some(true).or(crd.defines_status()),
            status_check: crd.metadata.annotations.remove(STATUS_CHECK_ANNOTATION),
        }),
        Err(error) if error.is_not_found() => Ok(built_in),
        // Kubernetes' own kinds declare no status check. Any other might.
        Err(ApiError::Status { code: 403, .. }) if kind.group.ends_with(".k8s.io") => Ok(built_in),
        Err(error) => Err(Fault::of(&format!("get {PLURAL}.{GROUP} {name}"), &error)),
    }
}

impl Crd {
    /// A schema that allows any field does not say.
    fn defines_status(&self) -> Option<bool> {
        let answers = self.spec.versions.iter().map(|version| {
            let schema = &version.schema.root;
            let declared = schema.properties.contains_key("status");
            (declared || !schema.open).then_some(declared)
        });
        answers.max().flatten()
    }
}
