//! The pods and ReplicaSets that a workload owns, and what they add while it is not settled.

use serde::Deserialize;
use serde_json::Value;

use super::{
    pod::{self, PodFault},
    read::{brief, items, str_of},
    redact::template_digest,
    unready::Unready,
};
use crate::{
    Millis,
    evidence::workloads::Restarts,
    selector::Selector,
    text,
    verdict::Feedback,
    well_known::{self as name, Values},
};

/// Which pods, and ReplicaSets, to watch for one workload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvidenceQuery {
    pub namespace: String,
    pub uid: String,
    /// As the API server takes it.
    pub label_selector: String,
    /// Its pods belong to ReplicaSets, which must be watched too.
    pub replica_sets: bool,
    kind: String,
    pub(super) name: String,
    template: u64,
}

impl EvidenceQuery {
    pub(super) fn of(kind: &str, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let selector = Selector::deserialize(&object["spec"]["selector"]).unwrap_or_default();
        let replica_sets = kind == "Deployment";
        Self {
            namespace: str_of(&metadata["namespace"]).into(),
            uid: str_of(&metadata["uid"]).into(),
            label_selector: selector.to_string(),
            replica_sets,
            kind: kind.into(),
            name: str_of(&metadata["name"]).into(),
            template: if replica_sets {
                template_digest(object)
            } else {
                0
            },
        }
    }

    pub(super) fn owns(&self, pod: &PodFacts, sets: &[&ReplicaSetFacts]) -> bool {
        belongs(&pod.owner, self, sets)
    }

    fn controls(&self, owner: &Owner) -> bool {
        owner.is(&self.kind, &self.name, &self.uid)
    }
}

/// The controller of an object. It is empty where there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Owner {
    kind: Box<str>,
    name: Box<str>,
    uid: Box<str>,
}

impl Owner {
    fn of(metadata: &Value) -> Self {
        let references = items(&metadata["ownerReferences"]);
        let controller =
            (references.iter().find(|owner| owner["controller"] == true)).or_else(|| {
                references
                    .iter()
                    .find(|owner| owner["controller"].is_null())
            });
        controller.map_or_else(Self::default, |owner| Self {
            kind: str_of(&owner["kind"]).into(),
            name: str_of(&owner["name"]).into(),
            uid: str_of(&owner["uid"]).into(),
        })
    }

    /// Saved objects are often stripped of their UIDs.
    fn is(&self, kind: &str, name: &str, uid: &str) -> bool {
        match self.uid.is_empty() || uid.is_empty() {
            true => *self.kind == *kind && *self.name == *name,
            false => *self.uid == *uid,
        }
    }
}

/// All that is kept of a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodFacts {
    owner: Owner,
    /// Each with the time at which it lapses, if it does.
    faults: Box<[(PodFault, Option<Millis>)]>,
    pub(super) restarts: Option<Box<Restarts>>,
    /// Set where no lasting fault says why.
    pub(super) unready: Option<Box<Unready>>,
    batch: Option<Box<Batch>>,
    /// Empty once it has ended, or is being deleted.
    pub(super) images: Box<[Box<str>]>,
}

/// A pod's place in an OpenKruise rollout. The greatest is the latest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Batch {
    created: String,
    rollout_id: String,
    number: Option<u64>,
    batch_id: String,
}

impl PodFacts {
    pub fn of(pod: &Value) -> Self {
        let metadata = &pod["metadata"];
        let label = |key: &str| {
            let values = ["apps.kruise.io", "rollouts.kruise.io"]
                .map(|domain| &metadata["labels"][format!("{domain}/{key}")]);
            values
                .into_iter()
                .find(|value| value.is_string())
                .map(brief)
        };
        let (rollout_id, batch_id) = (label("rollout-id"), label("rollout-batch-id"));
        let counts = pod::is_live(pod);
        let batch = (counts && (rollout_id.is_some() || batch_id.is_some())).then(|| Batch {
            created: brief(&metadata["creationTimestamp"]),
            rollout_id: rollout_id.unwrap_or_default(),
            number: batch_id.as_ref().and_then(|id| id.parse().ok()),
            batch_id: batch_id.unwrap_or_default(),
        });
        let images = pod::images(&pod["spec"]).into_iter().filter(|_| counts);
        let faults = PodFault::all_of(pod);
        let unexplained = counts && faults.iter().all(|(_, until)| until.is_some());
        Self {
            owner: Owner::of(metadata),
            faults: faults.into(),
            restarts: pod::restarts(pod).map(Box::new),
            unready: Unready::of(pod).filter(|_| unexplained).map(Box::new),
            batch: batch.map(Box::new),
            images: images.map(Box::from).collect(),
        }
    }

