use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ImageChange, Resolution};
use crate::verdict::{Health, Status};

/// One change of health, of a condition or of a failure's cause: a row of history, and an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Transition {
    /// Rises by one with each transition of the fleet, in the order of their commits.
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub addon: String,
    pub cluster: String,
    /// The health before. `null` for the first verdict.
    pub from: Option<Health>,
    /// `null` when the addon no longer applies to the cluster.
    pub health: Option<Health>,
    pub reason: String,
    /// The image or resource at fault.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    pub message: String,
    pub available: Status,
    pub ready: Status,
    pub deployed: Status,
    /// When the incident began that it is a later part of.
    #[serde(
        default,
        rename = "incidentStart",
        skip_serializing_if = "Option::is_none"
    )]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub incident_start: Option<Timestamp>,
    /// Up to 10 images that pods ran: those of the workloads that have this health, or else all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct History {
    pub addon: String,
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub to: Timestamp,
    /// Over all its clusters.
    pub availability: Availability,
    /// Least available first.
    pub clusters: Vec<ClusterAvailability>,
    /// The latest, oldest first.
    pub incidents: Vec<Incident>,
    /// The latest, oldest first.
    pub transitions: Vec<Transition>,
    /// The latest, oldest first.
    #[serde(default, rename = "imageChanges")]
    pub image_changes: Vec<ImageChange>,
    /// A list above was cut to the limit. The figures still cover everything.
    pub truncated: bool,
    /// It begins later than was asked, since older rows were cut to keep their number within a limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// Equal slices from `from` to `to`.
    pub timeline: Vec<Slice>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Availability {
    pub available_seconds: f64,
    pub unavailable_seconds: f64,
    /// Time in which Available was Unknown, the cluster was stale, or no hub ran.
    pub unobserved_seconds: f64,
    /// Available over observed time, from 0 to 1. `null` if none was observed.
    pub share: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ClusterAvailability {
    pub cluster: String,
    #[serde(flatten)]
    pub availability: Availability,
}

/// A time in which an addon was failing on a cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Incident {
    pub cluster: String,
    #[schema(value_type = String, format = DateTime)]
    pub start: Timestamp,
    /// `null` while it lasts.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub end: Option<Timestamp>,
    /// `recovered`, `suspended` or `removed`, once it has ended.
    #[serde(default)]
    pub resolution: Option<Resolution>,
    /// The worst that it came to, with the last reason and message that it had then.
    pub health: Health,
    pub reason: String,
    pub message: String,
    /// What was running then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// Its first 20 causes, in the order in which they first came.
    #[serde(default)]
    pub causes: Vec<IncidentCause>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct IncidentCause {
    pub health: Health,
    pub reason: String,
    pub subject: String,
    /// When it first came.
    #[schema(value_type = String, format = DateTime)]
    pub start: Timestamp,
    /// How long it held in all.
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Slice {
    #[schema(value_type = String, format = DateTime)]
    pub start: Timestamp,
    /// Clusters by the worst health that they had in the slice. Unobserved is Unknown.
    pub counts: super::Counts,
}
