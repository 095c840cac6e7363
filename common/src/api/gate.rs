use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Counts;
use crate::verdict::{ConditionType, Health};

/// A refresh that agents have been asked for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RefreshAsked {
    /// Pass it as `refresh` to the gate.
    pub refresh: i64,
}

/// What a pipeline waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GateQuery {
    pub r#for: ConditionType,
    /// A label selector, such as `env=prod,region in (eu,us)`.
    #[serde(default)]
    pub selector: String,
    /// Images that the addon's workloads must run.
    #[serde(default)]
    pub images: Vec<String>,
    /// Feedback values that its resources must have.
    #[serde(default)]
    pub expect: BTreeMap<String, String>,
    /// No cluster passes on feedback that was read before this refresh was asked for.
    #[serde(default)]
    pub refresh: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Gate {
    /// The store's clock, against which `since` is read.
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
    /// Every cluster that has the addon and matches the selector, by name.
    pub clusters: Vec<GateCluster>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateCluster {
    pub cluster: String,
    /// It is not stale, and has answered the refresh and the latest definition.
    pub fresh: bool,
    /// It is stale or lost, or has never connected.
    #[serde(default)]
    pub unheard: bool,
    /// It has the expected images and values.
    pub expected: bool,
    /// It is fresh and as expected, and the condition is True.
    pub passes: bool,
    pub health: Health,
    /// What is at fault is a pod of an image that the workloads no longer ask for.
    #[serde(default)]
    pub superseded: bool,
    /// When this health began.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// When the condition's status last changed, which shows a flap between two queries.
    #[schema(value_type = String, format = DateTime)]
    pub condition_since: Timestamp,
    /// Since when it has been heard without a break, with that status and the expected images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub steady_since: Option<Timestamp>,
    /// Why it does not pass, or empty.
    pub why: String,
}

/// The gate's answer to one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Readiness {
    pub passes: bool,
    /// All of this in one line.
    pub summary: String,
    /// The clusters by health. One that is unheard counts as Unknown.
    pub counts: Counts,
    pub total: usize,
    pub passing: usize,
    pub needed: usize,
    pub unheard: usize,
    /// The first 100 clusters that do not pass, those that are heard first. If the gate passes,
    /// these are the ones that it excused.
    pub holdouts: Vec<Holdout>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Holdout {
    pub cluster: String,
    pub why: String,
    /// It is stale or lost, or has never connected.
    #[serde(default)]
    pub unheard: bool,
}
