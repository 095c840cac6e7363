//! What the observer shows of each probe.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use vitals_common::{extract::Extracted, verdict::Feedback};

use super::{
    Observer,
    digest::{Kept, covers},
    plan::Binding,
};
use crate::cluster::{Fault, watch::ObjectKey};

pub enum ProbeState<'a> {
    /// It is being read, and what was known before may be out of date.
    Pending,
    Failed(&'a Fault),
    Synced,
}

/// By probe: the objects that may have changed or, with `None`, anything may have.
pub type Changes = BTreeMap<usize, Option<BTreeSet<ObjectKey>>>;

impl Observer {
    pub fn probe_count(&self) -> usize {
        self.plan.bindings.len()
    }

    /// Has `probes` turn up in the next changes.
    pub fn reconsider(&mut self, probes: impl IntoIterator<Item = usize>) {
        self.changed_probes.extend(probes);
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
            Binding::Failed { kind, .. } => kind,
            Binding::Watched { watch, .. } => &self.plan.watches[*watch].kind,
        }
    }

    pub fn state(&self, probe: usize) -> ProbeState<'_> {
        let identifier = self.set.probes[probe].identifier.as_ref();
        match &self.plan.bindings[probe] {
            Binding::Unresolved => ProbeState::Pending,
            Binding::Failed { .. } if identifier.is_some_and(|id| self.groups.is_asking(id)) => {
                ProbeState::Pending
            }
            Binding::Failed { fault, .. } => ProbeState::Failed(fault),
            Binding::Watched { watch, .. } => {
                let mirror = &self.mirrors[self.watches[*watch]];
                match mirror.known.as_ref().filter(|_| !mirror.syncing) {
                    None => ProbeState::Pending,
                    Some(Err(fault)) => ProbeState::Failed(fault),
                    Some(Ok(_)) => ProbeState::Synced,
                }
            }
        }
    }

    pub fn awaits_evidence(&self, probe: usize) -> bool {
        let mut matches = self.matches(probe);
        matches.any(|(_, extracted)| self.evidence.is_syncing(extracted, &self.mirrors))
    }

    pub fn keys(&self, probe: usize) -> impl Iterator<Item = &ObjectKey> {
        self.matches(probe).map(|(key, _)| key)
    }

    pub fn values(&self, probe: usize, key: &ObjectKey) -> Option<Feedback> {
        let (mirror, view) = self.watched(probe)?;
        let extracted = self.seen(probe, view, key, mirror.object(key)?)?;
        Some(self.evidence.complete(extracted, &self.mirrors))
    }

    fn matches(&self, probe: usize) -> impl Iterator<Item = (&ObjectKey, &Extracted)> {
        (self.watched(probe).into_iter()).flat_map(move |(mirror, view)| {
            let objects = mirror.objects();
            objects.filter_map(move |(key, kept)| Some((key, self.seen(probe, view, key, kept)?)))
        })
    }

    fn watched(&self, probe: usize) -> Option<(&super::mirror::Mirror, usize)> {
        match self.plan.bindings[probe] {
            Binding::Watched { watch, view } => Some((&self.mirrors[self.watches[watch]], view)),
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
