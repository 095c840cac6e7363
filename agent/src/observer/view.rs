//! What the observer shows of each probe.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use vitals_common::{
    checks,
    extract::{Extracted, Needs, Workload},
    verdict::Feedback,
};

use super::{
    Observer,
    digest::{Kept, covers},
    plan::Binding,
    tasks::CacheId,
};
use crate::cluster::{Fault, watch::ObjectKey};

pub enum ProbeState<'a> {
    /// It is being read, and what was known before may be out of date.
    Pending,
    Failed(&'a Fault),
    Synced,
}

pub enum Values {
    Gone,
    /// Evidence is being read, without which the object might pass for Healthy.
    Awaited,
    Known(Feedback),
}

/// By probe: the objects that may have changed or, with `None`, anything may have.
pub type Changes = BTreeMap<usize, Option<BTreeSet<ObjectKey>>>;

impl Observer {
    pub fn probe_count(&self) -> usize {
        self.plan.bindings.len()
    }

    /// Has `probes` turn up in the next changes.
    pub fn reconsider(&mut self, probes: impl IntoIterator<Item = usize>) {
        let count = self.probe_count();
        (self.changed_probes).extend(probes.into_iter().filter(|probe| *probe < count));
    }

    pub fn take_changes(&mut self) -> Changes {
        let probes = mem::take(&mut self.changed_probes).into_iter();
        let mut changes: Changes = probes.map(|probe| (probe, None)).collect();
        for (id, key) in mem::take(&mut self.changed_objects) {
            let watch = self.watches.iter().position(|watched| *watched == id);
            let probes = watch.into_iter().flat_map(|w| self.plan.probes_of(w));
            for probe in probes.filter(|probe| self.names(*probe, &key)) {
                if let Some(keys) = changes.entry(probe).or_insert(Some(BTreeSet::new())) {
                    keys.insert(key.clone());
                }
            }
        }
        changes
    }

    /// The kind that the probe resolved to, or nothing.
    pub fn kind(&self, probe: usize) -> &str {
        match &self.plan.bindings[probe] {
            Binding::Unresolved => "",
            Binding::Check => checks::KIND,
            Binding::Failed { kind, .. } => kind,
            Binding::Watched { watch, .. } => &self.plan.watches[*watch].kind,
        }
    }

    pub fn state(&self, probe: usize) -> ProbeState<'_> {
        if let Some(fault) = self.parts.overriding(probe) {
            return ProbeState::Failed(fault);
        }
        let identifier = self.set.probes[probe].identifier.as_ref();
        match &self.plan.bindings[probe] {
            Binding::Unresolved => ProbeState::Pending,
            Binding::Check => ProbeState::Synced,
            Binding::Failed { .. } if identifier.is_some_and(|id| self.groups.is_asking(id)) => {
                ProbeState::Pending
            }
            Binding::Failed { fault, .. } => ProbeState::Failed(fault),
            Binding::Watched { watch, .. } => {
                let cache = &self.caches[self.watches[*watch]];
                match cache.known.as_ref().filter(|_| !cache.syncing) {
                    None => ProbeState::Pending,
                    Some(Err(fault)) => ProbeState::Failed(fault),
                    Some(Ok(_)) => ProbeState::Synced,
                }
            }
        }
    }

    pub fn awaits_evidence(&self, probe: usize) -> bool {
        self.watched(probe).is_some_and(|(id, _)| {
            let is_awaited = |key: &ObjectKey| {
                self.evidence
                    .is_awaited_by(&(id, key.clone()), &self.caches)
            };
            self.keys(probe).any(is_awaited)
        })
    }

    pub fn keys(&self, probe: usize) -> impl Iterator<Item = &ObjectKey> {
        let watched = self.extracted(probe).map(|(key, _)| key);
        watched.chain(self.checks.key(probe))
    }

    pub(super) fn extracted(&self, probe: usize) -> impl Iterator<Item = (&ObjectKey, &Extracted)> {
        (self.watched(probe).into_iter()).flat_map(move |(id, view)| {
            let objects = self.caches[id].objects();
            objects.filter_map(move |(key, kept)| Some((key, self.seen(probe, view, key, kept)?)))
        })
    }

    pub fn values(&self, probe: usize, key: &ObjectKey) -> Values {
        if self.plan.bindings[probe] == Binding::Check {
            return self
                .checks
                .values(probe)
                .map_or(Values::Gone, Values::Known);
        }
        let found = (self.watched(probe))
            .and_then(|(id, view)| self.seen(probe, view, key, self.caches[id].object(key)?));
        let Some(extracted) = found else {
            return Values::Gone;
        };
        let mut feedback = extracted.feedback.clone();
        let lookup = (self.evidence).lookup(&self.caches, |namespace| {
            self.workloads_beside(probe, namespace)
        });
        match &extracted.needs {
            Some(needs) if !needs.add_to(&mut feedback, &lookup) => Values::Awaited,
            _ => Values::Known(feedback),
        }
    }

    /// The workloads in `namespace` of the addon that `probe` belongs to.
    fn workloads_beside(&self, probe: usize, namespace: &str) -> Vec<&Workload> {
        let probes = &self.set.probes;
        let mut workloads = Vec::new();
        for sibling in (0..probes.len()).filter(|other| probes[*other].addon == probes[probe].addon)
        {
            let Some((id, view)) = self.watched(sibling) else {
                continue;
            };
            let objects = self.caches[id].in_namespace(namespace);
            let seen = objects.filter_map(|(key, kept)| self.seen(sibling, view, key, kept));
            workloads.extend(
                seen.filter_map(|extracted| match extracted.needs.as_deref()? {
                    Needs::Workload(workload) => Some(workload),
                    _ => None,
                }),
            );
        }
        workloads
    }

    /// The probe's cache, and its view of it.
    fn watched(&self, probe: usize) -> Option<(CacheId, usize)> {
        match self.plan.bindings[probe] {
            Binding::Watched { watch, view } => Some((self.watches[watch], view)),
            _ => None,
        }
    }

    fn seen<'a>(
        &self,
        probe: usize,
        view: usize,
        key: &ObjectKey,
        kept: &'a Kept,
    ) -> Option<&'a Extracted> {
        let extracted = kept.views().get(view)?.as_ref();
        extracted.filter(|_| self.names(probe, key))
    }

    fn names(&self, probe: usize, key: &ObjectKey) -> bool {
        let identifier = self.set.probes[probe].identifier.as_ref();
        identifier.is_some_and(|identifier| covers(&identifier.name, &key.name))
    }
}
