use std::{collections::BTreeMap, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Check, HealthRuleSpec, SilenceSpec};
use crate::{selector::Selector, text, time::Timing};

pub const API_VERSION: &str = "vitals.dev/v1";
/// The label that every cluster has, with its name as the value.
pub const CLUSTER_LABEL: &str = "vitals.dev/cluster";

/// One definition. It serialises as the whole document, with `apiVersion` and `kind`.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub metadata: Metadata,
    pub spec: Spec,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Spec {
    Addon(AddonSpec),
    Cluster(ClusterSpec),
    HealthRule(HealthRuleSpec),
    Silence(SilenceSpec),
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
pub enum Kind {
    Addon,
    Cluster,
    HealthRule,
    Silence,
}

/// Ordered worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[default]
    Critical,
    Warning,
    Info,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Metadata {
    pub name: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

/// A length of time, written like `90s`, `2m` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ToSchema)]
#[schema(value_type = String)]
pub struct Span(pub Duration);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AddonSpec {
    /// The clusters that should have it. Left out, every cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Selector>,
    /// Who is paged. It travels with every alert.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Where to read what to do. It travels with every alert.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runbook: Option<String>,
    /// Addons that it cannot work without. While one of them fails, only that one alerts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
    /// Of its failures. The default is critical.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    /// How long routine churn is excused. The default is 2m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<Span>,
    /// How long a resource may be Progressing without progress. The default is 10m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress_deadline: Option<Span>,
    /// What to read of Kubernetes. An addon needs a probe or a check.
    #[serde(default)]
    pub probes: Vec<Probe>,
    /// What to try, from where the agent runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
}

/// Resources of an addon. With neither `resource` nor `kind`, it covers every workload kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Probe {
    /// The API group. Left out, the core group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// In place of `resource`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Left out or `*`, every namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// A name, or a pattern with `*`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Labels that the resources must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    /// The probe applies only on these clusters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Selector>,
    /// Absent is fine; present and broken is not.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    /// What its Flux or Argo CD objects list as their parts is probed too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub parts: bool,
    /// Its workloads must want pods, and have this many ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_ready: Option<u32>,
    /// Further values to report.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub feedback: Vec<FeedbackPath>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FeedbackPath {
    pub name: String,
    /// In the dialect of `kubectl -o jsonpath`.
    pub json_path: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClusterSpec {
    /// How long its verdicts stand once it is not heard, in place of the hub's `--grace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grace: Option<Span>,
}

impl Definition {
    /// With the label of its name, if it is a Cluster.
    pub fn is_selected_by(&self, selector: &Selector) -> bool {
        selector.matches_by(|key| match (self.kind(), key) {
            (Kind::Cluster, CLUSTER_LABEL) => Some(self.metadata.name.as_str()),
            _ => self.metadata.labels.get(key).map(String::as_str),
        })
    }

    pub fn kind(&self) -> Kind {
        match self.spec {
            Spec::Addon(_) => Kind::Addon,
            Spec::Cluster(_) => Kind::Cluster,
            Spec::HealthRule(_) => Kind::HealthRule,
            Spec::Silence(_) => Kind::Silence,
        }
    }
}

impl Serialize for Definition {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut document = serializer.serialize_struct("Definition", 4)?;
        document.serialize_field("apiVersion", API_VERSION)?;
        document.serialize_field("kind", &self.kind())?;
        document.serialize_field("metadata", &self.metadata)?;
        document.serialize_field("spec", &self.spec)?;
        document.end()
    }
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Addon, Self::Cluster, Self::HealthRule, Self::Silence];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Addon => "Addon",
            Self::Cluster => "Cluster",
            Self::HealthRule => "HealthRule",
            Self::Silence => "Silence",
        }
    }
}

impl FromStr for Kind {
    type Err = String;

    /// Takes any letter case, the plural, and `rule` for `HealthRule`.
    fn from_str(word: &str) -> Result<Self, String> {
        let lower = word.to_ascii_lowercase();
        let name = lower.strip_suffix(".vitals.dev").unwrap_or(&lower);
        match name.strip_suffix('s').unwrap_or(name) {
            "addon" => Ok(Self::Addon),
            "cluster" => Ok(Self::Cluster),
            "healthrule" | "rule" => Ok(Self::HealthRule),
            "silence" => Ok(Self::Silence),
            _ => Err(format!(
                "`{}` is not a kind of definition: use Addon, Cluster, HealthRule or Silence",
                text::plain(word, 100)
            )),
        }
    }
}

impl Spec {
    /// Reads a spec that was validated before it was stored.
    pub fn from_json(kind: Kind, json: &str) -> serde_json::Result<Self> {
        match kind {
            Kind::Addon => serde_json::from_str(json).map(Self::Addon),
            Kind::Cluster => serde_json::from_str(json).map(Self::Cluster),
            Kind::HealthRule => serde_json::from_str(json).map(Self::HealthRule),
            Kind::Silence => serde_json::from_str(json).map(Self::Silence),
        }
    }
}

impl AddonSpec {
    pub fn timing(&self) -> Timing {
        let default = Timing::default();
        Timing {
            tolerance: self.tolerance.map_or(default.tolerance, |span| span.0),
            deadline: (self.progress_deadline).map_or(default.deadline, |span| span.0),
        }
    }
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Critical => "critical",
            Self::Warning => "warning",
            Self::Info => "info",
        }
    }
}

impl<'de> Deserialize<'de> for Severity {
    /// Takes any letter case.
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?;
        let mut all = [Self::Critical, Self::Warning, Self::Info].into_iter();
        all.find(|severity| severity.as_str().eq_ignore_ascii_case(&word))
            .ok_or_else(|| {
                let word = text::plain(&word, 100);
                serde::de::Error::custom(format!("`{word}` is not critical, warning or info"))
            })
    }
}

impl Serialize for Span {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        // To humantime a capital M is a month, which nobody means here.
        let span = humantime::parse_duration(&written.to_ascii_lowercase());
        span.map(Self).map_err(|_| {
            serde::de::Error::custom(format!(
                "`{written}` is not a length of time such as 90s, 2m or 1h30m"
            ))
        })
    }
}
