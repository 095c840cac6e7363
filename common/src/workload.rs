//! Which kinds are workloads, and what their counts prove.

use crate::{
    verdict::Feedback,
    well_known::{self as name, Values},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkloadKind {
    pub group: &'static str,
    pub kind: &'static str,
    pub resource: &'static str,
    /// Every cluster serves it.
    pub built_in: bool,
}

const KRUISE: &str = "apps.kruise.io";

/// What a probe with no `resource` or `kind` covers.
pub const KINDS: [WorkloadKind; 6] = {
    const fn of(group: &'static str, kind: &'static str, resource: &'static str) -> WorkloadKind {
        let built_in = matches!(group.as_bytes(), b"apps");
        WorkloadKind {
            group,
            kind,
            resource,
            built_in,
        }
    }
    [
        of("apps", "DaemonSet", "daemonsets"),
        of("apps", "Deployment", "deployments"),
        of("apps", "StatefulSet", "statefulsets"),
        of(KRUISE, "CloneSet", "clonesets"),
        of(KRUISE, "DaemonSet", "daemonsets"),
        of(KRUISE, "StatefulSet", "statefulsets"),
    ]
};

/// How a kind is extracted and judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Counted(Shape),
    Job,
    Pod,
    Other,
}

/// A kind that keeps a number of pods running. A ReplicaSet is one only where a probe names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Deployment,
    CloneSet,
    DaemonSet,
    StatefulSet,
    ReplicaSet,
}

impl Family {
    pub fn of(group: &str, kind: &str) -> Self {
        match (group, kind) {
            ("apps", "Deployment") => Self::Counted(Shape::Deployment),
            ("apps", "ReplicaSet") => Self::Counted(Shape::ReplicaSet),
            ("apps" | KRUISE, "DaemonSet") => Self::Counted(Shape::DaemonSet),
            ("apps" | KRUISE, "StatefulSet") => Self::Counted(Shape::StatefulSet),
            (KRUISE, "CloneSet") => Self::Counted(Shape::CloneSet),
            ("batch", "Job") => Self::Job,
            ("", "Pod") => Self::Pod,
            _ => Self::Other,
        }
    }
}

/// A workload's feedback, as numbers.
pub(crate) struct Counts<'a> {
    pub shape: Shape,
    pub feedback: &'a Feedback,
    pub wanted: i64,
    pub existing: i64,
    pub ready: i64,
    pub available: i64,
    pub updated: i64,
    /// The status describes the current spec.
    pub observed: bool,
}

impl<'a> Counts<'a> {
    pub fn read(shape: Shape, feedback: &'a Feedback) -> Option<Self> {
        let names = match shape {
            Shape::DaemonSet => [
                name::DESIRED_NUMBER_SCHEDULED,
                name::DESIRED_NUMBER_SCHEDULED,
                name::NUMBER_READY,
                name::NUMBER_AVAILABLE,
                name::UPDATED_NUMBER_SCHEDULED,
            ],
            _ => [
                name::DESIRED_REPLICAS,
                name::REPLICAS,
                name::READY_REPLICAS,
                name::AVAILABLE_REPLICAS,
                name::UPDATED_REPLICAS,
            ],
        };
        let [wanted, existing, ready, available, updated] = names.map(|name| count(feedback, name));
        Some(Self {
            shape,
            feedback,
            wanted: wanted?,
            existing: existing?,
            ready: ready?,
            available: available?,
            updated: updated?,
            observed: feedback.number(name::OBSERVED_GENERATION)?
                >= feedback.number(name::GENERATION)?,
        })
    }

    /// The first rung: it serves.
    pub fn serves(&self) -> bool {
        match self.shape {
            Shape::DaemonSet => self.ever_observed() && self.ready >= self.wanted,
            _ => self.wanted == 0 || self.ready > 0,
        }
    }

    pub fn ever_observed(&self) -> bool {
        self.feedback.number(name::OBSERVED_GENERATION) > Some(0)
    }

    /// The second rung: the wanted version serves.
    pub fn wanted_version_serves(&self) -> bool {
        let current = self.serves() && self.observed && !self.feedback.flag(name::DELETING);
        current
            && match self.shape {
                Shape::Deployment | Shape::CloneSet => {
                    let begun = self.wanted == 0
                        || self.updated > 0
                        || self.feedback.contains_key(name::NEW_REPLICA_SET);
                    let spare = count(self.feedback, name::MAX_UNAVAILABLE).unwrap_or(0);
                    begun && self.updated_ready() >= self.wanted - spare
                }
                _ => self.ready >= self.wanted && self.updated >= self.to_update(),
            }
    }

    /// Ready pods of the new version. Without evidence, those that cannot be old ones.
    pub fn updated_ready(&self) -> i64 {
        let old = (self.existing - self.updated).max(0);
        let proven = (self.ready - old).clamp(0, self.updated);
        proven.max(count(self.feedback, name::UPDATED_READY_REPLICAS).unwrap_or(0))
    }

    /// How many pods must be of the new version for the workload to settle.
    pub fn to_update(&self) -> i64 {
        match self.shape {
            _ if self.feedback.flag(name::ON_DELETE) => 0,
            Shape::StatefulSet => self.above_partition(),
            _ => self.wanted,
        }
    }

    pub fn above_partition(&self) -> i64 {
        (self.wanted - count(self.feedback, name::PARTITION).unwrap_or(0)).max(0)
    }

    pub fn left_to_roll_out(&self) -> bool {
        let surges = matches!(self.shape, Shape::Deployment | Shape::CloneSet);
        self.updated < self.to_update() || (surges && self.existing > self.updated)
    }

    /// How many pods have still to be updated, or to go.
    pub fn distance(&self) -> i64 {
        (self.wanted - self.updated).max(0) + (self.existing - self.wanted).max(0)
    }

    pub fn all_available(&self) -> bool {
        self.ready.min(self.available) >= self.wanted && self.existing <= self.wanted
    }

    /// The third rung: nothing is left to happen.
    pub fn settled(&self) -> bool {
        let unsettling = [name::FAILURE, name::ROLLOUT, name::ROLLOUT_ERROR];
        self.wanted_version_serves()
            && self.all_available()
            && !self.left_to_roll_out()
            && !(unsettling.iter()).any(|name| self.feedback.contains_key(*name))
    }
}

/// Kubernetes' counts are 32 bits wide, so arithmetic on these cannot overflow.
fn count(feedback: &Feedback, name: &str) -> Option<i64> {
    let number = feedback.number(name)?;
    u32::try_from(number).is_ok().then_some(number)
}
