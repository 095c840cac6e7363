use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::definition::Span;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct JoinTokenRequest {
    /// A cluster's name, or a pattern with `*`.
    pub cluster: String,
    /// Set on each cluster that joins.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// How long the token lasts. The default is 24h.
    #[serde(default)]
    pub ttl: Option<Span>,
    /// How many clusters may join by a pattern. The default is 1.
    #[serde(default)]
    pub uses: Option<u32>,
    /// Lets a rebuilt cluster take over the name, and keep its history.
    #[serde(default)]
    pub replace: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JoinTokenView {
    /// Names the token, to revoke it. It is no secret.
    pub id: String,
    pub cluster: String,
    pub labels: BTreeMap<String, String>,
    #[schema(value_type = String, format = DateTime)]
    pub expires: Timestamp,
    pub uses_left: u32,
    pub replace: bool,
    /// Given once, when the token is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

/// Ordered by what it may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Reads the fleet, and may wait on it.
    Viewer,
    /// Does everything.
    Admin,
}

/// The holder of a bearer token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Caller {
    pub name: String,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TokenView {
    pub name: String,
    pub role: Role,
    #[schema(value_type = String, format = DateTime)]
    pub created: Timestamp,
    /// Given once, when the token is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

/// A CA that the hub trusts. The oldest signs the hub's certificate, and the newest the agents'.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuthorityView {
    /// The SHA-256 of its certificate.
    pub hash: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires: Timestamp,
    /// How many clusters have their latest certificate from it.
    pub clusters: usize,
}
