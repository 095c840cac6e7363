//! `vitals agent`, which is also the whole of `vitals-agent`.

use std::{net::SocketAddr, path::PathBuf};

use clap::ArgGroup;
use kube::config::{KubeConfigOptions, Kubeconfig};
use vitals_agent::{Config, IdentityStore};
use vitals_common::definition::check_name;
use vitals_common::text::without_excerpt;

use crate::{
    check_flags,
    error::{Error, Result},
    runtime,
};

/// Run an agent, which reports one cluster to a hub
#[derive(clap::Args)]
#[command(after_help = examples("vitals agent"), group(ArgGroup::new("identity").required(true)))]
pub struct Args {
    /// From `vitals join-token`. It is used only while the agent has no identity that the hub accepts
    #[arg(
        long,
        env = "VITALS_JOIN",
        value_name = "TOKEN",
        hide_env_values = true
    )]
    join: Option<String>,
    /// Keep the agent's key and certificate in this directory
    #[arg(long, env = "VITALS_STATE_DIR", value_name = "DIR", group = "identity")]
    state_dir: Option<PathBuf>,
    /// Keep them in this Secret of the cluster
    #[arg(long, env = "VITALS_IDENTITY_SECRET", value_name = "[NAMESPACE/]NAME")]
    #[arg(group = "identity", value_parser = secret)]
    identity_secret: Option<IdentityStore>,
    /// The cluster's kubeconfig [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, env = "VITALS_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig [default: its current one]
    #[arg(long, env = "VITALS_CONTEXT", value_name = "NAME")]
    context: Option<String>,
    /// The name to join under, where the token has a pattern
    #[arg(long, env = "VITALS_CLUSTER_NAME", value_name = "NAME", value_parser = name)]
    cluster_name: Option<String>,
    /// Dial this address in place of the one in the token
    #[arg(long, env = "VITALS_HUB", value_name = "HOST:PORT", value_parser = address)]
    hub: Option<String>,
    /// Serve /healthz and /readyz on this address
    #[arg(long, env = "VITALS_HEALTH_LISTEN", value_name = "ADDR")]
    health_listen: Option<SocketAddr>,
    #[command(flatten)]
    checks: check_flags::Args,
}

/// The end of the help of `command`.
pub fn examples(command: &str) -> String {
    format!(
        "\
Examples:
  {command} --join \"$TOKEN\" --state-dir /var/lib/vitals --kubeconfig store-114.yaml
  {command} --join \"$TOKEN\" --identity-secret vitals-agent --cluster-name store-114

The hub is reached through HTTPS_PROXY, unless NO_PROXY exempts it."
    )
}

pub fn run(args: Args) -> Result {
    // Parsed here, since clap would print a malformed token in its complaint.
    let join = args.join.filter(|token| !token.trim().is_empty());
    let join = join.map(|token| token.parse()).transpose();
    let join = join.map_err(|cause| Error::Usage(format!("--join: {cause}")))?;
    let identity = args.state_dir.map(IdentityStore::Directory);
    let identity = identity.or(args.identity_secret);
    runtime::on_this_thread(async {
        let stop = runtime::stop_on_signal()?;
        let config = Config {
            kube: kube_config(args.kubeconfig, args.context).await,
            identity: identity.unwrap_or(IdentityStore::Memory),
            join,
            cluster_name: args.cluster_name,
            hub: args.hub,
            health_listen: args.health_listen,
            version: crate::VERSION.into(),
            checks: args.checks.settings(),
        };
        Ok(vitals_agent::run(config, stop).await?)
    })
}

impl From<vitals_agent::Error> for Error {
    fn from(error: vitals_agent::Error) -> Self {
        use vitals_agent::Error as Agent;
        match error {
            Agent::NotEnrolled(_) => Self::usage(error),
            Agent::JoinRefused(_) | Agent::Removed(_) | Agent::RejoinRefused(..) => {
                Self::Refused(error.to_string())
            }
            Agent::Identity(..) | Agent::Health(..) | Agent::Task(_) => Self::failed(error),
        }
    }
}

pub async fn kube_config(
    file: Option<PathBuf>,
    context: Option<String>,
) -> Result<kube::Config, String> {
    let kubeconfig = match (file, &context) {
        (None, None) => {
            return (kube::Config::infer().await).map_err(|cause| without_excerpt(&cause));
        }
        (None, Some(_)) => Kubeconfig::read(),
        (Some(file), _) => Kubeconfig::read_from(file),
    };
    let options = KubeConfigOptions {
        context,
        ..KubeConfigOptions::default()
    };
    let load = async { kube::Config::from_custom_kubeconfig(kubeconfig?, &options).await };
    (load.await)
        .map_err(|cause| format!("the kubeconfig is not usable: {}", without_excerpt(&cause)))
}

fn name(text: &str) -> Result<String, String> {
    check_name(text).map(|()| text.into())
}

fn address(text: &str) -> Result<String, String> {
    vitals_agent::link::parse_address(text).map(|_| text.into())
}

fn secret(text: &str) -> Result<IdentityStore, String> {
    let (namespace, secret) = match text.split_once('/') {
        Some((namespace, secret)) => (Some(name(namespace)?), secret),
        None => (None, text),
    };
    let name = name(secret)?;
    Ok(IdentityStore::Secret { namespace, name })
}
