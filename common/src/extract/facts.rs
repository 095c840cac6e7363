//! The little that is kept of the objects that are evidence, and how it is looked up.

use serde_json::Value;

use super::{
    endpoints::{ServiceFacts, SliceFacts},
    lease::LeaseFacts,
    needs::Workload,
    owned::{PodFacts, ReplicaSetFacts},
    read::{self, items},
    unready::EventFacts,
};

/// A collection whose objects are evidence of other resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Pods,
    ReplicaSets,
    Events,
    Nodes,
    Services,
    EndpointSlices,
    /// The Lease of the controller manager.
    ControlPlane,
}

/// The part of a source that one resource needs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub source: Source,
    /// Empty for all.
    pub namespace: String,
    /// A label selector for pods and ReplicaSets, and else the name of the object or, for
    /// EndpointSlices, of their Service. Empty for all.
    pub filter: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Pod(PodFacts),
    ReplicaSet(ReplicaSetFacts),
    Event(EventFacts),
    NodeNotReady(String),
    Service(ServiceFacts),
    Slice(SliceFacts),
    Lease(LeaseFacts),
}

/// Why a scope has no facts to give.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    /// Nothing is known: it is being listed, or saved objects do not have it.
    Unseen,
    /// The agent's role does not allow it.
    Forbidden(String),
    /// The cluster does not serve it, or has too much of it.
    Unavailable(String),
    /// The request failed, and will be made again.
    Unreachable(String),
}

/// What an agent's watches, or saved objects, know.
pub trait Lookup {
    /// The facts in `scope`, and perhaps others of its namespace.
    fn find(&self, scope: Scope) -> Result<Vec<&Fact>, Gap>;
    /// Whether `lease` has gone unrenewed for its lifetime, or `None` if that is not known yet.
    fn has_expired(&self, lease: &LeaseFacts) -> Option<bool>;
    /// The workloads in `namespace` that belong to the same addon.
    fn workloads(&self, namespace: &str) -> Vec<&Workload>;
}

impl Scope {
    pub fn new(source: Source, namespace: &str, filter: &str) -> Self {
        Self {
            source,
            namespace: namespace.into(),
            filter: filter.into(),
        }
    }
}

impl Source {
    pub const ALL: [Self; 7] = [
        Self::Pods,
        Self::ReplicaSets,
        Self::Events,
        Self::Nodes,
        Self::Services,
        Self::EndpointSlices,
        Self::ControlPlane,
    ];

    /// The group, the kind and the plural. Each is served as `v1`.
    pub fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Pods => ("", "Pod", "pods"),
            Self::ReplicaSets => ("apps", "ReplicaSet", "replicasets"),
            Self::Events => ("", "Event", "events"),
            Self::Nodes => ("", "Node", "nodes"),
            Self::Services => ("", "Service", "services"),
            Self::EndpointSlices => ("discovery.k8s.io", "EndpointSlice", "endpointslices"),
            Self::ControlPlane => ("coordination.k8s.io", "Lease", "leases"),
        }
    }

    /// `None` for an object that tells of nothing amiss, as most pods, Events and Nodes do.
    pub fn fact(self, object: &Value) -> Option<Fact> {
        match self {
            Self::Pods => Some(PodFacts::of(object))
                .filter(PodFacts::is_notable)
                .map(Fact::Pod),
            Self::ReplicaSets => Some(Fact::ReplicaSet(ReplicaSetFacts::of(object))),
            Self::Events => EventFacts::of(object).map(Fact::Event),
            Self::Nodes => {
                let conditions = items(&object["status"]["conditions"]);
                let ready = conditions
                    .iter()
                    .find(|condition| condition["type"] == "Ready")?;
                let name = || read::brief(&object["metadata"]["name"]);
                (read::truth(&ready["status"]) != Some(true))
                    .then(name)
                    .map(Fact::NodeNotReady)
            }
            Self::Services => Some(Fact::Service(ServiceFacts::of(object))),
            Self::EndpointSlices => Some(Fact::Slice(SliceFacts::of(object))),
            Self::ControlPlane => Some(Fact::Lease(LeaseFacts::of_control_plane(object))),
        }
    }
}

/// The facts of one variant.
macro_rules! only {
    ($variant:ident in $facts:expr) => {
        $facts.into_iter().filter_map(|fact| match fact {
            $crate::extract::Fact::$variant(facts) => Some(facts),
            _ => None,
        })
    };
}
pub(super) use only;
