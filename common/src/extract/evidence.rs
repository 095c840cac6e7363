//! What pods and ReplicaSets add to the feedback of a workload that is not settled.

use serde::Deserialize;
use serde_json::Value;

use super::{
    pod::PodFault,
    read::{brief, items, str_of},
    redact::template_digest,
};
use crate::{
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
    name: String,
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
    fault: Option<Box<PodFault>>,
    batch: Option<Box<Batch>>,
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
        let counts = metadata["deletionTimestamp"].is_null()
            && !matches!(str_of(&pod["status"]["phase"]), "Succeeded" | "Failed");
        let batch = (counts && (rollout_id.is_some() || batch_id.is_some())).then(|| Batch {
            created: brief(&metadata["creationTimestamp"]),
            rollout_id: rollout_id.unwrap_or_default(),
            number: batch_id.as_ref().and_then(|id| id.parse().ok()),
            batch_id: batch_id.unwrap_or_default(),
        });
        Self {
            owner: Owner::of(metadata),
            fault: PodFault::of(pod).map(Box::new),
            batch: batch.map(Box::new),
        }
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
    let own = pods.iter().filter(|pod| {
        (pod.fault.is_some() || pod.batch.is_some()) && belongs(&pod.owner, query, sets)
    });
    let faults = own.clone().filter_map(|pod| pod.fault.as_deref());
    let worst = faults.min_by(|a, b| a.order().cmp(&b.order()));
    feedback.set_some(name::POD_FAULT, worst.map(PodFault::to_value));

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
