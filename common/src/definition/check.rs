//! The checks of an Addon, as operators write them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Span;
use crate::selector::Selector;

/// Tries the addon from where the agent runs. It has exactly one of the seven kinds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Check {
    pub name: String,
    /// The time between runs. The default is 30s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<Span>,
    /// The time that one run may take. The default is 5s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    /// So many runs in a row must fail before the check does. The default is 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_threshold: Option<u32>,
    /// The check applies only on these clusters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Selector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dns: Option<DnsCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tcp: Option<TcpCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grpc: Option<GrpcCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<TlsCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metric: Option<MetricCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission: Option<AdmissionCheck>,
}

/// A name must resolve to an address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DnsCheck {
    pub name: String,
    /// HOST:PORT. Left out, the agent's resolver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
}

/// A GET must give the expected answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HttpCheck {
    pub url: String,
    /// Left out, any 2xx.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub status: Vec<u16>,
    /// Text that the body must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contains: Option<String>,
    /// Authorities to trust, in PEM, in place of the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_from: Option<CaFrom>,
    /// The name that the certificate must have. Left out, the host's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_name: Option<String>,
    /// Any certificate will do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub insecure_skip_verify: bool,
}

/// A port must take a connection. Nothing is sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TcpCheck {
    /// HOST:PORT.
    pub address: String,
}

/// The standard gRPC health service must say SERVING.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GrpcCheck {
    /// HOST:PORT.
    pub address: String,
    /// Left out, the server as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tls: bool,
    /// Authorities to trust, in PEM, in place of the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_from: Option<CaFrom>,
    /// The name that the certificate must have. Left out, the host's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_name: Option<String>,
    /// Any certificate will do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub insecure_skip_verify: bool,
}

/// A server's certificate must be within its dates. With `ca` or `caFrom`, its chain and name count too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TlsCheck {
    /// HOST:PORT.
    pub address: String,
    /// Authorities to trust, in PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_from: Option<CaFrom>,
    /// The name that the certificate must have. Left out, the host's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_name: Option<String>,
}

/// Every series of a name must meet an expectation, and one must exist.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MetricCheck {
    /// A page in Prometheus' text format.
    pub url: String,
    pub series: String,
    /// CEL over `value`, `labels` and `rate`.
    pub expect: String,
    /// Authorities to trust, in PEM, in place of the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_from: Option<CaFrom>,
    /// The name that the certificate must have. Left out, the host's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_name: Option<String>,
    /// Any certificate will do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub insecure_skip_verify: bool,
}

/// A create, always as a dry run, must be admitted or denied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AdmissionCheck {
    #[schema(value_type = Object)]
    pub object: serde_json::Value,
    pub expect: Admission,
}

/// Denied means denied by a webhook or an admission policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Admission {
    #[serde(alias = "admitted", alias = "ADMITTED")]
    Admitted,
    #[serde(alias = "denied", alias = "DENIED")]
    Denied,
}

/// Trusts the `caBundle` of an object, as each agent reads it on its own cluster at each run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CaFrom {
    /// ValidatingWebhookConfiguration, MutatingWebhookConfiguration, APIService or CustomResourceDefinition.
    pub kind: String,
    pub name: String,
}

impl Check {
    pub fn interval(&self) -> Duration {
        self.every.map_or(Duration::from_secs(30), |span| span.0)
    }

    pub fn time_limit(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(5), |span| span.0)
    }

    pub fn threshold(&self) -> u32 {
        self.failure_threshold.unwrap_or(3)
    }
}
