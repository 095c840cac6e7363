//! Which certificates a check accepts.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use vitals_proto::v1 as wire;
use x509_parser::pem::Pem;

use super::Host;
use crate::{definition::Fault, selector};

/// The kinds that have a `caBundle`, each with its collection.
const BUNDLE_KINDS: [(&str, &str); 4] = [
    (
        "ValidatingWebhookConfiguration",
        "admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
    ),
    (
        "MutatingWebhookConfiguration",
        "admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
    ),
    ("APIService", "apiregistration.k8s.io/v1/apiservices"),
    (
        "CustomResourceDefinition",
        "apiextensions.k8s.io/v1/customresourcedefinitions",
    ),
];

/// Certificates, in DER.
pub type Bundle = Vec<Vec<u8>>;

#[derive(Debug, PartialEq)]
pub struct Trust {
    pub authorities: Authorities,
    /// With no final dot.
    pub server_name: String,
}

#[derive(Debug, PartialEq)]
pub enum Authorities {
    /// Neither the chain, the name nor the dates count.
    Ignored,
    /// Only the dates count.
    Any,
    System,
    Given(Bundle),
    From(BundleSource),
}

/// An object of the cluster that has a `caBundle`.
#[derive(Debug, PartialEq)]
pub struct BundleSource {
    pub kind: &'static str,
    pub name: String,
    collection: &'static str,
}

/// What matters here of a webhook configuration, an APIService or a CRD, and of their parts.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BundleHolder {
    ca_bundle: String,
    service: Option<Service>,
    url: String,
    #[serde(rename = "insecureSkipTLSVerify")]
    unverified: bool,
    webhooks: Option<Vec<Self>>,
    #[serde(alias = "spec", alias = "conversion", alias = "webhook")]
    #[serde(alias = "clientConfig")]
    inner: Option<Box<Self>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Service {
    namespace: String,
    name: String,
}

impl Trust {
    pub(super) fn read(trust: &Option<wire::Trust>, host: &Host) -> Result<Self, Fault> {
        let trust = trust.clone().unwrap_or_default();
        let has_source = !trust.ca_from_kind.is_empty() || !trust.ca_from_name.is_empty();
        let authorities = match (!trust.ca.is_empty(), has_source, trust.insecure_skip_verify) {
            (false, false, false) => Authorities::System,
            (false, false, true) => Authorities::Ignored,
            (false, true, false) => Authorities::From(BundleSource::read(&trust)?),
            (true, false, false) => {
                let bundle = certificates(trust.ca.as_bytes());
                Fault::unless(!bundle.is_empty(), "ca", "it holds no certificate in PEM")?;
                Authorities::Given(bundle)
            }
            _ => {
                let message = "give only one of `ca`, `caFrom` and `insecureSkipVerify`";
                return Err(Fault::new("", message));
            }
        };
        let host = match trust.server_name.as_str() {
            "" => host.clone(),
            name => name.parse().map_err(|why| Fault::new("serverName", why))?,
        };
        Ok(Self {
            authorities,
            server_name: host.to_string().trim_end_matches('.').into(),
        })
    }

    /// Verifies by no authority but those that the check names.
    pub(super) fn only_if_given(mut self) -> Self {
        if matches!(self.authorities, Authorities::System | Authorities::Ignored) {
            self.authorities = Authorities::Any;
        }
        self
    }
}

impl fmt::Display for Authorities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ignored | Self::Any => f.write_str("any authority"),
            Self::System => f.write_str("the system's authorities"),
            Self::Given(_) => f.write_str("the check's `ca`"),
            Self::From(source) => write!(f, "the caBundle of {} {}", source.kind, source.name),
        }
    }
}

impl BundleSource {
    fn read(trust: &wire::Trust) -> Result<Self, Fault> {
        let mut kinds = BUNDLE_KINDS.into_iter();
        let Some((kind, collection)) =
            kinds.find(|k| k.0.eq_ignore_ascii_case(&trust.ca_from_kind))
        else {
            let kinds = BUNDLE_KINDS.map(|(kind, _)| kind).join(", ");
            return Err(Fault::new("caFrom.kind", format!("use one of {kinds}")));
        };
        let name = trust.ca_from_name.clone();
        let holds = name.len() <= 253 && selector::is_domain(&name);
        Fault::unless(holds, "caFrom.name", "give the name of one object")?;
        Ok(Self {
            kind,
            name,
            collection,
        })
    }

    /// Where the API server has it.
    pub fn path(&self) -> String {
        format!("/apis/{}/{}", self.collection, self.name)
    }
}

impl BundleHolder {
    /// The bundles with which the API server calls `server_name`, each of which must trust it.
    /// If no webhook names that server, any of their authorities will do. There is none where
    /// the API server verifies nothing.
    pub fn bundles_for(&self, server_name: &str) -> Vec<Bundle> {
        let callers = match &self.webhooks {
            Some(webhooks) => webhooks.iter().map(Self::innermost).collect(),
            None if self.innermost().unverified => return Vec::new(),
            None => vec![self.innermost()],
        };
        let named = callers.iter().filter(|caller| caller.calls(server_name));
        let mut bundles: Vec<_> = named.map(|caller| caller.bundle()).collect();
        if bundles.is_empty() {
            bundles.push(callers.iter().flat_map(|caller| caller.bundle()).collect());
        }
        bundles.dedup();
        bundles
    }

    fn innermost(&self) -> &Self {
        self.inner.as_deref().map_or(self, Self::innermost)
    }

    fn calls(&self, server_name: &str) -> bool {
        match &self.service {
            Some(Service { namespace, name }) => server_name == format!("{name}.{namespace}.svc"),
            None => (self.url.parse::<super::Url>())
                .is_ok_and(|url| url.endpoint.host.to_string() == server_name),
        }
    }

    fn bundle(&self) -> Bundle {
        certificates(&BASE64_STANDARD.decode(&self.ca_bundle).unwrap_or_default())
    }
}

fn certificates(pem: &[u8]) -> Bundle {
    let blocks = Pem::iter_from_buffer(pem).map_while(Result::ok);
    let certificates = blocks.filter(|block| block.parse_x509().is_ok());
    certificates.map(|block| block.contents).collect()
}
