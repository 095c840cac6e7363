//! Gathers the failures of many addons on many clusters into incidents of the fleet.
//!
//! This is done once, as transitions happen, so an incident is the same for every reader. A new
//! failure joins each open incident that it is related to, and so may make one of several.

mod record;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use self::record::Record;
use self::record::{Cause, Part};
use crate::{
    Millis,
    api::{AlertState, FleetIncident, PastNotice, PastSilence, Resolution, Transition},
    dependencies::Dependencies,
    history::Phase,
    selector::Labels,
    silence::Holding,
    timestamp,
    verdict::Health,
};

/// An addon's failure on one more cluster within this time is the same incident, spreading.
/// A root may also be seen this long after what it blocks.
const SPREADS_WITHIN: Millis = 5 * 60_000;
/// Addons that fail on one cluster within this time are taken to have one root.
const TOGETHER_WITHIN: Millis = 60_000;
const NOTICES_LISTED: usize = 100;

/// The open incidents.
#[derive(Default)]
pub struct Tracker {
    open: BTreeMap<i64, Record>,
    /// The open incidents that have, or had, a failure on each cluster.
    by_cluster: HashMap<String, Vec<i64>>,
    /// The incident in which each addon last spread.
    by_addon: HashMap<String, i64>,
    changed: BTreeSet<i64>,
    closed: Vec<Record>,
    absorbed: Vec<i64>,
}

/// The fleet's definitions at present.
pub struct Surroundings<'a> {
    pub dependencies: &'a Dependencies,
    pub silences: &'a [Holding<'a>],
    pub labels: &'a dyn Fn(&str) -> Option<&'a Labels>,
}

impl Tracker {
    pub fn new(open: Vec<Record>) -> Self {
        let mut tracker = Self::default();
        let mut spreads = Vec::new();
        for record in open {
            tracker.index(&record, record.id);
            let parts = record.parts.iter();
            spreads.extend(parts.map(|(addon, part)| (part.spread_at, addon.clone(), record.id)));
            tracker.open.insert(record.id, record);
        }
        spreads.sort_unstable();
        tracker.by_addon = spreads
            .into_iter()
            .map(|(_, addon, id)| (addon, id))
            .collect();
        tracker
    }

    /// Transitions must come in the order of their ids.
    pub fn take(&mut self, transition: &Transition, around: &Surroundings) {
        let Transition { addon, cluster, .. } = transition;
        let fails_there = |id: &&i64| {
            let part = self.open.get(id).and_then(|record| record.parts.get(addon));
            part.is_some_and(|part| part.failing.contains_key(cluster))
        };
        let known = (self.by_cluster.get(cluster).into_iter().flatten()).find(fails_there);
        match (Phase::of(transition), known.copied()) {
            (Phase::Failing(health), None) => self.begin(transition, health, around),
            (Phase::Failing(health), Some(id)) => self.change_cause(id, transition, health),
            (Phase::Over(resolution), Some(id)) => self.end(id, transition, resolution),
            (Phase::Over(_) | Phase::Unseen, _) => {}
        }
    }

    /// Notes the silences that hold for failures which began before them.
    pub fn note_silences(&mut self, around: &Surroundings) {
        for record in self.open.values_mut() {
            for silence in around.silences {
                let mut failures = (record.parts.iter())
                    .flat_map(|(addon, part)| part.failing.keys().map(move |on| (addon, on)));
                if !record.silences.contains_key(silence.name)
                    && failures.any(|(addon, cluster)| around.covers(silence, addon, cluster))
                {
                    record.silences.insert(silence.name.into(), past(silence));
                    self.changed.insert(record.id);
                }
            }
        }
    }

    /// Hands over each incident that changed since the last call, and gives the ids of those
    /// that became part of another.
    pub fn flush(&mut self, mut save: impl FnMut(&Record)) -> Vec<i64> {
        let changed = std::mem::take(&mut self.changed);
        (changed.iter().filter_map(|id| self.open.get(id))).for_each(&mut save);
        std::mem::take(&mut self.closed).iter().for_each(save);
        std::mem::take(&mut self.absorbed)
    }

    fn begin(&mut self, transition: &Transition, health: Health, around: &Surroundings) {
        let Transition { addon, cluster, .. } = transition;
        let start = transition
            .incident_start
            .unwrap_or(transition.at)
            .as_millisecond();
        let mut related = self.related(addon, cluster, start, around.dependencies);
        let id = related.pop_first().unwrap_or(transition.id);
        let mut record = self.open.remove(&id).unwrap_or_else(|| Record {
            id,
            parts: BTreeMap::new(),
            silences: BTreeMap::new(),
            resolution: None,
        });
        for other in related {
            if let Some(other) = self.open.remove(&other) {
                self.forget(&other, Some(id));
                self.index(&other, id);
                self.absorbed.push(other.id);
                record.absorb(other);
            }
        }
        let part = record.parts.entry(addon.clone()).or_insert_with(|| Part {
            first: transition.id,
            start,
            spread_at: start,
            ended_at: 0,
            cause: Cause::new(transition, health),
            failing: HashMap::new(),
            ended: Default::default(),
        });
        part.spread_at = part.spread_at.max(start);
        part.failing.insert(cluster.clone(), start);
        if health < part.cause.health {
            part.cause = Cause::new(transition, health);
        }
        for silence in around.silences {
            if silence.since <= start && around.covers(silence, addon, cluster) {
                (record.silences.entry(silence.name.into())).or_insert_with(|| past(silence));
            }
        }
        self.open.insert(id, record);
        self.list(cluster, id);
        self.by_addon.insert(addon.clone(), id);
        self.changed.insert(id);
    }

