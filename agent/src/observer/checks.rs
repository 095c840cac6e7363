//! The checks of the probe set: a task for each, and how each stands.

use std::{collections::BTreeSet, convert::Infallible, mem, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use vitals_common::{checks::Standing, limits::CHECKS_PER_CLUSTER, verdict::Feedback};
use vitals_proto::v1::{Check, ProbeSet};

use super::tasks::{Event, Outlet, Run, Task, Tasks};
use crate::{
    checks::{Runner, SHORTEST_PAUSE, Seen, Shared, between},
    cluster::watch::ObjectKey,
};

/// A whole fleet is given a check, or a refresh, at once. Its runs begin within these times,
/// or within the longer one that the hub gives for a large fleet.
const FIRST_RUN_WITHIN: Duration = Duration::from_secs(2);
const REFRESHED_WITHIN: Duration = Duration::from_millis(500);
/// A snapshot, or the answer to a refresh, waits so much longer for a run. So a check that is
/// quick does not show as Pending first, and one that hangs holds nothing up.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Checks {
    shared: Shared,
    entries: Vec<Entry>,
    /// The time that the hub gives, once it has sent a probe set.
    spread: watch::Sender<Option<Duration>>,
}

/// Equal checks share one, whichever addons they belong to.
struct Entry {
    check: Check,
    key: ObjectKey,
    probes: Vec<usize>,
    standing: Standing,
    /// The latest refresh that asked for it, and the latest of those that was answered.
    asked: watch::Sender<u64>,
    answered: u64,
    /// The latest refresh after which a run began that passed.
    passed_after: u64,
    awaited_until: Option<Instant>,
    task: Option<Task>,
}

impl Checks {
    pub fn new(shared: Shared) -> Self {
        Self {
            shared,
            entries: Vec::new(),
            spread: watch::Sender::new(None),
        }
    }

    /// A check that is unchanged runs on, and keeps its outcome.
    pub fn follow(&mut self, set: &ProbeSet, tasks: &mut Tasks) {
        let spread = Duration::from_millis(set.check_spread_ms.into());
        // Agents do not all start at once, and one that has restarted must not show as Pending.
        let first_within = match self.spread.send_replace(Some(spread)) {
            Some(_) => spread.max(FIRST_RUN_WITHIN),
            None => FIRST_RUN_WITHIN,
        };
        (self.entries.iter_mut()).for_each(|entry| entry.probes.clear());
        let checks = (set.probes.iter().enumerate())
            .filter_map(|(index, probe)| Some((index, probe.check.as_deref()?)));
        for (probe, check) in checks.take(CHECKS_PER_CLUSTER) {
            let known = self.entries.iter().position(|entry| entry.check == *check);
            let at = known.unwrap_or_else(|| {
                self.entries.push(self.start(check, first_within, tasks));
                self.entries.len() - 1
            });
            self.entries[at].probes.push(probe);
        }
        self.entries.retain(|entry| !entry.probes.is_empty());
    }

    fn start(&self, check: &Check, first_within: Duration, tasks: &mut Tasks) -> Entry {
        let (standing, runner) = self.shared.prepare(check);
        let spread = self.spread.subscribe();
        let (asked, asking) = watch::channel(0);
        let task = runner.map(|runner| {
            tasks.spawn(|_, outlet| repeat(runner, first_within, spread, asking, outlet))
        });
        Entry {
            check: check.clone(),
            key: ObjectKey {
                namespace: String::new(),
                name: check.name.clone(),
            },
            probes: Vec::new(),
            standing,
            asked,
            answered: 0,
            passed_after: 0,
            awaited_until: (task.as_ref()).map(|_| Instant::now() + FIRST_RUN_WITHIN + PATIENCE),
            task,
        }
    }

    /// Has the checks among `probes` run anew.
    pub fn refresh(&mut self, counter: u64, probes: &BTreeSet<usize>) {
        let until = Instant::now() + SHORTEST_PAUSE + PATIENCE;
        let is_asked = |entry: &&mut Entry| entry.probes.iter().any(|at| probes.contains(at));
        for entry in self.entries.iter_mut().filter(is_asked) {
            // A hub that was restored counts again from a lower number.
            if counter <= entry.asked.send_replace(counter) {
                entry.passed_after = 0;
            }
            if entry.standing.has_passed() {
                entry.awaited_until = Some(until);
            }
        }
    }

    /// Gives the probes whose values may have changed, now that `refresh` is being answered.
    pub fn answer(&mut self, refresh: u64) -> Vec<usize> {
        let mut probes = Vec::new();
        for entry in &mut self.entries {
            if *entry.asked.borrow() == refresh {
                entry.answered = refresh;
                probes.extend(&entry.probes);
            }
        }
        probes
    }

    /// Takes in a run that began after `refresh`, and gives the probes whose values have changed.
    pub fn record(&mut self, run: Run, seen: Seen, refresh: u64) -> &[usize] {
        let is_it = |entry: &&mut Entry| entry.task.as_ref().is_some_and(|task| task.run == run);
        let Some(entry) = self.entries.iter_mut().find(is_it) else {
            return &[];
        };
        let asked = *entry.asked.borrow();
        let was_behind = entry.passed_after < entry.answered;
        let is_confirmed = seen.has_passed()
            && refresh <= asked
            && mem::replace(&mut entry.passed_after, refresh) != refresh;
        let is_news = entry.standing.record(seen.run, seen.certificate);
        if refresh == asked && entry.standing.is_settled() {
            entry.awaited_until = None;
        }
        match is_news || (was_behind && is_confirmed) {
            true => &entry.probes,
            false => &[],
        }
    }

    /// Until when a run is waited for, if one is.
    pub fn awaited_until(&self) -> Option<Instant> {
        (self.entries.iter().filter_map(|entry| entry.awaited_until)).max()
    }

    pub fn stop_waiting(&mut self) {
        (self.entries.iter_mut()).for_each(|entry| entry.awaited_until = None);
    }

    pub fn key(&self, probe: usize) -> Option<&ObjectKey> {
        self.of(probe).map(|entry| &entry.key)
    }

    pub fn values(&self, probe: usize) -> Option<Feedback> {
        let entry = self.of(probe)?;
        let behind = Some(entry.passed_after).filter(|refresh| *refresh < entry.answered);
        Some(entry.standing.to_feedback(behind))
    }

    fn of(&self, probe: usize) -> Option<&Entry> {
        (self.entries.iter()).find(|entry| entry.probes.contains(&probe))
    }
}

async fn repeat(
    mut runner: Runner,
    first_within: Duration,
    spread: watch::Receiver<Option<Duration>>,
    mut asked: watch::Receiver<u64>,
    outlet: Outlet,
) -> Infallible {
    let mut earliest = Instant::now();
    let mut due = earliest + between(Duration::ZERO, first_within);
    loop {
        tokio::select! {
            () = sleep_until(due) => {}
            Ok(()) = asked.changed() => {
                let spread = spread.borrow().unwrap_or_default();
                let soon = Instant::now() + between(Duration::ZERO, spread.max(REFRESHED_WITHIN));
                due = due.min(soon.max(earliest));
                continue;
            }
        }
        let refresh = *asked.borrow_and_update();
        earliest = Instant::now() + SHORTEST_PAUSE;
        let seen = runner.run().await;
        due = Instant::now() + runner.pause_after(&seen);
        outlet.send(Event::Check(seen, refresh)).await;
    }
}
