//! Turns an addon's transitions into availability, incidents and a timeline.

mod gaps;
mod incidents;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, ops::Range};

use self::gaps::Gaps;
use crate::{
    Millis,
    api::{Availability, ClusterAvailability, Counts, History, Slice, Transition},
    timestamp,
    verdict::{Health, Status},
};

const SLICES: usize = 60;

/// `transitions` are in the order of their ids, and include each cluster's last before `from`.
/// `gaps` are times in which no hub ran. Time before a cluster's first verdict, or after the addon
/// ceased to apply to it, is not counted.
pub fn summarise(
    addon: &str,
    mut transitions: Vec<Transition>,
    gaps: &[(Millis, Millis)],
    from: Millis,
    to: Millis,
    limit: usize,
) -> History {
    let window = from.min(to)..to;
    let gaps = Gaps::new(gaps);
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
        let states = states(&transitions, &window);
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
        incidents.extend(incidents::of_cluster(&transitions));
    }

    // A cluster that was never observed comes first: nothing says that it was available.
    let share = |cluster: &ClusterAvailability| cluster.availability.share.unwrap_or(-1.0);
    clusters.sort_by(|a, b| share(a).total_cmp(&share(b)));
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
        truncated,
        cut: false,
        timeline: timeline.slices(),
    }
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
        let without_hub = gaps.overlap(&state.during);
        self.unobserved += without_hub;
        *match state.available {
            Status::True => &mut self.available,
            Status::False => &mut self.unavailable,
            Status::Unknown => &mut self.unobserved,
        } += state.during.end - state.during.start - without_hub;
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
                let without_hub = gaps.overlap(&part);
                let seen = (without_hub < part.end - part.start).then_some(state.health);
                let unseen = (without_hub > 0).then_some(Health::Unknown);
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
