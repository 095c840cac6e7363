//! Keeps the current values of whatever the probes match. It outlives any stream to a hub.

mod digest;
mod evidence;
mod groups;
mod mirror;
mod plan;
mod tasks;
mod view;

use std::{collections::BTreeSet, mem};

use tokio::{
    task::JoinError,
    time::{Instant, sleep_until},
};
use vitals_proto::v1::ProbeSet;

pub use self::view::ProbeState;
use self::{
    digest::Digest,
    evidence::{Evidence, Workload},
    groups::Groups,
    mirror::{Effect, Mirrors},
    plan::Plan,
    tasks::{Event, MirrorId, Run, Tasks},
};
use crate::cluster::{
    Api,
    discovery::{self, Finding},
    watch::ObjectKey,
};

/// Past this many changed objects that the hub has not taken, it is simpler to compare them all.
const REMEMBERED_CHANGES: usize = 1_024;

pub struct Observer {
    api: Api,
    tasks: Tasks,
    set: ProbeSet,
    groups: Groups,
    plan: Plan,
    mirrors: Mirrors,
    /// One for each watch of the plan.
    watches: Vec<MirrorId>,
    crds: Option<MirrorId>,
    evidence: Evidence,
    changed_objects: BTreeSet<Workload>,
    changed_probes: BTreeSet<usize>,
    /// The API server is lost, and nothing that was read from it counts any more.
    suspended: bool,
    next_sweep: Instant,
}

/// A watch found that the whole API server fails.
pub struct ApiLost(pub String);

impl Observer {
    pub fn new(api: Api) -> Self {
        Self {
            tasks: Tasks::new(api.clone()),
            api,
            set: ProbeSet::default(),
            groups: Groups::default(),
            plan: Plan::default(),
            mirrors: Mirrors::default(),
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
        self.groups.follow(&self.set.probes, &mut self.tasks);
        match (self.groups.depend_on_crds(), self.crds) {
            (true, None) => {
                let changes = discovery::crd_changes();
                self.crds = Some(self.mirrors.add(changes, Digest::Nothing, &mut self.tasks));
            }
            (false, Some(id)) => {
                self.mirrors.remove(id);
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
        self.mirrors.stop_all();
    }

    pub fn is_suspended(&self) -> bool {
        self.suspended
    }

    /// Asks discovery again, and lists everything again. It ends a suspension.
    pub fn read_anew(&mut self) {
        self.suspended = false;
        self.groups.restart_all(&mut self.tasks);
        self.mirrors.restart_all(&mut self.tasks);
    }

    /// Every probe has an outcome, evidence included, and no list is under way.
    pub fn is_synced(&self) -> bool {
        !self.suspended && !self.groups.any_asking() && !self.mirrors.any_syncing()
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
        let events = tokio::select! {
            events = self.tasks.events() => events?,
            () = sleep_until(self.next_sweep) => {
                self.sweep();
                return Ok(None);
            }
        };
        for (run, event) in events {
            if let Err(lost) = self.take(run, event) {
                self.suspend();
                return Ok(Some(lost));
            }
        }
        if self.changed_objects.len() > REMEMBERED_CHANGES {
            self.changed_objects.clear();
            self.reconsider(0..self.plan.bindings.len());
        }
        Ok(None)
    }

    fn take(&mut self, run: Run, event: Event) -> Result<(), ApiLost> {
        match event {
            Event::Group(name, _) if !self.groups.is_current(&name, run) => {}
            Event::Group(_, Finding::ApiLost(cause)) => return Err(ApiLost(cause)),
            Event::Group(name, Finding::Resolved(resolutions)) => {
                if self.groups.resolved(&name, resolutions) {
                    self.replan();
                }
            }
            Event::Mirror(id, update) => match self.mirrors.apply(id, run, update) {
                Effect::None => {}
                Effect::ApiLost(cause) => return Err(ApiLost(cause)),
                Effect::Vanished => {
                    (self.groups).poke(|name| name == self.mirrors[id].target.group)
                }
                Effect::Replaced => self.mirror_changed(id, None),
                Effect::Changed(key) => self.mirror_changed(id, Some(key)),
            },
        }
        Ok(())
    }

    /// One object has changed or, with no key, any may have.
    fn mirror_changed(&mut self, id: MirrorId, key: Option<ObjectKey>) {
        if self.crds == Some(id) {
            // A CRD is named `plural.group`. While they cannot be watched, each failure pokes.
            let group = key.as_ref().and_then(|key| key.name.split_once('.'));
            (self.groups).poke(|name| match group {
                Some((_, group)) => name == group,
                None => discovery::may_define(name),
            });
        } else if let Some(watch) = self.watches.iter().position(|watched| *watched == id) {
            self.gather_evidence(id, key.as_ref());
            match key {
                Some(key) => self.changed_objects.extend([(id, key)]),
                None => self.changed_probes.extend(self.plan.probes_of(watch)),
            }
        } else {
            let namespace = key.as_ref().map(|key| key.namespace.as_str());
            (self.changed_objects).extend(self.evidence.concerned(id, namespace));
        }
    }

    fn gather_evidence(&mut self, id: MirrorId, only: Option<&ObjectKey>) {
        let mirror = &self.mirrors[id];
        let objects: Vec<_> = match only {
            Some(key) => Vec::from_iter(mirror.object(key).map(|kept| (key, kept))),
            None => mirror.objects().collect(),
        };
        let needs: Vec<_> = (objects.into_iter())
            .flat_map(|(key, kept)| evidence::queries(kept).map(|q| (q.clone(), key.clone())))
            .collect();
        for (query, key) in needs {
            (self.evidence).need(&query, (id, key), &mut self.mirrors, &mut self.tasks);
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
                None => (self.mirrors).add(watch.target.clone(), watch.digest(), &mut self.tasks),
            };
            self.watches.push(id);
        }
        old.into_iter().for_each(|(_, id)| self.mirrors.remove(id));
        self.changed_probes = (0..self.plan.bindings.len()).collect();
    }

    fn sweep(&mut self) {
        self.next_sweep = Instant::now() + self.api.interval();
        self.mirrors.restart_overgrown(&mut self.tasks);
        // A watch that has only just replaced another has yet to claim its evidence.
        let mut watches = self.watches.iter();
        if watches.all(|id| self.mirrors[*id].known.is_some()) {
            self.evidence.sweep(&mut self.mirrors);
        }
    }
}
