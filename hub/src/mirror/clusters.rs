//! The mirror's clusters, and how the log changes them.

use std::{collections::BTreeMap, sync::Arc};

use vitals_common::{definition::CLUSTER_LABEL, selector::Labels};

use super::catalog::Catalog;
use crate::cluster::{AddonVerdict, ClusterDelta, ClusterRecord, LogEntry, Verdicts};

/// By name. The map and each cluster are copied on write, so a reader needs no lock.
#[derive(Clone, Default)]
pub(super) struct Clusters(Arc<BTreeMap<Arc<str>, Arc<Cluster>>>);

#[derive(Clone)]
pub(super) struct Cluster {
    pub record: Arc<ClusterRecord>,
    /// With the label of its name.
    pub labels: Arc<Labels>,
    pub verdicts: Verdicts,
    /// The last row of the log that changed its verdicts, or 0 if its checkpoint has them.
    pub logged_seq: i64,
    /// One for each addon of the catalog.
    pub slots: Vec<Slot>,
}

#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// The digest that a current state has. `None` if the addon does not apply.
    pub wanted: Option<u64>,
    /// The position in `verdicts`.
    verdict: Option<u32>,
}

impl Clusters {
    pub fn get(&self, name: &str) -> Option<&Cluster> {
        self.0.get(name).map(Arc::as_ref)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Cluster> {
        self.0.values().map(Arc::as_ref)
    }

    /// Applies the row `seq` of the log, and calls `notify` for each cluster whose session must know.
    pub fn apply(&mut self, seq: i64, entry: LogEntry, catalog: &Catalog, notify: impl Fn(&str)) {
        for record in entry.records {
            notify(&record.name);
            self.set_record(record, catalog);
        }
        for delta in entry.deltas {
            if delta.addons.iter().any(|addon| addon.refresh.is_some()) {
                notify(&delta.cluster);
            }
            self.apply_delta(seq, delta, catalog);
        }
        for name in entry.removed {
            notify(&name);
            Arc::make_mut(&mut self.0).remove(name.as_str());
        }
    }

    pub fn set_record(&mut self, record: ClusterRecord, catalog: &Catalog) {
        if let Some(cluster) = self.get_mut(&record.name) {
            let relabelled = record.labels != cluster.record.labels;
            cluster.record = Arc::new(record);
            if relabelled {
                cluster.select(catalog);
            }
            return;
        }
        let name = record.name.as_str().into();
        let mut cluster = Cluster {
            record: Arc::new(record),
            labels: Arc::default(),
            verdicts: Verdicts::default(),
            logged_seq: 0,
            slots: Vec::new(),
        };
        cluster.select(catalog);
        Arc::make_mut(&mut self.0).insert(name, Arc::new(cluster));
    }

    pub fn set_verdicts(&mut self, name: &str, mut verdicts: Verdicts, catalog: &Catalog) {
        if let Some(cluster) = self.get_mut(name) {
            verdicts.shrink_to_fit();
            cluster.verdicts = verdicts;
            cluster.find_verdicts(catalog);
        }
    }

    pub fn apply_delta(&mut self, seq: i64, delta: ClusterDelta, catalog: &Catalog) {
        let Some(cluster) = self.get_mut(&delta.cluster) else {
            return;
        };
        cluster.logged_seq = seq;
        let mut moved = false;
        for addon in delta.addons {
            moved |= cluster.verdicts.apply(addon);
        }
        if moved {
            cluster.verdicts.shrink_to_fit();
            cluster.find_verdicts(catalog);
        }
    }

    pub fn follow_catalog(&mut self, catalog: &Catalog) {
        for cluster in Arc::make_mut(&mut self.0).values_mut() {
            Arc::make_mut(cluster).select(catalog);
        }
    }

    fn get_mut(&mut self, name: &str) -> Option<&mut Cluster> {
        Arc::make_mut(&mut self.0).get_mut(name).map(Arc::make_mut)
    }
}

impl Cluster {
    /// Of the catalog's addon at `addon`.
    pub fn verdict(&self, addon: usize) -> Option<&AddonVerdict> {
        let position = self.slots.get(addon)?.verdict?;
        self.verdicts.all().get(position as usize)
    }

    /// Works out which addons apply.
    fn select(&mut self, catalog: &Catalog) {
        let mut labels = self.record.labels.clone();
        labels.insert(CLUSTER_LABEL.to_owned(), self.record.name.clone());
        let slots = catalog.addons.iter().map(|addon| Slot {
            wanted: addon.digest_for(&labels),
            verdict: None,
        });
        self.slots = slots.collect();
        self.labels = Arc::new(labels);
        self.find_verdicts(catalog);
    }

    fn find_verdicts(&mut self, catalog: &Catalog) {
        for (slot, addon) in self.slots.iter_mut().zip(&catalog.addons) {
            slot.verdict = self.verdicts.position(&addon.name).ok().map(|at| at as u32);
        }
    }
}
