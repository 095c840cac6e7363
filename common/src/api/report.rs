use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Availability;

/// How each addon fared over a period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// What the figures cover. It begins no earlier than the hub's records do, and is in whole
    /// days of UTC where they come from daily sums.
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub to: Timestamp,
    /// What was asked for.
    #[schema(value_type = String, format = DateTime)]
    pub asked_from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub asked_to: Timestamp,
    /// The label that rows are split by.
    pub by: Option<String>,
    /// By addon, and then by value.
    pub items: Vec<ReportRow>,
}

/// Its times are summed over its clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReportRow {
    pub addon: String,
    /// Its clusters' value of the label `by`, at the time. Absent if they had none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// How many had it at any time.
    pub clusters: usize,
    #[serde(flatten)]
    pub availability: Availability,
    /// The part of the unavailable time in which a silence held.
    pub silenced_seconds: f64,
    /// The part of the rest in which an addon that it depends on failed.
    pub blocked_seconds: f64,
    /// As `share`, with silenced and blocked time left out.
    pub own_share: Option<f64>,
    /// Those that began in the period, on each cluster apart.
    pub incidents: u64,
    /// Those that ended in the period by recovering, and how long they lasted on average.
    pub recovered: u64,
    pub mean_seconds_to_recover: Option<f64>,
}
