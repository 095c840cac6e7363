//! A probe set and the reports that answer it. Each is decoded or encoded once for a whole fleet.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use memchr::memmem;
use prost::Message;
use vitals_common::limits::CHUNK_BYTES;
use vitals_proto::v1::{Feedback, ProbeSet, ResourceIdentifier};

use super::{
    cluster::{Update, Workload},
    workload::{Deployment, POD_SUFFIX},
};

#[derive(Default)]
pub struct Catalog {
    workloads: Mutex<HashMap<String, Workload>>,
    /// By their encoding.
    probe_sets: Mutex<HashMap<Vec<u8>, Arc<Probes>>>,
}

pub struct Probes {
    revision: u64,
    pub heartbeat_interval: Duration,
    probes: Vec<(Workload, ResourceIdentifier)>,
    reports: Mutex<HashMap<(usize, Deployment), Report>>,
}

/// A `Feedback` of one report and nothing else, which can be appended to another.
struct Report {
    encoded: Vec<u8>,
    pod_suffixes: Vec<usize>,
}

impl Catalog {
    pub fn workload(&self, name: &str) -> Workload {
        let mut workloads = self.workloads.lock().unwrap();
        let next = Workload(workloads.len());
        *workloads.entry(name.into()).or_insert(next)
    }

    pub fn probes(&self, encoded: &[u8]) -> Result<Arc<Probes>> {
        let mut known = self.probe_sets.lock().unwrap();
        if let Some(probes) = known.get(encoded) {
            return Ok(probes.clone());
        }
        let set = ProbeSet::decode(encoded)?;
        let identifiers = set
            .probes
            .into_iter()
            .map(|probe| probe.identifier.unwrap_or_default());
        let probes = Arc::new(Probes {
            revision: set.revision,
            heartbeat_interval: Duration::from_millis(set.heartbeat_interval_ms.into()),
            probes: identifiers
                .map(|id| (self.workload(&id.name), id))
                .collect(),
            reports: Mutex::default(),
        });
        known.insert(encoded.into(), probes.clone());
        Ok(probes)
    }
}

/// Each of these gives encoded chunks of `Feedback`. Pods are named after `cluster`.
impl Probes {
    pub fn snapshot(&self, cluster: &str, now: impl Fn(Workload) -> Deployment) -> Vec<Vec<u8>> {
        let all = self.probes.iter().map(|(workload, _)| now(*workload));
        self.chunks(cluster, true, all.enumerate())
    }

    pub fn changes(&self, cluster: &str, updates: &[Update]) -> Vec<Vec<u8>> {
        let changed = self
            .probes
            .iter()
            .enumerate()
            .filter_map(|(index, (probed, _))| {
                let (_, latest) = updates.iter().rfind(|(workload, _)| workload == probed)?;
                Some((index, *latest))
            });
        self.chunks(cluster, false, changed)
    }

    /// Nothing differs from what was sent, so it has no reports.
    pub fn refreshed(&self, refreshed: u64) -> Vec<u8> {
        let feedback = Feedback {
            revision: self.revision,
            refreshed,
            ..Feedback::default()
        };
        feedback.encode_to_vec()
    }

    fn chunks(
        &self,
        cluster: &str,
        snapshot: bool,
        reports: impl Iterator<Item = (usize, Deployment)>,
    ) -> Vec<Vec<u8>> {
        let own_suffix = &cluster.as_bytes()[cluster.len() - POD_SUFFIX.len()..];
        let (mut known, mut chunks) = (self.reports.lock().unwrap(), Vec::new());
        let mut open = Vec::with_capacity(CHUNK_BYTES);
        for key in reports {
            let report = known.entry(key).or_insert_with(|| self.encode(key));
            if !open.is_empty() && open.len() + report.encoded.len() > CHUNK_BYTES {
                chunks.push(std::mem::replace(
                    &mut open,
                    Vec::with_capacity(CHUNK_BYTES),
                ));
            }
            let start = open.len();
            open.extend_from_slice(&report.encoded);
            for at in &report.pod_suffixes {
                open[start + at..][..POD_SUFFIX.len()].copy_from_slice(own_suffix);
            }
        }
        if snapshot || !open.is_empty() {
            chunks.push(open);
        }
        let count = chunks.len();
        for (index, chunk) in chunks.iter_mut().enumerate() {
            let heading = Feedback {
                revision: self.revision,
                snapshot: snapshot && index == 0,
                more: index + 1 < count,
                ..Feedback::default()
            };
            chunk.splice(..0, heading.encode_to_vec());
        }
        chunks
    }

    fn encode(&self, (probe, deployment): (usize, Deployment)) -> Report {
        let (_, id) = &self.probes[probe];
        let feedback = Feedback {
            reports: vec![deployment.report(probe, &id.namespace, &id.name)],
            ..Feedback::default()
        };
        let encoded = feedback.encode_to_vec();
        Report {
            pod_suffixes: memmem::find_iter(&encoded, POD_SUFFIX).collect(),
            encoded,
        }
    }
}
