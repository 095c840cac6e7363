//! Plays a cluster's transitions again, and sums up the time between them.

use std::ops::Range;

use super::{DayBuilder, Sums};
use crate::{
    Millis,
    api::Resolution,
    definition::SilenceSpec,
    dependencies::Dependencies,
    history::{Gaps, Phase, Unobserved},
    selector::Labels,
    verdict::{Health, Status},
};

/// What a report needs of a transition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub at: Millis,
    /// `None` once the addon no longer applies.
    pub health: Option<Health>,
    pub available: Status,
    /// When the incident began that it is a later part of.
    pub incident_start: Option<Millis>,
}

pub struct ClusterPast<'a> {
    pub name: &'a str,
    /// In order, each with the time until which it had them. The last hold from then on.
    pub labels: Vec<(Millis, &'a Labels)>,
    /// Each addon's steps in order, from the last one before the period.
    pub addons: Vec<(&'a str, &'a [Step])>,
}

pub struct PastSilence<'a> {
    pub spec: &'a SilenceSpec,
    pub held: Vec<Range<Millis>>,
}

/// What all clusters share.
pub struct Replay<'a> {
    pub unobserved: &'a Unobserved,
    pub silences: &'a [PastSilence<'a>],
    /// Each with the time in which they were declared.
    pub dependencies: &'a [(Range<Millis>, Dependencies)],
}

/// One cluster, in a time in which its labels stay the same.
struct Stretch<'a> {
    replay: &'a Replay<'a>,
    cluster: &'a ClusterPast<'a>,
    labels: &'a Labels,
    gaps: &'a Gaps,
    range: Range<Millis>,
}

impl Replay<'_> {
    pub fn add(&self, cluster: &ClusterPast, range: &Range<Millis>, day: &mut DayBuilder) {
        let (gaps, mut start) = (self.unobserved.of(cluster.name), range.start);
        for (index, &(until, labels)) in cluster.labels.iter().enumerate() {
            let is_last = index + 1 == cluster.labels.len();
            let end = if is_last {
                range.end
            } else {
                until.min(range.end)
            };
            if start < end {
                let stretch = Stretch {
                    replay: self,
                    cluster,
                    labels,
                    gaps: &gaps,
                    range: start..end,
                };
                let addons = cluster.addons.iter();
                let sums = addons.map(|&(addon, steps)| (addon, stretch.sums(addon, steps)));
                day.add(cluster.name, labels, sums);
                start = end;
            }
        }
    }
}

impl Stretch<'_> {
    fn sums(&self, addon: &str, steps: &[Step]) -> Sums {
        let (mut sums, mut open) = (Sums::default(), None);
        for (step, during) in timed(steps, &self.range) {
            let is_inside = self.range.contains(&step.at);
            open = step.incident_start.or(open);
            match (Phase::new(step.health, step.available), open) {
                (Phase::Failing(_), None) => {
                    open = Some(step.at);
                    sums.incidents += u64::from(is_inside);
                }
                (Phase::Over(resolution), Some(start)) => {
                    open = None;
                    if is_inside && resolution == Resolution::Recovered {
                        sums.recovered += 1;
                        sums.recovering += length(&(start..step.at));
                    }
                }
                _ => {}
            }
            if step.health.is_none() || during.is_empty() {
                continue;
            }
            let heard = self.heard(&during);
            sums.unobserved += length(&during) - heard;
            match step.available {
                Status::True => sums.available += heard,
                Status::Unknown => sums.unobserved += heard,
                Status::False => {
                    sums.unavailable += heard;
                    self.add_excuses(addon, &during, &mut sums);
                }
            }
        }
        sums
    }

    /// Adds the parts of an outage in which it was silenced, or else blocked.
    fn add_excuses(&self, addon: &str, outage: &Range<Millis>, sums: &mut Sums) {
        let silences = self.replay.silences.iter();
        let silences = silences.filter(|silence| silence.spec.covers(Some(addon), self.labels));
        let held = silences.flat_map(|silence| &silence.held);
        let held = held.filter(|held| held.start < outage.end && outage.start < held.end);
        let mut times: Vec<_> = held.cloned().collect();
        let silenced = self.heard_within(&mut times, outage);

        let steps_of = |name: &str| self.cluster.addons.iter().find(|(own, _)| *own == name);
        for (declared, dependencies) in self.replay.dependencies {
            let part = declared.start.max(outage.start)..declared.end.min(outage.end);
            if part.is_empty() {
                continue;
            }
            let roots = dependencies.all_named(addon, |name| steps_of(name).is_some());
            for (_, steps) in roots.into_iter().filter_map(steps_of) {
                let failing = timed(steps, &part)
                    .filter(|(step, _)| step.health.is_some_and(Health::is_failing));
                times.extend(failing.map(|(_, during)| during));
            }
        }
        sums.silenced += silenced;
        sums.blocked += self.heard_within(&mut times, outage) - silenced;
    }

    /// How much of `bounds` lies in any of `times`, and was heard.
    fn heard_within(&self, times: &mut [Range<Millis>], bounds: &Range<Millis>) -> u64 {
        times.sort_unstable_by_key(|time| time.start);
        let (mut reached, mut total) = (bounds.start, 0);
        for time in times {
            let part = time.start.max(reached)..time.end.min(bounds.end);
            if !part.is_empty() {
                (reached, total) = (part.end, total + self.heard(&part));
            }
        }
        total
    }

    fn heard(&self, time: &Range<Millis>) -> u64 {
        length(time) - self.gaps.overlap(time).unsigned_abs()
    }
}

/// Each step, with the part of `range` in which it held. That only moves on, so a clock that was
/// set back counts no time twice.
fn timed<'a>(
    steps: &'a [Step],
    range: &Range<Millis>,
) -> impl Iterator<Item = (&'a Step, Range<Millis>)> {
    let (mut start, end) = (range.start, range.end);
    steps.iter().enumerate().map(move |(index, step)| {
        start = start.max(step.at);
        (
            step,
            start..steps.get(index + 1).map_or(end, |next| next.at.min(end)),
        )
    })
}

fn length(time: &Range<Millis>) -> u64 {
    (time.end - time.start).max(0).unsigned_abs()
}
