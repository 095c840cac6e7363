use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Availability, ImageChange, Incident, Notice, Resolution, Transition};
use crate::verdict::Health;

/// The incidents of the fleet, or all that happened on one cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FleetHistory {
    pub cluster: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub to: Timestamp,
    /// The latest that reach into the range, oldest first. Each is whole, whatever was asked.
    pub incidents: Vec<FleetIncident>,
    /// Of one cluster: each addon that it had, least available first.
    pub addons: Vec<AddonHistory>,
    /// Of one cluster: the latest, oldest first.
    pub transitions: Vec<Transition>,
    /// The latest, oldest first.
    #[serde(default, rename = "imageChanges")]
    pub image_changes: Vec<ImageChange>,
    /// A list above was cut to the limit.
    pub truncated: bool,
    /// It begins later than was asked, since older rows were cut to keep their number within a limit.
    pub cut: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AddonHistory {
    pub addon: String,
    #[serde(flatten)]
    pub availability: Availability,
    pub incidents: Vec<Incident>,
}

/// Failures of any addons on any clusters that belong together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FleetIncident {
    /// That of its first transition.
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub start: Timestamp,
    /// `null` while any part of it lasts.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub end: Option<Timestamp>,
    /// `recovered`, `suspended` or `removed`: how its last part ended.
    pub resolution: Option<Resolution>,
    /// The addon that the others depend on, or else the one that failed first.
    pub root: String,
    /// Some of the other addons are not declared to depend on the root.
    pub guess: bool,
    /// Its clusters.
    pub count: usize,
    /// The first of them, by name.
    pub clusters: Vec<String>,
    /// The root first, and then in the order in which they failed.
    pub addons: Vec<IncidentAddon>,
    /// The first 100 notices about it, in order.
    pub alerts: Vec<PastNotice>,
    pub silences: Vec<PastSilence>,
}

/// One addon's part in an incident of the fleet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct IncidentAddon {
    pub addon: String,
    #[schema(value_type = String, format = DateTime)]
    pub start: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub end: Option<Timestamp>,
    /// The clusters on which it failed, and those on which it still does.
    pub count: usize,
    pub failing: usize,
    /// The worst that it came to, with the last cause that it had then.
    pub health: Health,
    pub reason: String,
    pub subject: String,
    pub message: String,
    /// What was running then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PastNotice {
    /// When it was raised.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    #[serde(flatten)]
    pub notice: Notice,
}

/// A Silence as it was when it first held for part of an incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PastSilence {
    pub name: String,
    pub comment: String,
    pub created_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
}
