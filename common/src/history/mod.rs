//! Turns an addon's transitions into availability, incidents and a timeline.

mod gaps;
mod incidents;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, ops::Range};

pub(crate) use self::gaps::Gaps;
pub use self::{gaps::Unobserved, incidents::Phase};
use crate::{
    Millis,
    api::{AddonHistory, Availability, ClusterAvailability, Counts, History, Slice, Transition},
    timestamp,
    verdict::{Health, Status},
};

const SLICES: usize = 60;

/// As [`of_addon`], where nothing went unobserved but the `gaps` in which no hub ran.
pub fn summarise(
    addon: &str,
    transitions: Vec<Transition>,
    gaps: &[(Millis, Millis)],
    from: Millis,
    to: Millis,
    limit: usize,
) -> History {
    let unobserved = Unobserved {
        everywhere: gaps.to_vec(),
        ..Unobserved::default()
    };
    of_addon(addon, transitions, &unobserved, from..to, limit)
}

/// Each addon among the `transitions` of one cluster, least available first.
pub fn of_cluster(
    transitions: &[Transition],
    unobserved: &Unobserved,
    range: Range<Millis>,
    limit: usize,
) -> Vec<AddonHistory> {
    let mut by_addon: BTreeMap<&str, Vec<Transition>> = BTreeMap::new();
    for transition in transitions {
        (by_addon.entry(&transition.addon).or_default()).push(transition.clone());
    }
    let histories = (by_addon.into_iter())
        .map(|(addon, own)| of_addon(addon, own, unobserved, range.clone(), limit))
        .filter(|history| !history.clusters.is_empty());
    let mut addons: Vec<_> = histories
        .map(|history| AddonHistory {
            addon: history.addon,
            availability: history.availability,
            incidents: history.incidents,
        })
        .collect();
    addons.sort_by(|a, b| rank(a.availability).total_cmp(&rank(b.availability)));
    addons
}

/// `transitions` are in the order of their ids. They include each cluster's last before the
/// range, with the rest of any incident that it is part of. Time before a cluster's first verdict,
/// or after the addon ceased to apply to it, is not counted.
pub fn of_addon(
    addon: &str,
    mut transitions: Vec<Transition>,
    unobserved: &Unobserved,
    Range {
        start: from,
        end: to,
    }: Range<Millis>,
    limit: usize,
) -> History {
    let window = from.min(to)..to;
    transitions.retain(|transition| transition.at.as_millisecond() <= to);
    let mut by_cluster: BTreeMap<&str, Vec<&Transition>> = BTreeMap::new();
    for transition in &transitions {
        by_cluster
            .entry(&transition.cluster)
            .or_default()
            .push(transition);
    }

    let mut timeline = Timeline::new(&window);
    let mut overall = Tally::default();
    let (mut clusters, mut incidents) = (Vec::new(), Vec::new());
    for (cluster, transitions) in by_cluster {
        let (states, gaps) = (states(&transitions, &window), unobserved.of(cluster));
        let mut tally = Tally::default();
        for state in &states {
            tally.add(state, &gaps);
            overall.add(state, &gaps);
        }
        if !states.is_empty() {
            timeline.add(&states, &gaps);
            clusters.push(ClusterAvailability {
                cluster: cluster.to_owned(),
                availability: tally.availability(),
            });
        }
        incidents.extend(incidents::of_cluster(&transitions, to));
    }

    clusters.sort_by(|a, b| rank(a.availability).total_cmp(&rank(b.availability)));
    incidents.retain(|incident| incident.end.is_none_or(|end| end.as_millisecond() >= from));
    incidents.sort_by_key(|incident| incident.start);
    transitions.retain(|transition| transition.at.as_millisecond() >= from);

    let truncated = clusters.len().max(incidents.len()).max(transitions.len()) > limit;
    clusters.truncate(limit);
    History {
        addon: addon.to_owned(),
        from: timestamp(window.start),
        to: timestamp(window.end),
        availability: overall.availability(),
        clusters,
        incidents: incidents.split_off(incidents.len().saturating_sub(limit)),
        transitions: transitions.split_off(transitions.len().saturating_sub(limit)),
        image_changes: Vec::new(),
        truncated,
        cut: false,
        timeline: timeline.slices(),
    }
}

/// What was never observed comes first: nothing says that it was available.
fn rank(availability: Availability) -> f64 {
    availability.share.unwrap_or(-1.0)
}

/// What held on a cluster from one transition to the next.
struct State {
    during: Range<Millis>,
    health: Health,
    available: Status,
}

fn states(transitions: &[&Transition], window: &Range<Millis>) -> Vec<State> {
    let mut states = Vec::new();
    // It only moves on, so a clock that was set back counts no time twice.
    let mut start = window.start;
    for (index, transition) in transitions.iter().enumerate() {
        start = start.max(transition.at.as_millisecond());
        let next = transitions.get(index + 1);
        let during = start..next.map_or(window.end, |next| next.at.as_millisecond());
        if let Some(health) = transition.health.filter(|_| !during.is_empty()) {
            states.push(State {
                during,
                health,
                available: transition.available,
            });
        }
    }
    states
}

#[derive(Default)]
struct Tally {
    available: Millis,
    unavailable: Millis,
    unobserved: Millis,
}

impl Tally {
    fn add(&mut self, state: &State, gaps: &Gaps) {
        let unheard = gaps.overlap(&state.during);
        self.unobserved += unheard;
        *match state.available {
            Status::True => &mut self.available,
            Status::False => &mut self.unavailable,
            Status::Unknown => &mut self.unobserved,
        } += state.during.end - state.during.start - unheard;
    }

    fn availability(&self) -> Availability {
        let seconds = |millis| millis as f64 / 1_000.0;
        let observed = self.available + self.unavailable;
        Availability {
            available_seconds: seconds(self.available),
            unavailable_seconds: seconds(self.unavailable),
            unobserved_seconds: seconds(self.unobserved),
            share: (observed > 0).then(|| self.available as f64 / observed as f64),
        }
    }
}

struct Timeline {
    edges: [Millis; SLICES + 1],
    counts: [Counts; SLICES],
}

impl Timeline {
    fn new(window: &Range<Millis>) -> Self {
        let length = i128::from(window.end) - i128::from(window.start);
        let edge = |index| i128::from(window.start) + length * index as i128 / SLICES as i128;
        Self {
            edges: std::array::from_fn(|index| edge(index) as Millis),
            counts: [Counts::default(); SLICES],
        }
    }

    /// Counts one cluster in each slice, by the worst that it was.
    fn add(&mut self, states: &[State], gaps: &Gaps) {
        let mut worst = [None::<Health>; SLICES];
        for state in states {
            let first = self.edges[1..].partition_point(|&end| end <= state.during.start);
            let slices = self.edges.windows(2).zip(&mut worst).skip(first);
            for (edges, worst) in slices.take_while(|(edges, _)| edges[0] < state.during.end) {
                let part = edges[0].max(state.during.start)..edges[1].min(state.during.end);
                let unheard = gaps.overlap(&part);
                let seen = (unheard < part.end - part.start).then_some(state.health);
                let unseen = (unheard > 0).then_some(Health::Unknown);
                *worst = [*worst, seen, unseen].into_iter().flatten().min();
            }
        }
        for (counts, worst) in self.counts.iter_mut().zip(worst) {
            if let Some(health) = worst {
                counts.add(health);
            }
        }
    }

    fn slices(&self) -> Vec<Slice> {
        let slice = |(&start, counts)| Slice {
            start: timestamp(start),
            counts,
        };
        self.edges.iter().zip(self.counts).map(slice).collect()
    }
}
