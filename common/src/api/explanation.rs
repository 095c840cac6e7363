use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Counts;
use crate::verdict::Health;

/// An addon's failing clusters, grouped by cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    pub addon: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runbook: Option<String>,
    /// Its clusters, by health.
    pub counts: Counts,
    /// How many of those have a verdict that still stands but is not current.
    pub stale: u32,
    /// Worst first, then largest first.
    pub causes: Vec<Cause>,
    /// Each image in use, by name.
    pub versions: Vec<Version>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cause {
    pub health: Health,
    pub reason: String,
    /// The image or resource at fault, or empty.
    pub subject: String,
    /// All of this in one line.
    pub summary: String,
    pub count: usize,
    /// The first of its clusters, by name.
    pub clusters: Vec<String>,
    /// When the first of them began to fail.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// The message of the first cluster.
    pub message: String,
    /// What sets these clusters apart from the healthy ones, where the numbers carry it.
    pub links: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub kind: LinkKind,
    /// Such as `region=eu`, `api:2.1` or `v1.34`.
    pub value: String,
    /// How many of the cause's clusters have it.
    pub failing: usize,
    /// How many healthy clusters have it.
    pub healthy: usize,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum LinkKind {
    Label,
    Image,
    KubernetesVersion,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Version {
    pub image: String,
    /// The clusters that have it, by health.
    pub counts: Counts,
}
