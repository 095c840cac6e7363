//! Changes at a steady rate across a simulated fleet. A tenth are transitions, and each of those
//! is timed from the agent to the API's event stream. The rest raise a Deployment's generation, and
//! some of that kind are timed to the verdict's route.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet, VecDeque},
    time::{Duration, Instant},
};

use anyhow::Result;
use vitals_common::well_known::GENERATION;

use crate::{
    Hub,
    simulated::{Simulated, State},
};

pub const ADDONS: usize = 20;
pub const WORKLOADS: usize = 3;
/// The share of addons on clusters that is broken at any time.
const BROKEN_SHARE: usize = 50;
const TICK: Duration = Duration::from_millis(2);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);

const SAMPLE_PAUSE: Duration = Duration::from_millis(100);

type Pair = (usize, usize);

/// Changed by `time_values` alone.
const SAMPLED: Pair = (0, 0);

pub struct Load<'a> {
    fleet: &'a Simulated,
    clusters: usize,
    random: fastrand::Rng,
    broken: VecDeque<Pair>,
    is_broken: HashSet<Pair>,
}

pub struct Ran {
    pub sent: u64,
    pub delays: Vec<Duration>,
    pub value_delays: Vec<Duration>,
    /// Transitions that were sent and never showed.
    pub lost: usize,
}

pub fn addon_name(addon: usize) -> String {
    format!("addon-{addon:02}")
}

impl<'a> Load<'a> {
    pub fn new(fleet: &'a Simulated, clusters: usize) -> Self {
        let random = fastrand::Rng::with_seed(1);
        Self {
            fleet,
            clusters,
            random,
            broken: VecDeque::new(),
            is_broken: HashSet::new(),
        }
    }

    pub async fn run(&mut self, hub: &Hub, rate: u32, lasting: Duration) -> Result<Ran> {
        let mut events = hub.events(None).await?;
        let (awaited, delays) = (RefCell::new(HashMap::new()), RefCell::new(Vec::new()));
        let (fleet, value_delays) = (self.fleet, RefCell::new(Vec::new()));
        let listening = async {
            loop {
                let event = events.transition().await?;
                let sent: Option<Instant> =
                    awaited.borrow_mut().remove(&(event.cluster, event.addon));
                delays.borrow_mut().extend(sent.map(|sent| sent.elapsed()));
            }
        };
        let sending = async {
            let (start, mut sent) = (Instant::now(), 0_u64);
            while start.elapsed() < lasting {
                // A change is timed from when it was due, so a generator that falls behind hides nothing.
                let due_at =
                    |sent: u64| start + Duration::from_secs_f64(sent as f64 / f64::from(rate));
                while due_at(sent) <= Instant::now() && start.elapsed() < lasting {
                    let name =
                        |(cluster, addon): Pair| (Simulated::name(cluster), addon_name(addon));
                    let unanswered = |pair| awaited.borrow().contains_key(&name(pair));
                    match (sent % 10 == 0)
                        .then(|| self.next_transition(unanswered))
                        .flatten()
                    {
                        Some((pair, state)) => {
                            awaited.borrow_mut().insert(name(pair), due_at(sent));
                            self.set(pair, 0, state).await;
                        }
                        None => {
                            let (pair, workload) = (self.pick(), self.random.usize(1..WORKLOADS));
                            self.set(pair, workload, State::Healthy).await;
                        }
                    }
                    sent += 1;
                }
                tokio::time::sleep(TICK).await;
            }
            let ended = Instant::now();
            while !awaited.borrow().is_empty() && ended.elapsed() < DRAIN_TIMEOUT {
                tokio::time::sleep(TICK).await;
            }
            sent
        };
        tokio::select! {
            failed = listening => failed,
            failed = time_values(fleet, hub, &value_delays) => failed,
            sent = sending => Ok(Ran {
                sent,
                delays: delays.take(),
                value_delays: value_delays.take(),
                lost: awaited.borrow().len(),
            }),
        }
    }

    /// Mends what is broken.
    pub async fn heal(&mut self) {
        while let Some(pair) = self.broken.pop_front() {
            self.set(pair, 0, State::Healthy).await;
        }
        self.is_broken.clear();
    }

    /// A pair whose last transition has not shown yet is left alone, lest the two cancel out.
    fn next_transition(&mut self, unanswered: impl Fn(Pair) -> bool) -> Option<(Pair, State)> {
        let enough = self.broken.len() > self.clusters * ADDONS / BROKEN_SHARE;
        if let Some(pair) = self
            .broken
            .pop_front_if(|pair| enough && !unanswered(*pair))
        {
            self.is_broken.remove(&pair);
            return Some((pair, State::Healthy));
        }
        let picks = [self.pick(), self.pick(), self.pick(), self.pick()];
        let pair = picks
            .into_iter()
            .find(|pair| !unanswered(*pair) && self.is_broken.insert(*pair))?;
        self.broken.push_back(pair);
        Some((pair, State::Crashing))
    }

    fn pick(&mut self) -> Pair {
        let after_sampled = self.random.usize(1..self.clusters * ADDONS);
        (after_sampled / ADDONS, after_sampled % ADDONS)
    }

    async fn set(&self, (cluster, addon): Pair, workload: usize, state: State) {
        self.fleet
            .set(cluster, &format!("{}-{workload}", addon_name(addon)), state)
            .await;
    }
}

/// Times one change after another that alters no verdict, and ends only if it fails.
async fn time_values<T>(
    fleet: &Simulated,
    hub: &Hub,
    delays: &RefCell<Vec<Duration>>,
) -> Result<T> {
    let (cluster, addon) = (Simulated::name(SAMPLED.0), addon_name(SAMPLED.1));
    let generation = async || {
        let verdict = hub.verdict(&addon, &cluster).await?;
        let first = verdict.resources.first();
        anyhow::Ok(first.and_then(|resource| resource.feedback.get(GENERATION)?.as_i64()))
    };
    loop {
        tokio::time::sleep(SAMPLE_PAUSE).await;
        let (before, began) = (generation().await?, Instant::now());
        fleet
            .set(SAMPLED.0, &format!("{addon}-0"), State::Healthy)
            .await;
        while generation().await? == before {
            tokio::time::sleep(TICK).await;
        }
        delays.borrow_mut().push(began.elapsed());
    }
}
