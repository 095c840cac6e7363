//! `vitals hub`

use std::{net::SocketAddr, path::PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use humantime::Duration;
use vitals_common::{
    definition::check_name,
    inventory::{Followed, Inventory},
};
use vitals_hub::{Config, Hub, StartError};

use crate::{
    error::{Error, Result},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals hub --data-dir ./hub --advertise hub.example.com:7443
  vitals hub --data-dir /var/lib/vitals --database-url postgres://vitals@db/vitals

Clients then take --config DIR/admin.yaml.";

/// Run a hub
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where admin.yaml and the SQLite database are kept
    #[arg(long, env = "VITALS_DATA_DIR", value_name = "DIR")]
    data_dir: PathBuf,
    /// Where agents connect
    #[arg(
        long,
        env = "VITALS_LISTEN",
        value_name = "ADDR",
        default_value = "0.0.0.0:7443"
    )]
    listen: SocketAddr,
    /// Where the API and the page are served. Beyond loopback it needs TLS
    #[arg(
        long,
        env = "VITALS_API_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:7480"
    )]
    api_listen: SocketAddr,
    /// The address at which agents reach --listen. Join tokens carry it
    #[arg(long, env = "VITALS_ADVERTISE", value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// How long the verdicts of a cluster that is not heard stand, before they are Unknown
    #[arg(long, env = "VITALS_GRACE", value_name = "TIME", default_value = "30s", value_parser = lasting)]
    grace: Duration,
    /// A PostgreSQL database, which any number of hubs may share
    #[arg(
        long,
        env = "VITALS_DATABASE_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    database_url: Option<String>,
    /// How long to keep history
    #[arg(long, env = "VITALS_HISTORY_RETENTION", value_name = "TIME", default_value = "30d", value_parser = lasting)]
    history_retention: Duration,
    /// How many transitions to keep
    #[arg(
        long,
        env = "VITALS_HISTORY_ROWS",
        value_name = "COUNT",
        default_value = "2000000"
    )]
    history_rows: u64,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    sign_on: crate::sign_on::SignOn,
    #[command(flatten)]
    management: Management,
    #[command(flatten)]
    alerts: crate::receivers::Alerts,
}

#[derive(clap::Args)]
#[command(next_help_heading = "On a management cluster")]
struct Management {
    /// Take definitions from custom resources. `vitals crds` prints their CRDs
    #[arg(long, env = "VITALS_CRDS")]
    crds: bool,
    /// Take clusters and their labels from this inventory
    #[arg(long, env = "VITALS_INVENTORY", value_name = "SYSTEM", ignore_case = true, value_parser = inventories())]
    inventory: Option<Inventory>,
    /// Take only the inventory's clusters in this namespace
    #[arg(long, env = "VITALS_INVENTORY_NAMESPACE", value_name = "NAME", requires = "inventory", value_parser = namespace)]
    inventory_namespace: Option<String>,
    /// Write verdicts into this system, as a condition of each ManagedClusterAddOn
    #[arg(long, env = "VITALS_PUBLISH", value_name = "SYSTEM", ignore_case = true, value_parser = ["ocm"])]
    publish: Option<String>,
    /// Accept the cluster's tokens, for those whom RBAC lets `view` or `administer` fleet.vitals.dev
    #[arg(long, env = "VITALS_KUBERNETES_AUTH")]
    kubernetes_auth: bool,
    /// Accept only such tokens as were made for this audience, as by `kubectl create token --audience`
    #[arg(
        long,
        env = "VITALS_KUBERNETES_AUDIENCE",
        value_name = "NAME",
        value_delimiter = ',',
        requires = "kubernetes_auth"
    )]
    kubernetes_audience: Vec<String>,
    /// Left out, as kubectl finds it, or else the pod's service account
    #[arg(long, env = "VITALS_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Trust")]
