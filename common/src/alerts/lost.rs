//! Groups clusters that are lost together.
//!
//! Each keeps an alert of its own, marked as grouped, for the receivers that want one for each.
//! A group is formed only when the first of those is due, so it fires at once.

use std::collections::{BTreeMap, HashSet};

use super::{Ledger, Occurrence, Round, Topic};
use crate::{Millis, api::Connection, selector::Labels};

/// Clusters that were last heard within this time are lost together.
const TOGETHER_WITHIN: Millis = 5 * 60_000;
/// How much longer a lost cluster waits for stale ones with which it would form a group.
const STALE_AWAITED_FOR: Millis = 30_000;

#[derive(Default)]
pub(super) struct Groups {
    members: HashSet<String>,
    waiting: HashSet<String>,
}

/// A cluster that is not heard, and is in no group.
struct Candidate<'a> {
    name: &'a str,
    last_heard: Millis,
    /// `None` while it is only stale.
    loss: Option<Occurrence>,
    is_due: bool,
}

impl Groups {
    /// Adds lost clusters to the ledger's groups, and forms new ones.
    pub fn gather(ledger: &mut Ledger, round: Round) -> Self {
        let mut groups = Self::default();
        let Some(least) = round.survey.group_lost else {
            return groups;
        };
        for (topic, alert) in ledger.iter() {
            if matches!(topic, Topic::LostTogether { .. }) {
                groups.members.extend(alert.occurrences.keys().cloned());
            }
        }
        for (labels, mut candidates) in groups.candidates(ledger, round) {
            for (topic, alert) in ledger.iter_mut() {
                if let Topic::LostTogether {
                    last_heard,
                    labels: own,
                } = topic
                    && *own == labels
                {
                    alert
                        .occurrences
                        .extend(groups.take_near(&mut candidates, *last_heard));
                }
            }
            let due = candidates.iter().filter(|candidate| candidate.is_due);
            let mut due: Vec<_> = due.map(|one| (one.last_heard, one.name)).collect();
            due.sort_unstable();
            for (last_heard, name) in due {
                if groups.members.contains(name) {
                    continue;
                }
                let near = || candidates.iter().filter(|one| one.is_near(last_heard));
                if near().filter(|one| one.loss.is_some()).count() >= least {
                    let labels = labels.clone();
                    let alert = ledger.entry(Topic::LostTogether { last_heard, labels });
                    let members = groups.take_near(&mut candidates, last_heard);
                    alert.or_default().occurrences.extend(members);
                } else if near().count() >= least {
                    groups.waiting.insert(name.into());
                }
            }
        }
        groups
    }

    /// How long `cluster` must have been lost for its own alert, and whether it is in a group.
    pub fn terms(&self, cluster: &str, patience: Millis) -> (Millis, bool) {
        let is_member = self.members.contains(cluster);
        match !is_member && self.waiting.contains(cluster) {
            true => (patience.saturating_add(STALE_AWAITED_FOR), false),
            false => (patience, is_member),
        }
    }

    /// By their values of the labels that alerts are split by.
    fn candidates<'a>(
        &self,
        ledger: &Ledger,
        round: Round<'a>,
    ) -> BTreeMap<Labels, Vec<Candidate<'a>>> {
        let mut candidates = BTreeMap::<_, Vec<_>>::new();
        for (&name, cluster) in &round.survey.clusters {
            let is_unheard = matches!(
                cluster.connection,
                Connection::Stale | Connection::Disconnected
            );
            if !is_unheard || cluster.is_silenced || self.members.contains(name) {
                continue;
            }
            let alert = ledger.get(&Topic::LostCluster(name.into()));
            let loss = alert.and_then(|alert| alert.occurrences.get(name));
            let loss = loss.filter(|_| cluster.connection == Connection::Disconnected);
            let is_due = alert.is_some_and(|alert| alert.firing.is_none())
                && loss.is_some_and(|loss| loss.has_lasted(round.patience, round.now));
            let labels = round.survey.split_labels(cluster.labels);
            candidates.entry(labels).or_default().push(Candidate {
                name,
                last_heard: cluster.last_heard,
                loss: loss.cloned(),
                is_due,
            });
        }
        candidates
    }

    fn take_near(
        &mut self,
        candidates: &mut Vec<Candidate>,
        time: Millis,
    ) -> Vec<(String, Occurrence)> {
        let taken = candidates.extract_if(.., |one| one.loss.is_some() && one.is_near(time));
        let taken: Vec<_> = taken
            .filter_map(|one| Some((one.name.to_owned(), one.loss?)))
            .collect();
        self.members
            .extend(taken.iter().map(|(name, _)| name.clone()));
        taken
    }
}

impl Candidate<'_> {
    fn is_near(&self, time: Millis) -> bool {
        (self.last_heard - time).abs() <= TOGETHER_WITHIN
    }
}
