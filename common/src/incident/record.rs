//! One incident of the fleet, with each addon and cluster that is part of it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    api::{FleetIncident, IncidentAddon, PastSilence, Resolution, Transition},
    dependencies::Dependencies,
    limits::CLUSTERS_NAMED,
    timestamp,
    verdict::Health,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: i64,
    /// By addon.
    pub(super) parts: BTreeMap<String, Part>,
    pub(super) silences: BTreeMap<String, PastSilence>,
    /// How the last failure to end did so.
    pub(super) resolution: Option<Resolution>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Part {
    /// The id of its first transition, which tells the order of two that share a start.
    pub first: i64,
    pub start: Millis,
    /// When it last spread to a cluster, and when it last ended on one.
    pub spread_at: Millis,
    pub ended_at: Millis,
    pub cause: Cause,
    /// Since when it has been failing, by cluster.
    pub failing: HashMap<String, Millis>,
    /// When it first began and when it last ended, by cluster.
    pub ended: HashMap<String, (Millis, Millis)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cause {
    pub health: Health,
    reason: String,
    subject: String,
    message: String,
    images: Vec<String>,
    /// Where it was seen.
    cluster: String,
}

impl Cause {
    pub fn new(transition: &Transition, health: Health) -> Self {
        Self {
            health,
            reason: transition.reason.clone(),
            subject: transition.subject.clone(),
            message: transition.message.clone(),
            images: transition.images.clone(),
            cluster: transition.cluster.clone(),
        }
    }
}

impl Part {
    fn clusters(&self) -> impl Iterator<Item = &String> {
        let again = |cluster: &&String| !self.failing.contains_key(*cluster);
        self.failing.keys().chain(self.ended.keys().filter(again))
    }

    fn absorb(&mut self, other: Self) {
        (self.first, self.start) = (self.first.min(other.first), self.start.min(other.start));
        self.spread_at = self.spread_at.max(other.spread_at);
        self.ended_at = self.ended_at.max(other.ended_at);
        if other.cause.health < self.cause.health {
            self.cause = other.cause;
        }
        self.failing.extend(other.failing);
        for (cluster, times) in other.ended {
            self.note_end(cluster, times);
        }
    }

    pub fn note_end(&mut self, cluster: String, (start, end): (Millis, Millis)) {
        let known = self.ended.entry(cluster).or_insert((start, end));
        *known = (known.0.min(start), known.1.max(end));
    }
}

impl Record {
    pub fn is_open(&self) -> bool {
        self.parts.values().any(|part| !part.failing.is_empty())
    }

    pub fn clusters(&self) -> BTreeSet<&str> {
        let all = self.parts.values().flat_map(Part::clusters);
        let distinct: HashSet<_> = all.map(String::as_str).collect();
        distinct.into_iter().collect()
    }

    /// Keeps the parts of some addons on some clusters, with their own times and no text from elsewhere.
    pub fn narrow(&mut self, has_addon: impl Fn(&str) -> bool, has_cluster: impl Fn(&str) -> bool) {
        self.parts.retain(|addon, part| {
            part.failing.retain(|cluster, _| has_cluster(cluster));
            part.ended.retain(|cluster, _| has_cluster(cluster));
            let starts = part
                .ended
                .values()
                .map(|(start, _)| start)
                .chain(part.failing.values());
            part.start = starts.min().copied().unwrap_or_default();
            part.ended_at = part
                .ended
                .values()
                .map(|(_, end)| *end)
                .max()
                .unwrap_or_default();
            let cause = &mut part.cause;
            if !has_cluster(&cause.cluster) {
                (cause.subject, cause.message, cause.images) = Default::default();
            }
            has_addon(addon) && part.clusters().next().is_some()
        });
    }

    pub(super) fn absorb(&mut self, other: Self) {
        for (addon, part) in other.parts {
            match self.parts.get_mut(&addon) {
                Some(own) => own.absorb(part),
                None => _ = self.parts.insert(addon, part),
            }
        }
        self.silences.extend(other.silences);
    }

    /// Its alerts are left for the reader to add, since the last comes after its end.
    pub fn describe(&self, dependencies: &Dependencies) -> Option<FleetIncident> {
        let mut parts: Vec<_> = self.parts.iter().collect();
        parts.sort_by_key(|(_, part)| (part.start, part.first));
        let start = parts.first()?.1.start;
        let dependents = |root: &str| {
            let addons = self.parts.keys();
            addons
                .filter(|addon| dependencies.leads_to(addon, root))
                .count()
        };
        // Of equals, `max_by_key` takes the last, which in this order failed first.
        let root = (0..parts.len())
            .rev()
            .max_by_key(|at| dependents(parts[*at].0))?;
        parts[..=root].rotate_right(1);
        let (clusters, is_over) = (self.clusters(), !self.is_open());
        let end = parts.iter().map(|(_, part)| part.ended_at).max()?;
        Some(FleetIncident {
            id: self.id,
            start: timestamp(start),
            end: is_over.then(|| timestamp(end.max(start))),
            resolution: self.resolution.filter(|_| is_over),
            root: parts[0].0.clone(),
            guess: dependents(parts[0].0) + 1 < parts.len(),
            count: clusters.len(),
            clusters: (clusters.into_iter().take(CLUSTERS_NAMED).map(String::from)).collect(),
            addons: parts.into_iter().map(describe_part).collect(),
            alerts: Vec::new(),
            silences: self.silences.values().cloned().collect(),
        })
    }
}

fn describe_part((addon, part): (&String, &Part)) -> IncidentAddon {
    let cause = part.cause.clone();
    IncidentAddon {
        addon: addon.clone(),
        start: timestamp(part.start),
        end: (part.failing.is_empty()).then(|| timestamp(part.ended_at.max(part.start))),
        count: part.clusters().count(),
        failing: part.failing.len(),
        health: cause.health,
        reason: cause.reason,
        subject: cause.subject,
        message: cause.message,
        images: cause.images,
    }
}