struct Trust {
    /// How long an agent's certificate lasts. It is renewed at half that
    #[arg(long, env = "VITALS_CERTIFICATE_LIFETIME", value_name = "TIME", default_value = "24h", value_parser = lasting)]
    certificate_lifetime: Duration,
    /// A CA's certificate, in place of the CA in the database. To rotate, give the old and then the new
    #[arg(
        long,
        env = "VITALS_CA_CERT",
        value_name = "FILE",
        value_delimiter = ','
    )]
    ca_cert: Vec<PathBuf>,
    /// The key of each --ca-cert
    #[arg(
        long,
        env = "VITALS_CA_KEY",
        value_name = "FILE",
        value_delimiter = ','
    )]
    ca_key: Vec<PathBuf>,
    /// The API's certificate chain. It is read again when it changes
    #[arg(
        long,
        env = "VITALS_API_TLS_CERT",
        value_name = "FILE",
        requires = "api_tls_key"
    )]
    api_tls_cert: Option<PathBuf>,
    /// The key of --api-tls-cert
    #[arg(
        long,
        env = "VITALS_API_TLS_KEY",
        value_name = "FILE",
        requires = "api_tls_cert"
    )]
    api_tls_key: Option<PathBuf>,
    /// A proxy ends TLS, so the API may listen beyond loopback without it
    #[arg(long, env = "VITALS_API_BEHIND_PROXY")]
    api_behind_proxy: bool,
    /// The token named admin, in place of one that the hub makes
    #[arg(
        long,
        env = "VITALS_ADMIN_TOKEN",
        value_name = "TOKEN",
        hide_env_values = true
    )]
    admin_token: Option<String>,
}

pub fn run(args: Args) -> Result {
    let config = args.into_config()?;
    runtime::on_all_cores(async {
        let stop = runtime::stop_on_signal()?;
        match stop.run_until_cancelled(Hub::start(config)).await {
            Some(hub) => hub
                .map_err(start_error)?
                .run(stop)
                .await
                .map_err(Error::failed),
            None => Ok(()),
        }
    })
}

pub fn start_error(error: StartError) -> Error {
    if error.is_usage() {
        Error::usage(error)
    } else {
        Error::failed(error)
    }
}

impl Args {
    fn into_config(self) -> Result<Config> {
        let trust = self.trust;
        if trust.ca_cert.len() != trust.ca_key.len() {
            return Err(Error::usage("each --ca-cert needs one --ca-key"));
        }
        let mut config = Config::new(self.data_dir);
        config.listen = self.listen;
        config.api_listen = self.api_listen;
        config.advertise = self.advertise;
        config.grace = self.grace.into();
        config.database_url = self.database_url;
        config.history_retention = self.history_retention.into();
        config.history_rows = self.history_rows;
        config.certificate_lifetime = trust.certificate_lifetime.into();
        config.authorities = trust.ca_cert.into_iter().zip(trust.ca_key).collect();
        config.api_tls = trust.api_tls_cert.zip(trust.api_tls_key);
        config.api_behind_proxy = trust.api_behind_proxy;
        config.admin_token = trust.admin_token;
        config.inventory = self.management.followed()?;
        config.publish_ocm = self.management.publish.is_some();
        config.crds = self.management.crds;
        config.kubernetes_auth = self.management.kubernetes_auth;
        config.kubernetes_audiences = self.management.kubernetes_audience;
        config.oidc = self.sign_on.into_config();
        config.version = vitals_cli::VERSION.to_owned();
        config.kubeconfig = self.management.kubeconfig;
        config.alerts = self.alerts.into_config()?;
        Ok(config)
    }
}

impl Management {
    fn followed(&self) -> Result<Option<Followed>> {
        let namespace = self.inventory_namespace.clone();
        if self.inventory == Some(Inventory::Ocm) && namespace.is_some() {
            let why = "a ManagedCluster is in no namespace: leave out --inventory-namespace";
            return Err(Error::usage(why));
        }
        Ok((self.inventory).map(|inventory| Followed {
            inventory,
            namespace,
        }))
    }
}

fn inventories() -> impl TypedValueParser<Value = Inventory> {
    PossibleValuesParser::new(Inventory::ALL.map(Inventory::as_str))
        .try_map(|name| name.parse::<Inventory>())
}

fn namespace(text: &str) -> Result<String, String> {
    check_name(text).map(|()| text.to_owned())
}

fn lasting(text: &str) -> Result<Duration, String> {
    let duration: Duration = text.parse().map_err(|error| format!("{error}"))?;
    if duration.as_secs() == 0 {
        Err("it must be 1s or more".to_owned())
    } else {
        Ok(duration)
    }
}
