//! Keeps the current values of whatever the probes match. It outlives any stream to a hub.

mod cache;
mod checks;
mod digest;
mod evidence;
mod groups;
mod leases;
mod parts;
mod plan;
mod refresh;
mod scopes;
mod tasks;
mod view;

use std::{collections::BTreeSet, mem, time::SystemTime};

use tokio::{
    task::JoinError,
    time::{Instant, sleep_until},
};
use vitals_common::{extract::Fact, staleness::millis};
use vitals_proto::v1::ProbeSet;

use self::{
    cache::{Caches, Effect},
    checks::Checks,
    digest::{Digest, Kept},
    evidence::{Evidence, Subject},
    groups::Groups,
    parts::Parts,
    plan::Plan,
    tasks::{CacheId, Event, Run, Tasks},
};
pub use self::{
    refresh::Refreshing,
    view::{ProbeState, Values},
};
use crate::{
    checks::{CheckSettings, Shared},
    cluster::{
        Api,
        discovery::{self, Finding},
        watch::ObjectKey,
    },
};

/// Past this many changed objects that the hub has not taken, it is simpler to compare them all.
const REMEMBERED_CHANGES: usize = 1_024;

pub struct Observer {
    api: Api,
    tasks: Tasks,
    /// The hub's probes, and after them those of parts.
    set: ProbeSet,
    parts: Parts,
    groups: Groups,
    plan: Plan,
    caches: Caches,
    /// One for each watch of the plan.
    watches: Vec<CacheId>,
    crds: Option<CacheId>,
    evidence: Evidence,
    checks: Checks,
    changed_objects: BTreeSet<Subject>,
    changed_probes: BTreeSet<usize>,
    /// The API server is lost, and nothing that was read from it counts any more.
    suspended: bool,
    next_sweep: Instant,
}

/// A watch found that the whole API server fails.
pub struct ApiLost(pub String);

impl Observer {
    pub fn new(api: Api, checks: CheckSettings) -> Self {
        Self {
            checks: Checks::new(Shared::new(api.clone(), checks)),
            tasks: Tasks::new(api.clone()),
            api,
            set: ProbeSet::default(),
            parts: Parts::default(),
            groups: Groups::default(),
            plan: Plan::default(),
            caches: Caches::default(),
            watches: Vec::new(),
            crds: None,
            evidence: Evidence::default(),
            changed_objects: BTreeSet::new(),
            changed_probes: BTreeSet::new(),
            suspended: false,
            next_sweep: Instant::now(),
        }
    }

    /// Watches that the new set needs unchanged run on.
    pub fn follow(&mut self, set: ProbeSet) {
        self.set = set;
        self.checks.follow(&self.set, &mut self.tasks);
        self.watch_probes();
        self.follow_parts();
    }

    /// `set` holds only the hub's probes so far.
    fn watch_probes(&mut self) {
        self.parts.extend(&mut self.set.probes);
        self.groups.follow(&self.set.probes, &mut self.tasks);
        match (self.groups.depend_on_crds(), self.crds) {
            (true, None) => {
                let changes = discovery::crd_changes();
                self.crds = Some(self.caches.add(changes, Digest::Nothing, &mut self.tasks));
            }
            (false, Some(id)) => {
                self.caches.remove(id);
                self.crds = None;
            }
            _ => {}
        }
        self.replan();
        if self.suspended {
            self.suspend();
        }
    }

    pub fn suspend(&mut self) {
        self.suspended = true;
        self.groups.stop_all();
        self.caches.stop_all();
    }

    pub fn is_suspended(&self) -> bool {
        self.suspended
    }

    /// Asks discovery again, and lists everything again. It ends a suspension.
    pub fn read_anew(&mut self) {
        if mem::take(&mut self.suspended) {
            self.evidence.leases.resume(Instant::now());
        }
        self.groups.restart_all(&mut self.tasks);
        self.caches.restart_all(&mut self.tasks);
    }

    /// Every probe has an outcome, evidence included, and no list is under way.
    pub fn is_synced(&self) -> bool {
        !self.suspended
            && !self.groups.any_asking()
            && !self.caches.any_syncing()
            && !self.evidence.leases.any_in_doubt()
            && self.checks.awaited_until().is_none()
    }

