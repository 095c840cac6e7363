//! The names of the values that an agent reports without being given a path.

use serde::Serialize;
use serde_json::Value;

use crate::verdict::Feedback;

macro_rules! names {
    ($list:ident: $($(#[$doc:meta])* $constant:ident = $name:literal,)*) => {
        $($(#[$doc])* pub const $constant: &str = $name;)*
        pub const $list: &[&str] = &[$($name),*];
    };
}

names! { OF_EVERY_KIND:
    GENERATION = "Generation",
    OBSERVED_GENERATION = "ObservedGeneration",
    DELETING = "Deleting",
    /// Why the object, or a value of it, could not be read whole.
    UNREADABLE = "Unreadable",
}

names! { OF_POD_RUNNERS:
    IMAGES = "Images",
    DESIRED_REPLICAS = "DesiredReplicas",
    REPLICAS = "Replicas",
    READY_REPLICAS = "ReadyReplicas",
    AVAILABLE_REPLICAS = "AvailableReplicas",
    UPDATED_REPLICAS = "UpdatedReplicas",
    UPDATED_READY_REPLICAS = "UpdatedReadyReplicas",
    DESIRED_NUMBER_SCHEDULED = "DesiredNumberScheduled",
    NUMBER_READY = "NumberReady",
    NUMBER_AVAILABLE = "NumberAvailable",
    UPDATED_NUMBER_SCHEDULED = "UpdatedNumberScheduled",
    MAX_UNAVAILABLE = "MaxUnavailable",
    PARTITION = "Partition",
    ON_DELETE = "OnDelete",
    PAUSED = "Paused",
    /// The reason of the object's own failing condition.
    FAILURE = "FailureReason",
    FAILURE_MESSAGE = "FailureMessage",
    ROLLOUT = "Rollout",
    ROLLOUT_ERROR = "RolloutError",
    ROLLOUT_ID = "RolloutId",
    ROLLOUT_BATCH_ID = "RolloutBatchId",
    NEW_REPLICA_SET = "NewReplicaSet",
    POD_FAULT = "PodFault",
    /// Why pods or ReplicaSets could not be read.
    EVIDENCE_ERROR = "EvidenceError",
    JOB_COMPLETE = "JobComplete",
    JOB_SUCCEEDED = "JobSucceeded",
    JOB_ACTIVE = "JobActive",
    POD_READY = "PodReady",
    POD_PHASE = "PodPhase",
}

names! { OF_OTHER_KINDS:
    /// One of [`presence`].
    STATUS_PRESENCE = "StatusPresence",
    /// The first status of the CRD's check that matches, or `null` if none does.
    DECLARED_STATUS = "DeclaredStatus",
    STATUS_CHECK_ERROR = "StatusCheckError",
}

/// The values of [`STATUS_PRESENCE`].
pub mod presence {
    /// The kind has no status.
    pub const NONE: &str = "None";
    pub const EMPTY: &str = "Empty";
    pub const PRESENT: &str = "Present";
}

/// Typed access to feedback. A value of another type reads as absent.
pub trait Values {
    fn number(&self, name: &str) -> Option<i64>;
    fn text(&self, name: &str) -> Option<&str>;
    fn flag(&self, name: &str) -> bool;
    fn set(&mut self, name: &str, value: impl Into<Value>);

    fn set_some(&mut self, name: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.set(name, value);
        }
    }

    /// Sets a value that has fields of its own.
    fn set_json(&mut self, name: &str, value: Option<impl Serialize>) {
        self.set_some(
            name,
            value.and_then(|value| serde_json::to_value(value).ok()),
        );
    }

    /// A flag that is false is left out, to keep feedback small.
    fn set_flag(&mut self, name: &str, holds: bool) {
        self.set_some(name, holds.then_some(true));
    }
}

impl Values for Feedback {
    fn number(&self, name: &str) -> Option<i64> {
        self.get(name)?.as_i64()
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    fn flag(&self, name: &str) -> bool {
        self.get(name) == Some(&Value::Bool(true))
    }

    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.insert(name.into(), value.into());
    }
}
