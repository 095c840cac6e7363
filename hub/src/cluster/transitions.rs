//! Works out history. Each new state is compared with the stored one, so history can neither
//! repeat nor contradict itself, whatever a session resends.

use std::{cmp::Ordering, sync::Arc};

use vitals_common::{
    Millis,
    api::{ImageChange, Transition},
    history::Phase,
    timestamp,
    verdict::{CLUSTER_UNREACHABLE, Health, LastKnown, Status},
};

use super::{
    change::{AddonReport, Report},
    log_entry::AddonDelta,
    resource::{Resource, ResourceKey},
    verdicts::{AddonVerdict, OpenIncident, Refresh, State, Verdicts},
};
use crate::intern::Interned;

#[derive(Debug, PartialEq)]
pub struct HistoryRow {
    pub transition: Transition,
    /// The row before of the same addon and cluster, or 0.
    pub supersedes: i64,
}

/// The rows of history that one commit adds.
pub struct Transitions {
    pub now: Millis,
    pub last_event: i64,
    pub rows: Vec<HistoryRow>,
    /// The store numbers them.
    pub image_changes: Vec<ImageChange>,
}

impl Transitions {
    pub fn report(&mut self, cluster: &str, known: &Verdicts, report: &Report) -> Vec<AddonDelta> {
        let mut deltas = Vec::with_capacity(report.addons.len());
        for reported in &report.addons {
            let before = known.get(&reported.addon);
            let (put, removed) = match (report.is_snapshot, before) {
                (true, Some(before)) => difference(&before.resources, &reported.put),
                _ => (reported.put.clone(), reported.removed.clone()),
            };
            let AddonReport { addon, state, .. } = reported;
            let before = before.and_then(|before| before.state.as_ref());
            let state = (state.clone()).and_then(|state| self.set(cluster, addon, before, state));
            deltas.push(AddonDelta {
                state,
                put,
                removed,
                ..AddonDelta::empty(addon.clone())
            });
        }
        if let Some(refreshed) = &report.refreshed {
            let verdicts = refreshed.addons.iter().filter_map(|name| known.get(name));
            deltas.extend(verdicts.map(|verdict| AddonDelta {
                refresh: Some(Refresh {
                    answered: verdict.refresh.answered.max(refreshed.counter),
                    ..verdict.refresh
                }),
                ..AddonDelta::empty(verdict.addon.clone())
            }));
        }
        if report.is_snapshot {
            let place = |addon: &str| report.addons.binary_search_by(|a| (*a.addon).cmp(addon));
            deltas.extend(self.end(cluster, known, |addon| place(addon).is_err()));
        }
        deltas
    }

    /// Turns each addon Unknown, beside its last known health.
    pub fn lose(&mut self, cluster: &str, known: &Verdicts, message: &str) -> Vec<AddonDelta> {
        let lose = |AddonVerdict { addon, state, .. }: &AddonVerdict| {
            let before = state.as_ref()?;
            let last_known = LastKnown {
                health: before.health,
                reason: before.reason.to_string(),
            };
            let lost = State {
                health: Health::Unknown,
                reason: CLUSTER_UNREACHABLE.into(),
                message: message.into(),
                subject: "".into(),
                notes: None,
                statuses: [Status::Unknown; 3],
                last_known: before.last_known.clone().or(Some(Box::new(last_known))),
                ..before.clone()
            };
            Some(AddonDelta {
                state: self.set(cluster, addon, Some(before), Box::new(lost)),
                ..AddonDelta::empty(addon.clone())
            })
        };
        known.all().iter().filter_map(lose).collect()
    }

    /// Ends the addons that `gone` picks.
    pub fn end(
        &mut self,
        cluster: &str,
        known: &Verdicts,
        gone: impl Fn(&str) -> bool,
    ) -> Vec<AddonDelta> {
        let end = |AddonVerdict { addon, state, .. }: &AddonVerdict| {
            if state.is_some() {
                self.record(cluster, addon, state.as_ref(), None);
            }
            AddonDelta {
                ended: true,
                ..AddonDelta::empty(addon.clone())
            }
        };
        let ending = known.all().iter().filter(|verdict| gone(&verdict.addon));
        ending.map(end).collect()
    }

