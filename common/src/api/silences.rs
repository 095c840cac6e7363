use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Source;
use crate::definition::{Kind, Metadata, SilenceSpec, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SilenceView {
    pub api_version: String,
    pub kind: Kind,
    pub metadata: Metadata,
    pub spec: SilenceSpec,
    pub status: SilenceStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SilenceStatus {
    pub source: Source,
    pub created_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    pub state: SilenceState,
    /// Of the time in which it holds now, or holds next. `null` once it has expired.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub starts_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ends_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum SilenceState {
    Active,
    Pending,
    Expired,
}

/// Asks for a Silence that begins now, by the hub's clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SilenceRequest {
    /// Left out, the hub makes one up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// With none, every addon, and the loss of the cluster.
    #[serde(default)]
    pub addons: Vec<String>,
    /// Only this cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// Only the clusters that this label selector matches.
    #[serde(default)]
    pub selector: String,
    pub r#for: Span,
    pub comment: String,
}
