//! `vitals up`

mod catalogue;
mod member;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;
use vitals_agent::CheckSettings;
use vitals_common::{
    api::{Connection, Fleet, FleetCluster},
    definition::{ClusterSpec, Definition, Kind, Metadata, Spec},
    verdict::Health,
};
use vitals_hub::Hub;

use self::{catalogue::Catalogue, member::Member};
use crate::{
    apply, check_flags,
    client::Client,
    contexts::{self, Context, Unnamed},
    error::{Error, Result},
    output::{self, BOLD, paint},
    runtime, status,
};

/// How long the first table waits for slow clusters.
const FIRST_LOOK: Duration = Duration::from_secs(8);

const EXAMPLES: &str = "\
Examples:
  vitals up                                       Every context, with the addons that are found there
  vitals up --context staging --context prod
  vitals up -f addons.yaml
  vitals up -f addons.yaml --allow-checks '*.example.com'   With their checks, run from this machine

It only reads the clusters, listens on loopback alone, and keeps nothing once it ends.";

/// See the clusters of a kubeconfig, with a hub and their agents in this one process
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    contexts: contexts::Args,
    /// Definitions to use, in place of finding the addons
    #[arg(short = 'f', long = "file", alias = "filename", value_name = "FILE", num_args = 1..)]
    files: Vec<PathBuf>,
    /// The loopback address of the page and the API. Port 0 is any that is free
    #[arg(
        long,
        env = "VITALS_API_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:0"
    )]
    #[arg(value_parser = loopback)]
    api_listen: SocketAddr,
    #[command(flatten)]
    checks: check_flags::Args,
}

pub fn run(args: Args) -> Result {
    let definitions = match args.files[..] {
        [] => Vec::new(),
        _ => apply::read_definitions(&args.files)?,
    };
    let directory = tempfile::Builder::new().prefix("vitals-up-").tempdir();
    let directory = directory
        .map_err(|error| Error::Failed(format!("cannot make a temporary directory: {error}")))?;
    runtime::on_all_cores(async {
        let stop = runtime::stop_on_signal()?;
        let contexts = args.contexts.load(Unnamed::All).await?;
        let mut config = vitals_hub::Config::new(directory.path().join("hub"));
        config.listen = SocketAddr::from(([127, 0, 0, 1], 0));
        config.api_listen = args.api_listen;
        config.version = vitals_cli::VERSION.to_owned();
        let hub = Hub::start(config).await.map_err(Error::failed)?;
        let client = Arc::new(Client::new(hub.admin())?);
        let link = format!("{}/#token={}", client.server(), hub.admin().token);

        // The hub outlasts its agents, so that they do not complain of losing it.
        let stop_hub = CancellationToken::new();
        let _stop_hub_on_error = stop_hub.clone().drop_guard();
        let mut serving = tokio::spawn(hub.run(stop_hub.clone()));
        let observing = observe(
            client,
            contexts,
            definitions,
            args.checks.settings(),
            &link,
            directory.path(),
        );
        let observed = tokio::select! {
            observed = observing => observed,
            () = stop.cancelled() => Ok(()),
            ended = &mut serving => {
                ended.map_err(Error::failed)?.map_err(Error::failed)?;
                return Err(Error::failed("the hub has stopped"));
            }
        };
        stop_hub.cancel();
        serving
            .await
            .map_err(Error::failed)?
            .map_err(Error::failed)?;
        observed
    })
}

/// Runs the agents until this future is dropped.
async fn observe(
    client: Arc<Client>,
    contexts: Vec<Context>,
    mut definitions: Vec<Definition>,
    checks: CheckSettings,
    link: &str,
    directory: &Path,
) -> Result {
    let names = contexts.iter().map(|context| context.cluster.clone());
    let catalogue = definitions
        .is_empty()
        .then(|| Arc::new(Catalogue::new(names.clone())));
    for name in names {
        let is_this =
            |given: &Definition| given.kind() == Kind::Cluster && given.metadata.name == name;
        if !definitions.iter().any(is_this) {
            definitions.push(Definition {
                metadata: Metadata {
                    name,
                    ..Metadata::default()
                },
                spec: Spec::Cluster(ClusterSpec::default()),
            });
        }
    }
    apply::store(&client, &definitions, false, false).await?;

    let config = directory.join("hub/admin.yaml");
    output::print(&format!(
        "Reading {}, and installing nothing. Ctrl-C ends it.\n\n  \
         Open {}\n  \
         or, for `vitals status` in another terminal: export VITALS_CONFIG={}\n\n",
        output::counted(contexts.len(), "cluster"),
        paint(BOLD, link),
        config.display(),
    ))?;

    let mut tasks = JoinSet::new();
    for context in contexts {
        let member = Member {
            state_dir: directory.join("agents").join(&context.cluster),
            context,
            client: client.clone(),
            catalogue: catalogue.clone(),
            checks: checks.clone(),
        };
        tasks.spawn(member.run());
    }
    tasks.spawn(first_look(client));
    while let Some(ended) = tasks.join_next().await {
        ended.map_err(Error::failed)??;
    }
    std::future::pending().await
}

/// Prints the fleet once, as soon as every cluster has reported or failed.
async fn first_look(client: Arc<Client>) -> Result {
    let has_settled = |cluster: &FleetCluster| match cluster.connection {
        Connection::NeverConnected => false,
        Connection::Stale | Connection::Disconnected => true,
        Connection::Connected => {
            let mut cells = cluster.cells.iter().flatten();
            cells.all(|cell| !cell.stale && cell.health != Health::Unknown)
        }
    };
    let deadline = Instant::now() + FIRST_LOOK;
    loop {
        sleep(Duration::from_millis(250)).await;
        let request = client.get(&["fleet"]).query("limit", status::USUAL_ROWS);
        let fleet: Fleet = request.fetch().await?;
        if fleet.clusters.iter().all(has_settled) || Instant::now() > deadline {
            let hint = crate::explain::hint(&client.get(&["explain"]).fetch().await?);
            return output::print(&(status::render::fleet(&fleet) + &hint));
        }
    }
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text.parse::<SocketAddr>().ok();
    address
        .filter(|address| address.ip().is_loopback())
        .ok_or("give a loopback address such as 127.0.0.1:7480; `vitals hub` serves others")
}
