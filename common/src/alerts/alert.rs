//! One alert, from the first sign of it to its end.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Notice, Occurrence, Resolution, Round, Topic};
use crate::Millis;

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    told: Option<Told>,
}

/// The last notice that receivers were sent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Told {
    count: usize,
    at: Millis,
}

fn affected(occurrences: &BTreeMap<String, Occurrence>) -> impl Iterator<Item = &str> {
    let lasting = occurrences
        .iter()
        .filter(|(_, one)| !one.is_silenced && !one.is_over());
    lasting.map(|(cluster, _)| cluster.as_str())
}

impl Alert {
    /// For a store that keeps the occurrences apart.
    pub fn without_occurrences(&self) -> Self {
        Self {
            occurrences: BTreeMap::new(),
            firing: self.firing.clone(),
            widest: self.widest.clone(),
            told: self.told,
        }
    }

    /// The clusters that it is about now, by name.
    pub fn affected(&self) -> impl Iterator<Item = &str> {
        affected(&self.occurrences)
    }

    pub(super) fn add(&mut self, clusters: &[&str], now: Millis) {
        for &cluster in clusters {
            if !self.occurrences.contains_key(cluster) {
                (self.occurrences).insert(cluster.into(), Occurrence::beginning(now));
            }
        }
    }

    /// Drops each occurrence that has been over for the patience. Gives the notice of its end
    /// once none is left but silenced ones, which stay to alert when their silence ends.
    pub(super) fn follow(&mut self, topic: &Topic, round: Round) -> Option<Notice> {
        let Round {
            survey,
            patience,
            now,
        } = round;
        let mut resolution = Resolution::Removed;
        self.occurrences.retain(|cluster, occurrence| {
            occurrence.see(survey.sign(topic, cluster), survey.watched_since, now);
            occurrence.is_silenced = survey.is_silenced(topic, cluster);
            let ended = occurrence.ended(patience, now);
            let silenced = occurrence.is_silenced.then_some(Resolution::Silenced);
            resolution = ended
                .or(silenced)
                .map_or(resolution, |how| how.min(resolution));
            ended.is_none()
        });
        if !self.occurrences.values().all(|one| one.is_silenced) {
            return None;
        }
        (self.firing, self.told) = (None, None);
        Some(self.widest.take()?.ended(resolution, now))
    }

    /// Keeps what a firing alert says current. Gives a notice when it begins to fire, which is
    /// once a cluster has failed for `wait`, and again when it has spread.
    pub(super) fn speak(
        &mut self,
        topic: &Topic,
        round: Round,
        wait: Millis,
        is_grouped: bool,
    ) -> Option<Notice> {
        let now = round.now;
        let mut audible = self.occurrences.values().filter(|one| !one.is_silenced);
        if self.firing.is_none() && !audible.any(|one| one.has_lasted(wait, now)) {
            return None;
        }
        let affected: Vec<&str> = affected(&self.occurrences).collect();
        if affected.is_empty() {
            return None;
        }
        let mut notice = Notice::new(topic, &affected, round.survey, self.firing.as_ref(), now);
        let is_news = match &self.firing {
            None => {
                notice.grouped = is_grouped;
                true
            }
            Some(earlier) => {
                // An older release kept no record of what it told.
                let told = self.told.get_or_insert(Told {
                    count: earlier.count,
                    at: now,
                });
                let has_spread = notice.count >= told.count * 2 && now - told.at >= round.patience;
                if has_spread {
                    notice.update = Some(earlier.update.unwrap_or(0) + 1);
                }
                has_spread
            }
        };
        if is_news {
            let count = notice.count;
            self.told = Some(Told { count, at: now });
        }
        if self.widest.as_ref().is_none_or(|w| w.count < notice.count) {
            self.widest = Some(notice.clone());
        }
        self.firing = Some(notice);
        self.firing.clone().filter(|_| is_news)
    }
}
