//! Decides which alerts fire and which have ended: one for each addon and cause, however many
//! clusters have it, and one for each cluster that is lost or frozen, however many addons it has.

mod alert;
mod lost;
mod notice;
mod occurrence;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::lost::Groups;
pub use self::{
    alert::Alert,
    notice::CLUSTERS_LOST,
    occurrence::Occurrence,
    survey::{ClusterSight, Survey, Trouble},
};
use crate::{Millis, selector::Labels, verdict::Health};
pub use crate::{
    api::{AlertState as State, Notice, Resolution},
    definition::Severity,
};

/// However short the patience, an addon that depends on others waits this long for a root to show.
const ROOT_WITHIN: Millis = 10_000;

/// What one alert is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Topic {
    Cause {
        addon: String,
        health: Health,
        reason: String,
        subject: String,
        /// Its clusters' values of the labels that alerts are split by.
        #[serde(default, skip_serializing_if = "Labels::is_empty")]
        labels: Labels,
    },
    LostCluster(String),
    /// Clusters that were last heard at about the same time.
    LostTogether {
        last_heard: Millis,
        labels: Labels,
    },
    /// A cluster whose controller manager has stopped.
    ControllersStopped(String),
}

pub type Ledger = BTreeMap<Topic, Alert>;

#[derive(Debug, Default)]
pub struct Review {
    /// Equal to the ledger before, for as long as nothing changes in the fleet.
    pub ledger: Ledger,
    /// The alerts that began, spread or ended.
    pub notices: Vec<Notice>,
}

/// What each step of one review goes by.
#[derive(Clone, Copy)]
struct Round<'a> {
    survey: &'a Survey<'a>,
    patience: Millis,
    now: Millis,
}

/// Brings `before` up to `now`. `patience` is how long a failure, or a recovery, must last.
pub fn review(before: &Ledger, survey: &Survey, patience: Millis, now: Millis) -> Review {
    let round = Round {
        survey,
        patience,
        now,
    };
    let (mut ledger, mut notices) = (before.clone(), Vec::new());
    for (topic, clusters) in survey.failing() {
        ledger.entry(topic).or_default().add(&clusters, now);
    }
    ledger.retain(|topic, alert| {
        notices.extend(alert.follow(topic, round));
        !alert.occurrences.is_empty()
    });
    let groups = Groups::gather(&mut ledger, round);
    for (topic, alert) in &mut ledger {
        let (wait, is_grouped) = match topic {
            Topic::Cause { addon, .. } if survey.has_dependencies(addon) => {
                (patience.max(ROOT_WITHIN), false)
            }
            Topic::LostCluster(cluster) => groups.terms(cluster, patience),
            _ => (patience, false),
        };
        notices.extend(alert.speak(topic, round, wait, is_grouped));
    }
    Review { ledger, notices }
}
