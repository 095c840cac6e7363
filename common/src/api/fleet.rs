use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::verdict::{Health, LastKnown, Muting, Status, Warning};

/// How many have each health.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Counts {
    pub degraded: u32,
    pub missing: u32,
    pub unknown: u32,
    pub progressing: u32,
    pub suspended: u32,
    pub healthy: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Connection {
    /// Its agent is heard, and hears its API server.
    Connected,
    /// It is not heard, and its verdicts stand for the grace.
    Stale,
    /// It has not been heard for its grace, so its verdicts are Unknown.
    Disconnected,
    /// It is defined, and no agent has ever reported for it.
    NeverConnected,
}

/// Clusters by addons.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fleet {
    /// The columns, by name. Their counts are of the clusters that the label selector matches.
    pub addons: Vec<FleetAddon>,
    /// The clusters that the label selector matches, by their worst health.
    pub counts: Counts,
    /// How many of those have a verdict that still stands but is not current.
    pub stale: usize,
    /// Those, by health.
    #[serde(default)]
    pub stale_counts: Counts,
    /// How many are `awaited`.
    #[serde(default)]
    pub awaited: usize,
    /// How many clusters pass every filter.
    pub total: usize,
    /// The part of those that was asked for, worst first.
    pub clusters: Vec<FleetCluster>,
    /// Resume `/api/v1/events` from here to miss nothing.
    pub last_event_id: i64,
    /// The hub's clock.
    #[serde(default)]
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FleetAddon {
    pub name: String,
    pub counts: Counts,
    /// Those whose verdict still stands but is not current.
    #[serde(default, rename = "staleCounts")]
    pub stale_counts: Counts,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<WarningCount>,
}

/// The warnings of one reason, with the message of the first cluster that has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WarningCount {
    #[serde(flatten)]
    pub warning: Warning,
    pub clusters: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FleetCluster {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub connection: Connection,
    /// It is Disconnected only because no hub was there to hear it, and has its grace to return.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaited: bool,
    pub health: Health,
    /// One for each column: `null` where the addon does not apply.
    pub cells: Vec<Option<FleetCell>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FleetCell {
    pub health: Health,
    pub reason: String,
    pub stale: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warning_reasons: Vec<String>,
    #[serde(flatten)]
    pub muting: Muting,
}

/// An addon's verdict on one cluster, without its resources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct VerdictSummary {
    pub cluster: String,
    pub health: Health,
    pub reason: String,
    pub message: String,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    pub stale: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_known: Option<LastKnown>,
    #[serde(flatten)]
    pub muting: Muting,
    pub available: Status,
    pub ready: Status,
    pub deployed: Status,
    /// The images of its workloads' templates, sorted.
    pub images: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

impl FleetAddon {
    /// Counts one more cluster's verdict.
    pub fn add(&mut self, health: Health, warnings: &[Warning]) {
        self.counts.add(health);
        for warning in warnings {
            match (self.warnings)
                .binary_search_by_key(&&warning.reason, |known| &known.warning.reason)
            {
                Ok(at) => self.warnings[at].clusters += 1,
                Err(at) => {
                    let warning = warning.clone();
                    self.warnings.insert(
                        at,
                        WarningCount {
                            warning,
                            clusters: 1,
                        },
                    );
                }
            }
        }
    }
}

impl Counts {
    pub fn add(&mut self, health: Health) {
        *self.slot(health) += 1;
    }

    pub fn get(mut self, health: Health) -> u32 {
        *self.slot(health)
    }

    pub fn total(self) -> u32 {
        Health::ALL.into_iter().map(|health| self.get(health)).sum()
    }

    pub fn worst(self) -> Option<Health> {
        Health::ALL.into_iter().find(|&health| self.get(health) > 0)
    }

    fn slot(&mut self, health: Health) -> &mut u32 {
        match health {
            Health::Degraded => &mut self.degraded,
            Health::Missing => &mut self.missing,
            Health::Unknown => &mut self.unknown,
            Health::Progressing => &mut self.progressing,
            Health::Suspended => &mut self.suspended,
            Health::Healthy => &mut self.healthy,
        }
    }
}

impl FromIterator<Health> for Counts {
    fn from_iter<I: IntoIterator<Item = Health>>(healths: I) -> Self {
        let mut counts = Self::default();
        healths.into_iter().for_each(|health| counts.add(health));
        counts
    }
}
