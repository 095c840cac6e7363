//! Reads some addons anew, and leaves the watches of the others alone.

use std::collections::BTreeSet;

use vitals_proto::v1::Refresh;

use super::{Observer, plan::Binding, tasks::CacheId};

/// A refresh that is under way.
pub struct Refreshing {
    pub counter: u64,
    /// Empty for all.
    addons: Vec<u32>,
    /// Watches that have been started again since it was asked for.
    relisted: BTreeSet<CacheId>,
    /// Any watch after this one began later than the refresh.
    newest_before: CacheId,
}

impl Observer {
    /// Asks discovery again for those addons' kinds, lists their resources again, and runs their checks.
    pub fn begin_refresh(&mut self, Refresh { counter, addons }: Refresh) -> Refreshing {
        let mut refresh = Refreshing {
            counter,
            addons,
            relisted: BTreeSet::new(),
            newest_before: self.caches.newest(),
        };
        let probes = self.probes_of(&refresh);
        let identifiers = (probes.iter()).filter_map(|at| self.set.probes[*at].identifier.as_ref());
        self.groups.restart(identifiers, &mut self.tasks);
        self.checks.refresh(counter, &probes);
        self.relist(&mut refresh);
        refresh
    }

    /// Whether all that the refresh asked for has been read. From then on, a check that has not
    /// passed since says so in its values.
    pub fn finish_refresh(&mut self, refresh: &mut Refreshing) -> bool {
        // What was listed may have asked for evidence from a watch that was left alone so far.
        if !self.is_synced() || self.relist(refresh) {
            return false;
        }
        let changed = self.checks.answer(refresh.counter);
        self.changed_probes.extend(changed);
        true
    }

    /// Starts again the watches that `refresh` needs and has not yet. Tells whether there were any.
    fn relist(&mut self, refresh: &mut Refreshing) -> bool {
        let watch_of = |probe: usize| match self.plan.bindings[probe] {
            Binding::Watched { watch, .. } => Some(self.watches[watch]),
            _ => None,
        };
        let probes = self.probes_of(refresh).into_iter();
        let mut needed: BTreeSet<_> = probes.filter_map(watch_of).collect();
        needed.extend(self.evidence.watches_for(&needed));
        needed.retain(|id| *id <= refresh.newest_before && refresh.relisted.insert(*id));
        for id in &needed {
            self.caches.restart(*id, &mut self.tasks);
        }
        !needed.is_empty()
    }

    fn probes_of(&self, refresh: &Refreshing) -> BTreeSet<usize> {
        let is_asked = |addon| refresh.addons.is_empty() || refresh.addons.contains(&addon);
        let probes = self.set.probes.iter().enumerate();
        (probes.filter(|(_, probe)| is_asked(probe.addon)))
            .map(|(at, _)| at)
            .collect()
    }
}
