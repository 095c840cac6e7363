use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AddonSpread, Counts, Notice, Upgrade};
use crate::{
    definition::Severity,
    verdict::{Health, Muting},
};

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
    /// Those, by health.
    #[serde(default, rename = "staleCounts")]
    pub stale_counts: Counts,
    /// Worst first, then largest first.
    pub causes: Vec<Cause>,
    /// Each image that pods run, by name.
    pub versions: Vec<Version>,
    /// Its alerts that still fire though no cluster has their cause now, as when it flaps.
    #[serde(
        default,
        rename = "lingeringAlerts",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub lingering_alerts: Vec<Notice>,
}

/// What is wrong in the fleet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FleetExplanation {
    /// The clusters that were asked about, by their worst health.
    pub counts: Counts,
    /// Those of them that have a verdict which still stands but is not current.
    pub stale_counts: Counts,
    /// Roots first, then what may follow from them, what does, and what has not settled.
    pub items: Vec<Problem>,
    /// Alerts that still fire though no cluster has their cause now, as when an addon flaps.
    pub lingering_alerts: Vec<Notice>,
    /// The hub's clock.
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
}

/// An addon that is not Healthy on some clusters, or something that befalls whole clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    /// `null` for clusters that are not heard, or whose controllers have stopped.
    pub addon: Option<String>,
    pub owner: Option<String>,
    pub runbook: Option<String>,
    pub severity: Severity,
    /// The worst of its causes.
    pub health: Health,
    /// Its clusters.
    pub count: usize,
    /// On how many of those it is blocked, and on how many silenced.
    pub blocked: usize,
    pub silenced: usize,
    #[serde(flatten)]
    pub muting: Muting,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// The first 20: its own before those that are blocked, then worst and largest first.
    pub causes: Vec<Cause>,
    /// How many more it has.
    pub more_causes: usize,
    /// The addons that depend on it, and are not Healthy where it fails.
    pub blocks: Vec<AddonSpread>,
    /// Whether it is taken for a root only because `followers` failed soon after it.
    pub guess: bool,
    pub followers: Vec<AddonSpread>,
    /// The addon that failed just before it on most of its clusters. That is a guess at its root.
    pub follows: Option<String>,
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
    /// What it began with, on half of its clusters or more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Upgrade>,
    /// How many of its clusters are stale.
    #[serde(default)]
    pub stale: usize,
    /// What holds its alert back on any of its clusters.
    #[serde(flatten)]
    pub muting: Muting,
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
    /// The clusters that run it, by the health of its own workloads there.
    pub counts: Counts,
    /// Those whose verdict still stands but is not current.
    #[serde(default, rename = "staleCounts")]
    pub stale_counts: Counts,
}