    /// Gives `state` its times and its row of history. `None` if it is the state before.
    fn set(
        &mut self,
        cluster: &str,
        addon: &str,
        before: Option<&State>,
        mut state: Box<State>,
    ) -> Option<Box<State>> {
        (state.since, state.statuses_since) = (self.now, [self.now; 3]);
        if let Some(before) = before {
            if before.health == state.health {
                state.since = before.since;
            }
            for rung in 0..3 {
                if before.statuses[rung] == state.statuses[rung] {
                    state.statuses_since[rung] = before.statuses_since[rung];
                }
            }
            state.last_event = before.last_event;
        }
        self.follow_images(cluster, addon, before, &mut state);
        let open = before.and_then(State::open_incident);
        let incident = match state.phase() {
            Phase::Failing(health) => {
                let resumed = open.filter(|open| open.health == health);
                state.since = resumed.map_or(state.since, |open| open.since);
                Some(OpenIncident {
                    start: open.map_or(self.now, |open| open.start),
                    health,
                    since: state.since,
                })
            }
            Phase::Unseen => open,
            Phase::Over(_) => None,
        };
        state.incident = incident.map(Box::new);
        if before.is_none_or(|before| state.differs_from(before)) {
            self.record(cluster, addon, before, Some(&state));
            state.last_event = self.last_event;
        }
        (before != Some(&state)).then_some(state)
    }

    /// Gives the images that `state` has seen their times, and notes each change.
    fn follow_images(
        &mut self,
        cluster: &str,
        addon: &str,
        before: Option<&State>,
        state: &mut State,
    ) {
        // This also holds for a lost cluster's state, which is a copy.
        if let Some(before) = before.filter(|before| before.running == state.running) {
            return state.running_since.clone_from(&before.running_since);
        }
        let known = before.map(State::running).unwrap_or_default();
        let followed = known.follow(&state.running, self.now);
        state.running = Interned::or_known(followed.list, Some(&state.running));
        state.running_since = followed.since.into();
        let change = |(from, to)| ImageChange {
            id: 0,
            at: timestamp(self.now),
            addon: addon.to_owned(),
            cluster: cluster.to_owned(),
            from,
            to,
        };
        self.image_changes
            .extend(followed.changes.into_iter().map(change));
    }

    fn record(
        &mut self,
        cluster: &str,
        addon: &str,
        before: Option<&State>,
        after: Option<&State>,
    ) {
        self.last_event += 1;
        let [available, ready, deployed] = after.map_or([Status::Unknown; 3], |s| s.statuses);
        let transition = Transition {
            id: self.last_event,
            at: timestamp(self.now),
            addon: addon.to_owned(),
            cluster: cluster.to_owned(),
            from: before.map(|state| state.health),
            health: after.map(|state| state.health),
            reason: after.map_or("Removed", |state| &state.reason).to_owned(),
            subject: after.map_or("", |state| &state.subject).to_owned(),
            message: after
                .map_or("the addon no longer applies to the cluster", |s| &s.message)
                .to_owned(),
            available,
            ready,
            deployed,
            incident_start: (before.and_then(State::open_incident))
                .map(|open| timestamp(open.start)),
            images: after.map_or_else(Vec::new, |state| state.running().named(state.health)),
        };
        self.rows.push(HistoryRow {
            transition,
            supersedes: before.map_or(0, |state| state.last_event),
        });
    }
}

/// What to put and what to remove, to turn one sorted list into another.
fn difference(
    before: &[Arc<Resource>],
    after: &[Arc<Resource>],
) -> (Vec<Arc<Resource>>, Vec<ResourceKey>) {
    let (mut put, mut removed, mut before) = (Vec::new(), Vec::new(), before.iter().peekable());
    for resource in after {
        while let Some(gone) = before.next_if(|old| old.key.cmp(&resource.key) == Ordering::Less) {
            removed.push(gone.key.clone());
        }
        if before.next_if(|old| old.key == resource.key) != Some(resource) {
            put.push(resource.clone());
        }
    }
    removed.extend(before.map(|gone| gone.key.clone()));
    (put, removed)
}
