//! The spec of a HealthRule.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::validate::{Fault, group, type_name};
use crate::{rule::Rule, verdict::Health};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HealthRuleSpec {
    /// The API group. Left out, the core group.
    #[serde(default)]
    pub group: String,
    pub kind: String,
    /// The first that matches wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<Case>,
    /// Flux's form, in place of `cases`: CEL that is true when the resource is healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current: Option<String>,
    /// Flux's form: CEL that is true while the resource is progressing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_progress: Option<String>,
    /// Flux's form: CEL that is true when the resource has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Case {
    /// CEL over `metadata`, `spec` and `status`. Left out, the case always matches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    /// A condition that the status must have, such as `Ready=False`. It gives the reason and the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    pub health: Health,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// CEL that gives the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The resource still serves, though it is not Healthy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub available: bool,
    /// The fault often passes by itself, so it is Progressing until it has lasted the tolerance.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub transient: bool,
}

pub(super) fn validate(spec: &HealthRuleSpec) -> Result<(), Fault> {
    group(&spec.group)?;
    type_name("kind", &spec.kind)?;
    Rule::compile(spec).map(drop)
}