    pub(super) fn is_notable(&self) -> bool {
        !self.images.is_empty()
            || !self.faults.is_empty()
            || self.restarts.is_some()
            || self.unready.is_some()
            || self.batch.is_some()
    }

    pub(super) fn lasting_faults(&self) -> impl Iterator<Item = &PodFault> {
        let lasting = self.faults.iter().filter(|(_, until)| until.is_none());
        lasting.map(|(fault, _)| fault)
    }
}

/// All that is kept of a ReplicaSet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicaSetFacts {
    name: Box<str>,
    uid: Box<str>,
    created: Box<str>,
    owner: Owner,
    template: u64,
    ready: u64,
}

impl ReplicaSetFacts {
    /// The object may be whole, or have been through [`redact`](super::redact).
    pub fn of(replica_set: &Value) -> Self {
        let metadata = &replica_set["metadata"];
        Self {
            name: str_of(&metadata["name"]).into(),
            uid: str_of(&metadata["uid"]).into(),
            created: str_of(&metadata["creationTimestamp"]).into(),
            owner: Owner::of(metadata),
            template: template_digest(replica_set),
            ready: replica_set["status"]["readyReplicas"].as_u64().unwrap_or(0),
        }
    }
}

/// Adds what the workload's own pods and ReplicaSets show, out of any in its namespace.
///
/// `feedback` is as the extractor gave it, with no evidence added before.
pub fn add_evidence(
    feedback: &mut Feedback,
    query: &EvidenceQuery,
    evidence: Result<(&[&PodFacts], &[&ReplicaSetFacts]), &str>,
) {
    let (pods, sets) = match evidence {
        Ok(evidence) => evidence,
        Err(why) => return feedback.set(name::EVIDENCE_ERROR, text::plain(why, 400)),
    };
    if query.replica_sets {
        let new = (sets.iter())
            .filter(|set| query.controls(&set.owner) && set.template == query.template)
            .min_by_key(|set| (&set.created, &set.name));
        if let Some(new) = new {
            feedback.set(name::NEW_REPLICA_SET, text::plain(&new.name, 253));
            feedback.set(name::UPDATED_READY_REPLICAS, new.ready);
        }
    }
    let own = pods.iter().filter(|pod| query.owns(pod, sets));
    pod::report(own.clone().flat_map(|pod| &pod.faults), feedback);

    let batches = own.filter_map(|pod| pod.batch.as_deref());
    if let Some(latest) = batches.clone().max()
        && feedback.contains_key(name::ROLLOUT)
    {
        // Pods that are updated in place keep their age, so the furthest batch is found by number.
        let same_rollout = batches.filter(|batch| batch.rollout_id == latest.rollout_id);
        let furthest = same_rollout.max_by_key(|batch| (batch.number, &batch.batch_id));
        let ids = [
            (name::ROLLOUT_ID, &latest.rollout_id),
            (name::ROLLOUT_BATCH_ID, &furthest.unwrap_or(latest).batch_id),
        ];
        for (name, id) in ids.into_iter().filter(|(_, id)| !id.is_empty()) {
            feedback.set(name, id.as_str());
        }
    }
}

fn belongs(owner: &Owner, query: &EvidenceQuery, sets: &[&ReplicaSetFacts]) -> bool {
    if !query.replica_sets {
        return query.controls(owner);
    }
    match (sets.iter()).find(|set| owner.is("ReplicaSet", &set.name, &set.uid)) {
        Some(set) => query.controls(&set.owner),
        // Where the ReplicaSet has not been seen, its name tells: the Deployment's and a hash.
        None => {
            let stem = owner.name.rsplit_once('-').map(|(stem, _)| stem);
            &*owner.kind == "ReplicaSet"
                && stem == Some(query.name.as_str())
                && !sets.iter().any(|set| set.name == owner.name)
        }
    }
}
