//! Single sign-on by OpenID Connect. The hub alone talks to the provider, so neither the page nor
//! the command line needs its secret, or a way to reach its API.

mod grants;
mod provider;
mod verify;

use std::{net::IpAddr, path::PathBuf, time::Duration};

use reqwest::{Certificate, Client, Url, redirect};
use vitals_common::access::Grant;

pub use self::grants::Redeemed;
use self::provider::Cache;
use crate::start_error::StartError;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(8);

/// `OidcConfig::new` gives the defaults.
#[derive(Clone)]
#[non_exhaustive]
pub struct OidcConfig {
    /// Exactly as the provider's tokens have it.
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// Certificates to trust for the provider, beside the system's.
    pub ca: Option<PathBuf>,
    /// What is asked for beside `openid`.
    pub scopes: Vec<String>,
    pub username_claim: String,
    pub groups_claim: String,
    pub grants: Vec<Grant>,
    /// How long a sign-on lasts.
    pub session: Duration,
}

pub struct Oidc {
    pub config: OidcConfig,
    http: Client,
    cache: Cache,
}

#[derive(Debug, thiserror::Error)]
pub enum OidcError {
    /// The token, or the code, proves nothing.
    #[error("{0}")]
    Rejected(String),
    /// Someone signed on, and has no role here.
    #[error("{user} is in no group that has a role on this hub{hint}")]
    NoRole { user: String, hint: String },
    #[error("the sign-on provider cannot be used: {0}")]
    Provider(String),
}

impl OidcConfig {
    pub fn new(issuer: String, client_id: String) -> Self {
        Self {
            issuer,
            client_id,
            client_secret: None,
            ca: None,
            scopes: vec!["profile".into(), "email".into()],
            username_claim: "email".into(),
            groups_claim: "groups".into(),
            grants: Vec::new(),
            session: Duration::from_secs(12 * 3600),
        }
    }
}

impl Oidc {
    /// It sends no request, so a hub starts while its provider is down.
    pub fn new(config: OidcConfig) -> Result<Self, StartError> {
        let unusable = |why: &dyn std::fmt::Display| StartError::Oidc(why.to_string());
        let issuer = Url::parse(&config.issuer).ok().filter(is_private);
        let issuer = issuer.ok_or_else(|| unusable(&"--oidc-issuer must be an https URL"))?;
        let mut http = Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(ANSWER_TIMEOUT);
        if is_loopback(&issuer) {
            http = http.no_proxy();
        }
        if let Some(path) = &config.ca {
            let pem = std::fs::read(path).map_err(|error| StartError::File(path.clone(), error))?;
            let all = Certificate::from_pem_bundle(&pem)
                .ok()
                .filter(|all| !all.is_empty());
            http = http.tls_certs_merge(
                all.ok_or_else(|| unusable(&"--oidc-ca holds no PEM certificate"))?,
            );
        }
        Ok(Self {
            config,
            http: http.build().map_err(|error| unusable(&error))?,
            cache: Cache::default(),
        })
    }
}

/// Whether nobody on the way can read or change what goes there.
fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}
