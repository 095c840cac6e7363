use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Connection, Counts};
use crate::{
    definition::{AddonSpec, ClusterSpec, HealthRuleSpec, Kind, LabelEdit, Metadata},
    verdict::Health,
};

/// Who may change a definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// It was applied through the API, or made by an enrolment.
    Api,
    /// It came from a custom resource on the management cluster.
    Crd,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddonView {
    pub api_version: String,
    pub kind: Kind,
    pub metadata: Metadata,
    pub spec: AddonSpec,
    pub status: AddonStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AddonStatus {
    pub source: Source,
    /// Its clusters, by health.
    pub counts: Counts,
    /// How many of those have a verdict that still stands but is not current.
    pub stale: u32,
    /// Those, by health.
    #[serde(default, rename = "staleCounts")]
    pub stale_counts: Counts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterView {
    pub api_version: String,
    pub kind: Kind,
    pub metadata: Metadata,
    pub spec: ClusterSpec,
    pub status: ClusterStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    pub source: Source,
    /// The object that it stands for, if it comes from an inventory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<crate::inventory::Origin>,
    pub connection: Connection,
    /// When it connected or, if it is not Connected, when it was last heard.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// Why it is not Connected, or empty.
    pub message: String,
    /// The worst of its addons. With none, Healthy if it is heard and Unknown if not.
    pub health: Health,
    /// Its addons, by health.
    pub counts: Counts,
    /// Those of them whose verdict still stands but is not current.
    #[serde(default)]
    pub stale_counts: Counts,
    pub agent_version: String,
    pub kubernetes_version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub certificate_expires: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuleView {
    pub api_version: String,
    pub kind: Kind,
    pub metadata: Metadata,
    pub spec: HealthRuleSpec,
    pub status: RuleStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RuleStatus {
    pub source: Source,
}

/// What became of one definition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Applied {
    pub kind: Kind,
    pub name: String,
    pub action: Action,
    /// Of one that is updated, such as `label region=eu removed`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
}

/// A definition as it is stored, and as `apply` would leave it. Each is `null` if there is none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    #[serde(flatten)]
    pub applied: Applied,
    #[schema(value_type = Option<Object>)]
    pub before: Option<Value>,
    #[schema(value_type = Option<Object>)]
    pub after: Option<Value>,
}

/// Definitions of one kind: either those with these names, or those that the selector matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Targets {
    pub kind: Kind,
    #[serde(default)]
    pub names: Vec<String>,
    /// A label selector, over their own labels.
    #[serde(default)]
    pub selector: String,
    /// Says what would change, and changes nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LabelRequest {
    pub targets: Targets,
    pub labels: LabelEdit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Updated,
    Unchanged,
    Deleted,
}

/// A probe field, as a cluster's agent is given it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProbeFieldView {
    pub addon: String,
    pub group: String,
    pub resource: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub label_selector: String,
}
