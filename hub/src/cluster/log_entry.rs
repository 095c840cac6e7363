//! What one commit changed about clusters. Every hub applies these, in order, to its mirror.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    record::ClusterRecord,
    resource::{Resource, ResourceKey},
    verdicts::{AddonVerdict, Refresh, State, Verdicts},
};
use crate::intern::Interned;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LogEntry {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub records: Vec<ClusterRecord>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deltas: Vec<ClusterDelta>,
    /// Names of clusters.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterDelta {
    pub cluster: Arc<str>,
    pub addons: Vec<AddonDelta>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct AddonDelta {
    pub addon: Interned<str>,
    /// The addon no longer applies to the cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ended: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<Box<State>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub put: Vec<Arc<Resource>>,
    /// Sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<ResourceKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refresh: Option<Refresh>,
}

impl LogEntry {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.deltas.is_empty() && self.removed.is_empty()
    }
}

impl AddonDelta {
    pub fn empty(addon: Interned<str>) -> Self {
        Self {
            addon,
            ended: false,
            state: None,
            put: Vec::new(),
            removed: Vec::new(),
            refresh: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        let same_resources = self.put.is_empty() && self.removed.is_empty();
        same_resources && !self.ended && self.state.is_none() && self.refresh.is_none()
    }
}

impl Verdicts {
    /// Tells whether an addon came or went, which moves the others.
    pub fn apply(&mut self, delta: AddonDelta) -> bool {
        let place = self.position(&delta.addon);
        if delta.ended {
            return place.map(|at| self.0.remove(at)).is_ok();
        }
        let at = place.unwrap_or_else(|at| {
            let verdict = AddonVerdict {
                addon: delta.addon,
                state: None,
                resources: Vec::with_capacity(delta.put.len()),
                refresh: Refresh::default(),
            };
            self.0.insert(at, verdict);
            at
        });
        let verdict = &mut self.0[at];
        if let Some(state) = delta.state {
            verdict.state = Some(*state);
        }
        if let Some(refresh) = delta.refresh {
            verdict.refresh = refresh;
        }
        if !delta.removed.is_empty() {
            (verdict.resources).retain(|known| delta.removed.binary_search(&known.key).is_err());
        }
        for resource in delta.put {
            match verdict.position(&resource.key) {
                Ok(at) => verdict.resources[at] = resource,
                Err(at) => verdict.resources.insert(at, resource),
            }
        }
        place.is_err()
    }
}
