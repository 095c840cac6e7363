use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Counts;

/// An image that pods of an addon run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct VersionView {
    pub addon: String,
    pub image: String,
    /// Its clusters' value of the label `by`. Absent if they have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    pub count: usize,
    /// The first of its clusters, by name.
    pub clusters: Vec<String>,
    /// Its clusters, by the health of the workloads that run it there.
    pub counts: Counts,
    /// Those whose verdict still stands but is not current.
    pub stale_counts: Counts,
    /// When it was first seen on the first of them, and on the last.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub latest: Timestamp,
}

/// Pods of an addon began to run another image, or went back to one. It is an event, and in history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ImageChange {
    /// Rises by one with each change of image in the fleet. Transitions are numbered apart.
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub addon: String,
    pub cluster: String,
    /// `null` if the addon ran no image of that repository.
    pub from: Option<String>,
    pub to: String,
}

/// A change of image shortly after which a failure began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Upgrade {
    pub from: String,
    pub to: String,
    /// On how many of the cause's clusters.
    pub count: usize,
    /// When it reached the first of them.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
}

/// The hub's own release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HubVersion {
    pub version: String,
}
