//! The spec of a HealthRule.

use serde::{Deserialize, Serialize};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{RefOr, Schema},
};

use super::validate::{Fault, group, type_name};
use crate::{rule::Rule, verdict::Health};

/// It is read from what people write, and stored with a `group` however that was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "Written")]
pub struct HealthRuleSpec {
    /// Empty for the core group.
    pub group: String,
    /// Empty for every kind of the group.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<Case>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_progress: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    /// The API group. Left out, the core group.
    group: Option<String>,
    /// In place of `group`, as Flux writes it. The rule holds for every version.
    api_version: Option<String>,
    /// Left out, every kind of the group that has no rule of its own.
    kind: Option<String>,
    /// The first that matches wins.
    #[serde(default)]
    cases: Vec<Case>,
    /// Flux's form, in place of `cases`: CEL that is true when the resource is healthy.
    current: Option<String>,
    /// Flux's form: CEL that is true while the resource is progressing.
    in_progress: Option<String>,
    /// Flux's form: CEL that is true when the resource has failed.
    failed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Case {
    /// CEL over `metadata`, `spec`, `status` and `now`. Left out, the case always matches.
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

impl TryFrom<Written> for HealthRuleSpec {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let versioned = written
            .api_version
            .map(|version| match version.split_once('/') {
                Some((group, _)) => group.to_owned(),
                None if version.eq_ignore_ascii_case("v1") => String::new(),
                None => version,
            });
        let group = match (written.group, versioned) {
            (Some(group), Some(other)) if !group.eq_ignore_ascii_case(&other) => {
                return Err("`group` and `apiVersion` name different groups: give one");
            }
            (None, None) if written.kind.is_none() => {
                return Err("a rule needs `kind`, `group` or `apiVersion`");
            }
            (group, versioned) => group.or(versioned).unwrap_or_default(),
        };
        if written.kind.as_deref() == Some("") {
            return Err("`kind` is empty: leave it out for every kind of the group");
        }
        Ok(Self {
            group,
            kind: written.kind.unwrap_or_default(),
            cases: written.cases,
            current: written.current,
            in_progress: written.in_progress,
            failed: written.failed,
        })
    }
}

impl PartialSchema for HealthRuleSpec {
    fn schema() -> RefOr<Schema> {
        Written::schema()
    }
}

impl ToSchema for HealthRuleSpec {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        Written::schemas(schemas);
    }
}

pub(super) fn validate(spec: &HealthRuleSpec) -> Result<(), Fault> {
    group(&spec.group)?;
    if !spec.kind.is_empty() {
        type_name("kind", &spec.kind)?;
    }
    Rule::compile(spec).map(drop)
}
