//! Decides which alerts fire and which have ended: one for each addon and cause, however many
//! clusters have it, and one for each cluster that is lost or frozen, however many addons it has.

mod notice;
mod occurrence;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::{
    notice::{Notice, Resolution, Severity, State},
    occurrence::Occurrence,
    survey::{ClusterSight, Survey, Trouble},
};
use crate::{Millis, verdict::Health};

/// What one alert is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Topic {
    Cause {
        addon: String,
        health: Health,
        reason: String,
        subject: String,
    },
    LostCluster(String),
    /// A cluster whose controller manager has stopped.
    ControllersStopped(String),
}

/// An alert that fires, or may yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    /// By cluster.
    #[serde(rename = "spells")]
    pub occurrences: BTreeMap<String, Occurrence>,
    /// What it says now. `None` until it fires.
    pub firing: Option<Notice>,
    /// What it said when it had the most clusters, which is what its end refers to.
    widest: Option<Notice>,
}

pub type Ledger = BTreeMap<Topic, Alert>;

#[derive(Debug, Default)]
pub struct Review {
    /// Equal to the ledger before, for as long as nothing changes in the fleet.
    pub ledger: Ledger,
    /// The alerts that began or ended.
    pub notices: Vec<Notice>,
}

/// Brings `before` up to `now`. `patience` is how long a failure, or a recovery, must last.
pub fn review(before: &Ledger, survey: &Survey, patience: Millis, now: Millis) -> Review {
    let failing = survey.failing();
    let topics: BTreeSet<&Topic> = before.keys().chain(failing.keys()).collect();
    let mut review = Review::default();
    for topic in topics {
        let mut alert = before.get(topic).cloned().unwrap_or_default();
        for &cluster in failing.get(topic).into_iter().flatten() {
            let occurrence = || Occurrence::beginning(now);
            alert
                .occurrences
                .entry(cluster.into())
                .or_insert_with(occurrence);
        }
        let resolution = alert.follow(topic, survey, patience, now);
        if alert.occurrences.is_empty() {
            let ended = alert.widest.map(|notice| notice.ended(resolution, now));
            review.notices.extend(ended);
        } else {
            let began = alert.speak(topic, survey, patience, now);
            review.notices.extend(began);
            review.ledger.insert(topic.clone(), alert);
        }
    }
    review
}

impl Alert {
    /// For a store that keeps the occurrences apart.
    pub fn without_occurrences(&self) -> Self {
        Self {
            occurrences: BTreeMap::new(),
            firing: self.firing.clone(),
            widest: self.widest.clone(),
        }
    }

    /// Drops each occurrence that has been over for `patience`, and tells how those ended.
    fn follow(
        &mut self,
        topic: &Topic,
        survey: &Survey,
        patience: Millis,
        now: Millis,
    ) -> Resolution {
        let mut resolution = Resolution::Removed;
        self.occurrences.retain(|cluster, occurrence| {
            occurrence.see(survey.sign(topic, cluster), survey.watched_since, now);
            let ended = occurrence.ended(patience, now);
            resolution = ended.map_or(resolution, |how| how.min(resolution));
            ended.is_none()
        });
        resolution
    }

    /// Keeps what a firing alert says current. Gives the notice if it has only now begun to fire.
    fn speak(
        &mut self,
        topic: &Topic,
        survey: &Survey,
        patience: Millis,
        now: Millis,
    ) -> Option<Notice> {
        let begins = self.firing.is_none();
        if begins
            && !self
                .occurrences
                .values()
                .any(|s| s.has_lasted(patience, now))
        {
            return None;
        }
        let affected = self
            .occurrences
            .iter()
            .filter(|(_, occurrence)| !occurrence.is_over());
        let affected: Vec<&str> = affected.map(|(cluster, _)| cluster.as_str()).collect();
        if affected.is_empty() {
            return None;
        }
        let notice = Notice::new(topic, &affected, survey, self.firing.as_ref(), now);
        if self.widest.as_ref().is_none_or(|w| w.count < notice.count) {
            self.widest = Some(notice.clone());
        }
        self.firing = Some(notice);
        self.firing.clone().filter(|_| begins)
    }
}
