use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{access::Scope, definition::Span};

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
    /// Also writes Addons and Silences.
    Operator,
    /// Does everything.
    Admin,
}

/// The holder of a bearer token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Caller {
    pub name: String,
    pub role: Role,
    #[serde(default, skip_serializing_if = "Scope::is_whole")]
    pub scope: Scope,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    pub name: String,
    pub role: Role,
    #[serde(default, skip_serializing_if = "Scope::is_whole")]
    pub scope: Scope,
    /// How long the token lasts. Left out, until it is revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenView {
    pub name: String,
    pub role: Role,
    #[serde(default, skip_serializing_if = "Scope::is_whole")]
    pub scope: Scope,
    /// Who signed on, if that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires: Option<Timestamp>,
    /// To within a minute.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_used: Option<Timestamp>,
    /// Given once, when the token is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

/// One line of the audit log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub actor: String,
    /// Such as `create` or, for a request that was refused, its method.
    pub action: String,
    /// Such as `Addon web` or, for a request that was refused, its path.
    pub object: String,
    /// Why it was refused. Absent if it was done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
    /// Of a definition that was updated, such as `label region=eu removed`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub before: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub after: Option<Value>,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        }
    }
}

impl std::str::FromStr for Role {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::Viewer, Self::Operator, Self::Admin].into_iter();
        let found = all.find(|role| role.as_str().eq_ignore_ascii_case(text));
        found.ok_or("a role is viewer, operator or admin")
    }
}

impl Caller {
    pub fn unscoped(name: &str, role: Role) -> Self {
        Self {
            name: name.to_owned(),
            role,
            scope: Scope::default(),
        }
    }
}

impl TokenView {
    pub fn holder(&self) -> Caller {
        Caller {
            name: self.user.as_ref().unwrap_or(&self.name).clone(),
            role: self.role,
            scope: self.scope.clone(),
        }
    }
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