    /// Keeps up with the cluster while `work` runs.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> Result<T, JoinError> {
        tokio::pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return Ok(done),
                stepped = self.step() => stepped?,
            };
        }
    }

    /// Waits for something to happen, and takes it in. It is safe to cancel.
    pub async fn step(&mut self) -> Result<Option<ApiLost>, JoinError> {
        let lease_due = self
            .evidence
            .leases
            .next_due(|id| self.caches.is_current(id));
        let check_due = self.checks.awaited_until();
        let events = tokio::select! {
            events = self.tasks.events() => events?,
            () = sleep_until(lease_due.unwrap_or(self.next_sweep)), if lease_due.is_some() => {
                let due = self.evidence.leases.take_due(Instant::now(), |id| self.caches.is_current(id));
                due.into_iter().for_each(|id| self.caches.restart(id, &mut self.tasks));
                return Ok(None);
            }
            () = sleep_until(check_due.unwrap_or(self.next_sweep)), if check_due.is_some() => {
                self.checks.stop_waiting();
                return Ok(None);
            }
            () = sleep_until(self.next_sweep) => {
                self.sweep();
                return Ok(None);
            }
        };
        let mut lost = None;
        for (run, event) in events {
            // Checks run on without the API server.
            let counts = lost.is_none() || matches!(event, Event::Check(..));
            if counts && let Err(cause) = self.take(run, event) {
                self.suspend();
                lost = Some(cause);
            }
        }
        self.follow_parts();
        if self.changed_objects.len() > REMEMBERED_CHANGES {
            self.changed_objects.clear();
            self.reconsider(0..self.plan.bindings.len());
        }
        Ok(lost)
    }

    fn take(&mut self, run: Run, event: Event) -> Result<(), ApiLost> {
        match event {
            Event::Check(seen, refresh) => {
                (self.changed_probes).extend(self.checks.record(run, seen, refresh));
            }
            Event::Group(name, _) if !self.groups.is_current(&name, run) => {}
            Event::Group(_, Finding::ApiLost(cause)) => return Err(ApiLost(cause)),
            Event::Group(name, Finding::Resolved(resolutions)) => {
                if self.groups.resolved(&name, resolutions) {
                    self.replan();
                }
            }
            Event::Cache(id, update) => match self.caches.apply(id, run, update) {
                Effect::None => {}
                Effect::ApiLost(cause) => return Err(ApiLost(cause)),
                Effect::Vanished => (self.groups).poke(|name| name == self.caches[id].target.group),
                Effect::Replaced => self.cache_changed(id, None),
                Effect::Changed(key, before) => self.cache_changed(id, Some((key, before))),
            },
        }
        Ok(())
    }

    /// One object has changed from what was kept of it or, with no `change`, any may have.
    fn cache_changed(&mut self, id: CacheId, change: Option<(ObjectKey, Option<Kept>)>) {
        let lease_changed = self.time_leases(id, change.as_ref());
        let key = change.as_ref().map(|(key, _)| key);
        let subjects = if self.crds == Some(id) {
            // A CRD is named `plural.group`. While they cannot be watched, each failure pokes.
            let group = key.and_then(|key| key.name.split_once('.'));
            return (self.groups).poke(|name| match group {
                Some((_, group)) => name == group,
                None => discovery::may_define(name),
            });
        } else if let Some(watch) = self.watches.iter().position(|watched| *watched == id) {
            self.parts.stale |= change.as_ref().is_none_or(|(key, before)| {
                let [before, after] = [before.as_ref(), self.caches[id].object(key)];
                before.map(Kept::component) != after.map(Kept::component)
            }) && self.plan.watches[watch].has_parts();
            let excusable = self.evidence.asking_for_workloads();
            let near = excusable
                .filter(|(_, service)| key.is_none_or(|key| key.namespace == service.namespace));
            self.changed_objects.extend(near.cloned());
            match key {
                Some(key) => vec![(id, key.clone())],
                None => {
                    self.changed_probes.extend(self.plan.probes_of(watch));
                    self.caches[id]
                        .objects()
                        .map(|(key, _)| (id, key.clone()))
                        .collect()
                }
            }
        } else if let Some((key, before)) = &change {
            let facts = [before.as_ref(), self.caches[id].object(key)].map(|kept| kept?.fact());
            let is_renewal = facts
                .iter()
                .all(|fact| matches!(fact, Some(Fact::Lease(_))));
            if facts[0] == facts[1] || (is_renewal && !lease_changed) {
                return;
            }
            let facts: Vec<_> = facts.into_iter().flatten().collect();
            self.evidence
                .concerned(id, Some((key, &facts)), &self.caches)
        } else {
            self.evidence.concerned(id, None, &self.caches)
        };
        self.evidence
            .gather(&subjects, &mut self.caches, &mut self.tasks);
        self.changed_objects.extend(subjects);
    }

    /// Returns whether a Lease has expired, or is held again.
    fn time_leases(&mut self, id: CacheId, change: Option<&(ObjectKey, Option<Kept>)>) -> bool {
        let (cache, leases) = (&self.caches[id], &mut self.evidence.leases);
        let wall = || millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let Some((key, before)) = change else {
            let listed: Vec<_> = cache
                .objects()
                .filter_map(|(_, kept)| kept.lease())
                .collect();
            leases.replace(id, &listed, (Instant::now(), wall()));
            return true;
        };
        match (
            before.as_ref().and_then(Kept::lease),
            cache.object(key).and_then(Kept::lease),
        ) {
            (_, Some(lease)) => leases.observe(id, lease, (Instant::now(), wall())),
            (Some(gone), None) => {
                leases.forget(gone);
                true
            }
            (None, None) => false,
        }
    }

    fn replan(&mut self) {
        let plan = Plan::new(&self.set, |identifier| self.groups.resolution(identifier));
        let old_plan = mem::replace(&mut self.plan, plan);
        let old_ids = mem::take(&mut self.watches);
        let mut old: Vec<_> = old_plan.watches.into_iter().zip(old_ids).collect();
        for watch in &self.plan.watches {
            let id = match old.iter().position(|(before, _)| before == watch) {
                Some(index) => old.swap_remove(index).1,
                None => (self.caches).add(watch.target.clone(), watch.digest(), &mut self.tasks),
            };
            self.watches.push(id);
        }
        old.into_iter().for_each(|(_, id)| self.caches.remove(id));
        self.changed_probes = (0..self.plan.bindings.len()).collect();
        self.parts.stale = true;
    }

    fn sweep(&mut self) {
        self.next_sweep = Instant::now() + self.api.interval();
        self.caches.restart_overgrown(&mut self.tasks);
        // A watch that has only just replaced another has yet to claim its evidence.
        let mut watches = self.watches.iter();
        if watches.all(|id| self.caches[*id].known.is_some()) {
            self.evidence.sweep(&mut self.caches);
        }
    }
}