    fn related(
        &self,
        addon: &str,
        cluster: &str,
        start: Millis,
        dependencies: &Dependencies,
    ) -> BTreeSet<i64> {
        let spreads = |id: &&i64| {
            let part = self.open.get(id).and_then(|record| record.parts.get(addon));
            part.is_some_and(|part| start - part.spread_at <= SPREADS_WITHIN)
        };
        let spreading = self.by_addon.get(addon).filter(spreads);
        let explains = |(other, part): (&String, &Part)| {
            part.failing.get(cluster).is_some_and(|since| {
                start - since <= TOGETHER_WITHIN
                    || dependencies.leads_to(addon, other)
                    || (start - since <= SPREADS_WITHIN && dependencies.leads_to(other, addon))
            })
        };
        let beside = self.by_cluster.get(cluster).into_iter().flatten();
        let beside = beside.filter(|id| {
            let record = self.open.get(id).filter(|_| Some(*id) != spreading);
            record.is_some_and(|record| record.parts.iter().any(explains))
        });
        beside.chain(spreading).copied().collect()
    }

    fn change_cause(&mut self, id: i64, transition: &Transition, health: Health) {
        let record = self.open.get_mut(&id);
        if let Some(part) = record.and_then(|record| record.parts.get_mut(&transition.addon))
            && health <= part.cause.health
        {
            part.cause = Cause::new(transition, health);
            self.changed.insert(id);
        }
    }

    fn end(&mut self, id: i64, transition: &Transition, resolution: Resolution) {
        let Some(record) = self.open.get_mut(&id) else {
            return;
        };
        if let Some(part) = record.parts.get_mut(&transition.addon) {
            part.ended_at = transition.at.as_millisecond();
            if let Some((cluster, start)) = part.failing.remove_entry(&transition.cluster) {
                part.note_end(cluster, (start, part.ended_at));
            }
        }
        record.resolution = Some(resolution);
        self.changed.insert(id);
        if !record.is_open()
            && let Some(record) = self.open.remove(&id)
        {
            self.forget(&record, None);
            self.closed.push(record);
        }
    }

    fn index(&mut self, record: &Record, id: i64) {
        for cluster in record.parts.values().flat_map(|part| part.failing.keys()) {
            self.list(cluster, id);
        }
    }

    fn list(&mut self, cluster: &str, id: i64) {
        match self.by_cluster.get_mut(cluster) {
            Some(ids) if ids.contains(&id) => {}
            Some(ids) => ids.push(id),
            None => _ = self.by_cluster.insert(cluster.to_owned(), vec![id]),
        }
    }

    /// Takes out of the indexes an incident that has closed, or become part of `successor`.
    fn forget(&mut self, record: &Record, successor: Option<i64>) {
        for cluster in record.clusters() {
            if let Some(ids) = self.by_cluster.get_mut(cluster) {
                ids.retain(|id| *id != record.id);
                if ids.is_empty() {
                    self.by_cluster.remove(cluster);
                }
            }
        }
        for addon in record.parts.keys() {
            if self.by_addon.get(addon) == Some(&record.id) {
                match successor {
                    Some(id) => self.by_addon.insert(addon.clone(), id),
                    None => self.by_addon.remove(addon),
                };
            }
        }
    }
}

impl Surroundings<'_> {
    fn covers(&self, silence: &Holding, addon: &str, cluster: &str) -> bool {
        (self.labels)(cluster).is_some_and(|labels| silence.spec.covers(Some(addon), labels))
    }
}

fn past(silence: &Holding) -> PastSilence {
    PastSilence {
        name: silence.name.into(),
        comment: silence.spec.comment.clone(),
        created_by: silence.created_by.into(),
        since: timestamp(silence.since),
    }
}

/// Those of `notices`, which are in order, that told of `incident` or of the end of such an alert.
pub fn notices_about(incident: &FleetIncident, notices: &[PastNotice]) -> Vec<PastNotice> {
    let mut told = BTreeSet::new();
    let is_about = |PastNotice { at, notice }: &&PastNotice| {
        if notice.status == AlertState::Resolved {
            return told.remove(&notice.id);
        }
        let is_then = |part: &crate::api::IncidentAddon| {
            Some(&part.addon) == notice.addon.as_ref()
                && part.start <= *at
                && part.end.is_none_or(|end| *at <= end)
        };
        // Each names only its first clusters, so two long lists may meet unseen.
        let is_cut =
            incident.count > incident.clusters.len() || notice.count > notice.clusters.len();
        let is_there = || {
            is_cut
                || notice
                    .clusters
                    .iter()
                    .any(|c| incident.clusters.contains(c))
        };
        let is_about = incident.addons.iter().any(is_then) && is_there();
        if is_about {
            told.insert(notice.id.clone());
        }
        is_about
    };
    let first = notices.partition_point(|notice| notice.at < incident.start);
    let about = notices[first..].iter().filter(is_about);
    about.take(NOTICES_LISTED).cloned().collect()
}
