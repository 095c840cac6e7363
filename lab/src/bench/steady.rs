//! Changes at a steady rate, at random across the fleet. A tenth are transitions. The rest raise a
//! Deployment's generation, and some of that kind are timed to the verdict's route.

use std::{
    collections::{HashSet, VecDeque},
    convert::Infallible,
    time::{Duration, Instant},
};

use anyhow::Result;
use vitals_common::{
    verdict::{Health, Verdict},
    well_known::GENERATION,
};

use super::{
    measure::median_and_p99,
    rig::{ADDONS, WORKLOADS, addon_name},
    table::Column,
    testbed::{Pair, Testbed},
    tracker::{self, Ran, Tracker},
};
use crate::simulated::{Change, Simulated, State};

/// One in so many pairs is broken at any time.
pub const BROKEN_ONE_IN: usize = 50;
const SAMPLE_PAUSE: Duration = Duration::from_millis(100);

/// Dropping it mends what it broke.
pub struct Steady<'a> {
    bed: &'a Testbed<'a>,
    random: fastrand::Rng,
    broken: VecDeque<Pair>,
    is_broken: HashSet<Pair>,
}

impl<'a> Steady<'a> {
    pub fn new(bed: &'a Testbed<'a>) -> Self {
        Self {
            bed,
            random: fastrand::Rng::with_seed(1),
            broken: VecDeque::new(),
            is_broken: HashSet::new(),
        }
    }

    pub async fn measure(mut self, out: &mut Column) -> Result<()> {
        let (bed, mut value_delays) = (self.bed, Vec::new());
        let ran = tokio::select! {
            never = time_values(bed, &mut value_delays) => match never {},
            ran = self.run(bed.plan.rate, *bed.plan.load_for) => ran?,
        };
        bed.report("Steady", &ran, out).await?;
        out.put(
            "Steady: delay of another change, median and p99",
            median_and_p99(&value_delays),
        );
        Ok(())
    }

    pub async fn run(&mut self, rate: u32, lasting: Duration) -> Result<Ran> {
        let (bed, turns) = (self.bed, (lasting * rate).as_secs() as usize);
        let send = |turn: usize, due, tracker: &Tracker| {
            match turn
                .is_multiple_of(10)
                .then(|| self.next_transition(tracker))
                .flatten()
            {
                Some((pair, state, health)) => {
                    tracker.expect(pair, health, due);
                    bed.change(pair, 0, Change::Set(state));
                }
                None => {
                    let (pair, workload) = (self.pick(), self.random.usize(1..WORKLOADS));
                    bed.change(pair, workload, Change::Set(State::Healthy));
                }
            }
            1
        };
        tracker::run(bed, turns, lasting, send).await
    }

    /// A pair whose last transition has not shown yet is left alone, lest the two cancel out.
    fn next_transition(&mut self, tracker: &Tracker) -> Option<(Pair, State, Health)> {
        let enough = self.broken.len() > self.bed.pairs() / BROKEN_ONE_IN;
        if let Some(pair) = (self.broken).pop_front_if(|pair| enough && !tracker.awaits(*pair)) {
            self.is_broken.remove(&pair);
            return Some((pair, State::Healthy, Health::Healthy));
        }
        let picks = [self.pick(), self.pick(), self.pick(), self.pick()];
        let pair = picks
            .into_iter()
            .find(|pair| !tracker.awaits(*pair) && self.is_broken.insert(*pair))?;
        self.broken.push_back(pair);
        Some((pair, State::Crashing, Health::Degraded))
    }

    fn pick(&mut self) -> Pair {
        self.bed.nth_pair(self.random.usize(..self.bed.pairs()))
    }
}

impl Drop for Steady<'_> {
    fn drop(&mut self) {
        for pair in &self.broken {
            self.bed.change(*pair, 0, Change::Set(State::Healthy));
        }
    }
}

/// Times one change after another that alters no verdict, each on the next cluster.
async fn time_values(bed: &Testbed<'_>, delays: &mut Vec<Duration>) -> Infallible {
    loop {
        tokio::time::sleep(SAMPLE_PAUSE).await;
        let pair = Pair {
            cluster: delays.len() % bed.clusters,
            addon: delays.len() % ADDONS,
        };
        let (cluster, addon) = (Simulated::name(pair.cluster), addon_name(pair.addon));
        let (name, began) = (format!("{addon}-1"), Instant::now());
        let generation = bed.change(pair, 1, Change::Set(State::Healthy));
        let shows = |verdict: Verdict| {
            let resource = verdict
                .resources
                .iter()
                .find(|resource| resource.id.name == name);
            resource.and_then(|resource| resource.feedback.get(GENERATION)?.as_i64())
                >= Some(generation)
        };
        let hub = bed.rig.hub();
        bed.until(async || hub.verdict(&addon, &cluster).await.is_ok_and(shows))
            .await;
        delays.push(began.elapsed());
    }
}
