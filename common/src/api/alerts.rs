use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Link;
use crate::{definition::Severity, selector::Labels, verdict::Health};

/// What an alert says. Webhooks get it as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// The same from an alert's beginning to its end, and another if it comes back.
    pub id: String,
    pub status: AlertState,
    /// Counts the times that it was told again because it spread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<u32>,
    pub name: String,
    pub severity: Severity,
    /// `null` for an alert about whole clusters.
    pub addon: Option<String>,
    pub health: Health,
    pub reason: String,
    /// The image or resource at fault, or empty.
    pub subject: String,
    /// Its clusters' values of the labels that alerts are split by.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schema(value_type = Object)]
    pub labels: Labels,
    pub summary: String,
    pub message: String,
    pub owner: Option<String>,
    pub runbook: Option<String>,
    pub count: usize,
    /// The first of its clusters, by name.
    pub clusters: Vec<String>,
    /// The addons that depend on it and are not Healthy on its clusters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<AddonSpread>,
    /// Of clusters that are lost together: what sets them apart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    /// Of a lost cluster: it is also part of a `VitalsClustersLost`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub grouped: bool,
    #[schema(value_type = String, format = DateTime)]
    pub starts_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ends_at: Option<Timestamp>,
    pub resolution: Option<Resolution>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AlertState {
    Firing,
    Resolved,
}

/// How an alert ended. Of several clusters' endings, the first in this order counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Resolution {
    /// It still fails, under a Silence.
    Silenced,
    /// It still fails, and so does an addon that it depends on, which has the alert.
    Blocked,
    /// It still fails, by another cause, which has an alert of its own.
    Superseded,
    /// Its controller has been told to stop, which mends nothing.
    Suspended,
    Recovered,
    /// The addon or the cluster is gone, or the one no longer applies to the other.
    Removed,
}

/// An addon, and on how many clusters it is affected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AddonSpread {
    pub addon: String,
    pub count: usize,
}

/// What one receiver answered to a trial alert.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Trial {
    /// Such as `slack 1`.
    pub receiver: String,
    /// The one owner whose alerts it gets.
    pub owner: Option<String>,
    pub delivered: bool,
    /// The status and the beginning of the body, or why there was no answer.
    pub answer: String,
}

impl Resolution {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Silenced => "silenced",
            Self::Blocked => "blocked",
            Self::Superseded => "superseded",
            Self::Suspended => "suspended",
            Self::Recovered => "recovered",
            Self::Removed => "removed",
        }
    }
}
