//! What Vitals says of an addon on a cluster, and of each resource in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::text;

/// The reason of every addon on a cluster that is lost.
pub const CLUSTER_UNREACHABLE: &str = "ClusterUnreachable";
/// The reason of every workload on a cluster whose controller manager has stopped.
pub const CONTROLLERS_STOPPED: &str = "ControllersStopped";

/// Named values of one resource. A path that is absent is `null`.
pub type Feedback = BTreeMap<String, serde_json::Value>;

/// Ordered worst first, so the worst of several is their minimum.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
pub enum Health {
    Degraded,
    Missing,
    Unknown,
    Progressing,
    Suspended,
    Healthy,
}

/// Ordered as an addon combines them: False wins over Unknown, and Unknown over True.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
pub enum Status {
    False,
    Unknown,
    True,
}

/// The rungs of the ladder, lowest first. `as usize` indexes an array of three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum ConditionType {
    Available,
    Ready,
    Deployed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Condition {
    pub r#type: ConditionType,
    pub status: Status,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// Ordered as ties are broken.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
pub struct ResourceId {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

/// A risk, which alters no health.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    pub reason: String,
    pub message: String,
}

/// The pod behind a fault.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FailingPod {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub node: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub container: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub image: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ResourceVerdict {
    #[serde(flatten)]
    pub id: ResourceId,
    pub health: Health,
    pub reason: String,
    pub message: String,
    /// When this health began. Absent where there is no clock, as in `vitals check`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    pub stale: bool,
    pub conditions: Vec<Condition>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<FailingPod>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    #[schema(value_type = Object)]
    pub feedback: Feedback,
}

/// Why a verdict that is not Healthy raises no alert.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Muting {
    /// The failing addons at the root of its dependencies on the cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_by: Vec<String>,
    /// The Silences that hold for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub silenced_by: Vec<String>,
}

/// What held before the cluster was lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LastKnown {
    pub health: Health,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    /// Empty in `vitals check`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub addon: String,
    /// Empty in `vitals check`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    pub health: Health,
    pub reason: String,
    pub message: String,
    /// When this health began. Absent where there is no clock, as in `vitals check`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// The cluster is not being heard, or has not yet answered the latest definition.
    pub stale: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_known: Option<LastKnown>,
    #[serde(flatten)]
    pub muting: Muting,
    pub conditions: Vec<Condition>,
    /// One for each reason, of those that its resources have or that concern the whole addon.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    pub resources: Vec<ResourceVerdict>,
}

impl Health {
    pub const ALL: [Self; 6] = [
        Self::Degraded,
        Self::Missing,
        Self::Unknown,
        Self::Progressing,
        Self::Suspended,
        Self::Healthy,
    ];

    /// Whether it is known to be broken.
    pub fn is_failing(self) -> bool {
        matches!(self, Self::Degraded | Self::Missing)
    }
}

impl Muting {
    pub const NONE: &Self = &Self {
        blocked_by: Vec::new(),
        silenced_by: Vec::new(),
    };

    pub fn is_blocked(&self) -> bool {
        !self.blocked_by.is_empty()
    }

    pub fn is_silenced(&self) -> bool {
        !self.silenced_by.is_empty()
    }

    /// Every name that any of `all` has, sorted.
    pub fn union<'a>(all: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let names = |list: fn(&Self) -> &Vec<String>| {
            let distinct: BTreeSet<_> = all.clone().flat_map(list).collect();
            distinct.into_iter().cloned().collect()
        };
        Self {
            blocked_by: names(|muting| &muting.blocked_by),
            silenced_by: names(|muting| &muting.silenced_by),
        }
    }
}

impl FailingPod {
    /// With a spoke's text made safe to show.
    pub(crate) fn printable(self) -> Self {
        let [name, node, container, image] =
            [self.name, self.node, self.container, self.image].map(|part| text::plain(&part, 400));
        let exit_code = self.exit_code;
        Self {
            name,
            node,
            container,
            image,
            exit_code,
        }
    }

    /// As messages name it: `pod api-1, node node-0, image api:2`.
    pub(crate) fn place(&self) -> String {
        let parts = [
            ("pod", &self.name),
            ("node", &self.node),
            ("image", &self.image),
        ];
        let known = parts.iter().filter(|(_, value)| !value.is_empty());
        let known: Vec<_> = known
            .map(|(what, value)| format!("{what} {value}"))
            .collect();
        known.join(", ")
    }
}

impl ConditionType {
    pub const ALL: [Self; 3] = [Self::Available, Self::Ready, Self::Deployed];
}

macro_rules! display_as_debug {
    ($($word:ty),*) => {$(
        impl fmt::Display for $word {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!("{self:?}"))
            }
        }
    )*};
}
display_as_debug!(Health, Status, ConditionType);

/// As messages name it: `Deployment web/api`.
impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}
