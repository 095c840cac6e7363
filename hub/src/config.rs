use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

/// How a hub runs. `Config::new` gives the defaults.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// Holds `admin.yaml`, and the database unless `database_url` is set.
    pub data_dir: PathBuf,
    /// Where agents connect.
    pub listen: SocketAddr,
    pub api_listen: SocketAddr,
    /// The `HOST:PORT` that join tokens carry. Left out, it follows from `listen`.
    pub advertise: Option<String>,
    pub grace: Duration,
    pub database_url: Option<String>,
    pub certificate_lifetime: Duration,
    /// The certificate and the key of each CA, oldest first. With none, the store has the CA.
    pub authorities: Vec<(PathBuf, PathBuf)>,
    /// The API's certificate chain and key.
    pub api_tls: Option<(PathBuf, PathBuf)>,
    /// A proxy ends TLS, so the API may listen beyond loopback without it.
    pub api_behind_proxy: bool,
    /// The token named `admin`, in place of one that the hub makes.
    pub admin_token: Option<String>,
    pub history_retention: Duration,
    pub history_rows: u64,
    /// Takes definitions from the management cluster's custom resources.
    pub crds: bool,
    /// Takes clusters and their labels from an inventory on the management cluster.
    pub inventory: Option<vitals_common::inventory::Followed>,
    /// Writes verdicts into the management cluster's ManagedClusterAddOns.
    pub publish_ocm: bool,
    /// Accepts the management cluster's tokens.
    pub kubernetes_auth: bool,
    /// Such a token must be for one of these. With none, for the API server itself.
    pub kubernetes_audiences: Vec<String>,
    pub oidc: Option<crate::oidc::OidcConfig>,
    /// What `vitals version` says of this hub.
    pub version: String,
    /// The management cluster. Left out, that of `KUBECONFIG`, or the one that the hub runs on.
    pub kubeconfig: Option<PathBuf>,
    pub alerts: crate::alerts::AlertConfig,
}

impl Config {
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        Self {
            data_dir: data_dir.into(),
            listen: (Ipv4Addr::UNSPECIFIED, 7443).into(),
            api_listen: (Ipv4Addr::LOCALHOST, 7480).into(),
            advertise: None,
            grace: Duration::from_secs(30),
            database_url: None,
            certificate_lifetime: Duration::from_secs(24 * 3600),
            authorities: Vec::new(),
            api_tls: None,
            api_behind_proxy: false,
            admin_token: None,
            history_retention: Duration::from_secs(30 * 24 * 3600),
            history_rows: 2_000_000,
            crds: false,
            inventory: None,
            publish_ocm: false,
            kubernetes_auth: false,
            kubernetes_audiences: Vec::new(),
            oidc: None,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            kubeconfig: None,
            alerts: Default::default(),
        }
    }
}
